"""Comparing frames from a stretch of each video, over both time and place."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from deepvque.video.align.space.placement import REACH, Placement, Size
from deepvque.video.align.space.registration import best_shifts, detail_of, matches, refined
from deepvque.video.picture import Plane

_FINEST_PIXELS = 960 * 540  # shows a pixel of 4K as a quarter of a sample
_MOST_THUMBNAIL_PIXELS = 224 * 126  # at which every frame is tried
_SMALLEST_SIDE = 20
_PYRAMIDS_KEPT = 10
_DISTORTED_FRAMES = 9  # spread over the stretch, so that three have a counterpart after an offset of a second
# The search narrows: so many distorted frames, each with so many reference frames, of which so many are seen closely.
_FRAMES_SEARCHED, _ROUGH_FITS, _CLOSE_FITS = 2, 10, 2
_COST_OF_A_SECOND = 0.001  # in correlation: where nothing moves, the simultaneous frame wins
_COST_OF_A_ZOOM = 0.005  # of a pixel or more: where the camera zooms, the frame that needs none wins


@dataclass(frozen=True)
class Stretch:
    """Consecutive frames of one input."""

    luma: Callable[[int], Plane]
    indices: range
    seconds: np.ndarray  # of each, on the pair's clock

    @classmethod
    def of_one(cls, luma: Plane) -> "Stretch":
        return cls(lambda _: luma, range(1), np.zeros(1))


class Fit(NamedTuple):
    match: float
    warp: np.ndarray
    reference: int  # positions among the frames tried
    distorted: int


class _Side:
    """Some frames of one input as detail, at sizes that rise by two."""

    def __init__(self, stretch: Stretch, chosen: np.ndarray, sizes: list[np.ndarray], thumbnail: int) -> None:
        whole_sizes = [(round(width), round(height)) for width, height in sizes]
        self.indices = [stretch.indices[at] for at in chosen]
        self.seconds = stretch.seconds[chosen]
        self.thumbnails = [detail_of(stretch.luma(index), whole_sizes[thumbnail]) for index in self.indices]
        self.pyramid = lru_cache(_PYRAMIDS_KEPT)(partial(_pyramid, stretch, self.indices, whole_sizes))

    def __len__(self) -> int:
        return len(self.indices)

    def finest(self, at: int) -> np.ndarray:
        return self.pyramid(at)[-1]


def _pyramid(stretch: Stretch, indices: Sequence[int], sizes: list[Size], at: int) -> list[np.ndarray]:
    plane = stretch.luma(indices[at])
    return [detail_of(plane, size) for size in sizes]


class Moments:
    """Every frame of the reference's stretch and a few of the distorted one's, scaled as `start` says."""

    def __init__(self, reference: Stretch, distorted: Stretch, start: Placement) -> None:
        self._start = start
        self._common_size = np.minimum(start.reference_size, start.source[:2])
        sizes = [self._common_size * min(np.sqrt(_FINEST_PIXELS / self._common_size.prod()), 1)]
        while sizes[0].min() >= 2 * _SMALLEST_SIDE:
            sizes.insert(0, sizes[0] / 2)
        self._thumbnail = max(sum(size.prod() <= _MOST_THUMBNAIL_PIXELS for size in sizes) - 1, 0)
        with_bars = np.divide(start.distorted_size, start.source[:2])
        chosen = np.unique(np.linspace(0, len(distorted.indices) - 1, _DISTORTED_FRAMES).round().astype(int))
        self.reference = _Side(reference, np.arange(len(reference.indices)), sizes, self._thumbnail)
        self.distorted = _Side(distorted, chosen, [size * with_bars for size in sizes], self._thumbnail)

    def best_fit(self) -> Fit:
        """The pair of frames that match best, under their own warp."""
        ours, theirs = self.reference.thumbnails, self.distorted.thumbnails
        reach = int(np.ceil(REACH * ours[0].shape[1] / self._common_size[0])) + 1
        results = [best_shifts(ours, theirs, warp, reach) for warp in self._likely_warps()]
        peaks, warps = (np.array(part) for part in zip(*results, strict=True))
        warps = np.take_along_axis(warps, peaks.argmax(axis=0)[None, ..., None, None], axis=0)[0]
        peaks = peaks.max(axis=0)
        # The first frame is often a keyframe, which lags behind no motion.
        searched = dict.fromkeys([0, *np.argsort(-peaks.max(axis=1), kind="stable")[:_FRAMES_SEARCHED].tolist()])
        fits = [fit for at in searched for fit in self._fits_of(at, peaks[at], warps[at])]
        best = max(fits, key=self._merit)
        # Thumbnails cannot tell the frames of a slow pan apart.
        for step in (-1, 1):
            while 0 <= best.reference + step < len(ours):
                other = self.fitted(best.reference + step, best.distorted, best.warp, self._thumbnail)
                if self._merit(other) <= self._merit(best):
                    break
                best = other
        return best

    def _fits_of(self, distorted: int, peaks: np.ndarray, warps: np.ndarray) -> list[Fit]:
        """Close fits of one distorted frame, from its rough match and warp with each reference frame."""
        simultaneous = int(np.abs(self.reference.seconds - self.distorted.seconds[distorted]).argmin())
        likeliest = np.argsort(-peaks, kind="stable")[:_ROUGH_FITS].tolist()
        rough = [self._roughly(at, distorted, warps[at]) for at in dict.fromkeys([simultaneous, *likeliest])]
        # A zoom smears the peak, and shows only in smaller pictures.
        for at in {simultaneous, likeliest[0]}:
            rough.append(self.fitted(at, distorted, self._start.warp, 0, self._thumbnail + 1))
        best_warp = max(rough, key=self._merit).warp
        unzoomed = self._start.warp + (best_warp - self._start.warp).mean(axis=1, keepdims=True)
        for warp in (best_warp, unzoomed):
            rough.append(self._roughly(int(self.matches(distorted, warp).argmax()), distorted, warp))
        best_of_each = {fit.reference: fit for fit in sorted(rough, key=self._merit)}
        others = sorted((fit for at, fit in best_of_each.items() if at != simultaneous), key=self._merit)
        chosen = best_of_each[simultaneous], *others[-_CLOSE_FITS:]
        return [self.fitted(fit.reference, distorted, fit.warp, self._thumbnail) for fit in chosen]

    def _likely_warps(self) -> list[np.ndarray]:
        """Leaving out those that a thumbnail cannot tell apart."""
        warps = [self._start.warp]
        for warp in self._start.shape_keeping_warps:
            if min(np.abs(warp - other).max() for other in warps) * max(self.reference.thumbnails[0].shape) > 1:
                warps.append(warp)
        return warps

    def _roughly(self, reference: int, distorted: int, warp: np.ndarray) -> Fit:
        ours, theirs = self.reference.thumbnails[reference], self.distorted.thumbnails[distorted]
        warp = refined(ours, theirs, warp)
        return Fit(matches([ours], theirs, warp)[0], warp, reference, distorted)

    def fitted(self, reference: int, distorted: int, warp: np.ndarray, first: int = -1, end: int | None = None) -> Fit:
        """Refine a warp through a slice of the sizes: the finest alone, unless told."""
        pyramids = self.reference.pyramid(reference)[first:end], self.distorted.pyramid(distorted)[first:end]
        for ours, theirs in zip(*pyramids, strict=True):
            warp = refined(ours, theirs, warp)
        return Fit(matches([ours], theirs, warp)[0], warp, reference, distorted)

    def matches(self, distorted: int, warp: np.ndarray) -> np.ndarray:
        """Of one distorted thumbnail with each of the reference's."""
        return np.array(matches(self.reference.thumbnails, self.distorted.thumbnails[distorted], warp))

    def delay_seconds(self, fit: Fit) -> float:
        return self.distorted.seconds[fit.distorted] - self.reference.seconds[fit.reference]

    def _merit(self, fit: Fit) -> float:
        zoom_pixels = (
            np.abs(np.ptp(fit.warp, axis=1) - np.ptp(self._start.warp, axis=1)) * self._common_size[::-1]
        ).max()
        return fit.match - _COST_OF_A_SECOND * abs(self.delay_seconds(fit)) - _COST_OF_A_ZOOM * min(zoom_pixels, 1)
