"""A model as a differentiable loss on RGB: `deepvque.Loss`."""

import os
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from deepvque.errors import InputError, ModelError
from deepvque.features.architecture import Architecture
from deepvque.features.cpu.resample import LEVELS_PER_UNIT, MID_LEVEL
from deepvque.features.torch.arithmetic import constant, power, product
from deepvque.features.torch.network import Network, Planes
from deepvque.features.torch.resample import Signal
from deepvque.model import Model, MonotoneRegressor, load_model
from deepvque.scoring.moments import pooled_moments
from deepvque.scoring.score import STANDARD_DISTANCE, regressor_of, viewing_gains
from deepvque.scoring.volumes import numbered_volumes
from deepvque.video.convert.ycbcr import BLACK, rgb_to_ycbcr, usual_matrix
from deepvque.video.frame import check_size
from deepvque.video.picture import MIN_SIDE
from deepvque.video.read.inputs import DEFAULT_FPS

_REDUCTIONS: dict[str, Callable[[Tensor], Tensor]] = {"mean": torch.mean, "sum": torch.sum, "none": torch.clone}
# A score levels off under gross damage, and forgives much that an optimiser would otherwise be free to invent.
_PIXEL_WEIGHT = 5.0
_OVERSHOOT = 0.5  # of a reference; beyond it lie the ranges -1..1 and 0..255


class Loss(nn.Module):
    """About 1 - score / 100, plus `pixel_weight` times the root mean square error. It is 0 for identical input.

    Both inputs are RGB in 0..1, as (N, 3, H, W) or (N, 3, T, H, W), and the reference comes first.
    `reduction` is "mean", "sum" or "none". `viewing_distance` is as for `deepvque.score`.
    With `screen_height`, in pixels, the input is a crop of a screen that high. Without it, the input fills the screen.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = "default",
        *,
        reduction: str = "mean",
        screen_height: int | None = None,
        pixel_weight: float = _PIXEL_WEIGHT,
        viewing_distance: float = STANDARD_DISTANCE,
    ) -> None:
        super().__init__()
        self._model = model = load_model(model)
        regressor = regressor_of(model)
        if model.description.architecture.backbone or not isinstance(regressor, MonotoneRegressor):
            raise ModelError(f"the model {model.description.name} has a backbone or an RBF kernel, and makes no loss")
        if reduction not in _REDUCTIONS:
            raise InputError(f"reduction must be {', '.join(_REDUCTIONS)}, not {reduction!r}")
        if screen_height is not None and not screen_height >= MIN_SIDE:
            raise InputError(f"screen_height must be at least {MIN_SIDE} pixels, not {screen_height}")
        if not pixel_weight >= 0:
            raise InputError(f"pixel_weight must be 0 or more, not {pixel_weight}")
        self.pixel_weight = pixel_weight
        self.reduction = reduction
        self.screen_height = screen_height
        self._regressor = regressor
        gains = viewing_gains(model, viewing_distance) * np.ones(regressor.input_count)
        self._constants = tuple(map(tuple, (gains, model.time_norms, regressor.powers, regressor.weights)))
        self._networks: dict[Architecture, Network] = {}

    def forward(self, reference: Tensor, distorted: Tensor) -> Tensor:
        inputs = self._inputs(reference, distorted)
        _, norms, powers, weights = constant(np.array, self._constants, like=inputs)
        over_time = power(power(inputs, norms).mean(1), 1 / norms) if inputs.shape[1] > 1 else inputs[:, 0]
        odds = power((power(over_time, powers) * weights).sum(-1), self._regressor.steepness)
        squared_error = (reference.to(odds.dtype) - distorted.to(odds.dtype)).square().flatten(1).mean(1)
        return _REDUCTIONS[self.reduction](odds / (1 + odds) + self.pixel_weight * power(squared_error, 0.5))

    @torch.no_grad()
    def score(self, reference: Tensor, distorted: Tensor, *, fps: float = DEFAULT_FPS) -> Tensor:
        """Each item's score, as `deepvque.score` gives it for frames that need no aligning. It has no gradient."""
        if not fps > 0:
            raise InputError(f"fps must be above 0, not {fps}")
        inputs, model = self._inputs(reference, distorted), self._model
        seconds = np.full(inputs.shape[1], 1 / fps)
        scores = [
            pooled_moments(model, self._regressor, rows, seconds)
            if model.description.pooling
            else self._regressor.predict(model.average(rows))
            for rows in inputs.cpu().double().numpy()
        ]
        return inputs.new_tensor(np.array(scores))

    def _inputs(self, reference: Tensor, distorted: Tensor) -> Tensor:
        """The regressor's, as (items, frames, inputs)."""
        _check(reference, distorted)
        # Half precision would drown the errors that matter.
        dtype = torch.float64 if torch.float64 in (reference.dtype, distorted.dtype) else torch.float32
        clips = [(rgb if rgb.ndim == 5 else rgb[:, :, None]).to(dtype) for rgb in (reference, distorted)]
        items, _, frames, height, width = clips[0].shape
        network = self._network(min(height, width))
        matrix = usual_matrix(self.screen_height or width, self.screen_height or height)
        volumes, places = _volumes(frames, network.architecture)
        with torch.autocast("cpu" if reference.is_meta else reference.device.type, enabled=False):
            planes = (_planes(clip[:, :, volumes.ravel()] if frames > 1 else clip, matrix) for clip in clips)
            found = network(next(planes), next(planes), clips[0].new_ones(items * len(volumes), volumes.shape[1]))
        distances = found.distances.expand(-1, found.ms_ssim.shape[1], -1)
        inputs = torch.cat([1 - found.ms_ssim[..., None], distances], dim=-1).to(dtype)
        gains = constant(np.array, self._constants, like=inputs)[0]
        return inputs.reshape(items, -1, len(gains))[:, places] * gains

    def _network(self, side: int) -> Network:
        architecture = self._model.description.architecture
        if self.screen_height:
            architecture = architecture.for_part_of_screen(side, self.screen_height)
        if architecture not in self._networks:
            self._networks[architecture] = Network(architecture, self._model.weights)
        return self._networks[architecture]


