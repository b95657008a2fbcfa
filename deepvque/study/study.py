"""The study: how well each rule, as it comes and tuned, agrees with MOS. Every writer reads the one `Study`."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deepvque.errors import InputError, listed
from deepvque.stats.correlation import MIN_VIDEOS, fisher_average, spearman
from deepvque.stats.significance import SIGNIFICANCE, adjusted_p_values, bootstrap_scenes, leads_over
from deepvque.study.inputs import Inputs, LeftOut
from deepvque.study.screening import NoiseCeiling, Participant, noise_ceiling
from deepvque.study.tuning import RuleGrid, Scenes, Tuned, grids_of, leave_one_scene_out, tune_on_scene

_MIN_SCENES = math.ceil(-math.log2(SIGNIFICANCE))  # even a win in each of n scenes happens by chance once in 2^n
_SAME_VALUE = 1e-9  # relative: two rules that differ by less differ only in the order of their sums


@dataclass(frozen=True)
class OverScenes:
    """The weighted average of the scenes' SROCC, and its gain over the mean's, with 95% intervals over scenes."""

    metric: str
    rule: str
    srcc_weighted: float
    srcc_low: float
    srcc_high: float
    gain: float
    gain_low: float
    gain_high: float
    p_adjusted: float


@dataclass(frozen=True)
class AtDefault(OverScenes):
    srcc_equal: float  # the scenes' average, with equal weights
    srcc_pooled: float  # of all videos together
    setting: str
    identical_to: str  # an earlier rule that gives every video the same value, or ""


@dataclass(frozen=True)
class CrossValidated(OverScenes):
    """Each scene's SROCC comes from the setting that was best on all the others."""

    setting: str  # the one chosen most often
    times_chosen: int


@dataclass(frozen=True)
class InScene:
    metric: str
    rule: str
    scene: str
    videos: int
    srcc: float


@dataclass(frozen=True)
class Rated:
    video: str
    scene: str
    shot: str
    fps: float | None
    mos: float | None
    ci: float | None


@dataclass(frozen=True)
class MetricInfo:
    metric: str
    lower_is_better: bool
    pooled_as_mse: bool


@dataclass(frozen=True)
class Study:
    """NaN means undefined. Correlations are turned so that positive is good, for lower-is-better metrics too."""

    verdict: str
    rules: list[AtDefault]
    scenes: list[InScene]
    tuned_on: str | None
    tuning: list[Tuned]
    leave_one_scene_out: list[CrossValidated]
    metrics: list[MetricInfo]
    videos: list[Rated]
    values: dict[str, dict[str, list[float]]]  # by metric and rule, at the defaults, in the order of `videos`
    screening: str | None
    participants: list[Participant]
    noise_ceiling: NoiseCeiling | None
    left_out: list[LeftOut]
    notes: list[str]
    resamples: int
    seed: int


def check_tuning_scene(tune_on: str | None, names: list[str]) -> None:
    if tune_on is not None and tune_on not in names:
        raise InputError(f"there is no scene {tune_on!r} to tune on; choose from {listed(dict.fromkeys(names))}")


