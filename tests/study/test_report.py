import json
import math
from pathlib import Path

import pytest
from scipy.stats import rankdata

from deepvque.scoring.pooling import parse_rule
from deepvque.study.report import data_set_name, describe_setting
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

    assert page.title() == f"Temporal pooling study of {path.parent.name}"

    # Right under the verdict: the best rule of each metric, with its interval
    assert page.locator("#verdict + #findings li").count() == 2
    rivals = [row for row in study["rules"] + study["leave_one_scene_out"] if row["metric"] == "damage"]
    best = max(rivals, key=lambda row: row["gain"])
    gain = f"{best['rule']} gains {best['gain']:+.3f} [{best['gain_low']:+.3f}, {best['gain_high']:+.3f}]"
    assert gain in page.locator("#findings li").nth(1).inner_text().replace("\N{MINUS SIGN}", "-")
    assert plotted(page, "#gain-charts .chart", "data[0].x[0]", 1) == best["gain"]

    # Part 3: both ways of tuning
    assert plotted(page, "#tuning .chart", "data[2].x", 1) == of(study["tuning"], "damage", "srcc_held_out")
    page.get_by_role("button", name="Leave one scene out").press("Enter")
    assert plotted(page, "#tuning .chart", "data[2].x", 1) == of(
        study["leave_one_scene_out"], "damage", "srcc_weighted"
    )
    page.locator("#tuning summary:visible").click()
    captions = page.locator("#tuning caption:visible").all_inner_texts()
    assert captions == ["Parameters chosen most often", "Tuned rules on <i>q</i>", "Tuned rules on damage"]

    # Part 2: sorted rows on a shared axis, where a click on a label opens that rule in part 5
    ranges = [plotted(page, "#ranking .chart", "layout.xaxis.range", index) for index in (0, 1)]
    assert ranges[0] == ranges[1]
    expected = sorted(of(study["rules"], "damage", "srcc_weighted"), reverse=True)
    assert plotted(page, "#ranking .chart", "data[0].x.map(Math.tanh)", 1) == pytest.approx(expected)
    page.locator("#ranking .chart").nth(1).get_by_text("hysteresis").click(force=True)
    assert page.inner_text("#videos h2") == "5. Video by video: hysteresis of damage"
    assert (page.input_value("#metric"), page.input_value("#rule")) == ("damage", "hysteresis")
    assert page.locator("#videos h2").bounding_box()["y"] < 900
    assert plotted(page, "#videos .chart", "data[0].x") == study["values"]["damage"]["hysteresis"][:8:2]
    page.click("#ranking summary")
    assert page.locator("#ranking caption:visible").last.inner_text() == "Default rules on damage"

    # Part 4: one scene alone and back, and the table's two shadings
    for visible in ([False, True, False], [True] * 3):
        page.locator("#scene-legend button").nth(1).click()
        assert plotted(page, "#scene-dots", "data.map((trace) => trace.visible)") == visible
    assert "cumulative_quality and mean" in page.inner_text("#identical")
    column = page.locator("#scene-table thead th").all_text_contents().index("median") + 1
    cells = page.locator(f"#scene-table td:nth-child({column})")
    median, mean = (of(study["scenes"], "damage", "srcc", rule=rule) for rule in ("median", "mean"))
    assert cells.all_inner_texts() == [f"{value:.3f}" for value in median]
    page.get_by_role("button", name="Gain over the mean").click()
    assert cells.all_inner_texts() == [f"{a - b:.3f}" for a, b in zip(median, mean, strict=True)]

    # Part 5: the menus, a trace for each shot with its intervals, and names as text on hover
    page.select_option("#metric", "<i>q</i>")
    page.select_option("#rule", "median")
    assert plotted(page, "#videos .chart", "data[1].x") == study["values"]["<i>q</i>"]["median"][1:8:2]
    assert plotted(page, "#videos .chart", "data[1].error_y.array") == [video["ci"] for video in study["videos"][1:8:2]]
    page.locator("#videos .scatterlayer .point").first.hover(force=True)
    assert page.locator("#tip:visible").inner_text().startswith(f"{NAME} 0\n")
    assert page.locator("#video-charts .key > span").first.text_content() == f"● {NAME} shot 0"
    assert page.locator("#videos .xtitle").first.text_content() == "<i>q</i>"
    assert page.locator("#scene-table tbody th").first.text_content() == f"{NAME} (8)"

    assert page.inner_text("#rejected").startswith(f"{NAME} viewer 0: the ratings correlate")
    page.get_by_text("Every video that was left out").click()
    assert page.inner_text("#left-out li") == "stray: with frames, but not in videos.csv"


def test_a_scene_opens_alone_and_back_restores_the_view_on_a_phone(report, open_page):
    path, study = report
    page = open_page(path, width=360)
    page.select_option("#metric", "damage")
    page.locator("#video-charts").get_by_role("button", name="b", exact=True).click()
    assert page.locator("#video-charts .chart").count() == 1
    videos, values = study["videos"][8:16], study["values"]["damage"]["mean"][8:16]
    errors = rankdata([-video["mos"] for video in videos]) - rankdata(values)
    worst = abs(errors).argmax()
    assert page.locator("#one-scene tbody th").first.inner_text() == videos[worst]["video"]
    assert float(page.locator("#one-scene td").nth(4).inner_text().replace("\N{MINUS SIGN}", "-")) == errors[worst]
    frames, pooled = plotted(page, "#trace-charts .chart", "[data[1].y, data[2].y[0]]")
    assert sum(frames) / len(frames) == pytest.approx(pooled, rel=1e-4)
    assert pooled == values[worst]

    last = page.locator("#one-scene tbody button").last
    last.click()
    page.reload()
    assert page.locator("#trace-charts h3").first.inner_text() == f"1. {last.inner_text()}"
    assert sorted(page.locator("#video-charts .textpoint").all_text_contents()) == list("123456")
    page.eval_on_selector("#scene-table", "table => table.parentElement.scrollTo(400, 0)")
    assert page.locator("#scene-table tbody th").first.bounding_box()["x"] >= 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.evaluate("history.go(-3)")
    page.locator("#one-scene").wait_for(state="hidden")
    assert (page.input_value("#metric"), page.input_value("#scene")) == ("<i>q</i>", "")
    assert page.locator("#video-charts .xtitle").all_text_contents() == ["<i>q</i>"] * 3


def test_a_scenes_dot_and_its_address_both_lead_to_its_videos(report, open_page):
    page = open_page(report[0], view="#scene=c")
    assert 0 < page.locator("#videos h2").bounding_box()["y"] < 200
    page.select_option("#scene", "")
    page.press("#scene-dots", "Home")
    rule = page.inner_text("#tip").split("\n")[1].partition(":")[0]
    page.keyboard.press("Enter")
    assert (page.input_value("#scene"), page.input_value("#rule")) == (NAME, rule)


def test_a_data_set_is_named_after_its_table_or_else_its_folder():
    assert data_set_name(Path("tests/uhd.csv.gz"), ()) == "uhd"
    assert data_set_name(Path("live/videos.csv"), ["n_stalls=0"]) == "live (n_stalls=0)"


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
