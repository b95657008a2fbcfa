"""Every picture that is shown counts: extra frames, stalls and freezes, each for its time on screen."""

import os
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import deepvque
from deepvque.errors import InputError
from deepvque.video import Alignment
from deepvque.video.align.time import timeline
from deepvque.video.report import Slip
from tests.clips import add_noise, ffmpeg, moving_frames, write_clip
from tests.video.pairs import one_for_one, read_pair

BLACK = np.zeros((1, 64, 96, 3), np.uint8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shown")


def stalled(count, *stalls):
    """The source frame of each distorted frame. A stall is the frame that waits, and for how many frames."""
    repeats = np.ones(count, int)
    for frame, length in stalls:
        repeats[frame - 1] += length
    return np.arange(count).repeat(repeats)


def with_gap(count, frame, seconds):
    return np.arange(count) / 25 + seconds * (np.arange(count) >= frame)


@given(at=st.integers(1, 90), length=st.sampled_from([1, 2, 7, 25, 40, 90]), noise=st.integers(0, 8))
def test_inserted_frames_are_seen_and_the_rest_meet_their_own_source(frames, at, length, noise):
    distorted = np.concatenate([frames[:at], BLACK.repeat(length, 0), frames[at:]])
    read = read_pair(frames, add_noise(distorted, noise))
    assert read.indices == [(index, index + length * (index >= at)) for index in range(100)]
    assert read.report.alignment == Alignment(skipped=length, slips=(Slip(at, length),))
    inserted = [pair for pair in read.pairs if at <= pair.distorted_index < at + length]
    assert sum(pair.weight for pair in inserted) == pytest.approx(length)
    assert {pair.source_index for pair in inserted} == {None}
    assert read.errors[at - 1, 0] > 50


@given(
    waits=st.dictionaries(st.sampled_from([7, 30, 55, 91]), st.sampled_from([2, 9, 30, 48, 260]), min_size=1),
    by_timestamps=st.booleans(),
    crf=st.sampled_from([0, 24]),
)
def test_any_stalls_by_pixels_or_timestamps_say_when_and_for_how_long(frames, clip, folder, waits, by_timestamps, crf):
    shown = stalled(100, *waits.items())
    appears = np.searchsorted(shown, np.arange(100)) / 25
    if by_timestamps:
        distorted = write_clip(folder / "a.mp4", frames, times=appears, crf=crf)
    else:
        distorted = write_clip(folder / "a.mp4", frames[shown], crf=crf)
    read = read_pair(clip, distorted)
    assert read.report.alignment.slips == tuple(Slip(*wait) for wait in sorted(waits.items()))
    assert list(read.report.shown.source_frame) == list(range(100))
    assert read.report.shown.time == pytest.approx(appears)
    assert read.report.shown.duration == pytest.approx(np.bincount(shown) / 25)
    assert sum(pair.weight for pair in read.pairs) == pytest.approx(len(shown))


def test_a_stall_costs_by_its_length_however_it_is_stored(frames, clip, tmp_path):
    scores = []
    for length in (5, 50, 300):
        repeated = write_clip(tmp_path / "a.mp4", frames[stalled(100, (40, length))])
        result = deepvque.score(clip, repeated)
        assert f"for {length} frames ({length / 25:.2f} s) after frame 39" in result.warnings[0]
        assert (result.frames, result.worst.frame) == (100, 39)
        for name in ("b.mkv", "b.ts"):
            paused = write_clip(tmp_path / name, frames, times=with_gap(100, 40, length / 25))
            assert deepvque.score(clip, paused).score == pytest.approx(result.score, abs=0.01)
        scores.append(result.score)
    assert 100 > scores[0] > scores[1] > scores[2]


def test_damage_just_after_a_long_stall_is_seen(frames):
    distorted = frames.copy()
    distorted[70, :32] = 0
    read = read_pair(frames, distorted[stalled(100, (40, 300))])
    assert np.flatnonzero(read.errors[:, 0]).tolist() == [39, 70]


def test_a_stall_with_a_spinner_that_resumes_further_on(frames):
    distorted = frames[np.r_[0:30, [29] * 120, 45:100]].copy()
    for step, frame in enumerate(distorted[30:150]):
        frame[30:33, 40 + step % 12 :][:, :3] = 255
    read = read_pair(frames, distorted)
    assert read.indices[45:] == [(index, index + 105) for index in range(45, 100)]
    assert {pair.source_index for pair in read.pairs if 30 <= pair.distorted_index < 150} == {29}


def test_a_long_wait_on_the_first_picture_is_a_stall(frames):
    read = read_pair(frames, frames[stalled(100, (1, 100))])
    assert read.report.alignment == Alignment(skipped=100, slips=(Slip(1, 100),))


@pytest.mark.parametrize(("rate", "copies"), [(12.5, 0.5), (50, 2)])
def test_a_stall_at_another_rate(frames, clip, tmp_path, rate, copies):
    shown = stalled(100, (41, 100))[(np.arange(round(200 * copies)) / copies).astype(int)]
    read = read_pair(clip, write_clip(tmp_path / "a.mp4", frames[shown], fps=rate))
    assert [slip.shift for slip in read.report.alignment.slips] == [100]
    assert list(read.report.shown.source_frame) == sorted(set(shown))


def test_a_stall_past_the_limit_is_refused(monkeypatch):
    longer = moving_frames(300, 96, 64)
    monkeypatch.setattr(timeline, "LONGEST_STALL_SECONDS", 4)
    with pytest.raises(InputError, match=r"200 frames behind the reference from about frame \d+"):
        read_pair(longer, longer[stalled(300, (40, 200))], shortest=True)


@pytest.mark.parametrize("replaced", [0, 60])
def test_other_footage_may_be_inserted_or_take_the_place_of_the_source(frames, replaced):
    advert = moving_frames(60, 96, 64, seed=7)
    read = read_pair(frames, np.concatenate([frames[:20], advert, frames[20 + replaced :]]))
    assert read.report.alignment.slips == (() if replaced else (Slip(20, 60),))
    assert read.errors[20 + replaced :].max() == 0


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_stall_between_two_pipes_that_one_process_writes(frames, tmp_path):
    source = moving_frames(200, 96, 64)
    videos = source, source[stalled(200, (30, 90))]
    paths = tmp_path / "a.fifo", tmp_path / "b.fifo"
    for path in paths:
        os.mkfifo(path)

    def write():
        with paths[0].open("wb", 0) as one, paths[1].open("wb", 0) as other:
            for index, frame in enumerate(videos[1]):
                other.write(frame.tobytes())
                if index < 200:
                    one.write(videos[0][index].tobytes())

    threading.Thread(target=write, daemon=True).start()
    read = read_pair(*paths, size="96x64", pix_fmt="rgb24")
    assert read.report.alignment.slips == (Slip(30, 90),)


@given(first=st.integers(1, 30), length=st.sampled_from([2, 12, 65]), crf=st.sampled_from([0, 28]))
def test_a_freeze_is_reported_at_its_whole_length(frames, clip, folder, first, length, crf):
    shown = np.r_[0:first, [first - 1] * length, first + length : 100]
    read = read_pair(clip, write_clip(folder / "a.mp4", frames[shown], crf=crf))
    assert (read.indices, read.report.alignment) == (one_for_one(100), Alignment())
    assert f"for {length} frames ({first}-{first + length - 1})" in read.warnings
    assert [pair.source_index for pair in read.pairs] == shown.tolist()
    assert read.report.shown.duration[first - 1] == pytest.approx((length + 1) / 25)


@pytest.mark.parametrize("filters", ["gblur=6", "hqdn3d=20:20:60:60"])
@pytest.mark.parametrize("speed", [0, 2])
def test_blur_and_removed_grain_are_no_freeze(tmp_path, filters, speed):
    reference = write_clip(tmp_path / "a.mp4", add_noise(moving_frames(60, 96, 64, speed=speed), 6))
    assert "freezes" not in read_pair(reference, ffmpeg("-i", reference, "-vf", filters, tmp_path / "b.mp4")).warnings


def test_black_between_the_reference_frames_scores_as_at_the_higher_rate(frames):
    doubled = frames[:20].repeat(2, 0)
    flashing = doubled.copy()
    flashing[1::2] = 0
    result = deepvque.score(frames[:20], flashing, reference_fps=30, distorted_fps=60)
    assert result.score == pytest.approx(deepvque.score(doubled, flashing).score, abs=1)
    assert "hardly resembles the reference in 20 frames" in result.warnings[0]
    assert result.shown["source_frame"].tolist() == [source for index in range(20) for source in (index, -1)]
    assert (result.frames, result.per_frame["frame"].tolist()) == (20, list(range(20)))


def test_doubling_every_frame_changes_no_score(frames):
    noisy = add_noise(frames[:20], 6)
    doubled = deepvque.score(frames[:20], noisy.repeat(2, 0), reference_fps=30, distorted_fps=60)
    assert doubled.score == deepvque.score(frames[:20], noisy, reference_fps=30, distorted_fps=30).score


def test_interpolated_frames_meet_the_source_around_them():
    true, rates = moving_frames(15, 256, 192, speed=1), {"reference_fps": 30, "distorted_fps": 60}
    source, blended, ruined = true[::2], true.copy(), true.copy()
    blended[1::2] = source[:-1] // 2 + source[1:] // 2
    ruined[1::2] = add_noise(true[1::2], 30)
    scores = [deepvque.score(source, one, **rates).score for one in (blended, true, ruined)]
    assert 100 > scores[0] > scores[1] > scores[2] + 10
    assert scores[1] > deepvque.score(source.repeat(2, 0)[:15], true).score + 5


def test_the_last_frames_extras_belong_to_a_range(frames):
    read = read_pair(frames[:20], add_noise(frames[:20].repeat(3, 0), 2), distorted_fps=75, start=5, frames=2, fps=25)
    assert [pair.distorted_index for pair in read.pairs] == list(range(15, 21))


@pytest.mark.parametrize("container", ["mp4", "ts"])
def test_damage_while_the_source_rests_counts_for_its_time(frames, tmp_path, container):
    source = write_clip(tmp_path / f"a.{container}", frames[:50], times=with_gap(50, 15, 12))
    steady = frames[stalled(50, (15, 300))]
    damaged = steady.copy()
    damaged[50:125] = 0, 255, 0
    steady, damaged = write_clip(tmp_path / "b.mp4", steady), write_clip(tmp_path / "c.mp4", damaged)
    assert deepvque.score(source, steady).score == deepvque.score(source, source).score == 100
    assert deepvque.score(source, damaged).score == pytest.approx(deepvque.score(steady, damaged).score, abs=1.5)


@pytest.mark.parametrize("pool", [None, "mean", "percentile:p=50"])
def test_a_damaged_frame_that_rests_in_both_counts_for_its_time(frames, tmp_path, pool):
    damaged = frames[:30].copy()
    damaged[14] = add_noise(damaged[14], 25)
    resting, steady = [], []
    for name, video in (("a", frames[:30]), ("b", damaged)):
        resting.append(write_clip(tmp_path / f"{name}.mp4", video, times=with_gap(30, 15, 3)))
        steady.append(write_clip(tmp_path / f"{name}.mkv", video[stalled(30, (15, 75))]))
    result, expected = (deepvque.score(*pair, pool=pool) for pair in (resting, steady))
    assert result.score == pytest.approx(expected.score, abs=2)
    assert result.pooled["mean"] == pytest.approx(expected.pooled["mean"], abs=2)


@pytest.mark.parametrize("speed", [0, 2])
def test_memory_does_not_grow_with_a_gap_in_the_timestamps(tmp_path, speed):
    video, peaks = moving_frames(40, 64, 64, speed=speed), []
    for seconds in (720, 7200):
        pair = (write_clip(tmp_path / f"{crf}.mkv", video, crf=crf, times=with_gap(40, 20, seconds)) for crf in (0, 30))
        pair = list(pair)
        tracemalloc.start()
        assert read_pair(*pair).indices == one_for_one(40)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < min(1.1 * peaks[0], 30e6)


def test_a_ladder_and_a_heatmap_follow_stalls_and_extra_frames(frames, clip, tmp_path):
    encodes = [
        write_clip(tmp_path / "a.mp4", frames, crf=30),
        write_clip(tmp_path / "b.mp4", frames[stalled(100, (41, 70))], crf=30),
        ffmpeg("-i", clip, "-vf", "framerate=50:scene=100", tmp_path / "c.mp4"),
    ]
    for rung in deepvque.score_ladder(clip, encodes):
        found = deepvque.heatmap(clip, rung.file)
        assert rung.result.score == found.result.score
        assert len(found.frame) == len(found.distortion)


def test_a_black_frame_after_the_last_is_seen(frames):
    read = read_pair(frames[:20], np.concatenate([frames[:20], BLACK]))
    assert np.flatnonzero(read.errors[:, 0]).tolist() == [19]
    assert "left out" not in read.warnings


def test_an_animation_that_holds_its_last_frame_meets_untimed_frames(frames, tmp_path):
    held = frames[stalled(12, (12, 20))]
    first, *rest = map(Image.fromarray, held)
    first.save(path := tmp_path / "a.webp", save_all=True, append_images=rest, duration=40, lossless=True)
    for pair in (path, held), (held, path):
        read = read_pair(*pair)
        assert (sum(pair.weight for pair in read.pairs), read.errors.max(), read.warnings) == (pytest.approx(32), 0, "")


@pytest.mark.parametrize("left", [3, 8, 15])
def test_a_stall_just_before_the_end(frames, clip, tmp_path, left):
    distorted = write_clip(tmp_path / "a.mp4", frames[stalled(100, (100 - left, 75))], crf=30)
    assert read_pair(clip, distorted).report.alignment.slips == (Slip(100 - left, 75),)


def test_a_caption_that_the_reference_alone_gains_is_no_freeze():
    distorted = moving_frames(30, 96, 64, speed=1) // 4
    reference = distorted.copy()
    reference[10:, 50:60, 10:80] = 255
    assert len(read_pair(reference, distorted).report.shown.time) >= 29


def test_a_long_stall_with_a_spinner_keeps_few_thumbnails(frames, monkeypatch):
    distorted = frames[stalled(60, (30, 1000))]
    for step, frame in enumerate(distorted[30:1030]):
        frame[30:33, 40 + step % 12 :][:, :3] = 255
    kept, take_out = [], timeline.Timeline.take_out_stall

    def count_and_take_out(self, *stall):
        kept.append(len({id(frame.thumbnail) for frame in self.frames}))
        take_out(self, *stall)

    monkeypatch.setattr(timeline.Timeline, "take_out_stall", count_and_take_out)
    assert read_pair(frames[:60], distorted).report.alignment.slips == (Slip(30, 1000),)
    assert kept[0] < 400


@pytest.mark.parametrize("kind", ["still to its end", "before the last frame", "on the last frame"])
def test_a_stall_that_too_little_motion_follows_is_placed_at_the_end(frames, kind):
    source = frames[np.arange(60).clip(0, 29)] if kind == "still to its end" else frames[:60]
    frame = {"still to its end": 45, "before the last frame": 59, "on the last frame": 60}[kind]
    read = read_pair(source, add_noise(source, 1)[stalled(60, (frame, 30))], fps=25)
    (slip,) = read.report.alignment.slips
    assert (slip.frame, slip.shift) == (59, 30)
    assert sum(pair.weight for pair in read.pairs) == pytest.approx(90)
    assert "stalls or shows inserted pictures for 30 frames (1.20 s)" in read.warnings


@pytest.mark.parametrize("speed", [0.1, 2, 20])
@pytest.mark.parametrize("more", [8, 40])
def test_more_of_the_shot_or_black_at_the_end_is_no_stall(speed, more):
    video = moving_frames(40 + more, 96, 64, speed=speed)
    for longer in add_noise(video, 2), np.concatenate([video[:40], BLACK.repeat(more, axis=0)]):
        with pytest.raises(InputError, match="the lengths differ"):
            read_pair(video[:40], longer, fps=25)