def run_study(inputs: Inputs, *, tune_on: str | None = None, resamples: int = 2000, seed: int = 0) -> Study:
    """`tune_on` defaults to the first of the scenes with the most videos."""
    scenes = Scenes(inputs.videos)
    notes = list(inputs.notes)
    random = np.random.default_rng(seed)
    check_tuning_scene(tune_on, scenes.names)
    by_metric = _pooled(inputs, scenes, notes)
    grids = [grid for of_metric in by_metric.values() for grid in of_metric]
    tuning_scene = _tuning_scene(tune_on, scenes, grids, notes)
    tuning: list[Tuned] = []
    if tuning_scene is not None:
        for of_metric in by_metric.values():
            tuning += tune_on_scene(of_metric, scenes, tuning_scene, resamples, seed)
    mean_cannot_rank = np.isnan([of_metric[0].srcc[0] for of_metric in by_metric.values()]).all(axis=0)
    weights = np.where(mean_cannot_rank, 0, scenes.weights)
    rules, cross_validated = _compared(by_metric, scenes, weights, resamples, random)
    notes += _undefined_notes(grids, scenes)
    if all(len(trace.scores) == 1 for metric in inputs.metrics for trace in metric.traces):
        notes.append("Every video is a single picture, so there is nothing to pool, and all rules are alike.")
    notes += (
        f"The mean of {row.metric} falls as MOS rises; check --lower-is-better, and that the scores are not DMOS."
        for row in rules
        if row.rule == "mean" and row.srcc_equal < 0
    )
    opinions = inputs.opinions
    tries = sum(len(grid.settings) for grid in grids if grid.rule.name != "mean")
    return Study(
        verdict=_verdict([*rules, *cross_validated], scenes=int(np.count_nonzero(weights)), tries=tries),
        rules=rules,
        scenes=[
            InScene(grid.metric, grid.rule.name, *scene)
            for grid in grids
            for scene in zip(scenes.names, scenes.counts.tolist(), grid.srcc[grid.default].tolist(), strict=True)
        ],
        tuned_on=None if tuning_scene is None else scenes.names[tuning_scene],
        tuning=tuning,
        leave_one_scene_out=cross_validated,
        metrics=[MetricInfo(metric.name, metric.lower_is_better, metric.psnr) for metric in inputs.metrics],
        videos=[Rated(one.name, one.scene, one.shot, one.fps, one.mos, one.ci) for one in inputs.videos],
        values={
            metric: {grid.rule.name: grid.values[grid.default].tolist() for grid in of_metric}
            for metric, of_metric in by_metric.items()
        },
        screening=inputs.screening,
        participants=opinions.participants if opinions else [],
        noise_ceiling=noise_ceiling(opinions.ratings, opinions.weights, scenes.members, random) if opinions else None,
        left_out=inputs.left_out,
        notes=notes,
        resamples=resamples,
        seed=seed,
    )


def _pooled(inputs: Inputs, scenes: Scenes, notes: list[str]) -> dict[str, list[RuleGrid]]:
    by_metric = {}
    for metric in inputs.metrics:
        traces = zip(inputs.videos, metric.traces, strict=True)
        negative = [video.name for video, trace in traces if not metric.psnr and trace.scores.min() < 0]
        if negative:
            notes.append(f"The power rules are not tried on {metric.name}, which is negative in {listed(negative)}.")
        by_metric[metric.name] = grids_of(metric, scenes, with_powers=not negative)
    return by_metric


def _tuning_scene(name: str | None, scenes: Scenes, grids: list[RuleGrid], notes: list[str]) -> int | None:
    can_rank = ~np.isnan(np.vstack([grid.srcc for grid in grids])).all(axis=0)
    usable = can_rank & (scenes.counts.sum() - scenes.counts >= MIN_VIDEOS)
    needs = f"{MIN_VIDEOS} or more videos that differ in MOS and in score, and as many in the other scenes"
    if name is not None:
        if not usable[scenes.names.index(name)]:
            raise InputError(f"cannot tune on {name!r}: that takes {needs}")
        return scenes.names.index(name)
    if not usable.any():
        notes.append(f"No rule is tuned on a single scene: that takes {needs}.")
        return None
    return int((scenes.counts * usable).argmax())


