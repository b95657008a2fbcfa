import json
import os
import signal
import subprocess
import sys

import pytest

import deepvque
from deepvque import cli
from tests.clips import ffmpeg, moving_frames, write_clip, write_picture

DEEPVQUE = [sys.executable, "-m", "deepvque"]


def run(*arguments, command=DEEPVQUE):
    return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("pair"), moving_frames(10)
    return write_clip(folder / "source.mp4", frames), write_clip(folder / "encode.mp4", frames, crf=34)


def test_the_terminal_the_files_and_python_give_one_score(pair, tmp_path):
    done = run("score", *pair, "--json", tmp_path / "out.json", "--csv", tmp_path / "out.csv", "--fail-below", 1)
    expected = deepvque.score(*pair)
    assert (done.returncode, done.stderr) == (0, "")
    for text in (f"{expected.score:.2f}  of 100", f"{expected.ms_ssim:.5f}", "Feature distance", "Worst moment"):
        assert text in done.stdout
    assert (tmp_path / "out.json").read_text() == expected.to_json() + "\n"
    assert (tmp_path / "out.csv").read_text() == expected.to_csv()


def test_a_failed_gate_has_its_own_exit_code_and_still_reports(pair):
    done = run("score", *pair, "--fail-below", 99.9, "--json", "-")
    assert done.returncode == 3
    assert json.loads(done.stdout)["frames"] == 10


@pytest.mark.parametrize("content", [None, b"", b"not a video\n" * 200])
def test_a_bad_file_gives_one_line_and_no_output(pair, tmp_path, content):
    if content is not None:
        (tmp_path / "bad.mp4").write_bytes(content)
    done = run("score", pair[0], tmp_path / "bad.mp4", "--json", tmp_path / "out.json")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "bad.mp4" in done.stderr
    assert {path.name for path in tmp_path.iterdir()} <= {"bad.mp4"}


@pytest.mark.parametrize("option", [("--fail-below", "nan"), ("--fail-above", 50), ("--threads", 0), ("--nonsense",)])
def test_a_bad_option_gives_one_line(pair, option):
    done = run("score", *pair, *option)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)


def test_an_output_never_replaces_an_input(pair):
    before = pair[1].read_bytes()
    done = run("score", *pair, "--csv", pair[1])
    assert (done.returncode, pair[1].read_bytes()) == (1, before)
    assert "it is an input" in done.stderr


def test_ctrl_c_gives_one_line_and_keeps_the_old_output(tmp_path):
    video = ffmpeg("-i", write_clip(tmp_path / "a.mp4", moving_frames(60)), tmp_path / "a.y4m")
    (output := tmp_path / "out" / "result.json").parent.mkdir()
    output.write_text("old")
    command = [*DEEPVQUE, "score", video, "-", "--json", output]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(video.read_bytes()[:1_000_000])  # more than a pipe holds, so it is being read
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert process.stderr.read() == b"deepvque: interrupted\n"
    assert [path.read_text() for path in output.parent.iterdir()] == ["old"]


def test_scoring_imports_nothing_heavy_and_opens_no_socket(pair):
    watched = """
import atexit, os, sys
sockets = []
sys.addaudithook(lambda event, _: sockets.append(event) if event.startswith("socket.") else None)
heavy = {"torch", "pandas", "sklearn", "matplotlib", "plotly", "distributed"}
atexit.register(lambda: print(sockets + sorted(heavy & sys.modules.keys()), file=sys.stderr))
from deepvque.cli import main
main()
"""
    done = run("score", *pair, command=[sys.executable, "-c", watched])
    assert (done.returncode, done.stderr) == (0, "[]\n")


def test_help_imports_no_numerical_library():
    done = run("--help", command=[sys.executable, "-X", "importtime", "-m", "deepvque"])
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "av", "numba"}


def test_the_demo_scores_a_pair_and_can_keep_it(tmp_path):
    done = run("demo", "--keep", tmp_path)
    expected = deepvque.score(tmp_path / "source.mp4", tmp_path / "encode.mp4").score
    assert 30 < expected < 90
    assert f"{expected:.2f}" in done.stdout
    assert sorted(os.listdir(tmp_path)) == ["encode.mp4", "source.mp4"]  # noqa: PTH208


def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    picture = write_picture(tmp_path / "кадр.png", moving_frames(1, 32, 32)[0])
    command = [sys.executable, "-m", "deepvque", "score", picture]
    scored, failed = (subprocess.run([*command, other], capture_output=True) for other in (picture, "нет.png"))
    assert (scored.returncode, "кадр.png" in scored.stdout.decode()) == (0, True)
    assert (failed.returncode, "нет.png" in failed.stderr.decode()) == (1, True)


def test_wildcards_are_expanded_where_the_shell_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "b[1].mp4", "a.mp4", "b1.mp4":
        (tmp_path / name).touch()
    typed = ["score", "*.mp4", "b[1].*", "*.mkv", "--json=*"]
    monkeypatch.setattr(sys, "argv", ["deepvque", *typed])
    monkeypatch.setattr(cli, "_SHELL_KEEPS_WILDCARDS", False)
    assert cli._arguments() == typed
    monkeypatch.setattr(cli, "_SHELL_KEEPS_WILDCARDS", True)
    assert cli._arguments() == ["score", "a.mp4", "b1.mp4", "b[1].mp4", "b[1].mp4", "*.mkv", "--json=*"]
