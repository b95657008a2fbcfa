"""Other metrics beside the score, and libvmaf's logs of them."""

import csv
import json
import re

import pytest

import deepvque
from deepvque.study.traces import read_logs
from tests.clips import ffmpeg, moving_frames, write_clip

NAMES = "psnr_y", "ssim", "ssim_y", "ms_ssim", "vmaf"
FLAGS = [f"--metric={name}" for name in NAMES]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("metrics"), moving_frames(5, 256, 192)
    return write_clip(folder / "source.mp4", frames), write_clip(folder / "encode.mp4", frames, crf=30)


def by_ffmpeg(pair, graph):
    ffmpeg("-i", pair[1], "-i", pair[0], "-lavfi", graph, "-f", "null", "-")


def libvmaf(log):
    features = r"name=psnr|name=float_ssim\:scale=1|name=float_ms_ssim"
    return f"libvmaf=feature='{features}':log_fmt={log.suffix[1:]}:log_path={log}"


def test_they_are_ffmpegs_and_leave_the_score_alone(pair, tmp_path):
    by_ffmpeg(pair, libvmaf(tmp_path / "real.json"))
    by_ffmpeg(pair, f"ssim=stats_file={tmp_path / 'real.ssim'}")
    logs = read_logs(tmp_path, []).series
    real = logs["real.json"] | logs["real.ssim"]
    result, plain = deepvque.score(*pair, metrics=NAMES), deepvque.score(*pair)
    # libvmaf's MS-SSIM has a pyramid of its own.
    for name, tolerance in zip(NAMES, (1e-5, 2e-4, 1e-5, 5e-3, 1e-5), strict=True):
        assert result.per_frame[name] == pytest.approx(real[name].scores, abs=tolerance)
        assert result.metrics[name] == pytest.approx(real[name].scores.mean(), abs=tolerance)
    assert (result.score, result.ms_ssim, plain.metrics) == (plain.score, plain.ms_ssim, {})
    assert result.per_frame["deepvque_ms_ssim"].tolist() == plain.per_frame["ms_ssim"].tolist()


def test_they_are_taken_on_aligned_frames(tmp_path):
    frames = moving_frames(30, 96, 64)
    result = deepvque.score(frames, frames[4:], metrics=["PSNR", "ssim"])
    assert (result.alignment.offset, result.metrics) == (-4, {"psnr_y": 60, "ssim": 1})
    assert json.loads(result.to_vmaf_log())["frames"][0]["frameNum"] == 4


def outline(log):
    """Its lines without their numbers, its indents, and the metrics other than VMAF."""
    text = re.sub(r'(version"?[=:] ?)".*?"', r'\1""', log.read_text())
    if log.suffix == ".json":
        text = json.dumps(json.loads(text, object_hook=only_vmaf))
    text = re.sub(r' \w*(_\w+|deepvque)(?<!harmonic_mean)="[\d.]+"|.*<metric name="(?!vmaf").*\n', "", text)
    return re.sub(r"[\d.]+", "0", text)


def only_vmaf(fields):
    return {key: value for key, value in fields.items() if key == "vmaf" or not {"vmaf", "deepvque"} & set(fields)}


@pytest.mark.parametrize("suffix", [".json", ".xml", ".csv"])
def test_a_log_reads_as_libvmafs_own(pair, command, tmp_path, suffix):
    real, ours = tmp_path / f"real{suffix}", tmp_path / f"ours{suffix}"
    by_ffmpeg(pair, libvmaf(real))
    code, printed, _ = command("score", *pair, "--metric=vmaf", "--metric=psnr", "--vmaf-log", ours, "--json=-")
    logs = read_logs(tmp_path, []).series
    for name in "vmaf", "psnr_y":
        assert logs[ours.name][name].scores == pytest.approx(logs[real.name][name].scores, abs=1e-5)
    assert logs[ours.name]["deepvque"].scores == pytest.approx(json.loads(printed)["per_frame"]["score"], abs=1e-5)
    if suffix == ".csv":
        assert re.fullmatch(r"Frame,vmaf,psnr_y,deepvque,\n(\d(,\d+\.\d{6}){3},\n){5}", ours.read_text())
    else:
        assert (code, outline(ours)) == (0, outline(real))
    if suffix == ".json":
        pooled = [json.loads(log.read_text())["pooled_metrics"]["vmaf"] for log in (ours, real)]
        assert pooled[0] == pytest.approx(pooled[1], abs=1e-5)


