"""Measuring which frames of two excerpts match best, and where one lies in the other.

A match is a correlation of detail, so levels and contrast do not count. `framing` defines a warp.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce
from typing import NamedTuple

import numpy as np

from deepvque.video.align.space.framing import REACH_PIXELS, Framing, Size
from deepvque.video.align.space.quick_check import TINY, correlation
from deepvque.video.geometry import scale_plane
from deepvque.video.picture import Plane

# Frames are searched at sizes that rise by two.
_FINEST_PIXELS = 960 * 540  # shows a pixel of 4K as a quarter of a sample
_MOST_THUMBNAIL_PIXELS = 224 * 126  # small enough to try every frame
_SMALLEST_SIDE = 20  # leaves a few samples inside the borders
_PYRAMIDS_KEPT = 10  # a frame and the neighbours that it is compared with
_DISTORTED_FRAMES = 9  # spread over the excerpt, so that three have a counterpart after an offset of a second
# The search narrows: so many distorted frames, each with so many reference frames, of which so many are seen closely.
_FRAMES_SEARCHED = 2
_ROUGH_FITS = 10
_CLOSE_FITS = 2

# Ties go to the plainer explanation. These costs are in correlation.
_COST_OF_A_SECOND = 0.001  # where nothing moves, the simultaneous frame wins
_COST_OF_A_ZOOM = 0.005  # of a pixel or more: where the camera zooms, the frame that needs none wins
_COST_OF_DISTANCE = 0.02  # at the farthest shift: the nearest period of a pattern wins

# Fitting one pair of pictures.
_DETAIL_RADIUS = 3  # anything broader is shading
_BORDER_SAMPLES = 4  # whose detail is tainted by whatever lies beyond the picture
_FEWEST_LINES = 4  # of a grid, even where a wild warp leaves nothing in common
_MOST_POINTS = 40_000  # enough to place a picture within a twentieth of a sample
_MOST_STEPS = 8  # a fit that starts within reach settles sooner
_SETTLED_SAMPLES = 0.02  # far under the half pixel that rounding needs
_LONGEST_STEP_SAMPLES = 1.5  # slopes say nothing about what lies farther
_OUTLIER_DEVIATIONS = 2.5  # beyond the noise: a border, a logo or a subject that moved
_DAMPING = 1e-3  # keeps a picture of stripes from sliding along them
_QUICK_FFT_MULTIPLE = 16
_EDGE_TO_EDGE = np.array([[0.0, 1.0], [0.0, 1.0]])


class Excerpt(NamedTuple):
    """Consecutive frames of one input."""

    luma: Callable[[int], Plane]  # by frame number
    numbers: range
    seconds: np.ndarray  # of each, on the pair's clock

    @classmethod
    def of_one(cls, luma: Plane) -> "Excerpt":
        return cls(lambda _: luma, range(1), np.zeros(1))


class WarpFit(NamedTuple):
    match: float
    warp: np.ndarray
    reference: int  # positions among the frames tried
    distorted: int


class _Details:
    """The chosen frames of one excerpt as detail, at each size."""

    def __init__(self, excerpt: Excerpt, chosen: np.ndarray, sizes: list[np.ndarray], thumbnail_level: int) -> None:
        whole_sizes = [(round(width), round(height)) for width, height in sizes]
        self.numbers = [excerpt.numbers[at] for at in chosen]
        self.seconds = excerpt.seconds[chosen]
        self.thumbnails = [_detail_of(excerpt.luma(number), whole_sizes[thumbnail_level]) for number in self.numbers]
        # A cached method would make a cycle, and the frames would outlive the search.
        self.pyramid = lru_cache(_PYRAMIDS_KEPT)(partial(_pyramid, excerpt, self.numbers, whole_sizes))

    def finest(self, at: int) -> np.ndarray:
        return self.pyramid(at)[-1]


class Registration:
    """Every frame of the reference's excerpt and a few of the distorted one's, scaled as `start` says."""

    def __init__(self, reference: Excerpt, distorted: Excerpt, start: Framing) -> None:
        self._start = start
        shown_size = start.source.width, start.source.height
        self._common_size = np.minimum(start.reference_size, shown_size)
        sizes = [self._common_size * min(np.sqrt(_FINEST_PIXELS / self._common_size.prod()), 1)]
        while sizes[0].min() >= 2 * _SMALLEST_SIDE:
            sizes.insert(0, sizes[0] / 2)
        self._thumbnail_level = max(sum(size.prod() <= _MOST_THUMBNAIL_PIXELS for size in sizes) - 1, 0)
        sizes_with_bars = [size * np.divide(start.distorted_size, shown_size) for size in sizes]
        chosen = np.unique(np.linspace(0, len(distorted.numbers) - 1, _DISTORTED_FRAMES).round().astype(int))
        self.reference = _Details(reference, np.arange(len(reference.numbers)), sizes, self._thumbnail_level)
        self.distorted = _Details(distorted, chosen, sizes_with_bars, self._thumbnail_level)

    def best_fit(self) -> WarpFit:
        """The pair of frames that match best, under their own warp."""
        peaks, warps = self._best_shifts()
        likeliest = np.argsort(-peaks.max(axis=1), kind="stable")[:_FRAMES_SEARCHED].tolist()
        # The first frame is often a keyframe, which lags behind no motion.
        fits = [fit for at in dict.fromkeys([0, *likeliest]) for fit in self._fits_of(at, peaks[at], warps[at])]
        best = max(fits, key=self._merit)
        # Thumbnails cannot tell the frames of a slow pan apart.
        for step in (-1, 1):
            while 0 <= best.reference + step < len(self.reference.numbers):
                other = self.fitted(best.reference + step, best.distorted, best.warp, self._thumbnail_level)
                if self._merit(other) <= self._merit(best):
                    break
                best = other
        return best

    def fitted(
        self, reference: int, distorted: int, warp: np.ndarray, first_level: int = -1, end_level: int | None = None
    ) -> WarpFit:
        """Refine a warp through a slice of the sizes: the finest alone, unless told."""
        levels = slice(first_level, end_level)
        pyramids = self.reference.pyramid(reference)[levels], self.distorted.pyramid(distorted)[levels]
        for ours, theirs in zip(*pyramids, strict=True):
            warp = _refined(ours, theirs, warp)
        return WarpFit(matches([ours], theirs, warp)[0], warp, reference, distorted)

    def thumbnail_matches(self, distorted: int, warp: np.ndarray) -> np.ndarray:
        """Of one distorted frame with each of the reference's."""
        return np.array(matches(self.reference.thumbnails, self.distorted.thumbnails[distorted], warp))

    def delay_seconds(self, fit: WarpFit) -> float:
        return self.distorted.seconds[fit.distorted] - self.reference.seconds[fit.reference]

    def _best_shifts(self) -> tuple[np.ndarray, np.ndarray]:
        """For each (distorted, reference) pair of thumbnails, the best match near any likely warp, and its warp."""
        ours, theirs = self.reference.thumbnails, self.distorted.thumbnails
        reach_samples = int(np.ceil(REACH_PIXELS * ours[0].shape[1] / self._common_size[0])) + 1
        first, *others = self._likely_warps()
        peaks, warps = _best_shifts_near(first, ours, theirs, reach_samples)
        for warp in others:
            other_peaks, other_warps = _best_shifts_near(warp, ours, theirs, reach_samples)
            is_better = other_peaks > peaks
            peaks[is_better] = other_peaks[is_better]
            warps[is_better] = other_warps[is_better]
        return peaks, warps

    def _likely_warps(self) -> list[np.ndarray]:
        """Leaving out those that a thumbnail cannot tell apart."""
        warps = [self._start.warp]
        for warp in self._start.shape_keeping_warps:
            if min(np.abs(warp - other).max() for other in warps) * max(self.reference.thumbnails[0].shape) > 1:
                warps.append(warp)
        return warps

    def _fits_of(self, distorted: int, peaks: np.ndarray, warps: np.ndarray) -> list[WarpFit]:
        """Close fits of one distorted frame, from its rough match and warp with each reference frame."""
        simultaneous = int(np.abs(self.reference.seconds - self.distorted.seconds[distorted]).argmin())
        likeliest = np.argsort(-peaks, kind="stable")[:_ROUGH_FITS].tolist()
        rough = [self._roughly(at, distorted, warps[at]) for at in dict.fromkeys([simultaneous, *likeliest])]
        # A zoom smears the peak, and shows only in smaller pictures.
        for at in {simultaneous, likeliest[0]}:
            rough.append(self.fitted(at, distorted, self._start.warp, 0, self._thumbnail_level + 1))
        best_warp = max(rough, key=self._merit).warp
        unzoomed = self._start.warp + (best_warp - self._start.warp).mean(axis=1, keepdims=True)
        for warp in (best_warp, unzoomed):
            rough.append(self._roughly(int(self.thumbnail_matches(distorted, warp).argmax()), distorted, warp))
        best_of_each = {fit.reference: fit for fit in sorted(rough, key=self._merit)}
        others = sorted((fit for at, fit in best_of_each.items() if at != simultaneous), key=self._merit)
        chosen = [best_of_each[simultaneous], *others[-_CLOSE_FITS:]]
        return [self.fitted(fit.reference, distorted, fit.warp, self._thumbnail_level) for fit in chosen]

    def _roughly(self, reference: int, distorted: int, warp: np.ndarray) -> WarpFit:
        ours, theirs = self.reference.thumbnails[reference], self.distorted.thumbnails[distorted]
        warp = _refined(ours, theirs, warp)
        return WarpFit(matches([ours], theirs, warp)[0], warp, reference, distorted)

    def _merit(self, fit: WarpFit) -> float:
        zoom_shares = np.abs(np.ptp(fit.warp, axis=1) - np.ptp(self._start.warp, axis=1))
        zoom_pixels = (zoom_shares * self._common_size[::-1]).max()
        return fit.match - _COST_OF_A_SECOND * abs(self.delay_seconds(fit)) - _COST_OF_A_ZOOM * min(zoom_pixels, 1)


