import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepvque import InputError
from deepvque.study.ratings import read_ratings
from deepvque.tables.human_scores import ScoreRange
from tests.study.viewing_test import write_table

VIDEOS = [f"v{at}" for at in range(12)]
FORMS = ("wide", "long", "bare")


def panel(top=5, participants=8, seed=0):
    """Whole ratings of 1 to 5, or of 0 to 100 from a slider with two decimals."""
    random = np.random.default_rng(seed)
    opinions = random.uniform(0.2, 1, (len(VIDEOS), 1)) + random.normal(0, 0.12, (len(VIDEOS), participants))
    ratings = (top * opinions).round().clip(1, 5) if top == 5 else (top * opinions).round(2).clip(0, top)
    return {f"p{at}": column for at, column in enumerate(ratings.T)}


def read(folder, form, columns, score_range=None):
    path, matrix = folder / "r.csv", np.column_stack(list(columns.values()))
    if form == "bare":
        np.savetxt(path, matrix, "%g", ",")
    elif form == "wide":
        write_table(path, ["clip", *columns], [[video, *row] for video, row in zip(VIDEOS, matrix, strict=True)])
    else:
        rows = [[video, name, columns[name][at]] for at, video in enumerate(VIDEOS) for name in columns]
        write_table(path, ["video", "participant", "rating"], rows)
    return read_ratings(path, VIDEOS, score_range)


@pytest.mark.parametrize(("form", "line"), [("wide", 4), ("long", 19), ("bare", 3)])
@pytest.mark.parametrize("wrong", [99, -1, 9, 55])
def test_a_stray_rating_is_named_by_its_line(tmp_path, form, line, wrong):
    columns = panel()
    columns["p1"][2] = wrong
    with pytest.raises(InputError, match=f"r.csv line {line}: the rating by '(p1|2)' of {wrong} .*--score-range"):
        read(tmp_path, form, columns)
    assert read(tmp_path, form, columns, ScoreRange(-1, 99)).matrix[2, 1] == wrong


@pytest.mark.parametrize("form", ["wide", "long"])
@pytest.mark.parametrize(
    "name", ["bitrate", "Bitrate (kbps)", "videoBitrate", "bandwidth", "CRF", "frame rate", "mos_std", "Unnamed: 0"]
)
def test_a_property_is_refused_by_its_name_even_on_the_scale(tmp_path, form, name):
    with pytest.raises(InputError, match="by its name") as caught:
        read(tmp_path, form, panel(100) | {name: np.resize([23, 30, 37], 12)}, ScoreRange(0, 100))
    assert repr(name) in str(caught.value)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("top", "figure", "cause"),
    [
        (5, lambda matrix: np.resize([23, 30, 37], 12), "runs from 23 to 37"),
        (100, lambda matrix: np.geomspace(90, 900, 12), "runs from 90 to 900"),
        (5, lambda matrix: np.resize([1.2, 2.4, 4.8], 12), "has fractions"),
        (5, lambda matrix: matrix.mean(axis=1).round(2), "is the mean"),
        (100, lambda matrix: matrix.mean(axis=1).round(1), "is the mean"),
        (5, lambda matrix: matrix.std(axis=1, ddof=1).round(2), "is the spread"),
        (100, lambda matrix: 1.96 * matrix.std(axis=1) / np.sqrt(8), "is the spread"),
    ],
)
def test_a_figure_under_any_name_is_refused_by_its_values(tmp_path, form, top, figure, cause):
    columns = panel(top)
    with pytest.raises(InputError, match=f"'[x9]' {cause}"):
        read(tmp_path, form, columns | {"x": figure(np.column_stack(list(columns.values())))})


def test_row_numbers_are_no_participant(tmp_path):
    with pytest.raises(InputError, match="column '1' counts the rows"):
        read(tmp_path, "bare", {"row": np.arange(12)} | panel(100))


@pytest.mark.parametrize("names", [["Max", "A1CRF7", "ann"], ["MOS 1", "MOS 2", "MOS 3"], ["mos_a", "mos_b", "mos_c"]])
def test_people_with_odd_names_count(tmp_path, names):
    columns = dict(zip(names, panel().values(), strict=False))
    assert read(tmp_path, "wide", columns).participants == names


@given(seed=st.integers(0, 2**32), top=st.sampled_from([5, 100]), count=st.integers(2, 20), form=st.sampled_from(FORMS))
def test_real_panels_pass_with_their_reversed_and_constant_members(tmp_path_factory, seed, top, count, form):
    columns = panel(top, count, seed)
    columns |= {"reversed": top + 1 - columns["p0"], "constant": np.full(12, top)}
    assert read(tmp_path_factory.mktemp("panel"), form, columns).matrix.shape == (12, count + 2)


def test_a_row_of_totals_need_not_be_on_the_scale(tmp_path):
    (tmp_path / "r.csv").write_text("clip,ann,bo\na.mp4,1,2\nb.mp4,4,5\nc.mp4,3,4\nTotal,80,99\n")
    assert read_ratings(tmp_path / "r.csv", ["a", "b", "c"]).matrix[:3].max() == 5


def test_the_shared_ratings_pass(shared_data):
    traces = shared_data / "traces"
    assert read_ratings(traces / "avt_uhd1/ratings.csv", []).matrix.shape == (756, 104)
    assert read_ratings(traces / "samples/ratings_wide_avt_test_1.csv", []).matrix.shape == (180, 29)
    bare = traces / "samples/ratings_matrix_sureal_bt500.csv"
    assert read_ratings(bare, [str(at) for at, _ in enumerate(bare.read_text().split())]).matrix.shape[1] == 26
