import shutil

import pytest

from deepvque import resources
from tests.clips import moving_frames, write_picture

SCORE_FILE = "scores: {file: m.csv, columns: {name: distorted, score: mos}}"
COMMANDS = {
    "score": "score a.png b.png --model mine",
    "heatmap": "heatmap a.png b.png --model mine",
    "train": "train m.csv -o new --encoder mine",
    "evaluate": "evaluate m.csv --model mine",
    "pooling": "pooling --videos m.csv --model mine",
}


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(resources.MODELS / "paper", "mine")
    for name, picture in zip("ab", moving_frames(2, 64, 48), strict=True):
        write_picture(tmp_path / f"{name}.png", picture)
    (tmp_path / "m.csv").write_text("video,scene,mos,reference,distorted\nb,s,3,a.png,b.png\n")


@pytest.mark.parametrize("name", COMMANDS)
def test_json_never_replaces_the_model_in_use(command, name):
    code, _, errors = command(*COMMANDS[name].split(), "--json", "mine/model.json")
    assert (code, errors) == (1, "deepvque: cannot write mine/model.json: it is an input\n")


@pytest.mark.parametrize("name", ["evaluate", "pooling"])
def test_a_page_is_not_written_under_the_name_of_a_table(command, name):
    code, _, errors = command(*COMMANDS[name].split(), "-o", "results.csv")
    assert (code, "does not end in .html" in errors) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "entry"),
    [
        ("evaluate lab", "manifest: m.csv"),
        ("train lab -o new", "manifest: m.csv"),
        ("evaluate lab", f"{SCORE_FILE}, reference: a.png"),
        pytest.param("pretrain lab -o new", SCORE_FILE, marks=pytest.mark.torch),
    ],
)
def test_json_never_replaces_the_scores_of_a_named_dataset(command, tmp_path, arguments, entry):
    (tmp_path / "own.yaml").write_text(f"lab: {{scale: mos, root: ., {entry}}}")
    code, _, errors = command(*arguments.split(), "--catalogue", "own.yaml", "--json", "m.csv")
    assert (code, errors) == (1, "deepvque: cannot write m.csv: it is an input\n")


def test_a_run_that_fails_leaves_no_folder_for_its_report(command, tmp_path):
    code, _, errors = command("train", "m.csv", "-o", "new", "--json", "new/report.json")
    assert (code, "nothing to predict" in errors, (tmp_path / "new").exists()) == (1, True, False)
