"""The words of a scale and the viewing distance, fitted to viewers whose answers are known."""

import msgspec
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import deepvque
from deepvque.model import Model, MonotoneRegressor, Scale, save_model
from deepvque.model.regressor import QUALITY_SCALE, Band
from eval.accuracy.scale import main
from tests.training.rated_encodes import FADING, FLOORS, JUST_NOTICEABLE, write_rated_encodes
from train.fit.scale import grade_floors, viewers_scale
from train.fit.viewing import viewing_exponents

REGRESSOR = MonotoneRegressor(powers=(0.5, 1.0), weights=(2.0, 1.0), steepness=1.6, best=100, worst=0)


@pytest.fixture
def data(tmp_path):
    write_rated_encodes(tmp_path)
    return tmp_path


def test_bands_begin_where_viewers_change_their_word(data):
    scale = viewers_scale(data)
    assert [band.lowest for band in scale.bands] == [JUST_NOTICEABLE, *FLOORS, 0]
    assert scale.meaning(96) == "of 100, excellent: hard to tell from the source"
    assert scale.meaning(95.9) == "of 100, excellent: slight differences"
    assert [scale.band(score).grade for score in (84, 69, 49, 24, -1)] == ["good", "fair", "poor", "bad", "bad"]
    assert set(grade_floors(data).index) == {"appeal", "hdr", "viewing_distance", "avt_uhd1"}


def test_a_model_keeps_its_bands(data):
    paper = deepvque.load_model("paper")
    scale = viewers_scale(data)
    save_model(Model(msgspec.structs.replace(paper.description, scale=scale), paper.weights), data / "model")
    assert deepvque.load_model(data / "model").description.scale == scale


def test_scales_stored_without_bands():
    assert msgspec.to_builtins(QUALITY_SCALE) == {"name": "0-100", "higher_is_better": True}
    grades = [QUALITY_SCALE.band(score).grade for score in (90, 80, 66, 50, 49)]
    assert grades == ["excellent", "good", "fair", "poor", "bad"]
    assert Scale("MOS", higher_is_better=True).meaning(95) == "predicted MOS; higher is better"


def test_bands_out_of_order_are_refused():
    with pytest.raises(ValueError, match="highest scores"):
        Scale("0-100", higher_is_better=True, bands=(Band(0, "bad", "mush"), Band(50, "good", "fine")))


def test_the_exponents_make_scores_fade_as_the_viewers_did(data):
    inputs = np.array([[0.01, 0.3], [0.2, 0.0], [0.0, 2.0]])
    near = REGRESSOR.predict(inputs)
    twice_as_far = REGRESSOR.predict(inputs * 0.5 ** np.array(viewing_exponents(data, REGRESSOR)))
    assert (100 / twice_as_far - 1) / (100 / near - 1) == pytest.approx(0.5**FADING, rel=0.01)


def test_farther_scores_no_lower_even_if_viewers_say_so(data):
    table = data / "viewing_tests" / "encodes.csv"
    encodes = pd.read_csv(table)
    encodes.assign(picture_heights=9 / encodes["picture_heights"]).to_csv(table)
    assert viewing_exponents(data, REGRESSOR) == (0, 0)


def test_the_figures_are_printed(data):
    printed = CliRunner().invoke(main, [str(data)], catch_exceptions=False).output
    assert "One just-noticeable difference scores 96.0" in printed
    assert ["all", "0.80", "0.000"] in [line.split()[:3] for line in printed.splitlines()]
