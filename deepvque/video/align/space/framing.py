"""How the distorted picture was shifted, cropped or padded against the reference, in whole pixels.

A warp says the same in fractions. It is a (2, 2) array: the reference's top and bottom edges, then its left and right
ones, as shares of the distorted picture's height and width.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from deepvque.video.options import Crop

Size = tuple[int, int]  # width and height

REACH_PIXELS = 16  # of the smaller picture: what an encoder adds or removes to reach whole blocks
_SCALER_REACH_PIXELS = 2  # of the smaller picture, for bicubic
_MOST_LOST_SHARE = 0.26  # of a side; a small picture that lost more is another picture
# A rarer fault must fit better by so many pixels. In order: no fault; a shift, and a zoom, by whole pixels of the
# smaller picture; then by those of the larger one, which fit almost anything.
_COSTS_BY_RARITY = 0, 0.1, 0.2, 0.2, 0.3
_COST_OF_THE_RAREST = 0.5  # a zoom that crops one side and pads the other


class Span(NamedTuple):
    """Along one axis: this part of the distorted picture is scaled to that part of the reference.

    Either may reach outside its picture.
    """

    distorted_start: int
    distorted_end: int
    reference_start: int
    reference_end: int

    @property
    def zoom(self) -> float:
        """Reference pixels for each distorted one."""
        return (self.reference_end - self.reference_start) / (self.distorted_end - self.distorted_start)

    def in_distorted(self, position: float) -> float:
        return self.distorted_start + (position - self.reference_start) / self.zoom

    def in_reference(self, position: float) -> float:
        return self.reference_start + (position - self.distorted_start) * self.zoom


class Sides(NamedTuple):
    top: float
    bottom: float
    left: float
    right: float


class Framing(NamedTuple):
    """Which area of the distorted picture shows which area of the reference."""

    rows: Span
    columns: Span
    reference_size: Size
    distorted_size: Size
    chroma_rounding: tuple[int, int] = (0, 0)  # see `area_of_plane`

    @classmethod
    def of_area(cls, area: Crop, reference_size: Size, distorted_size: Size) -> "Framing":
        """This area of the distorted picture shows the whole reference."""
        rows = Span(area.top, area.top + area.height, 0, reference_size[1])
        columns = Span(area.left, area.left + area.width, 0, reference_size[0])
        return cls(rows, columns, reference_size, distorted_size)

    @classmethod
    def edge_to_edge(cls, reference_size: Size, distorted_size: Size) -> "Framing":
        return cls.of_area(Crop(*distorted_size, 0, 0), reference_size, distorted_size)

    @classmethod
    def of_shift(cls, right: int, down: int, reference_size: Size, distorted_size: Size) -> "Framing":
        """The shift is in pixels of the reference."""
        rows = Span(0, distorted_size[1], -down, reference_size[1] - down)
        columns = Span(0, distorted_size[0], -right, reference_size[0] - right)
        return cls(rows, columns, reference_size, distorted_size)

    @property
    def source(self) -> Crop:
        """The area of the distorted picture that is scaled."""
        left, top = self.columns.distorted_start, self.rows.distorted_start
        return Crop(self.columns.distorted_end - left, self.rows.distorted_end - top, left, top)

    @property
    def target(self) -> Crop:
        """Where that lands in the reference."""
        left, top = self.columns.reference_start, self.rows.reference_start
        return Crop(self.columns.reference_end - left, self.rows.reference_end - top, left, top)

    @property
    def warp(self) -> np.ndarray:
        edges = [(span.in_distorted(0) / theirs, span.in_distorted(ours) / theirs) for span, ours, theirs in self._axes]
        return np.array(edges)

    @property
    def lost(self) -> Sides:
        """Pixels of the reference that the distorted picture does not show."""
        ends = [(span.in_reference(0), ours - span.in_reference(theirs)) for span, ours, theirs in self._axes]
        return Sides(*np.maximum(ends, 0).round(3).ravel().tolist())

    @property
    def added(self) -> Sides:
        """Pixels of the distorted picture that lie outside the reference."""
        ends = [(span.in_distorted(0), theirs - span.in_distorted(ours)) for span, ours, theirs in self._axes]
        return Sides(*np.maximum(ends, 0).round(3).ravel().tolist())

    @property
    def smudged(self) -> Sides:
        """Pixels of the reference into which padding bled, because it was added before the picture was scaled."""
        amounts = []
        for span, ours, _ in self._axes:
            reach = 0 if span.zoom == 1 else math.ceil(_SCALER_REACH_PIXELS * max(span.zoom, 1))
            amounts += [reach if span.reference_start < 0 else 0, reach if span.reference_end > ours else 0]
        return Sides(*amounts)

    @property
    def _axes(self) -> Iterator[tuple[Span, int, int]]:
        """Each with the reference's length and the distorted picture's."""
        return zip((self.rows, self.columns), self.reference_size[::-1], self.distorted_size[::-1], strict=True)

    def distance_to(self, warp: np.ndarray) -> tuple[float, float]:
        """How far the warp moves the edge that it moves most, in the reference's pixels and in the distorted ones."""
        theirs = np.abs(warp - self.warp).max(axis=1) * self.distorted_size[::-1]
        return float((theirs * (self.rows.zoom, self.columns.zoom)).max()), float(theirs.max())

    @property
    def shape_keeping_warps(self) -> list[np.ndarray]:
        """Those within reach that are centred, and scale both axes as one of them is scaled now, or not at all."""
        zooms = np.array([self.rows.zoom, self.columns.zoom])
        centres = self.warp.mean(axis=1, keepdims=True)
        lengths = np.ptp(self.warp, axis=1)
        warps = [centres + np.outer(lengths * zooms / zoom, (-0.5, 0.5)) for zoom in (*zooms, 1)]
        return [warp for warp in warps if self._is_within_reach(warp)]

    def _is_within_reach(self, warp: np.ndarray) -> bool:
        return min(self.distance_to(warp)) <= REACH_PIXELS + 1  # scaling rounds

    def reaches(self, other: "Framing") -> bool:
        """Whether a fault of the kind that is searched for could turn this into the other."""
        lost_shares = np.reshape(other.lost, (2, 2)).sum(axis=1) / self.reference_size[::-1]
        is_near = self._is_within_reach(other.warp) or other._is_within_reach(self.warp)
        return is_near and lost_shares.max() <= _MOST_LOST_SHARE

    def rounded_to(self, warp: np.ndarray) -> "Framing":
        """The simplest change to whole pixels that comes close to the warp."""
        rows, columns = (_rounded(*axis, edges) for axis, edges in zip(self._axes, warp, strict=True))
        return self._replace(rows=rows, columns=columns)

    def __str__(self) -> str:
        if all(span.zoom == ours / theirs for span, ours, theirs in self._axes):
            right, down = -self.columns.in_reference(0), -self.rows.in_reference(0)
            moves = _pixels(right, "right" if right > 0 else "left"), _pixels(down, "down" if down > 0 else "up")
            return f"moved {' and '.join(filter(None, moves))}"
        faults = []
        for verb, sides in (("cropped", self.lost), ("padded", self.added)):
            amounts = [_pixels(amount, f"at the {side}") for side, amount in sides._asdict().items() if amount]
            if amounts:
                faults.append(f"{verb} by {', '.join(amounts)}")
        return " and ".join(faults)


