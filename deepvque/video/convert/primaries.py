"""Converting pictures to other primaries, curves and ICC profiles, and to R'G'B' for what shows or judges them.

Scoring imports this only for inputs whose colour spaces differ, or that have a profile.
"""

import math
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from deepvque.video.colour_spaces import Function, Space, TableSpace, conversion, named_space, white_of
from deepvque.video.convert.ycbcr import (
    BLACK,
    KNOWN_MATRICES,
    luma_scale,
    rgb_to_ycbcr,
    strips,
    usual_matrix,
    wide_plane,
    wide_samples,
)
from deepvque.video.frame import Format
from deepvque.video.geometry import scale_plane, subsampling
from deepvque.video.icc import profile_space
from deepvque.video.picture import Picture, Plane
from deepvque.video.tags import ABOVE_WHITE, DOLBY_VISION_5, HDR_TRANSFERS, Colour

# Colour-managed programs take ordinary video to have sRGB's curve, FFmpeg's colorspace filter the camera's, and zscale
# the display's. The first lies between the others. With HLG, zscale puts the display's gamma on each channel.
_CURVES_IN_USE = {"sdr": ("srgb", "bt709", "gamma 2.4"), "hlg": ("hlg", "hlg with gamma 1.2")}
_ANALOGUE_CURVES = ("gamma 2.2", "gamma 2.8")  # of NTSC and PAL, whose tags are often put on BT.601 video
_SDR_CURVES_IN_PROFILES = (*_CURVES_IN_USE["sdr"], "gamma 1.96")  # the last is how macOS writes BT.709
_PRIMARIES_IN_PROFILES = {"bt709": ("bt709", "bt601-525", "bt601-625")}
_LARGEST_DIFFERENCE = 0.003  # in the cube root of XYZ: under an 8-bit level, and more than profiles of one space differ
_FLARE = 0.01  # keeps that root from magnifying what lies next to black
_GREYS = np.tile(np.linspace(0, 1, 33, dtype=np.float32), (3, 1))
_BRIGHTEST_MID_GREY = 0.4  # the light of code 0.5 is 0.5 without a curve, and at most 0.32 with any in use
# The slope and offset of the lines, of which the lowest counts, from HDR on SDR's levels to what is drawn. They keep
# mid grey, dim white to 0.75, and reach 1 at 10,000 nits.
_TONE_LINES = (1.0, 0.0), (0.5, 0.25), (0.29, 0.46)

_BLACK = BLACK.astype(np.float32)[:, None]


class Interpretation(NamedTuple):
    """One way to convert between two colour spaces. Tags leave some of it open, so there may be several."""

    convert: Function | None  # of R'G'B'; None where it stays as it is
    description: str


_AS_STORED = Interpretation(None, "colours compared as stored")


@lru_cache(maxsize=32)
def interpretations(source: Colour, target: Colour) -> tuple[Interpretation, ...]:
    """The likeliest comes first. The matrices play no part."""
    if look_alike(source, target):
        return (_AS_STORED,)
    if source.profile or target.profile:
        target_space = _space_of(target)
        assert isinstance(target_space, Space)
        exact = Interpretation(conversion(_space_of(source), target_space), "converted as the profile says")
        # A profile for BT.709 may be meant to the letter, or only be the label of a frame of video.
        return (_AS_STORED, exact) if _any_look_alike(_spaces_meant(source), _spaces_meant(target)) else (exact,)
    # Players show any white as the screen's, and mastering tools may keep the tint of a cinema's.
    adaptations = (True,) if white_of(source.primaries) == white_of(target.primaries) else (True, False)
    found = tuple(
        _named_interpretation(source, target, curves, adapts_white)
        for adapts_white, curves in product(adaptations, _curve_pairs(source, target))
    )
    if source.transfer in _ANALOGUE_CURVES or target.transfer in _ANALOGUE_CURVES:
        return interpretations(_without_analogue_curve(source), _without_analogue_curve(target)) + found
    return found


def look_alike(one: Colour, other: Colour) -> bool:
    """Whether equal R'G'B' is the same colour in both."""
    if one.shares_space_with(other):
        return True
    return bool(one.profile or other.profile) and _any_look_alike([_space_of(one)], [_space_of(other)])


def is_fit_for_scoring(profile: bytes) -> bool:
    """Not if nothing can be converted to it, or it is linear light, which hides dark damage."""
    space = profile_space(profile)
    if not isinstance(space, Space):
        return False
    light = space.decode(_GREYS)
    is_linear = np.median(light) > _BRIGHTEST_MID_GREY
    has_flat_stretch = np.diff(light).min() <= 0
    return not (is_linear or has_flat_stretch)


def _curves_of(colour: Colour) -> tuple[str, ...]:
    return _CURVES_IN_USE.get(colour.transfer, (colour.transfer,))


