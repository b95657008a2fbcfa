"""The manual's examples run as written, on small stand-ins for the files that they name."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.clips import ffmpeg, moving_frames, write_clip
from tests.pooling.viewing_test import write_viewing_test

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These need a GPU, a cluster, or data and weights that are not ours to ship.
NOT_HERE = re.compile(r"--device cuda|--scheduler|--backbone|~/LIVE|avt_uhd1|live_nflx|DATASET|--model my-model$")
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def commands_of(page):
    blocks = (text for language, text in BLOCK.findall(page.read_text(encoding="utf-8")) if language != "python")
    lines = (line.removeprefix("$ ") for text in blocks for line in text.replace("\\\n", " ").splitlines())
    return [line for line in lines if line.startswith("deepvque ") and not NOT_HERE.search(line)]


def python_of(page):
    return [text for language, text in BLOCK.findall(page.read_text(encoding="utf-8")) if language == "python"]


@pytest.fixture(scope="module")
def files(tmp_path_factory, rated_pictures):
    folder, frames = tmp_path_factory.mktemp("examples"), moving_frames(6, 256, 144)
    source = write_clip(folder / "source.mp4", frames, fps=50)
    for name, crf in {"encode": 20, "crf23": 23, "crf30": 30, "half": 33, "1M": 28, "3M": 22}.items():
        write_clip(folder / f"{name}.mp4", frames, fps=50, crf=crf)
    ffmpeg("-i", source, "-c", "copy", folder / "source.mov")
    ffmpeg("-i", source, folder / "stream.ts", "-s", "1920x1080", "-pix_fmt", "yuv420p10le", folder / "source.yuv")
    (folder / "catalogue.csv").write_text("reference,distorted\nsource.mp4,crf23.mp4\n")
    write_viewing_test(folder, scenes="abc")
    for name in ("study", "other", "data/live_images"):
        shutil.copytree(rated_pictures, folder / name)
    (folder / "data/konvid").mkdir()
    for name in ("crf23.mp4", "crf30.mp4"):
        shutil.copy(folder / name, folder / "data/konvid")
    return folder


@pytest.fixture
def run(files, tmp_path):
    folder = shutil.copytree(files, tmp_path / "work")
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}

    def run_python(*arguments):
        done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{arguments}: {done.stderr}"

    return run_python


@pytest.mark.parametrize("page", list(filter(commands_of, PAGES)), ids=lambda page: page.name)
def test_commands(page, run):
    for command in commands_of(page):
        arguments = shlex.split(command, comments=True)
        run("-m", *arguments, *(["--steps", "1"] if "pretrain" in arguments else []))


@pytest.mark.parametrize("page", list(filter(python_of, PAGES)), ids=lambda page: page.name)
def test_python(page, run):
    run("-c", "\n".join(doctest.script_from_examples(text) if ">>>" in text else text for text in python_of(page)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
