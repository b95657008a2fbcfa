"""Measuring where one luma plane lies in another.

A warp is a (2, 2) array: the reference's top and bottom edges, then its left and right ones, as shares of the
distorted picture's height and width. Matches are correlations of detail, so levels and contrast do not count.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from deepvque.video.geometry import scale_plane
from deepvque.video.picture import Plane

EDGE_TO_EDGE = np.array([[0.0, 1.0], [0.0, 1.0]])

_GLANCE_LINES = 32  # rows, and columns, that show a pair to be aligned
_GLANCE_CORRELATION = 0.4  # unrelated lines stay under 0.2
_GLANCE_PIXELS = 0.25  # farther off than this, a closer look is taken
_DETAIL_RADIUS = 3  # anything broader is shading
_BORDER = 4  # samples whose detail is tainted by whatever lies beyond the picture
_MOST_POINTS = 40_000  # enough to place a picture within a twentieth of a sample
_MOST_STEPS = 8
_SETTLED_SAMPLES = 0.02
_LONGEST_STEP_SAMPLES = 1.5  # slopes say nothing about what lies farther
_OUTLIER_DEVIATIONS = 2.5
_DAMPING = 1e-3  # keeps a picture of stripes from sliding along them
_COST_OF_DISTANCE = 0.02  # in correlation, at the farthest shift: the nearest period of a pattern wins
_TILES_A_SIDE = 4
_TINY = 1e-9


def is_plainly_aligned(reference: Plane, distorted: Plane) -> bool:
    """Whether the edges in a few rows and columns coincide, in each half of the picture. It takes a millisecond."""
    size = min(reference.width, distorted.width), min(reference.height, distorted.height)
    one, other = (scale_plane(plane, *size).samples[:, : size[0]] for plane in (reference, distorted))
    return _lines_coincide(one, other) and _lines_coincide(one.T, other.T)


def _lines_coincide(one: np.ndarray, other: np.ndarray) -> bool:
    stride = len(one) // _GLANCE_LINES | 1
    ours, theirs = (_slopes(samples[stride // 2 :: stride].astype(np.float32)) for samples in (one, other))
    middle = ours.shape[1] // 2
    for start, end in ((1, middle), (middle, ours.shape[1] - 1)):
        before, here, after = (
            correlation(ours[:, start:end], theirs[:, start + lag : end + lag]) for lag in (-1, 0, 1)
        )
        # The top of the parabola through the three lies at (after - before) / (2 * curvature).
        curvature = 2 * here - before - after
        if here < _GLANCE_CORRELATION or abs(after - before) >= 2 * curvature * _GLANCE_PIXELS:
            return False
    return True


def _slopes(lines: np.ndarray) -> np.ndarray:
    pairs = lines[:, 1:] + lines[:, :-1]
    return pairs[:, 2:] - pairs[:, :-2]


def correlation(one: np.ndarray, other: np.ndarray) -> float:
    def dot(a: np.ndarray, b: np.ndarray) -> float:
        return float(np.einsum("ij,ij", a, b))

    return dot(one, other) / (np.sqrt(dot(one, one) * dot(other, other)) + _TINY)


def detail_of(luma: Plane, size: tuple[int, int]) -> np.ndarray:
    """The plane at a width and height, without its shading and its finest noise."""
    samples = scale_plane(luma, *size).samples[:, : size[0]].astype(np.float32)
    smooth = np.pad(samples, _DETAIL_RADIUS + 1, "edge")
    smooth = smooth[:-2] + 2 * smooth[1:-1] + smooth[2:]
    smooth = smooth[:, :-2] + 2 * smooth[:, 1:-1] + smooth[:, 2:]
    side = 2 * _DETAIL_RADIUS + 1
    shading = reduce(np.add, (smooth[row : row + size[1]] for row in range(side)))
    shading = reduce(np.add, (shading[:, column : column + size[0]] for column in range(side)))
    return smooth[_DETAIL_RADIUS:-_DETAIL_RADIUS, _DETAIL_RADIUS:-_DETAIL_RADIUS] - shading / side**2


class Grid:
    """Rows and columns of the reference that lie well inside the distorted picture, under each of the warps."""

    def __init__(self, shape: tuple[int, ...], *warps: np.ndarray, border: int = _BORDER) -> None:
        self._shape = shape
        stride = max(round(np.sqrt(shape[0] * shape[1] / _MOST_POINTS)), 1) | 1  # odd, to cross a codec's blocks
        self._lines = []
        for axis, length in enumerate(shape):
            shown = [(np.array([0, 1]) - warp[axis, 0]) / np.ptp(warp[axis]) * length for warp in warps]
            first = min(max(0, *(start for start, _ in shown)) + border, length // 2 - 2)
            end = max(min(length, *(end for _, end in shown)) - border, length // 2 + 2)
            self._lines.append(np.arange(round(first), round(end), stride))

    def of_reference(self, detail: np.ndarray, down: int = 0, right: int = 0) -> np.ndarray:
        return detail[self._lines[0] + down][:, self._lines[1] + right]

    def of_distorted(self, detail: np.ndarray, warp: np.ndarray) -> np.ndarray:
        for axis in (0, 1):
            positions = (warp[axis, 0] + self.shares(axis) * np.ptp(warp[axis])) * len(detail) - 0.5
            detail = _rows_at(detail, positions).T
        return detail

    def shares(self, axis: int) -> np.ndarray:
        """How far across the reference each line lies."""
        return ((self._lines[axis] + 0.5) / self._shape[axis]).astype(np.float32)


def _rows_at(samples: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Catmull-Rom interpolation between rows."""
    below = np.floor(positions).astype(int)
    part = (positions - below).astype(np.float32)[:, None]
    a, b, c, d = (samples[(below + tap).clip(0, len(samples) - 1)] for tap in (-1, 0, 1, 2))
    return b + part / 2 * (c - a + part * (2 * a - 5 * b + 4 * c - d + part * (3 * (b - c) + d - a)))


