import json
import re

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

import deepvque
from tests.clips import add_noise, moving_frames

SHOT_FRAMES = 18  # so that cuts fall within the volumes of four frames


def shots(count, width=96, height=64, **look):
    return np.concatenate([moving_frames(SHOT_FRAMES, width, height, seed=seed, **look) for seed in range(count)])


def with_noise(frames, sigmas):
    return np.concatenate([add_noise(frame[None], sigma) for frame, sigma in zip(frames, sigmas, strict=True)])


def listed(path):
    return json.loads(re.search(r'id="page-data"[^>]*>(.*?)</script>', path.read_text(encoding="utf-8"))[1])["moments"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("moments")


@settings(max_examples=4)
@example(seed=438)  # a bad shot in fast motion, just before a worse one
@given(seed=st.integers(0, 1000))
def test_the_worst_frame_of_each_of_the_worst_scenes_is_kept(folder, seed):
    random = np.random.default_rng(seed)
    clean = shots(9)
    sigmas = random.permutation(np.geomspace(3, 25, 9)).repeat(SHOT_FRAMES) * random.uniform(0.8, 1.2, len(clean))
    found = deepvque.heatmap(clean, with_noise(clean, sigmas), output=folder / "page.html", offset=0)
    result, scores = found.result, found.result.per_frame["score"]
    worst = [one.first_frame + scores[one.first_frame : one.last_frame + 1].argmin() for one in result.worst_scenes()]
    kept = [moment["frame"] for moment in listed(folder / "page.html") if moment["mark"].isalpha()]
    assert len(result.scenes) == 9
    assert kept == list(dict.fromkeys([result.worst.frame, *worst[:3]]))


def test_regions_repeat_a_shot_only_for_a_defect_of_its_own():
    clean = shots(3, 192, 128)
    noisy = add_noise(clean, 1)
    noisy[20:24, 10:40, 10:40] = add_noise(clean[20:24, 10:40, 10:40], 50)
    noisy[28:32, 80:110, 140:170] = add_noise(clean[28:32, 80:110, 140:170], 40)
    peaks = [region.peak.frame // SHOT_FRAMES for region in deepvque.heatmap(clean, noisy).regions]
    assert peaks[:2] == [1, 1]
    assert len(set(peaks[2:])) == len(peaks[2:]) and 1 not in peaks[2:]


def test_each_shot_of_a_hard_encode_has_a_region_at_its_own_peak():
    clean = shots(3, 192, 128)
    found = deepvque.heatmap(clean, with_noise(clean, np.repeat([20, 14, 17], SHOT_FRAMES)))
    assert [region.peak.frame // SHOT_FRAMES for region in found.regions] == [0, 2, 1]
    assert all(region.last_frame - region.first_frame < SHOT_FRAMES + 4 for region in found.regions)


@pytest.fixture(scope="module")
def damaged_page(folder):
    """A dip at the left edge in the first shot, a clean second shot, and a freeze in the third."""
    clean = shots(3, 320, 180)
    clip = clean.copy()
    clip[9, 60:120, :40] = add_noise(clean[9, 60:120, :40], 60)
    clip[40:50] = clip[39]
    return folder / "damaged.html", deepvque.heatmap(clean, clip, output=folder / "damaged.html", fps=25).result


def test_a_click_shows_that_moment_or_says_that_it_has_no_pictures(damaged_page, open_page):
    path, result = damaged_page
    page = open_page(path, height=600)
    assert page.inner_text("#moments button").startswith("A. Worst frame")
    assert f"scene scores {result.worst_scenes()[0].score:.1f}" in page.inner_text("#moments")
    assert page.locator("#scenes tbody th").all_inner_texts() == [scene.timecode for scene in result.worst_scenes()]
    assert page.inner_text("#interruptions tbody").split()[:2] == ["00:00:01:15", "freeze"]
    (start, end), (low, high) = page.eval_on_selector(
        "#chart", "({layout}) => [layout.xaxis.range, layout.yaxis.range]"
    )
    clicks = (
        (43, "#notice:empty", "the motion that is missed"),
        (9, "#notice:empty", "Frame 9, at 00:00:00:09,"),
        (27, "#notice:has-text('no pictures of frame 27')", "Frame 9, at 00:00:00:09,"),
    )
    for frame, notice, caption in clicks:
        area = page.locator("#chart .nsewdrag").bounding_box()
        time, score = (result.per_frame[name][frame] for name in ("time", "score"))
        x = area["x"] + area["width"] * (time - start) / (end - start)
        page.wait_for_timeout(400)  # or two clicks would be a double click
        page.mouse.click(x, area["y"] + area["height"] * (high - score) / (high - low))
        page.wait_for_selector(notice, state="attached")
        page.wait_for_selector(f"#caption:has-text('{caption}')")
        assert page.locator("#viewport").bounding_box()["y"] < 600
    page.press("#chart", "Home")
    assert f"its scene scores {result.scenes[0].score:.1f}" in page.inner_text("#tip")


def test_a_freeze_has_pictures_although_its_scene_is_not_among_the_worst(folder):
    clean = shots(5)
    clip = with_noise(clean, [40] * 3 * SHOT_FRAMES + [0] * 2 * SHOT_FRAMES)
    clip[58:68] = clip[57]
    deepvque.heatmap(clean, clip, output=folder / "freeze.html", fps=25)
    (freeze,) = (moment for moment in listed(folder / "freeze.html") if moment["title"] == "Freeze")
    assert 58 <= freeze["frame"] < 68


def test_on_a_phone_zoom_shows_the_damage_and_a_finger_wipes_only_on_the_divider(damaged_page, open_page):
    page = open_page(damaged_page[0], width=360, height=700, phone=True)
    page.locator("#moments button", has_text="00:00:00:09").first.click()
    page.get_by_role("button", name="Real pixels").click()
    assert page.locator("#stage").bounding_box()["width"] == 320  # and not half that, in the phone's own pixels
    page.get_by_role("button", name="3\N{MULTIPLICATION SIGN}").click()
    start = float(page.input_value("#wipe"))
    assert 0 < start < 100 * 40 / 320
    assert page.is_visible("#distorted-tag")
    finger = {"pointerType": "touch", "buttons": 1, "clientX": 200}
    page.dispatch_event("#reference", "pointermove", finger)
    assert float(page.input_value("#wipe")) == start
    page.dispatch_event("#divider", "pointermove", finger)
    assert float(page.input_value("#wipe")) > start
    page.fill("#wipe", "60")
    assert page.locator(".tag:visible").all_inner_texts() == ["Reference"]
    page.eval_on_selector("#viewport", "viewport => viewport.scrollTo(9999, 0)")
    page.wait_for_selector("#distorted-tag")
    assert page.is_hidden("#reference-tag")


def test_a_nearly_clean_picture_has_no_time_axis_and_no_outline(folder, open_page):
    clean = moving_frames(1, 320, 180)
    deepvque.heatmap(clean, add_noise(clean, 0.4), output=folder / "picture.html")
    page = open_page(folder / "picture.html")
    assert page.locator("#chart").count() == 0
    assert page.title().endswith("differs")
    assert page.is_visible("#all-faint") and page.is_hidden("#box")


def test_the_map_of_a_ruined_picture_starts_half_clear(folder):
    clean = moving_frames(1, 96, 64)
    deepvque.heatmap(clean, add_noise(clean, 50), output=[folder / "ruined.html", folder / "ruined.png"])
    assert listed(folder / "ruined.html")[0]["opacity"] < 0.5
    with Image.open(folder / "ruined.png") as sheet:
        assert np.asarray(sheet)[170:390, 100:450, 0].std() > 15  # the picture's contrast, under a map of one colour
