"""What lies outside the common picture: padding and bars that are left out, and picture that was lost."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from deepvque.video.align.space.placement import Placement, Sides
from deepvque.video.geometry import area_of_plane, scale_plane, scale_planes, storable, subsampling
from deepvque.video.options import Crop
from deepvque.video.picture import Picture, Plane

_BLACK = 16.0, 128.0, 128.0
_QUIET_LEVELS = 6  # a codec's noise in an empty area
# Beside the picture, scaling and ringing add this share of the contrast there; it halves every few lines.
_BLEED, _BLEED_HALVING_LINES = 0.5, 4
_EDGE_LINES = 4  # whose contrast bleeds
_INNER_LINES = 16  # that show how rough the picture is
_SEAM_LINES = 2  # over which coding and scaling spread a seam
_SEAM_RATIO, _SEAM_LEVELS = 2.5, 2  # a step from line to line that the picture itself would not make
# So much of a lost line is changed, by a level for each so many lines of the picture: a few tenths of a point.
_MARK_SHARE, _LINES_A_MARK_LEVEL = 1 / 8, 400


def placed(picture: Picture, placement: Placement) -> Picture:
    """The distorted picture on the reference's grid. Its edges repeat over what it lost."""
    lost, target, rounding = placement.lost, placement.target, placement.chroma_rounding
    was_shifted = bool(lost.top or lost.bottom), bool(lost.left or lost.right)
    picture = reframed(picture, placement.source, was_shifted, rounding)
    picture = picture.with_planes(scale_planes(picture.planes, (target.width, target.height)))
    area = Crop(*placement.reference_size, -target.left, -target.top)
    return reframed(picture, area, was_shifted, rounding, gap=int(max(placement.smudged)))


def with_fitting_chroma(placement: Placement, reference: Picture, distorted: Picture) -> Placement:
    """Tools that move subsampled chroma by an odd number of pixels may interpolate it, or round either way."""

    def error(candidate: Placement) -> float:
        planes = zip(reference.planes[1:], placed(distorted, candidate).planes[1:], strict=True)
        differences = (scale_plane(ours, each.width, each.height).levels() - each.levels() for ours, each in planes)
        return sum(float(np.abs(difference).mean()) for difference in differences)

    rows = (0, -1, 1) if placement.source.top % 2 or placement.target.top % 2 else (0,)
    columns = (0, -1, 1) if placement.source.left % 2 or placement.target.left % 2 else (0,)
    return min((placement._replace(chroma_rounding=rounding) for rounding in product(rows, columns)), key=error)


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
    for plane, black in zip(picture.planes, _BLACK, strict=True):
        across, down = subsampling(plane, picture.y)
        left, right = area.left // across, (picture.width - area.left - area.width) // across
        top, bottom = area.top // down, (picture.height - area.top - area.height) // down
        samples = plane.samples[:, : plane.width].copy()
        views = samples.T, samples.T[::-1], samples, samples[::-1]
        for view, count, axis in zip(views, (left, right, top, bottom), (1, 1, 0, 0), strict=True):
            gap_lines = math.ceil(gap / (down, across)[axis])
            if count > 0:
                _fold(view, count, gap_lines, plane, black, may_be_picture=may_be_picture[axis])
        planes.append(area_of_plane(replace(plane, samples=samples), area, picture.y, rounding))
    return picture.with_planes(planes)


def _fold(lines: np.ndarray, count: int, gap: int, plane: Plane, black: float, *, may_be_picture: bool) -> None:
    """Add what the first `count` lines hold to their mirror image, in place."""
    extremes = _levels(np.array([[lines[:count].min(), lines[:count].max()]]), plane)
    if np.abs(extremes - black).max() <= _QUIET_LEVELS:
        return
    levels = _levels(lines[: count + _INNER_LINES], plane)
    if black == _BLACK[0]:
        levels = np.maximum(levels, black)  # darker shows the same
    outer, inner = levels[:count][::-1], levels[count:]
    if may_be_picture and _is_seamless(outer, inner):
        return
    inner = inner[:_EDGE_LINES]
    distances = np.arange(count, dtype=np.float32)[:, None]
    bleed = _BLEED * 0.5 ** (distances / _BLEED_HALVING_LINES)
    on_black = np.abs(outer - black) - bleed * np.abs(inner - black).max(axis=0)
    on_edge = np.abs(outer - inner[0]) - bleed * np.ptp(inner, axis=0)
    excesses = [np.maximum(each - _QUIET_LEVELS, 0) for each in (on_black, on_edge)]
    excess = min(excesses, key=lambda each: float(np.square(each).sum()))
    kept = lines[min(count + gap, len(lines) - 1) :]
    for start in range(0, count, len(kept)):
        part = excess[start : start + len(kept)]
        changed = _levels(kept[: len(part)], plane)
        # Towards the middle of the range, where there is room.
        changed += part if changed.mean() < _BLACK[1] else -part
        kept[: len(part)] = _samples(changed, plane)


def _is_seamless(outer: np.ndarray, inner: np.ndarray) -> bool:
    outer_steps = np.abs(np.diff(outer, axis=0, prepend=inner[:1])).mean(axis=1)
    usual_step = np.abs(np.diff(inner, axis=0)).mean()
    return max(outer_steps[:_SEAM_LINES].max(), outer_steps.mean()) <= _SEAM_RATIO * usual_step + _SEAM_LEVELS


def with_lost_picture(reference: Picture, distorted: Picture, placement: Placement) -> Picture:
    """Fill lost and smudged lines with the reference's, as damaged as those beside them, and never quite equal."""
    lost = Sides(*map(max, placement.lost, placement.smudged))
    if not any(lost):
        return distorted
    mark_levels = math.ceil(min(distorted.width, distorted.height) / _LINES_A_MARK_LEVEL)
    planes = []
    for ours, theirs in zip(reference.planes, distorted.planes, strict=True):
        ours = scale_plane(ours, theirs.width, theirs.height)
        across, down = subsampling(theirs, distorted.y)
        wanted, samples = ours.samples[:, : ours.width], theirs.samples[:, : theirs.width].copy()
        for amount, step, wanted_lines, lines in (
            (lost.top, down, wanted, samples),
            (lost.bottom, down, wanted[::-1], samples[::-1]),
            (lost.left, across, wanted.T, samples.T),
            (lost.right, across, wanted.T[::-1], samples.T[::-1]),
        ):
            if count := min(math.ceil(amount / step), len(lines) // 2):
                errors = _levels(lines[count : 2 * count], theirs) - _levels(wanted_lines[count : 2 * count], ours)
                filled = _levels(wanted_lines[:count], ours) + errors[::-1]
                if theirs is distorted.y and np.abs(errors).mean() < 1:  # else it plainly differs already
                    mark = filled[0, : math.ceil(_MARK_SHARE * filled.shape[1])]
                    mark += np.where(mark < _BLACK[1], mark_levels, -mark_levels)
                lines[:count] = _samples(filled, theirs)
        planes.append(replace(theirs, samples=samples))
    return distorted.with_planes(planes)


def _levels(samples: np.ndarray, plane: Plane) -> np.ndarray:
    return replace(plane, samples=samples, width=samples.shape[1]).levels()


def _samples(levels: np.ndarray, plane: Plane) -> np.ndarray:
    return storable((levels - plane.offset) / plane.gain, plane.samples.dtype)
