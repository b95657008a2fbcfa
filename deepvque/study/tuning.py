"""Every video pooled under every setting of every rule; choosing a setting on some scenes and testing it on others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from deepvque.scoring.pooling import RULES, Rule, Setting, pool_each
from deepvque.stats.correlation import fisher_average, fisher_weights, pearson, spearman
from deepvque.stats.significance import bootstrap_spearman, draw_videos, intervals
from deepvque.study.inputs import MetricTraces
from deepvque.study.videos import Video

_KEPT_BITS = 40  # of a pooled value: 12 digits or so, which the rounding errors of long sums do not reach
_TIE_DECIMALS = 9  # settings whose correlations agree this far are equally good


class Scenes:
    """The videos in groups, in the order in which the scenes first appear."""

    def __init__(self, videos: Sequence[Video]) -> None:
        members: dict[str, list[int]] = {}
        for at, video in enumerate(videos):
            members.setdefault(video.scene, []).append(at)
        self.names = list(members)
        self.members = [np.array(positions) for positions in members.values()]
        self.counts = np.array([len(positions) for positions in self.members])
        self.weights = fisher_weights(self.counts)
        self.mos = np.array([video.mos for video in videos], float)


@dataclass(frozen=True)
class RuleGrid:
    """One rule on one metric. Each array has a row for each setting."""

    metric: str
    rule: Rule
    settings: list[Setting]
    values: np.ndarray  # [setting, video], in the metric's unit
    quality: np.ndarray  # the same, negated if lower is better, so that a good correlation is positive
    srcc: np.ndarray  # [setting, scene]
    plcc: np.ndarray

    @property
    def default(self) -> int:
        return self.settings.index(self.rule.default())


def grids_of(metric: MetricTraces, scenes: Scenes, *, with_powers: bool) -> list[RuleGrid]:
    """The mean comes first."""
    rules = [rule for rule in RULES.values() if with_powers or not rule.takes_powers]
    settings = [setting for rule in rules for setting in rule.grid()]
    by_video = [
        pool_each(scores, settings, fps=fps, lower_is_better=metric.lower_is_better, psnr=metric.psnr)
        for scores, fps in metric.traces
    ]
    values = _without_rounding_noise(np.column_stack(by_video))
    quality = -values if metric.lower_is_better else values
    srcc = np.column_stack([spearman(quality[:, members], scenes.mos[members]) for members in scenes.members])
    plcc = np.column_stack([pearson(quality[:, members], scenes.mos[members]) for members in scenes.members])
    grids = []
    for rule in rules:
        rows = [row for row, setting in enumerate(settings) if setting.rule is rule]
        grids.append(RuleGrid(metric.name, rule, rule.grid(), values[rows], quality[rows], srcc[rows], plcc[rows]))
    return grids


def _without_rounding_noise(values: np.ndarray) -> np.ndarray:
    """So that values which are equal on paper tie when they are ranked."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**_KEPT_BITS), exponent - _KEPT_BITS)


@dataclass(frozen=True)
class Tuned:
    """A rule tuned on one scene. The last three SROCCs and the gains are of all the other videos together."""

    metric: str
    rule: str
    setting: str
    srcc_tuning: float
    srcc_held_out: float
    srcc_default: float
    srcc_mean: float
    gain_over_default: float
    gain_over_default_low: float
    gain_over_default_high: float
    gain_over_mean: float
    gain_over_mean_low: float
    gain_over_mean_high: float


def best_setting(grid: RuleGrid, scene_weights: np.ndarray) -> int:
    """By SROCC, then PLCC, then nearness to the default. A setting that cannot rank a scene scores 0 there."""
    if not scene_weights.any():
        return grid.default
    values = np.array([list(setting.values.values()) for setting in grid.settings])
    distance = (np.abs(values - values[grid.default]) / np.ptp(values, axis=0)).sum(axis=1)
    srcc = _over_scenes(grid.srcc, scene_weights).round(_TIE_DECIMALS)
    plcc = _over_scenes(grid.plcc, scene_weights).round(_TIE_DECIMALS)
    return int(np.lexsort([distance, -plcc, -srcc])[0])


def _over_scenes(correlations: np.ndarray, scene_weights: np.ndarray) -> np.ndarray:
    defined = np.nan_to_num(correlations)
    if np.count_nonzero(scene_weights) == 1:  # Fisher's z is clipped, which would hide a PLCC's lead near 1
        return defined[:, scene_weights.argmax()]
    return fisher_average(defined, scene_weights)


def leave_one_scene_out(grid: RuleGrid, scenes: Scenes) -> list[int]:
    """For each scene, the best setting on all the others."""
    return [best_setting(grid, scenes.weights * others) for others in ~np.eye(len(scenes.names), dtype=bool)]


def tune_on_scene(grids: Sequence[RuleGrid], scenes: Scenes, scene: int, resamples: int, seed: int) -> list[Tuned]:
    """`grids` are one metric's, with the mean first."""
    held_out = np.delete(np.arange(len(scenes.mos)), scenes.members[scene])
    tunable = [grid for grid in grids if grid.rule.parameters]
    chosen = [best_setting(grid, np.eye(len(scenes.names))[scene]) for grid in tunable]
    candidates = np.array(
        [
            grids[0].quality[0],
            *(grid.quality[best] for grid, best in zip(tunable, chosen, strict=True)),
            *(grid.quality[grid.default] for grid in tunable),
        ]
    )
    draw = partial(draw_videos, np.random.default_rng(seed), len(held_out))
    draws = bootstrap_spearman(candidates[:, held_out], scenes.mos[held_out], draw, resamples)
    mean = draws[0]
    rows = []
    for grid, best, tuned, default in zip(tunable, chosen, *np.split(draws[1:], 2), strict=True):
        srcc = np.array([grid.srcc[best, scene], tuned[0], default[0], mean[0]]).tolist()
        over_default, over_mean = intervals(np.array([tuned - default, tuned - mean])).tolist()
        rows.append(Tuned(grid.metric, grid.rule.name, str(grid.settings[best]), *srcc, *over_default, *over_mean))
    return rows
