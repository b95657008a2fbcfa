import json
import subprocess
import sys
from dataclasses import replace

import msgspec
import numpy as np
import pytest

import deepvque
from deepvque.model import Scale
from tests.clips import add_noise, moving_frames, write_clip

REFERENCE = moving_frames(24, 64, 48)
DISTORTED = np.concatenate([add_noise(REFERENCE[:16], 2), add_noise(REFERENCE[16:], 25)])


def scored(model="paper", **options):
    return deepvque.score(REFERENCE, DISTORTED, model=model, fps=10, threads=1, **options)


def test_a_rule_replaces_the_score_and_nothing_else():
    plain, pooled = scored(), scored(pool="last_frames_mean:duration_ms=1200")
    frames = plain.per_frame["score"]
    assert (plain.pool, pooled.pool) == (None, "last_frames_mean:duration_ms=1200")
    assert pooled.score == pytest.approx(frames[-12:].mean())
    assert pooled.pooled == plain.pooled
    assert plain.pooled["harmonic_mean"] == pytest.approx(1 / np.mean(1 / frames))
    assert plain.pooled["minimum"] == frames.min() < plain.pooled["mean"]


def test_the_worst_of_a_dmos_model_is_its_highest():
    model = deepvque.load_model("paper")
    description = msgspec.structs.replace(model.description, scale=Scale("dmos", higher_is_better=False))
    result = scored(replace(model, description=description), pool="minimum")
    assert result.score == result.pooled["maximum"] == result.worst.score > result.pooled["minimum"]


def test_a_bad_rule_is_refused_before_any_video_is_opened():
    with pytest.raises(deepvque.InputError, match="no pooling rule"):
        deepvque.score("missing.mp4", "missing.mp4", model="paper", pool="worst")


def test_the_command_gates_on_the_pooled_score_without_importing_the_study(tmp_path):
    files = write_clip(tmp_path / "a.mp4", REFERENCE), write_clip(tmp_path / "b.mp4", DISTORTED)
    options = ["--model", "paper", "--pool", "minimum", "--json", tmp_path / "r.json", "--fail-below", "100"]
    command = [sys.executable, "-X", "importtime", "-m", "deepvque", "score", *files, *options]
    done = subprocess.run(command, capture_output=True, text=True)
    result = json.loads((tmp_path / "r.json").read_text())
    assert (done.returncode, result["score"]) == (3, result["pooled"]["minimum"])
    assert f"the score {result['score']:.4f} is below" in done.stderr
    assert "Pooled by         minimum" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "deepvque.scoring.pooling" in imported
    assert not imported & {"pandas", "scipy.stats", "plotly", "jinja2"}
