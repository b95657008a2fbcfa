"""Numbered pictures, as a folder or a pattern."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from deepvque.errors import InputError
from deepvque.video.read.sources import files_behind
from tests.clips import write_clip, write_picture
from tests.video.files import decoded
from tests.video.pairs import one_for_one, read_pair


def written(folder, frames, names):
    return [write_picture(folder / name, frame) for name, frame in zip(names, frames, strict=False)]


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(["%d.png", "%04d.png", "take2_%02d_x4.png", "50%% [a].%d.PNG"]),
    st.sampled_from([0, 1, 7, 96, 9998]),
    st.sampled_from([1, 1, 5]),
)
def test_pictures_come_in_the_order_of_their_numbers(frames, tmp_path_factory, pattern, first, step):
    folder = tmp_path_factory.mktemp("pictures")
    files = written(folder, frames, [pattern % (first + index * step) for index in range(6)])
    for stray in "notes1.txt", "._0001.png", "poster.png":
        (folder / stray).write_text("not a frame")
    for source in folder, folder / pattern:
        read = read_pair(frames[:6], source)
        assert (read.indices, read.errors.max()) == (one_for_one(6), 0)
        assert "distorted: 6 pictures read" in read.conversions
        assert files_behind(source) == files


def test_they_take_their_partners_rate_unless_given_one(frames, tmp_path):
    video = write_clip(tmp_path / "a.mp4", frames[:12], fps=60)
    written(tmp_path, frames[:12], [f"all{index}.png" for index in range(12)])
    written(tmp_path, frames[:12:2], [f"half{index}.png" for index in range(6)])
    assert read_pair(tmp_path / "all%d.png", video).indices == one_for_one(12)
    assert read_pair(video, tmp_path / "half%d.png", fps=30).report.alignment.method == "time"


def test_a_file_with_a_percent_sign_is_that_file(frames, tmp_path):
    written(tmp_path, frames, ["%d.png", "1.png", "2.png"])
    assert len(decoded(tmp_path / "%d.png")) == 1
    assert files_behind(tmp_path / "%d.png") == [tmp_path / "%d.png"]


@pytest.mark.parametrize(
    ("names", "given", "message"),
    [
        ("1.png 2.png 4.png 5.png", "%d.png", "gap between '2.png' and '4.png'"),
        ("1.png 3.png", "", "gap between '1.png' and '3.png'"),
        ("0.png 5.png 10.png 20.png", "", "gap between '10.png' and '20.png'"),
        ("a1.png a2.png b3.png", "", "more than one series"),
        ("1.png 01.png 2.png", "%d.png", "more than one series"),
        ("1.png 2.png 1.jpg 2.jpg", "", "more than one series"),
        ("cam1_1.png cam1_2.png cam2_1.png cam2_2.png", "", "more than one series"),
        ("cat.png dog.png", "", "without numbered pictures"),
        ("1.png 2.png", "%03d.png", "matches no file"),
    ],
)
def test_what_is_not_one_whole_series_is_refused(frames, tmp_path, names, given, message):
    written(tmp_path, frames, names.split())
    with pytest.raises(InputError, match=message):
        decoded(tmp_path / given)


def test_another_size_is_scaled_and_another_shape_refused(frames, tmp_path):
    files = written(tmp_path, frames, [f"{index}.png" for index in range(5)])
    Image.fromarray(frames[3]).resize((48, 32)).save(files[3])
    assert "scaled from 48x32 to 96x64" in read_pair(frames[:5], tmp_path).conversions
    Image.fromarray(frames[3]).resize((48, 64)).save(files[3])
    with pytest.raises(InputError, match="changes shape"):
        read_pair(frames[:5], tmp_path)


@pytest.mark.parametrize("length", [0, 20, 3000])
def test_a_broken_picture_is_named(frames, tmp_path, length):
    files = written(tmp_path, frames, [f"{index}.png" for index in range(5)])
    files[3].write_bytes(files[3].read_bytes()[:length])
    with pytest.raises(InputError, match=r"3\.png"):
        decoded(tmp_path)


def test_a_link_out_of_the_folder_is_refused(frames, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    written(tmp_path, frames, ["outside.png", "frames/1.png"])
    (folder / "2.png").symlink_to(tmp_path / "outside.png")
    with pytest.raises(InputError, match="outside its folder"):
        decoded(folder)
