"""What release 0.1.0 wrote still opens, and means the same. `write.py` made the files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import deepvque
from deepvque.model import save_model
from deepvque.scoring.measuring import measure
from deepvque.study.inputs import Sources
from tests.format_1.clips import write_clips

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "expected.json").read_text())
RESULT = json.loads((HERE / "result.json").read_text())
POINTS = 0.01  # another processor adds float32 numbers in another order


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return write_clips(tmp_path_factory.mktemp("clips"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_keeps_its_hash_and_its_measurements(name, clips):
    model = deepvque.load_model(HERE / name)
    source, *copies = clips
    inputs = [model.average(measure(source, copy, model).inputs) for copy in copies]
    assert model.hash == EXPECTED[name]["hash"]
    np.testing.assert_allclose(inputs, EXPECTED[name]["inputs"], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", [name for name in EXPECTED if "scores" in EXPECTED[name]])
def test_a_model_keeps_its_scores(name, clips):
    source, *copies = clips
    scores = [deepvque.score(source, copy, model=HERE / name).score for copy in copies]
    assert scores == pytest.approx(EXPECTED[name]["scores"], abs=POINTS)


@pytest.mark.parametrize("name", EXPECTED)
def test_saving_a_model_again_loses_nothing(name, tmp_path):
    save_model(deepvque.load_model(HERE / name), tmp_path)
    before, after = (json.loads((folder / "model.json").read_text()) for folder in (HERE / name, tmp_path))
    assert_holds(after, before)
    assert (tmp_path / "weights.safetensors").read_bytes() == (HERE / name / "weights.safetensors").read_bytes()


def assert_holds(new, old, key=""):
    """`new` may have more keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value, key)
    elif isinstance(old, list):
        for new_part, old_part in zip(new, old, strict=True):
            assert_holds(new_part, old_part, key)
    elif isinstance(old, float):
        assert new == pytest.approx(old, rel=1e-4), key
    else:
        assert new == old, key


def test_a_result_keeps_its_keys_and_values(clips, monkeypatch):
    monkeypatch.chdir(clips[0].parent)
    result = deepvque.score("source.y4m", "bad.y4m", model=HERE / "masked-monotone", viewing_distance=2)
    assert_holds(json.loads(result.to_json()), RESULT)


def test_the_study_reads_a_result(tmp_path):
    (tmp_path / "logs").mkdir()
    rows = ["video,scene,fps,mos"]
    for number in range(6):
        shutil.copy(HERE / "result.json", tmp_path / "logs" / f"v{number}.json")
        rows.append(f"v{number},scene{number % 2},25,{number}")
    (tmp_path / "videos.csv").write_text("\n".join(rows))
    inputs = Sources(tmp_path / "videos.csv", frames=tmp_path / "logs").load(metrics=["deepvque"])
    scores, _ = inputs.metrics[0].traces[0]
    assert scores.tolist() == pytest.approx(RESULT["per_frame"]["score"])


@pytest.mark.torch
def test_pretraining_continues_from_a_checkpoint(clips, tmp_path):
    from deepvque.training.pretrain.pretraining import pretrain

    wanted = deepvque.load_model(HERE / "encoder")  # from the run that the checkpoint is halfway through
    shutil.copy(HERE / "checkpoint.safetensors", tmp_path)
    steps = []
    architecture = wanted.description.architecture
    found = pretrain(clips, tmp_path, architecture, steps=6, device="cpu", progress=lambda done, _: steps.append(done))
    assert steps == [4, 5, 6]
    for name, array in wanted.weights.items():
        np.testing.assert_allclose(found.weights[name], array, atol=1e-4)
