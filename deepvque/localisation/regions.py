"""The worst regions, found as the map streams by. Only their frames are kept, so length costs no memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from deepvque.features.extractor import Volume
from deepvque.localisation.grid import WindowGrid
from deepvque.localisation.shots import Shots
from deepvque.scoring.result import frames_text
from deepvque.video import FramePair
from deepvque.video.convert.primaries import to_rgb
from deepvque.video.geometry import crop_picture
from deepvque.video.options import Crop

LISTED = 6
_KEPT = LISTED + 4  # some may yet merge, or turn out to be of one shot
_PATCHES_IN_A_VOLUME = 4  # each costs a pass over the map, and weaker ones seldom make the list
_RIM = 1 / 3  # a patch ends this far up from the picture's median to its own peak
_SAME_STRENGTH = 2.5  # a patch continues an event whose peak is within this factor of its own
_LONGEST_GAP_FRAMES = 12  # about half a second, for which an event may fade and still go on
_LEAST_COMPARED_SIDE = 64  # in pixels; enough to take in the damage that a small window is only part of
_STANDS_OUT = 5  # times its picture's median: a defect of its own, and not more of what the whole shot has
_Block = tuple[slice, slice]  # rows and columns of cells


@dataclass(frozen=True)
class Peak:
    distortion: float
    frame: int
    time: float
    x: int
    y: int


@dataclass(frozen=True)
class Region:
    """A box in reference pixels around one event, from its first frame to its last, both included."""

    x: int
    y: int
    width: int
    height: int
    first_frame: int
    last_frame: int
    start_time: float
    end_time: float
    peak: Peak

    def where(self) -> str:
        return f"{self.width}x{self.height} at x {self.x}, y {self.y}"

    def when(self) -> str:
        return frames_text(self.first_frame, self.last_frame, self.start_time, self.end_time)


@dataclass(frozen=True)
class Snapshot:
    """An event at its worst."""

    pair: FramePair
    cells: np.ndarray
    patch: Crop  # the part of the event's box that is damaged just then
    row: int
    column: int


class _FrameTime(NamedTuple):
    frame: int
    seconds: float


@dataclass(eq=False)
class _Event:
    block: _Block  # around all its patches
    latest: _Block
    first: _FrameTime
    last: _FrameTime
    strength: float = 0.0
    peak_frame: int = 0
    stands_out: bool = False
    snapshot: Snapshot | None = None  # while it is among the worst


class RegionFinder:
    def __init__(self, grid: WindowGrid, shots: Shots) -> None:
        self._grid = grid
        self._shots = shots
        self._going_on: list[_Event] = []
        self._worst: list[_Event] = []
        self._strongest_dropped = 0.0
        self._strongest_dropped_repeat = 0.0

    def add(self, volume: Volume, cells: np.ndarray) -> None:
        first = _FrameTime(volume[0].index, volume[0].seconds)
        last = _FrameTime(volume[-1].index, volume[-1].seconds)
        self._going_on = [event for event in self._going_on if self._reaches(event, first.frame)]
        for block, row, column in _patches(cells):
            strength = float(cells[row, column])
            event = self._continued_event(block, strength)
            if event is None:
                event = _Event(block, block, first, last)
                self._going_on.append(event)
            event.latest = _joined(event.latest, block) if event.last == last else block
            event.block = _joined(event.block, block)
            event.last = last
            if strength > event.strength:
                event.strength = strength
                event.peak_frame = last.frame
                event.stands_out = strength > _STANDS_OUT * float(np.median(cells))
                if self._rank(event):
                    pair = self._most_changed(volume, row, column)
                    event.peak_frame = pair.index
                    event.snapshot = Snapshot(pair, cells, self._grid.area(*block), row, column)

    def worst(self) -> list[tuple[Region, Snapshot]]:
        """The worst comes first. Where there are several shots, none is repeated."""
        if self._shots.last_certain_start:
            repeats, least = self._repeats(self._shots.start_of), self._strongest_dropped
        else:
            repeats, least = [], max(self._strongest_dropped, self._strongest_dropped_repeat)
        certain = [event for event in self._worst if event not in repeats and event.strength >= least][:LISTED]
        return [(self._region(event, event.snapshot), event.snapshot) for event in certain if event.snapshot]

    def _reaches(self, event: _Event, frame: int) -> bool:
        """How a shot looks ends with it, or one event would take in the worst of every shot. A defect may go on."""
        is_same_shot = self._shots.start_of(frame) <= event.first.frame
        return frame - event.last.frame <= _LONGEST_GAP_FRAMES and (is_same_shot or event.stands_out)

    def _repeats(self, start_of: Callable[[int], int]) -> list[_Event]:
        """Those that only show again how a shot looks, which a stronger one has shown."""
        starts = [start_of(event.peak_frame) for event in self._worst]
        return [event for at, event in enumerate(self._worst) if starts[at] in starts[:at] and not event.stands_out]

    def _continued_event(self, block: _Block, strength: float) -> _Event | None:
        """If a patch continues several, the strongest takes in the others."""
        continued = [
            event
            for event in self._going_on
            if _touch(block, event.latest) and 1 / _SAME_STRENGTH < strength / event.strength < _SAME_STRENGTH
        ]
        if not continued:
            return None
        strongest = max(continued, key=lambda event: event.strength)
        for other in continued:
            if other is not strongest:
                self._absorb(strongest, other)
        return strongest

    def _absorb(self, event: _Event, weaker: _Event) -> None:
        event.block = _joined(event.block, weaker.block)
        event.first = min(event.first, weaker.first)
        self._going_on.remove(weaker)
        if weaker in self._worst:
            self._worst.remove(weaker)

    def _rank(self, event: _Event) -> bool:
        """Whether it is now among the worst. One that it displaces lets go of its frames."""
        if event not in self._worst:
            self._worst.append(event)
        self._worst.sort(key=lambda event: -event.strength)
        if len(self._worst) > _KEPT:
            has_cuts = self._shots.start_of(event.last.frame) > 0
            repeats = self._repeats(self._shots.start_of) if has_cuts else []
            is_repeat = bool(repeats) or self._worst[-1] in self._repeats(self._shots.certain_start_of)
            dropped = (repeats or self._worst)[-1]
            self._worst.remove(dropped)
            dropped.snapshot = None
            if is_repeat:
                self._strongest_dropped_repeat = max(self._strongest_dropped_repeat, dropped.strength)
            else:
                self._strongest_dropped = max(self._strongest_dropped, dropped.strength)
        return event in self._worst

    def _most_changed(self, volume: Volume, row: int, column: int) -> FramePair:
        """A volume's frames share one map, and the damage may be in only one of them."""
        side = max(self._grid.x.window, _LEAST_COMPARED_SIDE)
        area = self._grid.around(row, column, side, side)

        def change(pair: FramePair) -> float:
            reference, distorted = (to_rgb(crop_picture(each, area)) for each in (pair.reference, pair.distorted))
            return float(np.square(reference - distorted).sum())

        return max(volume, key=change)

    def _region(self, event: _Event, worst: Snapshot) -> Region:
        x, y = self._grid.x, self._grid.y
        area = self._grid.area(*event.block)
        place = int(x.coordinates[worst.column]), int(y.coordinates[worst.row])
        return Region(
            x=area.left + x.origin,
            y=area.top + y.origin,
            width=area.width,
            height=area.height,
            first_frame=int(event.first.frame),
            last_frame=int(event.last.frame),
            start_time=event.first.seconds,
            end_time=event.last.seconds,
            peak=Peak(event.strength, worst.pair.index, worst.pair.seconds, *place),
        )


