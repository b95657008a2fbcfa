"""The depth and the layout of arrays and tensors."""

import numpy as np
import pytest
import torch

from deepvque.errors import InputError
from tests.video.files import formats
from tests.video.pairs import read_pair


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_unused_top_bits_need_a_depth(frames, bits):
    rgb = np.concatenate([0 * frames[:2], frames[:4]])
    deep = np.rint(rgb / 255 * (2**bits - 1)).astype(np.uint16)
    for form in np.array, list, iter, torch.from_numpy:
        with pytest.raises(InputError, match=f"bit_depth={bits},"):
            read_pair(rgb, form(deep))
        assert read_pair(rgb, form(deep), bit_depth=bits).errors.max() < 0.1
    assert read_pair(rgb.astype(np.uint16) * 257, deep, distorted_bit_depth=bits).errors.max() < 0.1


def test_16_bits_may_begin_dark_but_must_fit_a_given_depth(frames):
    deep = frames[:4].astype(np.uint16) * 257
    deep[0] //= 64
    for source, options in (deep, {}), (list(deep), {}), (iter(deep), {"bit_depth": 16}), (deep[0], {"bit_depth": 16}):
        assert formats(source, **options)[0].bits == 16
    with pytest.raises(InputError, match="too large for bit_depth=10"):
        formats(deep, bit_depth=10)
    with pytest.raises(InputError, match=r"^bit_depth must be a number of bits from 8 to 16"):
        formats(deep, bit_depth=17)


@pytest.mark.parametrize("count", [1, 3, 5])
def test_channels_may_come_first(frames, count):
    rgb = frames[:count]
    first = np.moveaxis(rgb, 3, 1)
    for pair in (rgb, first), (rgb, list(first)), (rgb[..., :1], first[:, :1]):
        read = read_pair(*pair)
        assert (len(read.indices), read.errors.max()) == (count, 0)


def test_three_planes_are_one_picture_or_three_frames_as_told(frames):
    planes = np.moveaxis(frames[0], 2, 0)
    with pytest.raises(InputError, match=r"channels_first=True if.*channels_first=False if"):
        formats(planes)
    assert read_pair(frames[0], planes, channels_first=True).errors.tolist() == [[0, 0, 0]]
    assert [form.family for form in formats(planes, channels_first=False)] == ["grey"] * 3


@pytest.mark.parametrize("channels", [2, 4])
def test_other_counts_of_channels_are_refused_on_either_axis(channels):
    for shape in (channels, 32, 48), (32, 48, channels):
        with pytest.raises(InputError, match="has shape"):
            formats(np.zeros(shape, np.uint8), channels_first=shape[0] == channels)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.float8_e4m3fn])
def test_tensors_of_any_float_type(frames, dtype):
    tensor = (torch.tensor(frames[:4]).permute(0, 3, 1, 2) / 255).requires_grad_().to(dtype)
    same = tensor.detach().double().numpy()
    for source in tensor, list(tensor):
        assert read_pair(same, source).errors.tolist() == [[0, 0, 0]] * 4
    assert read_pair(same[0], tensor[0], channels_first=True).errors.max() == 0
