import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

import deepvque
from deepvque.features.torch import extractor as torch_extractor
from deepvque.features.torch.extractor import TorchExtractor
from deepvque.jobs import runner
from deepvque.scoring import devices
from deepvque.video import PairedVideos
from tests.clips import add_noise, moving_frames, write_clip

MODEL = deepvque.load_model("default")
CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))


@pytest.mark.parametrize("device", ["torch-cpu", CUDA])
@pytest.mark.parametrize("model", ["default", "default-0.1", "paper"])
@pytest.mark.parametrize(
    ("count", "width", "height", "pix_fmt"),
    [(11, 176, 144, "yuv420p10le"), (1, 1920, 1080, "yuv420p"), (1, 1083, 1101, None)],
)
def test_torch_agrees_with_the_cpu_path(tmp_path, device, model, count, width, height, pix_fmt):
    small = moving_frames(count, 256, 256)
    frames = np.tile(small, (1, 5, 8, 1))[:, :height, :width]
    pair = frames, add_noise(frames, 9)
    if pix_fmt:
        pair = [write_clip(tmp_path / f"{side}.nut", pair[side], codec="rawvideo", pix_fmt=pix_fmt) for side in (0, 1)]
    wanted, found = (deepvque.score(*pair, model=model, device=name) for name in ("cpu", device))
    assert (wanted.device, found.device, 1 < wanted.score < 99) == ("cpu", device, True)
    assert found.score == pytest.approx(wanted.score, abs=0.05)
    assert found.per_frame["score"] == pytest.approx(wanted.per_frame["score"], abs=0.05)


def test_the_batch_shrinks_when_memory_runs_out(monkeypatch):
    frames, paper = moving_frames(10, 32, 32), deepvque.load_model("paper")
    with PairedVideos(frames, add_noise(frames, 9)) as pairs:
        volumes = [[pair] for pair in pairs]
    extractor = TorchExtractor(paper.description.architecture, paper.weights, "cpu")
    wanted, real, tried, room = extractor.measure(volumes), extractor._measure_batch, [], 3

    def cramped(batch):
        tried.append(len(batch))
        if len(batch) > room:
            raise torch.OutOfMemoryError
        return real(batch)

    monkeypatch.setattr(extractor, "_measure_batch", cramped)
    found = extractor.measure(volumes)
    assert tried == [10, 5, 2, 2, 2, 2, 2]
    assert np.allclose([one.distances for one in found], [one.distances for one in wanted], rtol=1e-4)
    room = 0
    with pytest.raises(deepvque.DeepvqueError, match="--device cpu"):
        extractor.measure(volumes)


@pytest.mark.parametrize(("device", "cause"), [("cuda:99", "no device cuda:99"), ("gpu", "--device must be")])
def test_a_missing_device_is_an_error(command, pictures, device, cause):
    picture = pictures(1).with_name("0.png")
    code, printed, errors = command("score", picture, picture, "--device", device)
    assert (code, printed, cause in errors) == (1, "", True)


def test_auto_takes_a_gpu_only_for_a_long_job_and_only_if_it_works(tmp_path, monkeypatch):
    clip, works = write_clip(tmp_path / "a.mp4", moving_frames(10, 32, 32)), True
    monkeypatch.setattr(devices, "FRAMES_WORTH_A_GPU", 25)
    monkeypatch.setattr(devices, "_may_have_gpu", lambda: True)
    monkeypatch.setattr(devices, "agrees_with_cpu", lambda model, device: works)
    assert [devices.choose_device("auto", MODEL, [clip] * count) for count in (2, 3)] == ["cpu", devices.GPU_OR_CPU]
    works = False
    assert devices.choose_device("auto", MODEL, [clip] * 3) == "cpu"


def test_the_self_check_notices_a_wrong_or_missing_device(monkeypatch):
    assert devices.agrees_with_cpu(MODEL, "torch-cpu")
    assert not devices.agrees_with_cpu(MODEL, "cuda:99")
    real = TorchExtractor.measure
    monkeypatch.setattr(
        TorchExtractor,
        "measure",
        lambda *given: [replace(one, distances=one.distances * 1.01) for one in real(*given)],
    )
    assert not devices.agrees_with_cpu(MODEL, "torch-cpu")


@pytest.mark.parametrize(("good_batches", "used"), [(0, "cpu"), (1, "cpu"), (99, "cuda")])
def test_under_auto_a_gpu_that_fails_leaves_the_rest_to_the_cpu(monkeypatch, good_batches, used):
    frames = moving_frames(40, 32, 32)
    distorted = add_noise(frames, 9)
    wanted, real, batches = deepvque.score(frames, distorted), devices._new_extractor, iter(range(999))

    class Gpu:
        def measure(self, volumes):
            if next(batches) >= good_batches:
                raise RuntimeError("CUDA error: all CUDA-capable devices are busy or unavailable")
            return real(MODEL, "cpu").measure(volumes)

    monkeypatch.setattr(devices, "_extractors", {})
    monkeypatch.setattr(devices, "_new_extractor", lambda model, name: Gpu() if name == "cuda" else real(model, name))
    monkeypatch.setattr(devices, "FRAMES_WORTH_A_GPU", 0)
    monkeypatch.setattr(devices, "_may_have_gpu", lambda: True)
    monkeypatch.setattr(devices, "agrees_with_cpu", lambda model, device: True)
    found = deepvque.score(frames, distorted)
    assert (found.score, found.device) == (wanted.score, used)


def test_a_job_checks_the_gpu_in_a_process_that_ends(monkeypatch):
    monkeypatch.setattr(TorchExtractor, "measure", None)  # here, but not there
    assert runner._agrees_elsewhere(MODEL, "torch-cpu")


def test_every_pair_and_thread_shares_one_set_of_streams(monkeypatch):
    made, used = [], set()
    monkeypatch.setattr(torch.cuda, "Stream", lambda device: made.append(object()) or made[-1])
    monkeypatch.setattr(torch.cuda, "stream", lambda stream: nullcontext(used.add(stream)))
    monkeypatch.setattr(torch_extractor, "_streams_of", cache(torch_extractor._streams_of.__wrapped__))
    before = torch.backends.cudnn.allow_tf32

    def pair(_):
        with TorchExtractor(MODEL.description.architecture, MODEL.weights, "cuda")._on_a_stream():
            time.sleep(0.01)

    pair(0)
    with ThreadPoolExecutor(9) as pool:
        list(pool.map(pair, range(27)))
    assert len(made) == torch_extractor.STREAMS
    assert used <= set(made)
    assert torch.backends.cudnn.allow_tf32 == before


def test_auto_does_not_import_torch(pictures):
    script = "import sys, deepvque; deepvque.score(sys.argv[1], sys.argv[1]); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, pictures(1).with_name("0.png")], check=True)
