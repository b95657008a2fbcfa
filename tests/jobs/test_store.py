"""A store gives what was put in it, or nothing, and its damage never ends a run."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deepvque.jobs.store import CACHE_FILE, Cache, Store, StoreError

VALUES = {f"key{number}": f"value {number / 7:.60f}".encode() for number in range(90)}
WRITER = """
import pathlib, sys
from deepvque.jobs.store import Cache
with Cache(pathlib.Path(sys.argv[1])) as cache:
    for number in range(150):
        cache.put({f"{sys.argv[2]}{number}": b"value"})
        assert cache.get(f"{sys.argv[2]}{number}") == b"value"
"""


def run(folder, keys=VALUES):
    """How many values were found. The others are put in."""
    with Cache(folder) as cache:
        found = {key: cache.get(key) for key in keys}
        assert all(value in (None, VALUES[key]) for key, value in found.items())
        missing = {key: VALUES[key] for key in keys if found[key] is None}
        cache.put(missing)
    return len(found) - len(missing)


@pytest.fixture(scope="module")
def kept_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept")
    run(folder, list(VALUES)[:70])
    return folder / CACHE_FILE


@pytest.fixture
def kept(kept_file):
    return kept_file.read_bytes()


@settings(max_examples=60)
@given(st.sampled_from([(0, 120), (3950, 4120), (8190, 8260), (4096, 24576)]), st.integers(0, 2**32))
def test_a_flipped_bit_is_a_miss_that_heals(kept_file, tmp_path_factory, stretch, seed):
    """In the header, the schema, a page's pointers, or anywhere."""
    folder, content, random = (
        tmp_path_factory.mktemp("flip"),
        bytearray(kept_file.read_bytes()),
        np.random.default_rng(seed),
    )
    content[random.integers(*stretch)] ^= 1 << random.integers(8)
    (folder / CACHE_FILE).write_bytes(content)
    assert run(folder) <= 70
    assert run(folder) == 90


def test_a_changed_value_costs_only_its_own_record(kept, tmp_path):
    (tmp_path / CACHE_FILE).write_bytes(kept.replace(b"value 3.0", b"value 7.0"))
    assert (run(tmp_path), run(tmp_path)) == (69, 90)


def test_another_key_s_record_is_a_miss(kept, tmp_path):
    (tmp_path / CACHE_FILE).write_bytes(kept)
    with closing(sqlite3.connect(tmp_path / CACHE_FILE)) as database, database:
        database.execute("UPDATE results SET key = 'key80' WHERE key = 'key1'")
    assert run(tmp_path) == 69


def test_a_lost_page_costs_only_its_own_records(kept, tmp_path):
    page = kept.index(VALUES["key35"]) // 4096 * 4096
    (tmp_path / CACHE_FILE).write_bytes(kept[:page] + bytes(4096) + kept[page + 4096 :])
    assert 40 <= run(tmp_path) < 70
    assert run(tmp_path) == 90


@pytest.mark.parametrize("length", [0, 9, 16, 100, 5000])
def test_a_truncated_or_garbled_file_is_a_miss_that_heals(kept, tmp_path, length):
    for rest in (b"", b"text", bytes(9000), np.random.default_rng(0).bytes(9000)):
        (tmp_path / CACHE_FILE).write_bytes(kept[:length] + rest)
        assert (run(tmp_path), run(tmp_path)) == (0, 90)


def test_reading_changes_nothing(kept, tmp_path):
    with Cache(tmp_path) as cache:
        assert (cache.get("key1"), list(tmp_path.iterdir())) == (None, [])
        cache.path.write_bytes(kept[:5000])
        assert (cache.get("key1"), cache.path.read_bytes()) == (None, kept[:5000])


def test_a_cache_may_be_deleted_during_a_run(tmp_path):
    with Cache(tmp_path / "cache") as cache:
        cache.put({"key1": VALUES["key1"]})
        shutil.rmtree(tmp_path / "cache")
        cache.put({"key2": VALUES["key2"]})
    assert run(tmp_path / "cache", ["key2"]) == 1


def test_runs_share_a_cache_at_the_same_time_even_a_damaged_one(tmp_path):
    (tmp_path / CACHE_FILE).write_text("rubbish" * 1000)
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    with Cache(tmp_path) as cache:
        assert all(cache.get(f"{name}{number}") for name in "abc" for number in range(150))


def test_a_file_in_use_is_not_taken_for_damaged(tmp_path):
    with Store(tmp_path / "a", "wait", is_exclusive=True) as first:
        first.put(VALUES)
        with Store(first.path, "wait", is_exclusive=True) as second, pytest.raises(StoreError, match="another run"):
            second.prepare()
    with Store(tmp_path / "a", "wait") as store:
        assert store.get("key1") == VALUES["key1"]
