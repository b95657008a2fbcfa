import pytest
from click.testing import CliRunner
from msgspec.structs import astuple

from deepvque.scoring.pooling import parse_rule
from eval.accuracy import playback
from tests.training.rated_playback import JUDDER, WAITING, write_rated_playback
from train.fit.playback import minds_bad_seconds, time_fields


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_rated_playback(folder)
    return folder


def test_the_fit_finds_the_constants_that_the_viewers_follow(data):
    fields = time_fields(data)
    assert astuple(fields["playback"].judder) == pytest.approx(astuple(JUDDER), rel=0.02)
    assert astuple(fields["playback"].waiting) == pytest.approx(astuple(WAITING), rel=0.02)
    assert minds_bad_seconds([parse_rule(fields["pooling"].rule)]).all()


def test_a_rule_must_mind_bad_seconds_anywhere_and_in_proportion():
    rules = ["minkowski:p=1.5", "mean", "median", "minimum", "last_frames_mean", "increasing_weights"]
    assert minds_bad_seconds([parse_rule(rule) for rule in rules]).tolist() == [True] + [False] * 5


def test_the_command_has_figures_for_each_test_left_out(data):
    ran = CliRunner().invoke(playback.main, ["--data", data], catch_exceptions=False)
    assert "costs their viewers 0.75 of a later stall" in ran.output
    _, left_out = ran.output.split("left out")
    assert all(test in left_out for test in ("LIVE-YT-HFR", "ETRI-LIVE", "Waterloo SQoE-I ", "LIVE-Netflix"))
