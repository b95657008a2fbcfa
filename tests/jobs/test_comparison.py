import json
from itertools import combinations
from xml.etree import ElementTree

import bjontegaard
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import deepvque
from deepvque.encoding.curves import hull, with_gaps_filled
from tests.clips import ffmpeg, moving_frames, write_clip

CURVE = [(100, 50), (200, 70), (400, 82), (800, 90)]


def by_bjontegaard(anchor, test):
    columns = (*np.transpose(sorted(anchor)), *np.transpose(sorted(test)))
    return bjontegaard.bd_rate(*columns, method="pchip", require_matching_points=False, min_overlap=0)


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    """A source, and its encodes by two codecs. The first also has a smaller size."""
    folder, frames = tmp_path_factory.mktemp("codecs"), moving_frames(6, 192, 128)
    source = write_clip(folder / "source.mp4", frames)
    encodes = [write_clip(folder / f"avc{crf}.mp4", frames, crf=crf) for crf in (18, 24, 30, 36)]
    encodes += [ffmpeg("-i", source, "-c:v", "mpeg4", "-q:v", q, folder / f"old{q}.mp4") for q in (2, 4, 8, 16)]
    return (
        source,
        encodes,
        [ffmpeg("-i", source, "-s", "96x64", "-crf", crf, folder / f"small{crf}.mp4") for crf in (20, 35)],
    )


@given(seed=st.integers(0, 10_000), counts=st.tuples(st.integers(3, 7), st.integers(3, 7)))
def test_bd_rate_is_the_bjontegaard_packages(seed, counts):
    random = np.random.default_rng(seed)
    curves = []
    for count in counts:
        scores = np.sort([random.uniform(30, 45), *random.uniform(45, 80, count - 2), random.uniform(80, 99)])
        curves.append(list(zip(np.exp(random.uniform(0.05, 1, count).cumsum()), scores, strict=True)))
    assert deepvque.bd_rate(curves[0], curves[1][::-1]) == pytest.approx(by_bjontegaard(*curves), abs=1e-7)
    as_damage = ([(rate, 100 - score) for rate, score in curve] for curve in curves)
    assert deepvque.bd_rate(*as_damage) == pytest.approx(by_bjontegaard(*curves), abs=1e-7)


def test_half_the_bits_is_minus_fifty_percent():
    assert deepvque.bd_rate(CURVE, [(rate / 2, score) for rate, score in CURVE]) == pytest.approx(-50)


@pytest.mark.parametrize(
    ("curve", "words"),
    [
        ([(700, 88), (900, 94), (2000, 98)], "hardly overlap"),
        ([(10, 5), (20, 9), (30, 12)], "hardly overlap"),
        (CURVE[:2] * 2, "3 or more encodes, and the test has 2"),
        ([*CURVE, (900, 85)], "do not always score better"),
        ([*CURVE, (0, 5)], "bitrates above 0"),
        ([*CURVE, (900, float("nan"))], "finite scores"),
        ([1, 2, 3], "pairs of a bitrate and a score"),
    ],
)
def test_curves_that_allow_no_answer_are_refused(curve, words):
    with pytest.raises(deepvque.InputError, match=words):
        deepvque.bd_rate(CURVE, curve)


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(0, 30)), min_size=1, max_size=12))
def test_no_point_lies_above_the_hull_and_no_mix_beats_one_of_its_own(points):
    rates, scores = np.transpose([points[number] for number in hull(points)])
    assert (np.diff(scores) > 0).all()
    assert all(rate >= rates[0] and score <= np.interp(rate, rates, scores) + 1e-9 for rate, score in points)
    for cheaper, dearer in combinations(sorted(points), 2):
        mixes = np.interp(rates, *zip(cheaper, dearer, strict=True), left=0, right=0)
        assert (mixes <= scores + 1e-9).all()


def test_codecs_are_compared_with_the_first(ladder, command, tmp_path):
    source, encodes, _ = ladder
    files = "--json", tmp_path / "a.json", "--plot", tmp_path / "a.svg"
    code, printed, _ = command("score", source, *encodes, "--metric=psnr_y", *files)
    lines = [json.loads(line) for line in (tmp_path / "a.json").read_text().splitlines()]
    assert (code, [line["codec"] for line in lines]) == (0, ["h264"] * 4 + ["mpeg4"] * 4)
    assert (lines[0]["bd_rates"], lines[0]["worst_scene"]) == ([], lines[0]["scenes"][0])
    by_score, by_psnr = lines[-1]["bd_rates"]
    for found, values in (
        (by_score, [line["score"] for line in lines]),
        (by_psnr, [line["metrics"]["psnr_y"] for line in lines]),
    ):
        points = list(zip((line["bitrate"] for line in lines), values, strict=True))
        assert found["percent"] == pytest.approx(by_bjontegaard(points[:4], points[4:]))
        assert f"{found['percent']:+.1f}%" in printed.partition("BD-rate against h264")[2]
    labels = set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert {"h264 192x128", "mpeg4 192x128", "Convex hull"} <= labels


def test_a_hull_with_a_wide_gap_does_not_beat_one_that_lies_above_it():
    below = [(42, 4.1), (557, 59.6), (1168, 79.7)]
    above = [(50, 5.9), (137, 17.4), (607, 70.0), (1223, 83.6)]
    assert deepvque.bd_rate(below, above) > 0
    assert -25 < deepvque.bd_rate(with_gaps_filled(below), with_gaps_filled(above)) < -10
    assert with_gaps_filled(CURVE) == CURVE


def test_a_group_with_several_sizes_is_its_hull(ladder, tmp_path):
    source, encodes, small = ladder
    rungs = deepvque.score_ladder(source, [*encodes, *small, tmp_path / "gone.mp4"], metrics="psnr_y")
    comparison = deepvque.compare(rungs, {"old": "old*", "new": ["avc*", "small*", "gone.mp4"]})
    shapes = [(curve.group, curve.shape, len(curve.rungs)) for curve in comparison.curves]
    assert shapes == [("old", "192x128", 4), ("new", "192x128", 4), ("new", "96x64", 2)]
    points = [(rung.bitrate, rung.result.metrics["psnr_y"]) for rung in rungs[:-1]]
    new = points[:4] + points[8:]
    found = comparison.bd_rates[1]
    assert (found.anchor, found.metric) == ("old", "psnr_y")
    assert found.percent == pytest.approx(by_bjontegaard(points[4:8], with_gaps_filled([new[at] for at in hull(new)])))
    assert json.loads(comparison.to_json().splitlines()[-1])["group"] is None
    deepvque.plot(comparison, tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_too_few_encodes_get_a_reason_and_no_figure(ladder, command):
    source, encodes, _ = ladder
    code, printed, _ = command("score", source, *encodes[:5], "--metric=psnr_y")
    assert (code, printed.count("none: a curve takes 3 or more encodes, and mpeg4 has 1")) == (0, 1)


@pytest.mark.parametrize(
    ("groups", "code", "words"),
    [
        (["avc*"], 2, "NAME=PATTERN"),
        (["a=avc*"], 1, "old2.mp4 is in none of the groups"),
        (["a=avc*", "b=*.mp4"], 1, "is in two groups"),
        (["a=*", "b=vp9*"], 1, "no encode matches 'vp9*'"),
    ],
)
def test_groups_are_checked_before_any_scoring(ladder, command, groups, code, words):
    found, printed, errors = command("score", "gone.mp4", *ladder[1], *(f"--group={group}" for group in groups))
    assert (found, printed, errors.count("\n"), words in errors) == (code, "", 1, True)
