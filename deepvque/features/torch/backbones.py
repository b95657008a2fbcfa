"""Action-recognition networks in the autoencoder's place. They need torch, and weights that the user supplies."""

import pickle
import warnings
from collections import OrderedDict
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from deepvque.errors import ModelError
from deepvque.features.architecture import Architecture, Backbone
from deepvque.features.cpu.ms_ssim import ms_ssim
from deepvque.features.cpu.resample import native_lumas
from deepvque.features.cpu.workspace import Workspace
from deepvque.features.extractor import Extractor, Measurement, Volume
from deepvque.video.convert.primaries import to_rgb
from deepvque.video.picture import FramePair, Picture

FRAMES, ROWS, COLUMNS = 16, 128, 171  # C3D's input, which both networks get

# The mean and spread that each network expects of RGB in 0..1. PyTorch ports of C3D take plain 0..255.
_NORMALISATION = {
    "c3d": ((0.0, 0.0, 0.0), (1 / 255, 1 / 255, 1 / 255)),
    "r3d-18": ((0.43216, 0.394666, 0.37645), (0.22803, 0.22145, 0.216989)),
}
_CLASSIFIER = ("fc.", "fc6.", "fc7.", "fc8.")  # published files hold it, and it is not used
_C3D_STAGES = ({"1": 64}, {"2": 128}, {"3a": 256, "3b": 256}, {"4a": 512, "4b": 512}, {"5a": 512, "5b": 512})


def architecture_of(backbone: Backbone) -> Architecture:
    return Architecture(
        lines=ROWS,
        enlarge=True,
        native_ms_ssim=True,
        volume_frames=FRAMES,
        volume_side=COLUMNS,
        streams=(),
        distance="l2",
        backbone=backbone,
    )


def empty_network(backbone: Backbone) -> nn.Module:
    """The convolutional part, with shapes but no values, so that it cannot run on weights that nobody gave."""
    with torch.device("meta"):
        if backbone == "c3d":
            return _c3d()
        from torchvision.models.video import r3d_18

        return nn.Sequential(OrderedDict(list(r3d_18().named_children())[:-2]))


def _c3d() -> nn.Module:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    inputs = 3
    for stage, convolutions in enumerate(_C3D_STAGES, 1):
        for name, channels in convolutions.items():
            layers[f"conv{name}"] = nn.Conv3d(inputs, channels, 3, padding=1)
            layers[f"relu{name}"] = nn.ReLU(inplace=True)
            inputs = channels
        layers[f"pool{stage}"] = nn.MaxPool3d((2 if stage > 1 else 1, 2, 2), ceil_mode=True)
    return nn.Sequential(layers)


def read_weights(backbone: Backbone, path: Path) -> dict[str, np.ndarray]:
    """From a safetensors file or a torch state dict. Reading either runs no code."""
    network = empty_network(backbone)
    try:
        with warnings.catch_warnings(action="ignore"):  # torch remarks on old pickle protocols
            is_safetensors = path.suffix == ".safetensors"
            state = safetensors.torch.load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
    except (pickle.PickleError, safetensors.SafetensorError, EOFError, RuntimeError, LookupError, ValueError) as error:
        raise ModelError(f"{path} is not a file of plain weights: save a state dict, or safetensors") from error
    state = state.get("state_dict", state) if isinstance(state, Mapping) else None
    if not isinstance(state, Mapping) or not all(isinstance(value, Tensor) for value in state.values()):
        raise ModelError(f"{path} holds no state dict, which maps names to tensors")
    tensors = {str(name).removeprefix("module."): tensor.detach() for name, tensor in state.items()}
    weights = {name: tensor.float().numpy() for name, tensor in tensors.items() if not name.startswith(_CLASSIFIER)}
    _check(network, weights, f"{path} does not hold {backbone} weights")
    return {name: weights[name].copy() for name in _shapes(network)}


def _shapes(network: nn.Module) -> dict[str, tuple[int, ...]]:
    """Without batch normalisation's step counters, which change no output."""
    return {name: tuple(tensor.shape) for name, tensor in network.state_dict().items() if tensor.is_floating_point()}


def _check(network: nn.Module, weights: Mapping[str, np.ndarray], failure: str) -> None:
    for name, shape in _shapes(network).items():
        if name not in weights:
            raise ModelError(f"{failure}: {name} is missing")
        if weights[name].shape != shape or not np.isfinite(weights[name]).all():
            raise ModelError(f"{failure}: {name} should be finite numbers of shape {shape}")
    unexpected = sorted(weights.keys() - network.state_dict().keys())
    if unexpected:
        raise ModelError(f"{failure}: {unexpected[0]} is not part of that network")


class BackboneExtractor(Extractor):
    """Whole frames are scaled to the network's input, and a short volume repeats its last frame."""

    def __init__(self, architecture: Architecture, weights: dict[str, np.ndarray]) -> None:
        assert architecture.backbone
        self._network = empty_network(architecture.backbone).eval()
        _check(self._network, weights, f"the {architecture.backbone} model is damaged")
        tensors = {name: torch.tensor(array, dtype=torch.float32) for name, array in weights.items()}
        self._network.load_state_dict(tensors, strict=False, assign=True)
        self._mean, self._spread = torch.tensor(_NORMALISATION[architecture.backbone]).reshape(2, 3, 1, 1, 1)
        self._power = 1 if architecture.distance == "l1" else 2
        self._workspace = Workspace()

    def measure(self, volumes: Sequence[Volume], reference_form: Hashable = None) -> list[Measurement]:
        return [self._measure(volume) for volume in volumes]

    def _measure(self, volume: Volume) -> Measurement:
        reference = self._features([pair.reference for pair in volume])
        distorted = self._features([pair.distorted for pair in volume])
        errors = (abs(reference - distorted) ** self._power).mean(axis=0)
        distance = errors.mean(dtype=float) ** (1 / self._power)
        similarities = np.array([self._ms_ssim(pair) for pair in volume])
        return Measurement(similarities, np.array([distance]), [errors], (ROWS, COLUMNS))

    def _ms_ssim(self, pair: FramePair) -> float:
        return ms_ssim(*native_lumas(pair.reference, pair.distorted, self._workspace), self._workspace)

    @torch.no_grad()
    def _features(self, pictures: list[Picture]) -> np.ndarray:
        frames = [network_rgb(picture) for picture in pictures]
        clip = torch.from_numpy(np.stack(frames + frames[-1:] * (FRAMES - len(frames)), axis=1))
        return self._network(((clip - self._mean) / self._spread)[None])[0].numpy()


def network_rgb(picture: Picture) -> np.ndarray:
    """(3, ROWS, COLUMNS) in 0..1."""
    return to_rgb(picture, (COLUMNS, ROWS)).transpose(2, 0, 1)
