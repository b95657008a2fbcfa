"""Training the masked distance on every kind of label at once, then fitting the SVR over it."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.stats import zscore
from torch import Tensor, nn
from torch.nn import functional

from deepvque.features.architecture import Architecture
from deepvque.model import MonotoneRegressor
from deepvque.training.fitting import non_negative_svr, with_link
from train.fit.distance import MS_SSIM_POWER, DistanceModel
from train.fit.labels import ExampleTable

STEPS = 1000
_LEARNING_RATE = 0.03
_SCALE_SETTER = "live_images"  # another set's viewers may use the scale differently


class _Part(NamedTuple):
    examples: int  # in a batch
    loss_weight: float


_MIX = {
    "live_images": _Part(12, 2.0),
    "tid2013": _Part(20, 3.0),
    "invisible": _Part(2, 0.5),
    "clips": _Part(24, 8.0),
    "stills": _Part(18, 3.0),
    "ceiling": _Part(8, 4.0),
    "no better": _Part(18, 9.0),
    "held": _Part(3, 0.15),
}
_SCENES_OF_STILLS = 3  # in a batch
_BETWEEN_SCENES = 0.15  # the weight of a pair of stills from two scenes, which viewers' scores teach better
_PENALTY = 0.02
_MAX_GRADIENT_NORM = 2.0  # a few ruined examples in a batch would otherwise undo many steps
# Misses are counted in tens of points, and in threes where two scores of one clip are compared, which is more exact.
_POINTS_A_UNIT, _POINTS_A_UNIT_WITHIN_CLIP = 10, 3
_VIEWERS_NOISE_UNITS = 0.7  # a larger miss counts in proportion, and not by its square
# How fast a difference makes the order of two examples certain: in the log of our damage, and in their labels' harm.
_START_SHARPNESS, _LABEL_SHARPNESS = 6, 4
_EXAMPLES_AT_ONCE = 32  # bounds the memory of scoring them
# Nothing else tells the model how bad flicker is, so a ceiling alone would let it sink to the bottom of the scale.
_ROOM_UNDER_CEILING, _FLOOR_WEIGHT = 30, 0.3
_LEAST_IF_INVISIBLE = 99.3
# VMAF, and about what AVT-VQDB-UHD-1's viewers gave encodes with that score, with MOS 1 as 0 and 4.6 as 100.
_VIEWERS_BY_VMAF = (0, 28, 55, 75, 90, 100), (12, 40, 63, 80, 91, 98)
_ANCHOR_WEIGHT = 0.15


class _Losses(nn.Module):
    def __init__(self, model: DistanceModel, examples: ExampleTable) -> None:
        super().__init__()
        self.model = model
        self._examples = examples
        self.other_viewers = nn.Parameter(torch.zeros(3))  # how their use of the scale differs: slope, shift and top
        self.sharpness = nn.Parameter(torch.zeros(()))

    def forward(self, batch: dict[str, np.ndarray]) -> Tensor:
        examples = self._examples
        measured = np.unique([(row, examples.plain[row]) for rows in batch.values() for row in rows])
        log_damage = self.model(examples.samples, measured)
        total = _PENALTY * torch.stack([tap.penalty() for tap in self.model.taps]).sum()
        for kind, rows in batch.items():
            own, plain = (log_damage[np.searchsorted(measured, each)] for each in (rows, examples.plain[rows]))
            total = total + _MIX[kind].loss_weight * self._loss(kind, rows, own, plain)
        return total

    def _loss(self, kind: str, rows: np.ndarray, log_damage: Tensor, plain_log_damage: Tensor) -> Tensor:
        examples = self._examples
        scores = self.model.score(log_damage)
        if kind == "clips":
            # Pairs that the teachers agree on, and all pairs of encodes, which is what VMAF was made for.
            harm = examples.teacher_harm[rows]
            is_encode = examples.is_encode[rows]
            trusted = ((harm[:, None] - harm).prod(axis=-1) > 0) | np.outer(is_encode, is_encode)
            return self._ranking(log_damage, rows, trusted) + _ANCHOR_WEIGHT * self._anchor(scores, rows)
        if kind == "stills":
            scene = examples.scene[rows]
            return self._ranking(log_damage, rows, np.where(scene[:, None] == scene, 1, _BETWEEN_SCENES))
        if kind == "ceiling":
            excess = scores - torch.tensor(examples.ceiling[rows])
            return (excess.relu() + _FLOOR_WEIGHT * (-excess - _ROOM_UNDER_CEILING).relu()).mean() / _POINTS_A_UNIT
        if kind == "invisible":
            return (_LEAST_IF_INVISIBLE - scores).relu().mean()
        if kind in ("no better", "held"):
            least, most = self.model.score(plain_log_damage) * torch.tensor(examples.shares[rows].T)
            return ((scores - most).relu() + (least.detach() - scores).relu()).mean() / _POINTS_A_UNIT_WITHIN_CLIP
        if kind != _SCALE_SETTER:
            slope, shift, top = self.other_viewers
            scores = self.model.score(log_damage * slope.exp() + shift) * (1 + top / _POINTS_A_UNIT)
        quality = torch.tensor(examples.quality[rows] / _POINTS_A_UNIT).float()
        return functional.smooth_l1_loss(scores / _POINTS_A_UNIT, quality, beta=_VIEWERS_NOISE_UNITS)

    def _anchor(self, scores: Tensor, rows: np.ndarray) -> Tensor:
        """Pictures cannot say how far down the scale a poor video encode lies, and rankings cannot either."""
        expected = torch.tensor(np.interp(self._examples.teachers[rows, 0], *_VIEWERS_BY_VMAF))
        misses = functional.smooth_l1_loss(scores / _POINTS_A_UNIT, expected.float() / _POINTS_A_UNIT, reduction="none")
        return (misses * torch.tensor(self._examples.is_encode[rows])).mean()

    def _ranking(self, log_damage: Tensor, rows: np.ndarray, pair_weights: np.ndarray) -> Tensor:
        harm = torch.tensor(self._examples.harm[rows]).float()
        weights = torch.tensor(pair_weights).float()
        logits = _START_SHARPNESS * self.sharpness.exp() * (log_damage[:, None] - log_damage)
        chance_worse = torch.sigmoid(_LABEL_SHARPNESS * (harm[:, None] - harm))
        return functional.binary_cross_entropy_with_logits(logits, chance_worse, weights / weights.mean())


def _drawn(kind: str, rows: np.ndarray, examples: ExampleTable, random: np.random.Generator) -> np.ndarray:
    if kind == "stills":
        scenes = examples.scene[rows]
        rows = rows[np.isin(scenes, random.choice(np.unique(scenes), _SCENES_OF_STILLS, replace=False))]
    return random.choice(rows, min(_MIX[kind].examples, len(rows)), replace=False)


def train_distance(architecture: Architecture, examples: ExampleTable, usable: np.ndarray) -> DistanceModel:
    """On the examples that `usable` marks."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    # Activity uses no label, and pictures have none in time, so the clips always set what is typical.
    typical = [tap.activity[examples.kind == "clips"].mean(0) for tap in examples.samples.taps]
    model = DistanceModel(architecture, typical)
    losses = _Losses(model, examples)
    optimiser = torch.optim.Adam(losses.parameters(), betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _LEARNING_RATE, STEPS, pct_start=0.1, cycle_momentum=False
    )
    usable = usable & usable[examples.plain] & (examples.distortion != "hold")  # see `lower_frame_rate`
    pools = {kind: np.flatnonzero(usable & (examples.kind == kind)) for kind in _MIX}
    for _ in range(STEPS):
        optimiser.zero_grad()
        batch = {kind: _drawn(kind, rows, examples, random) for kind, rows in pools.items() if len(rows)}
        losses(batch).backward()
        nn.utils.clip_grad_norm_(losses.parameters(), _MAX_GRADIENT_NORM)
        optimiser.step()
        schedule.step()
    return model


