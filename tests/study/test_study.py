import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from deepvque import InputError, pool
from deepvque.scoring.pooling import RULES
from deepvque.stats.correlation import fisher_average
from deepvque.stats.significance import adjusted_p_values, bootstrap_scenes
from deepvque.study.inputs import FrameScores, MetricTraces, Sources
from deepvque.study.study import run_study
from deepvque.study.tuning import RuleGrid, Scenes, best_setting, grids_of, leave_one_scene_out
from tests.study.viewing_test import FPS, write_viewing_test


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_viewing_test(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def inputs(files):
    return Sources(files[1], frames=files[0]).load(lower_is_better=["damage"])


@pytest.fixture(scope="module")
def study(inputs):
    return run_study(inputs, tune_on="c", resamples=500)


def row_of(rows, rule, metric="good"):
    (row,) = (row for row in rows if (row.metric, row.rule) == (metric, rule))
    return row


def pooled(inputs, setting):
    return np.array([pool(trace.scores, setting, fps=FPS) for trace in inputs.metrics[0].traces])


def part_of(inputs, chosen):
    metric = replace(inputs.metrics[0], traces=[inputs.metrics[0].traces[at] for at in chosen])
    return replace(inputs, videos=[inputs.videos[at] for at in chosen], metrics=[metric])


def test_the_rule_that_viewers_follow_is_found_in_either_direction(study):
    assert "rules beat the mean" in study.verdict
    for metric in ("good", "damage"):
        late, early = (row_of(study.rules, rule, metric) for rule in ("late_dominance", "early_dominance"))
        assert late.p_adjusted < 0.05 < early.p_adjusted
        assert early.gain_high < 0 < late.gain_low < late.gain < late.gain_high
        default, tuned = (row_of(rows, "last_frames_mean", metric) for rows in (study.rules, study.leave_one_scene_out))
        assert default.srcc_high < 0.95 < tuned.srcc_low
    assert row_of(study.rules, "cumulative_quality").identical_to == "mean"
    assert row_of(study.rules, "minkowski").identical_to == ""


def test_no_rule_wins_when_viewers_follow_the_mean(inputs):
    opinions = pooled(inputs, "mean") + np.random.default_rng(1).normal(0, 5, len(inputs.videos))
    videos = [replace(video, mos=mos) for video, mos in zip(inputs.videos, opinions, strict=True)]
    study = run_study(replace(inputs, videos=videos, metrics=inputs.metrics[:1]), resamples=200)
    assert study.verdict.startswith("No rule beats the mean")


def test_scenes_of_different_sizes_average_as_scipy_says(inputs):
    few = part_of(inputs, [*range(8), *range(8, 13), 16, 17])
    values, mos = pooled(few, "median"), [video.mos for video in few.videos]
    z = np.arctanh([stats.spearmanr(values[part], mos[part]).statistic for part in (slice(8), slice(8, 13))])
    study = run_study(few, resamples=100)
    row = row_of(study.rules, "median")
    assert (row.srcc_equal, row.srcc_weighted) == pytest.approx(np.tanh([z.mean(), np.average(z, weights=[5, 2])]))
    assert row.srcc_pooled == pytest.approx(stats.spearmanr(values, mos).statistic)
    assert study.verdict.startswith("It cannot be told")
    assert study.notes == ["Skipped, for under 3 videos or for MOS or scores all equal: c."]


def test_a_perfect_correlation_is_clipped_and_an_undefined_one_skipped():
    assert fisher_average(np.array([1, np.nan, 0]), np.ones(3)) == pytest.approx(np.tanh(np.arctanh(0.999) / 2))


def test_the_held_out_interval_agrees_with_scipys_paired_bootstrap(inputs, study):
    row, held_out = row_of(study.tuning, "last_frames_mean"), [video.scene != "c" for video in inputs.videos]
    samples = [pooled(inputs, row.setting), pooled(inputs, "mean"), np.array([video.mos for video in inputs.videos])]

    def gain(*columns, axis):
        tuned, mean, mos = (stats.rankdata(column, axis=axis) for column in columns)
        return stats.pearsonr(tuned, mos, axis=axis).statistic - stats.pearsonr(mean, mos, axis=axis).statistic

    samples = [sample[held_out] for sample in samples]
    expected = stats.bootstrap(samples, gain, paired=True, method="percentile", n_resamples=2000, random_state=0)
    assert row.gain_over_mean == pytest.approx(gain(*samples, axis=0))
    assert (row.gain_over_mean_low, row.gain_over_mean_high) == pytest.approx(expected.confidence_interval, abs=0.03)
    assert row.gain_over_default == pytest.approx(row.srcc_held_out - row.srcc_default)


def test_the_bootstrap_over_scenes_is_paired():
    mean = np.linspace(0.1, 0.9, 9)[None]
    ((srcc, low, high, *gain),) = bootstrap_scenes(mean, mean, np.ones(9), 200, np.random.default_rng(0))
    assert low + 0.1 < srcc < high - 0.1
    assert gain == [0, 0, 0]


def grid_with(srcc, plcc):
    rule = RULES["late_dominance"]  # 2, 3 (the default), 4, 5, 6 or 9 segments
    return RuleGrid("m", rule, rule.grid(), None, None, np.array(srcc, float).T, np.array(plcc, float).T)


def test_ties_go_to_the_higher_plcc_and_then_to_the_nearest_default():
    srcc, one_scene = [[np.nan, 0.5, 0.5, 1, 1, 1]], np.ones(1)
    assert best_setting(grid_with(srcc, [[1, 1, 1, 0.9992, 0.9995, 0.9993]]), one_scene) == 4
    assert best_setting(grid_with(srcc, [[0.9] * 6]), one_scene) == 3


def test_a_scene_has_no_say_in_the_setting_that_it_tests(inputs):
    srcc = [[0.99, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0.5]]
    assert leave_one_scene_out(grid_with(srcc, srcc), Scenes(inputs.videos[:16])) == [5, 0]


def test_luck_wins_one_study_in_twenty_however_many_rules_are_tried():
    random = np.random.default_rng(0)
    wins = [adjusted_p_values(random.normal(size=(40, 7)), 128, random).min() <= 0.05 for _ in range(300)]
    assert 0.02 < np.mean(wins) < 0.08


@settings(max_examples=8)
@given(st.lists(st.floats(0, 1000), min_size=1, max_size=9), st.booleans())
def test_a_value_depends_on_no_other_video(inputs, other, psnr):
    own = inputs.metrics[0].traces[0]

    def first_values(traces):
        grids = grids_of(MetricTraces("m", False, psnr, traces), Scenes(inputs.videos[: len(traces)]), with_powers=True)
        return np.concatenate([grid.values[:, 0] for grid in grids]).tolist()

    assert first_values([own, FrameScores(np.array(other), 30)]) == first_values([own])


def test_negative_and_constant_metrics_are_named_and_the_study_goes_on(inputs):
    few = part_of(inputs, range(16))
    traces = [FrameScores(np.append(trace.scores, -1), FPS) for trace in few.metrics[0].traces]
    study = run_study(replace(few, metrics=[MetricTraces("jod", False, False, traces)]), resamples=100)
    assert "minkowski" not in {row.rule for row in study.rules}
    assert study.notes[0].startswith("The power rules are not tried on jod, which is negative in a 0, a 1")
    assert study.notes[1].startswith("Skipped for minimum, percentile on jod, where every video gets the same value: a")


def test_the_command_writes_strict_json_and_tables_whose_names_stay_text(tmp_path, command):
    frames, videos, ratings = write_viewing_test(tmp_path, scenes=["=1+1", "b"])
    options = ["--ratings", ratings, "--screening", "correlation", "--csv-dir", tmp_path / "out"]
    done = command("--frames", frames, "--videos", videos, *options, "--json", tmp_path / "out" / "s.json")
    assert "Rejected =1+1 viewer 0: the ratings correlate" in done.stdout
    assert "The mean of damage falls as MOS rises" in done.stderr
    rules = json.loads((tmp_path / "out" / "s.json").read_text(), parse_constant=pytest.fail)["rules"]
    tables = {path.name: list(csv.DictReader(path.read_text().splitlines())) for path in tmp_path.glob("out/*.csv")}
    assert [float(row["srcc_weighted"]) for row in tables["rules.csv"]] == [row["srcc_weighted"] for row in rules]
    assert tables["mos.csv"][0]["video"] == "'=1+1 0"
    assert not any(cell.startswith("=") for rows in tables.values() for row in rows for cell in row.values())


def test_one_scene_is_studied_without_tuning(files, command):
    done = command("--frames", files[0], "--videos", files[1], "--only", "scene=a", "--metric", "good", "--json", "-")
    study = json.loads(done.stdout)
    assert (len(study["rules"]), study["tuning"], study["leave_one_scene_out"]) == (len(RULES), [], [])


def test_the_command_refuses_before_it_works(files, command, tmp_path):
    with pytest.raises(InputError, match="it is an input"):
        command("--frames", files[0], "--videos", files[1], "--json", files[0], "--csv-dir", tmp_path / "new")
    assert not (tmp_path / "new").exists()
    with pytest.raises(InputError, match="no scene 'z' to tune on; choose from a, b"):
        command("--frames", files[0], "--videos", files[1], "--tune-on", "z")
