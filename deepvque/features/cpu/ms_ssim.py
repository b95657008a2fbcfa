"""MS-SSIM (Wang, Simoncelli and Bovik, 2003) of two signal planes, on the CPU."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from deepvque.features.cpu.resample import LEVELS_PER_UNIT, MID_LEVEL, halve
from deepvque.features.cpu.workspace import Workspace
from deepvque.kernels import inlined, kernel
from deepvque.kernels.lanes import LANES, first_lanes, load, load_first, multiply_add, slides, splat, store, total

# The window, the two constants and the scales' weights are the paper's.
WINDOW = 11
_SIGMA = 1.5
_bell = np.exp(-((np.arange(WINDOW) - WINDOW // 2) ** 2) / (2 * _SIGMA**2))
GAUSSIAN = (_bell / _bell.sum()).astype(np.float32)
C1 = (0.01 * 255 / LEVELS_PER_UNIT) ** 2
C2 = (0.03 * 255 / LEVELS_PER_UNIT) ** 2
LEVEL_ZERO = -MID_LEVEL / LEVELS_PER_UNIT
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)

_STRIP = 96  # columns at a time, so that the last WINDOW filtered rows stay in the first-level cache
_MOMENTS = 4
_TWO_GAUSSIANS = np.tile(GAUSSIAN, 2)  # any WINDOW in a row are the weights for a ring of rows


def scale_weights(height: int, width: int) -> list[float]:
    """The exponent of each scale. Under 161 pixels a side, the scales that still hold a window share the total."""
    side = min(height, width)
    kept = [weight for scale, weight in enumerate(_SCALE_WEIGHTS) if math.ceil(side / 2**scale) >= WINDOW]
    return [weight * sum(_SCALE_WEIGHTS) / sum(kept) for weight in kept]


class Terms(NamedTuple):
    """The factors of MS-SSIM, for one pair of planes or several of one size."""

    similarities: np.ndarray  # the last axis is of the scales
    weights: list[float]

    @classmethod
    def joined(cls, parts: Sequence["Terms"]) -> "Terms":
        return cls(np.concatenate([part.similarities for part in parts]), parts[0].weights)

    def product(self) -> np.ndarray:
        return np.prod(np.maximum(self.similarities, 0) ** self.weights, axis=-1)


def ms_ssim(reference: np.ndarray, distorted: np.ndarray, workspace: Workspace, *, coarse: bool = False) -> float:
    return float(ms_ssim_terms([(reference, distorted)], 1, workspace, coarse=coarse).product()[0])


def ms_ssim_terms(
    pairs: Iterable[tuple[np.ndarray, np.ndarray]], count: int, workspace: Workspace, *, coarse: bool
) -> Terms:
    """Of `count` pairs. `coarse` leaves out the finest scale's term, unless that is the only one."""
    similarities = np.ones((count, len(_SCALE_WEIGHTS)))
    weights: list[float] = []
    for (reference, distorted), out in zip(pairs, similarities, strict=True):
        weights = scale_weights(*reference.shape)
        for scale in range(len(weights) - 1):
            if scale or not coarse:
                _similarity(reference, distorted, False, _ring(workspace), out[scale:])
            height, width = reference.shape
            smaller = workspace.array(("pyramid", scale), 2, (height + 1) // 2, (width + 1) // 2)
            _next_scale(reference, smaller[0], workspace)
            _next_scale(distorted, smaller[1], workspace)
            reference, distorted = smaller
        _similarity(reference, distorted, True, _ring(workspace), out[len(weights) - 1 :])
    return Terms(similarities[:, : len(weights)], weights)


def ssim(reference: np.ndarray, distorted: np.ndarray, workspace: Workspace) -> float:
    """Single-scale SSIM with the Gaussian window."""
    out = np.empty(1)
    _similarity(reference, distorted, True, _ring(workspace), out)
    return float(out[0])


def _ring(workspace: Workspace) -> np.ndarray:
    return workspace.array("ssim ring", WINDOW, _MOMENTS * _STRIP)


def _next_scale(plane: np.ndarray, out: np.ndarray, workspace: Workspace) -> None:
    """An odd side first gains a leading line of level zero, as in pytorch-msssim."""
    if plane.shape[0] % 2 or plane.shape[1] % 2:
        padded = workspace.array("pyramid padding", 2 * out.shape[0], 2 * out.shape[1])
        _pad(plane, padded)
        plane = padded
    halve(plane, plane.shape[1], 1.0, 0.0, out)


@kernel
def _pad(plane: np.ndarray, out: np.ndarray) -> None:
    top, left = len(out) - len(plane), out.shape[1] - plane.shape[1]
    out[0] = LEVEL_ZERO
    for y in range(len(plane)):
        out[top + y, 0] = LEVEL_ZERO
        source, row = plane[y], out[top + y, left:]
        for x in range(len(source)):
            row[x] = source[x]


@kernel
def _similarity(a: np.ndarray, b: np.ndarray, with_luminance: bool, ring: np.ndarray, out: np.ndarray) -> None:
    """`out[0]` gets the mean over all whole windows of SSIM, or of its contrast and structure terms alone.

    With s = a + b and d = a - b, the four moments s, d, s*s and d*d do the work of the usual five, and equal
    planes give exactly 1.
    """
    height, width = a.shape
    one, two = splat(1.0), splat(2.0)
    loss = 0.0
    for left in range(0, width - WINDOW + 1, _STRIP):
        columns = min(_STRIP, width - WINDOW + 1 - left)
        strip_loss = splat(0.0)
        for y in range(height):
            _blur_across(a[y, left:], b[y, left:], columns, ring[y % WINDOW])
            if y < WINDOW - 1:
                continue
            for x in range(0, columns, LANES):
                mean_s, mean_d, square_s, square_d = _blur_down(ring, (y + 1) % WINDOW, _MOMENTS * x)
                variance_s, variance_d = square_s - mean_s * mean_s, square_d - mean_d * mean_d
                lost = two * variance_d / (variance_s + variance_d + splat(2 * C2))
                if with_luminance:
                    level = mean_s - splat(2 * LEVEL_ZERO)
                    shift = two * mean_d * mean_d / (level * level + mean_d * mean_d + splat(2 * C1))
                    lost = lost + shift * (one - lost)
                strip_loss = multiply_add(lost, first_lanes(columns - x), strip_loss)
        loss += total(strip_loss)
    out[0] = 1.0 - max(loss, 0.0) / ((height - WINDOW + 1) * (width - WINDOW + 1))


@inlined
def _blur_across(a: Any, b: Any, columns: int, out: Any) -> None:
    """Of one row. `out` gets a vector of each moment in turn."""
    here = _moments(a, b, 0)
    for x in range(0, columns, LANES):
        following = _moments(a, b, x + LANES)
        for moment in range(_MOMENTS):
            store(out, _MOMENTS * x + moment * LANES, _blurred(slides(here[moment], following[moment])))
        here = following


@inlined
def _moments(a: Any, b: Any, x: int) -> Any:
    one, other = load_first(a, x, len(a) - x), load_first(b, x, len(a) - x)
    s, d = one + other, one - other
    return s, d, s * s, d * d


@inlined
def _blurred(values: Any) -> Any:
    result = values[5] * splat(GAUSSIAN[5])
    for k in range(5):
        result = multiply_add(values[k] + values[10 - k], splat(GAUSSIAN[k]), result)
    return result


@inlined
def _blur_down(ring: Any, oldest: int, at: int) -> Any:
    s = d = ss = dd = splat(0.0)
    for row in range(WINDOW):
        start, weight = row * _MOMENTS * _STRIP + at, splat(_TWO_GAUSSIANS[WINDOW - oldest + row])
        s = multiply_add(load(ring, start), weight, s)
        d = multiply_add(load(ring, start + LANES), weight, d)
        ss = multiply_add(load(ring, start + 2 * LANES), weight, ss)
        dd = multiply_add(load(ring, start + 3 * LANES), weight, dd)
    return s, d, ss, dd
