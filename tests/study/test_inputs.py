import json
import sys
from pathlib import Path

import av
import numpy as np
import pytest

import deepvque
from deepvque import InputError
from deepvque.encoding.ladder import Rung, frames_csv
from deepvque.jobs.runner import Runner
from deepvque.study.computing import Computing
from deepvque.study.inputs import Sources
from deepvque.study.traces import read_logs
from deepvque.study.videos import NameMatcher
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip
from tests.study.viewing_test import write_table

VIDEOS = "video,scene,fps,mos,lab\na,s,25,1,1.0\nb,s,30000/1001,2,1\nc,s,25,3,1\nd,t,25,4,2\n"
FRAMES = "video,frame,q\n" + "".join(f"{video},{frame},{frame + 1}\n" for frame in (1, 0) for video in "abcd")


@pytest.fixture
def load(tmp_path):
    def loaded(videos=VIDEOS, frames=FRAMES, only=(), **options):
        for name, text in ("v.csv", videos), ("f.csv", frames):
            (tmp_path / name).write_text(text)
        return Sources(tmp_path / "v.csv", frames=tmp_path / "f.csv", only=only).load(**options)

    return loaded


def test_frames_are_put_in_order_and_rows_are_chosen_by_value(load):
    inputs = load(only=["Lab=1"])
    assert [video.name for video in inputs.videos] == ["a", "b", "c"]
    assert (inputs.metrics[0].traces[1].scores.tolist(), inputs.metrics[0].traces[1].fps) == ([1, 2], 30000 / 1001)
    assert inputs.left_out == inputs.notes == []
    assert len(load(only=["scene=s", "scene=t"]).videos) == 4


@pytest.mark.parametrize("column", ["content", "reference"])
def test_a_manifest_for_training_serves_with_its_dmos(load, column):
    inputs = load(VIDEOS.replace("scene", column).replace("mos", "dmos"))
    assert [(video.scene, video.mos) for video in inputs.videos] == [("s", -1), ("s", -2), ("s", -3), ("t", -4)]
    assert "sign turned" in inputs.notes[0]


def test_videos_that_do_not_match_are_named(load):
    inputs = load(VIDEOS + "e,t,25,5,2\nf,t,25,,2\n", FRAMES + "g,0,1\n")
    reasons = {"f": "without MOS", "g": "with frames, but not in v.csv", "e": "without frames"}
    assert {row.video: row.reason for row in inputs.left_out} == reasons
    assert inputs.notes == [f"Left out, {reason}: {video}." for video, reason in reasons.items()]


def test_ratings_replace_mos_and_a_row_of_totals_is_no_video(tmp_path):
    ratings = "clip,ann,bo,cy\nTotal,9,6,9\nC.mp4,5,3,\nb.mp4,3,2,\na.mp4,1,1,\n"
    for name, text in {"v.csv": VIDEOS.replace("c,s", "c,S"), "f.csv": FRAMES, "r.csv": ratings}.items():
        (tmp_path / name).write_text(text)
    inputs = Sources(tmp_path / "v.csv", frames=tmp_path / "f.csv", ratings=tmp_path / "r.csv").load()
    assert [(video.scene, video.mos) for video in inputs.videos] == [("s", 1), ("s", 2.5), ("s", 4)]
    assert [row.video for row in inputs.left_out] == ["Total", "d"]
    assert [(one.participant, one.ratings) for one in inputs.opinions.participants] == [("ann", 3), ("bo", 3)]


def test_skipped_frames_lower_the_rate_and_identical_ones_have_a_finite_psnr(load):
    inputs = load(frames="video,frame,PSNR-Y\n" + "".join(f"{v},{f},inf\n" for v in "abcd" for f in (0, 5, 10, 30)))
    (metric,) = inputs.metrics
    assert (metric.psnr, metric.traces[0].fps, metric.traces[0].scores[0]) == (True, 5, 60)
    assert "a lacks frames after 10; the gaps are closed up." in inputs.notes


