"""Words of praise name the plain damage that the score averages away, and only that."""

import json

import numpy as np
import pytest
from msgspec.structs import replace

import deepvque
from deepvque.localisation.grid import LocalDistance
from deepvque.model import Model, Scale
from deepvque.model.regressor import Band
from deepvque.scoring.damage import with_damage
from deepvque.scoring.measuring import measure
from deepvque.scoring.rows import Features
from deepvque.scoring.score import scorer
from tests.clips import add_noise, moving_frames, write_clip

WIDTH, HEIGHT = 480, 270
SQUARE = np.s_[180:200, 100:120]


@pytest.fixture(scope="module")
def frames():
    return moving_frames(16, WIDTH, HEIGHT)


@pytest.fixture(scope="module")
def model():
    """The default, with words that praise any of these short clips. Its other bands stay."""
    default = deepvque.load_model("default")
    scale = default.description.scale
    bands = [band for band in scale.all_bands if band.grade in ("poor", "bad")]
    generous = replace(scale, bands=(Band(50, "excellent", "flawless"), *bands))
    return Model(replace(default.description, scale=generous), default.weights)


def with_square(frames, stretch=slice(None)):
    damaged = frames.copy()
    damaged[stretch, *SQUARE] = add_noise(frames[stretch, *SQUARE] * 0 + 128, 60)
    return damaged


def test_a_ruined_moment_is_named(model, frames):
    long = np.concatenate([frames, frames[::-1]] * 6)[:, :96, :128]
    damaged = long.copy()
    damaged[100:104] = add_noise(long[100:104], 40)
    result = deepvque.score(long, damaged, model=model, fps=25, pool="median", offset=0)
    damage = result.damage
    assert (damage.first_frame, damage.x, damage.score) == (100, None, result.worst.score)
    assert damage.start_time == pytest.approx(4)
    assert damage.last_frame in (103, 104)  # the change back to a clean picture may count too
    assert result.meaning().startswith("of 100, excellent, except for damage in frames 100-10")


@pytest.mark.parametrize(("stretch", "first", "last"), [(slice(None), 0, 15), (slice(12, 16), 12, 15)])
def test_a_small_ruined_square_is_named(model, frames, stretch, first, last):
    damage = deepvque.score(frames, with_square(frames, stretch), model=model, crop="400:200:40:30").damage
    assert (damage.first_frame, damage.last_frame) == (first, last)
    assert (damage.x, damage.y) == pytest.approx((110, 190), abs=12)


def test_ordinary_encodes_raise_no_alarm(frames, tmp_path):
    source = write_clip(tmp_path / "source.mp4", frames)
    encodes = [write_clip(tmp_path / f"{crf}.mp4", frames, crf=crf) for crf in (10, 18, 23)]
    for rung in deepvque.score_ladder(source, [source, *encodes]):
        assert rung.result.damage is None
        assert rung.result.meaning() == rung.result.scale.meaning(rung.result.score)


@pytest.mark.parametrize(
    ("score", "worst_frame", "worst_window", "named"),
    [
        (95, 92, 70, None),
        (95, 55, 10, "moment"),
        (95, 92, 55, "region"),
        (95, 85, 55, None),
        (85, 55, 55, "moment"),
        (85, 70, 55, None),
        (85, 70, 45, "region"),
        (70, 10, 10, None),
    ],
)
def test_what_is_plain_depends_on_the_words(frames, score, worst_frame, worst_window, named):
    result = deepvque.score(frames[:2], frames[:2], model="paper")
    vars(result)["score"] = score
    result.per_frame["score"][0] = worst_frame
    regressor = deepvque.load_model("paper").description.regressor
    distance = (regressor.damage_at(worst_window) / regressor.weights[1]) ** (1 / regressor.powers[1])
    damage = with_damage(result, np.array([[0, 1, 0, 0.04, 5, 6, 0, distance]]), regressor, 1.0).damage
    assert (damage and ("moment" if damage.x is None else "region")) == named


@pytest.mark.parametrize(
    ("score", "usual", "dip", "named"),
    [
        (98, 100, [100, 70], (9, 9)),
        (98, 100, [100, 81], None),
        (91, 92, [92, 75], None),
        (86, 100, [100, 70], None),
        (86, 100, [67, 58], (8, 9)),
    ],
)
def test_a_deep_dip_is_named_in_an_excellent_video(frames, score, usual, dip, named):
    result = deepvque.score(frames, frames)
    vars(result)["score"] = score
    result.per_frame["score"][:] = usual
    result.per_frame["score"][8:10] = dip
    regressor = deepvque.load_model("default").description.regressor
    damage = with_damage(result, np.zeros((1, 6 + len(regressor.weights))), regressor, 1.0).damage
    assert (damage and (damage.first_frame, damage.last_frame)) == named


def test_every_headline_names_it(model, frames, tmp_path, command):
    deepvque.model.save_model(model, tmp_path / "model")
    source = write_clip(tmp_path / "source.mp4", frames[:4])
    encode = write_clip(tmp_path / "encode.mp4", with_square(frames[:4]))
    chosen = "--model", tmp_path / "model"
    _, alone, _ = command("score", source, encode, *chosen, "--json", tmp_path / "result.json")
    damage = json.loads((tmp_path / "result.json").read_text())["damage"]
    words = f"excellent, except for damage near x {damage['x']}, y {damage['y']} in frames 0-3 (0.00-0.12 s)"
    assert alone.splitlines()[0].endswith(words)
    _, ladder, _ = command("score", source, source, encode, *chosen)
    assert [row.endswith(words) for row in ladder.splitlines()] == [False, False, True]
    _, mapped, _ = command("heatmap", source, encode, *chosen, "-o", tmp_path / "page.html")
    assert mapped.splitlines()[0].endswith(words)
    assert words in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_stored_features_keep_it_for_any_distance(model, frames):
    features = Features.from_bytes(measure(frames[:4], with_square(frames[:4]), model).to_bytes())
    near, far = (scorer(model, None, heights)(features).damage for heights in (3, 3.5))
    assert near.score < far.score


def test_a_scale_without_words_names_nothing(model, frames):
    wordless = Model(replace(model.description, scale=Scale("MOS", higher_is_better=True)), model.weights)
    assert deepvque.score(frames[:4], with_square(frames[:4]), model=wordless).damage is None


def test_the_heatmap_is_brightest_where_the_words_turn_to_bad():
    paper = deepvque.load_model("paper")
    unshipped = {name: weights * 2 for name, weights in paper.weights.items()}
    regressor = paper.description.regressor
    for floor in 20, 50:
        scale = Scale("0-100", True, (Band(80, "good", "fine"), Band(floor, "poor", "rough"), Band(0, "bad", "mush")))
        limit = LocalDistance(Model(replace(paper.description, scale=scale), unshipped), 3, None, None).colour_limit()
        half_of_the_damage = regressor.damage(np.array([0, limit]))
        assert 2 * half_of_the_damage == pytest.approx(regressor.damage_at(floor), rel=0.02)
