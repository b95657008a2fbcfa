"""The colour space of an ICC profile (ICC.1, versions 2 and 4). Pillow's LittleCMS would round to 8 bits and clip."""

import io
import math
import struct
from functools import lru_cache, partial

import numpy as np

from deepvque.video.colour_spaces import D50_XYZ, Curve, Function, Space, TableSpace, adapted_to_d50, primaries_to_xyz

_CHANNELS = {b"GRAY": 1, b"RGB ": 3, b"CMYK": 4}
_PARAMETER_COUNTS = (1, 3, 4, 5, 7)  # of each type of parametric curve
_TABLE_TAGS = (b"A2B1", b"A2B0")  # the colorimetric table, else the perceptual one
_WHITE_RANGE = 0.5, 2.0  # white has a luminance of 1, in any profile that is whole
_LEAST_GAMUT_VOLUME = 0.01  # in XYZ; sRGB has 0.2
_LARGEST_FALL = 0.002  # of a measured curve, from one point to the next


@lru_cache(maxsize=8)
def profile_space(profile: bytes) -> Space | TableSpace | None:
    """None for a profile that is damaged, or is not one of grey, RGB or CMYK."""
    try:
        with np.errstate(all="raise", under="ignore"):
            return _space(profile)
    except (struct.error, LookupError, ValueError, ArithmeticError):
        return None


def _space(profile: bytes) -> Space | TableSpace:
    channels, is_lab = _CHANNELS[profile[16:20]], profile[20:24] == b"Lab "
    (count,) = struct.unpack_from(">I", profile, 128)
    entries = struct.iter_unpack(">4sII", profile[132 : 132 + 12 * count])
    tags = {name: memoryview(profile)[start : start + length] for name, start, length in entries}
    if channels == 1:
        return Space((_tone_curve(tags[b"kTRC"], is_lab),) * 3, primaries_to_xyz("bt709"))
    for name in _TABLE_TAGS:
        if name in tags:
            return _table_space(tags[name], _black_and_white(profile, channels), is_lab)
    to_xyz = np.column_stack([_fixed(tags[name], 8, 3) for name in (b"rXYZ", b"gXYZ", b"bXYZ")])
    _require(channels == 3 and _is_white(to_xyz[1].sum()) and abs(np.linalg.det(to_xyz)) > _LEAST_GAMUT_VOLUME)
    tones = [bytes(tags[name]) for name in (b"rTRC", b"gTRC", b"bTRC")]
    curves = {tone: _tone_curve(memoryview(tone)) for tone in set(tones)}
    return Space(tuple(curves[tone] for tone in tones), adapted_to_d50(to_xyz))


def _require(condition: bool | np.bool_) -> None:
    if not condition:
        raise ValueError


def _is_white(luminance: float) -> bool:
    return _WHITE_RANGE[0] < luminance < _WHITE_RANGE[1]


def _fixed(data: memoryview, start: int, count: int) -> np.ndarray:
    return np.frombuffer(data, ">i4", count, start) / 65536


def _fractions(data: memoryview, start: int, shape: tuple[int, ...], sample_bytes: int) -> np.ndarray:
    _require(sample_bytes in (1, 2) and min(shape) > 1)
    return np.frombuffer(data, f">u{sample_bytes}", math.prod(shape), start).reshape(shape) / (256**sample_bytes - 1)


def _tone_curve(data: memoryview, gives_lightness: bool = False) -> Curve:
    """From black at 0 to white at 1, as a player shows it."""
    function, _ = _curve(data)

    def to_light(codes: np.ndarray) -> np.ndarray:
        light = _from_cube_root((100 * function(codes) + 16) / 116) if gives_lightness else function(codes)
        black, white = np.interp((0, 1), codes, light)
        _require(_is_white(white - black) and np.diff(light).min() > -_LARGEST_FALL)
        return np.maximum.accumulate(light - black) / (white - black)

    return Curve(to_light)


def _curve(data: memoryview) -> tuple[Function, int]:
    """The function, and the bytes that it takes up."""
    if data[:4] == b"para":
        (kind,) = struct.unpack_from(">H", data, 8)
        count = _PARAMETER_COUNTS[kind]
        return _parametric(kind, *_fixed(data, 12, count)), 12 + 4 * count
    _require(data[:4] == b"curv")
    (count,) = struct.unpack_from(">I", data, 8)
    if count > 1:
        return partial(_sampled, _fractions(data, 12, (count,), 2)), 12 + 2 * count
    gamma = struct.unpack_from(">H", data, 12)[0] / 256 if count else 1
    return _parametric(0, gamma), 12 + 2 * count


def _parametric(
    kind: int, gamma: float, a: float = 1, b: float = 0, c: float = 0, d: float = 0, e: float = 0, f: float = 0
) -> Function:
    """The letters are the standard's."""
    if kind < 3:
        return lambda x: np.maximum(a * x + b, 0) ** gamma + c
    return lambda x: np.where(x >= d, np.maximum(a * x + b, 0) ** gamma + e, c * x + f)


