"""Offsets and slips, found from the pixels."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from deepvque.errors import InputError
from deepvque.video import Alignment
from deepvque.video.align.time import timeline
from deepvque.video.report import Slip
from tests.clips import add_noise, ffmpeg, moving_frames, texture, write_clip
from tests.video.pairs import one_for_one, read_pair


def black(count):
    return np.zeros((count, 64, 96, 3), np.uint8)


def shown_as(frames, *ranges):
    return frames[np.concatenate(ranges).astype(int)]


@given(
    offset=st.integers(-25, 25), lead_in=st.sampled_from(["black", "first frame", "other"]), noise=st.integers(0, 12)
)
def test_an_offset_of_up_to_a_second_is_found(frames, offset, lead_in, noise):
    extra = {"black": black(25), "first frame": frames[[0] * 25], "other": frames[:25, ::-1]}[lead_in]
    distorted = np.concatenate([extra[: max(offset, 0)], frames[max(-offset, 0) : 60]])
    read = read_pair(frames[:60], add_noise(distorted, noise))
    assert read.indices == one_for_one(60, offset)
    assert read.report.alignment == Alignment(offset=offset, offset_found=bool(offset))


@pytest.mark.parametrize(("ours", "theirs"), [(20, 0), (10, 18), (60, 75), (75, 50), (60, 60)])
def test_black_lead_ins_of_any_length(frames, ours, theirs):
    read = read_pair(*(np.concatenate([black(count), frames[:40]]) for count in (ours, theirs)))
    assert read.errors.max() == 0
    assert len(read.indices) == min(ours, theirs) + 40
    assert read.report.alignment == Alignment(offset=theirs - ours, offset_found=ours != theirs)


@pytest.mark.parametrize("offset", [-60, -1, 1, 60])
def test_a_second_at_sixty_frames_in_a_small_hard_encode(tmp_path, offset):
    frames = moving_frames(200, 192, 128, speed=1)
    reference = write_clip(tmp_path / "a.mp4", frames[60:], fps=60)
    distorted = write_clip(tmp_path / "b.mp4", frames[60 - offset :], fps=60, crf=10)
    small = ffmpeg("-i", distorted, "-vf", "scale=96:64", "-crf", 30, tmp_path / "c.mp4")
    assert read_pair(reference, small).indices == one_for_one(140, offset)


def test_a_short_clip_with_an_offset(frames):
    assert read_pair(frames[:8], frames[2:8]).indices == one_for_one(8, -2)


def test_periodic_motion_takes_the_smallest_offset(frames):
    loop = np.tile(frames[:10], (8, 1, 1, 1))
    assert read_pair(loop[3:], add_noise(loop, 3)).report.alignment.offset == 3
    assert read_pair(loop, add_noise(loop[3:], 3)).report.alignment.offset == -3


@pytest.mark.parametrize("offset", [-40, 70])
def test_a_larger_offset_is_refused_with_its_flag(frames, offset):
    distorted = np.concatenate([frames[: max(offset, 0), ::-1], frames[max(-offset, 0) :]])
    with pytest.raises(InputError, match=f"pass --offset {offset} "):
        read_pair(frames, distorted, shortest=True)
    read = read_pair(frames, distorted, offset=offset)
    assert (read.indices, read.report.alignment) == (one_for_one(100, offset), Alignment(offset=offset))


@pytest.mark.parametrize(("length", "copies"), [(26, 1), (70, 1), (1000, 1), (70, 2)])
def test_a_black_lead_in_may_last_longer(frames, tmp_path, length, copies):
    distorted = np.concatenate([black(length), frames]).repeat(copies, axis=0)
    read = read_pair(write_clip(tmp_path / "a.mp4", frames), write_clip(tmp_path / "b.mp4", distorted, fps=25 * copies))
    assert (read.report.alignment.offset, read.report.alignment.slips) == (length, ())
    assert (len(read.indices), read.errors.max()) == (100, 0)


def test_a_given_offset_is_kept_against_the_pixels(frames):
    read = read_pair(frames[:50], frames[3:53], offset=0)
    assert (read.indices, read.report.alignment) == (one_for_one(50), Alignment())
    assert "3 frames ahead of the reference; pass --offset -3" in read.warnings


def test_a_dropped_frame_is_followed(frames):
    read = read_pair(frames, np.delete(frames, 40, axis=0))
    assert read.indices == [(index, index - (index >= 40)) for index in range(100)]
    assert read.report.alignment == Alignment(held=1, slips=(Slip(40, -1),))
    assert read.report.alignment.describe()[0] == "followed 1 slip: -1 at frame 40"


def test_a_doubled_frame_is_followed(frames):
    read = read_pair(frames, shown_as(frames, range(41), range(40, 100)))
    assert (len(read.indices), read.errors.max()) == (100, 0)
    assert (read.report.alignment.skipped, [slip.shift for slip in read.report.alignment.slips]) == (1, [1])


@given(
    offset=st.integers(0, 10),
    slips=st.dictionaries(st.sampled_from([20, 32, 47, 55, 70, 85]), st.sampled_from([-3, -2, -1, 1]), max_size=4),
    noise=st.integers(0, 8),
)
def test_any_slips_after_any_offset_are_followed(frames, offset, slips, noise):
    repeats = np.ones(100, int)
    repeats[:offset] = 0
    for frame, shift in slips.items():
        repeats[frame : frame + abs(shift)] = 2 if shift > 0 else 0
    shown = np.arange(100).repeat(repeats)
    read = read_pair(frames, add_noise(frames[shown], noise))
    assert [(index, shown[other]) for index, other in read.indices] == [
        (index, shown[shown <= index].max()) for index in range(offset, 100)
    ]
    assert [slip.shift for slip in read.report.alignment.slips] == [slips[frame] for frame in sorted(slips)]


def test_a_slip_is_followed_after_a_given_offset(frames):
    read = read_pair(frames, np.delete(frames, 40, axis=0)[5:], offset=-5)
    assert read.report.alignment == Alignment(offset=-5, held=1, slips=(Slip(40, -1),))


def test_a_cut_of_over_a_second_is_refused_with_its_frame(frames):
    with pytest.raises(InputError, match=r"45 frames ahead of the reference from about frame 2[01]"):
        read_pair(frames, shown_as(frames, range(20), range(65, 100)), shortest=True)


@pytest.mark.parametrize("length", [2, 10, 60])
def test_a_stall_is_scored_and_then_followed(frames, length):
    read = read_pair(frames, shown_as(frames, range(20), [19] * length, range(20, 100)))
    assert read.indices == [(index, index + length * (index >= 20)) for index in range(100)]
    assert np.flatnonzero(read.errors[:, 0]).tolist() == [19]
    assert sum(pair.weight for pair in read.pairs if pair.reference_key != pair.index) == pytest.approx(length - 1)
    assert [slip.shift for slip in read.report.alignment.slips] == [length]


@pytest.mark.parametrize(("first", "end"), [(1, 20), (40, 42), (40, 80), (70, 100), (1, 100)])
def test_a_freeze_is_never_aligned_away(frames, first, end):
    read = read_pair(frames, shown_as(frames, range(first), [first - 1] * (end - first), range(end, 100)))
    assert (read.indices, read.report.alignment) == (one_for_one(100), Alignment())
    assert (read.errors[first:end, 0] > 0).all()


def test_a_stray_frame_is_scored_and_named(frames):
    read = read_pair(frames, shown_as(frames, range(30), [31, 30], range(32, 100)))
    assert read.indices == one_for_one(100)
    assert "shows a neighbour's picture at 2 frames (30-31)" in read.warnings


@pytest.mark.parametrize("speed", [0, 0.3, 3])
@pytest.mark.parametrize(
    "filters", ["null", "noise=alls=90:allf=t", "tmix=3", "tmix=6", "hqdn3d=9:9:40:40", "fps=25/3,fps=25", "negate"]
)
def test_an_aligned_pair_stays_put_however_damaged(tmp_path, speed, filters):
    reference = write_clip(tmp_path / "a.mp4", add_noise(moving_frames(60, 96, 64, speed=speed), 2))
    for crf in (15, 51):
        distorted = ffmpeg("-i", reference, "-vf", filters, "-preset", "veryfast", "-crf", crf, tmp_path / "b.mp4")
        assert read_pair(reference, distorted).report.alignment == Alignment()


def test_damage_to_periodic_motion_is_not_traded_for_a_later_period(frames):
    loop = np.tile(frames[:8], (10, 1, 1, 1))
    for damage in (loop[:1], 0, add_noise(loop[:20], 80)):
        distorted = loop.copy()
        distorted[:20] = distorted[40:60] = damage
        assert read_pair(loop, distorted).report.alignment == Alignment()


def test_another_video_is_named_as_unlike(frames):
    read = read_pair(frames[:40], moving_frames(40, 96, 64, seed=5))
    assert read.indices == one_for_one(40)
    assert "hardly resembles the reference" in read.warnings


def test_pictures_that_wait_on_disk_come_back_unchanged(clip, frames, tmp_path, monkeypatch):
    monkeypatch.setattr(timeline, "MEMORY_BYTES", 0)
    read = read_pair(clip, write_clip(tmp_path / "a.mp4", shown_as(frames, range(20, 60), range(61, 100))))
    assert np.flatnonzero(read.errors.max(axis=1)).tolist() == [40]


def quiet_shot(count, seed=0):
    """A still scene in which a patch wanders to and fro, as a talking head does."""
    scene, patch = texture(64, 96), texture(32, 32, 1)
    walk = np.random.default_rng(seed).normal(size=(2, count + 40))
    ways = [np.convolve(axis, np.hanning(15), "same")[20:-20] / 2 for axis in walk]
    video = np.repeat(scene[None], count, 0)
    for frame, way in zip(video, np.transpose(ways), strict=True):
        frame[16:48, 32:64] = ndimage.shift(patch, (*way, 0), order=1, mode="wrap")
    return video.astype(np.uint8)


@given(seed=st.integers(0, 100), offset=st.sampled_from([-90, -47, -12, 9, 47, 90]), noise=st.integers(0, 6))
def test_an_offset_on_a_quiet_shot_is_found_or_named(seed, offset, noise):
    video = quiet_shot(210, seed)
    reference, distorted = video[max(offset, 0) :][:120], add_noise(video[max(-offset, 0) :][:120], noise)
    try:
        assert read_pair(reference, distorted, shortest=True).report.alignment.offset == offset
    except InputError as error:
        assert f"pass --offset {offset} " in str(error)


@given(seed=st.integers(0, 100), length=st.sampled_from([40, 120]))
def test_another_stretch_of_a_quiet_shot_is_refused_unless_its_place_is_given(seed, length):
    video = quiet_shot(2 * length + 20, seed)
    reference, distorted = video[:length], add_noise(video[-length:], 2)
    with pytest.raises(InputError, match="--offset"):
        read_pair(reference, distorted)
    assert "--offset" in read_pair(reference, distorted, offset=0).warnings


@pytest.mark.parametrize("shortest", [True, False])
def test_an_offset_of_half_a_minute_is_named(shortest):
    video = quiet_shot(850)
    for reference, distorted, offset in (video, video[760:], -760), (video[760:], video, 760):
        with pytest.raises(InputError, match=f"pass --offset {offset} "):
            read_pair(reference, distorted, shortest=shortest)


@given(offset=st.integers(1, 25))
def test_the_distorted_video_may_begin_earlier_in_the_same_pan(frames, offset):
    assert read_pair(frames[offset:], frames).indices == [(index, index + offset) for index in range(100 - offset)]


def test_a_scaler_that_stretches_a_pan_is_no_delay(tmp_path):
    source = write_clip(tmp_path / "a.mp4", moving_frames(24, 480, 270))
    encode = ffmpeg("-i", source, "-vf", "scale=160:90:flags=fast_bilinear", "-crf", 30, tmp_path / "b.mp4")
    assert read_pair(source, encode).report.alignment == Alignment()


def test_a_pan_whose_every_detail_is_warped_is_no_other_stretch():
    video = moving_frames(30, 96, 64, speed=0.5)
    rows, columns = np.indices((64, 96)) + np.random.default_rng(0).integers(-4, 5, (2, 64, 96))
    assert read_pair(video, video[:, rows.clip(0, 63), columns.clip(0, 95)]).indices == one_for_one(30)


@pytest.mark.parametrize("seed", [59, 81, 97, 106, 112])
def test_frames_past_the_references_end_are_no_stall(seed):
    video = quiet_shot(210, seed)
    read = read_pair(video[:120], add_noise(video[90:], 2), offset=-90, shortest=True)
    assert (read.indices, read.report.alignment) == (one_for_one(120, -90), Alignment(offset=-90))
