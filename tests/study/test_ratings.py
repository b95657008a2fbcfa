import numpy as np
import pytest
from scipy import stats

from deepvque import InputError
from deepvque.study.ratings import Ratings, read_ratings
from deepvque.study.screening import noise_ceiling, screen


def read(tmp_path, text):
    (tmp_path / "r.csv").write_text(text, encoding="utf-8")
    return read_ratings(tmp_path / "r.csv", ["a", "b"])


def ratings_of(matrix):
    return Ratings([f"v{at}" for at in range(len(matrix))], [f"p{at}" for at in range(matrix.shape[1])], matrix, [])


def panel(videos=60, participants=24, noise=0.5, seed=0):
    random = np.random.default_rng(seed)
    truth = random.uniform(1, 5, videos)
    return truth, truth[:, None] + random.normal(0, noise, (videos, participants))


@pytest.mark.parametrize(
    "text",
    [
        "video,participant,rating\na,ann,1\na,bo,2.5\nb,ann,4\n",
        "Lab B\nSubject;Video;Score\nann;a;1\nbo;a;2\nBo;a;3\nann;b;4\nbo;b;\n",
        "Lab B, May\n\nclip,ann,bo\na,1,2.5\nb,4,\n",
        ",video_name,ann,bo,MOS\n0,a,1,2.5,1.75\n1,b,4,NA,4\n",
        "ann,bo,clip\n1,2.5,a\n4,,b\n",
        "1\t2,5\n4\tnan\n",
        "1,2\n3,nan\n,\n1,3\n5,nan\n",
        "1,2\n3,nan\n-1.0,-1.0\n1,3\n5,nan\n",
        "1,2,\n3,nan,\n-1,-1,\n1,3,\n5,nan,\n",
    ],
)
def test_long_wide_and_bare_ratings_read_alike(tmp_path, text):
    ratings = read(tmp_path, text)
    assert ratings.videos == ["a", "b"]
    np.testing.assert_equal(ratings.matrix, [[1, 2.5], [4, np.nan]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video,who,rating\na,1,1\n", "long ratings need the columns video, participant and rating"),
        ("clip,ann,bo\na,1,2\nb,good,3\n", "line 3: ann 'good' is not a number"),
        ("clip,ann,,cy\na,1,2,3\n", "column 3 names no participant"),
        ("clip,ann,bo\na,1,2\n,1,2\n", "line 3: the video has no name"),
        ("#DIV/0!,5,3\n1,2,4\n", "line 1: 1 '#DIV/0!' is not a number"),
        ("1,2\n", "needs 2 rows"),
        ("1,2\n3,4\n1,2\n3,4\n", "needs 2 rows"),
        ("video,participant,rating\n", "holds no rating"),
    ],
)
def test_unclear_ratings_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("first", "second"), [("[1, [2, 3]]", "[4, NaN]"), ('{"ann": [1], "bo": 2.5}', '{"bo": null, "ann": 4}')]
)
def test_sureals_dataset_reads_alike(tmp_path, first, second):
    path = tmp_path / "dataset.JSON"
    path.write_text(f'{{"dis_videos": [{{"path": "dis/a.yuv", "os": {first}}}, {{"path": "b", "os": {second}}}]}}')
    np.testing.assert_equal(read_ratings(path, ["a", "b"]).matrix, [[1, 2.5], [4, np.nan]])
    for text in '{"dis_videos": [{"path": "a", "groundtruth": 3}]}', '{"dis_videos": [{"path": "a", "os": "x"}]}', "[":
        path.write_text(text)
        with pytest.raises(InputError, match="not a sureal dataset"):
            read_ratings(path, ["a", "b"])
    with pytest.raises(InputError, match="save its ratings as JSON"):
        read_ratings(path.with_suffix(".py"), ["a", "b"])


def rejected(opinions):
    return [one.participant for one in opinions.participants if one.rejected]


