import json
from fractions import Fraction
from xml.etree import ElementTree

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import deepvque
from deepvque.video import PairedVideos, paired
from deepvque.video.timecode import tagged_timecode, timecode_at
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip

NTSC = 30000 / 1001


def shot(seed, count=20, speed=2, **look):
    return moving_frames(count, 96, 64, seed=seed, speed=speed, **look)


def cuts_of(*parts):
    frames = np.concatenate(parts).astype(np.uint8)
    with PairedVideos(frames, frames, offset=0) as videos:
        list(videos)
        return videos.report.cuts


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Three shots, of which the encode spoils the second. The drop-frame timecode passes a minute in the first."""
    folder, shots = tmp_path_factory.mktemp("scenes"), [shot(seed) for seed in range(3)]
    plain = write_clip(folder / "plain.mp4", np.concatenate(shots), fps=NTSC)
    source = ffmpeg("-i", plain, "-c", "copy", "-timecode", "01:00:59;20", folder / "source.mov")
    noisy = [add_noise(frames, sigma) for frames, sigma in zip(shots, (2, 25, 4), strict=True)]
    return source, write_clip(folder / "encode.mp4", np.concatenate(noisy), fps=NTSC)


@given(lengths=st.lists(st.integers(8, 25), min_size=1, max_size=4), speed=st.sampled_from([0, 1, 2]))
def test_every_cut_is_found_at_its_frame(lengths, speed):
    shots = [shot(seed, length, speed) for seed, length in enumerate(lengths)]
    assert cuts_of(*shots) == tuple(np.cumsum(lengths[:-1]))


def test_fast_motion_and_repeated_frames_neither_cut_nor_hide_a_cut():
    assert cuts_of(shot(0, speed=6), shot(1, speed=6) // 3) == (20,)
    assert cuts_of(shot(0, 8).repeat(3, axis=0), shot(1, 8).repeat(3, axis=0)) == (24,)


@given(gains=st.sampled_from([(40,), (3,), (0, 0), (40,) * 5, (40, 6, 3, 1.5)]), first=st.integers(0, 29))
def test_a_flash_does_not_cut(gains, first):
    frames = shot(0, 30)
    for frame, gain in zip(frames[first:], gains, strict=False):
        frame[:] = np.minimum(frame * float(gain), 255)
    assert cuts_of(frames) == ()


@given(count=st.integers(4, 20), level=st.sampled_from([0, 255]), held=st.sampled_from([0, 15]))
def test_a_fade_does_not_cut(count, level, held):
    light = np.minimum(np.arange(30) / count, 1)[:, None, None, None]
    faded = [level + (shot(seed, 30) - float(level)) * share for seed, share in enumerate((light[::-1], light))]
    assert cuts_of(faded[0], np.full_like(faded[0][:held], level), faded[1]) == ()


def test_a_cut_through_a_white_frame_is_one_cut():
    assert cuts_of(shot(0), np.full_like(shot(0, 1), 255), shot(1)) == (20,)


def test_scenes_cover_the_frames_and_count_on_from_the_files_timecode(clips):
    result = deepvque.score(*clips)
    spans = [(scene.first_frame, scene.last_frame, scene.timecode) for scene in result.scenes]
    assert spans == [(0, 19, "01:00:59;20"), (20, 39, "01:01:00;12"), (40, 59, "01:01:01;02")]
    assert (result.scenes[1].start_time, result.scenes[1].end_time) == pytest.approx((20 / NTSC, 39 / NTSC))
    assert result.worst_scenes()[0] == result.scenes[1]
    later = deepvque.score(*clips, start=10, frames=20).scenes
    assert [(scene.first_frame, scene.timecode) for scene in later] == [(10, "01:01:00;02"), (20, "01:01:00;12")]


@pytest.mark.parametrize("how", [{}, {"pool": "percentile:p=20"}, {"viewing_distance": 5}])
def test_a_scene_scores_as_it_does_alone(clips, how):
    scene = deepvque.score(*clips, **how).scenes[0]
    alone = deepvque.score(*clips, frames=20, **how)
    assert scene.score == pytest.approx(alone.score)
    assert [only.score for only in alone.scenes] == [alone.score]


def test_every_encode_has_the_same_scenes_and_a_freeze_costs_only_its_own(clips, tmp_path):
    frames = np.concatenate([shot(seed) for seed in range(3)])
    slow = write_clip(tmp_path / "slow.mp4", frames[::3, ::2, ::2], fps=NTSC / 3, crf=35)
    frames[43:56] = frames[42]
    frozen = write_clip(tmp_path / "frozen.mp4", frames, fps=NTSC)
    rungs = deepvque.score_ladder(clips[0], [slow, frozen])
    assert [[scene.first_frame for scene in rung.result.scenes] for rung in rungs] == [[0, 20, 40]] * 2
    first, second, third = (scene.score for scene in rungs[1].result.scenes)
    assert first == second == 100 > rungs[1].result.score > third


@pytest.mark.parametrize(
    ("rate", "start", "frames"),
    [
        ("30000/1001", "00:09:58;00", 2000),
        ("60000/1001", "10:58:59;50", 3800),
        ("24000/1001", "00:59:59:00", 1500),
        ("25", "09:59:30:24", 800),
    ],
)
def test_timecodes_are_ffmpegs(tmp_path, rate, start, frames):
    blank = "-f", "lavfi", "-i", f"color=s=16x16:r={rate}", "-frames:v", 1
    whole = ffmpeg(*blank, "-timecode", start, "-c:v", "mpeg4", tmp_path / "a.mov")
    fps = float(Fraction(rate))
    # ffmpeg writes a MOV's timecode as a count of frames, which it spells out again as it reads the file.
    data = bytearray(whole.read_bytes())
    with av.open(whole) as container:
        place = next(container.demux(data=0)).pos
    first = int.from_bytes(data[place : place + 4])
    for frame in (0, 1, 9, 10, 59, 60, 61, frames - 141, frames - 140, frames - 1):
        data[place : place + 4] = (first + frame).to_bytes(4)
        whole.write_bytes(data)
        assert timecode_at(frame / fps, fps, start) == deepvque.score(whole, whole, frames=1).reference.timecode


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.mxf"])
def test_each_container_gives_its_timecode(clips, tmp_path, name):
    tagged = ffmpeg("-i", clips[1], "-frames:v", 2, "-timecode", "10:00:00;00", tmp_path / name)
    assert deepvque.score(tagged, tagged).scenes[0].timecode == "10:00:00;00"


def test_a_missing_or_malformed_timecode_starts_at_zero():
    assert tagged_timecode([{"timecode": "<b>1</b>"}, {"TIMECODE": "00:61:00:00"}, {}]) is None
    assert timecode_at(61, 25, None) == timecode_at(62, 25, "23:59:59:00") == "00:01:01:00"


def test_the_scene_gate_says_where(clips, command):
    result = deepvque.score(*clips)
    limit = (result.scenes[1].score + result.score) / 2
    code, printed, errors = command("score", *clips, "--fail-below", limit, "--fail-scene-below", limit)
    assert (code, errors.count("\n")) == (3, 1)
    assert "the scene at 01:01:00;12, frames 20-39" in errors
    assert f"Worst of 3 scenes  {result.scenes[1].score:.2f} at 01:01:00;12" in printed
    assert command("score", *clips, "--fail-scene-below", result.scenes[1].score)[0] == 0
    assert command("score", *clips, "--fail-scene-above", 50)[0] == 2


def test_the_page_and_the_plot_come_from_the_pass_that_scores(clips, command, monkeypatch, tmp_path):
    opened, read = [], paired.read_frames
    monkeypatch.setattr(paired, "read_frames", lambda *given: opened.append(given[0]) or read(*given))
    files = "--report", tmp_path / "a.html", "--plot", tmp_path / "a.svg"
    code, printed, _ = command("score", *clips, *files, "--json=-", "--metric=psnr_y", "--pool=median")
    assert (code, len(opened)) == (0, 2)
    result = deepvque.heatmap(*clips, output=tmp_path / "b.html", metrics="psnr_y", pool="median").result
    assert json.loads(printed) == json.loads(deepvque.score(*clips, metrics="psnr_y", pool="median").to_json())
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()
    labels = set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert {f"Worst scene: {result.scenes[1].score:.2f} at 01:01:00;12", "psnr_y"} <= labels


def test_a_report_is_of_one_encode_and_spares_the_inputs(clips, command, tmp_path):
    assert command("score", *clips, clips[1], "--report", tmp_path / "a.html")[0] == 2
    (tmp_path / "a.html").symlink_to(clips[1])
    code, _, errors = command("score", *clips, "--report", tmp_path / "a.html")
    assert (code, "it is an input" in errors) == (1, True)
