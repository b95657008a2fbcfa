"""Whether a rule's lead over the mean would last on other scenes, and after allowing for how many were tried."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from deepvque.stats.correlation import fisher_average, fisher_z, ratio

LEVEL = 0.05
MIN_SCENES = math.ceil(-math.log2(LEVEL))  # even a win in each of n scenes happens by chance once in 2^n


@dataclass(frozen=True)
class OverScenes:
    """The weighted average of the scenes' SRCC, and its gain over the mean's, with 95% intervals over scenes."""

    metric: str
    rule: str
    srcc_weighted: float
    srcc_low: float
    srcc_high: float
    gain: float
    gain_low: float
    gain_high: float
    p_adjusted: float


def intervals(draws: np.ndarray) -> np.ndarray:
    """Each row of `draws` is a value and then its resamples. It becomes the value, and its 95% interval."""
    rows = []
    for value, resampled in zip(draws[:, 0], draws[:, 1:], strict=True):
        defined = resampled[~np.isnan(resampled)]
        rows.append([value, *(np.percentile(defined, [2.5, 97.5]) if len(defined) else [np.nan, np.nan])])
    return np.array(rows)


def bootstrap_scenes(
    srcc: np.ndarray, of_mean: np.ndarray, weights: np.ndarray, resamples: int, random: np.random.Generator
) -> np.ndarray:
    """Each row of `srcc` [candidate, scene] averaged, and its gain over that row of `of_mean`, with their intervals."""
    draws = weights[:, None]
    if (count := np.count_nonzero(weights)) > 1:
        times_drawn = random.multinomial(count, (weights > 0) / count, resamples).T
        draws = np.hstack([draws, draws * times_drawn])
    unpaired = np.isnan(srcc - of_mean)
    own, mean = (fisher_average(np.where(unpaired, np.nan, each), draws) for each in (srcc, of_mean))
    return np.column_stack([intervals(fisher_average(srcc, draws)), intervals(own - mean)])


def leads_over(srcc: np.ndarray, of_mean: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What each scene that has weight adds to a gain in Fisher's z."""
    return (np.nan_to_num(fisher_z(srcc) - fisher_z(of_mean)).round(12) * weights)[:, weights > 0]


def adjusted_p_values(leads: np.ndarray, resamples: int, random: np.random.Generator) -> np.ndarray:
    """How often the best of all candidates would lead as steadily as this one, if none were better than the mean.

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
    return (best_by_chance >= directions.sum(axis=1, keepdims=True) - 1e-9).mean(axis=1)


def verdict(defaults: Sequence[OverScenes], tuned: Sequence[OverScenes], *, scenes: int, tries: int) -> str:
    """`scenes` counts those that carry weight."""
    if scenes < MIN_SCENES:
        return (
            f"It cannot be told whether any rule beats the mean: that takes {MIN_SCENES} scenes with 4 or more videos "
            f"that differ in MOS, and this study has {scenes}."
        )
    ahead = [(row, how) for rows, how in ((defaults, ""), (tuned, "tuned ")) for row in rows if row.gain > 0]
    if not ahead:
        return "No rule beats the mean within scenes: none is even ahead of it."
    winners = [(row, how) for row, how in ahead if row.p_adjusted <= LEVEL]
    row, how = max(winners or ahead, key=lambda pair: pair[0].gain)
    lead = f"{how}{row.rule} on {row.metric}, by {row.gain:.3f} in SRCC (adjusted p = {row.p_adjusted:.2g})"
    allowing = f"allowing for the {tries} combinations of rule, parameters and metric that were tried"
    if not winners:
        return f"No rule beats the mean within scenes, after {allowing}. The largest lead could be chance: {lead}."
    count = len({row.rule for row, _ in winners})
    subject, ending = ("One rule beats", ":") if count == 1 else (f"{count} rules beat", ". The largest lead:")
    return f"{subject} the mean within scenes, even after {allowing}{ending} {lead}."
