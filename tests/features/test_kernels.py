import os
import shutil
import subprocess
import sys
from collections import namedtuple

import llvmlite
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepvque.kernels import compiler, kernel, store
from deepvque.kernels.replay import Replay

Line = namedtuple("Line", "slope offset")


def next_after(values, out):
    out[0] = values[0] + 1


@kernel
def add_line(values, line, out):
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            out[y, x] += values[y, x] * line.slope + line.offset


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.fixture
def compilations(folder, monkeypatch):
    """Of a kernel as a new process would find it, for two types of sample."""
    compile_, compiled = compiler.compiled, []
    monkeypatch.setattr(compiler, "compiled", lambda *given: compiled.append(1) or compile_(*given))

    def count():
        compiled.clear()
        monkeypatch.setattr(store, "_loaded", {})
        fresh, out = kernel(next_after), np.zeros(2)
        fresh(np.array([7], np.uint8), out)
        fresh(np.array([700], np.uint16), out[1:])
        assert out.tolist() == [8, 701]
        return len(compiled)

    return count


def flip(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda own, other: b"", lambda own, other: own[:-9], lambda own, other: flip(own), lambda own, other: other],
    ids=["emptied", "truncated", "garbled", "swapped"],
)
def test_damage_is_a_miss_that_heals(folder, compilations, damage):
    assert compilations() == 2
    first, second = folder.rglob("*.o")
    first.write_bytes(damage(first.read_bytes(), second.read_bytes()))
    assert (compilations(), compilations()) == (1, 0)


def test_a_file_that_can_be_neither_read_nor_replaced_is_a_miss(folder, compilations):
    compilations()
    first, _ = folder.rglob("*.o")
    first.unlink()
    first.mkdir()
    assert compilations() == 1


def test_a_folder_that_is_removed_comes_back(folder, compilations):
    compilations()
    shutil.rmtree(folder)
    assert (compilations(), compilations()) == (2, 0)


def test_a_full_folder_is_read_though_it_cannot_be_written(compilations, monkeypatch):
    compilations()
    monkeypatch.setattr(os, "access", lambda *given: False)
    assert compilations() == 0


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.setattr(llvmlite, "__version__", "99.0"),
        lambda patch: patch.setattr(store, "_sources", lambda folder: "edited"),
        lambda patch: patch.setattr(store, "processor", lambda: ("generic", "")),
    ],
    ids=["llvm", "source", "cpu"],
)
def test_code_of_another_origin_is_compiled_again(compilations, monkeypatch, change):
    compilations()
    change(monkeypatch)
    assert compilations() == 2


def test_a_second_run_does_not_import_numba(folder):
    script = """
import sys, numpy
from deepvque.features.cpu.resample import halve
halve(numpy.full((2, 2), 3, "uint8"), 2, 1.0, 0.0, out := numpy.zeros((1, 1), "float32"))
print(out.item(), "numba" in sys.modules)
"""
    first, second = (subprocess.check_output([sys.executable, "-c", script], text=True).split() for _ in range(2))
    assert (first, second) == (["3.0", "True"], ["3.0", "False"])


def test_what_a_kernel_cannot_do_is_an_error():
    @kernel
    def speak(values):
        print(values[0])

    @kernel
    def refuse(values):
        if values[0]:
            raise ValueError

    with pytest.raises(TypeError, match="kernels cannot use"):
        speak(np.ones(1))
    with pytest.raises(ValueError, match="contiguous"):
        refuse(np.zeros(4)[::2])
    replay = Replay(lambda inputs: refuse(*inputs), [np.zeros(1)])
    replay([np.zeros(1)])
    for run in refuse, lambda values: replay([values]):
        with pytest.raises(RuntimeError, match="failed"):
            run(np.ones(1))


def test_work_without_a_kernel_can_be_replayed():
    """As is the frame before, for a model whose first layers read one frame."""
    assert Replay(len, [np.zeros(1)])([np.ones(1)]) == 1


@given(st.integers(2, 9), st.integers(1, 9), st.integers(0, 99))
def test_a_replay_reads_new_inputs_through_the_same_views(rows, columns, seed):
    one, other = np.random.default_rng(seed).integers(0, 99, (2, rows, columns)).astype(float)

    def work(inputs):
        out = np.zeros((rows - 1, columns))
        add_line(inputs[0][1:], Line(2.0, 1), out)
        add_line(inputs[1][:-1], Line(-1.0, 0), out)
        return out

    replay = Replay(work, [other, other])
    np.testing.assert_array_equal(replay([one, other]), 2 * one[1:] + 1 - other[:-1])
