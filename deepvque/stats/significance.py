"""How certain a figure is: bootstrap intervals, and a permutation test that allows for many tries.

An array of draws has, along its last axis, a figure on the data themselves and then on each resample.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations, product
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from deepvque.stats.correlation import fisher_average, fisher_z, paired, ratio, resampled_spearman

SIGNIFICANCE = 0.05
MIN_BOOTSTRAP_CONTENTS = 5  # fewer have too few distinct resamples for a 95% interval
_INTERVAL_PERCENTILES = (2.5, 97.5)
_RANKED_AT_ONCE = 1 << 17  # values: a megabyte, which stays in the processor's cache
_LEAD_DECIMALS = 12  # a lead beyond these is rounding noise, and must not count as a steady one
_TIE = 1e-9  # the signs as they are must count as reaching the lead, whatever the order of the sum

Draw = Callable[[int], np.ndarray]  # from a number of resamples to [resample, video]: how often each is drawn


@dataclass(frozen=True)
class Estimate:
    """A value on the whole set, and its 95% percentile interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference(Estimate):
    """One metric's SROCC minus another's. The p-value is two-sided, and not corrected for the number of pairs."""

    p_value: float


@dataclass(frozen=True)
class Bootstrap:
    """`differences[a, b]` is a minus b, for both orders of each pair. None means undefined."""

    resampled: Literal["contents", "videos"]
    resamples: int
    srocc: dict[str, Estimate | None]
    differences: dict[tuple[str, str], Difference | None]


def intervals(draws: np.ndarray) -> np.ndarray:
    """Each row of draws becomes the value, and the ends of its 95% interval."""
    rows = []
    for value, resampled in zip(draws[:, 0], draws[:, 1:], strict=True):
        defined = resampled[~np.isnan(resampled)]
        ends = np.percentile(defined, _INTERVAL_PERCENTILES) if len(defined) else (np.nan, np.nan)
        rows.append([value, *ends])
    return np.array(rows)


def draw_videos(random: np.random.Generator, video_count: int, resamples: int) -> np.ndarray:
    picks = random.integers(video_count, size=(resamples, video_count))
    return np.array([np.bincount(drawn, minlength=video_count) for drawn in picks], float)


def draw_groups(random: np.random.Generator, group_of: np.ndarray, resamples: int) -> np.ndarray:
    """A video is drawn as often as its group, which is a number from 0."""
    count = group_of.max() + 1
    return random.multinomial(count, np.full(count, 1 / count), resamples)[:, group_of].astype(float)


def bootstrap_spearman(candidates: np.ndarray, human: np.ndarray, draw: Draw, resamples: int) -> np.ndarray:
    """A row of draws for each row of `candidates`. All share the resamples, so their differences are paired."""
    distinct, index_of = np.unique(candidates, axis=0, return_inverse=True)  # a tuned rule is often its default
    columns = [resampled_spearman(distinct, human, np.ones((1, len(human))))]
    step = max(_RANKED_AT_ONCE // len(human), 1)
    for done in range(0, resamples, step):
        columns.append(resampled_spearman(distinct, human, draw(min(step, resamples - done))))
    return np.hstack(columns)[index_of.ravel()]


def bootstrap_srocc(
    predictions: Mapping[str, ArrayLike], human: ArrayLike, contents: Sequence[str], *, resamples: int = 2000, seed: int
) -> Bootstrap:
    """Score every metric on the same resamples: of whole contents, or of videos if there are too few contents."""
    candidates = np.array([paired(predicted, human)[0] for predicted in predictions.values()])
    names, content_of = np.unique(contents, return_inverse=True)
    by_content = len(names) >= MIN_BOOTSTRAP_CONTENTS
    draw = partial(draw_groups, np.random.default_rng(seed), content_of if by_content else np.arange(len(contents)))
    rows = bootstrap_spearman(candidates, np.asarray(human, float), draw, resamples)
    draws = dict(zip(predictions, rows, strict=True))
    return Bootstrap(
        resampled="contents" if by_content else "videos",
        resamples=resamples,
        srocc={name: _estimate(values) for name, values in draws.items()},
        differences={(a, b): _difference(draws[a] - draws[b]) for a, b in permutations(draws, 2)},
    )


def _estimate(draws: np.ndarray) -> Estimate | None:
    (figures,) = intervals(draws[None])
    return None if np.isnan(figures).any() else Estimate(*figures.tolist())


def _difference(draws: np.ndarray) -> Difference | None:
    estimate = _estimate(draws)
    if estimate is None:
        return None
    resampled = draws[1:]
    tail = (min(np.sum(resampled <= 0), np.sum(resampled >= 0)) + 1) / (np.sum(~np.isnan(resampled)) + 1)
    return Difference(estimate.value, estimate.low, estimate.high, p_value=min(1.0, 2 * float(tail)))


def bootstrap_scenes(
    srcc: np.ndarray, baseline: np.ndarray, weights: np.ndarray, resamples: int, random: np.random.Generator
) -> np.ndarray:
    """Each row of `srcc` [candidate, scene] averaged, and its gain over that row of `baseline`, with intervals."""
    drawn_weights = weights[:, None]
    count = np.count_nonzero(weights)
    if count > 1:
        times_drawn = random.multinomial(count, (weights > 0) / count, resamples).T
        drawn_weights = np.hstack([drawn_weights, drawn_weights * times_drawn])
    unpaired = np.isnan(srcc - baseline)
    gains = fisher_average(np.where(unpaired, np.nan, srcc), drawn_weights)
    gains -= fisher_average(np.where(unpaired, np.nan, baseline), drawn_weights)
    return np.column_stack([intervals(fisher_average(srcc, drawn_weights)), intervals(gains)])


def leads_over(srcc: np.ndarray, baseline: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What each scene that has weight adds to a gain in Fisher's z."""
    return (np.nan_to_num(fisher_z(srcc) - fisher_z(baseline)).round(_LEAD_DECIMALS) * weights)[:, weights > 0]


def adjusted_p_values(leads: np.ndarray, resamples: int, random: np.random.Generator) -> np.ndarray:
    """How often the best of all candidates would lead as steadily as this one, if none beat the baseline.

    Each scene's lead would then be as likely a loss, so signs are flipped, for all candidates together. Unlike
    Bonferroni's correction, this does not count near copies of a rule as separate tries (Westfall and Young's max-T).
    """
    count = leads.shape[1]
    if 2**count <= resamples:
        signs = np.array(list(product([1, -1], repeat=count)))
    else:
        signs = np.vstack([np.ones(count), random.choice([1, -1], (resamples, count))])
    directions = np.nan_to_num(ratio(leads, np.linalg.norm(leads, axis=1, keepdims=True)))
    best_by_chance = np.array([(directions @ flip).max() for flip in signs])
    return (best_by_chance >= directions.sum(axis=1, keepdims=True) - _TIE).mean(axis=1)
