"""An autoencoder under training: its steps, its solution where it is linear, and its checkpoint."""

import json
import math
import time
from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from deepvque.errors import ModelError
from deepvque.features.architecture import Architecture
from deepvque.features.torch.autoencoder import Autoencoder, StreamAutoencoder
from deepvque.files import checksum, staged
from deepvque.training.pretrain.volumes import Batch

CHECKPOINT_FORMAT = 1

_FLIPS = [axes for count in range(4) for axes in combinations((2, 3, 4), count)]
_CONTRAST_FLOOR = 0.05  # keeps the noise of a flat volume from being raised to full contrast
_REBUILT_AT_ONCE = 16  # volumes, which bounds the memory of an evaluation


class Trainer:
    """`identity` stands for the videos and options, which a checkpoint must share."""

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
        self._checkpoint = checkpoint
        self._identity = identity
        self.saved_at = time.monotonic()
        self.losses: list[float] = []
        self.held_out_losses: list[tuple[int, float]] = []

    def _tensors(self, batch: Batch) -> list[Tensor]:
        return [torch.from_numpy(volumes).to(self._device).float() for volumes in batch]

    def start_from(self, batch: Batch) -> None:
        for stream, volumes in zip(self._streams, self._tensors(batch), strict=True):
            _start_from_principal_components(stream, volumes)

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
        return [
            torch.cat([stream(part) for part in volumes.split(_REBUILT_AT_ONCE)]).cpu().numpy()
            for stream, volumes in pairs
        ]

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
        tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        with staged(self._checkpoint) as draft:
            # `save_file` would report a full disk as an error of its own kind.
            draft.write_bytes(safetensors.torch.save(tensors, _metadata(json.dumps(notes), tensors)))
        self.saved_at = time.monotonic()

    def resume(self, skip: Callable[[Path, str], None]) -> bool:
        if not self._checkpoint.exists():
            return False
        try:
            with safetensors.safe_open(self._checkpoint, "pt") as file:
                metadata = file.metadata()
            notes = json.loads(metadata["notes"])
            if notes["format"] > CHECKPOINT_FORMAT:
                raise ModelError(
                    f"{self._checkpoint} has checkpoint format {notes['format']} and this release reads "
                    f"{CHECKPOINT_FORMAT}: upgrade deepvque"
                )
            tensors = safetensors.torch.load(self._checkpoint.read_bytes())  # Windows cannot replace a mapped file
            has_checksum = len(metadata) > 1
            if has_checksum and metadata != _metadata(metadata["notes"], tensors):
                raise ValueError("it does not match its checksum")
            if notes["run"] != self._identity:
                raise ModelError(
                    f"{self._checkpoint} is from a run with other videos or options: repeat those, or delete it"
                )
            self._restore(tensors, notes)
            for video, reason in notes.get("skipped", ()):
                skip(Path(video), reason)
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
            raise ModelError(f"{self._checkpoint} is damaged: delete it to start again") from error
        return True

    def _restore(self, tensors: dict[str, Tensor], notes: dict[str, Any]) -> None:
        own = self.autoencoder.state_dict()
        weights = {name: tensors[f"weights/{name}"] for name in own}
        if any(weights[name].shape != own[name].shape for name in own):  # torch's error for it is also a GPU's
            raise ValueError("a weight has the wrong shape")
        for name, weight in own.items():
            weight.copy_(weights[name])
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


def _metadata(notes: str, tensors: dict[str, Tensor]) -> dict[str, str]:
    parts = [notes.encode()]
    for name in sorted(tensors):
        array = tensors[name].numpy()
        parts += [f"{name} {array.dtype} {array.shape}".encode(), array.tobytes()]
    return {"notes": notes, "checksum": checksum(*parts)}


def is_linear(architecture: Architecture) -> bool:
    """Whether every layer is linear and reads separate blocks."""
    layers = [layer for stream in architecture.streams for layer in stream.layers]
    return all(layer.negative_slope == 1 and layer.kernel == layer.stride for layer in layers)


@torch.no_grad()
def _start_from_principal_components(autoencoder: StreamAutoencoder, volumes: Tensor) -> None:
    """Solve a linear autoencoder: the best weights are the principal components of each layer's input."""
    # Equal contrast stops a few busy clips from deciding, and the flips keep still detail apart from motion.
    volumes = volumes / (volumes.diff(dim=4).std(dim=(1, 2, 3, 4), keepdim=True) + _CONTRAST_FLOOR)
    inputs = [volumes.flip(axes) for axes in _FLIPS]
    for layer, encoder, decoder in zip(autoencoder.layers, autoencoder.encoder, autoencoder.decoder, strict=True):
        moments = torch.stack([_second_moments(flipped, layer.stride) for flipped in inputs]).sum(dim=0)
        components = torch.linalg.eigh(moments).eigenvectors.flip(1).T[: layer.channels]
        weight = components.reshape(layer.channels, -1, *layer.stride)
        gain = math.prod(layer.stride) ** -0.5  # keeps the size of flat input from layer to layer
        encoder.load_state_dict({"weight": weight * gain, "bias": torch.zeros(layer.channels)})
        decoder.load_state_dict({"weight": weight / gain, "bias": torch.zeros(weight.shape[1])})
        inputs = [encoder(flipped) for flipped in inputs]


def _second_moments(volumes: Tensor, block: tuple[int, int, int]) -> Tensor:
    for axis, extent in enumerate(block):
        volumes = volumes.unfold(2 + axis, extent, extent)
    blocks = volumes.permute(0, 2, 3, 4, 1, 5, 6, 7).flatten(0, 3).flatten(1).double()
    return blocks.T @ blocks
