"""Dropping the repeats that a telecine leaves once its fields are matched: one frame in five.

FFmpeg's `decimate` drops one in every five whatever it finds, and none from a last, short cycle. That loses or doubles
a film frame at an edit and at either end, and encoders differ in just those places. So there the partner decides.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, combinations, pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from deepvque.video.align.fields.combs import luma_of
from deepvque.video.align.fields.deinterlacing import RATE_FACTORS, Conversion, convert
from deepvque.video.frame import Frame

_CYCLE_FIELDS, _CYCLE_PICTURES = 10, 4
_BLOCK = 8  # samples a side; the block that changes most tells a small movement from noise
_STILL_CHANGE = 0.5  # 8-bit levels
_REPEAT_SHARE = 0.4  # of the other frames' change
_COMBED_ROUGHNESS = 1.5  # times that of the other frames
_CLEARLY_NEARER = 0.6  # of the usual choice's difference from the partner
_TIED = 1.25  # times the least difference


class Guide(NamedTuple):
    view: Callable[[Frame], np.ndarray]  # a thumbnail of one of these frames
    partner_views: Callable[[], list[np.ndarray]]  # those of the partner's frames around now, in order


@dataclass(frozen=True)
class _Matched:
    frame: Frame
    change: float  # from the frame before
    roughness: float  # from line to line
    is_soft: bool  # it follows a frame that is shown for three fields
    pauses_seconds: float  # the gaps in the timestamps so far


def drop_repeats(frames: Iterable[Frame], interval_seconds: float, guide: Guide | None) -> Iterator[Frame]:
    """The film's frames, evenly timed. `interval_seconds` is that of the stored ones."""
    film_interval = interval_seconds / RATE_FACTORS["telecine"]
    count, start, last, damaged = 0, None, None, False
    for cycle, following in pairwise(chain(_cycles(frames, interval_seconds), [[]])):
        kept = {place: cycle[place].frame for place in _usual_choice(cycle)}
        if guide and not (following and _is_regular(cycle)):
            after = following[_usual_choice(following)[0]].frame if following else None
            kept = _partners_choice(cycle, last, after, guide)
        start = cycle[0].frame.timestamp if start is None else start
        for place, matched in enumerate(cycle):
            damaged |= matched.frame.damaged
            if place in kept:
                timestamp = None if start is None else start + count * film_interval + matched.pauses_seconds
                last = replace(kept[place], timestamp=timestamp, duration=film_interval, damaged=damaged)
                count, damaged = count + 1, False
                yield last


def fields_between(earlier: Frame, later: Frame, interval_seconds: float) -> float:
    if earlier.timestamp is None or later.timestamp is None:
        return 2
    return 2 * (later.timestamp - earlier.timestamp) / interval_seconds


def _cycles(frames: Iterable[Frame], interval_seconds: float) -> Iterator[list[_Matched]]:
    """By fields, not frames: a soft telecine stores four frames in a cycle, and shows some for three fields."""
    cycle: list[_Matched] = []
    previous, previous_samples = None, np.empty(0)
    fields, pauses_seconds = 0, 0.0
    for frame in frames:
        step = round(fields_between(previous, frame, interval_seconds)) if previous else 2
        if step not in (2, 3):
            pauses_seconds += (step - 2) * interval_seconds / 2
        fields += 3 if step == 3 else 2
        luma = luma_of(frame)
        samples = luma.samples[:, : luma.width : 4 if luma.width > 4 * _BLOCK else 1] * np.float32(luma.gain)
        roughness = float(np.square(np.diff(samples, 2, axis=0)).mean())
        cycle.append(_Matched(frame, _change(samples, previous_samples), roughness, step == 3, pauses_seconds))
        previous, previous_samples = frame, samples
        if fields >= _CYCLE_FIELDS:
            yield cycle
            cycle, fields = [], fields - _CYCLE_FIELDS
    if cycle:
        yield cycle


