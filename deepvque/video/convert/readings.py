"""What it takes to turn one Colour into another. Tags leave some of that open, so there may be several readings."""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from deepvque.video.convert.icc import profile_space
from deepvque.video.convert.light import Function, Space, TableSpace, conversion, named_space, white_of
from deepvque.video.tags import Colour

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


class Reading(NamedTuple):
    convert: Function | None  # of R'G'B'; None where it stays as it is
    description: str


_AS_STORED = Reading(None, "colours compared as stored")


@lru_cache(maxsize=32)
def readings(source: Colour, target: Colour) -> tuple[Reading, ...]:
    """The likeliest comes first. The matrices play no part."""
    if are_alike(source, target):
        return (_AS_STORED,)
    if source.profile or target.profile:
        target_space = _space_of(target)
        assert isinstance(target_space, Space)
        exact = Reading(conversion(_space_of(source), target_space), "converted as the profile says")
        # A profile for BT.709 may be meant to the letter, or only be the label of a frame of video.
        return (_AS_STORED, exact) if _look_alike(_spaces_meant(source), _spaces_meant(target)) else (exact,)
    # Players show any white as the screen's, and mastering tools may keep the tint of a cinema's.
    adaptations = (True,) if white_of(source.primaries) == white_of(target.primaries) else (True, False)
    found = tuple(
        _named_reading(source, target, curves, adapts_white)
        for adapts_white, curves in product(adaptations, _curve_pairs(source, target))
    )
    if source.transfer in _ANALOGUE_CURVES or target.transfer in _ANALOGUE_CURVES:
        return readings(_without_analogue_curve(source), _without_analogue_curve(target)) + found
    return found


def are_alike(one: Colour, other: Colour) -> bool:
    """Whether equal R'G'B' is the same colour in both."""
    if not one.profile and not other.profile:
        return (one.primaries, one.transfer) == (other.primaries, other.transfer)
    return one.profile == other.profile or _look_alike([_space_of(one)], [_space_of(other)])


def fit_for_scoring(colour: Colour) -> Colour:
    """The colour itself, unless nothing can be converted to it, or it is linear light, which hides dark damage."""
    if not colour.profile:
        return colour._replace(transfer="srgb") if colour.transfer == "linear" else colour
    space = _space_of(colour)
    if isinstance(space, TableSpace):
        return Colour(colour.matrix)
    light = space.decode(_GREYS)
    is_linear = np.median(light) > _BRIGHTEST_MID_GREY
    has_flat_stretch = np.diff(light).min() <= 0
    return Colour(colour.matrix) if is_linear or has_flat_stretch else colour


def _curves_of(colour: Colour) -> tuple[str, ...]:
    return _CURVES_IN_USE.get(colour.transfer, (colour.transfer,))


def _curve_pairs(source: Colour, target: Colour) -> list[tuple[str, str]]:
    if source.transfer == target.transfer:
        return [(curve, curve) for curve in _curves_of(source)]
    return list(product(_curves_of(source), _curves_of(target)))


def _named_reading(source: Colour, target: Colour, curves: tuple[str, str], adapts_white: bool) -> Reading:
    source_space = named_space(source.primaries, curves[0], adapts_white=adapts_white)
    target_space = named_space(target.primaries, curves[1], adapts_white=adapts_white)
    white = "" if adapts_white else ", keeping the tint of its white"
    return Reading(conversion(source_space, target_space), f"decoded as {curves[0]} and coded as {curves[1]}{white}")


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


def _look_alike(some: list[Space | TableSpace], others: list[Space | TableSpace]) -> bool:
    """Whether any of them gives greys and a lattice of colours as any of the others does."""
    if any(isinstance(space, TableSpace) and space.channels != 3 for space in some + others):
        return False
    codes = np.hstack([_GREYS, np.indices((4, 4, 4)).reshape(3, -1) / 3], dtype=np.float32)

    def appearance(space: Space | TableSpace) -> np.ndarray:
        return np.cbrt(space.to_xyz @ space.decode(codes) + _FLARE)

    pairs = product(map(appearance, some), map(appearance, others))
    return any(np.abs(one - other).max() < _LARGEST_DIFFERENCE for one, other in pairs)
