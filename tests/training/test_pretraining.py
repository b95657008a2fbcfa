import json
import os
import shutil
import subprocess
import sys
import tracemalloc
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from msgspec.structs import replace

from deepvque import load_model
from deepvque.errors import DeepvqueError
from deepvque.training.pretrain import pretraining, trainer, volumes
from deepvque.training.pretrain.architectures import ARCHITECTURES
from tests.clips import moving_frames, write_clip
from tests.processes import wait_until

SMALL = replace(ARCHITECTURES["model-1"], volume_side=16)
STEPS, STEPS_PER_ROUND = 24, 5

# Stalls in the middle of a round, three steps after its last checkpoint.
STALLED_RUN = """
import pathlib, sys, time
from tests.training.test_pretraining import *

def progress(done, total):
    pretraining.CHECKPOINT_SECONDS = 0 if done < 13 else 1000
    if done == 16:
        pathlib.Path(sys.argv[2], "stalled").touch()
        time.sleep(600)

shrink(pytest.MonkeyPatch())
run(*map(pathlib.Path, sys.argv[1:]), progress=progress)
"""


def shrink(monkeypatch):
    monkeypatch.setattr(volumes, "_SAMPLES_PER_ROUND", STEPS_PER_ROUND * 2 * SMALL.volume_frames * SMALL.volume_side**2)
    monkeypatch.setattr(volumes, "_CLIPS_PER_ROUND", 2)
    torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch):
    shrink(monkeypatch)


@pytest.fixture
def no_figures(monkeypatch):
    for name in ("_save_loss_curve", "_save_reconstructions"):
        monkeypatch.setattr(pretraining, name, lambda *arguments: None)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for seed, frames in enumerate((9, 9, 9, 2)):
        write_clip(folder / f"{seed}.mp4", moving_frames(frames, 48, 32, seed))
    (folder / "broken.mp4").write_text("not a video")
    return folder


def run(clips, folder, steps=STEPS, **options):
    return pretraining.pretrain(sorted(clips.iterdir()), folder, SMALL, steps=steps, batch_size=2, **options)


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(clips, tmp_path, no_figures, pytestconfig):
    killed = tmp_path / "killed"
    with subprocess.Popen([sys.executable, "-c", STALLED_RUN, clips, killed], cwd=pytestconfig.rootpath) as process:
        wait_until((killed / "stalled").exists)
        process.kill()
    assert not (killed / "model.json").exists()
    steps = []
    resumed = run(clips, killed, progress=lambda done, total: steps.append(done))
    unbroken = run(clips, tmp_path / "unbroken", threads=2)
    assert steps == list(range(14, STEPS + 1))
    assert all(np.array_equal(resumed.weights[name], array) for name, array in unbroken.weights.items())
    assert resumed.description.training == unbroken.description.training
    assert run(clips, tmp_path / "other", seed=1).encoder_hash != unbroken.encoder_hash


def test_the_command_names_unreadable_clips_and_saves_an_encoder(command, clips, tmp_path, monkeypatch):
    monkeypatch.setitem(ARCHITECTURES, "model-1", SMALL)
    options = "pretrain", clips, "-o", tmp_path, "--architecture", "model-1", "--steps", 12, "--batch-size", 2
    code, output, errors = command(*options, "--threads", 1)
    assert (code, errors.count("\n"), "broken.mp4" in errors) == (0, 1, True)
    assert "Trained on 3 clips" in output
    saved = sorted(path.name for path in tmp_path.iterdir())
    assert saved == ["loss.png", "model.json", "reconstructions.png", "weights.safetensors"]
    assert load_model(tmp_path).description.training["pretraining"]["skipped"] == ["broken.mp4"]
    assert "already holds a model" in command(*options)[2]


def test_training_lowers_the_held_out_error_and_a_short_run_counts_only_the_clips_it_read(clips, tmp_path, no_figures):
    warnings = []
    short = run(clips, tmp_path / "short", steps=1, warn=warnings.append).description.training["pretraining"]
    long = run(clips, tmp_path / "long", steps=60).description.training["pretraining"]
    assert long["held_out_psnr"]["luma"] > short["held_out_psnr"]["luma"] + 1
    assert short["clips"] <= 2 < long["clips"]
    assert any(f"--steps {STEPS_PER_ROUND + 1}" in warning for warning in warnings)


def test_a_users_file_is_not_overwritten(clips, tmp_path):
    (tmp_path / "loss.png").write_text("mine")
    with pytest.raises(DeepvqueError, match=r"would overwrite .*loss\.png"):
        run(clips, tmp_path)