def _sampled(points: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Above 1 it goes on as a straight line, with the slope of its last sixteenth."""
    places = np.linspace(0, 1, len(points))
    slope = 16 * (points[-1] - np.interp(15 / 16, places, points))
    return np.interp(x, places, points) + slope * np.maximum(x - 1, 0)


def _black_and_white(profile: bytes, channels: int) -> np.ndarray:
    """The device's values for each, in two columns. No press takes all four inks in full, so the profile is asked."""
    if channels == 3:
        return np.column_stack([np.zeros(3), np.ones(3)])
    from PIL import Image, ImageCms

    black, srgb = Image.new("RGB", (1, 1)), ImageCms.createProfile("sRGB")
    try:
        inks = (
            np.ravel(np.asarray(ImageCms.profileToProfile(black, srgb, io.BytesIO(profile), outputMode="CMYK"))) / 255
        )
    except ImageCms.PyCMSError:  # it has no table towards the inks
        inks = np.ones(4)
    return np.column_stack([inks, np.zeros(4)])


def _table_space(data: memoryview, black_and_white: np.ndarray, is_lab: bool) -> TableSpace:
    channels = len(black_and_white)
    _require((data[8], data[9]) == (channels, 3))
    steps = _version_4_steps(data) if data[:4] == b"mAB " else _version_2_steps(data)
    lab_scale = 65535 / 65280 if data[:4] == b"mft2" else 1  # there, a lightness of 100 is 0xFF00

    def to_xyz(values: np.ndarray) -> np.ndarray:
        for step in steps:
            values = step(values.clip(0, 1))
        return _lab_to_xyz(values * lab_scale) if is_lab else values * (65535 / 32768)

    black, white = to_xyz(black_and_white)[1]
    _require(_is_white(white - black))

    def decode(codes: np.ndarray) -> np.ndarray:
        """The darkest that the device can make is shown as black: black point compensation."""
        return ((to_xyz(codes) - black * D50_XYZ[:, None]) / (1 - black)).astype(np.float32)

    return TableSpace(channels, decode)


def _version_2_steps(data: memoryview) -> list[Function]:
    channels, side = data[8], data[10]
    if data[:4] == b"mft1":
        start, sample_bytes, lengths = 48, 1, (256, 256)
    else:
        _require(data[:4] == b"mft2")
        start, sample_bytes, lengths = 52, 2, struct.unpack_from(">2H", data, 48)
    parts = []
    for shape in ((channels, lengths[0]), (*[side] * channels, 3), (3, lengths[1])):
        parts.append(_fractions(data, start, shape, sample_bytes))
        start += parts[-1].size * sample_bytes
    before, after = (partial(_each_channel, [partial(_sampled, points) for points in part]) for part in parts[::2])
    return [before, partial(_looked_up, parts[1]), after]


def _version_4_steps(data: memoryview) -> list[Function]:
    channels = data[8]
    last_curves, matrix, middle_curves, grid, first_curves = struct.unpack_from(">5I", data, 12)
    _require(bool(grid) or channels == 3)
    steps: list[Function] = []
    if first_curves:
        steps.append(_curves(data[first_curves:], channels))
    if grid:
        shape = (*struct.unpack_from(f"{channels}B", data, grid), 3)
        steps.append(partial(_looked_up, _fractions(data, grid + 20, shape, data[grid + 16])))
    if middle_curves:
        steps.append(_curves(data[middle_curves:], 3))
    if matrix:
        mix, offsets = _fixed(data, matrix, 9).reshape(3, 3), _fixed(data, matrix + 36, 3)
        steps.append(lambda values: mix @ values + offsets[:, None])
    return [*steps, _curves(data[last_curves:], 3)]


def _curves(data: memoryview, count: int) -> Function:
    functions = []
    for _ in range(count):
        function, length = _curve(data)
        functions.append(function)
        data = data[4 * math.ceil(length / 4) :]
    return partial(_each_channel, functions)


def _each_channel(functions: list[Function], values: np.ndarray) -> np.ndarray:
    return np.stack([function(channel) for function, channel in zip(functions, values, strict=True)])


def _looked_up(grid: np.ndarray, values: np.ndarray) -> np.ndarray:
    from scipy.ndimage import map_coordinates

    places = values * (np.array(grid.shape[:-1])[:, None] - 1)
    return np.stack([map_coordinates(grid[..., output], places, order=1, mode="nearest") for output in range(3)])


def _lab_to_xyz(encoded: np.ndarray) -> np.ndarray:
    y = (100 * encoded[0] + 16) / 116
    a, b = 255 * encoded[1:] - 128
    return _from_cube_root(np.stack([y + a / 500, y, y - b / 200])) * D50_XYZ[:, None]


def _from_cube_root(root: np.ndarray) -> np.ndarray:
    """CIELAB's curve."""
    return np.where(root > 6 / 29, root**3, (root - 4 / 29) * 108 / 841)
