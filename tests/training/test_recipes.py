"""Both recipes, from an empty work folder to a model that scores: tiny, and with a stand-in for DISTS."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import deepvque
from deepvque.training.extraction import Extraction
from deepvque.training.pretrain.pretraining import pretrain
from deepvque.video import read_pictures
from tests.clips import add_noise, moving_frames, write_clip, write_picture
from tests.training.rated_encodes import write_rated_encodes
from tests.training.rated_playback import write_rated_playback
from train import default, paper
from train.data import cache, examples, labelled
from train.fit import training


def mean_errors(reference, copies):
    (source,) = read_pictures(reference)
    return [float(np.abs(one.y.levels() - source.y.levels()).mean()) for copy in copies for one in read_pictures(copy)]


def write_data(folder):
    write_rated_encodes(folder)
    write_rated_playback(folder)
    for seed, name in enumerate(["konvid/a.mp4", "konvid/b.mp4", "sources/c.mp4"]):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_clip(folder / name, moving_frames(10, 256, 192, seed, slope=1.8, saturation=20))
    for name, column, scores in ("live_images", "dmos", (20, 50, 80)), ("tid2013", "mos", (5, 3.5, 2)):
        (folder / name).mkdir()
        rows = [f"reference,distorted,{column},content"]
        for content in 1, 2:
            (source,) = moving_frames(1, 224, 160, seed=content)
            write_picture(folder / name / f"{content}.png", source)
            for sigma, score in zip((3, 10, 30), scores, strict=True):
                noisy = write_picture(folder / name / f"{name}-{content}-{sigma}.png", add_noise(source, sigma))
                rows.append(f"{content}.png,{noisy.name},{score},scene{content}")
        (folder / name / "manifest.csv").write_text("\n".join(rows))


@pytest.fixture
def rebuild(tmp_path, monkeypatch):
    """`rebuild(recipe)` gives the model, and the names of the steps that it had to make and did not find kept."""
    write_data(tmp_path / "data")
    small = {"width": 224, "height": 160, "zooms": (1,)}  # VMAF v1 takes nothing smaller
    clips = replace(labelled.CLIPS, **small, damaged_frames=10, kept_frames=9)
    stills = replace(labelled.STILLS, **small, teacher=mean_errors)
    for module in labelled, examples:
        monkeypatch.setattr(module, "CLIPS", clips)
        monkeypatch.setattr(module, "STILLS", stills)
    monkeypatch.setattr(labelled, "_CUTS_OF_SOURCES", (1, 3))  # with KoNViD's two, every look
    monkeypatch.setattr(training, "STEPS", 4)
    monkeypatch.setattr(paper, "STEPS", 2)

    def files_kept():
        return {(path, path.stat().st_mtime_ns) for path in (tmp_path / "work").rglob("*") if path.is_file()}

    def run(recipe):
        before = files_kept()
        options = [f"--{name}={tmp_path / name}" for name in ("data", "work", "output")]
        ran = CliRunner().invoke(recipe, options, catch_exceptions=False)
        assert ran.exit_code == 0, ran.output
        made = {path.relative_to(tmp_path / "work").parts[0] for path, _ in files_kept() - before}
        return deepvque.load_model(tmp_path / "output"), made

    return run


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """`edit(file)` changes the copy of the code that the keys are made from."""
    for package in "train", "deepvque":
        shutil.copytree(cache.ROOT / package, tmp_path / "code" / package, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(cache, "ROOT", tmp_path / "code")

    def add_line(file):
        with (tmp_path / "code" / file).open("a") as source:
            source.write("CHANGED = True\n")
        cache.code_checksum.cache_clear()

    yield add_line
    cache.code_checksum.cache_clear()


def assert_ranks_noise(model):
    frames = moving_frames(8, seed=9)
    same, slight, heavy = (deepvque.score(frames, add_noise(frames, sigma), model=model).score for sigma in (0, 4, 25))
    assert 100 == same > slight > heavy


def test_the_default_recipe_makes_a_model_and_remakes_what_an_edit_changes(rebuild, edit):
    model, made = rebuild(default.default)
    cells = {"picture-cells", "clip-cells", "still-cells", "constructed-cells"}
    assert made == {"encoders", "clips", "stills", *cells}
    assert model.description.architecture == deepvque.load_model("default").description.architecture
    assert_ranks_noise(model)

    edit("train/data/constructed.py")
    again, made = rebuild(default.default)
    assert made == cells
    assert again.hash == model.hash


def test_the_paper_recipe_makes_a_model_and_keeps_its_steps(rebuild):
    model, made = rebuild(paper.paper)
    assert made == {"encoders", "features"}
    assert model.description.architecture == deepvque.load_model("paper").description.architecture
    assert_ranks_noise(model)

    again, made = rebuild(paper.paper)
    assert not made
    assert again.hash == model.hash


@pytest.mark.parametrize(
    ("file", "remade"),
    [
        ("train/fit/training.py", set()),
        ("train/data/damage.py", {"labels", "cells"}),
        ("train/data/teachers.py", {"labels", "cells"}),
        ("deepvque/training/pretrain/trainer.py", {"encoder"}),
        ("deepvque/features/cpu/resample.py", {"labels", "cells", "encoder", "features"}),
    ],
)
def test_a_key_follows_the_code_that_its_step_imports(edit, file, remade):
    makers = {"labels": labelled.labelled_clips, "cells": examples.cached, "encoder": pretrain, "features": Extraction}
    before = {step: cache.key_of(maker) for step, maker in makers.items()}
    edit(file)
    assert {step for step, maker in makers.items() if cache.key_of(maker) != before[step]} == remade


def test_a_key_follows_its_input_files(tmp_path):
    keys = set()
    for content in "footage", "other footage":
        (tmp_path / "a.mp4").write_text(content)
        keys.add(cache.key_of(write_clip, labelled.Scene("a", "a", tmp_path / "a.mp4", "plain")))
    assert len(keys) == 2


def test_a_folder_without_a_key_is_filled_again(tmp_path):
    (tmp_path / "scene").mkdir()
    (tmp_path / "scene" / "old").touch()
    cache.fill_unless_current(tmp_path / "scene", "1", lambda draft: (draft / "new").touch())
    cache.fill_unless_current(tmp_path / "scene", "1", pytest.fail)
    assert {path.name for path in (tmp_path / "scene").iterdir()} == {"new", "key"}
