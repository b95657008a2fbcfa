"""Training the autoencoder to rebuild unlabelled video."""

import hashlib
import json
import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from deepvque.devices import AUTO, CPU, check_device_name, check_present
from deepvque.errors import InputError, ModelError
from deepvque.features.architecture import Architecture
from deepvque.features.autoencoder import Autoencoder
from deepvque.files import staged
from deepvque.model import Description, Model, save_model
from deepvque.model.store import DESCRIPTION_FILE, WEIGHTS_FILE
from deepvque.training.peers import psnr
from deepvque.training.pretraining_figures import save_loss_curve, save_reconstructions
from deepvque.training.principal_start import is_linear, start_from_principal_components
from deepvque.training.volumes import Batch, VolumeFeed, cut_volumes, joined

CHECKPOINT_FILE = "checkpoint.safetensors"
CHECKPOINT_FORMAT = 1
CHECKPOINT_SECONDS = 20.0
_LOSS_FILE, _RECONSTRUCTIONS_FILE = "loss.png", "reconstructions.png"
_HELD_OUT_SHARE, _MAX_HELD_OUT, _VOLUMES_PER_HELD_OUT = 0.12, 16, 16
_EVALUATIONS = 20


def pretrain(
    videos: Sequence[Path],
    folder: Path,
    architecture: Architecture,
    *,
    steps: int,
    batch_size: int = 8,
    learning_rate: float = 2e-3,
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
    settings = {"steps": steps, "batch_size": batch_size, "learning_rate": learning_rate, "seed": seed}
    identity = msgspec.json.encode([architecture, settings, [video.name for video in videos]])
    folder.mkdir(parents=True, exist_ok=True)
    trainer = _Trainer(architecture, folder / CHECKPOINT_FILE, hashlib.sha256(identity).hexdigest(), seed, torch_device)
    feed = VolumeFeed(training, architecture, batch_size=batch_size, seed=seed, threads=threads, on_skip=skip)
    test_volumes = joined(list(held_out.values()))
    if not trainer.resume(skip) and is_linear(architecture):
        trainer.start_from(feed.survey())
    first = len(trainer.losses)
    if 0 < steps < feed.steps_to_read_all:
        warn(f"{steps} steps do not reach all {len(training)} clips: that takes --steps {feed.steps_to_read_all}")
    with closing(feed.batches(first)) as batches:
        for step, batch in zip(range(first, steps), batches, strict=False):
            warm_up = min((step + 1) / (0.05 * steps), 1)
            trainer.step(batch, learning_rate * warm_up * (1 + math.cos(math.pi * step / steps)) / 2)
            if (step + 1) % math.ceil(steps / _EVALUATIONS) == 0:
                trainer.held_out_losses.append((step + 1, sum(trainer.errors(test_volumes))))
            if time.monotonic() - trainer.saved_at >= CHECKPOINT_SECONDS:
                trainer.checkpoint(skipped)
            progress(step + 1, steps)
    trainer.checkpoint(skipped)  # it also marks the files below as ours, should a kill come between them

    errors = dict(zip((stream.name for stream in architecture.streams), trainer.errors(test_volumes), strict=True))
    record = settings | {
        "clips": len(feed.clips_read(steps, surveyed=is_linear(architecture)) - set(skipped)),
        "held_out": [video.name for video in held_out],
        "skipped": sorted(video.name for video in skipped),
        "held_out_psnr": {name: round(psnr(error), 2) for name, error in errors.items()},
    }
    save_loss_curve(trainer.losses, trainer.held_out_losses, folder / _LOSS_FILE)
    save_reconstructions(test_volumes[0], trainer.rebuilt(test_volumes)[0], folder / _RECONSTRUCTIONS_FILE)
    description = Description(name=folder.resolve().name, architecture=architecture, training={"pretraining": record})
    model = Model(description, trainer.autoencoder.arrays())
    save_model(model, folder)
    (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
    return model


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


class _Trainer:
    def __init__(
        self, architecture: Architecture, checkpoint: Path, identity: str, seed: int, device: torch.device
    ) -> None:
        torch.manual_seed(seed)
        self._device = device
        self._mixed_precision = self._device.type == "cuda"
        self.autoencoder = Autoencoder(architecture).to(self._device)
        self.autoencoder.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]  # twice as fast
        self._streams = [self.autoencoder.stream(stream) for stream in architecture.streams]
        self._optimiser = torch.optim.Adam(self.autoencoder.parameters())
        self._scaler = torch.amp.GradScaler(enabled=self._mixed_precision)
        self._checkpoint, self._identity, self.saved_at = checkpoint, identity, time.monotonic()
        self.losses: list[float] = []
        self.held_out_losses: list[tuple[int, float]] = []

    def _tensors(self, batch: Batch) -> list[Tensor]:
        return [torch.from_numpy(volumes).to(self._device).float() for volumes in batch]

    def start_from(self, batch: Batch) -> None:
        for stream, volumes in zip(self._streams, self._tensors(batch), strict=True):
            start_from_principal_components(stream, volumes)

    def step(self, batch: Batch, learning_rate: float) -> None:
        self._optimiser.param_groups[0]["lr"] = learning_rate
        self._optimiser.zero_grad()
        with torch.autocast(self._device.type, enabled=self._mixed_precision):
            pairs = zip(self._streams, self._tensors(batch), strict=True)
            loss = torch.stack(
                [torch.nn.functional.mse_loss(stream(volumes), volumes) for stream, volumes in pairs]
            ).sum()
        self._scaler.scale(loss).backward()
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self.losses.append(loss.item())

    @torch.no_grad()
    def rebuilt(self, batch: Batch) -> Batch:
        pairs = zip(self._streams, self._tensors(batch), strict=True)
        return [torch.cat([stream(part) for part in volumes.split(16)]).cpu().numpy() for stream, volumes in pairs]

    def errors(self, batch: Batch) -> list[float]:
        return [float(((after - before) ** 2).mean()) for before, after in zip(batch, self.rebuilt(batch), strict=True)]

    def checkpoint(self, skipped: dict[Path, str]) -> None:
        tensors = {f"weights/{name}": tensor for name, tensor in self.autoencoder.state_dict().items()}
        for index, state in self._optimiser.state_dict()["state"].items():
            tensors |= {f"adam/{index}/{name}": tensor for name, tensor in state.items()}
        tensors["losses"] = torch.tensor(self.losses, dtype=torch.float64)
        notes = {
            "format": CHECKPOINT_FORMAT,
            "run": self._identity,
            "held_out": self.held_out_losses,
            "skipped": [(str(video), reason) for video, reason in skipped.copy().items()],  # other threads add to it
            "scaler": self._scaler.state_dict(),
        }
        with staged(self._checkpoint) as draft:
            safetensors.torch.save_file(
                {k: v.contiguous() for k, v in tensors.items()}, draft, metadata={"notes": json.dumps(notes)}
            )
        self.saved_at = time.monotonic()

    def resume(self, skip: Callable[[Path, str], None]) -> bool:
        if not self._checkpoint.exists():
            return False
        try:
            with safetensors.safe_open(self._checkpoint, "pt") as file:
                notes = json.loads(file.metadata()["notes"])
            if notes["format"] > CHECKPOINT_FORMAT:
                raise ModelError(
                    f"{self._checkpoint} has checkpoint format {notes['format']} and this release reads "
                    f"{CHECKPOINT_FORMAT}: upgrade deepvque"
                )
            if notes["run"] != self._identity:
                raise ModelError(
                    f"{self._checkpoint} is from a run with other videos or options: repeat those, or delete it"
                )
            self._restore(safetensors.torch.load_file(self._checkpoint), notes)
            for video, reason in notes.get("skipped", ()):
                skip(Path(video), reason)
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise ModelError(f"{self._checkpoint} is damaged: delete it to start again") from error
        return True

    def _restore(self, tensors: dict[str, Tensor], notes: dict[str, Any]) -> None:
        self.autoencoder.load_state_dict({name: tensors[f"weights/{name}"] for name in self.autoencoder.state_dict()})
        state: dict[int, dict[str, Any]] = {}
        for name, tensor in tensors.items():
            if name.startswith("adam/"):
                _, index, key = name.split("/")
                state.setdefault(int(index), {})[key] = tensor
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
        if notes["scaler"]:
            self._scaler.load_state_dict(notes["scaler"])
        self.losses = tensors["losses"].tolist()
        self.held_out_losses = [(step, loss) for step, loss in notes["held_out"]]
