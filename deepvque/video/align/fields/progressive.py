"""Making progressive frames from interlaced or telecined ones, with FFmpeg's filters."""

import gc
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, combinations, pairwise
from statistics import median
from typing import NamedTuple

import av
import numpy as np
from av.filter import Graph

from deepvque.video.align.fields.signs import RATE_FACTORS, fields_between, luma_of
from deepvque.video.frame import Frame
from deepvque.video.geometry import plane_view, subsampling

FIELD_MATCHER = "fieldmatch"
_USUAL_FILTER = "bwdif"
# By name: the filter, and its options at single and at double rate.
DEINTERLACERS = {
    "bwdif": ("bwdif", "mode=send_frame", "mode=send_field"),
    "yadif": ("yadif", "mode=send_frame", "mode=send_field"),
    "yadif without its spatial check": ("yadif", "mode=send_frame_nospatial", "mode=send_field_nospatial"),
    "w3fdif": ("w3fdif", "mode=frame", "mode=field"),
    "estdif": ("estdif", "mode=frame", "mode=field"),
}
_YOUNG_GRAPH_FRAMES = 20  # after more, it may have grown old, and only a full collection finds it
_CHROMA_LAYOUTS = {(1, 1): "444", (2, 1): "422", (2, 2): "420", (1, 2): "440", (4, 1): "411", (4, 4): "410"}

# Finding a telecine's repeats.
_CYCLE_FIELDS = 10
_CYCLE_PICTURES = 4
_STEP_COLUMNS = 4  # combs and repeats show in any column, so most are skipped
_BLOCK_SAMPLES = 8  # a side; the block that changes most tells a small movement from noise
_STILL_LEVELS = 0.5  # under this change, any frame may be dropped
_REPEAT_SHARE = 0.4  # of the other frames' change: a repeat differs only by a codec's noise
_COMBED_ROUGHNESS = 1.5  # times that of the other frames, which show the same scene
_CLEARLY_NEARER = 0.6  # of the usual choice's difference from the partner; a smaller gain may be noise
_TIED_RATIO = 1.25  # times the least difference: so much is noise too


class Conversion(NamedTuple):
    kind: str  # a key of RATE_FACTORS
    top_first: bool
    method: str  # a key of DEINTERLACERS, or FIELD_MATCHER

    @classmethod
    def usual(cls, kind: str, top_first: bool) -> "Conversion":
        return cls(kind, top_first, FIELD_MATCHER if kind == "telecine" else _USUAL_FILTER)

    @property
    def rate_factor(self) -> float:
        return RATE_FACTORS[self.kind]

    def __str__(self) -> str:
        order = f"{'top' if self.top_first else 'bottom'} field first"
        if self.kind == "telecine":
            return f"telecine undone (fieldmatch, {order}, and the repeats dropped)"
        if self.method == FIELD_MATCHER:
            return f"fields matched into whole pictures (fieldmatch, {order})"
        return f"deinterlaced at {self.kind} rate ({self.method}, {order})"


def convert(
    frames: Iterable[Frame], conversion: Conversion, interval_seconds: float = 0, threads: int = 1
) -> Iterator[Frame]:
    """The progressive frames, a telecine's repeats among them.

    `interval_seconds` is that of the stored frames. At double rate it gives each second field its time.
    """
    graph = None
    count = 0
    try:
        for frame in frames:
            if graph and not graph.takes(frame):
                yield from graph.finish()
                graph = None
            graph = graph or _FilterChain(frame, conversion, interval_seconds, threads)
            count += 1
            yield from graph.push(frame)
        if graph:
            yield from graph.finish()
    finally:
        del graph
        gc.collect(generation=2 if count > _YOUNG_GRAPH_FRAMES else 1)  # PyAV's graphs are cyclic, and hold frames


