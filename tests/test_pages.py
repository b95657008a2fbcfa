import numpy as np
import pytest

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


def test_names_stay_text_in_the_template_the_data_and_a_chart(template, open_page):
    template.with_suffix(".js").write_text("""
        const chart = document.body.appendChild(page.element("div"));
        page.plot(chart, [{y: page.data.values, name: page.label(page.data.name)}], {showlegend: true});""")
    data = {"name": NAME, "values": np.array([1, np.nan, np.inf]), "count": np.int64(3)}
    page = open_page(written(template, title=NAME, name=NAME, data=data), width=360)
    assert page.title() == page.inner_text("main > p") == page.text_content(".legendtext") == NAME
    assert page.evaluate("page.data") == {"name": NAME, "values": [1, None, None], "count": 3}
    assert page.evaluate("getComputedStyle(document.querySelector('p')).color") == "rgb(1, 2, 3)"
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_policy_refuses_other_scripts_and_any_fetch(template, browser):
    page = browser.new_page(offline=True)
    page.goto(written(template, title="", name="", data=None, charts=False).as_uri())
    assert page.evaluate("fetch('data:,').then(() => 'fetched', () => 'refused')") == "refused"
    page.evaluate("document.body.append(page.element('script', {}, 'window.ran = true'))")
    assert page.evaluate("window.ran") is None


def test_a_page_without_charts_is_small_and_takes_names_that_are_not_utf8(template):
    name = "caf\udce9.mp4"
    assert written(template, title=name, name=name, data=[name], charts=False).stat().st_size < 20_000