def _pixels(amount: float, where: str) -> str:
    if not amount:
        return ""
    rounded = round(abs(amount), 1)
    return f"1 pixel {where}" if rounded == 1 else f"{rounded:g} pixels {where}"


def _rounded(start: Span, ours: int, theirs: int, edges: np.ndarray) -> Span:
    """The fault came after scaling, and is whole pixels of the distorted picture, or before, and is the reference's."""
    first, last = (edges * theirs).tolist()
    zoom = ours / (last - first)
    shift = round((first + last - start.distorted_start - start.distorted_end) / 2)
    after = [
        Span(start.distorted_start + shift, start.distorted_end + shift, 0, ours),
        Span(round(first), round(last), 0, ours),
    ]
    begin = -first * zoom
    end = (theirs - first) * zoom
    shift = round((begin + end - ours) / 2)
    before = [Span(0, theirs, shift, ours + shift), Span(0, theirs, round(begin), round(end))]
    spans = [start, *after, *before] if zoom >= 1 else [start, *before, *after]

    def cost(rank: int) -> float:
        span = spans[rank]
        top, bottom = span.in_distorted(0), span.in_distorted(ours)
        error_pixels = max(abs(top - first), abs(bottom - last)) * max(zoom, 1)
        ends_move_alike = (top - start.distorted_start) * (bottom - start.distorted_end) > 0
        is_rarest = span.zoom != start.zoom and ends_move_alike
        return error_pixels + _COSTS_BY_RARITY[rank] + (_COST_OF_THE_RAREST if is_rarest else 0)

    return spans[min(range(len(spans)), key=cost)]
