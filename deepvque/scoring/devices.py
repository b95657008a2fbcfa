"""Choosing where the features are computed, and the extractor that computes them there."""

import os
import re
import threading
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path

import numpy as np

from deepvque.errors import DeepvqueError, InputError
from deepvque.features.extractor import Extractor, Measurement, Volume
from deepvque.model import Model
from deepvque.scoring.volumes import ONE_VOLUME, Batching
from deepvque.video import PairedVideos, Source
from deepvque.video.read.sources import declared_frames

AUTO = "auto"
CPU = "cpu"
TORCH_CPU = "torch-cpu"  # the code for a GPU, where there is none
GPU_OR_CPU = "cuda:auto"  # what `auto` becomes: the GPU, until it fails in this process

# Torch and CUDA take seconds to start, and a GPU saves a few milliseconds a frame.
FRAMES_WORTH_A_GPU = 3000
_DRIVER_FILES = ("/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1", "C:/Windows/System32/nvcuda.dll")
_TORCH_BATCHING = Batching(frames=32, nbytes=192 << 20, competes_with_decoding=False)  # 32 pairs of 1080p
_AGREEMENT = 1e-3  # relative; far above the rounding of float32, and below the error of half-precision arithmetic
_KEPT_EXTRACTORS = 3  # for `auto`, its GPU and its CPU; a backbone's weights take hundreds of megabytes

_GPU_FAILURES = DeepvqueError, RuntimeError, OSError, ImportError

_extractors: dict[tuple[str, str], Extractor] = {}
_building = threading.Lock()


def check_device_name(device: str) -> None:
    if not re.fullmatch(rf"{AUTO}|{CPU}|{TORCH_CPU}|cuda(:(0|[1-9]\d?))?", str(device)):
        raise InputError(f"--device must be {AUTO}, {CPU}, cuda, cuda:N or {TORCH_CPU}, not {device!r}")


def device_kind(device: str) -> str:
    """Kinds differ in their last digits, so a kept measurement is reused only on the same kind."""
    return device.partition(":")[0]


def choose_device(
    device: str, model: Model, videos: Iterable[Source], check: Callable[[Model, str], bool] | None = None
) -> str:
    """A device that works here. `videos` are the job's distorted inputs, looked at only if there may be a GPU.

    `check` takes the place of `agrees_with_cpu`.
    """
    if device == GPU_OR_CPU:
        return device
    check_device_name(device)
    has_torch_path = not model.description.architecture.backbone
    if device == AUTO:
        lengths = accumulate(map(declared_frames, videos))
        is_worth_it = has_torch_path and _may_have_gpu() and any(total >= FRAMES_WORTH_A_GPU for total in lengths)
        return GPU_OR_CPU if is_worth_it and (check or agrees_with_cpu)(model, "cuda") else CPU
    if device != CPU:
        if not has_torch_path:
            raise DeepvqueError(f"the model {model.description.name} has a backbone, and runs only with --device cpu")
        check_present(device)
    return device


def _may_have_gpu() -> bool:
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not is_hidden and any(Path(file).exists() for file in _DRIVER_FILES) and find_spec("torch") is not None


def check_present(device: str) -> None:
    if find_spec("torch") is None:
        raise DeepvqueError(f"--device {device} needs torch: install the train extra, or use --device cpu")
    import torch

    if device == TORCH_CPU:
        return
    with warnings.catch_warnings(action="ignore"):  # about the driver, at length
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if (torch.device(device).index or 0) >= count:
        raise DeepvqueError(f"there is no device {device}: torch {torch.__version__} finds {count} usable CUDA GPU(s)")


def agrees_with_cpu(model: Model, device: str) -> bool:
    """Whether `device` runs at all, and measures a small volume of noise as the CPU path does."""
    noise = np.random.default_rng(0).integers(0, 128, (2, 2, 64, 64, 3), np.uint8)
    with PairedVideos(noise[0], noise[0] + noise[1] // 4, offset=0) as pairs:
        volume = list(pairs)
    try:
        check_present(device)
        (found,) = extractor_of(model, device).measure([volume])
    except _GPU_FAILURES:
        return False
    (wanted,) = extractor_of(model, CPU).measure([volume])
    is_similarity_close = np.allclose(found.ms_ssim, wanted.ms_ssim, rtol=_AGREEMENT)
    return is_similarity_close and np.allclose(found.distances, wanted.distances, rtol=_AGREEMENT)


def batching_of(device: str) -> Batching:
    """It is known without an extractor, so that frames are decoded while LLVM or torch loads."""
    return ONE_VOLUME if device == CPU else _TORCH_BATCHING


def extractor_of(model: Model, device: str) -> Extractor:
    """The latest few are kept, by hash, because a worker receives a new copy of the model with every task."""
    key = model.encoder_hash, device
    with _building:
        extractor = _extractors.pop(key, None) or _new_extractor(model, device)
        _extractors[key] = extractor  # the latest is last
        if len(_extractors) > _KEPT_EXTRACTORS:
            del _extractors[next(iter(_extractors))]
        return extractor


def device_used(model: Model, device: str) -> str:
    """For a result, once it has been measured."""
    extractor = extractor_of(model, device) if device == GPU_OR_CPU else None
    return extractor.device if isinstance(extractor, _FallingBack) else device


class _FallingBack(Extractor):
    """Another process may hold a GPU in exclusive mode, or take all its memory at any time."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.device = "cuda"

    def measure(self, volumes: Sequence[Volume], reference_form: Hashable = None) -> list[Measurement]:
        if self.device != CPU:
            try:
                return extractor_of(self._model, self.device).measure(volumes)
            except _GPU_FAILURES:
                self.device = CPU
        return extractor_of(self._model, CPU).measure(volumes)


def _new_extractor(model: Model, device: str) -> Extractor:
    architecture = model.description.architecture
    if architecture.backbone:
        from deepvque.features.torch.backbones import BackboneExtractor

        return BackboneExtractor(architecture, model.weights)
    if device == GPU_OR_CPU:
        return _FallingBack(model)
    if device != CPU:
        from deepvque.features.torch.extractor import TorchExtractor

        return TorchExtractor(architecture, model.weights, device.removeprefix("torch-"))
    from deepvque.features.cpu.extractor import CpuExtractor

    return CpuExtractor(architecture, model.weights)
