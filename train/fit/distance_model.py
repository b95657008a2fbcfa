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
from train.data.cells import Sample

MS_SSIM_POWER = 0.5
_MASK_POOLS = 2  # the masking matrix is a diagonal plus this many outer products, which keeps it from overfitting
_NORMS = {"luma.1": 4.0, FINE_TAP: 4.0}  # 2 elsewhere; 4 lets the worst regions count for more
_START_EXPONENTS = {"luma.3": 2.0, FINE_TAP: 0.5, f"{FINE_TAP}.texture": 0.6}  # the first answers to gross faults alone
_MAX_EXPONENT = 3.0  # a larger one would let one ruined moment decide a long video's score


@dataclass(frozen=True)
class Cells:
    """One tap of many samples."""

    reference: Tensor
    error: Tensor
    share: Tensor
    activity: Tensor


class Samples:
    def __init__(self, samples: Sequence[Sample]) -> None:
        self.ms_ssim_loss = torch.tensor([sample.ms_ssim_loss for sample in samples])
        self.taps = [
            Cells(*(torch.from_numpy(np.stack([getattr(tap, name) for tap in taps])) for name in Cells.__annotations__))
            for taps in zip(*(sample.taps for sample in samples), strict=True)
        ]


class TapDistance(nn.Module):
    """Parameters are logarithms of factors on a plain starting point, so all stay positive and shrink towards it."""

    def __init__(self, tap: Tap, source: Tap, typical: Tensor) -> None:
        """`source` is the tap itself, or for a texture the one that it sums up."""
        super().__init__()
        self.name, self._typical = tap.name, typical
        # The leading components are a block's mean level, one for each plane. A mean masks nothing.
        self._is_mean = (torch.arange(tap.channels) < (2 if tap.name.startswith("chroma") else 1)).float()
        self._has_no_direction = self._is_mean * (not tap.name.startswith("chroma"))  # darker is not "lost"
        self._rounding = 0.15 if source.name == FINE_TAP else 0.3 / source.cell[1]  # in levels
        self._start_exponent = _START_EXPONENTS.get(tap.name, 1.0)
        names = "weight", "added", "own_mask", "floor", "damping", "threshold"
        self.channels = nn.ParameterDict({name: torch.zeros(tap.channels) for name in names})
        self.pools = nn.ParameterDict(
            {"read": 0.3 * torch.randn(_MASK_POOLS, tap.channels), "write": torch.zeros(_MASK_POOLS, tap.channels)}
        )
        shared = "lost", "own_mask", "pools", "floor", "knee", "damping", "gain", "exponent", "threshold"
        self.overall = nn.ParameterDict({name: torch.zeros(1) for name in shared})

    def head(self) -> dict[str, Tensor]:
        """The arrays that a model stores."""
        each, overall, is_mean, count = self.channels, self.overall, self._is_mean, len(self._typical)
        pooled = 1 - 0.98 * is_mean
        pooled = pooled * self._typical[2:].mean() / (pooled * self._typical).sum()
        read = (self.pools["read"] + overall["pools"]).exp() * pooled
        own = (each["own_mask"] + overall["own_mask"]).exp() * (1 - 0.9 * is_mean)
        damping = (each["damping"] + overall["damping"]).exp() * (1 - 0.999 * is_mean) * 0.2 / count
        # The fine taps' are fixed: left free they turn into detectors of noise, and stop seeing lost detail.
        learned = overall["exponent"] * (not self.name.startswith(FINE_TAP))
        exponent = (self._start_exponent * learned.exp()).clamp(max=_MAX_EXPONENT)
        lost = (each["weight"] + overall["lost"] * (1 - is_mean)).exp() / count**0.5
        added = (each["weight"] + each["added"] * (1 - self._has_no_direction)).exp() / count**0.5
        # Rounding averages out over a block, but a conversion can shift its mean by half a level.
        levels = (each["threshold"] + overall["threshold"]).exp() * (self._rounding + 0.5 * is_mean)
        return {
            "masking": 0.3 * own.diag() + 0.7 * self.pools["write"].exp().T @ read / _MASK_POOLS,
            "floor": 0.02 * (each["floor"] + overall["floor"]).exp() * (1 + 4 * is_mean),
            "lost": lost,
            "added": added,
            "threshold": (lost + added) / 2 * levels / LEVELS_PER_UNIT,
            "knee": 0.3 * self._typical * overall["knee"].exp(),
            "damping": damping,
            "gain": 3 * damping.sum().exp() * (0.2 * overall["gain"].exp()) ** (1 / exponent),
            "norm": torch.tensor([_NORMS.get(self.name, 2.0)]),
            "exponent": exponent,
        }

    def forward(self, cells: Cells, rows: np.ndarray) -> Tensor:
        head, reference = self.head(), cells.reference[rows].float()
        norm = float(head["norm"])
        errors = masked_errors(reference, reference + cells.error[rows], head) + 1e-9
        pooled = (errors ** (norm / 2) * cells.share[rows]).sum(1) ** (1 / norm)
        return (pooled * volume_gain(cells.activity[rows], head)) ** head["exponent"]

    def penalty(self) -> Tensor:
        spreads = [values.square().mean() for values in (*self.channels.values(), *self.pools.values())]
        return 0.6 * torch.stack(spreads).sum() + self.overall["exponent"].square().sum()


class DistanceModel(nn.Module):
    def __init__(self, architecture: Architecture, typical: Sequence[Tensor]) -> None:
        """`typical` is each tap's usual activity."""
        super().__init__()
        sources = architecture.layer_taps()
        sources |= {texture.name: sources[texture.source] for texture in architecture.textures}
        taps = zip(architecture.taps(), typical, strict=True)
        self.taps = [TapDistance(tap, sources[tap.name], activity) for tap, activity in taps]
        self._registered = nn.ModuleList(self.taps)
        self.log_steepness = nn.Parameter(torch.tensor(0.4))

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
