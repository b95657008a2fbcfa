import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVR

from deepvque.datasets.items import Dataset, Item
from deepvque.errors import InputError
from deepvque.training import fitting, protocol
from deepvque.training.protocol import Protocol, content_splits

RANDOM = np.random.default_rng(0)
DAMAGE = RANDOM.uniform(0.05, 1, 120)
INPUTS = DAMAGE[:, None] ** (2, 1) * RANDOM.lognormal(0, 0.05, (120, 2))
CONTENTS = [f"scene{row % 10}" for row in range(120)]


def dataset(scores, contents=CONTENTS):
    rows = enumerate(zip(scores, contents, strict=True))
    items = (Item(Path(), Path(), score, content, "ab"[row // 60], {}, "") for row, (score, content) in rows)
    return Dataset("made up", tuple(items), "dmos", higher_is_better=False, credit="")


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("is_mos", [False, True])
def test_a_real_relation_is_found_in_either_direction(kernel, is_mos):
    rated = replace(dataset(5 - 4 * DAMAGE if is_mos else 80 * DAMAGE), higher_is_better=is_mos)
    found = Protocol(rated, splits=3).run(INPUTS, kernel)
    assert found.srocc > 0.97
    assert found.spread["srocc"][0] <= found.srocc <= found.spread["srocc"][1]
    assert (found.splits, found.splits_without_fit, list(found.by_distortion)) == (3, 0, ["a", "b"])


def test_splits_without_a_fit_count_as_no_agreement():
    found = Protocol(dataset(-DAMAGE), splits=3).run(INPUTS)
    assert (found.srocc, found.plcc, found.splits_without_fit) == (0, 0, 3)


@pytest.mark.parametrize(("split_by", "contents_seen"), [("content", 8), ("video", 10)])
def test_fitting_sees_only_the_training_part(monkeypatch, split_by, contents_seen):
    seen = []

    def spy(inputs, playback, scores, *rest, **options):
        seen.append(np.flatnonzero(np.isin(DAMAGE, scores)))
        return fitting.fit_score(inputs, playback, scores, *rest, **options)

    monkeypatch.setattr(protocol, "fit_score", spy)
    assert Protocol(dataset(DAMAGE), split_by=split_by, splits=2).run(INPUTS).split_by == split_by
    assert [(len(rows), len(set(rows % 10))) for rows in seen] == [(96, contents_seen)] * 2


def test_sets_that_cannot_be_split_or_ranked():
    with pytest.raises(InputError, match="at least 3 contents, and made up has 2"):
        Protocol(dataset(DAMAGE, ["a", "b"] * 60))
    with pytest.raises(InputError, match="nothing to predict"):
        Protocol(dataset(np.ones(120)))


def test_the_stored_rbf_predicts_as_scikit_learn_does(monkeypatch):
    made = []
    monkeypatch.setattr(fitting, "SVR", lambda **settings: made.append(SVR(**settings)) or made[-1])
    stored = fitting.fit_rbf(INPUTS, 80 * DAMAGE, CONTENTS)
    assert stored.predict(INPUTS) == pytest.approx(made[-1].predict(INPUTS**stored.powers / stored.widths))


@given(st.integers(3, 30), st.integers(1, 60), st.integers(0, 2**32 - 1))
def test_splits_are_distinct_complete_and_keep_contents_apart(count, repeats, seed):
    contents = np.array([f"scene{index % count}" for index in range(3 * count + 1)])
    splits = content_splits(contents, repeats=repeats, seed=seed)
    tested = round(count / 5)
    assert len({tuple(test) for _, test in splits}) == len(splits) == min(repeats, math.comb(count, tested))
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(len(contents)))
        assert not set(contents[train]) & set(contents[test])
        assert len(set(contents[test])) == tested


def test_splits_follow_the_seed():
    def tested(seed):
        return [test.tolist() for _, test in content_splits(list("abcdefghij"), repeats=5, seed=seed)]

    assert tested(1) == tested(1) != tested(2)