@torch.no_grad()
def sampled_inputs(model: DistanceModel, examples: ExampleTable, marked: np.ndarray) -> np.ndarray:
    batches = np.array_split(np.flatnonzero(marked), marked.sum() // _EXAMPLES_AT_ONCE + 1)
    return torch.cat([model.inputs(examples.samples, rows) for rows in batches]).double().numpy()


def fit_svr(model: DistanceModel, examples: ExampleTable, usable: np.ndarray) -> MonotoneRegressor:
    """As in the paper, over two estimates: MS-SSIM and the whole feature distance. Human scores then set the scale."""
    rows = usable & (examples.is_encode | ~np.isnan(examples.quality))
    inputs = sampled_inputs(model, examples, rows)
    kind = examples.kind[rows]
    harm = examples.harm[rows]
    estimates = np.column_stack([inputs[:, 0] ** MS_SSIM_POWER, inputs[:, 1:].sum(axis=1)])
    # Each kind is labelled on its own scale, so its labels are given the mean and spread of its examples' damage.
    damage = np.empty(len(harm))
    for name in set(kind):
        own = kind == name
        seen = np.log(estimates[own].sum(axis=1))
        damage[own] = np.exp(seen.mean() + seen.std() * zscore(harm[own]))
    importance = 1 / (damage * estimates.sum(axis=1))  # so that errors count as ratios
    weights, _ = non_negative_svr(estimates, damage, importance / importance.mean(), tube=0.0)
    counts = 1, inputs.shape[1] - 1
    powers = np.repeat([MS_SSIM_POWER, 1.0], counts)
    weights = np.repeat(weights, counts)
    rated = kind == (_SCALE_SETTER if _SCALE_SETTER in kind else "tid2013")
    quality = examples.quality[rows][rated]
    return with_link(inputs[rated], quality, powers, weights, higher_is_better=True, ends=(100.0, 0.0))
