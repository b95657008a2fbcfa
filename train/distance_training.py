"""Training the masked distance on every kind of label at once, then fitting the SVR over it."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.stats import zscore
from torch import Tensor, nn
from torch.nn import functional

from deepvque.features.architecture import Architecture
from deepvque.model import MonotoneRegressor
from deepvque.training.fitting import non_negative_svr, with_link
from train.damage import ENCODES
from train.distance_model import MS_SSIM_POWER, DistanceModel, Samples
from train.examples import Example

STEPS = 800
_LEARNING_RATE = 0.05
_SCALE_SETTER = "live_images"  # another set's viewers may use the scale differently
# For each kind of label: examples in a batch, and the weight of their loss.
_MIX = {
    "live_images": (8, 1.0),
    "tid2013": (16, 2.0),
    "invisible": (2, 0.5),
    "teachers": (20, 6.0),
    "ceiling": (7, 3.0),
    "no gain": (6, 3.0),
}
_PENALTY = 0.01
# Nothing else tells the model how bad flicker is, so a ceiling alone would let it sink to the bottom of the scale.
_ROOM_UNDER_CEILING, _FLOOR_WEIGHT = 30, 0.3
_SHORTFALL_WEIGHT = 0.15
_LEAST_IF_INVISIBLE = 99.3
# On AVT-VQDB-UHD-1's encodes viewers side with VMAF against MS-SSIM, and ColorVideoVDP ranks ours much as MS-SSIM does.
_VMAF_SHARE = 0.8
# VMAF, and about what AVT-VQDB-UHD-1's viewers gave encodes with that score, with MOS 1 as 0 and 4.6 as 100.
_VIEWERS_BY_VMAF, _ANCHOR_WEIGHT = ((0, 28, 55, 75, 90, 100), (12, 40, 63, 80, 91, 98)), 0.15


class Examples:
    def __init__(self, examples: Sequence[Example]) -> None:
        self.samples = Samples([example.sample for example in examples])
        self.source, self.content, self.distortion, self.quality, self.teachers, self.ceiling = (
            np.array([getattr(example, name) for example in examples])
            for name in ("source", "content", "distortion", "quality", "teachers", "ceiling")
        )
        row_of = {example.name: row for row, example in enumerate(examples)}
        self.no_better_than = np.array([row_of.get(example.no_better_than, -1) for example in examples])
        self.least_share = np.array([example.least_share for example in examples])
        self.is_encode = np.isin(self.distortion, [*ENCODES, "rescale"])
        self.kind = np.select([self.no_better_than >= 0, ~np.isnan(self.ceiling)], ["no gain", "ceiling"], self.source)
        # Labels on scales that are about linear in the logarithm of damage. The offsets lie just past the tops.
        self.teacher_harm = zscore(np.log([103, 10.15] - self.teachers), nan_policy="omit")
        rated = np.log((108 - self.quality) / (self.quality + 15))
        self.harm = np.where(self.kind == "teachers", self.teacher_harm @ [_VMAF_SHARE, 1 - _VMAF_SHARE], rated)


class _Losses(nn.Module):
    def __init__(self, model: DistanceModel, examples: Examples) -> None:
        super().__init__()
        self.model, self._examples = model, examples
        self.other_viewers, self.sharpness = nn.Parameter(torch.zeros(3)), nn.Parameter(torch.zeros(()))
        self._teacher_harm = torch.tensor(examples.teacher_harm).float()

    def forward(self, batch: dict[str, np.ndarray]) -> Tensor:
        examples, score = self._examples, self.model.score
        rows = batch | ({"plain": examples.no_better_than[batch["no gain"]]} if "no gain" in batch else {})
        log_damage = self.model(examples.samples, np.concatenate(list(rows.values())))
        parts = dict(zip(rows, log_damage.split([len(part) for part in rows.values()]), strict=True))
        total = _PENALTY * torch.stack([tap.penalty() for tap in self.model.taps]).sum()
        for kind, chosen in batch.items():
            if kind == "teachers":
                loss = self._ranking(parts[kind], chosen) + _ANCHOR_WEIGHT * self._anchor(parts[kind], chosen)
            elif kind == "ceiling":
                excess = score(parts[kind]) - torch.tensor(examples.ceiling[chosen])
                loss = (excess.relu() + _FLOOR_WEIGHT * (-excess - _ROOM_UNDER_CEILING).relu()).mean() / 10
            elif kind == "invisible":
                loss = (_LEAST_IF_INVISIBLE - score(parts[kind])).relu().mean()
            elif kind == "no gain":
                changed, plain = score(parts[kind]), score(parts["plain"])
                shortfall = plain.detach() * torch.tensor(examples.least_share[chosen]) - changed
                loss = ((changed - plain).relu() + _SHORTFALL_WEIGHT * shortfall.relu()).mean() / 3
            else:
                slope, shift, top = self.other_viewers * (kind != _SCALE_SETTER)
                predicted = score(parts[kind] * slope.exp() + shift) * (1 + top / 10)
                loss = functional.smooth_l1_loss(
                    predicted / 10, torch.tensor(examples.quality[chosen] / 10).float(), beta=0.7
                )
            total = total + _MIX[kind][1] * loss
        return total

    def _anchor(self, log_damage: Tensor, rows: np.ndarray) -> Tensor:
        """Pictures cannot say how far down the scale a poor video encode lies, and rankings cannot either."""
        expected = torch.tensor(np.interp(self._examples.teachers[rows, 0], *_VIEWERS_BY_VMAF))
        misses = functional.smooth_l1_loss(self.model.score(log_damage) / 10, expected.float() / 10, reduction="none")
        return (misses * torch.tensor(self._examples.is_encode[rows])).mean()

    def _ranking(self, log_damage: Tensor, rows: np.ndarray) -> Tensor:
        """Over pairs that the teachers agree on, and all pairs of encodes, which is what VMAF was made for."""
        by_vmaf, by_cvvdp = (self._teacher_harm[rows, None] - self._teacher_harm[None, rows]).unbind(-1)
        is_encode = torch.tensor(self._examples.is_encode[rows])
        trusted = (by_vmaf * by_cvvdp > 0) | (is_encode[:, None] & is_encode)
        chance_worse = torch.sigmoid(4 * (_VMAF_SHARE * by_vmaf + (1 - _VMAF_SHARE) * by_cvvdp))
        logits = 6 * self.sharpness.exp() * (log_damage[:, None] - log_damage)
        return functional.binary_cross_entropy_with_logits(logits[trusted], chance_worse[trusted])


def train_distance(architecture: Architecture, examples: Examples, usable: np.ndarray) -> DistanceModel:
    """On the examples that `usable` marks."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    # Activity uses no label, and pictures have none in time, so the clips always set what is typical.
    model = DistanceModel(
        architecture, [tap.activity[examples.kind == "teachers"].mean(0) for tap in examples.samples.taps]
    )
    losses = _Losses(model, examples)
    optimiser = torch.optim.Adam(losses.parameters(), betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _LEARNING_RATE, STEPS, pct_start=0.1, cycle_momentum=False
    )
    usable = usable & ((examples.no_better_than < 0) | usable[examples.no_better_than])
    usable &= examples.distortion != "hold"  # see `lower_frame_rate`
    pools = {kind: rows for kind in _MIX if len(rows := np.flatnonzero(usable & (examples.kind == kind)))}
    for _ in range(STEPS):
        optimiser.zero_grad()
        losses({kind: random.choice(rows, _MIX[kind][0], replace=False) for kind, rows in pools.items()}).backward()
        nn.utils.clip_grad_norm_(losses.parameters(), 2.0)
        optimiser.step()
        schedule.step()
    return model