def test_an_identical_frame_has_one_psnr_whichever_tool_logged_it(load):
    logged = {"a": "60", "b": "72", "c": "inf", "d": "59.5"}
    inputs = load(frames="video,frame,psnr\n" + "".join(f"{video},0,{psnr}\n" for video, psnr in logged.items()))
    assert [trace.scores[0] for trace in inputs.metrics[0].traces] == [60, 60, 60, 59.5]
    assert "psnr above 60 dB, as of identical frames, counts as 60 dB." in inputs.notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"videos": VIDEOS + "a,s,25,1,1\n"}, "line 6: the video 'a' is also on line 2"),
        ({"videos": VIDEOS + "e,s,0,1,1\n"}, "line 6: fps '0' is not a frame rate"),
        ({"videos": VIDEOS.replace("mos", "vote")}, "give --ratings, or the column mos or dmos"),
        ({"videos": VIDEOS.replace("scene", "source")}, "no scene column: add one, or name another"),
        ({"frames": FRAMES + "a,1,7\n"}, "a has frame 1 twice"),
        ({"frames": FRAMES + "a,2,\n"}, "a has no finite q at frame 2"),
        ({"frames": FRAMES + "a,2,high\n"}, "line 10: q 'high' is not a number"),
        ({"frames": FRAMES + "a,2.5,1\n"}, "line 10: frame '2.5' is not a whole number"),
        ({"frames": "video,frame,q\nx,0,1\n"}, "this has 0. Left out, with frames, but not in v.csv: x"),
        ({"metrics": ["frame"]}, "--metric must name a column of scores"),
        ({"only": ["lab=3"]}, "has lab=3; they have 1.0, 1, 2"),
        ({"only": ["room=3"]}, "must be column=value, for one of video, scene"),
        ({"lower_is_better": ["r"]}, "not among the metrics: q"),
    ],
)
def test_unusable_inputs_are_refused_with_their_cause(load, options, message):
    with pytest.raises(InputError, match=message):
        load(**options)


def test_names_match_without_case_folders_and_endings_unless_that_is_ambiguous():
    matcher = NameMatcher(["Clip 1.mp4", "x264/b", "x265/b", "c", "c_vmaf", "x264/d"], Path("v.csv"))
    written = ["logs/clip 1_psnr.log", "Clip 1", "x265/b.json", "c.mp4.json", "c_vmaf.xml", "x265/d.json", "e"]
    assert list(map(matcher.find, written)) == ["Clip 1.mp4", "Clip 1.mp4", "x265/b", "c", "c_vmaf", None, None]
    assert {matcher.find(name) for name in ("c.xpsnr", "c_xpsnr.log", "c_ms_ssim.csv", "c-metrics.json")} == {"c"}
    with pytest.raises(InputError, match="could be any of x264/b, x265/b"):
        matcher.find("b.json")


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("clips"), moving_frames(4, 96, 64)
    for name, sigma in {"source": 0, "a": 3, "b": 10, "c": 30}.items():
        write_clip(folder / f"{name}.mp4", add_noise(frames, sigma))
    rows = [[name, "s", mos, "source.mp4", f"{name}.mp4"] for mos, name in enumerate("cba")]
    write_table(folder / "videos.csv", ["video", "scene", "mos", "reference", "distorted"], rows)
    return folder


