"""Pictures in other primaries and with another curve, and as R'G'B' for what shows or judges them."""

import math

import numpy as np

from deepvque.video.convert.colour import (
    BLACK,
    KNOWN_MATRICES,
    STRIP_PIXELS,
    luma_scale,
    rgb_to_ycbcr,
    usual_matrix,
    wide_plane,
    wide_samples,
)
from deepvque.video.convert.geometry import scale_plane
from deepvque.video.convert.light import Function
from deepvque.video.convert.readings import readings
from deepvque.video.frame import Format
from deepvque.video.picture import Picture, Plane
from deepvque.video.tags import DOLBY_VISION_5, HDR_TRANSFERS, Colour

_BLACK = BLACK.astype(np.float32)[:, None]


def recoloured(picture: Picture, convert: Function | None, target: Colour) -> Picture:
    """With `convert` applied to every pixel's R'G'B'. Chroma is shared out and averaged again, so it is not blurred."""
    down, across = round(picture.height / picture.u.height), round(picture.width / picture.u.width)
    height, width = math.ceil(picture.height / down), math.ceil(picture.width / across)
    chroma = [scale_plane(plane, width, height) for plane in (picture.u, picture.v)]
    luma = _padded(picture.y, height * down, width * across).reshape(height, down, width, across)
    from_levels = np.linalg.inv(rgb_to_ycbcr(colour_of(picture).matrix)).astype(np.float32)
    to_levels = rgb_to_ycbcr(target.matrix).astype(np.float32)
    new_luma, new_chroma = np.empty(luma.shape, np.uint16), np.empty((2, height, width), np.uint16)
    for rows in _strips(height, width * down * across):
        # One row of greys for each place in a block of pixels that share their chroma.
        greys = luma[rows].transpose(1, 3, 0, 2).astype(np.float32, order="C").reshape(down * across, -1)
        greys *= picture.y.gain / 219
        greys += (picture.y.offset - 16) / 219
        tints = from_levels[:, 1:] @ (_levels(chroma, rows) - 128)
        rgb = (greys + tints[:, None]).reshape(3, -1)
        levels = (to_levels @ (convert(rgb) if convert else rgb)).reshape(3, down * across, -1)
        for place, samples in enumerate(wide_samples(levels[0] + 16)):
            new_luma[rows, place // across, :, place % across] = samples.reshape(-1, width)
        new_chroma[:, rows] = wide_samples(levels[1:].mean(axis=1) + 128).reshape(2, -1, width)
    y = wide_plane(new_luma.reshape(height * down, -1)[: picture.height], picture.width)
    return Picture(y, wide_plane(new_chroma[0]), wide_plane(new_chroma[1]), colour=target)


def channels_recoloured(channels: tuple[Plane, ...], form: Format, convert: Function, target: Colour) -> Picture:
    """The same for planes of R', G' and B', or of inks, as they were decoded."""
    height, width = channels[0].height, channels[0].width
    gain, offset = luma_scale(form)
    planes = [Plane(channel.samples, width, gain / 219, (offset - 16) / 219) for channel in channels]
    to_levels = rgb_to_ycbcr(target.matrix).astype(np.float32)
    out = np.empty((3, height, width), np.uint16)
    for rows in _strips(height, width):
        out[:, rows] = wide_samples(to_levels @ convert(_levels(planes, rows)) + _BLACK).reshape(3, -1, width)
    return Picture(*map(wide_plane, out), colour=target)


def colour_of(picture: Picture) -> Colour:
    """The usual matrix stands in for one that is not a weighing of R'G'B', and where the picture is not a reader's."""
    colour = picture.colour or Colour("")
    if colour.matrix in KNOWN_MATRICES:
        return colour
    return colour._replace(matrix=usual_matrix(picture.width, picture.height))


def in_standard_colours(picture: Picture) -> Picture:
    """SDR in sRGB's primaries and curve, and HDR in BT.2020's primaries, under the picture's own matrix."""
    colour = colour_of(picture)
    is_hdr = colour.transfer in HDR_TRANSFERS
    standard = Colour(colour.matrix, "bt2020", colour.transfer) if is_hdr else Colour(colour.matrix)
    convert = None if colour.transfer == DOLBY_VISION_5 else readings(colour, standard)[0].convert
    return recoloured(picture, convert, standard) if convert else picture


def to_rgb(picture: Picture, size: tuple[int, int] | None = None) -> np.ndarray:
    """(rows, columns, 3) of R'G'B' in 0..1, in standard colours, at a width and height."""
    size = size or (picture.width, picture.height)
    colour = colour_of(picture)
    scaled = Picture(*(scale_plane(plane, *size) for plane in picture.planes), colour=colour)
    levels = np.stack([plane.levels() for plane in in_standard_colours(scaled).planes])
    levels -= _BLACK[..., None]
    mix = np.linalg.inv(rgb_to_ycbcr(colour.matrix)).astype(np.float32)
    return np.tensordot(levels, mix, (0, 1)).clip(0, 1)


def _strips(height: int, pixels_in_a_row: int) -> list[slice]:
    rows = max(STRIP_PIXELS // pixels_in_a_row, 1)
    return [slice(top, top + rows) for top in range(0, height, rows)]


def _levels(planes: list[Plane], rows: slice) -> np.ndarray:
    """(planes, pixels)."""
    strips = [Plane(plane.samples[rows], plane.width, plane.gain, plane.offset).levels() for plane in planes]
    return np.stack(strips).reshape(len(planes), -1)


def _padded(plane: Plane, height: int, width: int) -> np.ndarray:
    samples = plane.samples[:, : plane.width]
    if samples.shape == (height, width):
        return samples
    return np.pad(samples, ((0, height - plane.height), (0, width - plane.width)), "edge")
