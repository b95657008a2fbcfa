import json
import math

import pytest

from deepvque.scoring.pooling import parse_rule
from deepvque.study.report import describe_setting
from tests.study.viewing_test import write_viewing_test

NAME = "<b>R&amp;D</b> %{x} </script>"


@pytest.fixture(scope="module")
def report(tmp_path_factory, command):
    folder = tmp_path_factory.mktemp("report")
    frames, videos, ratings = write_viewing_test(folder, scenes=[NAME, "b", "c"])
    frames.write_text(frames.read_text().replace("good", "<i>q</i>") + "stray,0,1,1\n")
    options = ["--ratings", ratings, "--screening", "correlation", "--lower-is-better", "damage"]
    done = command("--frames", frames, "--videos", videos, *options, "-o", folder / "r.html", "--json", "-")
    return folder / "r.html", json.loads(done.stdout)


def plotted(page, selector, expression, index=0):
    return page.locator(selector).nth(index).evaluate(f"({{data, layout}}) => {expression}")


def of(rows, metric, key, **others):
    return [row[key] for row in rows if row["metric"] == metric and others.items() <= row.items()]


def test_every_interaction(report, open_page):
    path, study = report
    page = open_page(path)
    assert page.inner_text("#verdict") == study["verdict"]

    # Part 1: both ways of tuning
    assert plotted(page, "#tuning .chart", "data[2].x", 1) == of(study["tuning"], "damage", "srcc_held_out")
    page.get_by_role("button", name="Leave one scene out").press("Enter")
    assert plotted(page, "#tuning .chart", "data[2].x", 1) == of(
        study["leave_one_scene_out"], "damage", "srcc_weighted"
    )
    captions = page.locator("#tuning caption:visible")
    assert captions.all_inner_texts() == ["Parameters chosen most often", "Tuned rules on <i>q</i>"]

    # Part 2: sorted rows on a shared axis, where a click on a label opens that rule in part 4
    ranges = [plotted(page, "#ranking .chart", "layout.xaxis.range", index) for index in (0, 1)]
    assert ranges[0] == ranges[1]
    expected = sorted(of(study["rules"], "damage", "srcc_weighted"), reverse=True)
    assert plotted(page, "#ranking .chart", "data[0].x.map(Math.tanh)", 1) == pytest.approx(expected)
    page.locator("#ranking .chart").nth(1).get_by_text("hysteresis").click(force=True)
    assert page.inner_text("#videos h2") == "4. Video by video: hysteresis of damage"
    assert (page.input_value("#metric"), page.input_value("#rule")) == ("damage", "hysteresis")
    assert page.locator("#videos h2").bounding_box()["y"] < 900
    assert plotted(page, "#videos .chart", "data[0].x") == study["values"]["damage"]["hysteresis"][:8:2]
    page.get_by_text("The numbers").click()
    assert page.locator("#ranking caption:visible").all_inner_texts() == ["Default rules on damage"]

    # Part 3: one scene alone and back, and the heatmap's two shadings
    for visible in ([False, True, False], [True] * 3):
        page.locator("#scene-legend button").nth(1).click()
        assert plotted(page, "#scene-dots", "data.map((trace) => trace.visible)") == visible
    assert "cumulative_quality and mean" in page.inner_text("#identical")
    column = "data[0].z.map((row) => row[layout.xaxis.ticktext.indexOf('median')])"
    median, mean = (of(study["scenes"], "damage", "srcc", rule=rule) for rule in ("median", "mean"))
    assert plotted(page, "#scene-heatmap", column) == median
    page.get_by_role("button", name="Gain over the mean").click()
    assert plotted(page, "#scene-heatmap", column) == [a - b for a, b in zip(median, mean, strict=True)]

    # Part 4: the menus, a trace for each shot with its intervals, and names as text on hover
    page.select_option("#metric", "<i>q</i>")
    page.select_option("#rule", "median")
    assert plotted(page, "#videos .chart", "data[1].x") == study["values"]["<i>q</i>"]["median"][1:8:2]
    assert plotted(page, "#videos .chart", "data[1].error_y.array") == [video["ci"] for video in study["videos"][1:8:2]]
    page.locator("#videos .scatterlayer .point").first.hover(force=True)
    assert page.locator("#videos .hovertext").text_content().startswith(f"{NAME} 0")
    assert page.locator("#videos .legendtext").first.text_content() == f"{NAME} shot 0"
    assert page.locator("#videos .xtitle").first.text_content() == "<i>q</i>"
    assert page.locator("#scene-heatmap .ytick text").first.text_content() == f"{NAME} (8)"

    assert page.inner_text("#rejected").startswith(f"{NAME} viewer 0: the ratings correlate")
    page.get_by_text("Every video that was left out").click()
    assert page.inner_text("#left-out li") == "stray: with frames, but not in videos.csv"


def test_a_study_of_one_tiny_scene_fits_a_phone(tmp_path, command, open_page):
    frames, videos, _ = write_viewing_test(tmp_path, scenes=["long_name_" * 9], per_scene=3)
    command("--frames", frames, "--videos", videos, "--metric", "good", "-o", tmp_path / "r.html")
    page = open_page(tmp_path / "r.html", width=360)
    assert page.locator("#videos .scatterlayer .point").count() == 3
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert not any(map(math.isnan, plotted(page, "#ranking .chart", "layout.xaxis.range")))


def test_durations_show_their_frames():
    assert describe_setting(parse_rule("hysteresis:tau_ms=250"), 120) == "tau = 250 ms (30), alpha = 0.8"
    assert describe_setting(parse_rule("worst_window:duration_ms=0"), 120) == "one frame"
