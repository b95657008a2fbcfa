"""MS-SSIM (Wang, Simoncelli and Bovik, 2003) of two signal planes, on the CPU."""

import math
from typing import Any

import numpy as np

from deepvque.features.cpu.lanes import LANES, inlined, kernel, load, multiply_add, splat, store, total
from deepvque.features.cpu.resample import LEVELS_PER_UNIT, MID_LEVEL, halve
from deepvque.features.cpu.workspace import Workspace

# The window, the two constants and the scales' weights are the paper's.
WINDOW = 11
_SIGMA = 1.5
_bell = np.exp(-((np.arange(WINDOW) - WINDOW // 2) ** 2) / (2 * _SIGMA**2))
GAUSSIAN = (_bell / _bell.sum()).astype(np.float32)
C1 = (0.01 * 255 / LEVELS_PER_UNIT) ** 2
C2 = (0.03 * 255 / LEVELS_PER_UNIT) ** 2
LEVEL_ZERO = -MID_LEVEL / LEVELS_PER_UNIT
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)

_STRIP = 128  # columns at a time, so that the last WINDOW filtered rows stay in the first-level cache
_LINE = _STRIP + LANES
_MOMENTS = 4


def scale_weights(height: int, width: int) -> list[float]:
    """The exponent of each scale. Under 161 pixels a side, the scales that still hold a window share the total."""
    side = min(height, width)
    kept = [weight for scale, weight in enumerate(_SCALE_WEIGHTS) if math.ceil(side / 2**scale) >= WINDOW]
    return [weight * sum(_SCALE_WEIGHTS) / sum(kept) for weight in kept]


def ms_ssim(reference: np.ndarray, distorted: np.ndarray, workspace: Workspace, *, coarse: bool = False) -> float:
    """`coarse` leaves out the finest scale's term, unless that is the only one."""
    *finer_weights, coarsest_weight = scale_weights(*reference.shape)
    product = 1.0
    for scale, weight in enumerate(finer_weights):
        if scale or not coarse:
            product *= max(_similarity(reference, distorted, False, _scratch(workspace)), 0.0) ** weight
        height, width = reference.shape
        smaller = workspace.array(("pyramid", scale), 2, (height + 1) // 2, (width + 1) // 2)
        _next_scale(reference, smaller[0], workspace)
        _next_scale(distorted, smaller[1], workspace)
        reference, distorted = smaller
    return product * max(ssim(reference, distorted, workspace), 0.0) ** coarsest_weight


def ssim(reference: np.ndarray, distorted: np.ndarray, workspace: Workspace) -> float:
    """Single-scale SSIM with the Gaussian window."""
    return _similarity(reference, distorted, True, _scratch(workspace))


def _scratch(workspace: Workspace) -> tuple[np.ndarray, np.ndarray]:
    return workspace.array("ssim line", _MOMENTS, _LINE), workspace.array("ssim ring", WINDOW, _MOMENTS * _STRIP)


def _next_scale(plane: np.ndarray, out: np.ndarray, workspace: Workspace) -> None:
    """An odd side first gains a leading line of level zero, as in pytorch-msssim."""
    top, left = plane.shape[0] % 2, plane.shape[1] % 2
    if top or left:
        padded = workspace.array("pyramid padding", 2 * out.shape[0], 2 * out.shape[1])
        padded[0] = padded[:, 0] = LEVEL_ZERO
        padded[top:, left:] = plane
        plane = padded
    halve(plane, plane.shape[1], 1.0, 0.0, out)


@inlined
def _blur(source: np.ndarray, at: int, taps: Any) -> Any:
    result = load(source, at + taps[5]) * splat(GAUSSIAN[5])
    for k in range(5):
        result = multiply_add(load(source, at + taps[k]) + load(source, at + taps[10 - k]), splat(GAUSSIAN[k]), result)
    return result


@kernel
def _similarity(a: np.ndarray, b: np.ndarray, with_luminance: bool, scratch: tuple[np.ndarray, np.ndarray]) -> float:
    """The mean over all whole windows of SSIM, or of its contrast and structure terms alone.

    With s = a + b and d = a - b, the four moments s, d, s*s and d*d do the work of the usual five, and equal
    planes give exactly 1.
    """
    line, ring = scratch
    height, width = a.shape
    down = np.arange(WINDOW)
    valid = np.zeros(_STRIP, np.float32)
    one, two = splat(1.0), splat(2.0)
    loss = 0.0
    for left in range(0, width - WINDOW + 1, _STRIP):
        columns = min(_STRIP, width - WINDOW + 1 - left)
        for x in range(_STRIP):
            valid[x] = x < columns
        strip_loss = splat(0.0)
        for y in range(height):
            _moments(a, b, y * width + left, columns + WINDOW - 1, line)
            newest = y % WINDOW * ring.shape[1]
            for x in range(0, columns, LANES):
                for moment in range(_MOMENTS):
                    blurred = _blur(line, moment * _LINE + x, (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10))
                    store(ring, newest + _MOMENTS * x + moment * LANES, blurred)
            if y < WINDOW - 1:
                continue
            for k in range(WINDOW):
                down[k] = (y + 1 + k) % WINDOW * ring.shape[1]
            for x in range(0, columns, LANES):
                mean_s, mean_d = _blur(ring, _MOMENTS * x, down), _blur(ring, _MOMENTS * x + LANES, down)
                variance_s = _blur(ring, _MOMENTS * x + 2 * LANES, down) - mean_s * mean_s
                variance_d = _blur(ring, _MOMENTS * x + 3 * LANES, down) - mean_d * mean_d
                lost = two * variance_d / (variance_s + variance_d + splat(2 * C2))
                if with_luminance:
                    level = mean_s - splat(2 * LEVEL_ZERO)
                    shift = two * mean_d * mean_d / (level * level + mean_d * mean_d + splat(2 * C1))
                    lost = lost + shift * (one - lost)
                strip_loss = multiply_add(lost, load(valid, x), strip_loss)
        loss += total(strip_loss)
    return 1.0 - max(loss, 0.0) / ((height - WINDOW + 1) * (width - WINDOW + 1))


@inlined
def _moments(a: np.ndarray, b: np.ndarray, start: int, count: int, line: np.ndarray) -> None:
    # Whole vectors may run into the next row, which is harmless, but not past the end of the plane.
    whole = min(count + LANES - 1, a.size - start) // LANES * LANES
    for x in range(0, whole, LANES):
        s, d = load(a, start + x) + load(b, start + x), load(a, start + x) - load(b, start + x)
        store(line, x, s)
        store(line, _LINE + x, d)
        store(line, 2 * _LINE + x, s * s)
        store(line, 3 * _LINE + x, d * d)
    for x in range(whole, count):
        s, d = a.flat[start + x] + b.flat[start + x], a.flat[start + x] - b.flat[start + x]
        line[0, x], line[1, x], line[2, x], line[3, x] = s, d, s * s, d * d
