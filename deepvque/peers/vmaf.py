"""VMAF, from the libvmaf inside PyAV, on frames that our reader paired. It is a peer and a teacher, never a feature."""

import gc
import json
import tempfile
from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path

import av
import av.filter
import av.logging
import numpy as np

from deepvque.errors import InputError
from deepvque.features.cpu.resample import LEVELS_PER_UNIT, MID_LEVEL, resample
from deepvque.features.cpu.workspace import Workspace
from deepvque.video import Picture

VERSIONS = {"vmaf_v0.6.1": "vmaf_v0.6.1", "vmaf_v1": "vmaf_v1.0.16_3d0h"}
_MIN_SIDES = {"vmaf_v0.6.1": (17, 17), "vmaf_v1": (160, 216)}  # shorter and longer; below them libvmaf may crash


def versions_for(picture: Picture) -> list[str]:
    """Those that can run at this size."""
    sides = sorted((picture.width, picture.height))
    return [name for name, least in _MIN_SIDES.items() if sides[0] >= least[0] and sides[1] >= least[1]]


def vmaf_per_frame(
    pairs: Iterable[tuple[Picture, Picture]], versions: Sequence[str] = tuple(VERSIONS), *, every: int = 1
) -> dict[str, np.ndarray]:
    """Each version's score of each (reference, distorted) pair, or of one in `every`, at the pictures' size.

    It reads all of `pairs`, even for no version, so that a caller can measure other things as they go by.
    """
    with tempfile.TemporaryDirectory() as folder:
        logs = {version: Path(folder, f"{version}.json") for version in versions}
        try:
            _run(pairs, logs, every)
            # libvmaf writes its log when its graph is freed, and PyAV's graphs are cyclic. A full collection is slow.
            for generation in range(3):
                if not all(log.exists() for log in logs.values()):
                    gc.collect(generation)
            frames = {version: json.loads(log.read_text(encoding="utf-8"))["frames"] for version, log in logs.items()}
            return {name: np.array([frame["metrics"]["vmaf"] for frame in frames[name]], float) for name in frames}
        except (av.FFmpegError, FileNotFoundError, KeyError) as error:
            raise InputError(f"libvmaf cannot compute {' and '.join(versions)} on these pictures") from error


def _run(pairs: Iterable[tuple[Picture, Picture]], logs: dict[str, Path], every: int) -> None:
    workspace = Workspace()
    graphs: list[_Graph] = []
    for index, pair in enumerate(pairs):
        if not logs:
            continue
        if not graphs:
            if refused := sorted(logs.keys() - versions_for(pair[0])):
                raise InputError(f"{pair[0].width}x{pair[0].height} is too small for {' and '.join(refused)}")
            eight_bit = all(picture.y.samples.dtype == np.uint8 and picture.y.gain == 1 for picture in pair)
        reference, distorted = (_frame(picture, index, eight_bit, workspace) for picture in pair)
        graphs = graphs or [_Graph(reference, VERSIONS[version], log, every) for version, log in logs.items()]
        for graph in graphs:
            graph.push(reference, distorted)
    for graph in graphs:
        graph.push(None, None)


class _Graph:
    def __init__(self, like: av.VideoFrame, model: str, log: Path, every: int) -> None:
        av.logging.set_libav_level(av.logging.ERROR)  # libvmaf takes this level, and warns about every flat frame
        self._graph = graph = av.filter.Graph()
        metric = graph.add(
            "libvmaf", model=f"version={model}", log_fmt="json", log_path=str(log), n_subsample=str(every)
        )
        self._inputs = [
            graph.add_buffer(width=like.width, height=like.height, format=like.format, time_base=like.time_base)
            for _ in range(2)
        ]
        for pad, source in enumerate(self._inputs):
            source.link_to(metric, 0, pad)
        self._sink = graph.add("buffersink")
        metric.link_to(self._sink)
        graph.configure()

    def push(self, reference: av.VideoFrame | None, distorted: av.VideoFrame | None) -> None:
        for source, frame in zip(self._inputs, (distorted, reference), strict=True):
            source.push(frame)
        try:
            while True:
                self._sink.pull()
        except (av.BlockingIOError, av.EOFError):
            pass


def _frame(picture: Picture, index: int, eight_bit: bool, workspace: Workspace) -> av.VideoFrame:
    """As 4:2:0, with 10 bits unless the samples were 8-bit already."""
    pix_fmt, dtype, steps = ("yuv420p", np.uint8, 1) if eight_bit else ("yuv420p10le", np.uint16, 4)
    frame = av.VideoFrame(picture.width, picture.height, pix_fmt)
    for plane, target in zip((picture.y, picture.u, picture.v), frame.planes, strict=True):
        rows = np.frombuffer(memoryview(target), dtype).reshape(target.height, -1)[:, : target.width]
        if eight_bit and (plane.height, plane.width, plane.gain) == (*rows.shape, 1):
            rows[...] = plane.samples[:, : plane.width]
        else:
            signal = resample(plane, workspace.array("vmaf", *rows.shape), workspace)
            rows[...] = np.rint((signal * LEVELS_PER_UNIT + MID_LEVEL) * steps).clip(0, 256 * steps - 1)
    frame.pts, frame.time_base = index, Fraction(1, 25)
    return frame