class _FilterChain:
    """The filters for frames of one size and pixel format."""

    def __init__(self, like: Frame, conversion: Conversion, interval_seconds: float, threads: int) -> None:
        self._storage = _storage(like)
        self._outputs_a_frame = 2 if conversion.kind == "double" else 1
        self._interval_seconds = interval_seconds
        self._waiting: deque[Frame] = deque()  # the tags, time and alpha of each frame to come
        self._count = 0
        self._matches_fields = conversion.method == FIELD_MATCHER
        self._last: av.VideoFrame | None = None
        width, height, pix_fmt = self._storage
        self._graph = graph = Graph()
        graph.threads = (
            1 if conversion.method == "estdif" else threads
        )  # its result depends on how the picture is sliced
        source = graph.add("buffer", f"video_size={width}x{height}:pix_fmt={pix_fmt}:time_base=1/25:frame_rate=25")
        order = "tff" if conversion.top_first else "bff"
        if self._matches_fields:
            # It judges 8-bit pictures only, so it is given the frames to weave apart from those.
            both = graph.add("split")
            matcher = graph.add("fieldmatch", f"order={order}:ppsrc=1")
            source.link_to(both)
            both.link_to(matcher, 0, 0)
            both.link_to(matcher, 1, 1)
            nodes = [matcher]
        else:
            name, single, double = DEINTERLACERS[conversion.method]
            nodes = [source, graph.add(name, f"{double if conversion.kind == 'double' else single}:parity={order}")]
        graph.link_nodes(*nodes, graph.add("format", pix_fmt), graph.add("buffersink")).configure()

    def takes(self, frame: Frame) -> bool:
        return _storage(frame) == self._storage

    def push(self, frame: Frame) -> Iterator[Frame]:
        self._last = packed = av.VideoFrame(*self._storage)
        colours = _colour_count(frame)
        for index, target in enumerate(packed.planes):
            plane = frame.planes[index % colours]
            plane_view(target, plane.samples.dtype).samples[:, : plane.width] = plane.samples[:, : plane.width]
        packed.pts = self._count
        self._count += 1
        for field in range(self._outputs_a_frame):
            timestamp = None if frame.timestamp is None else frame.timestamp + field * self._interval_seconds / 2
            duration = frame.duration / self._outputs_a_frame
            self._waiting.append(replace(frame, planes=frame.planes[colours:], timestamp=timestamp, duration=duration))
        self._graph.push(packed)
        return self._pull()

    def finish(self) -> Iterator[Frame]:
        # With two inputs, fieldmatch drops the last frame at the end of the stream. A repeat brings it out.
        self._graph.push(self._last if self._matches_fields else None)
        return self._pull()

    def _pull(self) -> Iterator[Frame]:
        while self._waiting:
            try:
                packed = self._graph.vpull()
            except av.BlockingIOError:
                return
            hollow = self._waiting.popleft()
            dtype = np.uint8 if hollow.format.bits == 8 else np.uint16
            colours = tuple(plane_view(plane, dtype) for plane in packed.planes[: _colour_count(hollow)])
            yield replace(hollow, planes=colours + hollow.planes)


def _colour_count(frame: Frame) -> int:
    return 1 if frame.format.family == "grey" else 3


def _storage(frame: Frame) -> tuple[int, int, str]:
    """Width, height and pixel format. The filters treat planes alike, so RGB and grey pass as 4:4:4, without alpha."""
    luma, chroma = frame.planes[0], frame.planes[_colour_count(frame) - 1]
    layout = _CHROMA_LAYOUTS[subsampling(chroma, luma)]
    bits = frame.format.bits
    depth = "" if bits == 8 else f"{bits}le"
    return luma.width, luma.height, f"yuv{layout}p{depth}"


class PartnerGuide(NamedTuple):
    view: Callable[[Frame], np.ndarray]  # a thumbnail of one of these frames
    partner_views: Callable[[], list[np.ndarray]]  # those of the partner's frames around now, in order


class _CycleFrame(NamedTuple):
    frame: Frame
    change: float  # from the frame before
    roughness: float  # from line to line
    is_soft: bool  # it follows a frame that is shown for three fields
    pauses_seconds: float  # the gaps in the timestamps so far


def drop_repeats(frames: Iterable[Frame], interval_seconds: float, guide: PartnerGuide | None) -> Iterator[Frame]:
    """The film's frames, evenly timed, once their fields are matched. `interval_seconds` is that of the stored ones.

    FFmpeg's `decimate` drops one in every five whatever it finds, and none from a last, short cycle. That loses or
    doubles a film frame at an edit and at either end, and encoders differ in just those places. So there the partner
    decides.
    """
    film_seconds = interval_seconds / RATE_FACTORS["telecine"]
    count = 0
    start = None
    last = None
    damaged = False  # a dropped frame passes its damage on
    for cycle, following in pairwise(chain(_cycles(frames, interval_seconds), [[]])):
        kept = {place: cycle[place].frame for place in _usual_choice(cycle)}
        if guide and not (following and _is_regular(cycle)):
            after = following[_usual_choice(following)[0]].frame if following else None
            kept = _partners_choice(cycle, last, after, guide)
        start = cycle[0].frame.timestamp if start is None else start
        for place, entry in enumerate(cycle):
            damaged |= entry.frame.damaged
            if place in kept:
                timestamp = None if start is None else start + count * film_seconds + entry.pauses_seconds
                last = replace(kept[place], timestamp=timestamp, duration=film_seconds, damaged=damaged)
                count += 1
                damaged = False
                yield last