def _pyramid(excerpt: Excerpt, numbers: Sequence[int], sizes: list[Size], at: int) -> list[np.ndarray]:
    luma = excerpt.luma(numbers[at])
    return [_detail_of(luma, size) for size in sizes]


def _detail_of(luma: Plane, size: Size) -> np.ndarray:
    """The plane at a width and height, without its shading and its finest noise."""
    samples = scale_plane(luma, *size).samples[:, : size[0]].astype(np.float32)
    smooth = np.pad(samples, _DETAIL_RADIUS + 1, "edge")
    smooth = smooth[:-2] + 2 * smooth[1:-1] + smooth[2:]
    smooth = smooth[:, :-2] + 2 * smooth[:, 1:-1] + smooth[:, 2:]
    side = 2 * _DETAIL_RADIUS + 1
    shading = reduce(np.add, (smooth[row : row + size[1]] for row in range(side)))
    shading = reduce(np.add, (shading[:, column : column + size[0]] for column in range(side)))
    return smooth[_DETAIL_RADIUS:-_DETAIL_RADIUS, _DETAIL_RADIUS:-_DETAIL_RADIUS] - shading / side**2


class SampleGrid:
    """Rows and columns of the reference that lie well inside the distorted picture, under each of the warps."""

    def __init__(self, shape: tuple[int, ...], *warps: np.ndarray, border: int = _BORDER_SAMPLES) -> None:
        self._shape = shape
        stride = max(round(np.sqrt(shape[0] * shape[1] / _MOST_POINTS)), 1) | 1  # odd, to cross a codec's blocks
        self._lines = []
        for axis, length in enumerate(shape):
            shown = [(np.array([0, 1]) - warp[axis, 0]) / np.ptp(warp[axis]) * length for warp in warps]
            first = min(max(0, *(start for start, _ in shown)) + border, length // 2 - _FEWEST_LINES // 2)
            end = max(min(length, *(end for _, end in shown)) - border, length // 2 + _FEWEST_LINES // 2)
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
    grid = SampleGrid(references[0].shape, warp)
    seen = grid.of_distorted(distorted, warp)
    return [correlation(grid.of_reference(reference), seen) for reference in references]


def _best_shifts_near(
    warp: np.ndarray, references: Sequence[np.ndarray], distorted: Sequence[np.ndarray], reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each (distorted, reference) pair, the best match within `reach` samples of the warp, and that warp."""
    shape = np.array(references[0].shape)
    padded = tuple(np.ceil((shape + reach) / _QUICK_FFT_MULTIPLE).astype(int) * _QUICK_FFT_MULTIPLE)
    grid = SampleGrid(references[0].shape, _EDGE_TO_EDGE, border=0)

    def spectrum(detail: np.ndarray) -> np.ndarray:
        # A black border would outweigh the picture.
        limit = _OUTLIER_DEVIATIONS * np.abs(detail).mean()
        detail = detail.clip(-limit, limit)
        return np.fft.rfft2(detail / (np.linalg.norm(detail) + np.float32(TINY)), padded)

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


def _refined(reference: np.ndarray, distorted: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """The nearest warp at which the match peaks, by Gauss-Newton steps that discount outliers."""
    for _ in range(_MOST_STEPS):
        grid = SampleGrid(reference.shape, warp)
        wanted = grid.of_reference(reference)
        seen = grid.of_distorted(distorted, warp)
        gain = float((wanted * seen).sum()) / (float((wanted * wanted).sum()) + TINY)
        if gain <= TINY:
            break
        error = seen / gain - wanted
        weights = 1 / (1 + error**2 / (_OUTLIER_DEVIATIONS**2 * (error**2).mean() + TINY))
        downward = (grid.of_reference(reference, down=1) - grid.of_reference(reference, down=-1)) / 2
        rightward = (grid.of_reference(reference, right=1) - grid.of_reference(reference, right=-1)) / 2
        lower = grid.shares(0)[:, None]
        farther = grid.shares(1)
        # How the picture changes as each of its four edges moves.
        slopes = np.stack([downward * (1 - lower), downward * lower, rightward * (1 - farther), rightward * farther])
        slopes = slopes.reshape(4, -1)
        weighted = slopes * weights.ravel()
        normal = np.einsum("ip,jp", weighted, slopes).astype(float)
        normal += np.eye(4) * (_DAMPING * normal.trace() / 4 + TINY)
        step = -np.linalg.solve(normal, np.einsum("ip,p", weighted, error.ravel())).reshape(2, 2)
        step = step.clip(-_LONGEST_STEP_SAMPLES, _LONGEST_STEP_SAMPLES)
        warp = warp + step * (np.ptp(warp, axis=1) / reference.shape)[:, None]
        if np.abs(step).max() < _SETTLED_SAMPLES:
            break
    return warp