@torch.no_grad()
def sampled_inputs(model: DistanceModel, examples: Examples, marked: np.ndarray) -> np.ndarray:
    batches = np.array_split(np.flatnonzero(marked), marked.sum() // 32 + 1)
    return torch.cat([model.inputs(examples.samples, rows) for rows in batches]).double().numpy()


def fit_svr(model: DistanceModel, examples: Examples, usable: np.ndarray) -> MonotoneRegressor:
    """As in the paper, over two estimates: MS-SSIM and the whole feature distance. Human scores then set the scale."""
    rows = usable & ~np.isnan(examples.harm) & (examples.is_encode | (examples.kind != "teachers"))
    inputs, source, harm = sampled_inputs(model, examples, rows), examples.source[rows], examples.harm[rows]
    estimates = np.column_stack([inputs[:, 0] ** MS_SSIM_POWER, inputs[:, 1:].sum(axis=1)])
    # Each source labels on its own scale, so its labels are given the mean and spread of its examples' damage.
    damage = np.empty(len(harm))
    for name in set(source):
        own = source == name
        seen = np.log(estimates[own].sum(axis=1))
        damage[own] = np.exp(seen.mean() + seen.std() * zscore(harm[own]))
    importance = 1 / (damage * estimates.sum(axis=1))  # so that errors count as ratios
    weights, _ = non_negative_svr(estimates, damage, importance / importance.mean(), tube=0.0)
    counts = 1, inputs.shape[1] - 1
    powers, weights = np.repeat([MS_SSIM_POWER, 1.0], counts), np.repeat(weights, counts)
    rated = source == (_SCALE_SETTER if _SCALE_SETTER in source else "tid2013")
    quality = examples.quality[rows][rated]
    return with_link(inputs[rated], quality, powers, weights, higher_is_better=True, ends=(100.0, 0.0))
