"""Models beside the usual metrics, on a whole dataset."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np

from deepvque.datasets.items import Dataset, Item
from deepvque.errors import InputError
from deepvque.files import as_utf8
from deepvque.jobs.store import Cache
from deepvque.model import Model, Scale, load_model
from deepvque.peers import Peers
from deepvque.scoring.score import STANDARD_DISTANCE, scorer
from deepvque.stats.agreement import Agreement, agreement, agreement_by_group
from deepvque.stats.significance import SIGNIFICANCE, Difference, bootstrap_srocc
from deepvque.training import history
from deepvque.training.extraction import Extraction

# Each peer's name in the report, and in `deepvque.peers`.
PEERS = {"psnr": "psnr_y", "ssim": "ssim", "ms_ssim": "ms_ssim", "vmaf_v0.6.1": "vmaf", "vmaf_v1": "vmaf_v1"}


@dataclass(frozen=True)
class MetricAgreement(Agreement):
    """`versus[other]` is this metric's SROCC minus the other's. `hash` and `seen` are None for a peer."""

    name: str
    hash: str | None
    higher_is_better: bool
    srocc_interval: tuple[float, float] | None
    by_distortion: dict[str, Agreement]
    versus: dict[str, Difference | None]
    seen: history.Overlap | None

    def beats(self) -> list[str]:
        return [name for name, gap in self.versus.items() if gap and gap.value > 0 and gap.p_value < SIGNIFICANCE]


@dataclass(frozen=True)
class ScoredVideo:
    reference: str
    distorted: str
    content: str
    distortion: str | None
    human: float
    scores: dict[str, float | None]


@dataclass(frozen=True)
class Evaluation:
    """`metrics` are sorted by SROCC, the best first. A peer that failed on any video is in `unavailable` instead."""

    dataset: str
    credit: str
    scale: Scale
    videos: int
    contents: int
    resampled: Literal["contents", "videos"]
    resamples: int
    seed: int
    viewing_distance: float  # for the models; the peers know one only
    metrics: list[MetricAgreement]
    unavailable: dict[str, str]
    warnings: tuple[str, ...]
    rows: list[ScoredVideo]


def evaluate(
    dataset: Dataset,
    models: Sequence[str | os.PathLike[str] | Model] = ("default",),
    *,
    viewing_distance: float = STANDARD_DISTANCE,
    seed: int = 0,
    extraction: Extraction | None = None,
) -> Evaluation:
    extraction = extraction or Extraction()
    items = dataset.items
    human = dataset.human_scores()
    named = _named(models)
    scores = _scores(items, named, viewing_distance, extraction)
    unavailable = _unavailable(items, scores)
    with Cache(extraction.cache) as kept:
        seen = {name: history.overlap(history.model_history(model), dataset, kept) for name, model in named.items()}
    rising = {name: name in PEERS or named[name].description.scale.higher_is_better for name in scores}
    aligned = {
        name: values if rising[name] == dataset.higher_is_better else -values
        for name, values in scores.items()
        if name not in unavailable
    }
    contents = [item.content for item in items]
    bootstrap = bootstrap_srocc(aligned, human, contents, seed=seed)

    def metric(name: str) -> MetricAgreement:
        estimate = bootstrap.srocc[name]
        return MetricAgreement(
            **vars(agreement(aligned[name], human)),
            name=name,
            hash=named[name].hash if name in named else None,
            higher_is_better=rising[name],
            srocc_interval=(estimate.low, estimate.high) if estimate else None,
            by_distortion=agreement_by_group(aligned[name], human, dataset.distortion_rows()),
            versus={other: bootstrap.differences[name, other] for other in aligned if other != name},
            seen=seen.get(name),
        )

    metrics = sorted(map(metric, aligned), key=lambda found: np.inf if found.srocc is None else -found.srocc)
    warnings = [f"{one.name} was fitted on {one.seen}, so its figures are optimistic" for one in metrics if one.seen]
    warnings += [f"{name} is left out: it {reason}" for name, reason in unavailable.items()]
    if bootstrap.resampled == "videos":
        warnings.append("too few contents to resample: intervals and significance hold for these contents only")
    rows = [
        ScoredVideo(
            *item.names,
            item.content,
            item.distortion,
            item.human_score,
            {name: None if np.isnan(values[index]) else float(values[index]) for name, values in scores.items()},
        )
        for index, item in enumerate(items)
    ]
    return Evaluation(
        dataset=dataset.name,
        credit=dataset.credit,
        scale=dataset.human_scale,
        videos=len(items),
        contents=len(set(contents)),
        resampled=bootstrap.resampled,
        resamples=bootstrap.resamples,
        seed=seed,
        viewing_distance=float(viewing_distance),
        metrics=metrics,
        unavailable=unavailable,
        warnings=tuple(warnings),
        rows=rows,
    )


def _scores(
    items: Sequence[Item], models: dict[str, Model], viewing_distance: float, extraction: Extraction
) -> dict[str, np.ndarray]:
    """Of each model and then each peer, with NaN where a peer cannot run."""
    for model in models.values():
        scorer(model, None, viewing_distance)  # which refuses an unusable model or distance before the long work
    extraction = replace(extraction, warn=cache(extraction.warn))  # each once, for every model reads a pair alike
    first, *others = models
    first_scores, peer_means = extraction.scores(items, models[first], viewing_distance, Peers(tuple(PEERS.values())))
    scores = {first: first_scores}
    for name in others:
        scores[name], _ = extraction.scores(items, models[name], viewing_distance)
    return scores | {name: peer_means[peer] for name, peer in PEERS.items()}


def _unavailable(items: Sequence[Item], scores: dict[str, np.ndarray]) -> dict[str, str]:
    reasons = {}
    for name in PEERS:
        failed = np.flatnonzero(np.isnan(scores[name]))
        if len(failed):
            example = as_utf8(items[failed[0]].distorted.name)
            reasons[name] = f"cannot run on {len(failed)} of {len(items)} videos, such as {example}"
    return reasons


def _named(models: Sequence[str | os.PathLike[str] | Model]) -> dict[str, Model]:
    """By the model's own name, with its hash added where that name is taken."""
    named: dict[str, Model] = {}
    for model in map(load_model, models):
        name = model.description.name
        if name in PEERS or (name in named and named[name].hash != model.hash):
            name = f"{name}-{model.hash[:6]}"
        named[name] = model
    if not named:
        raise InputError("give at least one model to evaluate")
    return named
