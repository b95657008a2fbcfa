from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deepvque.features.cpu.detail import detail_features, octave_weights
from deepvque.features.cpu.encoder import Encoder
from deepvque.features.cpu.extractor import CpuExtractor
from deepvque.features.cpu.resample import LEVELS_PER_UNIT, resample
from deepvque.features.cpu.sliding import Slider
from deepvque.features.cpu.workspace import Workspace
from deepvque.model import load_model
from deepvque.video import FramePair, Picture, Plane

MODEL = load_model("default")
ARCHITECTURE = MODEL.description.architecture
sides = st.integers(16, 1200)


def picture(luma, chroma=None):
    chroma = np.full(((len(luma) + 1) // 2, (luma.shape[1] + 1) // 2), 128, luma.dtype) if chroma is None else chroma
    return Picture(*(Plane(plane, plane.shape[1]) for plane in (luma, chroma, chroma)))


def pair_of(reference, distorted):
    return FramePair(reference, distorted, 0, 0.0, 0)


def noise(shape, seed, dtype=np.uint8):
    return np.random.default_rng(seed).integers(16, 235, shape).astype(dtype)


def test_the_features_are_amounts_and_an_error():
    flat = np.full((1080, 64), 100, np.uint8).repeat(30, axis=1)
    lined = flat + np.uint8(6) * (np.arange(1080, dtype=np.uint8) % 2)[:, None]
    pair = pair_of(picture(flat), picture(lined))
    details, _ = detail_features(pair, ARCHITECTURE.details[0], (270, 480), {}, Workspace())
    reference, distorted = details[:, 0, 5, 5, :3] * LEVELS_PER_UNIT
    assert (reference.tolist(), distorted.tolist()) == ([0, 0, 0], [3, 0, 3])


@given(st.integers(16, 4320))
def test_a_slope_measures_the_same_at_any_size(rows):
    weights = octave_weights(rows, 270, (4, 2))
    steps = 2.0 ** np.arange(len(weights)) / rows  # from one sample to the next, in each octave
    assert np.sqrt(steps**2 @ weights) == pytest.approx([1 / 1080, 1 / 540], rel=1e-5)


@settings(max_examples=25)
@given(sides, sides, st.sampled_from([np.uint8, np.float32]))
def test_shrinking_gives_what_resampling_does(rows, columns, dtype):
    source = picture(noise((rows, columns), 0, dtype))
    slider = Slider(ARCHITECTURE, Encoder(ARCHITECTURE, MODEL.weights), pair_of(source, source), Workspace())
    next(slider.bands(np.ones(1, np.float32), 16))
    expected = resample(source.y, np.empty(ARCHITECTURE.viewing_size(rows, columns), np.float32), Workspace())
    np.testing.assert_allclose(slider.lumas[0], expected, atol=1e-6)


@settings(max_examples=25)
@given(sides, sides, st.integers(0, 2), st.floats(0, 0.999), st.floats(0, 0.999))
def test_any_one_sample_counts(rows, columns, plane, down, across):
    source = picture(noise((rows, columns), 0))
    samples = source.planes[plane].samples.copy()
    samples[int(down * len(samples)), int(across * samples.shape[1])] += 5
    changed = source.with_planes(
        replace(one, samples=samples) if at == plane else one for at, one in enumerate(source.planes)
    )
    same, other = CpuExtractor(ARCHITECTURE, MODEL.weights).measure(
        [[pair_of(source, one)] for one in (source, changed)]
    )
    assert same.inputs.sum() == 0
    assert other.distances.sum() > 0


@pytest.mark.torch
@settings(max_examples=10)
@given(st.integers(16, 700), st.integers(16, 700), st.booleans(), st.sampled_from([1, 2.5]))
def test_torch_measures_a_sliding_volume_alike(rows, columns, is_full_chroma, weight):
    from deepvque.features.torch.extractor import TorchExtractor

    volume = []
    for seed in range(3):
        luma = noise((rows, columns), seed)
        copy = picture(luma + luma % 7, luma // 9 + 110 if is_full_chroma else None)
        volume.append(replace(pair_of(picture(luma), copy), weight=weight))
    (wanted,) = CpuExtractor(ARCHITECTURE, MODEL.weights).measure([volume])
    (found,) = TorchExtractor(ARCHITECTURE, MODEL.weights, "cpu").measure([volume])
    assert len(wanted.inputs) == 2
    np.testing.assert_allclose(found.inputs, wanted.inputs, rtol=2e-3, atol=1e-6)


def test_the_padding_beside_a_tall_strip_is_not_measured():
    def padded(seed):
        planes = picture(noise((16000, 16), 0)).planes
        return Picture(
            *(replace(one, samples=np.hstack([one.samples, noise((one.height, 48), seed)])) for one in planes)
        )

    (found,) = CpuExtractor(ARCHITECTURE, MODEL.weights).measure([[pair_of(padded(1), padded(2))]])
    assert found.inputs.sum() == 0


@settings(max_examples=15)
@given(st.lists(st.tuples(sides, sides, st.sampled_from([1, 2.5])), min_size=2, max_size=3))
def test_replayed_bands_measure_as_whole_frames_do(videos):
    extractor = CpuExtractor(ARCHITECTURE, MODEL.weights)
    for seed, (rows, columns, weight) in enumerate([*videos, videos[0]]):
        lumas = noise((3, rows, columns), seed)
        volume = [replace(pair_of(picture(luma), picture(luma + luma % 5)), weight=weight) for luma in lumas]
        (found,) = extractor.measure([volume])
        wanted = extractor.measurement(extractor.comparison(volume))
        np.testing.assert_allclose(found.inputs, wanted.inputs, rtol=1e-5)
        for errors, whole in zip(found.errors, wanted.errors, strict=True):
            np.testing.assert_allclose(errors, whole, rtol=1e-5)
