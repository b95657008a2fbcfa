import pytest
from click.testing import CliRunner

from deepvque.training.datasets import load_dataset
from eval.accuracy import paper_experiments
from eval.speed.training import write_dataset


@pytest.mark.parametrize(("name", "rows"), [("distances", 2), ("branches", 3)])
def test_an_experiment_prints_a_row_for_each_variant(rated_pictures, tmp_path, name, rows):
    (tmp_path / "live_images").symlink_to(rated_pictures)
    options = "--data", str(tmp_path), "--set", "live_images", "--splits", "2", "--threads", "1"
    ran = CliRunner().invoke(paper_experiments.experiments, [name, *options], catch_exceptions=False)
    figures = [line.split("|")[2] for line in ran.stdout.splitlines()[2:]]
    assert len(figures) == rows
    assert all(float(cell.split()[0]) > 0.5 for cell in figures)


def test_backbones_never_run_without_weights(tmp_path):
    ran = CliRunner().invoke(paper_experiments.experiments, ["backbones", "--data", str(tmp_path)])
    assert (ran.exit_code, ran.stdout) == (2, "")
    assert "ships no weights" in ran.stderr


def test_the_speed_checks_videos_make_a_dataset(tmp_path):
    pairs = write_dataset(tmp_path, videos=3, frames=2)
    assert [(item.reference, item.distorted) for item in load_dataset(tmp_path).items] == pairs