def snapshot_of(pair: FramePair, cells: np.ndarray, grid: WindowGrid) -> Snapshot:
    """At the top of its map."""
    everywhere = (slice(0, cells.shape[0]), slice(0, cells.shape[1])), cells.shape[0] // 2, cells.shape[1] // 2
    block, row, column = next(_patches(cells), everywhere)
    return Snapshot(pair, cells, grid.area(*block), row, column)


def _patches(cells: np.ndarray) -> Iterator[tuple[_Block, int, int]]:
    """The highest separate hills of one volume's map: the block around each, and its top."""
    unclaimed = cells.copy()
    ground = float(np.median(cells))
    blocks: list[_Block] = []
    for _ in range(_PATCHES_IN_A_VOLUME):
        row, column = divmod(int(unclaimed.argmax()), cells.shape[1])
        top = unclaimed[row, column]
        if top <= 0 or top < ground:
            return
        labels, _ = ndimage.label(cells >= min(ground + _RIM * (top - ground), top), np.ones((3, 3)))
        hill = labels == labels[row, column]
        (block,) = ndimage.find_objects(hill.view(np.uint8))
        # A hill that reaches a higher one is only its foot.
        if not any(_touch(block, other) for other in blocks):
            blocks.append(block)
            unclaimed[block] = 0
            yield block, row, column
        unclaimed[hill] = 0


def _touch(one: _Block, other: _Block) -> bool:
    return all(a.start <= b.stop and b.start <= a.stop for a, b in zip(one, other, strict=True))


def _joined(one: _Block, other: _Block) -> _Block:
    rows, columns = (slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(one, other, strict=True))
    return rows, columns
