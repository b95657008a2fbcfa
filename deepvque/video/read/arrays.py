"""Frames given as NumPy arrays or torch tensors."""

from collections.abc import Generator, Iterable, Sequence, Sized
from typing import Any

import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import Family, Format, Frame, Header, check_size
from deepvque.video.options import InputSettings
from deepvque.video.picture import Plane

_MOST_CHANNELS = 4  # no picture is this narrow or this low, so an axis this short holds channels
_LEAST_16_BIT_PEAK = 1 << 14  # values that all lie below it may be of 10, 12 or 14 bits


def array_frames(source: Any, header: Header, settings: InputSettings) -> Generator[Frame]:
    header.is_array = True
    pictures: Iterable[Any] = source
    if hasattr(source, "ndim"):
        header.is_picture_format = _is_one_picture(tuple(source.shape), header.name, settings.channels_first)
        if header.is_picture_format:
            pictures = [source]
    header.frames = len(pictures) if isinstance(pictures, Sized) else None
    can_look_ahead = isinstance(pictures, Sequence) or hasattr(pictures, "ndim")
    bit_depth = settings.bit_depth
    for index, picture in enumerate(pictures):
        name = f"frame {index} of {header.name}"
        array = _as_numpy(picture, name)
        # Black is black at any depth, so the question waits for the first frame that is not.
        if bit_depth is None and _is_uint16(array) and array.any():
            _check_16_bits(pictures if can_look_ahead else [array], header.name)
            bit_depth = 16
        yield _frame(_channels(array, name), name, bit_depth)


def _is_one_picture(shape: tuple[int, ...], name: str, channels_first: bool | None) -> bool:
    if len(shape) != 3:
        return len(shape) < 3
    if shape[2] <= _MOST_CHANNELS:
        return True
    if shape[0] == 3 and channels_first is None:
        raise InputError(
            f"{name} has shape {shape}; pass channels_first=True if it is one RGB picture, "
            "or channels_first=False if it is three grey frames"
        )
    return shape[0] <= _MOST_CHANNELS and bool(channels_first)


def _as_numpy(picture: Any, name: str) -> np.ndarray:
    if hasattr(picture, "detach"):  # a torch tensor, on any device. NumPy lacks some of its float types.
        picture = picture.detach().cpu()
        return (picture.float() if picture.is_floating_point() and picture.element_size() < 4 else picture).numpy()
    if not hasattr(picture, "__array__"):
        raise InputError(f"{name} is of type {type(picture).__name__}; give a NumPy array or a torch tensor")
    return np.asarray(picture)


def _is_uint16(array: np.ndarray) -> bool:
    return array.dtype.kind == "u" and array.dtype.itemsize == 2


def _check_16_bits(pictures: Iterable[Any], name: str) -> None:
    peak = 0
    for array in (_as_numpy(picture, name) for picture in pictures):
        peak = max(peak, int(array.max(initial=0)) if _is_uint16(array) else 0)
        if peak >= _LEAST_16_BIT_PEAK:
            return
    likely = next(bits for bits in (8, 10, 12, 14) if peak < 1 << bits)
    raise InputError(
        f"{name} is uint16 with values up to {peak}, which leave the top bits unused; "
        f"pass its depth, such as bit_depth={likely}, or bit_depth=16 if it is that dark"
    )


def _channels(array: np.ndarray, name: str) -> np.ndarray:
    """One picture as (channels, height, width)."""
    if array.ndim == 2:
        return array[None]
    if array.ndim == 3 and array.shape[2] in (1, 3):
        return np.moveaxis(array, 2, 0)
    if array.ndim == 3 and array.shape[0] in (1, 3) and array.shape[2] > _MOST_CHANNELS:
        return array
    raise InputError(f"{name} has shape {array.shape}; give (H, W) grey, or (H, W, 3) or (3, H, W) RGB")


def _frame(channels: np.ndarray, name: str, bit_depth: int | None) -> Frame:
    count, height, width = channels.shape
    check_size(name, width, height)
    family: Family = "rgb" if count == 3 else "grey"
    pix_fmt = f"{family} {channels.dtype.name}"
    if channels.dtype.kind == "f":
        low, high = channels.min(), channels.max()
        if not (low >= 0 and high <= 1):
            found = "NaN" if np.isnan(low) else f"values from {low:g} to {high:g}"
            raise InputError(f"{name} holds {found}; floats must lie in 0..1, so scale or clip them")
        bits = 16
        channels = np.rint(channels.astype(np.float32) * (2**bits - 1))
    elif channels.dtype == np.uint8:
        bits = 8
    elif _is_uint16(channels):
        bits = bit_depth or 16
        if int(channels.max()) >> bits:
            raise InputError(f"{name} holds values up to {channels.max()}, too large for bit_depth={bits}; raise it")
    else:
        raise InputError(f"{name} has dtype {channels.dtype}; convert it to uint8, uint16, or float in 0..1")
    # Always a copy, since a generator may refill the same array.
    channels = channels.astype(np.uint8 if bits == 8 else np.uint16, order="C")
    return Frame(tuple(Plane(channel, width) for channel in channels), Format(width, height, pix_fmt, family, bits))
