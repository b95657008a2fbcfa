import json
import pickle
import shutil

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from deepvque import ModelError, load_model, resources
from deepvque.model import save_model


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(resources.MODELS / "default", tmp_path / "copy")


@pytest.mark.parametrize("name", ["default", "default-0.1", "paper"])
def test_a_shipped_model_is_small_has_a_card_and_survives_saving(name, tmp_path):
    model = load_model(name)
    assert sum(path.stat().st_size for path in (resources.MODELS / name).iterdir()) < 5e6
    assert "68 of KoNViD-1k" in (resources.MODELS / name / "README.md").read_text(encoding="utf-8")
    save_model(model, tmp_path)
    assert load_model(tmp_path).description == model.description
    assert load_model(tmp_path).hash == model.hash


@given(st.sampled_from(["default", "default-0.1", "paper"]), st.integers(0, 999))
def test_more_distortion_never_scores_better(name, seed):
    regressor, random = load_model(name).description.regressor, np.random.default_rng(seed)
    inputs, extra = 10 ** random.uniform(-6, 2, (2, 50, regressor.input_count))
    assert (regressor.predict(inputs + extra * (random.random(extra.shape) < 0.3)) <= regressor.predict(inputs)).all()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d.update(format=3), "format 3.*upgrade"),
        (lambda d: d["regressor"]["weights"].__setitem__(0, -1), "damaged.*>= 0"),
        (lambda d: d["architecture"]["streams"][0]["layers"][0].update(channels=64), "damaged.*shape"),
        (lambda d: d["architecture"]["streams"].pop(), "damaged"),
        (lambda d: d["architecture"]["textures"][0].update(source="luma.9"), "damaged.*source"),
        (lambda d: d["architecture"].update(distance="l2"), "damaged.*masked"),
        (lambda d: d["architecture"].update(damped_by="luma.9"), "damaged.*damp"),
        (lambda d: d["architecture"].update(sliding=False), "damaged.*sliding"),
        (lambda d: d["architecture"]["textures"][0].update(window=[2, 4, 4]), "damaged.*slide"),
        (lambda d: d["architecture"]["details"][1].update(zooms=[4, 2, 1]), "damaged.*too many"),
        (lambda d: d["regressor"]["bends"].reverse(), "damaged.*bends"),
        (lambda d: d.pop("architecture"), "damaged.*architecture"),
    ],
)
def test_a_description_that_cannot_be_trusted_is_refused(folder, edit, message):
    description = json.loads((folder / "model.json").read_bytes())
    edit(description)
    (folder / "model.json").write_text(json.dumps(description))
    with pytest.raises(ModelError, match=message):
        load_model(folder)


def test_a_masked_model_with_no_textures_and_no_norm_over_time_opens_and_averages_plainly(tmp_path):
    folder = shutil.copytree(resources.MODELS / "default-0.1", tmp_path / "copy")
    description = json.loads((folder / "model.json").read_bytes())
    del description["checksums"], description["architecture"]["textures"], description["architecture"]["time_norm"]
    description["viewing_exponents"] = []
    description["regressor"].update(powers=[1] * 8, weights=[1] * 8)
    (folder / "model.json").write_text(json.dumps(description))
    weights = safetensors.numpy.load_file(folder / "weights.safetensors")
    safetensors.numpy.save_file(
        {k.replace("0.texture", "0"): v for k, v in weights.items()}, folder / "weights.safetensors"
    )
    model, inputs = load_model(folder), np.random.default_rng(0).random((5, 8))
    assert model.description.architecture.input_names()[1:3] == ["luma.0", "luma.1"]
    assert (model.average(inputs) == inputs.mean(axis=0)).all()


@given(st.integers(0, 999))
def test_the_average_over_time_keeps_a_steady_input_and_lets_a_burst_count(seed):
    model = load_model("default")
    inputs = np.random.default_rng(seed).random((9, model.description.regressor.input_count))
    average = model.average(inputs)
    np.testing.assert_allclose(model.average(inputs[[0, 0, 0]]), inputs[0])
    assert (inputs.mean(axis=0) - 1e-12 <= average).all()
    assert (average < inputs.max(axis=0)).all()
    assert average.sum() > 1.01 * inputs.mean(axis=0).sum()


def test_weights_that_are_not_finite_are_refused(folder):
    weights = safetensors.numpy.load_file(folder / "weights.safetensors")
    weights["luma.encoder.0.bias"] = weights["luma.encoder.0.bias"] + np.nan
    safetensors.numpy.save_file(weights, folder / "weights.safetensors")
    with pytest.raises(ModelError, match="finite"):
        load_model(folder)


def test_a_pickle_is_not_run(folder):
    class Touch:
        def __reduce__(self):
            return (folder / "ran").touch, ()

    (folder / "weights.safetensors").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(ModelError, match="damaged"):
        load_model(folder)
    assert not (folder / "ran").exists()


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ModelError, match=r"default, default-0\.1, paper"):
        load_model("defualt")


@given(st.floats(0.1, 99.9))
def test_the_damage_at_a_score_gives_that_score(score):
    regressor = load_model("default").description.regressor
    inputs = np.zeros(regressor.input_count)
    inputs[1] = regressor.damage_at(score) / regressor.weights[1]
    assert regressor.predict(inputs) == pytest.approx(score)
