"""Training the autoencoder to rebuild unlabelled video, and two pictures of how that went."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import numpy as np
import torch
from matplotlib.figure import Figure

from deepvque.errors import DeepvqueError, InputError
from deepvque.features.architecture import Architecture
from deepvque.features.cpu.resample import LEVELS_PER_UNIT, MID_LEVEL
from deepvque.files import as_utf8, checksum, staged
from deepvque.model import Description, Model, save_model
from deepvque.model.store import DESCRIPTION_FILE, WEIGHTS_FILE
from deepvque.peers import decibels
from deepvque.scoring.devices import AUTO, CPU, check_device_name, check_present
from deepvque.training.pretrain.trainer import Trainer, is_linear
from deepvque.training.pretrain.volumes import Batch, VolumeFeed, cut_volumes, joined

CHECKPOINT_FILE = "checkpoint.safetensors"
CHECKPOINT_SECONDS = 20.0  # the most work that a kill loses
_LOSS_FILE = "loss.png"
_RECONSTRUCTIONS_FILE = "reconstructions.png"
_HELD_OUT_SHARE = 0.12  # of the clips: most are needed to train on
_MAX_HELD_OUT = 16  # clips; their volumes stay in memory, and are rebuilt at each evaluation
_VOLUMES_PER_HELD_OUT = 16
_EVALUATIONS = 20  # points on the held-out curve
_LEARNING_RATE = 2e-3  # at its peak
_WARM_UP_SHARE = 0.05  # of the steps, while Adam's estimates settle
_EXAMPLES = 8  # volumes in the picture of reconstructions
_BLACK_AND_WHITE = {"vmin": 16, "vmax": 235}  # of video, in 8-bit levels


@contextmanager
def _naming_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # its class depends on which of CUDA's calls failed
        if "out of memory" not in str(error):
            raise
        raise DeepvqueError(
            "the GPU is out of memory: free some and run this again, which keeps any checkpoint, or use --device cpu"
        ) from error


@_naming_lack_of_memory()
def pretrain(
    videos: Sequence[Path],
    folder: Path,
    architecture: Architecture,
    *,
    steps: int,
    batch_size: int = 8,
    seed: int = 0,
    threads: int = 1,
    device: str = AUTO,
    progress: Callable[[int, int], None] = lambda done, total: None,
    warn: Callable[[str], None] = lambda message: None,
) -> Model:
    """Train an encoder and save it in `folder`. The same call continues from the folder's checkpoint.

    A linear network is solved outright, and needs no `steps`.
    """
    _check_folder(folder)
    torch_device = _torch_device(device)
    skipped: dict[Path, str] = {}

    def skip(video: Path, reason: str) -> None:
        if skipped.setdefault(video, reason) is reason:
            warn(f"skipped {reason}")

    training, held_out = _hold_out(videos, architecture, seed, skip)
    settings = {"steps": steps, "batch_size": batch_size, "learning_rate": _LEARNING_RATE, "seed": seed}
    identity = msgspec.json.encode([architecture, settings, _names(videos)])
    folder.mkdir(parents=True, exist_ok=True)
    trainer = Trainer(architecture, folder / CHECKPOINT_FILE, checksum(identity), seed, torch_device)
    feed = VolumeFeed(training, architecture, batch_size=batch_size, seed=seed, threads=threads, on_skip=skip)
    test_volumes = joined(list(held_out.values()))
    if not trainer.resume(skip) and is_linear(architecture):
        trainer.start_from(feed.survey())
    first = len(trainer.losses)
    if 0 < steps < feed.steps_to_read_all:
        warn(f"{steps} steps do not reach all {len(training)} clips: that takes --steps {feed.steps_to_read_all}")
    with closing(feed.batches(first)) as batches:
        for step, batch in zip(range(first, steps), batches, strict=False):
            warm_up = min((step + 1) / (_WARM_UP_SHARE * steps), 1)
            trainer.step(batch, _LEARNING_RATE * warm_up * (1 + math.cos(math.pi * step / steps)) / 2)
            if (step + 1) % math.ceil(steps / _EVALUATIONS) == 0:
                trainer.held_out_losses.append((step + 1, sum(trainer.errors(test_volumes))))
            if time.monotonic() - trainer.saved_at >= CHECKPOINT_SECONDS:
                trainer.checkpoint(skipped)
            progress(step + 1, steps)
    trainer.checkpoint(skipped)  # it also marks the files below as ours, should a kill come between them

    errors = dict(zip((stream.name for stream in architecture.streams), trainer.errors(test_volumes), strict=True))
    record = settings | {
        "clips": len(feed.clips_read(steps, surveyed=is_linear(architecture)) - set(skipped)),
        "held_out": _names(held_out),
        "skipped": sorted(_names(skipped)),
        "held_out_psnr": {name: round(decibels(error * LEVELS_PER_UNIT**2), 2) for name, error in errors.items()},
    }
    _save_loss_curve(trainer.losses, trainer.held_out_losses, folder / _LOSS_FILE)
    _save_reconstructions(test_volumes[0], trainer.rebuilt(test_volumes)[0], folder / _RECONSTRUCTIONS_FILE)
    name = as_utf8(folder.resolve().name)
    description = Description(name=name, architecture=architecture, training={"pretraining": record})
    model = Model(description, trainer.autoencoder.arrays())
    save_model(model, folder)
    (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
    return model


def _names(videos: Iterable[Path]) -> list[str]:
    return [as_utf8(video.name) for video in videos]


def _torch_device(device: str) -> torch.device:
    check_device_name(device)
    if device == AUTO:
        return torch.device("cuda" if torch.cuda.is_available() else CPU)
    if device != CPU:
        check_present(device)
    return torch.device(device.removeprefix("torch-"))


def _check_folder(folder: Path) -> None:
    if (folder / DESCRIPTION_FILE).exists():
        raise InputError(f"{folder} already holds a model: choose another folder, or delete that one")
    for name in (WEIGHTS_FILE, _LOSS_FILE, _RECONSTRUCTIONS_FILE):
        if (folder / name).exists() and not (folder / CHECKPOINT_FILE).exists():
            raise InputError(f"pretraining would overwrite {folder / name}: choose another folder, or move that file")


def _hold_out(
    videos: Sequence[Path], architecture: Architecture, seed: int, skip: Callable[[Path, str], None]
) -> tuple[list[Path], dict[Path, Batch]]:
    """The clips to train on, and volumes of those set aside to measure reconstruction."""
    random = np.random.default_rng(seed)
    remaining = [videos[index] for index in random.permutation(len(videos))]
    wanted = min(max(round(_HELD_OUT_SHARE * len(videos)), 1), _MAX_HELD_OUT)
    held_out: dict[Path, Batch] = {}
    while len(held_out) < wanted and len(remaining) > 1:
        video = remaining.pop()
        try:
            held_out[video] = cut_volumes(video, architecture, _VOLUMES_PER_HELD_OUT, random)
        except InputError as error:
            skip(video, str(error))
    if not held_out:
        raise InputError("pretraining needs at least two readable videos: one is held out")
    return remaining, held_out


def _save_loss_curve(losses: Sequence[float], held_out: Sequence[tuple[int, float]], path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    scale = LEVELS_PER_UNIT**2
    axes.plot(np.arange(len(losses)) + 1, np.array(losses) * scale, linewidth=0.5, label="training batches")
    axes.plot([step for step, _ in held_out], [loss * scale for _, loss in held_out], "o-", label="held-out clips")
    axes.set(xlabel="step", ylabel="mean squared error (8-bit levels)", yscale="log")
    axes.legend()
    with staged(path) as draft:
        figure.savefig(draft)


def _save_reconstructions(volumes: np.ndarray, rebuilt: np.ndarray, path: Path) -> None:
    """The middle frame of the most detailed volume in each of several stretches of the held-out set."""
    detail = np.abs(np.diff(volumes, axis=-1)).mean(axis=(1, 2, 3, 4), dtype=np.float32)
    chosen = [group[detail[group].argmax()] for group in np.array_split(np.arange(len(volumes)), _EXAMPLES)]
    figure = Figure(figsize=(1.6 * _EXAMPLES, 3.3), layout="constrained")
    for row, source, label in zip(
        figure.subplots(2, _EXAMPLES), (volumes, rebuilt), ("held out", "rebuilt"), strict=True
    ):
        row[0].set_ylabel(label)
        for axes, index in zip(row, chosen, strict=True):
            frame = source[index, 0, source.shape[2] // 2].astype(np.float32)
            axes.imshow(frame * LEVELS_PER_UNIT + MID_LEVEL, cmap="gray", **_BLACK_AND_WHITE)
            axes.set(xticks=[], yticks=[])
    with staged(path) as draft:
        figure.savefig(draft)
