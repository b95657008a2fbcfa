import base64
import io
import re

import numpy as np
from PIL import Image

import deepvque
from tests.clips import add_noise, moving_frames, write_clip, write_picture


def test_a_result_shows_its_score_and_its_dip_and_keeps_names_as_text(tmp_path):
    frames = moving_frames(21, 48, 64)
    damaged = frames.copy()
    damaged[10] = add_noise(frames[10], 30)
    result = deepvque.score(frames, write_clip(tmp_path / "<b>&.mp4", damaged, crf=5))
    html = result._repr_html_()
    assert (f"{result.score:.2f}" in html, "&lt;b&gt;&amp;.mp4" in html, "<b>" in html) == (True, True, False)
    points = np.array(re.findall(r"([\d.]+),([\d.]+)", re.search(r'points="(.*?)"', html)[1]), float)
    assert points[points[:, 1].argmax(), 0] == 240


def test_a_heatmap_shows_where_and_a_picture_has_no_time(tmp_path):
    (frame,) = moving_frames(1, 192, 256)
    damaged = frame.copy()
    damaged[-48:, :48] = add_noise(frame[-48:, :48], 40)
    html = deepvque.heatmap(frame, write_picture(tmp_path / "a.png", damaged))._repr_html_()
    shown = np.asarray(Image.open(io.BytesIO(base64.b64decode(re.search(r'base64,(.*?)"', html)[1]))).convert("L"))
    row, column = np.unravel_index(shown.argmax(), shown.shape) / np.array(shown.shape)
    assert (row > 0.6, column < 0.3, "Region 1" in html, "<svg" in html) == (True, True, True, False)