def _check(reference: Tensor, distorted: Tensor) -> None:
    for name, rgb in ("reference", reference), ("distorted input", distorted):
        if not (torch.is_tensor(rgb) and rgb.is_floating_point()):
            raise InputError(f"the {name} must be a tensor of floats in 0..1, not {getattr(rgb, 'dtype', type(rgb))}")
    shape = tuple(reference.shape)
    if shape != distorted.shape:
        raise InputError(f"the reference has shape {shape} and the distorted input {tuple(distorted.shape)}")
    if len(shape) not in (4, 5) or shape[1] != 3 or 0 in shape:
        raise InputError(f"the inputs have shape {shape}; give RGB as (N, 3, H, W) or (N, 3, T, H, W)")
    check_size("the input", shape[-1], shape[-2])
    if not reference.is_meta:
        low, high = (float(end) for end in reference.detach().aminmax())
        if low < -_OVERSHOOT or high > 1 + _OVERSHOOT:
            raise InputError(f"the reference has values from {low:g} to {high:g}; scale both inputs to 0..1")


def _volumes(frames: int, architecture: Architecture) -> tuple[np.ndarray, np.ndarray]:
    """The frames of each volume, and where each frame is among those judged."""
    sliding = architecture.sliding
    volumes = numbered_volumes(frames, frames if sliding else architecture.volume_frames, sliding=sliding)
    is_own = [place >= repeated for numbers, repeated in volumes for place in range(len(numbers))]
    places = np.arange(frames) if sliding else np.flatnonzero(is_own)  # a sliding encoder judges only its own
    return np.array([numbers for numbers, _ in volumes]), places


def _planes(rgb: Tensor, matrix: str) -> Planes:
    """From (items, 3, frames, rows, columns)."""
    mix = constant(_to_signals, matrix, like=rgb)
    signals = product(mix[:, :3], rgb.transpose(0, 1).flatten(1)) + mix[:, 3:]
    return {name: Signal([signal.view(-1, *rgb.shape[-2:])]) for name, signal in zip("yuv", signals, strict=True)}


def _to_signals(matrix: str) -> np.ndarray:
    """Three columns of weights, and one of offsets."""
    return np.column_stack([rgb_to_ycbcr(matrix), BLACK - MID_LEVEL]) / LEVELS_PER_UNIT
