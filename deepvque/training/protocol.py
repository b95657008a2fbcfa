"""The evaluation protocol: repeated 80/20 splits, with everything chosen inside each training part."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from itertools import combinations
from typing import Literal

import numpy as np

from deepvque.datasets.items import Dataset
from deepvque.errors import InputError
from deepvque.stats.agreement import MIN_LOGISTIC_POINTS, Agreement, agreement
from deepvque.training.fitting import Kernel, fit_score

SplitBy = Literal["content", "video"]
DEFAULT_SPLITS = 100
_TEST_SHARE = 0.2  # as in the paper
_MIN_CONTENTS = 3  # one to test, and choosing hyperparameters holds out one more inside the training part


@dataclass(frozen=True)
class Summary(Agreement):
    """Medians over the `splits` that had something to test. `spread` has each figure's lower and upper quartile."""

    spread: dict[str, tuple[float, float] | None]
    splits: int


@dataclass(frozen=True)
class HeldOut(Summary):
    """`splits_without_fit` found nothing in their training part that follows the scores, and count as 0."""

    split_by: SplitBy
    splits_without_fit: int
    by_distortion: dict[str, Summary]


class Protocol:
    """Made before any video is measured, so that a set that cannot be split is refused at once."""

    def __init__(
        self, dataset: Dataset, *, split_by: SplitBy = "content", splits: int = DEFAULT_SPLITS, seed: int = 0
    ) -> None:
        self.dataset = dataset
        self.split_by = split_by
        self.scores = dataset.human_scores()
        names = [item.content if split_by == "content" else str(row) for row, item in enumerate(dataset.items)]
        self.groups = np.array(names)
        count = len(set(names))
        if count < _MIN_CONTENTS:
            raise InputError(
                f"splitting by {split_by} needs at least {_MIN_CONTENTS} {split_by}s, and {dataset.name} has "
                f"{count}: add more, or use this set only for testing, with --test-on or `deepvque evaluate`"
            )
        if splits < 1:
            raise InputError(f"splits must be 1 or more, not {splits}")
        self._splits = content_splits(names, repeats=splits, seed=seed)

    def run(
        self,
        inputs: np.ndarray,
        kernel: Kernel = "linear",
        progress: Callable[[int, int], None] = lambda done, total: None,
        playback: np.ndarray | None = None,
    ) -> HeldOut:
        """`playback` has each video's factor, if the encoder has a playback part."""
        playback = np.ones(len(inputs)) if playback is None else playback
        overall = []
        without_fit = 0
        labels = self.dataset.distortion_rows()
        by_distortion: dict[str, list[Agreement]] = {label: [] for label in labels}
        for train, test in self._splits:
            fitted = fit_score(
                inputs[train],
                playback[train],
                self.scores[train],
                self.groups[train].tolist(),
                higher_is_better=self.dataset.higher_is_better,
                kernel=kernel,
            )
            predicted = fitted.predict(inputs, playback)
            without_fit += bool(np.ptp(fitted.regressor.predict(inputs)) == 0)
            overall.append(_agreement_or_zero(predicted[test], self.scores[test]))
            for label, rows in labels.items():
                tested = np.intersect1d(test, rows)
                if len(tested):
                    by_distortion[label].append(_agreement_or_zero(predicted[tested], self.scores[tested]))
            progress(len(overall), len(self._splits))
        return HeldOut(
            **vars(_summary(overall)),
            split_by=self.split_by,
            splits_without_fit=without_fit,
            by_distortion={label: _summary(found) for label, found in by_distortion.items()},
        )


def content_splits(contents: Sequence[str], *, repeats: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Distinct (train, test) rows that keep each content on one side; all of them if fewer than `repeats` exist."""
    names, content_of = np.unique(contents, return_inverse=True)
    count = len(names)
    tested = round(_TEST_SHARE * count)
    if math.comb(count, tested) <= repeats:
        choices = dict.fromkeys(combinations(range(count), tested))
    else:
        random = np.random.default_rng(seed)
        choices = {}
        while len(choices) < repeats:
            choices[tuple(np.sort(random.choice(count, tested, replace=False)))] = None
    masks = (np.isin(content_of, choice) for choice in choices)
    return [(np.flatnonzero(~is_test), np.flatnonzero(is_test)) for is_test in masks]


def _agreement_or_zero(predicted: np.ndarray, human: np.ndarray) -> Agreement:
    """A constant prediction agrees with nothing. Leaving such splits out would keep only the lucky ones."""
    if np.ptp(predicted) > 0 or np.ptp(human) == 0:
        return agreement(predicted, human)
    if len(human) < MIN_LOGISTIC_POINTS:
        return Agreement(0.0, 0.0, None, None)
    return Agreement(0.0, 0.0, 0.0, float(human.std()))


def _summary(found: Sequence[Agreement]) -> Summary:
    names = [figure.name for figure in fields(Agreement)]
    medians = dict.fromkeys(names)
    spread = dict.fromkeys(names)
    for name in names:
        defined = [getattr(one, name) for one in found if getattr(one, name) is not None]
        if defined:
            low, median, high = np.percentile(defined, [25, 50, 75]).tolist()
            medians[name] = median
            spread[name] = low, high
    return Summary(**medians, spread=spread, splits=len(found))
