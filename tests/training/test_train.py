import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import msgspec
import numpy as np
import pytest

import deepvque
from deepvque import resources
from deepvque.model import Model
from deepvque.training import history, train
from deepvque.training.datasets import load_dataset
from deepvque.training.extraction import Extraction
from tests.clips import ffmpeg
from tests.processes import ENVIRONMENT


@pytest.fixture
def run(command, rated_pictures, tmp_path, tmp_path_factory):
    def run_train(*options, dataset=rated_pictures):
        shared = "--cache", tmp_path_factory.getbasetemp() / "features", "--threads", 1, "--splits", 2
        return command("train", dataset, "-o", tmp_path / "model", "--encoder", "paper", *shared, *options)

    return run_train


@pytest.fixture
def rewritten(rated_pictures, tmp_path):
    """A manifest of the same pictures, after `change` has been applied to its columns."""

    def write(change, scale="dmos"):
        table = np.loadtxt(rated_pictures / "manifest.csv", object, delimiter=",", skiprows=1)
        change(table)
        rows = [f"{rated_pictures / a},{rated_pictures / b},{score},{content}" for a, b, score, content, _ in table]
        (tmp_path / "other.csv").write_text("\n".join([f"reference,distorted,{scale},content", *rows]))
        return tmp_path / "other.csv"

    return write


@pytest.mark.parametrize("options", [(), ("--kernel", "rbf", "--distance", "l1")])
def test_score_reproduces_the_predictions_on_the_users_scale(run, tmp_path, options):
    code, output, errors = run("--json", "-", *options)
    report = json.loads(output)
    assert (code, errors, report["splits"], list(report["by_distortion"])) == (0, "", 2, ["noise", "steps"])
    assert report["srocc"] > 0.8
    for row in report["predictions"][:6]:
        result = deepvque.score(row["reference"], row["distorted"], model=tmp_path / "model")
        assert result.score == pytest.approx(row["predicted"], abs=1e-9)
        assert result.score == pytest.approx(row["human"], abs=12)
    assert (result.scale.name, result.scale.higher_is_better) == ("DMOS", False)
    assert result.model.hash == report["model"]["hash"]


