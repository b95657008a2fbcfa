import socket

import numpy as np
import pytest

import deepvque
from deepvque.jobs import runner
from deepvque.training.datasets import load_dataset
from deepvque.training.extraction import Extraction

dask = pytest.importorskip("dask")
from eval.speed.dask_cluster import loopback_cluster  # noqa: E402


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with loopback_cluster(tmp_path_factory.mktemp("cluster"), workers=2) as started:
        yield started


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
def test_a_worker_without_the_device_is_an_error(cluster, pictures, tmp_path):
    with pytest.raises(deepvque.DeepvqueError, match="no device cuda:99"):
        deepvque.score_batch(pictures(1), tmp_path / "out.csv", scheduler=cluster[0], device="cuda:99")


def test_a_missing_scheduler_is_one_line(command, pictures, tmp_path):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        code, _, errors = command("batch", pictures(1), "-o", tmp_path / "out.csv", "--scheduler", address)
    assert (code, errors.count("\n"), "cannot reach" in errors) == (1, 1, True)
