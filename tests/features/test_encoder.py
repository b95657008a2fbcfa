import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from deepvque.features.architecture import Architecture, Layer, Stream
from deepvque.features.cpu.distance import MaskedDistance, PlainDistance
from deepvque.features.cpu.encoder import Encoder
from deepvque.features.cpu.resample import LEVELS_PER_UNIT, MID_LEVEL, resample, resample_rows, stream_signal
from deepvque.features.cpu.workspace import Workspace
from deepvque.features.torch.autoencoder import Autoencoder
from deepvque.features.torch.network import Network
from deepvque.model import load_model
from deepvque.video import Picture, Plane
from tests.clips import texture

sides = st.integers(16, 90)


@st.composite
def layers(draw):
    stride = draw(st.tuples(*[st.integers(1, 3)] * 3))
    kernel = tuple(extent + draw(st.integers(0, 3)) for extent in stride)
    return Layer(draw(st.sampled_from([16, 48])), kernel, stride, draw(st.sampled_from([0.0, 0.2, 1.0])))


def random_pictures(frames, height, width):
    samples = np.random.default_rng(0).integers(0, 256, (frames, 3, height, width), np.uint8)
    return [Picture(*(Plane(plane, width) for plane in frame)) for frame in samples]


def resampled(plane, height, width):
    return resample(plane, np.empty((height, width), np.float32), Workspace()) * LEVELS_PER_UNIT + MID_LEVEL


@given(st.lists(layers(), min_size=1, max_size=3), st.integers(1, 5), sides, sides)
def test_the_cpu_encoder_is_the_torch_one(chosen, frames, height, width):
    streams = Stream("luma", ("y",), tuple(chosen)), Stream("chroma", ("u", "v"), tuple(chosen), reduction=2)
    architecture = Architecture(540, False, False, frames, 32, streams, "l2")
    torch.manual_seed(0)
    autoencoder, pictures = Autoencoder(architecture), random_pictures(frames, height, width)
    encoded = Encoder(architecture, autoencoder.arrays())(pictures, Workspace(), "reference")
    for stream in streams:
        features = encoded.features[f"{stream.name}.{len(chosen) - 1}"]
        volume = torch.tensor(stream_signal(pictures, stream, (height, width), Workspace())).transpose(0, 1)[None]
        expected = autoencoder.stream(stream).encode(volume)[-1][0].permute(1, 2, 3, 0).detach()
        np.testing.assert_allclose(features, expected, atol=1e-5)
        assert autoencoder.stream(stream)(volume).shape == volume.shape


@pytest.mark.parametrize("name", ["default", "default-0.1"])
@given(st.integers(1, 20), st.integers(0, 99))
def test_the_masked_distance_is_its_torch_twin_and_grows_with_the_error(name, columns, seed):
    model = load_model(name)
    architecture, random = model.description.architecture, np.random.default_rng(seed)
    reference, error = (
        {
            tap.name: 0.1 * random.standard_normal((2, 3, columns, tap.channels), np.float32)
            for tap in architecture.taps()
        }
        for _ in range(2)
    )
    distorted, worse = ({tap: reference[tap] + share * error[tap] for tap in reference} for share in (1, 1.1))
    tensors = [{tap: torch.tensor(cells)[None] for tap, cells in side.items()} for side in (reference, distorted)]
    twins = Network(architecture, model.weights).errors(*tensors)
    distance = MaskedDistance(architecture, model.weights)
    for errors, twin, larger in zip(
        distance.errors(reference, distorted), twins, distance.errors(reference, worse), strict=True
    ):
        np.testing.assert_allclose(errors, twin[0], rtol=1e-4)
        assert (larger > errors).all()


def test_the_plain_distance_is_a_mean_over_volumes_by_area():
    distance = PlainDistance(load_model("paper").description.architecture)
    errors = np.zeros((1, 6, 7), np.float32)
    errors[:, :, 6] = 4  # 96 + 4 columns: a whole volume and a sliver, in which alone the features differ by 2
    assert distance.pooled([errors], (96, 100)).item() == pytest.approx(2 * 4 / 100)


@given(sides, sides, st.floats(0.55, 4), st.sampled_from([np.uint8, np.uint16, np.float32]))
def test_resizing_is_pillows_bicubic_away_from_the_edges(height, width, zoom, dtype):
    levels = texture(height, width)[..., 0].astype(np.uint8)
    plane = Plane(np.pad(levels, ((0, 0), (0, 7)), constant_values=255).astype(dtype), width, gain=0.5, offset=3)
    size = round(height * zoom), round(width * zoom)
    expected = np.asarray(Image.fromarray(levels * np.float32(0.5) + 3).resize(size[::-1], Image.Resampling.BICUBIC))
    inside = (slice(int(2 * zoom) + 2, -int(2 * zoom) - 2),) * 2
    result = resampled(plane, *size)
    np.testing.assert_allclose(result[inside], expected[inside], atol=1e-3)
    rows = np.empty((2, size[1]), np.float32)
    resample_rows(plane, size[0], np.array([0, 5]), rows, Workspace())
    np.testing.assert_allclose(rows * LEVELS_PER_UNIT + MID_LEVEL, result[[0, 5]], atol=1e-3)


def test_a_whole_ratio_gives_block_means():
    levels = texture(64, 96)[..., 0].astype(np.uint8)
    np.testing.assert_allclose(resampled(Plane(levels, 96), 16, 24), levels.reshape(16, 4, 24, 4).mean((1, 3)))


@given(st.integers(100, 300), st.integers(100, 300))
def test_reducing_an_odd_size_moves_nothing(height, width):
    ramp = np.tile((np.arange(width, dtype=np.float32) + 0.5) / width * 200, (height, 1))
    expected = (np.arange(20) + 0.5) / 20 * 200
    np.testing.assert_allclose(resampled(Plane(ramp, width), 20, 20)[10, 3:-3], expected[3:-3], atol=0.3)
