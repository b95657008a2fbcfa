import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepvque import InputError
from deepvque.tables import read_table
from deepvque.tables.human_scores import parse_score_range, stray_scores
from deepvque.training.datasets import load_dataset

SEEDS = st.integers(0, 2**32)
MOS = [4.4, 2.1, 3.6, 1.3, 4.8, 2.9]


def z_scores(values):
    return (values - values.mean()) / values.std()


REAL_SCALES = {
    "nearly all excellent": lambda random, count: 5 - 4 * random.beta(0.3, 4, count),
    "nearly all transparent": lambda random, count: 100 * random.beta(0.6, 4, count),
    "JND": lambda random, count: random.exponential(1, count),
    "long tail": lambda random, count: random.lognormal(0, 1, count),
    "skewed z-scores": lambda random, count: z_scores(-random.lognormal(0, 1, count)),
    "differences": lambda random, count: random.gamma(1, 15, count) + random.normal(0, 2, count),
    "0 to 100": lambda random, count: random.integers(0, 101, count),
    "1 to 9": lambda random, count: random.integers(1, 10, count),
    "comparisons": lambda random, count: random.integers(-1, 4, count),
}


@pytest.mark.parametrize("scale", REAL_SCALES)
@given(seed=SEEDS, count=st.integers(40, 400))
def test_real_scales_pass(scale, seed, count):
    assert stray_scores(REAL_SCALES[scale](np.random.default_rng(seed), count)) == {}


@pytest.mark.parametrize(
    "scores",
    [
        [4.7],
        [3, 80],
        [-1, 0, 1],
        [-1, 1, 1, 1],
        [2, 3, 5, 9],
        [20, 45, 99],
        [4.9, 4.8, 4.9, 5, 1],
        [0, 0, 0, 0, 35, 60],
        [0.2, 0.3, 0.2, 0.25, -4.3],
        [11, 12, 14, 15, 18, 92],
        [*np.linspace(0.1, 6, 30), *np.linspace(45, 90, 10)],
        [1] * 28 + [2],
    ],
)
def test_small_and_lopsided_tables_pass(scores):
    assert stray_scores(scores) == {}


@given(
    seed=SEEDS,
    count=st.integers(5, 300),
    wrong=st.lists(st.sampled_from([472, 47.2, 12, 4725, 99, 999, -1, -9, -99]), min_size=1, max_size=4),
)
def test_slips_and_codes_are_found_among_scores_of_1_to_5(seed, count, wrong):
    scores = [*wrong, *np.random.default_rng(seed).uniform(1, 5, count)]
    assert list(stray_scores(scores)) == list(range(len(wrong)))


@pytest.mark.parametrize(
    ("real", "wrong"),
    [
        (np.linspace(20, 80, 6), [472]),
        (np.linspace(20, 80, 40), [152, 4720, -1]),
        (np.linspace(-3, 110, 40), [999, -99]),
        (np.linspace(0.3, 4.8, 8), [47.2]),
        (np.linspace(0.3, 4.8, 30), [47.2, 31.5, 28.1, 44, 39.9]),
        (np.linspace(0, 10, 11), [99, -1]),
        (np.linspace(-1.6, 1.6, 20), [-132, 99]),
        ([1, 2, 3, 4, 5] * 6, [99] * 100),
        ([1, 2, 3, 4, 5] * 6, [9, -4]),
    ],
)
def test_strays_are_found_on_other_scales_and_in_any_number(real, wrong):
    assert list(stray_scores([*wrong, *real])) == list(range(len(wrong)))


def test_a_stated_range_replaces_the_guess():
    assert stray_scores([*MOS, 47.2], parse_score_range("0:100")) == {}
    assert list(stray_scores([*MOS, 1, 5, 0, 6], parse_score_range((1, 5)))) == [8, 9]
    for written in ("5:1", "1-5", "1:2:3", "nan:5", 5):
        with pytest.raises(InputError, match="not a range of scores"):
            parse_score_range(written)


def test_every_shared_table_of_human_scores_passes(shared_data):
    checked = 0
    for path in [*shared_data.glob("*/*.csv"), *shared_data.glob("traces/*/[rv]*s.csv")]:
        table = read_table(path, required=[])
        for column in table.columns.keys() & {"mos", "dmos", "jnd", "rating"}:
            assert stray_scores([row.number(column) for row in table if row.get(column)]) == {}, path
            checked += 1
    assert checked >= 14


@pytest.fixture
def study(tmp_path):
    """Its last score has lost its decimal point."""
    scores = [*MOS, 472]
    for name in ["source", *range(len(scores))]:
        (tmp_path / f"{name}.mp4").write_text("a video")
    rows = [f"source.mp4,{at}.mp4,{score},s" for at, score in enumerate(scores)]
    (tmp_path / "manifest.csv").write_text("\n".join(["reference,distorted,mos,scene", *rows]))
    (tmp_path / "names.txt").write_text("\n".join(f"{at}.mp4" for at in range(len(scores))))
    (tmp_path / "scores.txt").write_text("\n" + "\n".join(map(str, scores)))
    return tmp_path


@pytest.mark.parametrize("arguments", [["datasets"], ["evaluate"], ["train", "-o", "model"], ["pooling", "--videos"]])
def test_every_command_names_the_line_and_the_way_on(study, command, monkeypatch, arguments):
    monkeypatch.chdir(study)
    code, output, errors = command(*arguments, "manifest.csv")
    assert (code, errors.count("\n")) == (1, 1)
    assert "manifest.csv line 8: mos 472 does not fit the others, which run from 1.3 to 4.8" in output + errors
    assert "--score-range" in output + errors
    _, output, errors = command(*arguments, "manifest.csv", "--score-range", "2:500")
    assert "line 5: mos 1.3 is outside the score range 2:500" in output + errors
    assert "line 8" not in output + errors


def test_a_layout_names_the_line_of_its_score_file_and_can_state_its_range(study):
    entry = "lab:\n  scale: dmos\n  reference: source.mp4\n"
    entry += "  scores: [{file: names.txt, columns: [name]}, {file: scores.txt, columns: [score]}]\n"
    (study / "own.yaml").write_text(entry)
    with pytest.raises(InputError, match=r"^scores.txt line 8: score 472 does not fit"):
        load_dataset("lab", root=study, catalogue=study / "own.yaml")
    (study / "own.yaml").write_text(entry + "  score_range: 0:500\n")
    assert load_dataset("lab", root=study, catalogue=study / "own.yaml", score_range=(1, 5)).human_scores()[-1] == 472
