"""Finding the black bars that explain why two pictures differ in shape."""

from collections.abc import Iterable

import numpy as np

from deepvque.video.align.space.placement import REACH
from deepvque.video.geometry import Shape
from deepvque.video.options import Crop
from deepvque.video.picture import MIN_SIDE, Plane

_BRIGHTEST_BAR = 24  # black is 16, and a codec's noise adds a little
_MOST_LIT_SHARE = 0.15  # of the bars: subtitles and a logo cover less
_LIT_LINE_SHARES = 0.02, 0.6  # a line of a dark picture; and more than a subtitle covers of one
_BLEEDING_LINES = 2  # beside the picture, after scaling and coding


class Bars:
    """The share of each row and column of some frames that is lit. Without frames there are no bars."""

    def __init__(self, lumas: Iterable[Plane], shape: Shape) -> None:
        self._shape = shape
        self._rows, self._columns = np.zeros(shape.height), np.zeros(shape.width)
        for count, luma in enumerate(lumas, 1):
            lit = luma.levels() > _BRIGHTEST_BAR
            self._rows += (lit.mean(axis=1) - self._rows) / count
            self._columns += (lit.mean(axis=0) - self._columns) / count

    @property
    def plain_crop(self) -> Crop | None:
        """What lies between two plain bars, whatever its shape."""
        crop = self._lit_area(_LIT_LINE_SHARES[1])
        least, most = sorted((self._shape.width - crop.width, self._shape.height - crop.height))
        has_two_bars = least == 0 and most > REACH  # thinner ones are found as a crop
        return crop if has_two_bars and self._removes_bars(crop) else None

    def crops_to(self, target: Shape) -> list[Crop]:
        """Those that give the target's shape by removing black, the likeliest first."""
        crops = dict.fromkeys(self._candidates(target))
        return [crop for crop in crops if self._removes_bars(crop) and self._shape.cropped(crop).matches(target)]

    def _candidates(self, target: Shape) -> list[Crop]:
        shape = self._shape
        excess = shape.display_aspect / target.display_aspect
        largest = self._window(round(shape.width / max(excess, 1)), round(shape.height * min(excess, 1)))
        unscaled = [self._window(*target.size)] if target.width <= shape.width and target.height <= shape.height else []
        # A scaled picture's size was rounded, so the bars' own edges are more exact than its shape.
        likely, unlikely = [], []
        for area in map(self._lit_area, _LIT_LINE_SHARES):
            if (
                unscaled
                and max(abs(target.width - area.width), abs(target.height - area.height)) <= 2 * _BLEEDING_LINES
            ):
                likely += unscaled
            elif area.width == shape.width or area.height == shape.height:
                likely.insert(0, area)
            else:  # bars on all four sides, or a title on black
                unlikely.append(area)
        return [*likely, largest, *unscaled, *unlikely]

    def _window(self, width: int, height: int) -> Crop:
        return Crop(width, height, _window_start(self._columns, width), _window_start(self._rows, height))

    def _lit_area(self, share: float) -> Crop:
        (left, width), (top, height) = _lit_extent(self._columns, share), _lit_extent(self._rows, share)
        return Crop(width, height, left, top)

    def _removes_bars(self, crop: Crop) -> bool:
        if not self._rows.any() or min(crop.width, crop.height) < MIN_SIDE:
            return False
        return _are_bars(self._rows, crop.top, crop.height) and _are_bars(self._columns, crop.left, crop.width)


def _lit_extent(lit: np.ndarray, share: float) -> tuple[int, int]:
    """The start and the length."""
    lines = np.flatnonzero(lit > share * lit.max())
    return (int(lines[0]), int(lines[-1] + 1 - lines[0])) if lines.size else (0, 0)


def _window_start(lit: np.ndarray, length: int) -> int:
    """Where a window of `length` lines holds the most light: in the centre, unless half a line is gained."""
    sums = np.concatenate([[0], np.cumsum(lit, dtype=float)])
    held = sums[length:] - sums[: len(sums) - length]
    centre = (len(lit) - length) // 2
    starts = centre // 2 * 2, centre, 0, int(held.argmax())  # FFmpeg pads by even numbers
    return next(start for start in starts if held[start] >= held.max() - lit.max() / 2)


def _are_bars(lit: np.ndarray, start: int, length: int) -> bool:
    before, after = lit[: max(start - _BLEEDING_LINES, 0)], lit[start + length + _BLEEDING_LINES :]
    outside = np.concatenate([before, after])
    if not outside.size:
        outside = np.delete(lit, np.s_[start : start + length])
    return not outside.size or outside.mean() <= _MOST_LIT_SHARE
