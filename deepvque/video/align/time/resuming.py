"""Going on from a later frame with the alignment that the first frames have shown."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from deepvque.video.align.time.pairing import MILLISECOND_ROUNDING, Pairing, allowed_drift
from deepvque.video.align.time.timeline import Entry, Timeline
from deepvque.video.frame import Place
from deepvque.video.read.seeking import FrameTable, frame_table

_SPARE = 1.02  # close rates drift apart by less


class Resumption(NamedTuple):
    """Where one input is read from, and what its timeline would hold there."""

    place: Place
    entry: Entry


class _Side(NamedTuple):
    table: FrameTable
    seconds: np.ndarray
    times: np.ndarray  # on the shared clock, before any shift

    @classmethod
    def of(cls, table: FrameTable, line: Timeline) -> "_Side":
        seconds = table.seconds(line.source, line.own_interval)
        return cls(table, seconds, np.arange(table.length) * line.interval if line.counts_frames else seconds)


class Resumer:
    """It takes the video in between to have played without a slip. The frames from there on must confirm that."""

    def __init__(self, head: Pairing, reference: _Side, distorted: _Side) -> None:
        self._head, self._reference, self._distorted = head, reference, distorted

    @classmethod
    def of(cls, head: Pairing, paths: tuple[Path, Path], last_number: int) -> "Resumer | None":
        """For reference frames up to that one. None unless both files tell their frames' numbers."""
        lines = head.timelines
        table = frame_table(paths[0], lines[0].source, lambda number, _: number >= last_number)
        if not table or table.length <= last_number:
            return None
        reference = _Side.of(table, lines[0])
        end = (reference.times[last_number] - lines[1].shift) * _SPARE

        def is_far_enough(number: int, seconds: float) -> bool:
            has_own_clock = lines[1].source.has_timestamps and not lines[1].counts_frames
            return bool((seconds if has_own_clock else number * lines[1].interval) >= end)

        table = frame_table(paths[1], lines[1].source, is_far_enough)
        return table and cls(head, reference, _Side.of(table, lines[1]))

    def at(self, number: int) -> tuple[Resumption, Resumption] | None:
        """From this reference frame, and the first distorted frame that is not shown before it."""
        reference, distorted = self._reference, self._distorted
        shift = self._shift_at(number)
        if shift is None:
            return None
        partner = int(np.searchsorted(distorted.times + shift, reference.times[number] - MILLISECOND_ROUNDING))
        if not 0 < partner < distorted.table.length:
            return None
        latest = self._head.latest[1]
        index = partner - (latest.number - latest.index)  # less any lead-in that was taken out
        return (
            Resumption(reference.table.place(number), Entry(number, number, float(reference.seconds[number]), 0.0)),
            Resumption(distorted.table.place(partner), Entry(partner, index, float(distorted.seconds[partner]), shift)),
        )

    def _shift_at(self, number: int) -> float | None:
        """Of the distorted video. None if keeping it in step would have ended on the way."""
        shift = self._head.timelines[1].shift
        if not self._head.is_in_step:
            return shift
        source, shown = self._head.latest
        due = self._reference.times[source.number : number + 1]
        later = self._distorted.times[shown.number :]
        if len(later) >= len(due):
            drifts = due - later[: len(due)]
            steps = np.diff(later[: len(due)], prepend=later[0] - shown.step)
            if (np.abs(np.diff(drifts, prepend=shift)) < allowed_drift(steps)).all():
                return float(drifts[-1])
        # Frames were dropped, and the others may still be on time.
        later = later[later + shift < due[-1]] + shift
        nearest = due[np.searchsorted(due, later - MILLISECOND_ROUNDING / 2)]
        return shift if (np.abs(nearest - later) < MILLISECOND_ROUNDING / 2).all() else None
