"""From HDR and wide gamuts to the levels that the same colours have in SDR BT.709, on a display with a gamma of 2.4.

Levels go on rising above white and falling outside the gamut, so that damage there still counts.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from deepvque.kernels import inlined, kernel
from deepvque.video.colour_spaces import CURVES, primaries_to_xyz
from deepvque.video.convert.ycbcr import BLACK, rgb_to_ycbcr
from deepvque.video.geometry import scale_plane, subsampling
from deepvque.video.picture import Picture, Plane
from deepvque.video.tags import ABOVE_WHITE, WHITE_NITS, Colour

_SDR = Colour("bt709")
_GAMMA = 2.4
# For each transfer: its curve, the nits at the curve's top, and the gamma that the display puts on luminance.
_DISPLAYS = {"pq": ("pq", 10000, 1.0), "hlg": ("hlg", 1000, 1.2), "sdr": ("gamma 2.4", WHITE_NITS, 1.0)}
# Above white, levels come to rise this many times slower with each stop. A step of PQ then counts as in the mid-tones.
_HIGHLIGHT_COMPRESSION = 3
# A gamma is infinitely steep at zero, which would magnify any error at the gamut's edge. So a channel is linear where
# it has less than this share of the brightest one's light.
_LINEAR_SHARE = np.float32(0.01)
_BLACK_LEVEL = np.float32(BLACK[0])
_NEUTRAL_LEVEL = np.float32(BLACK[1])
_NEAR_BLACK_LEVELS = np.float32(1)  # keeps a ratio of two levels finite

# The planes that it makes are uint16, from level -256 to 768. PQ's brightest grey is at 423.
_STEPS = 64
_LOWEST_LEVEL = -256
_LARGEST_SAMPLE = np.iinfo(np.uint16).max
# One kind of table is indexed by a coded value, in steps far finer than 12 bits.
_STEPS_TO_PEAK = 1 << 15
_STEPS_TO_ZERO = 3 * _STEPS_TO_PEAK // 2  # either side; only triples that are no colour at all lie further out
# The other is indexed by the leading bits of a float32 of light, which are within 0.02 of an 8-bit level.
_DROPPED_BITS = 12
_LEAST_LIGHT = np.float32(2.0**-40)  # a five-hundredth of a level above black
_MOST_LIGHT = np.float32(2.0**20)  # no coded value in the tables gives more
_FIRST_INDEX = int(_LEAST_LIGHT.view(np.uint32)) >> _DROPPED_BITS
_LAST_INDEX = int(_MOST_LIGHT.view(np.uint32)) >> _DROPPED_BITS


class _Tables(NamedTuple):
    to_codes: np.ndarray  # from levels, less those of black, to the input's R'G'B'
    light_by_code: np.ndarray
    luminance_weights: np.ndarray
    gain_by_luminance: np.ndarray  # empty without a gamma on luminance
    to_bt709: np.ndarray  # of light, with white at 1
    code_by_light: np.ndarray  # SDR's
    to_levels: np.ndarray
    grey_by_code: np.ndarray  # its SDR level, less that of black


def on_sdr_levels(picture: Picture) -> Picture:
    """Of a picture whose colour `is_beyond_sdr`. Chroma keeps its resolution, or gets that of 4:2:0 if it has less."""
    assert picture.colour
    across, down = (min(step, 2) for step in subsampling(picture.u, picture.y))
    width, height = math.ceil(picture.width / across), math.ceil(picture.height / down)
    planes = picture.y, scale_plane(picture.u, width, height), scale_plane(picture.v, width, height)
    gains = np.array([plane.gain for plane in planes], np.float32)
    offsets = np.subtract([plane.offset for plane in planes], BLACK, dtype=np.float32)
    out = tuple(np.empty((plane.height, plane.width), np.uint16) for plane in planes)
    scratch = np.empty((down, across * width), np.float32), np.empty((7, width), np.float32)
    indices = np.empty(across * width, np.uint32)
    _convert(*(plane.samples for plane in planes), gains, offsets, _tables(picture.colour), scratch, indices, out)
    colour = _SDR if picture.colour.transfer == _SDR.transfer else _SDR._replace(transfer=ABOVE_WHITE)
    return Picture(*(Plane(samples, samples.shape[1], 1 / _STEPS, _LOWEST_LEVEL) for samples in out), colour=colour)


def _sdr_code(light: np.ndarray) -> np.ndarray:
    """1 at white."""
    code = light ** (1 / _GAMMA)
    return np.minimum(code, 1) + np.log1p(_HIGHLIGHT_COMPRESSION * np.maximum(code - 1, 0)) / _HIGHLIGHT_COMPRESSION


@lru_cache(maxsize=4)
def _tables(colour: Colour) -> _Tables:
    curve, peak_nits, system_gamma = _DISPLAYS[colour.transfer]
    peak = peak_nits / WHITE_NITS
    codes = np.arange(-_STEPS_TO_ZERO, _STEPS_TO_ZERO + 1) / _STEPS_TO_PEAK
    light = CURVES[curve](abs(codes))
    middles = np.arange(_FIRST_INDEX, _LAST_INDEX + 1, dtype=np.uint32) << _DROPPED_BITS | 1 << (_DROPPED_BITS - 1)
    indexed_light = middles.view(np.float32)
    to_levels = rgb_to_ycbcr(_SDR.matrix)
    tables = _Tables(
        to_codes=np.linalg.inv(rgb_to_ycbcr(colour.matrix)),
        light_by_code=np.copysign(light, codes),
        luminance_weights=primaries_to_xyz(colour.primaries, adapts_white=False)[1],
        gain_by_luminance=indexed_light ** (system_gamma - 1) if system_gamma != 1 else np.empty(0),
        to_bt709=peak * np.linalg.solve(primaries_to_xyz(_SDR.primaries), primaries_to_xyz(colour.primaries)),
        code_by_light=_sdr_code(indexed_light),
        to_levels=to_levels,
        grey_by_code=to_levels[0].sum() * np.copysign(_sdr_code(peak * light**system_gamma), codes),
    )
    return _Tables(*(np.ascontiguousarray(table, np.float32) for table in tables))


@kernel
def _convert(
    y: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    gains: np.ndarray,
    offsets: np.ndarray,
    tables: _Tables,
    scratch: tuple[np.ndarray, np.ndarray],
    indices: np.ndarray,
    out: tuple[np.ndarray, ...],
) -> None:
    """A row at a time and a step at a time, so that the arithmetic between the look-ups runs on vectors.

    The pixels that share a chroma sample are converted as one colour. Then each departs from it as a grey would, in
    proportion: that is exact for greys and flat colours, and takes under half the look-ups.
    """
    new_y, new_u, new_v = out
    height, width = new_y.shape
    rows, columns = new_u.shape
    lumas, of_blocks = scratch
    levels, spare, greys = of_blocks[:3], of_blocks[3:6], of_blocks[6]
    down = len(lumas)
    code_per_level = tables.to_codes[0, 0]
    for row in range(rows):
        top = row * down
        for line in range(down):
            _load(y[min(top + line, height - 1)], width, gains[0], offsets[0], lumas[line])
        _block_means(lumas[0], lumas[down - 1], levels[0])
        _load(u[row], columns, gains[1], offsets[1], levels[1])
        _load(v[row], columns, gains[2], offsets[2], levels[2])
        _by_code(levels[0], code_per_level, tables.grey_by_code, indices, greys)
        _recolour(levels, tables, indices, spare)
        _store(levels[1], _NEUTRAL_LEVEL, new_u[row])
        _store(levels[2], _NEUTRAL_LEVEL, new_v[row])
        for line in range(min(down, height - top)):
            _by_code(lumas[line], code_per_level, tables.grey_by_code, indices, lumas[line])
            _tint(lumas[line], greys, levels[0])
            _store(lumas[line], _BLACK_LEVEL, new_y[top + line])


@inlined
def _recolour(colours: Any, tables: Any, indices: Any, spare: Any) -> None:
    """In place, from the input's levels to SDR's, both less those of black."""
    _mix(tables.to_codes, colours, spare)
    for channel in range(3):
        _by_code(spare[channel], np.float32(1), tables.light_by_code, indices, spare[channel])
    if len(tables.gain_by_luminance):
        _apply_system_gamma(spare, tables.luminance_weights, tables.gain_by_luminance, indices, colours[0])
    _mix(tables.to_bt709, spare, colours)
    _encode(colours, tables.code_by_light, indices, spare)
    _mix(tables.to_levels, spare, colours)


@inlined
def _load(samples: Any, width: int, gain: Any, offset: Any, out: Any) -> None:
    for x in range(width):
        out[x] = np.float32(samples[x]) * gain + offset
    out[len(out) - 1] = out[width - 1]  # an odd width leaves half a block


@inlined
def _store(levels: Any, offset: Any, out: Any) -> None:
    shift = (offset - np.float32(_LOWEST_LEVEL)) * np.float32(_STEPS) + np.float32(0.5)
    for x in range(len(out)):
        out[x] = _clipped(levels[x] * np.float32(_STEPS) + shift, _LARGEST_SAMPLE)


@inlined
def _clipped(value: Any, most: int) -> Any:
    value = value if value > np.float32(0) else np.float32(0)
    return np.int32(value if value < np.float32(most) else np.float32(most))


@inlined
def _block_means(upper: Any, lower: Any, out: Any) -> None:
    if len(upper) == len(out):
        for x in range(len(out)):
            out[x] = (upper[x] + lower[x]) * np.float32(0.5)
    else:
        for x in range(len(out)):
            out[x] = ((upper[2 * x] + lower[2 * x]) + (upper[2 * x + 1] + lower[2 * x + 1])) * np.float32(0.25)


@inlined
def _mix(matrix: Any, colours: Any, out: Any) -> None:
    for channel in range(3):
        first, second, third = matrix[channel, 0], matrix[channel, 1], matrix[channel, 2]
        for x in range(out.shape[1]):
            out[channel, x] = first * colours[0, x] + second * colours[1, x] + third * colours[2, x]


@inlined
def _by_code(values: Any, to_code: Any, table: Any, indices: Any, out: Any) -> None:
    scale = to_code * np.float32(_STEPS_TO_PEAK)
    for x in range(len(out)):
        indices[x] = _clipped(values[x] * scale + np.float32(_STEPS_TO_ZERO + 0.5), 2 * _STEPS_TO_ZERO)
    for x in range(len(out)):
        out[x] = table[indices[x]]


@inlined
def _by_light(values: Any, table: Any, indices: Any) -> None:
    """In place."""
    for x in range(len(values)):
        leading: Any = np.int32(np.float32(values[x]).view(np.int32) >> _DROPPED_BITS)
        indices[x] = min(max(leading, _FIRST_INDEX), _LAST_INDEX) - _FIRST_INDEX
    for x in range(len(values)):
        values[x] = table[indices[x]]


@inlined
def _apply_system_gamma(light: Any, weights: Any, table: Any, indices: Any, gains: Any) -> None:
    red, green, blue = weights[0], weights[1], weights[2]
    for x in range(len(gains)):
        gains[x] = red * abs(light[0, x]) + green * abs(light[1, x]) + blue * abs(light[2, x])
    _by_light(gains, table, indices)
    for channel in range(3):
        for x in range(len(gains)):
            light[channel, x] *= gains[x]


@inlined
def _encode(light: Any, code_by_light: Any, indices: Any, out: Any) -> None:
    """Outside the gamut a channel falls in a straight line. A mirrored gamma would put a vivid red below black."""
    for channel in range(3):
        for x in range(out.shape[1]):
            own = light[channel, x]
            brightest = max(abs(light[0, x]), abs(light[1, x]), abs(light[2, x]), _LEAST_LIGHT)
            # The channel lies on the line from zero to the gamma's curve at this light.
            out[channel, x] = brightest if own < 0 else max(own, _LINEAR_SHARE * brightest)
    for channel in range(3):
        shares, codes = light[channel], out[channel]
        for x in range(len(codes)):
            shares[x] /= codes[x]
        _by_light(codes, code_by_light, indices)
        for x in range(len(codes)):
            codes[x] *= shares[x]


@inlined
def _tint(pixels: Any, greys: Any, lumas: Any) -> None:
    """In place, from the pixels' levels as greys. Each block has its level as a grey, and its luma in colour."""
    if len(pixels) == len(greys):
        for x in range(len(greys)):
            pixels[x] = _tinted(pixels[x], greys[x], lumas[x])
    else:
        for x in range(len(greys)):
            grey, luma = greys[x], lumas[x]
            pixels[2 * x] = _tinted(pixels[2 * x], grey, luma)
            pixels[2 * x + 1] = _tinted(pixels[2 * x + 1], grey, luma)


@inlined
def _tinted(pixel: Any, grey: Any, luma: Any) -> Any:
    return luma + (pixel - grey) * ((abs(luma) + _NEAR_BLACK_LEVELS) / (abs(grey) + _NEAR_BLACK_LEVELS))
