"""The manual's examples run as written, on small stand-ins for the files that they name."""

import doctest
import gzip
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import imageio_ffmpeg
import pytest

from deepvque.cli.score import GATE_FAILED
from deepvque.datasets.catalogue import read_catalogue
from deepvque.training.datasets import load_dataset
from tests.clips import ffmpeg, moving_frames, write_clip
from tests.study.viewing_test import write_viewing_test

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("models/*/README.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# These need a GPU, a cluster, or files that are not ours to ship. A command is parsed with them, and run without.
NOT_HERE = re.compile(r" --device cuda\S*| --(scheduler|backbone\S*) \S+| --root ~\S*|/shared/")
NEEDS_TORCH = re.compile(
    r"deepvque pretrain|import torch|-m train|-m eval.loss|-m eval.accuracy( |.generalisation|.encodes|$)"
)
SHORTCUTS = {"--threads": ("batch", "evaluate", "pooling", "train"), "--steps": ("pretrain",), "--splits": ("train",)}


def blocks_of(page, *languages):
    return [text for language, text in BLOCK.findall(page.read_text(encoding="utf-8")) if language in languages]


def lines_of(page, start):
    """The shell lines that begin with `start`, a regular expression."""
    text = "".join(blocks_of(page, "", "sh", "console")).replace("\\\n", " ")
    return re.findall(rf"^(?:\$ )?((?:{start}) .*)", text, re.MULTILINE)


def commands_of(page):
    return lines_of(page, "deepvque(?!:)")


def scripts_of(page):
    return lines_of(page, "python -m") + re.findall(r"`(python -m [^`]*)`", page.read_text(encoding="utf-8"))


def links_of(page):
    return re.findall(r"\]\((?!https?:)([^)]*)\)", page.read_text(encoding="utf-8"))


def pages_with(examples):
    cases = []
    for page in filter(examples, PAGES):
        marks = [pytest.mark.torch] if any(map(NEEDS_TORCH.search, examples(page))) else []
        cases.append(pytest.param(page, id=str(page.relative_to(ROOT)), marks=marks))
    return pytest.mark.parametrize("page", cases)


@pytest.fixture(scope="module")
def files(tmp_path_factory, rated_pictures):
    folder, frames = tmp_path_factory.mktemp("examples"), moving_frames(6, 256, 144)
    source = write_clip(folder / "source.mp4", frames, fps=50)
    for name, crf in {"encode": 20, "crf23": 23, "crf30": 30, "half": 33, "1M": 28, "3M": 22}.items():
        write_clip(folder / f"{name}.mp4", frames, fps=50, crf=crf)
    for crf in 18, 23, 28:
        write_clip(folder / f"avc{crf}.mp4", frames, fps=50, crf=crf)
        write_clip(folder / f"hevc{crf}.mp4", frames, fps=50, crf=crf + 1)
    ffmpeg("-i", source, "-c", "copy", folder / "source.mov", "-c", "copy", folder / "encode.mkv")
    ffmpeg("-i", source, folder / "stream.ts", "-s", "1920x1080", "-pix_fmt", "yuv420p10le", folder / "source.yuv")
    (folder / "package").mkdir()
    for name in ("720p.m3u8", "1080p.m3u8", "manifest.mpd"):
        ffmpeg("-i", source, "-c", "copy", folder / "package" / name)
    (folder / "catalogue.csv").write_text("reference,distorted\nsource.mp4,crf23.mp4\n")
    for name in ("study", "other", "DATASET", "data/live_images"):
        shutil.copytree(rated_pictures, folder / name)
    (folder / "data/konvid").mkdir()
    for name in ("crf23.mp4", "crf30.mp4"):
        shutil.copy(folder / name, folder / "data/konvid")
    for name in (".", "avt_uhd1", "live_nflx"):
        (folder / name).mkdir(exist_ok=True)
        traces, videos, _ = write_viewing_test(folder / name, scenes="abc", per_scene=4)
        traces.with_suffix(".csv.gz").write_bytes(gzip.compress(traces.read_bytes().replace(b"damage", b"strred")))
        header, *rows = videos.read_text().splitlines()
        videos.write_text("\n".join([f"{header},scene_in_test,n_stalls", *(f"{row},{row[0]},0" for row in rows)]))
    return folder


@pytest.fixture
def work(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


@pages_with(commands_of)
def test_commands(page, work, command):
    for line in commands_of(page):
        assert command(*shlex.split(line, comments=True)[1:], "--help")[0] == 0, line
        _, name, *arguments = shlex.split(NOT_HERE.sub("", line), comments=True)
        assert not any("://" in argument for argument in arguments), line
        code, _, errors = command(name, *arguments, *(f"{flag}=1" for flag in SHORTCUTS if name in SHORTCUTS[flag]))
        assert code in (0, GATE_FAILED), f"{line}: {errors}"


@pages_with(lambda page: lines_of(page, "ffmpeg"))
def test_pipelines(page, work):
    programs = f'ffmpeg() {{ "{imageio_ffmpeg.get_ffmpeg_exe()}" -nostdin "$@"; }}'
    programs += f'; deepvque() {{ "{sys.executable}" -m deepvque "$@"; }}'
    subprocess.run(["bash", "-ec", "\n".join([programs, *lines_of(page, "ffmpeg")])], check=True)


@pages_with(scripts_of)
def test_recipes_and_benchmarks_take_their_options(page, tmp_path, monkeypatch):
    """They run for minutes or hours, on data that is not ours to ship."""
    monkeypatch.chdir(tmp_path)
    for line in scripts_of(page):
        _, _, module, *arguments = shlex.split(line.replace("COMMAND", "validation"), comments=True)
        monkeypatch.setattr(sys, "argv", [module, *arguments, "--help"])
        path = ROOT.joinpath(*module.split("."))
        with pytest.raises(SystemExit, match=r"^0$"):
            runpy.run_path(str(path / "__main__.py" if path.is_dir() else path.with_suffix(".py")), run_name="__main__")


@pages_with(lambda page: blocks_of(page, "python"))
def test_python(page, work):
    blocks = blocks_of(page, "python")
    for session in (text for text in blocks if ">>>" in text):
        assert not doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(session, {}, "", "", 0)).failed
    subprocess.run([sys.executable, "-c", "\n".join(text for text in blocks if ">>>" not in text)], check=True)


def test_the_example_manifest_and_catalogue_are_read(tmp_path):
    manifest, catalogue = blocks_of(ROOT / "docs/datasets.md", "csv", "yaml")
    for name in re.findall(r"[\w/]+\.mp4", manifest):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("a video")
    (tmp_path / "manifest.csv").write_text(manifest)
    (tmp_path / "own.yaml").write_text(catalogue)
    assert [(item.human_score, item.content) for item in load_dataset(tmp_path).items] == [(4.4, "park"), (2.1, "park")]
    assert read_catalogue(tmp_path / "own.yaml").keys() - read_catalogue().keys() == {"lab_2024", "partner"}


@pages_with(links_of)
def test_links_lead_somewhere(page):
    for link in links_of(page):
        target, _, anchor = link.partition("#")
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