def test_computed_scores_equal_the_logs_of_ffmpeg_and_of_score(clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    filters = ["psnr=a.psnr.log:stats_version=2", "ssim=a_ssim.txt"]
    filters += (f"libvmaf=log_fmt={kind}:log_path={kind}.log" for kind in ("json", "xml", "csv"))
    for graph in filters:
        ffmpeg("-i", clips / "a.mp4", "-i", clips / "source.mp4", "-lavfi", graph, "-f", "null", "-")
    result = deepvque.score(clips / "source.mp4", clips / "a.mp4", model="paper")
    Path("own.json").write_text(result.to_json())
    Path("own.csv").write_text(result.to_csv())
    Path("ladder.json").write_text(f"{result.to_json()}\n{result.to_json().replace('a.mp4', 'b.mp4')}\n")
    Path("ladder.csv").write_text(frames_csv([Rung(name, result, None, None) for name in ("x.mp4", "y.mp4")]))
    logs = read_logs(tmp_path, []).series
    metrics = ["deepvque", "vmaf", "psnr_y"]
    computed = Sources(clips / "videos.csv").load(metrics=metrics, computing=Computing("paper", runner=Runner(2)))
    own, vmaf, psnr = (metric.traces[2].scores for metric in computed.metrics)
    assert computed.videos[2].fps == 25
    assert logs["a.psnr.log"]["psnr_y"].scores == pytest.approx(psnr, abs=0.006)
    assert list(logs["a_ssim.txt"]) == ["ssim_y", "ssim_all"]
    for name in ("json.log", "xml.log", "csv.log"):
        assert (list(logs[name]), logs[name]["vmaf"].scores) == (["vmaf"], pytest.approx(vmaf, abs=0.05))
    for name in ("own.json", "own.csv", str(clips / "a.mp4"), str(clips / "b.mp4"), "x.mp4", "y.mp4"):
        assert (list(logs[name]), logs[name]["deepvque"].scores) == (["deepvque"], pytest.approx(own))


def test_computed_frames_are_kept_for_the_next_study(clips, tmp_path, command):
    first = command(
        "--videos", clips / "videos.csv", "--metric", "psnr_y", "--threads=1", "--csv-dir", tmp_path, "--json", "-"
    )
    second = command("--videos", tmp_path / "mos.csv", "--frames", tmp_path / "frames.csv", "--json", "-")
    assert json.loads(first.stdout) == json.loads(second.stdout)
    assert json.loads(first.stdout)["rules"][0]["srcc_pooled"] == 1


def test_computing_takes_the_options_of_score_and_the_rate_of_the_scored_frames(clips, tmp_path, command):
    ffmpeg("-i", clips / "b.mp4", "-vf", "fps=12.5", tmp_path / "half.mp4")
    (tmp_path / "broken.mp4").write_text("not a video")
    files = {"a": clips / "a.mp4", "broken": "broken.mp4", "half": "half.mp4", "c": clips / "c.mp4"}
    rows = [[name, "s", mos, 12.5, clips / "source.mp4", file] for mos, (name, file) in enumerate(files.items())]
    write_table(tmp_path / "v.csv", ["video", "scene", "mos", "fps", "reference", "distorted"], rows)
    options = "--metric", "deepvque", "--viewing-distance", 5, "--crop", "48:32:0:0", "--device=cpu", "--threads=1"
    study = json.loads(command("--videos", tmp_path / "v.csv", *options, "--json", "-").stdout)
    alone = deepvque.score(clips / "source.mp4", clips / "a.mp4", viewing_distance=5, crop="48:32:0:0", pool="mean")
    assert study["values"]["deepvque"]["mean"][0] == pytest.approx(alone.score)
    assert [(video["video"], video["fps"]) for video in study["videos"]] == [("a", 25), ("half", 25), ("c", 25)]
    assert "half is scored at 25 fps, not at the table's 12.5." in study["notes"]
    assert any(note.startswith("Left out, v.csv line 3: ") for note in study["notes"])
    assert [row["video"] for row in study["left_out"]] == ["broken"]
    with pytest.raises(InputError, match="--lower-is-better is for --frames"):
        command("--videos", tmp_path / "v.csv", "--lower-is-better", "vmaf")


def test_a_cvvdp_that_cannot_be_imported_is_named(clips, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycvvdp", None)
    with pytest.raises(InputError, match="cannot compute cvvdp: the package"):
        Sources(clips / "videos.csv").load(metrics=["cvvdp"])


def test_cvvdp_frames_agree_with_the_packages_own_score(clips):
    pycvvdp = pytest.importorskip("pycvvdp")
    traces = Sources(clips / "videos.csv").load(metrics=["cvvdp"]).metrics[0].traces
    decoded = []
    for name in ("c.mp4", "source.mp4"):
        with av.open(clips / name) as video:
            decoded.append(np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode()]))
    whole = float(pycvvdp.cvvdp(quiet=True).predict(*decoded, dim_order="FHWC", frames_per_second=25)[0])
    assert traces[0].scores.mean() == pytest.approx(whole, abs=0.1)
    assert traces[0].scores.max() < traces[2].scores.min() < 10


def test_old_and_current_libvmaf_logs_and_several_logs_of_a_video_merge(tmp_path):
    logs = {"a.json": ("psnr", "ssim"), "b.json": ("psnr_y", "float_ssim"), "c.json": ("psnr",), "x/c.json": ("ssim",)}
    (tmp_path / "x").mkdir()
    for name, keys in logs.items():
        frames = [{"frameNum": 0, "metrics": dict.fromkeys((*keys, "adm2", "vmaf_0001"), 0.5)}]
        (tmp_path / name).write_text(json.dumps({"fps": 0.39, "frames": frames}))
    (tmp_path / "v.csv").write_text(VIDEOS)
    sources = Sources(tmp_path / "v.csv", frames=tmp_path)
    assert [(metric.name, metric.traces[0].fps) for metric in sources.load().metrics] == [("psnr_y", 25), ("ssim", 25)]
    with pytest.raises(InputError, match=r"c\.json and x/c\.json both give adm2 of c"):
        sources.load(metrics=["adm2"])
    (tmp_path / "x/c.json").unlink()
    with pytest.raises(InputError, match="there is no ssim for c"):
        sources.load()
    (tmp_path / "c.json").write_text('{"frames": [{"frameNum": 0, "met')
    with pytest.raises(InputError, match=r"c\.json is cut short or damaged"):
        sources.load()


