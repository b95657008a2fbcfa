import base64
import io
import json
import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image

import deepvque
from deepvque.localisation import page as page_module
from deepvque.scoring.timeline import extremes
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip

NAME = "<img src=x onerror=alert(1)> 'a': %d.mp4"
CLEAN = moving_frames(24, 640, 360)
DAMAGED = CLEAN.copy()
DAMAGED[16:20, 40:140, 400:560] = add_noise(CLEAN[16:20, 40:140, 400:560], 40)
DAMAGED[0:4, 240:320, 40:140] = add_noise(CLEAN[0:4, 240:320, 40:140], 12)


def run(*arguments, folder):
    command = [sys.executable, "-m", "deepvque", "heatmap", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def decoded(path):
    with av.open(path) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def colourfulness(rgb):
    return np.ptp(rgb, axis=-1).mean()


def roughness(rgb):
    return np.square(np.diff(rgb[30:250, 10:-10], axis=1)).mean()


def picture_in(page, name):
    data = base64.b64decode(page.get_attribute(f"#{name}", "src").partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(data))).astype(int)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With every output of one run of the command."""
    folder = tmp_path_factory.mktemp("heatmap")
    write_clip(folder / "reference.mp4", CLEAN)
    write_clip(folder / NAME, DAMAGED)
    outputs = [f"-omap.{kind}" for kind in ("npz", "mp4", "png", "html")]
    done = run("reference.mp4", NAME, *outputs, "--side-by-side", "--json=map.json", folder=folder)
    assert (done.returncode, done.stderr) == (0, "")
    (folder / "stdout").write_text(done.stdout)
    return folder


def test_terminal_json_and_npz_agree_with_python(folder):
    found = deepvque.heatmap(folder / "reference.mp4", folder / NAME)
    with np.load(folder / "map.npz") as arrays:
        for name in ("distortion", "frame", "time", "y", "x"):
            np.testing.assert_array_equal(arrays[name], getattr(found, name))
    report = json.loads((folder / "map.json").read_text())
    assert report["score"] == found.result.score
    assert [region["first_frame"] for region in report["regions"][:2]] == [16, 0]
    assert "frames 16-19 (0.64-0.76 s)" in (folder / "stdout").read_text()


def test_the_video_is_tinted_only_where_and_when_it_is_damaged(folder):
    frames = decoded(folder / "map.mp4")
    assert [time for time, _ in frames] == pytest.approx(np.arange(24) / 25)
    during, before = frames[17][1], frames[13][1]
    assert abs(during[:360, :640].astype(int) - CLEAN[17]).mean() < 5
    assert colourfulness(during[50:130, 1050:1190]) > 50
    assert colourfulness(during[200:350, 650:1000]) < 3 and colourfulness(before[:350, 650:]) < 3
    assert colourfulness(before[360:, 960:]) > 10  # the legend
    data = (folder / "map.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")  # plays while it loads


def test_the_video_plays_in_a_browser(folder, open_page):
    (folder / "player.html").write_text("<video muted autoplay></video>")
    page = open_page(folder / "player.html")
    data = base64.b64encode((folder / "map.mp4").read_bytes()).decode()
    page.eval_on_selector("video", "(video, data) => (video.src = `data:video/mp4;base64,${data}`)", data)
    page.wait_for_function("document.querySelector('video').currentTime > 0.1")
    assert page.eval_on_selector("video", "video => video.videoWidth") == 1280


def test_the_video_keeps_uneven_timestamps_and_reads_ten_bits(tmp_path):
    times = [0, 0.04, 0.08, 0.2, 0.24, 0.4]
    clip = write_clip(tmp_path / "clip.mp4", CLEAN[:6], times=times, pix_fmt="yuv420p10le")
    deepvque.heatmap(clip, clip, output=tmp_path / "map.mp4")
    frames = decoded(tmp_path / "map.mp4")
    assert [time for time, _ in frames] == pytest.approx(times)
    assert abs(frames[5][1][:360, :, 1] - CLEAN[5] @ [0.299, 0.587, 0.114]).mean() < 5


def test_the_sheet_shows_the_frames_that_were_scored(tmp_path):
    clean = CLEAN[:8, :288, :512, :1].repeat(3, axis=-1)
    clip = clean.copy()
    clip[5, 40:240, 60:400] = add_noise(clean[5, 40:240, 60:400, :1], 40)
    deepvque.heatmap(clean, clip, output=tmp_path / "sheet.png")
    with Image.open(tmp_path / "sheet.png") as sheet:
        row = np.asarray(sheet)[154:412].astype(int)  # below the labels
    assert abs(row[:, 540:1052] - clean[5, 30:]).max() <= 1
    assert abs(row[:, 1060:1572] - clip[5, 30:]).max() <= 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "map.gif"}, "end its name in one of .npz"),
        ({"output": "reference.mp4"}, "it is an input"),
        ({"output": ["new.png", "./new.png"]}, "two outputs"),
        ({"output": "absent/new.png"}, "missing or read-only"),
        ({"output": "new.png", "side_by_side": True}, "ends in .mp4"),
        ({"window": 0}, "2 pixels or more"),
        ({"overlap": -1}, "0 pixels or more"),
        ({"output": "new.mp4", "window": 32, "overlap": 32}, "needs a window of 34"),
        ({"colour_limit": float("nan")}, "above 0"),
        ({"output": ["new.mp4", "new.npz"], "frames": 99}, "too many"),
    ],
)
def test_bad_requests_leave_nothing(folder, monkeypatch, options, message):
    monkeypatch.chdir(folder)
    before = set(folder.iterdir())
    with pytest.raises(deepvque.InputError, match=message):
        deepvque.heatmap("reference.mp4", NAME, **options)
    assert set(folder.iterdir()) == before


def test_an_interruption_leaves_nothing(tmp_path):
    def interrupt(done, _expected):
        if done > 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        deepvque.heatmap(CLEAN, DAMAGED, output=[tmp_path / "a.mp4", tmp_path / "a.npz"], progress=interrupt)
    assert not list(tmp_path.iterdir())


def test_the_page_by_mouse(folder, open_page):
    page = open_page(folder / "map.html")
    assert NAME in page.inner_text("h1")
    peaks = [region["peak"] for region in json.loads((folder / "map.json").read_text())["regions"]]
    assert f"Frame {json.loads((folder / 'map.json').read_text())['worst']['frame']}," in page.inner_text("#caption")
    page.keyboard.press("1")
    assert f"Frame {peaks[0]['frame']}," in page.inner_text("#caption")
    page.locator("#chart .textpoint", has_text="2").click(force=True)
    page.wait_for_selector(f"#caption:has-text('Frame {peaks[1]['frame']},')")
    page.click("#moments button")
    page.click("#toggle")
    assert page.is_hidden("#map")
    page.click("text=Real pixels")
    stage = page.locator("#stage")
    reference, distorted = picture_in(page, "reference"), picture_in(page, "distorted")
    assert (stage.bounding_box()["height"], stage.bounding_box()["width"]) == reference.shape[:2]
    assert roughness(distorted) > 1.3 * roughness(reference)
    for percent, expected in (("0", distorted), ("100", reference)):
        page.fill("#wipe", percent)
        shown = np.asarray(Image.open(io.BytesIO(stage.screenshot())).convert("RGB")).astype(int)
        assert roughness(shown) == pytest.approx(roughness(expected), rel=0.1)


def test_the_page_by_keyboard_at_phone_width(folder, open_page):
    page = open_page(folder / "map.html", width=360, height=700)
    for key in "2zzmw":
        page.keyboard.press(key)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    pressed = [text.split()[0] for text in page.locator("[aria-pressed=true]").all_inner_texts()]
    assert pressed == ["2.", "3\N{MULTIPLICATION SIGN}", "Map"]
    assert page.input_value("#wipe") == "100"
    assert page.locator("#chart").bounding_box()["height"] > 200


def test_the_page_of_identical_pictures(tmp_path, open_page):
    deepvque.heatmap(CLEAN[:1], CLEAN[:1], output=tmp_path / "page.html")
    assert "finds no difference" in open_page(tmp_path / "page.html").inner_text("main")


def test_the_page_is_bounded_for_noise_and_for_length(tmp_path):
    clean = np.random.default_rng(0).integers(0, 256, (1, 720, 1280, 3), np.uint8)
    found = deepvque.heatmap(clean, 255 - clean, output=tmp_path / "page.html")
    size = (tmp_path / "page.html").stat().st_size
    deepvque.heatmap(clean, clean, output=tmp_path / "empty.html")
    frame = (tmp_path / "empty.html").stat().st_size
    assert frame + (size - frame) / len(found.regions) * page_module.LISTED < 14.8e6
    scores = np.full(500_000, 90.0)
    scores[123_456] = 10
    charted = extremes(scores)
    assert len(charted) <= 2000 and 123_456 in charted


BT709_MATRIX = 1
FROM_SRGB = "colorspace=ispace=smpte170m:iprimaries=bt709:itrc=srgb:trc=srgb"


@pytest.mark.parametrize(
    ("model", "filters"),
    [
        ("default", f"{FROM_SRGB}:all=bt709"),
        ("default", "zscale=min=170m:pin=bt709:tin=bt709:t=bt709:p=bt2020:m=bt2020nc,format=yuv420p10le"),
        ("default-0.1", f"{FROM_SRGB}:all=bt2020:format=yuv420p10"),
    ],
    ids=["bt709", "bt2020 on SDR's levels", "bt2020"],
)
def test_pictures_have_their_true_colours(tmp_path, model, filters):
    green = np.full((4, 144, 320, 3), (40, 200, 60), np.uint8)
    reference, distorted = (
        ffmpeg("-i", write_clip(tmp_path / "plain.mp4", frames), "-vf", filters, "-qp", 0, tmp_path / name)
        for frames, name in ((green, "a.mp4"), (add_noise(green, 10), "b.mp4"))
    )
    outputs = [tmp_path / "map.mp4", tmp_path / "map.png"]
    deepvque.heatmap(reference, distorted, model=model, output=outputs, side_by_side=True)
    assert decoded(tmp_path / "map.mp4")[0][1][70, 150] == pytest.approx(green[0, 0, 0], abs=5)
    with av.open(tmp_path / "map.mp4") as overlay, av.open(reference) as source:
        matrix = BT709_MATRIX if model == "default" else next(source.decode(video=0)).colorspace
        assert next(overlay.decode(video=0)).colorspace == matrix
    with Image.open(tmp_path / "map.png") as sheet:
        assert sheet.getpixel((796, 268)) == pytest.approx(green[0, 0, 0], abs=5)
