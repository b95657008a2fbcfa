"""What lies outside the picture that both inputs share: black bars, padding, and lines that were lost."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import product

import numpy as np

from deepvque.video.align.space.framing import REACH_PIXELS, Framing, Sides, Size
from deepvque.video.convert.normalise import Normaliser
from deepvque.video.frame import Frame
from deepvque.video.geometry import Shape, area_of_plane, scale_plane, scale_planes, storable, subsampling
from deepvque.video.options import Crop
from deepvque.video.picture import MIN_SIDE, Picture, Plane

_BLACK_LEVEL = 16.0
_MIDDLE_LEVEL = 128.0
_BLACK_BY_PLANE = _BLACK_LEVEL, _MIDDLE_LEVEL, _MIDDLE_LEVEL

# Finding bars.
_FRAMES_SEARCHED = 5  # spread out, so that a dark moment does not pass for bars
_BRIGHTEST_BAR_LEVEL = 24  # a codec's noise adds a little to black
_MOST_LIT_SHARE = 0.15  # of the bars: subtitles and a logo cover less
_DARK_LINE_SHARE = 0.02  # so much is lit even of a line of a dark picture
_FULL_LINE_SHARE = 0.6  # more than a subtitle covers of a line
_BLEEDING_LINES = 2  # beside the picture, after scaling and coding

# Judging what is left out.
_QUIET_LEVELS = 6  # a codec's noise in an empty area
# Beside the picture, scaling and ringing add this share of the contrast there; it halves every few lines.
_BLEED_SHARE = 0.5
_BLEED_HALVING_LINES = 4
_EDGE_LINES = 4  # whose contrast bleeds
_INNER_LINES = 16  # that show how rough the picture is
_SEAM_LINES = 2  # over which coding and scaling spread a seam
_SEAM_RATIO = 2.5  # times the usual step from line to line: one that the picture itself would not make
_SEAM_LEVELS = 2  # on top of that, for a flat picture

_MOST_IGNORED_SHARE = 1 / 3  # at each side, so that some picture is left to align in time

# So much of a lost line is changed, by a level for each so many lines of the picture: a few tenths of a point.
_MARK_SHARE = 1 / 8
_LINES_A_MARK_LEVEL = 400
_PLAIN_ERROR_LEVELS = 1  # lines that differ by so much already need no mark


class Bars:
    """The share of each row and column of some frames that is lit. Without frames there are no bars."""

    def __init__(self, lumas: Iterable[Plane], shape: Shape) -> None:
        self._shape = shape
        self._rows = np.zeros(shape.height)
        self._columns = np.zeros(shape.width)
        for count, luma in enumerate(lumas, 1):
            lit = luma.levels() > _BRIGHTEST_BAR_LEVEL
            self._rows += (lit.mean(axis=1) - self._rows) / count
            self._columns += (lit.mean(axis=0) - self._columns) / count

    @classmethod
    def of(cls, video: Normaliser, frame_at: Callable[[int], Frame], numbers: range) -> "Bars":
        """In a few of these frames. A crop by the user rules bars out."""
        if video.crop:
            return cls([], video.cropped_shape)
        chosen = np.unique(np.linspace(numbers[0], numbers[-1], _FRAMES_SEARCHED).astype(int))
        return cls((video.picture(frame_at(number)).y for number in chosen), video.cropped_shape)

    @property
    def plain_crop(self) -> Crop | None:
        """What lies between two plain bars, whatever its shape."""
        crop = self._lit_area(_FULL_LINE_SHARE)
        least, most = sorted((self._shape.width - crop.width, self._shape.height - crop.height))
        has_two_bars = least == 0 and most > REACH_PIXELS  # thinner ones are found as a crop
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
        for area in map(self._lit_area, (_DARK_LINE_SHARE, _FULL_LINE_SHARE)):
            misfit_lines = max(abs(target.width - area.width), abs(target.height - area.height))
            if unscaled and misfit_lines <= 2 * _BLEEDING_LINES:
                likely += unscaled
            elif area.width == shape.width or area.height == shape.height:
                likely.insert(0, area)
            else:  # bars on all four sides, or a title on black
                unlikely.append(area)
        return [*likely, largest, *unscaled, *unlikely]

    def _window(self, width: int, height: int) -> Crop:
        return Crop(width, height, _window_start(self._columns, width), _window_start(self._rows, height))

    def _lit_area(self, share: float) -> Crop:
        left, width = _lit_extent(self._columns, share)
        top, height = _lit_extent(self._rows, share)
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
    before = lit[: max(start - _BLEEDING_LINES, 0)]
    after = lit[start + length + _BLEEDING_LINES :]
    outside = np.concatenate([before, after])
    if not outside.size:
        outside = np.delete(lit, np.s_[start : start + length])
    return not outside.size or outside.mean() <= _MOST_LIT_SHARE


def put_back(picture: Picture, framing: Framing) -> Picture:
    """The distorted picture on the reference's grid. Its edges repeat over what it lost."""
    lost = framing.lost
    target = framing.target
    was_shifted = bool(lost.top or lost.bottom), bool(lost.left or lost.right)
    picture = reframed(picture, framing.source, was_shifted, framing.chroma_rounding)
    picture = picture.with_planes(scale_planes(picture.planes, (target.width, target.height)))
    area = Crop(*framing.reference_size, -target.left, -target.top)
    return reframed(picture, area, was_shifted, framing.chroma_rounding, gap=int(max(framing.smudged)))


