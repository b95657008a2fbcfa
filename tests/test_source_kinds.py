"""Numbered pictures, playlists, raw suffixes and container crops, through whole commands."""

import csv
import shutil

import pytest

import deepvque
from deepvque.errors import InputError
from deepvque.jobs.runner import Pair
from deepvque.training.datasets import load_dataset
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip, write_picture
from tests.video.files import clean_aperture, with_box

FRAMES = moving_frames(8, 96, 64)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The same frames as a clip, as numbered pictures and as HLS."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "frames").mkdir()
    for index, frame in enumerate(FRAMES):
        write_picture(tmp_path / "frames" / f"{index}.png", frame)
    for name, frames in ("a", FRAMES), ("noisy", add_noise(FRAMES, 20)):
        clip = write_clip(tmp_path / f"{name}.mp4", frames, options={"g": "4"})
        ffmpeg("-i", clip, "-c", "copy", "-hls_time", 0.1, "-hls_playlist_type", "vod", f"{name}.m3u8")
    rows = "a.mp4,frames,1", "a.mp4,frames/%d.png,2", "a.mp4,a.m3u8,3"
    (tmp_path / "pairs.csv").write_text("\n".join(["reference,distorted,mos", *rows]))
    return tmp_path


def test_kept_scores_notice_a_changed_picture_or_segment(folder, command):
    def scores_and_entries():
        assert command("batch", "pairs.csv", "-o", "out.csv", "--threads", "1")[0] == 0
        scores = [float(row["score"]) for row in csv.DictReader((folder / "out.csv").read_text().splitlines())]
        return scores, {Pair(item.reference, item.distorted, {}).identity for item in load_dataset("pairs.csv").items}

    before, old_entries = scores_and_entries()
    write_picture(folder / "frames" / "5.png", add_noise(FRAMES[5], 20))
    shutil.copy("noisy1.ts", "a1.ts")
    after, new_entries = scores_and_entries()
    assert [new < old for old, new in zip(before, after, strict=True)] == [True] * 3
    assert not old_entries & new_entries


@pytest.mark.parametrize(
    ("source", "file"), [("frames", "frames/3.png"), ("frames/%d.png", "frames/3.png"), ("a.m3u8", "a1.ts")]
)
def test_no_output_replaces_a_picture_or_segment(folder, command, source, file):
    for arguments in ("score", "a.mp4", source, "--json"), ("heatmap", "a.mp4", source, "-o"):
        status, _, errors = command(*arguments, file)
        assert (status, "it is an input" in errors) == (1, True)


def test_a_shared_pix_fmt_is_for_the_raw_file_whose_suffix_says_nothing(folder):
    ffmpeg("-i", "a.mp4", "a.yuv")
    ffmpeg("-i", "a.mp4", "-pix_fmt", "nv12", "-f", "rawvideo", "a.nv12")
    assert deepvque.score("a.yuv", "a.nv12", size="96x64", pix_fmt="yuv420p").score == 100


@pytest.mark.parametrize(("aperture", "degrees"), [((84, 56), 0), ((84, 56, -4, 2), 90), ((56, 56, 10, 0), 180)])
def test_an_encode_may_obey_or_ignore_the_container_crop(folder, aperture, degrees):
    whole = ffmpeg("-display_rotation", degrees, "-i", "a.mp4", "-c", "copy", folder / "whole.mov")
    master = with_box(whole, clean_aperture(*aperture))
    assert deepvque.score(master, whole).score == 100
    assert deepvque.score(master, whole, crop="32:32:8:8").score == 100
    for source, is_ignored in (whole, True), (master, False):
        encode = ffmpeg("-i", source, "-vf", "scale=trunc(iw*8/7/2)*2:trunc(ih*8/7/2)*2", "encode.mp4")
        assert any("cropped alike" in line for line in deepvque.score(master, encode).conversions) == is_ignored


def test_where_the_pixels_cannot_tell_the_user_is_asked(folder):
    black = write_clip(folder / "black.mov", 0 * FRAMES)
    with pytest.raises(InputError, match="--crop-distorted 84:56:6:4 if it ignored the crop"):
        deepvque.score(with_box(black, clean_aperture(84, 56)), black)
