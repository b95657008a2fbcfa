from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from deepvque.pages import render_page

NAME = "</script><!--<b>R&amp;D</b> %{x} $5$ \"é'"


@pytest.fixture
def template(tmp_path):
    (tmp_path / "own.html").write_text('{% extends "base.html" %}{% block main %}<p>{{ name }}</p>{% endblock %}')
    (tmp_path / "own.css").write_text("p { color: rgb(1, 2, 3); }")
    return tmp_path / "own.html"


def written(template, **arguments):
    path = template.with_name("page.html")
    path.write_text(render_page(template, **arguments), encoding="utf-8")
    return path


@pytest.fixture
def charted(template):
    template.with_suffix(".js").write_text("""
        const { name, values } = page.data;
        const chart = page.addPanel(document.querySelector("main"), "Chart");
        const trace = { x: [1, 2, 3], y: values, tips: [name, "none", "third"], marker: { color: "var(--ink)" } };
        const key = [{ text: name, ...page.mark(1) }];
        const about = { title: `Of ${name}`, key, pick: (_, at) => (page.picked = at) };
        page.plot(chart, [trace], { xaxis: { title: { text: page.label(name) }, range: [0, 4] } }, about);""")
    data = {"name": NAME, "values": np.array([1, np.nan, 2, np.inf]), "count": np.int64(3)}
    return written(template, title=NAME, name=NAME, data=data)


def test_names_stay_text_and_the_keyboard_reads_what_hover_tells(charted, open_page):
    page = open_page(charted, width=360)
    assert page.title() == page.inner_text("main > p") == page.text_content(".xtitle") == NAME
    assert page.evaluate("page.data") == {"name": NAME, "values": [1, None, 2, None], "count": 3}
    assert page.evaluate("getComputedStyle(document.querySelector('p')).color") == "rgb(1, 2, 3)"
    page.locator(".point").first.hover(force=True)
    assert page.locator("#tip:visible").inner_text() == NAME
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for key, expected in (("ArrowRight", NAME), ("ArrowRight", "third"), ("Enter", "third")):
        page.press(".chart", key)
        assert page.inner_text("#tip") == page.text_content("[role=status]") == expected
    assert page.evaluate("page.picked") == 2


def test_a_chart_follows_dark_mode_resets_and_saves_on_white(charted, open_page, tmp_path):
    page = open_page(charted)
    page.emulate_media(color_scheme="dark")
    page.locator(".point[style*='fill: rgb(228, 232, 238)']").first.wait_for()
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 28)"

    area = page.locator(".nsewdrag").bounding_box()
    page.mouse.move(area["x"] + 100, area["y"] + 50)
    page.mouse.down()
    page.mouse.move(area["x"] + 300, area["y"] + 200, steps=2)
    page.mouse.up()
    page.get_by_role("button", name="Reset zoom").wait_for()
    page.press(".chart", "End")
    assert page.is_hidden("#tip")  # no point is in view
    page.get_by_role("button", name="Reset zoom").click()
    assert page.eval_on_selector(".chart", "chart => chart.layout.xaxis.range") == [0, 4]

    for kind in "svg", "png":
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Save {kind}").click()
        assert download.value.suggested_filename == f"Of-script-b-R-amp-D-b-x-5-é.{kind}"
        download.value.save_as(tmp_path / f"saved.{kind}")
    texts = {part.get("class"): "".join(part.itertext()) for part in ElementTree.parse(tmp_path / "saved.svg").iter()}
    assert texts["gtitle"] == f"Of {NAME}{NAME}"
    assert texts["legendtext"] == texts["xtitle"] == NAME
    with Image.open(tmp_path / "saved.png") as picture:
        assert picture.width > 2400
        assert picture.convert("RGB").getpixel((2, 2)) == (255, 255, 255)


def test_a_tap_reads_a_point_and_another_puts_it_away(charted, open_page):
    page = open_page(charted, width=360, phone=True)
    page.locator(".point").first.tap(force=True)
    tip, point = page.locator("#tip:visible").bounding_box(), page.locator(".point").first.bounding_box()
    assert tip["y"] + tip["height"] < point["y"]
    page.tap("h1")
    assert page.is_hidden("#tip")
    page.keyboard.press("Tab")
    assert "arrow keys" in page.evaluate("getComputedStyle(document.querySelector('.tools'), '::before').content")


def test_a_long_name_breaks_between_its_words(charted, open_page):
    page = open_page(charted)
    key = ["8. encodes/park_2160p_profile-high_level-4.1_keyint-50_crf22.mp4", "x" * 45]
    figure = "{ traces: [], layout: { height: 99 }, title: '', key: key.map((text) => ({ text })) }"
    page.evaluate(f"(key) => document.body.prepend(page.saveButtons(() => ({figure})))", key)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save SVG").first.click()
    entries = [part for part in ElementTree.parse(download.value.path()).iter() if part.get("class") == "legendtext"]
    lines = [list(entry.itertext()) for entry in entries]
    assert lines == [["8. encodes/park_2160p_profile-high_", "level-4.1_keyint-50_crf22.mp4"], ["x" * 40, "x" * 5]]


def test_the_policy_refuses_other_scripts_and_any_fetch(template, browser):
    page = browser.new_page(offline=True)
    page.goto(written(template, title="", name="", data=None, charts=False).as_uri())
    assert page.evaluate("fetch('data:,').then(() => 'fetched', () => 'refused')") == "refused"
    page.evaluate("document.body.append(page.element('script', {}, 'window.ran = true'))")
    assert page.evaluate("window.ran") is None


def test_a_page_without_charts_is_small_and_takes_names_that_are_not_utf8(template):
    name = "caf\udce9.mp4"
    assert written(template, title=name, name=name, data=[name], charts=False).stat().st_size < 20_000