def test_xpsnr_and_ffmpeg_quality_metrics_logs_are_read(clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ffmpeg("-i", clips / "source.mp4", "-i", clips / "a.mp4", "-lavfi", "xpsnr=stats_file=a.xpsnr", "-f", "null", "-")
    lists = {
        "psnr": [{"n": n, "mse_y": 9, "psnr_y": 30 + n} for n in (1, 2, 3)],
        "vmaf": [{"vmaf": 60 + n, "integer_adm2": 0.9, "n": n} for n in (1, 3)],
    }
    Path("q.json").write_text(json.dumps(lists | {"global": {}, "input_file_dist": "1", "input_file_ref": "2"}))
    Path("q.csv").write_text(
        "n,mse_y,psnr_y,vmaf,input_file_dist,input_file_ref\n1,9,31,61,1,2\n2,9,32,,1,2\n3,9,33,63,1,2"
    )
    logs = read_logs(tmp_path, []).series
    lines = [line.split() for line in Path("a.xpsnr").read_text().splitlines() if line.startswith("n:")]
    assert (list(logs["a.xpsnr"]), logs["a.xpsnr"]["xpsnr_y"].scores.tolist()) == (
        ["xpsnr_y"],
        [float(at[4]) for at in lines],
    )
    for name in "q.json", "q.csv":
        found = {metric: np.array(series).tolist() for metric, series in logs[name].items()}
        assert found == {"psnr_y": [[1, 2, 3], [31, 32, 33]], "vmaf": [[1, 3], [61, 63]]}


def test_a_metric_that_starts_late_is_kept(load, tmp_path):
    header = "video,frame,late,codec,q\n"
    early = "".join(f"d,{frame},,h264,1\n" for frame in range(20_000))
    rest = "a,0,7,h264,1\nb,0,8,h264,1\nc,0,9,h264,1\n"
    late, q = load(frames=header + early + rest, only=["scene=s"]).metrics
    assert (late.name, q.name, [trace.scores.tolist() for trace in late.traces]) == ("late", "q", [[7], [8], [9]])
    with pytest.raises(InputError, match="d has no finite late at frame 0"):
        load(frames=header + early + rest)
    with pytest.raises(InputError, match="line 3: late 'failed' is not a number"):
        load(frames=header + early.replace("d,1,,", "d,1,failed,") + rest)
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/d.csv").write_text(header + early + "d,20000,Inf,h264,1\n")
    assert read_logs(tmp_path / "logs", []).series["d.csv"]["late"].scores[-1] == np.inf


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"frames":' + "[" * 100_000, "nested too deeply"),
        ('{"a":1}\n' + '{"a":' * 100_000, "nested too deeply"),
        ("<frames>" * 100_000, "cut short"),
        ('{"frames": [{"frameNum": 0, "metrics": {"vmaf": [1, 2]}}]}', "not one number a frame"),
        ('{"frames": [{"frameNum": 1e999, "metrics": {"vmaf": 1}}]}', "damaged"),
    ],
    ids=["json", "json lines", "xml", "list", "infinite frame"],
)
def test_a_misshapen_log_is_named(tmp_path, text, message):
    (tmp_path / "a.log").write_text(text)
    with pytest.raises(InputError, match=f"a.log is .*{message}"):
        read_logs(tmp_path, [])


def test_numbered_pictures_are_studied(clips, tmp_path):
    rows = []
    for mos, name in enumerate(["source", "c", "b", "a"]):
        (tmp_path / name).mkdir()
        ffmpeg("-i", clips / f"{name}.mp4", tmp_path / name / "%04d.png")
        rows.append([name, "s", mos, 50, "source", f"{name}/%04d.png"])
    table = write_table(tmp_path / "v.csv", ["video", "scene", "mos", "fps", "reference", "distorted"], rows[1:])
    assert tmp_path / "b/0004.png" in Sources(table).files()
    worst, middle, best = (
        Sources(table).load(metrics=["psnr_y"], computing=Computing(runner=Runner(1))).metrics[0].traces
    )
    assert (len(best.scores), best.fps) == (4, pytest.approx(50))
    assert worst.scores.max() < middle.scores.min() < best.scores.min()


def test_a_study_counts_a_stall_for_its_time_as_score_does(tmp_path, command):
    frames = moving_frames(40, 96, 64)
    source = write_clip(tmp_path / "source.mp4", frames)
    rows = []
    for length in (0, 15, 30):
        shown = np.r_[0:20, [19] * length, 20:40].astype(int)
        rows.append(
            [length, "s", 5 - length / 10, source, write_clip(tmp_path / f"{length}.mp4", frames[shown], crf=25)]
        )
    write_table(tmp_path / "v.csv", ["video", "scene", "mos", "reference", "distorted"], rows)
    study = json.loads(
        command("--videos", tmp_path / "v.csv", "--metric", "deepvque", "--threads=1", "--json", "-").stdout
    )
    for rule in ("mean", "hysteresis"):
        alone = deepvque.score(source, tmp_path / "15.mp4", pool=rule)
        assert study["values"]["deepvque"][rule][1] == pytest.approx(alone.score)
