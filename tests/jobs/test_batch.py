import csv
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import deepvque
from deepvque.jobs import runner
from deepvque.jobs.batch import BatchReport, Outcome, writer_for
from deepvque.video.read.sources import bitrate
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip

ADDED = ["score", "error", "offset", "alignment", "conversions", "warnings", "picture_score", "playback"]
ADDED += ["bitrate", "codec", "worst_scene_score", "worst_scene_timecode"]
DIES_AFTER_A_TASK = """
import os, sys, deepvque
sys.modules.update(dict.fromkeys(["torch", "pandas", "sklearn", "distributed", "deepvque.training"]))
deepvque.score_batch(*sys.argv[1:3], cache=sys.argv[3], threads=1, progress=lambda done, total: os._exit(9))
"""


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def batch(manifest, name="out.csv", **options):
    return deepvque.score_batch(manifest, manifest.with_name(name), **{"threads": 1} | options)


def test_rows_come_back_in_order_with_their_own_scores(pictures, command, tmp_path):
    manifest = pictures(7)
    (tmp_path / "text.png").write_text("not a picture")
    with manifest.open("a") as file:
        file.write("=1+1,source0.png,gone.png\n@a,source0.png,text.png\nragged,x\n-3,source0.png,0.png\n")
    code, _, errors = command("batch", manifest, "-o", tmp_path / "out.csv", "--threads", 2)
    *good, gone, text, ragged, repeated = rows = rows_of(tmp_path / "out.csv")
    assert list(rows[0]) == ["note", "reference", "distorted", *ADDED]
    assert [row["note"] for row in rows] == [*(f"n{row}" for row in range(7)), "'=1+1", "'@a", "ragged", "-3"]
    for row in [*good, repeated]:
        assert float(row["score"]) == deepvque.score(tmp_path / row["reference"], tmp_path / row["distorted"]).score
    for row, cause in (gone, "No such file"), (text, "text.png"), (ragged, "2 cells"):
        assert (row["score"], cause in row["error"]) == ("", True)
    assert ragged["error"].startswith("2 cells")
    assert (code, "manifest.csv line 10: " in errors, "3 failed" in errors) == (1, True, True)


def test_rows_are_grouped_by_reference_and_a_repeated_pair_is_measured_once(pictures, passes):
    manifest = pictures(9)
    manifest.write_text(manifest.read_text() + "again,source0.png,0.png")
    assert batch(manifest, model="paper") == BatchReport(rows=10, reused=0, failed=0)
    assert [len(one.encodes) for one in passes] == [3, 3, 3]


def test_an_unexpected_failure_costs_one_row_which_is_tried_again(pictures, monkeypatch, tmp_path):
    manifest, real = pictures(6), runner.measure_encodes

    def short_of_memory(reference, encodes, model, **options):
        if tmp_path / "3.png" in encodes:
            raise MemoryError
        return real(reference, encodes, model, **options)

    with monkeypatch.context() as patched:
        patched.setattr(runner, "measure_encodes", short_of_memory)
        batch(manifest, model="paper")
    assert [row["error"] for row in rows_of(tmp_path / "out.csv")] == ["", "", "", "unexpected MemoryError()", "", ""]
    assert batch(manifest, model="paper") == BatchReport(rows=6, reused=5, failed=0)


def test_a_killed_run_resumes_and_needs_no_extra(pictures, tmp_path):
    manifest = pictures(9)
    arguments = manifest, tmp_path / "out.csv", tmp_path / "another cache"
    assert subprocess.run([sys.executable, "-c", DIES_AFTER_A_TASK, *arguments]).returncode == 9
    assert not (tmp_path / "out.csv").exists()
    assert batch(manifest) == BatchReport(rows=9, reused=3, failed=0)
    assert batch(manifest, "fresh.csv", cache=tmp_path / "fresh").reused == 0
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "fresh.csv").read_bytes()


@pytest.mark.torch
def test_nothing_is_reused_after_a_change(pictures, tmp_path):
    manifest = pictures(3)
    assert [batch(manifest).reused for _ in range(2)] == [0, 3]
    before = (changed := tmp_path / "1.png").stat()
    changed.write_bytes(changed.read_bytes())
    os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))  # as cp -p leaves a file
    assert batch(manifest, dry_run=True).reused == 2
    changes = {"model": "paper", "crop": "32:32:0:0", "device": "torch-cpu"}
    assert [batch(manifest, dry_run=True, **{name: value}).reused for name, value in changes.items()] == [0] * 3


