"""Every video pooled under every setting of every rule, and how well each setting ranks each scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from deepvque.scoring.pooling import RULES, Rule, Setting, pool_each
from deepvque.stats.correlation import fisher_weights, pearson, spearman
from deepvque.study.inputs import Metric
from deepvque.study.videos import Video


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
class Grid:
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


def grids_of(metric: Metric, scenes: Scenes, *, with_powers: bool) -> list[Grid]:
    """The mean comes first."""
    rules = [rule for rule in RULES.values() if with_powers or not rule.takes_powers]
    grids = [rule.grid() for rule in rules]
    settings = [setting for grid in grids for setting in grid]
    values = np.column_stack(
        [
            pool_each(scores, settings, fps=fps, lower_is_better=metric.lower_is_better, psnr=metric.psnr)
            for scores, fps in metric.traces
        ]
    )
    values = _without_rounding_noise(values)
    quality = -values if metric.lower_is_better else values
    srcc, plcc = (
        np.column_stack([correlate(quality[:, members], scenes.mos[members]) for members in scenes.members])
        for correlate in (spearman, pearson)
    )
    ends = list(accumulate(map(len, grids)))
    parts = zip(*(np.split(array, ends[:-1]) for array in (values, quality, srcc, plcc)), strict=True)
    return [Grid(metric.name, rule, grid, *arrays) for rule, grid, arrays in zip(rules, grids, parts, strict=True)]


def _without_rounding_noise(values: np.ndarray) -> np.ndarray:
    """To 12 digits or so, so that values which are equal on paper tie when they are ranked."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**40), exponent - 40)
