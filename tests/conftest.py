import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings

from deepvque import cli
from tests.clips import add_noise, moving_frames, write_picture

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")

HAS_TORCH = find_spec("torch") is not None
# These import torch as they load, before a mark could be read. Any other test that needs it has the mark `torch`.
FILES_WITH_TORCH = {
    "test_arrays.py",
    "test_backbones.py",
    "test_devices.py",
    "test_encoder.py",
    "test_loss.py",
    "test_ms_ssim.py",
    "test_pretraining.py",
    "test_recipes.py",
    "test_texture.py",
}


class _FileWithTorch(pytest.Module):
    def collect(self):
        if not HAS_TORCH:
            pytest.skip("needs torch")
        self.add_marker("torch")
        return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    return _FileWithTorch.from_parent(parent, path=module_path) if module_path.name in FILES_WITH_TORCH else None


def pytest_runtest_setup(item):
    if item.get_closest_marker("torch") and not HAS_TORCH:
        pytest.skip("needs torch")


@pytest.fixture(scope="session")
def shared_data():
    """Third-party clips and scores, which are not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no ../shared/data")
    return folder


@pytest.fixture(autouse=True)
def user_cache(tmp_path_factory, monkeypatch):
    """In place of the real one."""
    folder = tmp_path_factory.mktemp("home") / "user cache"
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: folder)
    return folder


@pytest.fixture
def passes(monkeypatch):
    """Each decoding of a reference that the runner starts in this process."""
    from deepvque.jobs import runner

    started, real = [], runner.measure_encodes

    def noting(reference, encodes, model, *, peers, **options):
        started.append(SimpleNamespace(reference=reference, encodes=encodes, model=model, peers=peers.names))
        return real(reference, encodes, model, peers=peers, **options)

    monkeypatch.setattr(runner, "measure_encodes", noting)
    return started


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line in this process, and gives its exit code, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["deepvque", *map(str, arguments)])
        return cli._run(), *capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def browser():
    """The Chromium on PATH. It closes with each module, because Playwright holds the thread's event loop."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_page(browser):
    """`open_page(path, width=...)` gives a Playwright page. A console error or a request fails the test."""
    pages, problems = [], []

    def open_file(path, *, width=1280, height=900, phone=False, view=""):
        address = Path(path).resolve().as_uri()
        device = {"has_touch": True, "is_mobile": True, "device_scale_factor": 2} if phone else {}
        page = browser.new_page(offline=True, viewport={"width": width, "height": height}, **device)
        page.set_default_timeout(60_000)
        pages.append(page)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith((address, "data:", "blob:")) or problems.append(sent.url))
        page.goto(address + view)
        return page

    yield open_file
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture(scope="session")
def rated_pictures(tmp_path_factory):
    """A folder with a manifest of five contents, each with three strengths of two distortions, in DMOS."""
    folder, random = tmp_path_factory.mktemp("rated"), np.random.default_rng(0)
    rows = ["reference,distorted,dmos,content,distortion"]
    for content in range(5):
        (source,) = moving_frames(1, 64, 48, seed=content)
        write_picture(folder / f"{content}.png", source)
        for level in (1, 2, 3):
            step = 4 * 2**level
            damaged = {"noise": add_noise(source, step / 3.5), "steps": source // step * step + step // 2}
            for kind, picture in damaged.items():
                name = write_picture(folder / f"{content}_{kind}{level}.png", picture).name
                rows.append(f"{content}.png,{name},{random.normal(25 * level, 2):.2f},scene{content},{kind}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder
