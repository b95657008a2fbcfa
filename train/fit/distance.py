"""The masked distance and the mapping to a score, in the form that gradient descent trains."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from deepvque.features.architecture import AGAIN, DETAIL_FEATURES, Architecture, Tap
from deepvque.features.cpu.resample import LEVELS_PER_UNIT
from deepvque.features.torch.distance import volume_gain
from train.data.cells import Sample, TapSample
from train.fit.cell_norms import MASK_POOLS, NORM, cell_norms

MS_SSIM_POWER = 0.5
_MS_SSIM_WEIGHT = 0.2  # left free, it sinks to nothing: the distance can do its work
_EXPONENT_RANGE = (0.35, NORM)  # beyond the norm, a moment would count for more than its time

# The plain starting point, which the penalty draws every parameter back to.
_START_FLOOR, _START_DAMPING, _START_GAIN, _START_DISTANCE, _START_LIMIT = 0.02, 0.2, 3, 0.1, 10.0
_HARDLY_MASKED = {"own_mask": -2.0, "pools": -2.0}
# Some taps start away from it, by these logarithms, at the job that they are meant for.
_STARTS: dict[str, dict[str, float]] = {
    "luma.2": {"exponent": 0.7},  # gross faults
    "luma.0.texture": {"lost": 1, "own_mask": -1, "pools": -1, "floor": 1, "damping": 1.5, "damper": -1},  # lost detail
    "detail.uv": {"limit": -3.5, "floor": 1.5, "threshold": 2},  # added lines and noise, and not a codec's blocks
    f"luma.1{AGAIN}": {"floor": -2, "limit": -3.5, "gain": -1},  # faint steps where the source is smooth
    # Flicker.
    f"luma.2{AGAIN}": _HARDLY_MASKED | {"change weight": 4, "gain": -3, "exponent": -0.5, "floor": 1, "threshold": 1},
    f"luma.0.texture{AGAIN}": {"lost": -6, "floor": -2, "limit": -1.5},  # more contrast than the source has
    # Added lines.
    f"detail.y{AGAIN}": _HARDLY_MASKED | {"lost": -6, "threshold": 2, "damping": -2, "exponent": -0.5, "limit": -3.5},
}
_START_KNEE = 0.3  # of the typical activity
_OWN_MASKING, _POOLED_MASKING = 0.3, 0.7  # the shares of a feature's own magnitude, and of its cell's others
_START_LOG_STEEPNESS = 0.4
# A block's mean level hides little, so it loses these shares of its say in masking, and gets a higher floor instead.
_MEAN_CUT_IN_POOLS, _MEAN_CUT_IN_OWN, _MEAN_CUT_IN_DAMPING = 0.999, 0.99, 0.999
_MEAN_FLOOR = 0.1
# Rounding, in 8-bit levels. It averages out over a block's side, but a conversion can shift the block's mean.
_ROUNDING_LEVELS, _DETAIL_ROUNDING_LEVELS, _MEAN_SHIFT_LEVELS = 0.15, 0.15, 0.5
_POOL_SPREAD = 0.3  # pools that started alike would stay alike
_CHANNEL_PENALTY, _SHARED_PENALTY = 0.6, 0.04  # against 1 for the exponent
_IGNORED = 1e-4  # a weight must be positive
_LEAST_ACTIVITY = 1e-5  # stands for that of a channel which is always zero


@dataclass(frozen=True)
class Cells:
    """One tap of many samples. Features are (samples, channels, cells)."""

    reference: Tensor
    error: Tensor
    share: Tensor
    activity: Tensor

    @staticmethod
    def stacked(taps: Sequence[TapSample]) -> "Cells":
        return Cells(
            reference=torch.from_numpy(np.array([tap.reference.T for tap in taps], order="C")),
            error=torch.from_numpy(np.array([tap.error.T for tap in taps], order="C")),
            share=torch.from_numpy(np.stack([tap.share for tap in taps])),
            activity=torch.from_numpy(np.stack([tap.activity for tap in taps])),
        )


class Samples:
    def __init__(self, samples: Sequence[Sample]) -> None:
        self.ms_ssim_loss = torch.tensor([sample.ms_ssim_loss for sample in samples])
        self.taps = {name: Cells.stacked([sample.taps[name] for sample in samples]) for name in samples[0].taps}


@dataclass(frozen=True)
class Channels:
    """What is known of a tap's channels before any label is read."""

    typical: Tensor  # each one's usual activity in video
    is_mean: Tensor  # 1 for a block's mean level
    is_change: Tensor  # 1 for what changes from frame to frame, and so is zero in a picture

    @staticmethod
    def of(name: str, cells: Cells, is_video: np.ndarray) -> "Channels":
        typical = cells.activity[is_video].mean(0)
        is_change = cells.activity[~is_video].mean(0) < 0.01 * typical
        # The leading components are a block's mean level, one for each plane.
        means = {"luma": 1, "chroma": 2, "detail": 0}[name.partition(".")[0]]
        return Channels(typical + _LEAST_ACTIVITY, (torch.arange(len(typical)) < means).float(), is_change.float())

    def joined(self, other: "Channels") -> "Channels":
        return Channels(*(torch.cat(parts) for parts in zip(vars(self).values(), vars(other).values(), strict=True)))


class TapDistance(nn.Module):
    """Parameters are logarithms of factors on a plain starting point, so all stay positive and shrink towards it."""

    def __init__(self, tap: Tap, side: int, own: Channels, damper: Channels) -> None:
        """`side` is that of the blocks that the features are of. `damper` is the tap that damps all taps."""
        super().__init__()
        self.name = tap.name
        self._own = own
        self._damping = own.joined(damper)
        self._count = tap.channels
        # Colour can be lost or added, but darker is not "lost".
        self._has_direction = torch.ones(tap.channels) if tap.name.startswith("chroma") else 1 - own.is_mean
        # The amounts of chroma's detail only mask: they depend on how a codec's flat blocks fall among the cells.
        is_error = torch.arange(tap.channels) % DETAIL_FEATURES == DETAIL_FEATURES - 1
        self._say = torch.where(is_error | (tap.name != "detail.uv"), 1.0, _IGNORED)
        self._rounding = _DETAIL_ROUNDING_LEVELS if tap.name.startswith("detail") else _ROUNDING_LEVELS / side
        names = "weight", "added", "own_mask", "floor", "threshold"
        self.channels = nn.ParameterDict({name: torch.zeros(tap.channels) for name in names})
        self.channels["damping"] = nn.Parameter(torch.zeros(len(self._damping.typical)))
        shape = MASK_POOLS, tap.channels
        self.pools = nn.ParameterDict({"read": _POOL_SPREAD * torch.randn(shape), "write": torch.zeros(shape)})
        shared = "lost", "own_mask", "pools", "floor", "knee", "damping", "gain", "exponent", "threshold", "limit"
        of_changes = "change weight", "change pools", "change damping", "change knee"
        starts = dict.fromkeys((*shared, *of_changes, "damper"), 0.0) | _STARTS.get(tap.name, {})
        self.overall = nn.ParameterDict({name: torch.tensor([float(start)]) for name, start in starts.items()})
        self._starts = torch.cat([*self.overall.values()]).detach()

    def head(self) -> dict[str, Tensor]:
        """The arrays that a model stores."""
        own, read, write, floor = self._masking()
        return {"masking": own.diag() + write.T @ read, "floor": floor} | self._error_weights() | self._pooling()

    def _factors(self, name: str) -> Tensor:
        """Each channel's own factor, times the one that all share."""
        return (self.channels[name] + self.overall[name]).exp()

    def _masking(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """How the reference's features in a cell hide an error there: each its own, and through a few pools.

        A whole matrix would overfit.
        """
        typical, is_mean, is_change = self._own.typical, self._own.is_mean, self._own.is_change
        heard = 1 - _MEAN_CUT_IN_POOLS * is_mean
        heard = heard * typical[2:].mean() / (heard * typical).sum()  # a pool is as loud as one feature
        read = (self.pools["read"] + self.overall["pools"] + self.overall["change pools"] * is_change).exp() * heard
        write = self.pools["write"].exp() * (_POOLED_MASKING / MASK_POOLS)
        own = self._factors("own_mask") * (1 - _MEAN_CUT_IN_OWN * is_mean)
        floor = self._factors("floor") * (_START_FLOOR + _MEAN_FLOOR * is_mean)
        return _OWN_MASKING * own, read, write, floor

    def _error_weights(self) -> dict[str, Tensor]:
        """What losing or adding each feature costs, and the cost that rounding alone would have."""
        is_mean = self._own.is_mean
        weight = self.channels["weight"] + self.overall["change weight"] * self._own.is_change
        scale = self._say / self._count**0.5
        lost = (weight + self.overall["lost"] * (1 - is_mean)).exp() * scale
        added = (weight + self.channels["added"] * self._has_direction).exp() * scale
        levels = self._factors("threshold") * (self._rounding + _MEAN_SHIFT_LEVELS * is_mean)
        return {"lost": lost, "added": added, "threshold": (lost + added) / 2 * levels / LEVELS_PER_UNIT}

    def _pooling(self) -> dict[str, Tensor]:
        """From the errors of a picture's cells to one distance, which the whole picture's activity damps."""
        channels = self._damping
        is_damper = torch.arange(len(channels.typical)) >= self._count
        shared = self.overall["change damping"] * channels.is_change + self.overall["damper"] * is_damper
        damping = self._factors("damping") * shared.exp() * (1 - _MEAN_CUT_IN_DAMPING * channels.is_mean)
        damping = damping * _START_DAMPING / len(damping)
        knee = _START_KNEE * (self.overall["knee"] + self.overall["change knee"] * channels.is_change).exp()
        exponent = self.overall["exponent"].exp().clamp(*_EXPONENT_RANGE)
        distance = _START_DISTANCE * self.overall["gain"].exp()
        return {
            "knee": knee * channels.typical,
            "damping": damping,
            # A picture of typical activity keeps its gain while the damping is learned.
            "gain": _START_GAIN * ((1 + 1 / knee) ** damping).prod() * distance ** (1 / exponent),
            "norm": torch.tensor([NORM]),
            "exponent": exponent,
            "limit": _START_LIMIT * self.overall["limit"].exp(),
        }

    def forward(self, cells: Cells, damper: Cells, rows: np.ndarray) -> Tensor:
        head = self._pooling()
        weights = torch.vstack([*self._masking(), *self._error_weights().values()])
        chosen = torch.from_numpy(rows)
        reference, error, share = (one.index_select(0, chosen) for one in (cells.reference, cells.error, cells.share))
        pooled = cell_norms(reference, error, share, weights, head["limit"])
        activity = torch.hstack([cells.activity[chosen], damper.activity[chosen]])
        return (pooled * volume_gain(activity, head)) ** head["exponent"]

    def penalty(self) -> Tensor:
        spreads = [values.square().mean() for values in (*self.channels.values(), *self.pools.values())]
        strayed = (torch.cat([*self.overall.values()]) - self._starts).square().sum()
        exponent = self.overall["exponent"].square().sum()
        return _CHANNEL_PENALTY * torch.stack(spreads).sum() + _SHARED_PENALTY * strayed + exponent


class DistanceModel(nn.Module):
    def __init__(self, architecture: Architecture, samples: Samples, is_video: np.ndarray) -> None:
        """`is_video` marks the samples of more than one frame."""
        super().__init__()
        assert architecture.damped_by
        self._damper = architecture.damped_by
        channels = {name: Channels.of(name, cells, is_video) for name, cells in samples.taps.items()}
        sides = {name: tap.cell[1] for name, tap in architecture.layer_taps().items()}
        sides |= {texture.name: sides[texture.source] for texture in architecture.textures}
        self.taps = []
        for tap in architecture.taps():
            source = tap.name.removesuffix(AGAIN)
            self.taps.append(TapDistance(tap, sides.get(source, 1), channels[source], channels[self._damper]))
        self._registered = nn.ModuleList(self.taps)
        self.log_steepness = nn.Parameter(torch.tensor(_START_LOG_STEEPNESS))

    def inputs(self, samples: Samples, rows: np.ndarray) -> Tensor:
        """As a regressor gets them."""
        damper = samples.taps[self._damper]
        distances = [tap(samples.taps[tap.name.removesuffix(AGAIN)], damper, rows) for tap in self.taps]
        return torch.stack([samples.ms_ssim_loss[rows], *distances], dim=1)

    def forward(self, samples: Samples, rows: np.ndarray) -> Tensor:
        return self.log_damage(self.inputs(samples, rows))

    @staticmethod
    def log_damage(inputs: Tensor) -> Tensor:
        return (_MS_SSIM_WEIGHT * inputs[:, 0] ** MS_SSIM_POWER + inputs[:, 1:].sum(1)).log()

    def score(self, log_damage: Tensor) -> Tensor:
        return 100 * torch.sigmoid(-log_damage * self.log_steepness.exp())

    def arrays(self) -> dict[str, np.ndarray]:
        heads = {tap.name: tap.head() for tap in self.taps}
        return {f"distance.{tap}.{name}": array.detach().numpy() for tap in heads for name, array in heads[tap].items()}