def _change(samples: np.ndarray, previous: np.ndarray) -> float:
    if samples.shape != previous.shape:
        return math.inf
    rows, columns = (side // _BLOCK for side in samples.shape)
    difference = np.abs(samples - previous)[: rows * _BLOCK, : columns * _BLOCK]
    return float(difference.reshape(rows, _BLOCK, -1).mean(axis=1).reshape(rows, columns, _BLOCK).mean(axis=2).max())


def _usual_choice(cycle: list[_Matched]) -> list[int]:
    """The places that stay: all but the one that changes least, if there are five."""
    if any(matched.is_soft for matched in cycle) and not _repeats(cycle):
        return list(range(len(cycle)))
    by_change = sorted(range(len(cycle)), key=lambda place: cycle[place].change)
    return sorted(by_change[-_CYCLE_PICTURES:])


def _repeats(cycle: list[_Matched]) -> list[int]:
    changes = [matched.change for matched in cycle]
    return [place for place, change in enumerate(changes) if change <= _REPEAT_SHARE * median(changes)]


def _combed(cycle: list[_Matched]) -> list[int]:
    """Frames with a field whose other half was cut away."""
    usual = median(matched.roughness for matched in cycle)
    return [place for place, matched in enumerate(cycle) if matched.roughness > _COMBED_ROUGHNESS * usual]


def _is_regular(cycle: list[_Matched]) -> bool:
    if max(matched.change for matched in cycle) < _STILL_CHANGE:
        return True
    return len(_repeats(cycle)) == len(cycle) - _CYCLE_PICTURES and not _combed(cycle)


def _partners_choice(
    cycle: list[_Matched], before: Frame | None, after: Frame | None, guide: Guide
) -> dict[int, Frame]:
    """The frames, by their places, that the partner shows in a row between `before` and `after`."""
    partner = np.array(guide.partner_views())

    def differences(frame: Frame) -> np.ndarray:
        return np.square(partner - guide.view(frame)).mean(axis=1)

    frames = [matched.frame for matched in cycle]
    around = [before or frames[0], *frames, after or frames[-1]]
    for place in _combed(cycle):
        frames[place] = _mended(around[place : place + 3], differences)
    rows = [differences(frame) for frame in frames]
    first, last = ([differences(frame)] if frame else [] for frame in (before, after))
    spare = sorted({*_repeats(cycle), *_combed(cycle)})
    places = range(len(cycle))
    drops = [(), *combinations(places if len(cycle) > _CYCLE_PICTURES else spare, 1), *combinations(spare, 2)]
    choices = [_usual_choice(cycle), *([place for place in places if place not in drop] for drop in drops)]
    fits = [_fit(first + [rows[place] for place in choice] + last) for choice in choices]
    least = min(difference for difference, _ in fits)
    if after:
        best = 0 if _CLEARLY_NEARER * fits[0][0] <= least else fits.index(min(fits))
    else:  # a repeat at the very end fits either way, so the two are made to end together
        tied = [number for number, (difference, _) in enumerate(fits) if difference <= _TIED * least]
        best = min(tied, key=lambda number: fits[number][1])
    return {place: frames[place] for place in choices[best]}


def _mended(three: list[Frame], differences: Callable[[Frame], np.ndarray]) -> Frame:
    """The middle frame with its combs, or deinterlaced as FFmpeg's manual advises, if the partner shows that."""
    frame = three[1]
    fields = [list(convert(three, Conversion("single", top_first, "yadif"), 0))[1] for top_first in (True, False)]
    nearer = min(fields, key=lambda whole: differences(whole).min())
    return nearer if differences(nearer).min() < _CLEARLY_NEARER * differences(frame).min() else frame


def _fit(rows: list[np.ndarray]) -> tuple[float, int]:
    """The mean difference where these frames best match as many in a row, and how many the partner has after those."""
    starts = len(rows[0]) - len(rows) + 1 if rows else 0
    if starts < 1:
        return math.inf, 0
    means = np.mean([row[number : number + starts] for number, row in enumerate(rows)], axis=0)
    return float(means.min()), int(means[::-1].argmin())