def matches(references: Sequence[np.ndarray], distorted: np.ndarray, warp: np.ndarray) -> list[float]:
    """The correlation with each reference picture."""
    grid = Grid(references[0].shape, warp)
    seen = grid.of_distorted(distorted, warp)
    return [correlation(grid.of_reference(reference), seen) for reference in references]


def best_shifts(
    references: Sequence[np.ndarray], distorted: Sequence[np.ndarray], warp: np.ndarray, reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each (distorted, reference) pair, the best match within `reach` samples of the warp, and that warp."""
    shape = np.array(references[0].shape)
    padded = tuple(-(-(shape + reach) // 16) * 16)  # multiples of 16 transform quickly
    grid = Grid(references[0].shape, EDGE_TO_EDGE, border=0)

    def spectrum(detail: np.ndarray) -> np.ndarray:
        # A black border would outweigh the picture.
        limit = _OUTLIER_DEVIATIONS * np.abs(detail).mean()
        detail = detail.clip(-limit, limit)
        return np.fft.rfft2(detail / (np.linalg.norm(detail) + np.float32(_TINY)), padded)

    ours = np.stack([spectrum(reference).conj() for reference in references])
    lags = np.arange(-reach, reach + 1)
    cost = _COST_OF_DISTANCE * np.hypot(lags[:, None], lags) / reach
    peaks, warps = [], []
    for detail in distorted:
        rows = np.fft.ifft(ours * spectrum(grid.of_distorted(detail, warp)), axis=1)[:, lags]
        surfaces = (np.fft.irfft(rows, padded[1])[:, :, lags] - cost).reshape(len(ours), -1)
        shifts = lags[np.transpose(np.unravel_index(surfaces.argmax(axis=1), cost.shape))]
        peaks.append(surfaces.max(axis=1))
        warps.append(warp + (shifts / shape * np.ptp(warp, axis=1))[:, :, None])
    return np.array(peaks), np.array(warps)


def refined(reference: np.ndarray, distorted: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """The nearest warp at which the match peaks, by Gauss-Newton steps that discount outliers."""
    for _ in range(_MOST_STEPS):
        grid = Grid(reference.shape, warp)
        wanted, seen = grid.of_reference(reference), grid.of_distorted(distorted, warp)
        gain = float((wanted * seen).sum()) / (float((wanted * wanted).sum()) + _TINY)
        if gain <= _TINY:
            break
        error = seen / gain - wanted
        weights = 1 / (1 + error**2 / (_OUTLIER_DEVIATIONS**2 * (error**2).mean() + _TINY))
        downward = (grid.of_reference(reference, down=1) - grid.of_reference(reference, down=-1)) / 2
        rightward = (grid.of_reference(reference, right=1) - grid.of_reference(reference, right=-1)) / 2
        lower, farther = grid.shares(0)[:, None], grid.shares(1)
        slopes = np.stack([downward * (1 - lower), downward * lower, rightward * (1 - farther), rightward * farther])
        slopes = slopes.reshape(4, -1)
        weighted = slopes * weights.ravel()
        normal = np.einsum("ip,jp", weighted, slopes).astype(float)
        normal += np.eye(4) * (_DAMPING * normal.trace() / 4 + _TINY)
        step = -np.linalg.solve(normal, np.einsum("ip,p", weighted, error.ravel())).reshape(2, 2)
        step = step.clip(-_LONGEST_STEP_SAMPLES, _LONGEST_STEP_SAMPLES)
        warp = warp + step * (np.ptp(warp, axis=1) / reference.shape)[:, None]
        if np.abs(step).max() < _SETTLED_SAMPLES:
            break
    return warp


def unexplained(references: Sequence[np.ndarray], seen: np.ndarray) -> np.ndarray:
    """By tile, the share of the detail that no mix of the references explains. Denoisers and encoders mix frames."""
    basis = np.stack([reference.ravel() for reference in references]).astype(float)
    weights = np.linalg.lstsq(np.einsum("ip,jp", basis, basis), np.einsum("ip,p", basis, seen.ravel()))[0]
    left = (seen - np.einsum("i,ip", weights, basis).reshape(seen.shape)) ** 2 / ((seen**2).sum() + _TINY)
    for axis, length in enumerate(seen.shape):
        left = np.add.reduceat(left, np.arange(_TILES_A_SIDE) * length // _TILES_A_SIDE, axis)
    return left
