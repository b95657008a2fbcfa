"""Deciding from an excerpt of both videos whether the distorted picture was moved, cropped or padded.

In a pan, another moment looks like another place. So every hypothesis may choose its own reference frames, and
a shift must explain several distorted frames clearly better than any moment does without it.
"""

import statistics

import numpy as np

from deepvque.video.align.space.framing import Framing
from deepvque.video.align.space.quick_check import TINY
from deepvque.video.align.space.registration import Excerpt, Registration, SampleGrid, WarpFit, matches

_WITNESSES = 3  # distorted frames from the start, the middle and the end of what the excerpts share
_LEAST_SHARED_TIME = 0.2  # of the shorter excerpt: an offset of a second leaves a third
_RATE_ERROR = 0.25  # 24 fps may be labelled 30, and be paired by order
_MIXED_FRAMES = 3  # on either side of the best one, which a denoiser or an encoder may have mixed in
_LEAST_MATCH = 0.45  # unrelated pictures reach 0.3
_PLAIN_MATCH = 0.7  # enough to trust one pair of frames
# With four edges free, another stretch of the same shot reaches 0.65, or 0.94 if it may be both cropped and padded.
_LEAST_MATCH_OF_A_ZOOM = 0.75
_LEAST_MATCH_OF_BOTH = 0.97
_WILDEST_ZOOM = 2  # a fit of unrelated pictures may run away
_MOST_ROUNDING_PIXELS = 0.7  # from the fit to whole pixels; noise alone moves a fit by less
# Scalers that pick or misplace samples move a picture by up to half a pixel of each size.
_LEAST_REFERENCE_PIXELS = 0.75
_LEAST_DISTORTED_PIXELS = 0.45
_FAST_SCALER_COLUMNS = 2  # FFmpeg's fast_bilinear leaves these out of both widths, which moves the right edge
# Between witnesses, in pixels of the smaller picture and as a share of the move: skipped blocks lag behind motion.
_DISAGREEMENT_PIXELS = 0.5
_DISAGREEMENT_SHARE = 0.1
_STRAY_WITNESS_RATIO = 2  # one may have been fitted to its counterpart's neighbour
# Of the detail left unexplained. Blur and redrawn outlines make a subject larger, which looks a little like a zoom.
_CLEARLY_LESS = 0.85
_CLEARLY_LESS_FOR_A_ZOOM = 0.7
_ROUNDING_NOISE = 0.002  # of the detail: under this, a periodic picture fits equally well at each period
_TILES_A_SIDE = 4  # a subject that moved covers only some
_MOST_DISSENT = 0.15  # what tiles lose by the move, against what the others gain