@pytest.fixture
def checkpoint(clips, tmp_path, monkeypatch):
    """Of a run in `tmp_path`, after its first step."""

    def interrupt(done, total):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(pretraining, "CHECKPOINT_SECONDS", 0)
        run(clips, tmp_path, progress=interrupt)
    return tmp_path / pretraining.CHECKPOINT_FILE


def test_a_changed_or_deeply_nested_checkpoint_is_refused(clips, tmp_path, checkpoint):
    whole = checkpoint.read_bytes()
    nested = safetensors.torch.save({}, {"notes": "[" * 100_000})
    flipped = [whole[:-at] + bytes([whole[-at] ^ 1]) + whole[-at:][1:] for at in (4, len(whole) // 2)]
    renamed = [whole.replace(*names, 1) for names in [(b"checksum", b"checksul"), (b"adam/0", b"adal/0")]]
    for content in (*flipped, *renamed, whole.replace(b'"F32"', b'"I32"', 1), nested):
        checkpoint.write_bytes(content)
        with pytest.raises(DeepvqueError, match="damaged"):
            run(clips, tmp_path)


def test_the_first_releases_checkpoint_has_no_checksum_and_resumes(clips, tmp_path, checkpoint, no_figures):
    with safetensors.safe_open(checkpoint, "pt") as file:
        notes = file.metadata()["notes"]
    checkpoint.write_bytes(safetensors.torch.save(safetensors.torch.load_file(checkpoint), {"notes": notes}))
    steps = []
    resumed = run(clips, tmp_path, progress=lambda done, total: steps.append(done))
    assert (steps[0], resumed.hash) == (2, run(clips, tmp_path / "unbroken").hash)


def test_a_checkpoint_that_does_not_fit_is_refused_and_kept(clips, tmp_path, checkpoint, monkeypatch):
    with pytest.raises(DeepvqueError, match="other videos or options"):
        run(clips, tmp_path, steps=STEPS + 1)
    monkeypatch.setattr(trainer, "CHECKPOINT_FORMAT", trainer.CHECKPOINT_FORMAT - 1)
    with pytest.raises(DeepvqueError, match="upgrade deepvque"):
        run(clips, tmp_path)
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    with pytest.raises(DeepvqueError, match="damaged"):
        run(clips, tmp_path)


def test_a_full_gpu_is_not_taken_for_a_damaged_checkpoint(clips, tmp_path, checkpoint, monkeypatch):
    def fill(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 MiB")

    monkeypatch.setattr(torch.optim.Adam, "load_state_dict", fill)
    with pytest.raises(DeepvqueError, match="the GPU is out of memory"):
        run(clips, tmp_path)
    assert checkpoint.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's list of mappings")
def test_a_resumed_checkpoint_is_not_left_mapped(clips, tmp_path, checkpoint, no_figures):
    mapped = []
    run(clips, tmp_path, progress=lambda *_: mapped.append(str(checkpoint) in Path("/proc/self/maps").read_text()))
    assert set(mapped) == {False}


def test_memory_does_not_grow_with_the_clips_read(clips, monkeypatch):
    monkeypatch.setattr(volumes, "cut_volumes", lambda *arguments: [np.zeros((5, 100_000), np.float16)])
    feed = volumes.VolumeFeed([clips] * 1200, SMALL, batch_size=2, seed=0, threads=2, on_skip=print)
    tracemalloc.start()
    assert sum(1 for _ in islice(feed.batches(0), 100 * STEPS_PER_ROUND)) == 500
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12e6  # 200 clips of 1 MB each went through


def test_the_command_takes_a_device_and_writes_json(command, tmp_path, no_figures):
    for seed in range(2):
        write_clip(tmp_path / f"{seed}.mp4", moving_frames(4, 64, 64, seed=seed))
    options = "pretrain", tmp_path, "-o", tmp_path / "new", "--architecture", "model-1", "--steps", 1, "--threads", 1
    code, _, errors = command(*options, "--device", "cuda:99")
    assert (code, "there is no device cuda:99" in errors, (tmp_path / "new").exists()) == (1, True, False)
    assert json.loads(command(*options, "--device", "cpu", "--json", "-")[1])["clips"] == 1


def test_a_clip_whose_name_is_not_utf8_is_trained_on(clips, tmp_path, no_figures):
    for number in range(2):
        shutil.copy(clips / f"{number}.mp4", tmp_path / os.fsdecode(b"%d\xe9.mp4" % number))
    run(tmp_path, tmp_path / "new", steps=1)
    assert load_model(tmp_path / "new").description.training["pretraining"]["held_out"] in (["0?.mp4"], ["1?.mp4"])
