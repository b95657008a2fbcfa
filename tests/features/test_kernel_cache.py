import importlib
import shutil
import sys

import numba
import numpy as np
import pytest
from numba.core import caching

from deepvque.features.cpu.lanes import kernel


def next_after(values):
    return values[0] + 1


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path


def compilations():
    """Of a kernel as a new process would find it, for two types of sample."""
    fresh = kernel(next_after)
    assert (fresh(np.array([7], np.uint8)), fresh(np.array([700], np.uint16))) == (8, 701)
    return sum(fresh._cache_misses.values())


def flip(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda own, other: b"", lambda own, other: own[:-9], lambda own, other: flip(own), lambda own, other: other],
    ids=["emptied", "truncated", "garbled", "swapped"],
)
def test_damage_is_a_miss_that_heals(folder, damage):
    assert compilations() == 2
    first, second = folder.rglob("*.nbc")
    first.write_bytes(damage(first.read_bytes(), second.read_bytes()))
    assert (compilations(), compilations()) == (1, 0)


def test_a_file_that_can_be_neither_read_nor_replaced_is_a_miss(folder):
    compilations()
    first, _ = folder.rglob("*.nbc")
    first.unlink()
    first.mkdir()
    assert compilations() == 1


def test_a_folder_that_is_removed_during_a_run_comes_back(folder):
    fresh = kernel(next_after)
    shutil.rmtree(folder)
    assert fresh(np.array([7], np.uint8)) == 8
    assert compilations() == 1


def test_another_version_of_numba_compiles_again(monkeypatch):
    compilations()
    monkeypatch.setattr(numba, "__version__", "99.0")
    assert compilations() == 2


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.delattr(caching, "FunctionCache"),
        lambda patch: patch.setattr(caching.Cache, "__init__", lambda self, function, added: None),
        lambda patch: patch.setattr(caching.Cache, "__init__", lambda self, function: None),
        lambda patch: patch.setattr(caching.CompileResultCacheImpl, "reduce", None),
    ],
)
def test_kernels_run_when_numbas_private_classes_change(change, monkeypatch):
    monkeypatch.delitem(sys.modules, importlib.import_module("deepvque.features.cpu.kernel_cache").__name__)
    change(monkeypatch)
    assert compilations() == 2
