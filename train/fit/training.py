"""Training the masked distance on every kind of label at once, then fitting the SVR over it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from msgspec.structs import replace
from scipy.stats import zscore
from torch import Tensor, nn
from torch.nn import functional

from deepvque.features.architecture import Architecture
from deepvque.model import MonotoneRegressor
from deepvque.training.fitting import non_negative_svr, with_link
from train.data.damage import Random
from train.data.human_scores import RATED_SETS
from train.fit.distance import MS_SSIM_POWER, DistanceModel
from train.fit.labels import ExampleTable

STEPS = 2000
_SEED = 2  # runs differ by chance in how they meet the laws
_LEARNING_RATE = 0.05


class _Part(NamedTuple):
    examples: int  # in a batch
    loss_weight: float


_MIX = {
    "live_images": _Part(16, 8.0),
    "tid2013": _Part(32, 26.0),
    "clips": _Part(56, 30.0),
    "stills": _Part(32, 50.0),
    "bounded": _Part(28, 10.0),
    "worse": _Part(32, 28.0),
}
_SCENES_OF_STILLS = 4  # in a batch
_BETWEEN_SCENES = 0.25  # the weight of a pair of stills from two scenes, which viewers' scores teach better
_PENALTY = 0.004
_MAX_GRADIENT_NORM = 2.0  # a few ruined examples in a batch would otherwise undo many steps
# Misses are counted in tens of points, and in threes where two scores of one clip are compared, which is more exact.
_POINTS_A_UNIT, _POINTS_A_UNIT_WITHIN_CLIP = 10, 3
_VIEWERS_NOISE_UNITS = 0.7  # a larger miss counts in proportion, and not by its square
# How fast a difference makes the order of two examples certain: in the log of our damage, and in their labels' harm.
_START_SHARPNESS, _LABEL_SHARPNESS = 6, 4
_RATED_SHARPNESS = 1 / 3  # likewise, in viewers' points
_EXAMPLES_AT_ONCE = 32  # bounds the memory of scoring them
_URGENCY = 10  # how many times more often an example is drawn while it breaks its law
# More for the laws that have the least room to spare, and less for those that are only a rough guide.
_LAW_WEIGHTS = {
    "sharpened": 3.0,
    "lightly sharpened": 3.0,
    "steps of brightness": 2.0,
    "shifted": 4.0,
    "converted": 2.0,
    "source through RGB": 3.0,
    "encode through RGB": 3.0,
    "both through RGB": 3.0,
    "lines": 3.0,
    "chroma lines": 3.0,
    "steps of two levels": 3.0,
    "banded": 2.0,
    "grain removed": 2.0,
    "a twelfth of the size": 4.0,
    "panning colours": 0.4,
    "coloured column": 0.4,
}
_FLOOR_WEIGHT = 0.5  # a ceiling is a law, and a floor only keeps a fault from sinking
_ANCHOR_WEIGHT = 1.3
_ANCHOR_NOISE_UNITS = 0.3
_SAY_OF_PICTURES = 0.25  # of each set in the SVR: pictures want more MS-SSIM than is good for video across contents
_BENT_BANDS = (20, 40, 60, 80, 90)  # of VMAF; above them the laws place the scale, and below, VMAF is cut off at 0
_VMAF_CEILING = 99  # VMAF is cut off at 100, which fast motion reaches early
_TOP_POINTS = 10  # a bound this near to 100 is held the more exactly, the nearer it is


class _Losses(nn.Module):
    def __init__(self, model: DistanceModel, examples: ExampleTable) -> None:
        super().__init__()
        self.model = model
        self._examples = examples
        # How each set's viewers use the scale: its slope, shift and top.
        self.viewers = nn.ParameterDict({name: torch.zeros(3) for name in RATED_SETS})
        self.urgency = np.ones(len(examples.kind))
        self.sharpness = nn.ParameterDict({name: torch.zeros(()) for name in ("clips", "stills", "rated")})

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
        harm_of_labels = _LABEL_SHARPNESS * examples.harm[rows]
        if kind == "clips":
            # Pairs that the teachers agree on, and all pairs of encodes, which is what VMAF was made for.
            harm = examples.teacher_harm[rows]
            is_encode = examples.is_encode[rows]
            trusted = ((harm[:, None] - harm).prod(axis=-1) > 0) | np.outer(is_encode, is_encode)
            return self._ranking(kind, log_damage, harm_of_labels, trusted) + _ANCHOR_WEIGHT * self._anchor(
                scores, rows
            )
        if kind == "stills":
            scene = examples.scene[rows]
            return self._ranking(
                kind, log_damage, harm_of_labels, np.where(scene[:, None] == scene, 1, _BETWEEN_SCENES)
            )
        if kind == "bounded":
            least, most = torch.tensor(examples.bounds[rows].T).float()
            unit = (100 - least).clamp(_TOP_POINTS / 5, _TOP_POINTS)
            return self._breaches(rows, ((scores - most).relu() + _FLOOR_WEIGHT * (least - scores).relu()) / unit)
        if kind == "worse":
            least, most = torch.tensor(examples.gap[rows].T).float()
            gap = self.model.score(plain_log_damage) - scores
            return self._breaches(rows, ((least - gap).relu() + (gap - most).relu()) / _POINTS_A_UNIT_WITHIN_CLIP)
        slope, shift, top = self.viewers[kind]
        scores = self.model.score(log_damage * slope.exp() + shift) * (1 + top / _POINTS_A_UNIT)
        quality = torch.tensor(examples.quality[rows] / _POINTS_A_UNIT).float()
        miss = functional.smooth_l1_loss(scores / _POINTS_A_UNIT, quality, beta=_VIEWERS_NOISE_UNITS)
        return miss + self._ranking("rated", log_damage, -_RATED_SHARPNESS * examples.quality[rows], np.ones(1))

    def _breaches(self, rows: np.ndarray, breaches: Tensor) -> Tensor:
        """A law must hold on every scene, so the examples that break one are drawn more often."""
        self.urgency[rows] = 1 + _URGENCY * breaches.detach().clamp(max=1).numpy()
        weights = [_LAW_WEIGHTS.get(law, 1.0) for law in self._examples.distortion[rows]]
        return (breaches * torch.tensor(weights)).mean()

    def _anchor(self, scores: Tensor, rows: np.ndarray) -> Tensor:
        """Encodes score what VMAF v1 gives them, because people know its scale."""
        expected = torch.tensor(self._examples.teachers[rows, 0].clip(max=_VMAF_CEILING)).float()
        misses = functional.smooth_l1_loss(
            scores / _POINTS_A_UNIT, expected / _POINTS_A_UNIT, reduction="none", beta=_ANCHOR_NOISE_UNITS
        )
        return (misses * torch.tensor(self._examples.is_encode[rows])).mean()

    def _ranking(self, labels: str, log_damage: Tensor, harm: np.ndarray, pair_weights: np.ndarray) -> Tensor:
        """A difference in `harm` is the log odds that one example is the worse."""
        weights = torch.tensor(pair_weights).float()
        logits = _START_SHARPNESS * self.sharpness[labels].exp() * (log_damage[:, None] - log_damage)
        chance_worse = torch.tensor(harm[:, None] - harm).float().sigmoid()
        return functional.binary_cross_entropy_with_logits(logits, chance_worse, weights / weights.mean())


def _drawn(kind: str, rows: np.ndarray, examples: ExampleTable, urgency: np.ndarray, random: Random) -> np.ndarray:
    if kind == "stills":
        scenes = examples.scene[rows]
        rows = rows[np.isin(scenes, random.choice(np.unique(scenes), _SCENES_OF_STILLS, replace=False))]
    return random.choice(
        rows, min(_MIX[kind].examples, len(rows)), replace=False, p=urgency[rows] / urgency[rows].sum()
    )


def train_distance(architecture: Architecture, examples: ExampleTable, usable: np.ndarray) -> DistanceModel:
    """On the examples that `usable` marks. Runs give the taps different jobs, so their mean is worse than each."""
    torch.manual_seed(_SEED)
    torch.set_num_threads(1)
    random = np.random.default_rng(_SEED)
    model = DistanceModel(architecture, examples.samples, examples.is_video)
    losses = _Losses(model, examples)
    optimiser = torch.optim.Adam(losses.parameters(), betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _LEARNING_RATE, STEPS, pct_start=0.1, cycle_momentum=False
    )
    usable = usable & usable[examples.plain]
    pools = {kind: np.flatnonzero(usable & (examples.kind == kind)) for kind in _MIX}
    for _ in range(STEPS):
        optimiser.zero_grad()
        batch = {
            kind: _drawn(kind, rows, examples, losses.urgency, random) for kind, rows in pools.items() if len(rows)
        }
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
    """As in the paper, over two estimates: MS-SSIM and the whole feature distance. It keeps the trained scale."""
    rows = usable & (examples.is_encode | ~np.isnan(examples.quality))
    inputs = sampled_inputs(model, examples, rows)
    kind = examples.kind[rows]
    estimates = np.column_stack([inputs[:, 0] ** MS_SSIM_POWER, inputs[:, 1:].sum(axis=1)])
    seen = model.log_damage(torch.tensor(inputs)).numpy()
    damage, importance = np.empty((2, len(kind)))
    for name in set(kind):
        own = kind == name
        # Each kind is labelled on its own scale, so its labels are given the mean and spread of its examples' damage.
        damage[own] = np.exp(seen[own].mean() + seen[own].std() * zscore(examples.harm[rows][own]))
        importance[own] = (1 if name == "clips" else _SAY_OF_PICTURES) / own.sum()
    importance /= damage * np.exp(seen)  # so that errors count as ratios
    weights, _ = non_negative_svr(estimates, damage, importance / importance.mean(), tube=0.0)
    counts = 1, inputs.shape[1] - 1
    powers = np.repeat([MS_SSIM_POWER, 1.0], counts)
    trained = model.score(torch.tensor(seen)).detach().numpy()
    regressor = with_link(inputs, trained, powers, np.repeat(weights, counts), higher_is_better=True, ends=(100.0, 0.0))
    encodes = kind == "clips"
    return replace(regressor, bends=_bends(regressor.predict(inputs[encodes]), examples.teachers[rows, 0][encodes]))


def _bends(scores: np.ndarray, vmaf: np.ndarray) -> tuple[tuple[float, float], ...]:
    """They take the median score in each band of VMAF to VMAF's own."""
    bends = [(0.0, 0.0)]
    for high, low in pairwise(reversed(_BENT_BANDS)):
        inside = (low <= vmaf) & (vmaf < high)
        if inside.any():
            ours, its = (round(1 - float(np.median(values[inside])) / 100, 3) for values in (scores, vmaf))
            if bends[-1][0] < ours < 1 and its < 1:
                bends.append((ours, its))
    return tuple(bends[1:])
