"""The search from end to end, in Python and on the command line."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import deepvque
from deepvque.cli.search import UNREACHABLE
from deepvque.encoding import sampling
from deepvque.encoding.encoders import ENCODERS, encoder_named
from deepvque.video.read.sources import bitrate
from tests.clips import moving_frames, write_clip, write_picture
from tests.processes import ENVIRONMENT

QUICK = {"codec": "x264", "preset": "veryfast", "threads": 1}
FLAGS = "--codec", "x264", "--preset", "veryfast", "--threads", "1"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "clip.mp4", moving_frames(8, 128, 96), crf=8)


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    shots = [moving_frames(50, 64, 48, seed=shot, speed=1, slope=1.2 + shot % 3 / 5) for shot in range(8)]
    frames = [frame for shot in shots for frame in shot]
    return write_clip(tmp_path_factory.mktemp("film") / "film.mp4", frames, crf=8, options={"g": "25"})


@pytest.mark.parametrize(("codec", "preset"), [("x264", "fast"), ("x265", "ultrafast"), ("av1", 11), ("vp9", 8)])
def test_a_short_source_reaches_its_target_in_silence(clip, tmp_path, capfd, codec, preset):
    output, seen = tmp_path / "encode.mp4", []
    found = deepvque.search(clip, codec=codec, preset=preset, target=80, output=output, threads=1, on_trial=seen.append)
    assert capfd.readouterr() == ("", "")
    assert found.score >= 80
    assert found.score <= 82 or found.crf + 1 / ENCODERS[codec].steps_a_crf in [trial.crf for trial in found.trials]
    assert found.score == found.result.score == deepvque.score(clip, output).score
    assert found.bitrate == pytest.approx(bitrate(output), rel=0.01)
    assert found.crf == max(trial.crf for trial in found.trials if trial.score >= 80)
    assert tuple(seen) == found.trials
    assert len(seen) <= 5
    assert found.result.distorted.name == str(output)
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize("samples", [4, 36])
def test_samples_predict_a_long_source(film, tmp_path, monkeypatch, samples):
    """Four samples are spread over it; 36 would not fit, so it is encoded whole once."""
    monkeypatch.setattr(sampling, "SAMPLES", samples)
    monkeypatch.setattr(sampling, "FEW_SAMPLES", 2)
    found = deepvque.search(film, target=90, output=tmp_path / "encode.mkv", **QUICK)
    (predicted,) = (trial for trial in found.trials if trial.crf == found.crf)
    assert [trial.samples for trial in found.trials if trial.samples != 2] == [4 if samples == 4 else 0]
    assert 90 <= predicted.score <= 91.5
    assert found.score == pytest.approx(predicted.score, abs=2)
    assert found.size_bytes == pytest.approx(predicted.size_bytes, rel=0.3)
    assert (found.samples, found.result.frames) == (0, 400)
    assert bool(found.warnings) == (found.score < 90)


def test_the_scene_target_holds_for_every_scene(tmp_path):
    frames = [*moving_frames(20, 96, 64, slope=1.8, mean=70), *moving_frames(20, 96, 64, seed=1, slope=1, mean=170)]
    source = write_clip(tmp_path / "source.mp4", frames)
    plain = deepvque.search(source, target=70, **QUICK)
    floor = plain.worst_scene + 10
    found = deepvque.search(source, target=70, scene_target=floor, output=tmp_path / "encode.mp4", **QUICK)
    assert len(found.result.scenes) == 2
    assert floor <= found.worst_scene == min(scene.score for scene in found.result.scenes)
    assert any(trial.worst_scene < floor and trial.crf < found.crf + 1 for trial in found.trials) or (
        found.worst_scene < floor + 2
    )
    assert found.crf < plain.crf


@pytest.mark.parametrize("frames", [1, 2])
def test_the_shortest_videos(tmp_path, frames):
    source = write_clip(tmp_path / "source.mp4", moving_frames(frames, 96, 64))
    found = deepvque.search(source, codec="x265", preset="ultrafast", target=70, output=tmp_path / "encode.mp4")
    assert (found.result.frames, found.score >= 70) == (frames, True)


def test_a_target_that_anything_reaches(clip):
    found = deepvque.search(clip, target=-1000, **QUICK)
    assert (found.crf, len(found.trials)) == (51, 1)
    assert "highest CRF" in found.warnings[0]


def test_a_model_where_lower_is_better(clip):
    model = Path(__file__).parents[1] / "format_1" / "l1-rbf"
    assert not deepvque.load_model(model).description.scale.higher_is_better
    target = deepvque.score(clip, write_clip(clip.with_stem("poor"), moving_frames(8, 128, 96), crf=30), model=model)
    found = deepvque.search(clip, target=target.score, model=model, **QUICK)
    assert found.score <= target.score
    assert found.crf == pytest.approx(30, abs=3)


def test_the_terminal_and_the_json_agree(clip, tmp_path, command):
    code, printed, errors = command("search", clip, *FLAGS, "--target", 85, "--json", tmp_path / "found.json")
    found = json.loads((tmp_path / "found.json").read_text())
    assert (code, errors) == (0, "")
    header, *rows = printed.partition("\n\n")[0].splitlines()
    assert header.split()[:3] == ["Trial", "CRF", "Score"]
    assert [row.split()[1:3] for row in rows] == [[f"{one['crf']:g}", f"{one['score']:.2f}"] for one in found["trials"]]
    assert f"{found['bitrate'] / 1000:.0f} kb/s" in printed
    assert printed.splitlines()[-1] == found["command"]
    assert json.loads(command("search", clip, *FLAGS, "--target", 85, "--json", "-")[1]) == found


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--target", 99, "--encode-size", "32x24"), "lowest CRF, 1, x264 scores"),
        (("--target", 10, "--scene-target", 100), "scene target 100"),
        (("--target", 101), "no encode can score 101"),
    ],
)
def test_an_unreachable_target(clip, tmp_path, command, flags, words):
    code, printed, errors = command("search", clip, *FLAGS, *flags, "-o", tmp_path / "encode.mp4", "--json", "-")
    assert code == UNREACHABLE
    assert words in errors.splitlines()[-1]
    assert json.loads(printed)["crf"] is None
    assert len(json.loads(printed)["trials"]) <= 5
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("clip.mp4 --codec mpeg2", "choose from x264, x265, av1, vp9"),
        ("clip.mp4 --target nan", "finite"),
        ("clip.mp4 --preset quick", "no preset 'quick'"),
        ("clip.mp4 --codec av1 --preset slow", "no preset 'slow'"),
        ("clip.mp4 --codec av1 --encode-pix-fmt yuv444p", "choose from yuv420p, yuv420p10le"),
        ("clip.mp4 --encode-size 65x48", "multiple of 2x2"),
        ("clip.mp4 --encode-size big", "WIDTHxHEIGHT"),
        ("clip.mp4 --encode-size 0p", "minimum"),
        *((f"clip.mp4 --codec {codec} -x nonsense=1", "nonsense") for codec in ("x264", "x265", "av1", "vp9")),
        *((f"clip.mp4 --codec {codec} -x tune=nonsense", "tune") for codec in ("x264", "x265", "av1", "vp9")),
        ("clip.mp4 --codec x265 -x x265-params=aq-mode=9", "Aq-Mode is out of range"),
        ("clip.mp4 -x x264-params=bframes=2:qp=20", "overrule the CRF"),
        ("clip.mp4 -x preset=slow", "--preset"),
        ("clip.mp4 -x grain", "NAME=VALUE"),
        ("clip.mp4 -o clip.mp4", "it is an input"),
        ("clip.mp4 --json clip.mp4", "it is an input"),
        ("clip.mp4 -o encode.webm", ".mp4, .m4v, .mov, .mkv"),
        ("clip.mp4 -o missing/encode.mp4", "missing"),
        ("missing.mp4", "does not exist"),
        ("picture.png", "is a picture"),
        ("raw.yuv", "one video file"),
        ("-", "one video file"),
        ("cut.mp4", "truncated"),
    ],
)
def test_bad_input_gets_one_line(clip, tmp_path, monkeypatch, command, arguments, words):
    monkeypatch.chdir(tmp_path)
    files = {Path("clip.mp4"): clip.read_bytes(), Path("cut.mp4"): clip.read_bytes()[:2000], Path("raw.yuv"): bytes(96)}
    for path, content in files.items():
        path.write_bytes(content)
    picture = write_picture(Path("picture.png"), moving_frames(1, 32, 32)[0])
    code, printed, errors = command("search", "--codec", "x264", "--target", 90, *arguments.split())
    assert (code, printed) == (1, "")
    assert words in errors
    assert errors.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir() if path != picture} == files


def test_python_too_spares_the_source(clip):
    with pytest.raises(deepvque.InputError, match="it is an input"):
        deepvque.search(clip, target=90, output=clip, **QUICK)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing_behind(film, tmp_path, number):
    output = tmp_path / "encode.mp4"
    output.write_text("an older encode")
    arguments = sys.executable, "-m", "deepvque", "search", film, *FLAGS, "--target", "50", "-o", output
    environment = ENVIRONMENT | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        arguments,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline().startswith(b"Trial")
        process.send_signal(number)
        _, errors = process.communicate()
    assert (process.returncode, errors) == (130, b"deepvque: interrupted\n")
    assert list(tmp_path.iterdir()) == [output]
    assert output.read_text() == "an older encode"


@pytest.mark.parametrize(("typed", "name"), [("h264", "x264"), ("hevc", "x265"), ("libsvtav1", "av1")])
def test_a_codec_goes_by_its_usual_names(typed, name):
    assert encoder_named(typed).name == name
