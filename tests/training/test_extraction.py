import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from deepvque import load_model
from deepvque.errors import InputError
from deepvque.jobs import store
from deepvque.training.datasets import load_dataset
from deepvque.training.extraction import Extraction, with_distance
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip

PAPER = load_model("paper")


@pytest.fixture
def items(rated_pictures, tmp_path):
    return load_dataset(shutil.copytree(rated_pictures, tmp_path / "copy")).items[:3]


@pytest.fixture
def measured(passes):
    """Gives the distorted file of every pair that has really been measured."""
    return lambda: [encode for one in passes for encode in one.encodes]


def inputs(items, encoder=PAPER):
    return Extraction(threads=1).regressor_inputs(items, encoder)


def test_only_what_changed_is_measured_again(items, measured, monkeypatch):
    first = inputs(items)
    assert np.array_equal(inputs(items), first)
    assert len(measured()) == 3
    os.utime(items[1].distorted, (0, 0))
    inputs(items)
    assert measured()[3:] == [items[1].distorted]
    assert inputs(items[:1], with_distance(PAPER, "l1"))[0, 1] < first[0, 1]
    assert inputs([replace(items[0], options={"crop": "32:32:0:0"})])[0, 1] != first[0, 1]
    monkeypatch.setattr(store, "FEATURE_VERSION", store.FEATURE_VERSION + 1)
    inputs(items[:1])
    assert len(measured()) == 7


@pytest.mark.torch
def test_one_device_s_measurements_are_not_taken_for_another_s(items, measured):
    for device in ("cpu", "torch-cpu", "auto"):
        Extraction(threads=1, device=device).regressor_inputs(items[:1], PAPER)
    assert len(measured()) == 2


def test_a_damaged_cache_is_measured_again(items, measured, user_cache):
    first = inputs(items)
    (user_cache / "features" / store.CACHE_FILE).write_bytes(b"rubbish")
    for _ in range(2):
        assert np.array_equal(inputs(items), first)
    assert len(measured()) == 6


def test_a_bad_video_is_named_and_the_rest_are_kept(items, measured):
    items[0].distorted.write_text("not a picture")
    with pytest.raises(InputError, match=r"manifest\.csv line 2: .*0_noise1\.png"):
        inputs(items)
    inputs(items[1:])
    assert len(measured()) == 3


def test_a_raw_item_measures_as_its_container_does(tmp_path):
    frames = moving_frames(10, 64, 48)
    for name, clip in (("a", frames), ("b", add_noise(frames, 8))):
        ffmpeg("-i", write_clip(tmp_path / f"{name}.mp4", clip), tmp_path / f"{name}.yuv")
    (tmp_path / "manifest.csv").write_text(
        "reference,distorted,mos,size,fps\na.yuv,b.yuv,3,64x48,30000/1001\na.mp4,b.mp4,3,,"
    )
    raw, encoded = inputs(load_dataset(tmp_path).items)
    assert raw.min() > 0
    assert raw == pytest.approx(encoded)