def _curve_pairs(source: Colour, target: Colour) -> list[tuple[str, str]]:
    if source.transfer == target.transfer:
        return [(curve, curve) for curve in _curves_of(source)]
    return list(product(_curves_of(source), _curves_of(target)))


def _named_interpretation(
    source: Colour, target: Colour, curves: tuple[str, str], adapts_white: bool
) -> Interpretation:
    source_space = named_space(source.primaries, curves[0], adapts_white=adapts_white)
    target_space = named_space(target.primaries, curves[1], adapts_white=adapts_white)
    white = "" if adapts_white else ", keeping the tint of its white"
    return Interpretation(
        conversion(source_space, target_space), f"decoded as {curves[0]} and coded as {curves[1]}{white}"
    )


def _without_analogue_curve(colour: Colour) -> Colour:
    return colour._replace(transfer="sdr") if colour.transfer in _ANALOGUE_CURVES else colour


def _space_of(colour: Colour) -> Space | TableSpace:
    space = profile_space(colour.profile) if colour.profile else named_space(colour.primaries, _curves_of(colour)[0])
    assert space, "an unusable profile never gets into a Colour"
    return space


def _spaces_meant(colour: Colour) -> list[Space | TableSpace]:
    if colour.profile or colour.transfer != "sdr":
        return [_space_of(colour)]
    primaries = _PRIMARIES_IN_PROFILES.get(colour.primaries, (colour.primaries,))
    return [named_space(*names) for names in product(primaries, _SDR_CURVES_IN_PROFILES)]


def _any_look_alike(some: list[Space | TableSpace], others: list[Space | TableSpace]) -> bool:
    """Whether any of them gives greys and a lattice of colours as any of the others does."""
    if any(isinstance(space, TableSpace) and space.channels != 3 for space in some + others):
        return False
    codes = np.hstack([_GREYS, np.indices((4, 4, 4)).reshape(3, -1) / 3], dtype=np.float32)

    def appearance(space: Space | TableSpace) -> np.ndarray:
        return np.cbrt(space.to_xyz @ space.decode(codes) + _FLARE)

    pairs = product(map(appearance, some), map(appearance, others))
    return any(np.abs(one - other).max() < _LARGEST_DIFFERENCE for one, other in pairs)


def recoloured(picture: Picture, convert: Function | None, target: Colour) -> Picture:
    """With `convert` applied to every pixel's R'G'B'. Chroma is shared out and averaged again, so it is not blurred."""
    across, down = subsampling(picture.u, picture.y)
    height = math.ceil(picture.height / down)
    width = math.ceil(picture.width / across)
    chroma = [scale_plane(plane, width, height) for plane in (picture.u, picture.v)]
    luma = _padded(picture.y, height * down, width * across).reshape(height, down, width, across)
    from_levels = np.linalg.inv(rgb_to_ycbcr(colour_of(picture).matrix)).astype(np.float32)
    to_levels = rgb_to_ycbcr(target.matrix).astype(np.float32)
    new_luma = np.empty(luma.shape, np.uint16)
    new_chroma = np.empty((2, height, width), np.uint16)
    for rows in strips(height, width * down * across):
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
    for rows in strips(height, width):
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
    if colour.transfer == ABOVE_WHITE:
        return recoloured(picture, _tone_mapped, standard)
    convert = None if colour.transfer == DOLBY_VISION_5 else interpretations(colour, standard)[0].convert
    return recoloured(picture, convert, standard) if convert else picture


def _tone_mapped(codes: np.ndarray) -> np.ndarray:
    return np.minimum.reduce([slope * codes + offset for slope, offset in _TONE_LINES])


def to_rgb(picture: Picture, size: tuple[int, int] | None = None) -> np.ndarray:
    """(rows, columns, 3) of R'G'B' in 0..1, in standard colours, at a width and height."""
    size = size or (picture.width, picture.height)
    colour = colour_of(picture)
    scaled = Picture(*(scale_plane(plane, *size) for plane in picture.planes), colour=colour)
    levels = np.stack([plane.levels() for plane in in_standard_colours(scaled).planes])
    levels -= _BLACK[..., None]
    mix = np.linalg.inv(rgb_to_ycbcr(colour.matrix)).astype(np.float32)
    return np.tensordot(levels, mix, (0, 1)).clip(0, 1)


def _levels(planes: list[Plane], rows: slice) -> np.ndarray:
    """(planes, pixels)."""
    strips = [Plane(plane.samples[rows], plane.width, plane.gain, plane.offset).levels() for plane in planes]
    return np.stack(strips).reshape(len(planes), -1)


def _padded(plane: Plane, height: int, width: int) -> np.ndarray:
    samples = plane.samples[:, : plane.width]
    if samples.shape == (height, width):
        return samples
    return np.pad(samples, ((0, height - plane.height), (0, width - plane.width)), "edge")