def _compared(
    by_metric: dict[str, list[RuleGrid]],
    scenes: Scenes,
    weights: np.ndarray,
    resamples: int,
    random: np.random.Generator,
) -> tuple[list[AtDefault], list[CrossValidated]]:
    """Each rule against the mean of its metric, at its defaults and tuned on the other scenes."""
    grids = [grid for of_metric in by_metric.values() for grid in of_metric]
    tunable = [grid for grid in grids if grid.rule.parameters and np.count_nonzero(weights) > 1]
    choices = [leave_one_scene_out(grid, scenes) for grid in tunable]
    at_default = [grid.srcc[grid.default] for grid in grids]
    tuned = [grid.srcc[chosen, range(len(chosen))] for grid, chosen in zip(tunable, choices, strict=True)]
    srcc = np.array(at_default + tuned)  # [candidate, scene]
    mean_srcc = {metric: of_metric[0].srcc[0] for metric, of_metric in by_metric.items()}
    baseline = np.array([mean_srcc[grid.metric] for grid in grids + tunable])
    # Every setting is a rival, because tuning would have picked whichever one was lucky.
    rivals = [leads_over(grid.srcc, mean_srcc[grid.metric], weights) for grid in grids]
    p_values = adjusted_p_values(np.vstack([leads_over(srcc, baseline, weights), *rivals]), resamples, random)
    estimates = bootstrap_scenes(srcc, baseline, weights, resamples, random)
    figures = np.column_stack([estimates, p_values[: len(srcc)]]).tolist()
    shared = [OverScenes(grid.metric, grid.rule.name, *row) for grid, row in zip(grids + tunable, figures, strict=True)]
    rules = [
        AtDefault(
            **vars(over_scenes),
            srcc_equal=float(fisher_average(grid.srcc[grid.default], np.ones(len(weights)))),
            srcc_pooled=float(spearman(grid.quality[grid.default], scenes.mos)),
            setting=str(grid.rule.default()),
            identical_to=_twin(grid, by_metric[grid.metric]),
        )
        for grid, over_scenes in zip(grids, shared[: len(grids)], strict=True)
    ]
    cross_validated = []
    for grid, over_scenes, chosen in zip(tunable, shared[len(grids) :], choices, strict=True):
        usual, times = Counter(chosen).most_common(1)[0]
        cross_validated.append(
            CrossValidated(**vars(over_scenes), setting=str(grid.settings[usual]), times_chosen=times)
        )
    return rules, cross_validated


def _verdict(rows: Sequence[OverScenes], *, scenes: int, tries: int) -> str:
    """`scenes` counts those that carry weight."""
    if scenes < _MIN_SCENES:
        return (
            f"It cannot be told whether any rule beats the mean: that takes {_MIN_SCENES} scenes with 4 or more videos "
            f"that differ in MOS, and this study has {scenes}."
        )
    ahead = [row for row in rows if row.gain > 0]
    if not ahead:
        return "No rule beats the mean within scenes: none is even ahead of it."
    winners = [row for row in ahead if row.p_adjusted <= SIGNIFICANCE]
    best = max(winners or ahead, key=lambda row: row.gain)
    rule = f"tuned {best.rule}" if isinstance(best, CrossValidated) else best.rule
    lead = f"{rule} on {best.metric}, by {best.gain:.3f} in SROCC (adjusted p = {best.p_adjusted:.2g})"
    allowing = f"allowing for the {tries} combinations of rule, parameters and metric that were tried"
    if not winners:
        return f"No rule beats the mean within scenes, after {allowing}. The largest lead could be chance: {lead}."
    count = len({row.rule for row in winners})
    if count == 1:
        return f"One rule beats the mean within scenes, even after {allowing}: {lead}."
    return f"{count} rules beat the mean within scenes, even after {allowing}. The largest lead: {lead}."


def _twin(grid: RuleGrid, grids: list[RuleGrid]) -> str:
    values = grid.values[grid.default]
    first = next(other for other in grids if np.allclose(other.values[other.default], values, rtol=_SAME_VALUE, atol=0))
    return "" if first is grid else first.rule.name


def _undefined_notes(grids: list[RuleGrid], scenes: Scenes) -> list[str]:
    names = np.array(scenes.names)
    undefined = np.isnan([grid.srcc[grid.default] for grid in grids])
    never = undefined.all(axis=0)
    notes = []
    if never.any():
        notes.append(f"Skipped, for under {MIN_VIDEOS} videos or for MOS or scores all equal: {listed(names[never])}.")
    rules_by_gap: dict[tuple[str, str], list[str]] = {}
    for grid, gaps in zip(grids, undefined & ~never, strict=True):
        if gaps.any():
            rules_by_gap.setdefault((grid.metric, listed(names[gaps])), []).append(grid.rule.name)
    return notes + [
        f"Skipped for {', '.join(rules)} on {metric}, where every video gets the same value: {where}."
        for (metric, where), rules in rules_by_gap.items()
    ]