def test_bt500_rejects_the_erratic_and_keeps_the_merely_generous():
    truth, matrix = panel()
    matrix[:, 0] = truth + 1.4 * (-1) ** np.arange(len(truth))
    matrix[:, 1] = truth + 1.4
    opinions = screen(ratings_of(np.vstack([matrix, np.full((20, 24), 5.0)])), "bt500")  # unanimous videos too
    assert (rejected(opinions), opinions.notes) == (["p0"], [])
    assert opinions.participants[1].far_above > 5
    assert opinions.mos[:60] == pytest.approx(matrix[:, 1:].mean(axis=1))
    assert opinions.ci[0] == pytest.approx(
        stats.ttest_1samp(matrix[0, 1:], 0).confidence_interval().high - opinions.mos[0]
    )


def test_correlation_rejects_one_at_a_time_and_so_spares_whom_the_worst_dragged_down():
    truth, matrix = panel(participants=6, noise=0.3)
    matrix[:, 0] = 12 - 3 * truth
    matrix[:, 1] = truth + np.random.default_rng(1).normal(0, 0.8, len(truth))
    matrix[:, 0] -= 3 * (matrix[:, 1] - truth)
    at_once = [one.participant for one in screen(ratings_of(matrix), "none").participants if one.correlation < 0.75]
    assert {"p0", "p1"} <= set(at_once)
    assert rejected(screen(ratings_of(matrix), "correlation")) == ["p0"]


def test_bt500_says_that_a_small_panel_is_beyond_it():
    assert "With 7 ratings a video" in screen(ratings_of(panel(participants=7)[1]), "bt500").notes[0]


def test_correlation_rejects_the_reversed_and_the_constant():
    matrix = panel()[1]
    matrix[:, 0], matrix[:, 1] = 6 - matrix[:, 0], 3
    assert rejected(screen(ratings_of(matrix), "correlation")) == ["p0", "p1"]
    with pytest.raises(InputError, match="rejects every participant"):
        screen(ratings_of(panel(noise=50)[1]), "correlation")


def test_p910_finds_planted_biases_and_discounts_the_inconsistent_despite_gaps():
    truth, matrix = panel(videos=200, participants=10, noise=np.array([3] + [0.2] * 9))
    bias = np.linspace(-1, 1, 10)
    matrix = np.where(np.random.default_rng(1).random(matrix.shape) < 0.2, np.nan, matrix + bias)
    soft, plain = (screen(ratings_of(matrix), screening) for screening in ("p910", "none"))
    assert [one.bias for one in soft.participants[1:]] == pytest.approx(bias[1:], abs=0.08)
    assert soft.notes == []
    assert np.std(soft.mos - truth) < np.std(plain.mos - truth) / 3


def test_p910_says_when_it_collapses_onto_one_participant():
    assert "nearly all weight to p" in screen(ratings_of(panel(videos=6, participants=3)[1]), "p910").notes[0]


def test_the_noise_ceiling_is_how_well_a_second_panel_agrees():
    truth, first = panel(videos=400, participants=8, noise=2)
    second = truth + np.random.default_rng(1).normal(0, 2 / np.sqrt(8), len(truth))
    ceiling = noise_ceiling(first, np.ones_like(first), np.split(np.arange(400), 4), np.random.default_rng(0))
    expected = stats.spearmanr(first.mean(axis=1), second).statistic
    assert (ceiling.srcc_pooled, ceiling.srcc_weighted) == pytest.approx((expected, expected), abs=0.04)


def test_a_first_row_of_ratings_is_never_a_header(tmp_path):
    np.testing.assert_equal(read(tmp_path, ",5,3\n1,2,4\n").matrix, [[5, 3, np.nan], [2, 4, 1]])
    assert read(tmp_path, ",5,3\na,2,4\nb,1,1\n").participants == ["5", "3"]
    assert read(tmp_path, ",0,1\n7,2,4\n8,1,1\n").videos == ["7", "8"]
    with pytest.raises(InputError, match="line 1: 'a' is a video; add a header"):
        read(tmp_path, "a,5,3\nb,2,4\n")