@pytest.mark.parametrize("change", [{"pool": "minimum"}, {"viewing_distance": 5}])
def test_another_way_of_scoring_takes_the_kept_measurements_but_not_the_kept_score(tmp_path, user_cache, change):
    frames = moving_frames(12, 64, 48)
    pair = write_clip(tmp_path / "a.mp4", frames), write_clip(tmp_path / "b.mp4", add_noise(frames, 9))
    (tmp_path / "m.csv").write_text("reference,distorted\na.mp4,b.mp4")
    batch(tmp_path / "m.csv")
    assert batch(tmp_path / "m.csv", **change).reused == 1
    (row,) = rows_of(tmp_path / "out.csv")
    assert float(row["score"]) == deepvque.score(*pair, **change).score != deepvque.score(*pair).score
    shutil.rmtree(user_cache)
    assert batch(tmp_path / "m.csv", **change).reused == 1


def test_a_dry_run_writes_nothing(pictures, tmp_path, user_cache):
    manifest = pictures(2)
    before = set(tmp_path.iterdir())
    assert batch(manifest, dry_run=True) == BatchReport(2, 0, 0)
    assert (set(tmp_path.iterdir()), user_cache.exists()) == (before, False)


def test_the_first_releases_resume_file_is_a_miss(pictures, tmp_path):
    with closing(sqlite3.connect(tmp_path / "out.csv.resume")) as database:
        database.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE scores (key TEXT PRIMARY KEY, score REAL, warnings TEXT) WITHOUT ROWID;
            INSERT INTO scores VALUES ('key1', 55.5, '[]');
        """)
    manifest = pictures(1)
    assert [batch(manifest, cache=tmp_path / name).reused for name in "ab"] == [0, 1]


def test_json_lines_with_a_row_s_own_options(tmp_path):
    frames = moving_frames(8, 64, 48)
    for name, clip in (("a", frames), ("b", add_noise(frames, 8))):
        ffmpeg("-i", write_clip(tmp_path / f"{name}.mp4", clip), tmp_path / f"{name}.yuv")
    (tmp_path / "m.csv").write_text("Reference;Distorted;size\na.yuv;b.yuv;64x48\na.mp4;b.mp4;=720p")
    batch(tmp_path / "m.csv", "out.jsonl", frames=4, model="paper")
    raw, encoded = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    wanted = deepvque.score(tmp_path / "a.mp4", tmp_path / "b.mp4", frames=4, model="paper").score
    of_stream = bitrate(tmp_path / "b.mp4"), "h264"
    added = dict(zip(ADDED, [wanted, None, 0, [], [], [], wanted, 1, *of_stream, wanted, "00:00:00:00"], strict=True))
    assert encoded == {"Reference": "a.mp4", "Distorted": "b.mp4", "size": "=720p"} | added
    assert raw["score"] == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        ("reference,distorted\n", ["-o", "o.csv"], "no rows"),
        ("reference,distorted,Score\na,b,3", ["-o", "o.csv"], "column 'score'"),
        ("reference,distorted\na,b", ["-o", "m.csv"], "is an input"),
        ("reference,distorted\nv.csv,v.csv", ["-o", "v.csv"], "is an input"),
        ("reference,distorted\na,b", ["-o", "o.xlsx"], "must end in .csv"),
        ("reference,distorted\na,b", ["-o", "o.csv", "--crop", "7"], "--crop must be"),
        ("reference,distorted\na,b", ["-o", "notes.csv"], "notes.csv.resume"),
    ],
)
def test_refusals(command, tmp_path, monkeypatch, text, arguments, cause):
    monkeypatch.chdir(tmp_path)
    files = {"m.csv": text, "v.csv": "a video", "notes.csv.resume": "something else of the user's"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    code, _, errors = command("batch", "m.csv", *arguments)
    assert (code, errors.count("\n"), cause in errors) == (1, 1, True)
    assert {name: (tmp_path / name).read_text() for name in files} == files


def test_two_runs_cannot_share_an_output(pictures):
    manifest = pictures(1)
    with pytest.raises(deepvque.InputError, match="another run"):
        batch(manifest, progress=lambda done, total: batch(manifest))


def test_the_format_of_raw_encodes_leaves_the_other_rows_alone(tmp_path):
    source = write_clip(tmp_path / "source.mp4", moving_frames(2, 64, 48))
    ffmpeg("-i", source, "-s", "32x24", "-pix_fmt", "yuv420p", tmp_path / "small.yuv")
    (tmp_path / "m.csv").write_text("reference,distorted\nsource.mp4,source.mp4\nsource.mp4,small.yuv\n")
    assert batch(tmp_path / "m.csv", distorted_size="32x24", fps=25) == BatchReport(rows=2, reused=0, failed=0)


def test_the_table_says_how_each_row_was_read_also_when_its_score_is_reused(tmp_path):
    frames = moving_frames(30, 96, 64)
    source = write_clip(tmp_path / "source.mp4", frames)
    late = ffmpeg("-i", write_clip(tmp_path / "cut.mp4", frames[3:29]), "-s", "48x32", tmp_path / "late.mp4")
    (tmp_path / "m.csv").write_text("reference,distorted\nsource.mp4,late.mp4\nsource.mp4,gone.mp4\n")
    result = deepvque.score(source, late)
    lines = {"alignment": result.alignment.describe(), "conversions": result.conversions, "warnings": result.warnings}
    assert all(lines.values())
    for reused in (0, 1):
        assert batch(tmp_path / "m.csv").reused == reused
        batch(tmp_path / "m.csv", "out.jsonl")
        row, failed = rows_of(tmp_path / "out.csv")
        record = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
        assert (row["offset"], record["offset"], failed["offset"], failed["warnings"]) == ("-3", -3, "", "")
        for name, texts in lines.items():
            assert (row[name], record[name]) == (" | ".join(texts), list(texts))


def test_a_manifest_keeps_its_own_columns_of_the_same_names(pictures, tmp_path):
    own = {"reference": "source0.png", "distorted": "0.png", "Offset ": "a", "warnings": "b", "deepvque_warnings": "c"}
    pictures(1).write_text(f"{','.join(own)}\n{','.join(own.values())}\n")
    for name in ("out.csv", "out.jsonl"):
        batch(tmp_path / "manifest.csv", name)
    added = ["score", "error", "deepvque_offset", "alignment", "conversions", "deepvque_deepvque_warnings", *ADDED[6:]]
    for row in rows_of(tmp_path / "out.csv")[0], json.loads((tmp_path / "out.jsonl").read_text()):
        assert (list(row.values())[:5], list(row)[5:]) == (list(own.values()), added)


def test_a_warning_that_starts_with_a_file_s_name_is_no_formula(tmp_path):
    outcome = Outcome(50.0, None, -2, ("+1", "b"), ("@a.mp4 is scaled",), ("=a.mp4 is short", "=b"), 100.0, 0.5)
    writer_for(tmp_path / "a.csv")(text := io.StringIO(), [], [([], outcome)], [])
    assert text.getvalue().splitlines()[1] == "50.0,,-2,'+1 | b,'@a.mp4 is scaled,'=a.mp4 is short | =b,100.0,0.5,,,,"


@pytest.mark.parametrize(
    ("written", "named", "part"),
    [("%d.png", "", "3.png"), ("%d.png", "%d.png", "3.png"), ("a.m3u8", "a.m3u8", "a0.ts")],
)
def test_a_video_of_many_files_is_scored_again_when_one_changes(tmp_path, written, named, part):
    source = write_clip(tmp_path / "source.mp4", moving_frames(4, 64, 48))
    (folder := tmp_path / "encode").mkdir()
    ffmpeg("-i", source, folder / written)
    (tmp_path / "m.csv").write_text(f"reference,distorted\nsource.mp4,encode/{named}\n")
    assert [batch(tmp_path / "m.csv") for _ in range(2)] == [BatchReport(1, reused, 0) for reused in (0, 1)]
    os.utime(folder / part, (0, 0))
    assert batch(tmp_path / "m.csv", dry_run=True) == BatchReport(1, 0, 0)
