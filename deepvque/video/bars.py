"""Finding the black bars that explain why two pictures differ in shape."""

from collections.abc import Iterable

import numpy as np

from deepvque.video.geometry import Shape
from deepvque.video.options import Crop
from deepvque.video.picture import MIN_SIDE, Plane

_BRIGHTEST_BAR = 24  # black is 16, and a codec's noise adds a little
_MOST_LIT_SHARE = 0.15  # of the bars: subtitles and a logo cover less
_LIT_LINE_SHARES = 0.02, 0.6  # a line of a dark picture; and more than a subtitle covers of one
_BLEEDING_LINES = 2  # beside the picture, after scaling and coding


def crops_of_bars(lumas: Iterable[Plane], shape: Shape, target: Shape) -> list[Crop]:
    """The crops that give `shape` the shape of `target` by removing black, the likeliest first."""
    lit = np.mean([luma.levels() > _BRIGHTEST_BAR for luma in lumas], axis=0, dtype=np.float32)
    rows, columns = lit.mean(axis=1), lit.mean(axis=0)
    if not rows.any():
        return []
    crops = _candidates(rows, columns, shape, target)
    return [
        crop
        for crop in dict.fromkeys(crops)
        if min(crop.width, crop.height) >= MIN_SIDE
        and shape.cropped(crop).matches(target)
        and _are_bars(rows, crop.top, crop.height)
        and _are_bars(columns, crop.left, crop.width)
    ]


def _candidates(rows: np.ndarray, columns: np.ndarray, shape: Shape, target: Shape) -> list[Crop]:
    """`rows` and `columns` hold each line's share of lit pixels."""

    def window(width: int, height: int) -> Crop:
        return Crop(width, height, _window_start(columns, width), _window_start(rows, height))

    excess = shape.display_aspect / target.display_aspect
    largest = window(round(shape.width / max(excess, 1)), round(shape.height * min(excess, 1)))
    unscaled = [window(*target.size)] if target.width <= shape.width and target.height <= shape.height else []
    # A scaled picture's size was rounded, so the bars' own edges are more exact than its shape.
    likely, unlikely = [], []
    for share in _LIT_LINE_SHARES:
        (left, width), (top, height) = _lit_extent(columns, share), _lit_extent(rows, share)
        if unscaled and max(abs(target.width - width), abs(target.height - height)) <= 2 * _BLEEDING_LINES:
            likely += unscaled
        elif width == shape.width or height == shape.height:
            likely.insert(0, Crop(width, height, left, top))
        else:  # bars on all four sides, or a title on black
            unlikely.append(Crop(width, height, left, top))
    return [*likely, largest, *unscaled, *unlikely]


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
