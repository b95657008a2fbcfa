"""An option means the same in every command."""

import json
from collections import defaultdict

import click
import pytest

import deepvque
from deepvque.cli.commands import deepvque as group
from deepvque.video.options import OPTIONS, InputSettings, Settings, parse_options
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip

PAIRING = ("score", "heatmap", "batch", "train", "evaluate", "pooling")


def options_of(name):
    return {option.opts[-1]: option for option in group.commands[name].params if isinstance(option, click.Option)}


def test_a_name_has_one_definition():
    commands_by = defaultdict(lambda: defaultdict(list))
    for name in group.commands:
        for flag, option in options_of(name).items():
            default = option.default[0] if isinstance(option.default, list) else option.default
            meaning = option.type.name, option.metavar, default, option.help.removesuffix(" Repeatable.")
            commands_by[flag][meaning].append(name)
    del commands_by["--output"]  # each command's own product
    ambiguous = {flag: sorted(found.values()) for flag, found in commands_by.items() if len(found) > 1}
    assert ambiguous == {"--frames": [["pooling"], ["score", "batch", "heatmap", "train", "evaluate"]]}


@pytest.mark.parametrize("name", PAIRING)
def test_every_command_that_pairs_videos_takes_the_readers_options(name, command):
    flags = {f"--{key.replace('_', '-')}" for key, option in OPTIONS.items() if option.help}
    has_table = name not in ("score", "heatmap")
    assert options_of(name).keys() >= flags | {"--threads", "--device"} | ({"--root"} if has_table else set())
    own, _, video = command(name, "--help")[1].partition("Reading and pairing")
    assert ("--threads" in own, "--crop" in own, "--crop" in video) == (True, False, True)
    assert own.partition("Options:")[2].lstrip().startswith("-")


def test_every_setting_comes_from_an_option():
    for role in "reference", "distorted":
        given = {option.input_setting for option in OPTIONS.values() if option.input_setting and role in option.roles}
        assert given == set(InputSettings._fields) - {"role"}
    of_pair = {name for name, option in OPTIONS.items() if not option.input_setting}
    assert of_pair == set(Settings._fields) - {"reference", "distorted"}


def test_an_option_for_one_input_overrules_the_one_for_both_in_any_order():
    options = {
        "distorted_size": "32x24",
        "size": (64, 48),
        "distorted_bit_depth": 10,
        "bit_depth": 12,
        "crop": "16:16:0:0",
    }
    for given in options, dict(reversed(options.items())):
        settings = parse_options(given)
        assert settings.reference == InputSettings("reference", raw_size=(64, 48), bit_depth=12, crop=(16, 16, 0, 0))
        assert settings.distorted == InputSettings("distorted", raw_size=(32, 24), bit_depth=10)


@pytest.fixture(scope="module")
def raw_study(tmp_path_factory):
    """Raw sources, with shorter raw encodes of half their size. The table is elsewhere, and describes neither."""
    videos, rows = tmp_path_factory.mktemp("videos"), ["reference,distorted,mos,content"]
    for content in "abc":
        frames = moving_frames(4, 64, 48, seed=ord(content))
        frames[..., 0].tofile(videos / f"{content}.yuv")
        for mos, sigma in (4, 5), (1, 60):
            add_noise(frames, sigma)[:3, ::2, ::2, 0].tofile(videos / f"{content}{mos}.yuv")
            rows.append(f"{content}.yuv,{content}{mos}.yuv,{mos},{content}")
    (table := tmp_path_factory.mktemp("table") / "study.csv").write_text("\n".join(rows))
    return table, videos


def test_the_same_flags_give_the_same_score_in_every_command(raw_study, command, tmp_path):
    table, videos = raw_study
    reading = {"size": "64x48", "distorted_size": "32x24", "pix_fmt": "gray", "crop": "48:32:0:0", "shortest": True}
    flags = ["--size=64x48", "--distorted-size=32x24", "--pix-fmt=gray", "--crop=48:32:0:0", "--shortest"]

    def run(*arguments, output="--json=-"):
        code, printed, errors = command(*arguments, *flags, "--threads=1", "--root", videos, output)
        assert code == 0, errors
        return printed and json.loads(printed)

    model = tmp_path / "model"
    trained = run("train", table, "-o", model, "--encoder=paper", "--splits=1", "--cache", tmp_path)
    evaluated = run("evaluate", table, "--model", model, "--cache", tmp_path)
    run("batch", table, "--model", model, output=f"--output={tmp_path}/scores.jsonl")
    study = run("pooling", "--videos", table, "--scene-column=content", "--metric=deepvque", "--model", model)
    alone = deepvque.score(videos / "a.yuv", videos / "a4.yuv", model=model, **reading)
    found = [
        trained["predictions"][0]["predicted"],
        evaluated["rows"][0]["scores"]["model"],
        json.loads((tmp_path / "scores.jsonl").read_text().splitlines()[0])["score"],
    ]
    assert found == pytest.approx([alone.score] * 3, abs=1e-9)
    assert study["videos"][0]["video"] == "a4.yuv"
    assert study["values"]["deepvque"]["mean"][0] == pytest.approx(alone.pooled["mean"], abs=1e-9)


def test_fps_times_a_bare_stream_in_a_batch_too(tmp_path):
    source = write_clip(tmp_path / "source.mp4", moving_frames(12, 64, 48), fps=10)
    bare = ffmpeg("-i", write_clip(tmp_path / "half.mp4", moving_frames(12, 64, 48)[::2]), tmp_path / "half.h264")
    (tmp_path / "m.csv").write_text("reference,distorted\nsource.mp4,half.h264")
    deepvque.score_batch(tmp_path / "m.csv", tmp_path / "out.jsonl", fps=5, threads=1)
    assert json.loads((tmp_path / "out.jsonl").read_text())["score"] == deepvque.score(source, bare, fps=5).score
