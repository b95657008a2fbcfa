"""Making progressive frames from interlaced or telecined ones, with FFmpeg's filters."""

import gc
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import av
import numpy as np

from deepvque.video.frame import Frame
from deepvque.video.geometry import plane_view

RATE_FACTORS = {"telecine": 0.8, "single": 1.0, "double": 2.0}
USUAL_FILTER = "bwdif"
FIELD_MATCHER = "fieldmatch"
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


@dataclass(frozen=True)
class Conversion:
    kind: str  # a key of RATE_FACTORS
    top_first: bool
    method: str  # a key of DEINTERLACERS, or FIELD_MATCHER

    @classmethod
    def usual(cls, kind: str, top_first: bool) -> "Conversion":
        return cls(kind, top_first, FIELD_MATCHER if kind == "telecine" else USUAL_FILTER)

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


def convert(frames: Iterable[Frame], conversion: Conversion, interval_seconds: float) -> Iterator[Frame]:
    """The progressive frames, a telecine's repeats among them. `interval_seconds` is that of the stored ones."""
    graph, count = None, 0
    try:
        for frame in frames:
            if graph and not graph.takes(frame):
                yield from graph.finish()
                graph = None
            graph = graph or _Graph(frame, conversion, interval_seconds)
            count += 1
            yield from graph.push(frame)
        if graph:
            yield from graph.finish()
    finally:
        del graph
        gc.collect(2 if count > _YOUNG_GRAPH_FRAMES else 1)  # PyAV's graphs are cyclic, and hold several frames


class _Graph:
    """The filters for frames of one size and pixel format."""

    def __init__(self, like: Frame, conversion: Conversion, interval_seconds: float) -> None:
        self._layout = _layout(like)
        self._outputs = 2 if conversion.kind == "double" else 1  # for each frame
        self._interval = interval_seconds
        self._waiting: deque[Frame] = deque()  # the tags, time and alpha of each frame to come
        self._count = 0
        self._matches_fields = conversion.method == FIELD_MATCHER
        self._last: av.VideoFrame | None = None
        width, height, pix_fmt = self._layout
        self._graph = graph = av.filter.Graph()
        graph.threads = 1  # estdif's result depends on how the picture is sliced
        source = graph.add("buffer", f"video_size={width}x{height}:pix_fmt={pix_fmt}:time_base=1/25:frame_rate=25")
        order = "tff" if conversion.top_first else "bff"
        if self._matches_fields:
            # It judges 8-bit pictures only, so it is given the frames to weave apart from those.
            both, matcher = graph.add("split"), graph.add("fieldmatch", f"order={order}:ppsrc=1")
            source.link_to(both)
            both.link_to(matcher, 0, 0)
            both.link_to(matcher, 1, 1)
            chain = [matcher]
        else:
            name, single, double = DEINTERLACERS[conversion.method]
            chain = [source, graph.add(name, f"{double if conversion.kind == 'double' else single}:parity={order}")]
        graph.link_nodes(*chain, graph.add("format", pix_fmt), graph.add("buffersink")).configure()

    def takes(self, frame: Frame) -> bool:
        return _layout(frame) == self._layout

    def push(self, frame: Frame) -> Iterator[Frame]:
        self._last = packed = av.VideoFrame(*self._layout)
        colours = _colour_count(frame)
        for index, target in enumerate(packed.planes):
            plane = frame.planes[index % colours]
            plane_view(target, plane.samples.dtype).samples[:, : plane.width] = plane.samples[:, : plane.width]
        packed.pts = self._count
        self._count += 1
        for field in range(self._outputs):
            timestamp = None if frame.timestamp is None else frame.timestamp + field * self._interval / 2
            duration = frame.duration / self._outputs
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


def _layout(frame: Frame) -> tuple[int, int, str]:
    """The filters treat planes alike, so RGB and grey pass as 4:4:4. Alpha goes round them."""
    luma, chroma = frame.planes[0], frame.planes[_colour_count(frame) - 1]
    layout = _CHROMA_LAYOUTS[round(luma.width / chroma.width), round(luma.height / chroma.height)]
    bits = frame.format.bits
    return luma.width, luma.height, f"yuv{layout}p" + ("" if bits == 8 else f"{bits}le")
