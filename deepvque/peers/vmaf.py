"""VMAF, from the libvmaf inside PyAV. Version 1 runs as Netflix's `models_v1.md` says."""

import gc
import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import av.logging
import numpy as np

from deepvque.errors import InputError
from deepvque.peers import Footage, Peer
from deepvque.peers.filters import Comparing, FrameMaker
from deepvque.video import Picture

# libvmaf's names of the models for a 1080p screen at the usual frame rates.
VERSIONS = {"vmaf_v0.6.1": "vmaf_v0.6.1", "vmaf_v1": "vmaf_v1.0.16_3d0h"}

_CAMBI_MIN_LONGER_SIDE = 216
_CAMBI_MIN_WIDTH, _CAMBI_MIN_HEIGHT = 180, 150  # that its options take
_MIN_SIDES = {"vmaf": (17, 17), "vmaf_v1": (160, _CAMBI_MIN_LONGER_SIDE)}  # shorter, longer; below, libvmaf may crash
_UHD_SIDES = 2160, 3840  # a picture that reaches either fills a 4K screen
_HIGH_FPS = 45  # between the usual 24 to 30, and the 50 to 60 that the high-frame-rate models are calibrated for
_LOG_WAIT_SECONDS = 10  # for another thread's garbage collection, during which ours does nothing
_LOG_POLL_SECONDS = 0.01


def vmaf_model(name: str, footage: Footage) -> str:
    """The model that the peer `vmaf` or `vmaf_v1` stands for, on this footage, as ffmpeg's filter takes it."""
    shorter, longer = sorted(footage.size)
    if shorter < _MIN_SIDES[name][0] or longer < _MIN_SIDES[name][1]:
        raise InputError("{}x{} is too small for {}".format(*footage.size, name))
    if name == "vmaf":
        return f"version={VERSIONS['vmaf_v0.6.1']}"
    rate = "_hfr" if footage.fps >= _HIGH_FPS else ""
    screen = "1d5h_2160" if shorter >= _UHD_SIDES[0] or longer >= _UHD_SIDES[1] else "3d0h"
    options = f"version=vmaf_v1.0.16{rate}_{screen}:cambi.enc_bitdepth={footage.encoded_bits}"
    if footage.encoded_size != footage.size:
        options += ":cambi.enc_width={}:cambi.enc_height={}".format(*_cambi_size(*footage.encoded_size))
    return options


def _cambi_size(width: int, height: int) -> tuple[int, int]:
    """The size at which banding is looked for: the encode's own, or the least of its shape that CAMBI accepts."""
    zoom = max(1, _CAMBI_MIN_WIDTH / width, _CAMBI_MIN_HEIGHT / height, _CAMBI_MIN_LONGER_SIDE / max(width, height))
    return round(width * zoom), round(height * zoom)


class VmafPeer(Peer):
    def __init__(self, model: str, every: int = 1, features: Sequence[str] = ()) -> None:
        """`features` are more of libvmaf's, for `finish_all`."""
        self._model = model
        self._features = features
        self._every = every
        self._folder = TemporaryDirectory()
        self._log = Path(self._folder.name, "vmaf.json")
        self._make_frames = FrameMaker()
        self._graph: Comparing | None = None

    def add(self, reference: Picture, distorted: Picture) -> None:
        frames = self._make_frames(reference, distorted)
        with self._naming_failure():
            self._graph = self._graph or self._new_graph(frames[0])
            self._graph.push(*frames)

    def _new_graph(self, like: av.VideoFrame) -> Comparing:
        av.logging.set_libav_level(av.logging.ERROR)  # libvmaf takes this level, and warns about every flat frame
        options = {"model": self._model, "log_fmt": "json", "log_path": str(self._log), "n_subsample": str(self._every)}
        if self._features:
            options["feature"] = "|".join(f"name={name}" for name in self._features)
        return Comparing("libvmaf", like, **options)

    def finish(self) -> np.ndarray:
        with self._naming_failure():
            return self.finish_all()["vmaf"]

    def finish_all(self) -> dict[str, np.ndarray]:
        """The score and every feature, by libvmaf's names."""
        assert self._graph
        with self._naming_failure():
            self._graph.push(None, None)
            self._free_graph(_LOG_WAIT_SECONDS)
            frames = json.loads(self._log.read_text(encoding="utf-8"))["frames"]
            return {
                name: np.array([frame["metrics"][name] for frame in frames], float) for name in frames[0]["metrics"]
            }

    def close(self) -> None:
        if self._graph:
            self._free_graph(wait_seconds=0)  # or libvmaf would later complain that the folder is gone
        self._folder.cleanup()

    def _free_graph(self, wait_seconds: float) -> None:
        """libvmaf writes its log when its graph is freed, and PyAV's graphs are cyclic. A full collection is slow."""
        self._graph = None
        for generation in range(3):
            if not self._log.exists():
                gc.collect(generation)
        deadline = time.monotonic() + wait_seconds
        while not self._log.exists() and time.monotonic() < deadline:
            time.sleep(_LOG_POLL_SECONDS)
            gc.collect()

    @contextmanager
    def _naming_failure(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, FileNotFoundError, KeyError) as error:
            raise InputError(f"libvmaf cannot compute {self._model} on these pictures") from error
