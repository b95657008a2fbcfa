"""What every command that measures a table gets from the one runner."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from deepvque.jobs.runner import Pair
from deepvque.jobs.store import CACHE_FILE
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip
from tests.processes import ENVIRONMENT, wait_until

COMMANDS = {
    "batch": ["batch", "manifest.csv", "-o", "out.jsonl", "--model", "paper"],
    "train": ["train", "manifest.csv", "-o", "model", "--encoder", "paper", "--splits", "1", "--json", "out.jsonl"],
    "evaluate": ["evaluate", "manifest.csv", "--model", "paper", "--json", "out.jsonl"],
    "pooling": ["pooling", "--videos", "manifest.csv", "--model", "paper", "--resamples", "100", "--json", "out.jsonl"],
}
# The run stands still at the last reference, to be killed there.
HELD_UP = """
import sys, time
from tests.processes import hide_packages
hide_packages("torch", "distributed", *([] if sys.argv[1] == "train" else ["sklearn"]))
from deepvque.cli import main
from deepvque.jobs import runner
real = runner.measure_encodes
runner.measure_encodes = lambda source, *a, **k: time.sleep(600) if source.stem == "2" else real(source, *a, **k)
main()
"""


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Three contents with three encodes each, under a manifest that every command can read."""
    folder = tmp_path_factory.mktemp("clips")
    rows = ["reference,distorted,mos,scene,fps"]
    for scene in range(3):
        frames = moving_frames(4, 64, 48, seed=scene)
        write_clip(folder / f"{scene}.mp4", frames)
        for level in (1, 2, 3):
            write_clip(folder / f"{scene}_{level}.mp4", add_noise(frames, 3**level))
            rows.append(f"{scene}.mp4,{scene}_{level}.mp4,{5 - level - scene / 9},{scene},25")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture
def run(command, clips, tmp_path, monkeypatch):
    """Runs a command in a copy of the clips, and gives its output file."""
    monkeypatch.chdir(shutil.copytree(clips, tmp_path / "clips"))

    def run_command(name, *options):
        code, _, errors = command(*COMMANDS[name], "--threads", 1, *options)
        assert code == 0, errors
        shutil.rmtree("model", ignore_errors=True)
        (tmp_path / "clips/out.jsonl.resume").unlink(missing_ok=True)
        return (tmp_path / "clips/out.jsonl").read_text()

    return run_command


def test_each_command_gives_the_same_from_what_another_measured(run, passes, tmp_path):
    alone = {name: run(name, "--cache", tmp_path / name) for name in COMMANDS}
    assert [len(one.encodes) for one in passes] == [3] * 3 * len(COMMANDS)  # each reference is decoded once a command
    passes.clear()
    assert {name: run(name, "--cache", tmp_path / "evaluate") for name in COMMANDS} == alone
    assert run("train", "--cache", tmp_path / "batch") == alone["train"]
    run("pooling", "--cache", tmp_path / "train", "--metric", "deepvque")
    assert not passes
    assert run("evaluate", "--cache", tmp_path / "pooling") == alone["evaluate"]
    assert {(one.model, one.peers) for one in passes} == {(None, ("ssim", "ms_ssim", "vmaf_v1"))}


def kept_records(cache):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{(cache / CACHE_FILE).as_uri()}?mode=ro", uri=True)) as file,
    ):
        return file.execute("SELECT count(*) FROM results").fetchone()[0]
    return 0


@pytest.mark.parametrize(("name", "parts"), [("train", 1), ("evaluate", 6), ("pooling", 3)])
def test_a_killed_run_resumes_and_needs_no_torch(run, passes, tmp_path, name, parts):
    cache = tmp_path / "cache"
    arguments = [sys.executable, "-c", HELD_UP, *COMMANDS[name], "--threads=1", "--cache", cache]
    with subprocess.Popen(arguments, env=ENVIRONMENT) as process:
        try:
            wait_until(lambda: process.poll() is not None or kept_records(cache) == 6 * parts)
        finally:
            process.kill()
    assert {"model", "out.jsonl"}.isdisjoint(path.name for path in (tmp_path / "clips").iterdir())
    resumed = run(name, "--cache", cache)
    assert [one.reference.name for one in passes] == ["2.mp4"]
    assert resumed == run(name, "--cache", tmp_path / "fresh")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_run_can_do_without_the_user_s_cache_but_not_without_a_chosen_one(run, command, passes, user_cache, name):
    user_cache.write_text("no folder can be made here")
    code, _, errors = command(*COMMANDS[name], "--threads=1", "--cache", user_cache / "cache")
    assert (code, errors.count("\n"), "--cache" in errors, passes) == (1, 1, True, [])
    code, _, errors = command(*COMMANDS[name], "--threads=1")
    assert (code, errors.count("cannot be resumed")) == (0, 0 if name == "batch" else 1)


def test_a_study_gives_a_bare_stream_the_table_s_rate(run, tmp_path):
    manifest = tmp_path / "clips/manifest.csv"
    for name in ("0", "0_1", "0_2", "0_3"):
        ffmpeg("-i", f"{name}.mp4", "-crf", 5, f"{name}.264")
    manifest.write_text("\n".join(manifest.read_text().splitlines()[:4]).replace(".mp4", ".264").replace(",25", ",50"))
    study = json.loads(run("pooling", "--metric", "psnr_y"))
    assert [video["fps"] for video in study["videos"]] == [50] * 3


def test_a_pair_is_the_same_however_it_is_spelt(tmp_path):
    for name in ("a.yuv", "b.yuv"):
        (tmp_path / name).write_text(name)
    (tmp_path / "link").symlink_to(tmp_path)
    (tmp_path / "b.nv12").symlink_to("b.yuv")

    def identity(reference, distorted, **options):
        return Pair(tmp_path / reference, tmp_path / distorted, options).identity

    plain = identity("a.yuv", "b.yuv", size=(4, 2))
    assert identity("link/a.yuv", f"../{tmp_path.name}/b.yuv", size="4x2", shortest=False, crop=None) == plain
    assert identity("b.yuv", "a.yuv", size=(4, 2)) != plain
    assert identity("a.yuv", "b.nv12", size=(4, 2)) != plain
    assert identity("a.yuv", "b.yuv", size=(4, 2), offset=0) != plain
    os.utime(tmp_path / "a.yuv", (0, 0))
    assert identity("a.yuv", "b.yuv", size=(4, 2)) != plain