def test_the_score_never_passes_for_vmaf(pair):
    result = deepvque.score(*pair)
    log = json.loads(result.to_vmaf_log())
    assert list(log["pooled_metrics"]) == list(log["frames"][0]["metrics"]) == ["deepvque"]
    assert log["aggregate_metrics"] == {"deepvque": round(result.score, 6)}
    newer = json.loads(deepvque.score(*pair, metrics="vmaf_v1").to_vmaf_log())["pooled_metrics"]
    assert newer["vmaf"] == newer["vmaf_v1"] != newer["deepvque"]


def test_a_ladder_has_a_log_and_a_column_for_each(pair, command, tmp_path):
    code, printed, _ = command("score", pair[0], *pair, "--metric=psnr_y", "--vmaf-log", tmp_path / "{name}.csv")
    assert (code, printed.splitlines()[1].split()[5]) == (0, "60.00")
    assert sorted(log.name for log in tmp_path.iterdir()) == ["encode.csv", "source.csv"]


def test_a_study_reads_them_from_our_own_files(pair, command, tmp_path):
    command("score", *pair, *FLAGS, "--json", tmp_path / "a.json", "--csv", tmp_path / "b.csv")
    result = deepvque.score(*pair, metrics=NAMES)
    for series in read_logs(tmp_path, []).series.values():
        assert set(series) == {"deepvque", *NAMES}
        assert series["ms_ssim"].scores == pytest.approx(result.per_frame["ms_ssim"])


def test_a_batch_measures_only_the_metric_that_it_lacks(pair, passes, tmp_path):
    (manifest := tmp_path / "m.csv").write_text("reference,distorted,codec\n{},{},mine\n{},gone.mp4,".format(*pair * 2))
    for metrics in (), ("vmaf", "psnr"):
        deepvque.score_batch(manifest, tmp_path / "out.csv", metrics=metrics, threads=1)
    assert [(bool(one.model), one.peers) for one in passes] == [(True, ()), (False, ("vmaf", "psnr_y"))]
    row, failed = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    (rung,) = deepvque.score_ladder(pair[0], [pair[1]], metrics=["vmaf", "psnr_y"])
    numbers = rung.result.metrics | {"bitrate": rung.bitrate, "worst_scene_score": rung.result.score}
    assert {name: float(row[name]) for name in numbers} == numbers
    assert (row["codec"], row["deepvque_codec"], row["worst_scene_timecode"]) == ("mine", "h264", "00:00:00:00")
    assert (failed["vmaf"], failed["bitrate"]) == ("", "")


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (["--metric=lpips"], 1, "choose from psnr_y"),
        (["--metric=vmaf_v1", "--crop=64:64:0:0"], 1, "too small for vmaf_v1"),
        (["--vmaf-log=a.txt"], 1, ".json, .xml or .csv"),
        (["--vmaf-log=a.json", "--json=a.json"], 1, "two outputs"),
        (["other.mp4", "--vmaf-log=a.json"], 2, "{name}"),
    ],
)
def test_a_bad_request_gives_one_line(pair, command, monkeypatch, tmp_path, flags, code, words):
    monkeypatch.chdir(tmp_path)
    found, printed, errors = command("score", *pair, *flags)
    assert (found, printed, errors.count("\n"), words in errors, list(tmp_path.iterdir())) == (code, "", 1, True, [])