def with_fitting_chroma(framing: Framing, reference: Picture, distorted: Picture) -> Framing:
    """Tools that move subsampled chroma by an odd number of pixels may interpolate it, or round either way."""

    def error(candidate: Framing) -> float:
        planes = zip(reference.planes[1:], put_back(distorted, candidate).planes[1:], strict=True)
        differences = (scale_plane(ours, each.width, each.height).levels() - each.levels() for ours, each in planes)
        return sum(float(np.abs(difference).mean()) for difference in differences)

    rows = (0, -1, 1) if framing.source.top % 2 or framing.target.top % 2 else (0,)
    columns = (0, -1, 1) if framing.source.left % 2 or framing.target.left % 2 else (0,)
    return min((framing._replace(chroma_rounding=rounding) for rounding in product(rows, columns)), key=error)


def reframed(
    picture: Picture,
    area: Crop,
    may_be_picture: tuple[bool, bool] = (False, False),
    rounding: tuple[int, int] = (0, 0),
    gap: int = 0,
) -> Picture:
    """This area of the picture, whose edges repeat where it reaches outside.

    Whatever is left out, and is neither black nor a repeat of the edge, is folded onto the picture, `gap` pixels
    in from its edge, and so counts as damage. `may_be_picture` says, for rows and columns, that a shift may have
    brought more scenery into view.
    """
    if area == (picture.width, picture.height, 0, 0):
        return picture
    planes = []
    for plane, black in zip(picture.planes, _BLACK_BY_PLANE, strict=True):
        across, down = subsampling(plane, picture.y)
        samples = plane.samples[:, : plane.width].copy()
        # Each side as lines that run inwards, with the number of them that are left out.
        for lines, count, step, may_be_scenery in (
            (samples.T, area.left // across, across, may_be_picture[1]),
            (samples.T[::-1], (picture.width - area.left - area.width) // across, across, may_be_picture[1]),
            (samples, area.top // down, down, may_be_picture[0]),
            (samples[::-1], (picture.height - area.top - area.height) // down, down, may_be_picture[0]),
        ):
            if count > 0:
                _fold(lines, count, math.ceil(gap / step), plane, black, may_be_picture=may_be_scenery)
        planes.append(area_of_plane(replace(plane, samples=samples), area, picture.y, rounding))
    return picture.with_planes(planes)


def _fold(lines: np.ndarray, count: int, gap: int, plane: Plane, black: float, *, may_be_picture: bool) -> None:
    """Add what the first `count` lines hold to their mirror image, in place."""
    extremes = _levels(np.array([[lines[:count].min(), lines[:count].max()]]), plane)
    if np.abs(extremes - black).max() <= _QUIET_LEVELS:
        return
    levels = _levels(lines[: count + _INNER_LINES], plane)
    if black == _BLACK_LEVEL:
        levels = np.maximum(levels, black)  # darker shows the same
    outer = levels[:count][::-1]
    inner = levels[count:]
    if may_be_picture and _is_seamless(outer, inner):
        return
    inner = inner[:_EDGE_LINES]
    distances = np.arange(count, dtype=np.float32)[:, None]
    bleed = _BLEED_SHARE * 0.5 ** (distances / _BLEED_HALVING_LINES)
    on_black = np.abs(outer - black) - bleed * np.abs(inner - black).max(axis=0)
    on_edge = np.abs(outer - inner[0]) - bleed * np.ptp(inner, axis=0)
    excesses = [np.maximum(each - _QUIET_LEVELS, 0) for each in (on_black, on_edge)]
    excess = min(excesses, key=lambda each: float(np.square(each).sum()))
    kept = lines[min(count + gap, len(lines) - 1) :]
    for start in range(0, count, len(kept)):
        part = excess[start : start + len(kept)]
        changed = _levels(kept[: len(part)], plane)
        # Towards the middle of the range, where there is room.
        changed += part if changed.mean() < _MIDDLE_LEVEL else -part
        kept[: len(part)] = _samples(changed, plane)


def _is_seamless(outer: np.ndarray, inner: np.ndarray) -> bool:
    outer_steps = np.abs(np.diff(outer, axis=0, prepend=inner[:1])).mean(axis=1)
    usual_step = np.abs(np.diff(inner, axis=0)).mean()
    return max(outer_steps[:_SEAM_LINES].max(), outer_steps.mean()) <= _SEAM_RATIO * usual_step + _SEAM_LEVELS


def with_lost_picture(reference: Picture, distorted: Picture, framing: Framing) -> Picture:
    """Fill lost and smudged lines with the reference's, as damaged as those beside them, and never quite equal."""
    lost = Sides(*map(max, framing.lost, framing.smudged))
    if not any(lost):
        return distorted
    mark_levels = math.ceil(min(distorted.width, distorted.height) / _LINES_A_MARK_LEVEL)
    planes = []
    for ours, theirs in zip(reference.planes, distorted.planes, strict=True):
        ours = scale_plane(ours, theirs.width, theirs.height)
        across, down = subsampling(theirs, distorted.y)
        wanted = ours.samples[:, : ours.width]
        samples = theirs.samples[:, : theirs.width].copy()
        for amount, step, wanted_lines, lines in (
            (lost.top, down, wanted, samples),
            (lost.bottom, down, wanted[::-1], samples[::-1]),
            (lost.left, across, wanted.T, samples.T),
            (lost.right, across, wanted.T[::-1], samples.T[::-1]),
        ):
            count = min(math.ceil(amount / step), len(lines) // 2)
            if not count:
                continue
            errors = _levels(lines[count : 2 * count], theirs) - _levels(wanted_lines[count : 2 * count], ours)
            filled = _levels(wanted_lines[:count], ours) + errors[::-1]
            if theirs is distorted.y and np.abs(errors).mean() < _PLAIN_ERROR_LEVELS:
                mark = filled[0, : math.ceil(_MARK_SHARE * filled.shape[1])]
                mark += np.where(mark < _MIDDLE_LEVEL, mark_levels, -mark_levels)
            lines[:count] = _samples(filled, theirs)
        planes.append(replace(theirs, samples=samples))
    return distorted.with_planes(planes)


def undisturbed_area(size: Size, framings: Iterable[Framing]) -> Crop:
    """The part of the scored picture in which no line was lost, and onto which no bar or padding is folded."""
    margins = np.zeros(4)
    for framing in framings:
        zooms = np.repeat((framing.rows.zoom, framing.columns.zoom), 2)
        folded = np.multiply(framing.added, zooms) + max(framing.smudged)
        margins = np.maximum(margins, np.maximum(framing.lost, folded))
    width, height = size
    most = _MOST_IGNORED_SHARE * np.array([height, height, width, width])
    top, bottom, left, right = map(math.ceil, np.minimum(margins, most))
    return Crop(width - left - right, height - top - bottom, left, top)


def _levels(samples: np.ndarray, plane: Plane) -> np.ndarray:
    return replace(plane, samples=samples, width=samples.shape[1]).levels()


def _samples(levels: np.ndarray, plane: Plane) -> np.ndarray:
    return storable((levels - plane.offset) / plane.gain, plane.samples.dtype)
