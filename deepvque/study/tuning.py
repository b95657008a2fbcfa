"""Choosing a rule's parameters on some scenes, and testing them on others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deepvque.stats.correlation import fisher_average, resampled_spearman
from deepvque.stats.significance import intervals
from deepvque.study.grids import Grid, Scenes

_RANKED_AT_ONCE = 1 << 17  # values


@dataclass(frozen=True)
class Tuned:
    """A rule tuned on one scene. The last three SRCCs and the gains are of all the other videos together."""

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


def best_setting(grid: Grid, scene_weights: np.ndarray) -> int:
    """By SRCC, then PLCC, then nearness to the default. A setting that cannot rank a scene scores 0 there."""
    if not scene_weights.any():
        return grid.default
    srcc, plcc = (fisher_average(np.nan_to_num(each), scene_weights).round(9) for each in (grid.srcc, grid.plcc))
    if np.count_nonzero(scene_weights) == 1:  # Fisher's z is clipped, which would hide a PLCC's lead near 1
        srcc, plcc = (np.nan_to_num(each[:, scene_weights.argmax()]).round(9) for each in (grid.srcc, grid.plcc))
    values = np.array([list(setting.values.values()) for setting in grid.settings])
    distance = (np.abs(values - values[grid.default]) / np.ptp(values, axis=0)).sum(axis=1)
    return int(np.lexsort([distance, -plcc, -srcc])[0])


def leave_one_scene_out(grid: Grid, scenes: Scenes) -> list[int]:
    """For each scene, the best setting on all the others."""
    return [best_setting(grid, scenes.weights * others) for others in ~np.eye(len(scenes.names), dtype=bool)]


def tune_on_scene(grids: Sequence[Grid], scenes: Scenes, scene: int, resamples: int, seed: int) -> list[Tuned]:
    """`grids` are one metric's, with the mean first."""
    held_out = np.delete(np.arange(len(scenes.mos)), scenes.members[scene])
    tunable = [grid for grid in grids if grid.rule.parameters]
    chosen = [best_setting(grid, np.eye(len(scenes.names))[scene]) for grid in tunable]
    candidates = [grids[0].quality[0]]
    for grid, best in zip(tunable, chosen, strict=True):
        candidates += [grid.quality[best], grid.quality[grid.default]]
    draws = _resampled_srcc(np.array(candidates)[:, held_out], scenes.mos[held_out], resamples, seed)
    mean, tuned, default = draws[0], draws[1::2], draws[2::2]
    figures = np.column_stack(
        [tuned[:, 0], default[:, 0], np.full(len(tuned), mean[0]), intervals(tuned - default), intervals(tuned - mean)]
    )
    return [
        Tuned(grid.metric, grid.rule.name, str(grid.settings[best]), float(grid.srcc[best, scene]), *row)
        for grid, best, row in zip(tunable, chosen, figures.tolist(), strict=True)
    ]


def _resampled_srcc(quality: np.ndarray, mos: np.ndarray, resamples: int, seed: int) -> np.ndarray:
    """[candidate, 1 + resamples]: on the videos themselves, and then on resamples that all candidates share."""
    random, count = np.random.default_rng(seed), len(mos)
    distinct, index_of = np.unique(quality, axis=0, return_inverse=True)  # a tuned setting is often the default
    columns = [resampled_spearman(distinct, mos, np.ones((1, count)))]
    step = max(_RANKED_AT_ONCE // count, 1)
    for done in range(0, resamples, step):
        picks = random.integers(count, size=(min(step, resamples - done), count))
        counts = np.array([np.bincount(drawn, minlength=count) for drawn in picks], float)
        columns.append(resampled_spearman(distinct, mos, counts))
    return np.hstack(columns)[index_of.ravel()]
