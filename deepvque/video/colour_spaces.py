"""RGB colour spaces: the curves between coded values and light, and the primaries. Nothing here clips a colour."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

Function = Callable[[np.ndarray], np.ndarray]

D50_XYZ = np.array([0.9642, 1.0, 0.8249])  # ICC's white, to which every space is adapted
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_D65, _ILLUMINANT_C = (0.3127, 0.3290), (0.310, 0.316)
_P3 = (0.680, 0.320), (0.265, 0.690), (0.150, 0.060)
# The x and y of red, green, blue and white, from ITU-T H.273.
_CHROMATICITIES = {
    "bt709": ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060), _D65),
    "bt601-525": ((0.630, 0.340), (0.310, 0.595), (0.155, 0.070), _D65),
    "bt601-625": ((0.640, 0.330), (0.290, 0.600), (0.150, 0.060), _D65),
    "bt2020": ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046), _D65),
    "p3": (*_P3, _D65),
    "dci-p3": (*_P3, (0.314, 0.351)),
    "bt470m": ((0.67, 0.33), (0.21, 0.71), (0.14, 0.08), _ILLUMINANT_C),
    "film": ((0.681, 0.319), (0.243, 0.692), (0.145, 0.049), _ILLUMINANT_C),
    "xyz": ((1.0, 0.0), (0.0, 1.0), (0.0, 0.0), (1 / 3, 1 / 3)),
}

_LARGEST_CODE = 2.5  # either side of zero; no Y'CbCr triple decodes to more
_STEPS_TO_WHITE = 1 << 15
_STEPS_TO_ZERO = round(_LARGEST_CODE * _STEPS_TO_WHITE)
_DROPPED_BITS = 12  # of a float32. What is left indexes a table, and is within 0.02 of an 8-bit level.


def _pq(code: np.ndarray) -> np.ndarray:
    root = np.minimum(code, 1.5) ** (32 / 2523)  # the formula has a pole near 2
    return (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)


def _hlg(code: np.ndarray) -> np.ndarray:
    return np.where(code <= 0.5, code**2 / 3, (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12)


# From a coded value, which is not negative, to light.
CURVES: dict[str, Function] = {
    "srgb": lambda code: np.where(code <= 0.04045, code / 12.92, ((code + 0.055) / 1.055) ** 2.4),
    "bt709": lambda code: np.where(code < 0.081243, code / 4.5, ((code + 0.099297) / 1.099297) ** (1 / 0.45)),
    "gamma 1.96": lambda code: code**1.961,
    "gamma 2.2": lambda code: code**2.2,
    "gamma 2.4": lambda code: code**2.4,
    "gamma 2.8": lambda code: code**2.8,
    "linear": lambda code: code,
    "log 100": lambda code: np.where(code > 0, 10 ** (2 * (code - 1)), 0),
    "log 316": lambda code: np.where(code > 0, 10 ** (2.5 * (code - 1)), 0),
    "dci": lambda code: code**2.6 * 52.37 / 48,
    "pq": _pq,
    "hlg": _hlg,
    "hlg with gamma 1.2": lambda code: _hlg(code) ** 1.2,
}


class Curve:
    """A rising curve, as tables. It is mirrored below zero, where the colours outside a gamut lie."""

    def __init__(self, to_light: Function) -> None:
        self._codes = np.arange(_STEPS_TO_ZERO + 1) / _STEPS_TO_WHITE
        self._light = to_light(self._codes)
        self._light_by_step = np.concatenate([-self._light[:0:-1], self._light], dtype=np.float32)

    def decode(self, codes: np.ndarray, out: np.ndarray) -> None:
        steps = codes * np.float32(_STEPS_TO_WHITE)
        steps += np.float32(_STEPS_TO_ZERO + 0.5)
        self._light_by_step.take(steps.astype(np.int32), out=out, mode="clip")

    def encode(self, light: np.ndarray, out: np.ndarray) -> None:
        """A float's leading bits are the index, so the table is finest near black, where curves are steepest."""
        self._code_by_bits.take(light.view(np.uint32) >> _DROPPED_BITS, out=out, mode="clip")

    @cached_property
    def _code_by_bits(self) -> np.ndarray:
        middles = np.arange(1 << (_DROPPED_BITS - 1), 1 << 31, 1 << _DROPPED_BITS, dtype=np.uint32)
        light = np.minimum(middles, np.float32(np.inf).view(np.uint32)).view(np.float32)
        codes = np.interp(light, self._light, self._codes)
        return np.concatenate([codes, -codes], dtype=np.float32)


class Space(NamedTuple):
    """A curve for each channel, then a matrix. Colours are float32, of shape (channels, pixels)."""

    curves: tuple[Curve, ...]
    to_xyz: np.ndarray

    def decode(self, codes: np.ndarray) -> np.ndarray:
        light = np.empty_like(codes)
        for curve, channel, out in zip(self.curves, codes, light, strict=True):
            curve.decode(channel, out)
        return light

    def encode(self, light: np.ndarray) -> np.ndarray:
        codes = np.empty_like(light)
        for curve, channel, out in zip(self.curves, light, codes, strict=True):
            curve.encode(channel, out)
        return codes


class TableSpace(NamedTuple):
    """One that an ICC profile gives as a table. Colours can be converted from it, but not to it."""

    channels: int
    decode: Function
    to_xyz: np.ndarray = np.eye(3)


def conversion(source: Space | TableSpace, target: Space) -> Function:
    """From one space's coded values to the other's."""
    mix = np.linalg.solve(target.to_xyz, source.to_xyz).astype(np.float32)
    return lambda codes: target.encode(mix @ source.decode(codes))


def named_space(primaries: str, curve: str, *, adapts_white: bool = True) -> Space:
    return Space((_named_curve(curve),) * 3, primaries_to_xyz(primaries, adapts_white=adapts_white))


def white_of(primaries: str) -> tuple[float, float]:
    return _CHROMATICITIES[primaries][3]


@cache
def _named_curve(name: str) -> Curve:
    return Curve(CURVES[name])


@cache
def primaries_to_xyz(name: str, *, adapts_white: bool = True) -> np.ndarray:
    x, y = np.transpose(_CHROMATICITIES[name])
    xyz = np.stack([x, y, 1 - x - y])
    to_xyz = xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3] / y[3])
    return adapted_to_d50(to_xyz) if adapts_white else to_xyz


def adapted_to_d50(to_xyz: np.ndarray) -> np.ndarray:
    gains = (_BRADFORD @ D50_XYZ) / (_BRADFORD @ to_xyz.sum(axis=1))
    return np.linalg.solve(_BRADFORD, gains[:, None] * _BRADFORD @ to_xyz)
