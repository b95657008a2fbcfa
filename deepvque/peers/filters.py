"""Handing pairs of pictures to an FFmpeg filter that compares them."""

from contextlib import suppress
from fractions import Fraction

import av
import av.filter
import numpy as np

from deepvque.features.cpu.resample import LEVELS_PER_UNIT, MID_LEVEL, resample
from deepvque.features.cpu.workspace import Workspace
from deepvque.video import Picture, Plane


class Comparing:
    """A graph of one filter, for frames `like` this one."""

    def __init__(self, name: str, like: av.VideoFrame, **options: str) -> None:
        self._graph = av.filter.Graph()
        self._graph.threads = 1  # or its sums would depend on the number of cores
        metric = self._graph.add(name, None, **options)
        self._distorted = self._input(like)
        self._distorted.link_to(metric, 0, 0)
        self._reference = self._input(like)
        self._reference.link_to(metric, 0, 1)
        self._sink = self._graph.add("buffersink")
        metric.link_to(self._sink)
        self._graph.configure()

    def _input(self, like: av.VideoFrame) -> av.filter.context.FilterContext:
        return self._graph.add_buffer(
            width=like.width, height=like.height, format=like.format, time_base=like.time_base
        )

    def push(self, reference: av.VideoFrame | None, distorted: av.VideoFrame | None) -> list[dict[str, str]]:
        """None ends the videos. Returns what the filter says of each frame that it has finished."""
        self._distorted.push(distorted)
        self._reference.push(reference)
        said = []
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                said.append(dict(self._sink.pull().metadata))
        return said


class FrameMaker:
    """Turns one pair after another into frames of 4:2:0."""

    def __init__(self) -> None:
        self._workspace = Workspace()
        self._count = 0
        self._bits = 10

    def __call__(self, reference: Picture, distorted: Picture) -> tuple[av.VideoFrame, av.VideoFrame]:
        # Netflix asks for 10 bits, but two 8-bit videos get the very same VMAF at 8, and sooner.
        if not self._count and _is_eight_bit(reference.y) and _is_eight_bit(distorted.y):
            self._bits = 8
        frames = self._frame(reference), self._frame(distorted)
        self._count += 1
        return frames

    def _frame(self, picture: Picture) -> av.VideoFrame:
        frame = av.VideoFrame(picture.width, picture.height, "yuv420p" if self._bits == 8 else "yuv420p10le")
        dtype = np.uint8 if self._bits == 8 else np.uint16
        steps_a_level = 2 ** (self._bits - 8)
        for plane, target in zip(picture.planes, frame.planes, strict=True):
            rows = np.frombuffer(memoryview(target), dtype).reshape(target.height, -1)[:, : target.width]
            if _is_eight_bit(plane) and (plane.height, plane.width) == rows.shape:
                np.multiply(plane.samples[:, : plane.width], steps_a_level, out=rows, dtype=dtype)
            else:
                signal = resample(plane, self._workspace.array("filter input", *rows.shape), self._workspace)
                rows[...] = np.rint((signal * LEVELS_PER_UNIT + MID_LEVEL) * steps_a_level).clip(0, 2**self._bits - 1)
        frame.pts = self._count
        frame.time_base = Fraction(1, 25)  # any will do: the filters only count frames
        return frame


def _is_eight_bit(plane: Plane) -> bool:
    return plane.samples.dtype == np.uint8 and plane.gain == 1 and plane.offset == 0
