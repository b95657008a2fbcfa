import re
from xml.etree import ElementTree

import deepvque
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip

NAME = "<b>R&amp;D"


def test_the_ladders_page_says_all_that_the_terminal_does(tmp_path, command, open_page):
    source = write_clip(tmp_path / "source.mp4", moving_frames(6, 192, 128))
    encodes = []
    for codec, flag, levels in ((NAME, "-crf", (18, 27, 36)), ("mpeg4", "-q:v", (2, 6, 16))):
        for level in levels:
            (tmp_path / f"{codec}{level}").mkdir()
            encoder = "libx264" if codec == NAME else codec
            encodes.append(ffmpeg("-i", source, "-c:v", encoder, flag, level, tmp_path / f"{codec}{level}/out.mp4"))
    broken = tmp_path / "broken.mp4"
    broken.write_text("no video")
    arguments = source, *encodes, broken, "--metric", "psnr_y", "--plot", tmp_path / "ladder.html"
    code, output, errors = command("score", *arguments)
    assert code == 1
    page = open_page(tmp_path / "ladder.html", width=360)
    rows = [row.split("\t") for row in page.locator("#encodes tr").all_inner_texts()]
    printed = [re.split(" {2,}", line) for line in output.splitlines()]
    assert [list(filter(None, map(str.strip, row[1:]))) for row in rows] == [line[1:] for line in printed[:8]]
    assert rows[1][0].strip() == f"1. {NAME}18/out.mp4"
    assert page.inner_text("#bd-rates tbody").split() == output.partition("same quality\n")[2].split()
    assert "1 of 7 encodes could not be scored" in page.inner_text("#problems")
    assert page.locator("#problems p").last.inner_text() in errors
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.select_option("#metric", "psnr_y")
    assert page.text_content(".ytitle") == "psnr_y"
    page.press("#chart", "Home")
    assert page.inner_text("#tip").startswith(f"3. {NAME}36/out.mp4\nSize: 192x128")


def test_long_and_equal_names_stand_beside_a_ladders_picture(tmp_path):
    frames = moving_frames(4, 96, 64)
    paths = [tmp_path / f"{'very_long_' * 15}{crf}" / "out.mp4" for crf in (20, 30)]
    for path, crf in zip(paths, (20, 30), strict=True):
        path.parent.mkdir()
        write_clip(path, frames, crf=crf)
    rungs = deepvque.score_ladder(write_clip(tmp_path / "source.mp4", frames), [*paths, tmp_path / "gone.mp4"])
    deepvque.plot(deepvque.compare(rungs), tmp_path / "ladder.svg")
    picture = ElementTree.parse(tmp_path / "ladder.svg").getroot()
    text = "".join("".join(picture.itertext()).split())
    assert all(f"{path.parent.name}/out.mp4" in text for path in paths)
    assert "gone.mp4(failed)" in text
    assert float(picture.find(".//{*}clipPath/{*}rect").get("width")) > 400  # the plot, in points


def test_one_results_page_charts_each_metric_over_time(tmp_path, open_page):
    clean = moving_frames(6, 96, 64)
    result = deepvque.score(clean, add_noise(clean, 5), metrics="psnr_y")
    deepvque.plot(result, tmp_path / "one.html")
    page = open_page(tmp_path / "one.html")
    for chart, value in zip(page.locator(".chart").all(), ("score", "psnr_y"), strict=True):
        chart.press("End")
        assert abs(float(page.inner_text("#tip").split()[0]) - result.per_frame[value][-1]) < 0.06
