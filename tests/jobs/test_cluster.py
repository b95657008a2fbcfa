import json
import os
import signal
import socket
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

import deepvque
from deepvque.jobs import runner
from deepvque.training.datasets import load_dataset
from deepvque.training.extraction import Extraction
from tests.processes import ENVIRONMENT, wait_until

dask = pytest.importorskip("dask")
from eval.speed.dask_cluster import loopback_cluster  # noqa: E402

# Real videos of that size would take long to make and to read, so a file's name makes the worker take the memory.
WORKER_SETUP = """
import time, psutil
from tests.processes import hide_packages
hide_packages("torch", "sklearn", "deepvque.training")
from deepvque.jobs import runner
from deepvque.scoring.measuring import measure_encodes
held = []

def greedy(reference, encodes, *more, **options):
    names = [encode.stem for encode in encodes]
    if "huge" in names:
        held.append(b"x" * 10**9)
        time.sleep(600)
    outcomes = measure_encodes(reference, encodes, *more, **options)
    if "large" in names:  # between Dask's thresholds to pause and to restart
        held.append(b"x" * (820 * 10**6 - psutil.Process().memory_info().rss))
        time.sleep(0.5)
    return outcomes

runner.measure_encodes = greedy
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with loopback_cluster(tmp_path_factory.mktemp("cluster"), workers=2) as started:
        yield started


@pytest.fixture(scope="module")
def small_cluster(tmp_path_factory):
    """The manual's commands: a worker with a nanny and a memory limit, that has no extra but `cluster`."""
    folder = tmp_path_factory.mktemp("small")
    (folder / "setup.py").write_text(WORKER_SETUP)
    contact = folder / "scheduler.json"
    loopback = (
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        contact,
    )
    worker = "worker", "--nworkers", "1", "--nthreads", "1", "--memory-limit", "1GB", "--preload", folder / "setup.py"
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *loopback],
            env=ENVIRONMENT | {"DASK_TEMPORARY_DIRECTORY": str(folder)},
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        for arguments in (("scheduler", "--port", "0"), worker)
    ]
    try:
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        yield json.loads(contact.read_text())["address"]
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def test_a_worker_out_of_memory_fails_only_the_guilty_row(small_cluster, pictures, tmp_path):
    """The first task has the guilty row and two others, and the second waits behind it."""
    manifest = pictures(9)
    (tmp_path / "3.png").rename(tmp_path / "huge.png")
    manifest.write_text(manifest.read_text().replace(",3.png", ",huge.png"))
    deepvque.score_batch(manifest, tmp_path / "out.jsonl", model="paper", scheduler=small_cluster)
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [row["distorted"] for row in rows if row["score"] is None] == ["huge.png"]
    assert "short of memory" in rows[3]["error"]


def test_a_worker_that_stays_near_its_memory_limit_goes_on(small_cluster, command, pictures, tmp_path):
    header, *rows = pictures(6).read_text().replace(",0.png", ",large.png").splitlines()
    (tmp_path / "0.png").rename(tmp_path / "large.png")
    (tmp_path / "manifest.csv").write_text("\n".join([f"{header},mos", *(f"{row},{row[1]}" for row in rows)]))
    arguments = "evaluate", tmp_path, "--model", "paper", "--json", "-"
    far = command(*arguments, "--scheduler", small_cluster, "--cache", tmp_path / "far")
    assert far == command(*arguments, "--threads", 1)
    assert far[0] == 0


def test_a_worker_killed_midway_changes_nothing(cluster, pictures, tmp_path):
    (address, (victim, _)), manifest, done_at_kill = cluster, pictures(48), []

    def kill_once(done, total):
        if not done_at_kill:
            done_at_kill.append(done)
            victim.kill()

    report = deepvque.score_batch(manifest, tmp_path / "far.csv", scheduler=address, progress=kill_once)
    deepvque.score_batch(manifest, tmp_path / "near.csv", threads=1, cache=tmp_path / "near")
    assert (report.failed, done_at_kill[0] < 48, victim.wait() != 0) == (0, True, True)
    assert (tmp_path / "far.csv").read_bytes() == (tmp_path / "near.csv").read_bytes()


def test_training_measures_the_same_on_a_cluster(cluster, pictures, tmp_path, monkeypatch):
    header, *rows = pictures(3).read_text().splitlines()
    (tmp_path / "manifest.csv").write_text("\n".join([f"{header},mos", *(f"{row},{row[1]}" for row in rows)]))
    items, model = load_dataset(tmp_path).items, deepvque.load_model("paper")
    near = Extraction(threads=1, cache=tmp_path / "near").regressor_inputs(items, model)
    monkeypatch.delattr(runner, "local_workers")
    assert np.array_equal(Extraction(scheduler=cluster[0], cache=tmp_path / "far").regressor_inputs(items, model), near)


def test_a_worker_of_another_release_is_refused(cluster, pictures, tmp_path, monkeypatch):
    monkeypatch.setattr("deepvque.jobs.cluster.release", lambda: "0.0.1")
    with pytest.raises(deepvque.DeepvqueError, match="one release everywhere"):
        deepvque.score_batch(pictures(1), tmp_path / "out.csv", scheduler=cluster[0])


@pytest.mark.torch
def test_a_worker_that_cannot_load_this_release_is_refused(cluster, pictures, tmp_path, monkeypatch):
    from deepvque.jobs.cluster import _NoPause

    monkeypatch.setattr(_NoPause, "__reduce__", lambda plugin: (import_module, ("deepvque.of_a_later_release",)))
    with pytest.raises(deepvque.DeepvqueError, match="one release everywhere"):
        deepvque.score_batch(pictures(1), tmp_path / "out.csv", scheduler=cluster[0])


@pytest.mark.torch
def test_a_worker_without_the_device_is_an_error(cluster, pictures, tmp_path):
    with pytest.raises(deepvque.DeepvqueError, match="no device cuda:99"):
        deepvque.score_batch(pictures(1), tmp_path / "out.csv", scheduler=cluster[0], device="cuda:99")


def test_a_missing_scheduler_is_one_line(command, pictures, tmp_path):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        code, _, errors = command("batch", pictures(1), "-o", tmp_path / "out.csv", "--scheduler", address)
    assert (code, errors.count("\n"), "cannot reach" in errors) == (1, 1, True)