def _cycles(frames: Iterable[Frame], interval_seconds: float) -> Iterator[list[_CycleFrame]]:
    """By fields, not frames: a soft telecine stores four frames in a cycle, and shows some for three fields."""
    cycle: list[_CycleFrame] = []
    previous = None
    previous_samples = np.empty(0)
    fields = 0
    pauses_seconds = 0.0
    for frame in frames:
        step_fields = round(fields_between(previous, frame, interval_seconds)) if previous else 2
        is_soft = step_fields == 3
        if step_fields not in (2, 3):
            pauses_seconds += (step_fields - 2) * interval_seconds / 2
        fields += 3 if is_soft else 2
        luma = luma_of(frame)
        step_columns = _STEP_COLUMNS if luma.width > _STEP_COLUMNS * _BLOCK_SAMPLES else 1
        samples = luma.samples[:, : luma.width : step_columns] * np.float32(luma.gain)
        roughness = float(np.square(np.diff(samples, 2, axis=0)).mean())
        cycle.append(_CycleFrame(frame, _change(samples, previous_samples), roughness, is_soft, pauses_seconds))
        previous = frame
        previous_samples = samples
        if fields >= _CYCLE_FIELDS:
            yield cycle
            cycle = []
            fields -= _CYCLE_FIELDS
    if cycle:
        yield cycle


def _change(samples: np.ndarray, previous: np.ndarray) -> float:
    if samples.shape != previous.shape:
        return math.inf
    rows, columns = (side // _BLOCK_SAMPLES for side in samples.shape)
    difference = np.abs(samples - previous)[: rows * _BLOCK_SAMPLES, : columns * _BLOCK_SAMPLES]
    bands = difference.reshape(rows, _BLOCK_SAMPLES, -1).mean(axis=1)
    return float(bands.reshape(rows, columns, _BLOCK_SAMPLES).mean(axis=2).max())


def _usual_choice(cycle: list[_CycleFrame]) -> list[int]:
    """The places that stay: all but the one that changes least, if there are five."""
    if any(entry.is_soft for entry in cycle) and not _repeats(cycle):
        return list(range(len(cycle)))
    by_change = sorted(range(len(cycle)), key=lambda place: cycle[place].change)
    return sorted(by_change[-_CYCLE_PICTURES:])


def _repeats(cycle: list[_CycleFrame]) -> list[int]:
    changes = [entry.change for entry in cycle]
    return [place for place, change in enumerate(changes) if change <= _REPEAT_SHARE * median(changes)]


def _combed(cycle: list[_CycleFrame]) -> list[int]:
    """Frames with a field whose other half was cut away."""
    usual = median(entry.roughness for entry in cycle)
    return [place for place, entry in enumerate(cycle) if entry.roughness > _COMBED_ROUGHNESS * usual]


def _is_regular(cycle: list[_CycleFrame]) -> bool:
    if max(entry.change for entry in cycle) < _STILL_LEVELS:
        return True
    return len(_repeats(cycle)) == len(cycle) - _CYCLE_PICTURES and not _combed(cycle)


def _partners_choice(
    cycle: list[_CycleFrame], before: Frame | None, after: Frame | None, guide: PartnerGuide
) -> dict[int, Frame]:
    """The frames, by their places, that the partner shows in a row between `before` and `after`."""
    partner = np.array(guide.partner_views())

    def differences(frame: Frame) -> np.ndarray:
        return np.square(partner - guide.view(frame)).mean(axis=1)

    frames = [entry.frame for entry in cycle]
    around = [before or frames[0], *frames, after or frames[-1]]
    for place in _combed(cycle):
        frames[place] = _mended(around[place : place + 3], differences)
    rows = [differences(frame) for frame in frames]
    first = [differences(before)] if before else []
    last = [differences(after)] if after else []
    spare = sorted({*_repeats(cycle), *_combed(cycle)})
    places = range(len(cycle))
    droppable = places if len(cycle) > _CYCLE_PICTURES else spare
    drops = [(), *combinations(droppable, 1), *combinations(spare, 2)]
    choices = [_usual_choice(cycle), *([place for place in places if place not in drop] for drop in drops)]
    fits = [_best_run(first + [rows[place] for place in choice] + last) for choice in choices]
    least = min(difference for difference, _ in fits)
    if after:
        best = 0 if _CLEARLY_NEARER * fits[0][0] <= least else fits.index(min(fits))
    else:  # a repeat at the very end fits either way, so the two are made to end together
        tied = [number for number, (difference, _) in enumerate(fits) if difference <= _TIED_RATIO * least]
        best = min(tied, key=lambda number: fits[number][1])
    return {place: frames[place] for place in choices[best]}


def _mended(three: list[Frame], differences: Callable[[Frame], np.ndarray]) -> Frame:
    """The middle frame with its combs, or deinterlaced as FFmpeg's manual advises, if the partner shows that."""
    frame = three[1]
    fields = [list(convert(three, Conversion("single", top_first, "yadif")))[1] for top_first in (True, False)]
    nearer = min(fields, key=lambda whole: differences(whole).min())
    return nearer if differences(nearer).min() < _CLEARLY_NEARER * differences(frame).min() else frame


def _best_run(rows: list[np.ndarray]) -> tuple[float, int]:
    """The mean difference where these frames best match as many in a row, and how many the partner has after those."""
    starts = len(rows[0]) - len(rows) + 1 if rows else 0
    if starts < 1:
        return math.inf, 0
    means = np.mean([row[number : number + starts] for number, row in enumerate(rows)], axis=0)
    return float(means.min()), int(means[::-1].argmin())
