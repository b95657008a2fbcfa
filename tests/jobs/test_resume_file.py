"""A `.resume` file gives the scores that were kept in it, or none, and never ends a run."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import deepvque
from deepvque.jobs.journal import open_journal
from deepvque.jobs.outcome import Outcome
from deepvque.jobs.planning import Pair, PlannedRow

ROWS = [PlannedRow(line, [], Pair(f"key{line}", "a", str(line), {}), None) for line in range(60)]
OUTCOMES = [Outcome(score=line / 7, offset=line, warnings=("caf\udce9 is short",)) for line in range(60)]


def run(folder, rows=ROWS):
    """How many rows were reused. The others are "scored"."""
    with open_journal(folder / "out.csv", create=True) as journal:
        journal.plan(rows)
        reused = journal.scored_count
        for pairs in journal.groups(30):
            journal.keep(pairs, [OUTCOMES[int(pair.distorted)] for pair in pairs])
        assert [outcome for _, _, outcome in journal.outcomes()] == OUTCOMES[: len(rows)]
    return reused


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    run(folder := tmp_path_factory.mktemp("kept"), ROWS[:40])
    return (folder / "out.csv.resume").read_bytes()


@settings(max_examples=60)
@given(st.sampled_from([(0, 120), (3950, 4120), (8190, 8260), (4096, 16384)]), st.integers(0, 2**32))
def test_a_flipped_bit_is_a_miss_that_heals(kept, tmp_path_factory, stretch, seed):
    """In the header, the schema, a page's pointers, or anywhere."""
    folder, content, random = tmp_path_factory.mktemp("flip"), bytearray(kept), np.random.default_rng(seed)
    content[random.integers(*stretch)] ^= 1 << random.integers(8)
    (folder / "out.csv.resume").write_bytes(content)
    assert run(folder) <= 40
    assert run(folder) == 60


def test_a_changed_score_costs_only_its_own_row(kept, tmp_path):
    (tmp_path / "out.csv.resume").write_bytes(kept.replace(b'"score": 3.0,', b'"score": 7.0,'))
    assert (run(tmp_path), run(tmp_path)) == (39, 60)


@pytest.mark.parametrize("length", [0, 9, 16, 100, 5000])
def test_a_truncated_or_garbled_file_is_a_miss_that_heals(kept, tmp_path, length):
    for rest in (b"", bytes(9000), np.random.default_rng(0).bytes(9000)):
        (tmp_path / "out.csv.resume").write_bytes(kept[:length] + rest)
        assert (run(tmp_path), run(tmp_path)) == (0, 60)


def test_the_first_releases_file_is_a_miss(tmp_path):
    with closing(sqlite3.connect(tmp_path / "out.csv.resume")) as database:
        database.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE scores (key TEXT PRIMARY KEY, score REAL, warnings TEXT) WITHOUT ROWID;
            INSERT INTO scores VALUES ('key1', 55.5, '[]');
        """)
    assert (run(tmp_path), run(tmp_path)) == (0, 60)


def test_a_dry_run_leaves_a_damaged_file_as_it_is(pictures, kept, tmp_path):
    (tmp_path / "out.csv.resume").write_bytes(kept[:5000])
    assert deepvque.score_batch(pictures(1), tmp_path / "out.csv", dry_run=True).reused == 0
    assert (tmp_path / "out.csv.resume").read_bytes() == kept[:5000]


def test_a_file_in_use_is_not_taken_for_damaged(tmp_path):
    run(tmp_path)
    with open_journal(tmp_path / "out.csv", create=True), pytest.raises(deepvque.InputError, match="another run"):
        run(tmp_path)
    assert run(tmp_path) == 60
