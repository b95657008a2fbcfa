"""The masked distance and the mapping to a score, in the form that gradient descent trains."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from deepvque.features.architecture import FINE_TAP, Architecture, Tap
from deepvque.features.cpu.distance import volume_gain
from deepvque.features.cpu.resample import LEVELS_PER_UNIT
from deepvque.features.torch.distance import masked_errors
from train.data.cells import Sample, TapSample

MS_SSIM_POWER = 0.5
_MASK_POOLS = 2  # the masking matrix is a diagonal plus this many outer products, which keeps it from overfitting
_NORMS = {"luma.1": 4.0, FINE_TAP: 4.0}  # 2 elsewhere; 4 lets the worst regions count for more
_START_EXPONENTS = {"luma.3": 2.0, FINE_TAP: 0.5, f"{FINE_TAP}.texture": 0.6}  # the first answers to gross faults alone
_MAX_EXPONENT = 3.0  # a larger one would let one ruined moment decide a long video's score

# The plain starting point, which the penalty draws every parameter back to.
_START_FLOOR, _START_DAMPING, _START_GAIN, _START_DISTANCE = 0.02, 0.2, 3, 0.2
_START_KNEE = 0.3  # of the typical activity
_OWN_MASKING, _POOLED_MASKING = 0.3, 0.7  # the shares of a feature's own magnitude, and of its cell's others
_START_LOG_STEEPNESS = 0.4
# A block's mean level hides little, so it loses these shares of its say in masking, and gets a higher floor instead.
_MEAN_CUT_IN_POOLS, _MEAN_CUT_IN_OWN, _MEAN_CUT_IN_DAMPING = 0.98, 0.9, 0.999
_MEAN_EXTRA_FLOORS = 4
# Rounding, in 8-bit levels. It averages out over a block's side, but a conversion can shift the block's mean.
_ROUNDING_LEVELS, _FINE_ROUNDING_LEVELS, _MEAN_SHIFT_LEVELS = 0.3, 0.15, 0.5
_POOL_SPREAD = 0.3  # pools that started alike would stay alike
_CHANNEL_PENALTY = 0.6  # against 1 for the exponent


@dataclass(frozen=True)
class Cells:
    """One tap of many samples."""

    reference: Tensor
    error: Tensor
    share: Tensor
    activity: Tensor

    @staticmethod
    def stacked(taps: Sequence[TapSample]) -> "Cells":
        return Cells(
            reference=torch.from_numpy(np.stack([tap.reference for tap in taps])),
            error=torch.from_numpy(np.stack([tap.error for tap in taps])),
            share=torch.from_numpy(np.stack([tap.share for tap in taps])),
            activity=torch.from_numpy(np.stack([tap.activity for tap in taps])),
        )


class Samples:
    def __init__(self, samples: Sequence[Sample]) -> None:
        self.ms_ssim_loss = torch.tensor([sample.ms_ssim_loss for sample in samples])
        self.taps = [Cells.stacked(taps) for taps in zip(*(sample.taps for sample in samples), strict=True)]


class TapDistance(nn.Module):
    """Parameters are logarithms of factors on a plain starting point, so all stay positive and shrink towards it."""

    def __init__(self, tap: Tap, source: Tap, typical: Tensor) -> None:
        """`source` is the tap itself, or for a texture the one that it sums up."""
        super().__init__()
        self.name = tap.name
        self._typical = typical
        self._channels = tap.channels
        # The leading components are a block's mean level, one for each plane.
        is_chroma = tap.name.startswith("chroma")
        self._is_mean = (torch.arange(tap.channels) < (2 if is_chroma else 1)).float()
        # Colour can be lost or added, but darker is not "lost".
        self._has_direction = torch.ones(tap.channels) if is_chroma else 1 - self._is_mean
        self._rounding = _FINE_ROUNDING_LEVELS if source.name == FINE_TAP else _ROUNDING_LEVELS / source.cell[1]
        names = "weight", "added", "own_mask", "floor", "damping", "threshold"
        self.channels = nn.ParameterDict({name: torch.zeros(tap.channels) for name in names})
        shape = _MASK_POOLS, tap.channels
        self.pools = nn.ParameterDict({"read": _POOL_SPREAD * torch.randn(shape), "write": torch.zeros(shape)})
        shared = "lost", "own_mask", "pools", "floor", "knee", "damping", "gain", "exponent", "threshold"
        self.overall = nn.ParameterDict({name: torch.zeros(1) for name in shared})

    def head(self) -> dict[str, Tensor]:
        """The arrays that a model stores."""
        return self._masking() | self._error_weights() | self._pooling()

    def _factors(self, name: str) -> Tensor:
        """Each channel's own factor, times the one that all share."""
        return (self.channels[name] + self.overall[name]).exp()

    def _masking(self) -> dict[str, Tensor]:
        """How the reference's features in a cell hide an error there."""
        heard = 1 - _MEAN_CUT_IN_POOLS * self._is_mean
        heard = heard * self._typical[2:].mean() / (heard * self._typical).sum()  # a pool is as loud as one feature
        read = (self.pools["read"] + self.overall["pools"]).exp() * heard
        pooled = _POOLED_MASKING * self.pools["write"].exp().T @ read / _MASK_POOLS
        own = self._factors("own_mask") * (1 - _MEAN_CUT_IN_OWN * self._is_mean)
        floor = _START_FLOOR * self._factors("floor") * (1 + _MEAN_EXTRA_FLOORS * self._is_mean)
        return {"masking": _OWN_MASKING * own.diag() + pooled, "floor": floor}

    def _error_weights(self) -> dict[str, Tensor]:
        """What losing or adding each feature costs, and the cost that rounding alone would have."""
        weight = self.channels["weight"]
        lost = (weight + self.overall["lost"] * (1 - self._is_mean)).exp() / self._channels**0.5
        added = (weight + self.channels["added"] * self._has_direction).exp() / self._channels**0.5
        levels = self._factors("threshold") * (self._rounding + _MEAN_SHIFT_LEVELS * self._is_mean)
        return {"lost": lost, "added": added, "threshold": (lost + added) / 2 * levels / LEVELS_PER_UNIT}

    def _pooling(self) -> dict[str, Tensor]:
        """From the errors of a volume's cells to one distance, which the whole volume's activity damps."""
        damping = self._factors("damping") * (1 - _MEAN_CUT_IN_DAMPING * self._is_mean)
        damping = damping * _START_DAMPING / self._channels
        exponent = self._exponent()
        distance = _START_DISTANCE * self.overall["gain"].exp()
        return {
            "knee": _START_KNEE * self._typical * self.overall["knee"].exp(),
            "damping": damping,
            "gain": _START_GAIN * damping.sum().exp() * distance ** (1 / exponent),
            "norm": torch.tensor([_NORMS.get(self.name, 2.0)]),
            "exponent": exponent,
        }

    def _exponent(self) -> Tensor:
        start = _START_EXPONENTS.get(self.name, 1.0)
        if self.name.startswith(FINE_TAP):  # left free, these turn into detectors of noise, and miss lost detail
            return torch.tensor([start])
        return (start * self.overall["exponent"].exp()).clamp(max=_MAX_EXPONENT)

    def forward(self, cells: Cells, rows: np.ndarray) -> Tensor:
        head = self.head()
        reference = cells.reference[rows].float()
        norm = float(head["norm"])
        errors = masked_errors(reference, reference + cells.error[rows], head) + 1e-9  # a root has no slope at 0
        pooled = (errors ** (norm / 2) * cells.share[rows]).sum(1) ** (1 / norm)
        return (pooled * volume_gain(cells.activity[rows], head)) ** head["exponent"]

    def penalty(self) -> Tensor:
        spreads = [values.square().mean() for values in (*self.channels.values(), *self.pools.values())]
        return _CHANNEL_PENALTY * torch.stack(spreads).sum() + self.overall["exponent"].square().sum()