class Proof:
    """`start` is what the sizes suggest. With `must_fit` it is only a guess, and no likelier than its neighbours."""

    def __init__(self, reference: Excerpt, distorted: Excerpt, start: Framing, *, must_fit: bool) -> None:
        self._start = start
        self._must_fit = must_fit
        self._frames = Registration(reference, distorted, start)
        self._best = self._frames.best_fit()

    @property
    def best_pair(self) -> tuple[int, int]:
        """The frames of the reference and of the distorted video that match best."""
        best = self._best
        return self._frames.reference.numbers[best.reference], self._frames.distorted.numbers[best.distorted]

    @property
    def is_plainly_in_place(self) -> bool:
        return self._best.match >= _PLAIN_MATCH and self._is_in_place(self._best.warp)

    def verdict(self) -> Framing | None:
        """None if these frames do not settle it."""
        warp = self._best.warp
        start = self._start
        zooms = np.diff(warp) / np.diff(start.warp)
        if self._best.match < _LEAST_MATCH or zooms.max() > _WILDEST_ZOOM or zooms.min() < 1 / _WILDEST_ZOOM:
            return None
        found = start.rounded_to(warp)
        if not self._must_fit and (self._is_in_place(warp) or found == start):
            return start
        fits = self._witnesses() if start.reaches(found) else []
        if not fits:
            return None
        if self._must_fit:
            return found if self._agree(fits, warp) else None
        moved = np.array([self._unexplained(fit, found, fit.reference, found.warp) for fit in fits])
        in_place = np.array([self._unexplained_in_place(fit, found) for fit in fits])
        if moved.sum() >= in_place.sum():
            return start
        most = _CLEARLY_LESS if self._is_shift(found) else _CLEARLY_LESS_FOR_A_ZOOM
        is_proven = _is_clearly_less(moved, in_place, most) and self._agree(fits, warp)
        return found if is_proven and self._is_like_a_filter(found) else None

    def _is_shift(self, found: Framing) -> bool:
        return (found.rows.zoom, found.columns.zoom) == (self._start.rows.zoom, self._start.columns.zoom)

    def _is_like_a_filter(self, found: Framing) -> bool:
        """A camera or a subject moves by any amount. Filters move whole pixels, and seldom both crop and pad."""
        if min(found.distance_to(self._best.warp)) > _MOST_ROUNDING_PIXELS:
            return False
        if self._is_shift(found):
            return True
        is_both = any(found.lost) and any(found.added)
        return self._best.match >= (_LEAST_MATCH_OF_BOTH if is_both else _LEAST_MATCH_OF_A_ZOOM)

    def _witnesses(self) -> list[WarpFit]:
        """Fits of frames that lie far apart, at about the best pair's delay. Empty if that leaves too little shared."""
        ours = self._frames.reference.seconds
        theirs = self._frames.distorted.seconds
        expected = theirs - self._frames.delay_seconds(self._best)
        interval = np.ptp(ours) / (len(ours) - 1) if len(ours) > 1 else np.inf  # a picture stays
        shared = np.flatnonzero((expected > ours[0] - interval) & (expected < ours[-1] + interval))
        if np.ptp(theirs[shared]) < _LEAST_SHARED_TIME * min(np.ptp(ours), np.ptp(theirs)):
            return []

        def counterpart(distorted: int) -> tuple[float, int, int]:
            """Its best match at about the expected time, that reference frame, and the distorted frame again."""
            errors = np.abs(ours - expected[distorted])
            slack = _MIXED_FRAMES * interval + _RATE_ERROR * abs(theirs[distorted] - theirs[self._best.distorted])
            is_near = errors <= errors.min() + slack
            found = np.where(is_near, self._frames.thumbnail_matches(distorted, self._best.warp), -1)
            return found.max(), int(found.argmax()), distorted

        fits = []
        for part in np.array_split(shared, min(_WITNESSES, len(shared))):
            _, reference, distorted = max(map(counterpart, part.tolist()))
            fits.append(self._close_fit(reference, distorted))
        return fits

    def _close_fit(self, reference: int, distorted: int) -> WarpFit:
        """With the best of the reference frame and its neighbours."""
        nearby = self._around(reference)
        details = [self._frames.reference.finest(at) for at in nearby]
        found = matches(details, self._frames.distorted.finest(distorted), self._best.warp)
        return self._frames.fitted(nearby[np.argmax(found)], distorted, self._best.warp)

    def _around(self, reference: int) -> range:
        count = len(self._frames.reference.numbers)
        return range(max(reference - _MIXED_FRAMES, 0), min(reference + _MIXED_FRAMES + 1, count))

    def _unexplained_in_place(self, fit: WarpFit, found: Framing) -> np.ndarray:
        reference = int(self._frames.thumbnail_matches(fit.distorted, self._start.warp).argmax())
        return self._unexplained(fit, found, reference, self._start.warp)

    def _unexplained(self, fit: WarpFit, found: Framing, reference: int, warp: np.ndarray) -> np.ndarray:
        """By tile of the area that is shown whether or not the picture was moved."""
        references = [self._frames.reference.finest(at) for at in self._around(reference)]
        grid = SampleGrid(references[0].shape, found.warp, self._start.warp)
        seen = grid.of_distorted(self._frames.distorted.finest(fit.distorted), warp)
        return _unexplained_by_tile([grid.of_reference(detail) for detail in references], seen)

    def _is_in_place(self, warp: np.ndarray) -> bool:
        start = self._start
        if any(start.added):  # scaled bars may end within a pixel
            return False
        stretch = _FAST_SCALER_COLUMNS * (1 / start.distorted_size[0] - 1 / start.reference_size[0])
        by_a_fast_scaler = warp + np.array([[0, 0], [0, stretch]])
        distances = start.distance_to(warp), start.distance_to(by_a_fast_scaler)
        return any(ours < _LEAST_REFERENCE_PIXELS or theirs < _LEAST_DISTORTED_PIXELS for ours, theirs in distances)

    def _agree(self, fits: list[WarpFit], warp: np.ndarray) -> bool:
        start = self._start
        spreads = [min(start.distance_to(start.warp + fit.warp - warp)) for fit in fits]
        allowed = _DISAGREEMENT_PIXELS + _DISAGREEMENT_SHARE * min(start.distance_to(warp))
        are_close = statistics.median(spreads) <= allowed and max(spreads) <= _STRAY_WITNESS_RATIO * allowed
        return are_close and min(fit.match for fit in fits) >= _LEAST_MATCH


def _is_clearly_less(moved: np.ndarray, in_place: np.ndarray, most: float) -> bool:
    """In every witness, and all over the picture. Both are (witnesses, rows, columns) of tiles."""
    ratios = (moved.sum(axis=(1, 2)) + _ROUNDING_NOISE) / (in_place.sum(axis=(1, 2)) + _ROUNDING_NOISE)
    gains = (in_place - moved).sum(axis=0)
    is_everywhere = -gains[gains < 0].sum() <= _MOST_DISSENT * gains[gains > 0].sum()
    return bool(is_everywhere and ratios.max() < 1 and ratios.mean() < most)


def _unexplained_by_tile(references: list[np.ndarray], seen: np.ndarray) -> np.ndarray:
    """The share of the detail that no mix of the references explains. Denoisers and encoders mix frames."""
    basis = np.stack([reference.ravel() for reference in references]).astype(float)
    weights = np.linalg.lstsq(np.einsum("ip,jp", basis, basis), np.einsum("ip,p", basis, seen.ravel()))[0]
    left = (seen - np.einsum("i,ip", weights, basis).reshape(seen.shape)) ** 2 / ((seen**2).sum() + TINY)
    for axis, length in enumerate(seen.shape):
        left = np.add.reduceat(left, np.arange(_TILES_A_SIDE) * length // _TILES_A_SIDE, axis)
    return left
