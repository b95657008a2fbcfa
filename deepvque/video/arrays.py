"""Frames given as NumPy arrays."""

from collections.abc import Generator, Iterable, Sized

import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import Format, Frame, Header, check_size
from deepvque.video.picture import MIN_SIDE, Plane


def array_frames(source: Iterable[np.ndarray], header: Header) -> Generator[Frame]:
    if isinstance(source, np.ndarray):
        # No picture is four pixels wide, so a short last axis holds channels.
        header.is_picture_format = source.ndim < 3 or (source.ndim == 3 and source.shape[2] <= 4)
        if source.ndim == 3 and len(source) == 3 and not header.is_picture_format:
            header.notes += ("an array of shape (3, H, W) was read as three grey frames",)
        if header.is_picture_format:
            source = [source]
    header.frames = len(source) if isinstance(source, Sized) else None
    for index, array in enumerate(source):
        yield _frame(array, f"frame {index} of {header.name}")


def _frame(array: np.ndarray, name: str) -> Frame:
    if not hasattr(array, "__array__"):
        raise InputError(f"{name} is of type {type(array).__name__}; give a NumPy array")
    array = np.asarray(array)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] != 3):
        channels_first = array.ndim == 3 and array.shape[0] <= 4 and array.shape[2] >= MIN_SIDE
        remedy = "move the channels last with np.moveaxis" if channels_first else "give (H, W) grey or (H, W, 3) RGB"
        raise InputError(f"{name} has shape {array.shape}; {remedy}")
    height, width = array.shape[:2]
    check_size(name, width, height)
    kind, depth = array.dtype.kind, 8 * array.dtype.itemsize
    pix_fmt = f"{'rgb' if array.ndim == 3 else 'grey'} {array.dtype.name}"
    if kind == "f":
        low, high = array.min(), array.max()
        if not (low >= 0 and high <= 1):
            found = "NaN" if np.isnan(low) else f"values from {low:g} to {high:g}"
            raise InputError(f"{name} holds {found}; floats must lie in 0..1, so scale or clip them")
        array, depth = np.rint(array.astype(np.float32) * 65535), 16
    elif kind != "u" or depth > 16:
        raise InputError(f"{name} has dtype {array.dtype}; convert it to uint8, uint16, or float in 0..1")
    # Always a copy, since a generator may refill the same array.
    channels = np.moveaxis(np.atleast_3d(array), 2, 0).astype(f"uint{depth}", order="C")
    form = Format(width, height, pix_fmt, "rgb" if array.ndim == 3 else "grey", depth)
    return Frame(tuple(Plane(channel, width) for channel in channels), form)