class DistanceModel(nn.Module):
    def __init__(self, architecture: Architecture, typical: Sequence[Tensor]) -> None:
        """`typical` is each tap's usual activity."""
        super().__init__()
        sources = architecture.layer_taps()
        sources |= {texture.name: sources[texture.source] for texture in architecture.textures}
        taps = zip(architecture.taps(), typical, strict=True)
        self.taps = [TapDistance(tap, sources[tap.name], activity) for tap, activity in taps]
        self._registered = nn.ModuleList(self.taps)
        self.log_steepness = nn.Parameter(torch.tensor(_START_LOG_STEEPNESS))

    def inputs(self, samples: Samples, rows: np.ndarray) -> Tensor:
        """As a regressor gets them."""
        distances = [tap(cells, rows) for tap, cells in zip(self.taps, samples.taps, strict=True)]
        return torch.stack([samples.ms_ssim_loss[rows], *distances], dim=1)

    def forward(self, samples: Samples, rows: np.ndarray) -> Tensor:
        """The logarithm of the damage."""
        inputs = self.inputs(samples, rows)
        return (inputs[:, 0] ** MS_SSIM_POWER + inputs[:, 1:].sum(1)).log()

    def score(self, log_damage: Tensor) -> Tensor:
        return 100 * torch.sigmoid(-log_damage * self.log_steepness.exp())

    def arrays(self) -> dict[str, np.ndarray]:
        heads = {tap.name: tap.head() for tap in self.taps}
        return {f"distance.{tap}.{name}": array.detach().numpy() for tap in heads for name, array in heads[tap].items()}