def test_a_model_is_replaced_only_when_asked(run, tmp_path):
    assert "2 splits by content" in run()[1]
    before = deepvque.load_model(tmp_path / "model").hash
    (tmp_path / "model" / "notes.txt").write_text("mine")
    code, _, errors = run("--distance", "l1")
    assert (code, deepvque.load_model(tmp_path / "model").hash) == (1, before)
    assert "--overwrite" in errors
    code, output, errors = run("--distance", "l1", "--overwrite", "--split-by", "video")
    assert "splits by video" in output
    assert "optimistic" in errors
    assert deepvque.load_model(tmp_path / "model").hash != before
    assert (tmp_path / "model" / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_scores_finish_and_show_no_agreement(run, rewritten, seed):
    manifest = rewritten(lambda table: np.random.default_rng(seed).shuffle(table[:, 2]))
    code, output, errors = run("--json", "-", "--splits", 5, dataset=manifest)
    assert code == 0
    assert json.loads(output)["srocc"] < 0.25
    assert "do not rely on this model" in errors


def test_scores_the_wrong_way_round_save_nothing(run, rewritten, tmp_path):
    code, _, errors = run(dataset=rewritten(lambda table: None, "mos"))
    assert (code, (tmp_path / "model").exists()) == (1, False)
    assert "the right way round" in errors


def test_another_set_may_point_the_other_way_and_its_shared_contents_are_flagged(run, rewritten):
    def disguise(table):
        table[:, 2], table[:, 3] = 100 - table[:, 2].astype(float), "renamed " + table[:, 3]

    _, output, errors = run("--test-on", rewritten(disguise, "mos"), "--json", "-")
    test = json.loads(output)["test"]
    assert test["srocc"] > 0.8
    assert (len(test["seen"]["contents"]), test["seen"]["by_name_only"]) == (5, [])
    assert "other is not an independent test" in errors


def test_a_content_is_recognised_after_scaling_and_encoding(rated_pictures, tmp_path):
    rated = load_dataset(rated_pictures)
    copy = ffmpeg("-i", rated_pictures / "0.png", "-s", "128x96", tmp_path / "copy.jpg")
    items = replace(rated.items[0], reference=copy, content="copy"), *rated.items[6:12], rated.items[-1]
    items = (*items[:-1], replace(items[-1], content="SCENE2"))
    seen = history.fitted_on(replace(rated, items=rated.items[:6] + rated.items[12:18]))
    found = history.overlap([seen], replace(rated, items=items))
    assert (found.contents, found.by_name_only) == (("SCENE2", "copy"), ("SCENE2",))


def test_the_history_of_an_encoder_that_saw_scores_is_inherited(rated_pictures, tmp_path):
    rated, paper = load_dataset(rated_pictures), deepvque.load_model("paper")
    training = {"encoder_fitted_on": [{"dataset": "earlier", "contents": ["scene1"]}]}
    encoder = Model(msgspec.structs.replace(paper.description, training=training), paper.weights)
    for name in ("child", "grandchild"):
        report = train.train(rated, tmp_path / name, encoder=encoder, splits=1, extraction=Extraction(threads=1))
        assert report.encoder_saw.contents == ("scene1",)
        assert "in earlier" in report.warnings[0]
        encoder = deepvque.load_model(tmp_path / name)
    assert history.encoder_history(paper) == []


def test_a_history_that_was_edited_into_nonsense_is_one_line():
    paper = deepvque.load_model("paper")
    edited = Model(msgspec.structs.replace(paper.description, training={"fitted_on": None}), paper.weights)
    with pytest.raises(deepvque.ModelError, match="fitted on is damaged"):
        history.model_history(edited)


def test_a_failure_while_saving_leaves_no_model(run, tmp_path, monkeypatch):
    def half_save(model, folder):
        folder.mkdir()
        (folder / "weights.safetensors").write_text("half")
        raise OSError("disk full")

    monkeypatch.setattr(train, "save_model", half_save)
    assert run()[0] == 1
    assert list(tmp_path.iterdir()) == []


def test_a_failure_while_replacing_leaves_the_old_model(run, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError("disk full")

    model = shutil.copytree(resources.MODELS / "default", tmp_path / "model")
    before = {path: path.read_bytes() for path in model.iterdir()}
    monkeypatch.setattr(os, "fsync", full)
    assert run("--overwrite") == (1, "", "deepvque: disk full\n")
    assert {path: path.read_bytes() for path in model.iterdir()} == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--backbone", "c3d"), "ships no weights"),
        (("--test-root", "."), "needs --test-on"),
        (("--json", "{model}/model.json"), "would replace the model"),
        (("--json", "{data}/manifest.csv"), "it is an input"),
        (("-o", "{data}/0.png/model"), "not a folder"),
        (("--encoder", "nowhere"), "no model 'nowhere'"),
    ],
)
def test_bad_options(run, rated_pictures, tmp_path, options, message):
    code, output, errors = run(*(text.format(model=tmp_path / "model", data=rated_pictures) for text in options))
    assert (code > 0, output, errors.count("\n")) == (True, "", 1)
    assert message in errors


@pytest.mark.parametrize("name", ["pretrain", "train"])
def test_without_the_extra_the_command_says_what_to_install(name, tmp_path):
    script = """
from tests.processes import hide_packages
hide_packages("torch", "sklearn")
from deepvque.cli import main
main()
"""
    arguments = [sys.executable, "-c", script, name, ".", "-o", tmp_path / "a.html"]
    ran = subprocess.run(arguments, capture_output=True, env=ENVIRONMENT)
    assert (ran.returncode, ran.stderr.count(b"\n")) == (1, 1)
    assert b"install the train extra" in ran.stderr


def test_names_that_are_not_utf8_reach_the_reports(rated_pictures, command, tmp_path):
    folder = shutil.copytree(rated_pictures, tmp_path / os.fsdecode(b"caf\xe9"))
    model, shared = folder / folder.name, ("--cache", tmp_path, "--threads=1", "--json=-")
    trained = json.loads(command("train", folder, "-o", model, "--encoder=paper", "--splits=1", *shared)[1])
    evaluated = json.loads(command("evaluate", folder, "--model", model, *shared)[1])
    assert trained["dataset"] == trained["model"]["name"] == evaluated["dataset"] == "caf?"
    assert evaluated["rows"][0]["reference"] == trained["predictions"][0]["reference"] == f"{tmp_path}/caf?/0.png"
