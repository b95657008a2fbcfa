"""Rates, gaps, lengths and ranges."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepvque.errors import InputError
from deepvque.video import Alignment, PairedVideos, read_pictures
from tests.clips import ffmpeg, moving_frames, write_clip
from tests.video.pairs import one_for_one, read_pair

RATES = st.sampled_from([10, 15, Fraction(24000, 1001), 25, Fraction(30000, 1001), 50, 60])
CONTAINERS = st.sampled_from(["mp4", "mkv", "ts"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("timing")


def test_a_lower_rate_holds_each_frame(frames, tmp_path):
    read = read_pair(
        write_clip(tmp_path / "a.mp4", frames, fps=60), write_clip(tmp_path / "b.mp4", frames[::2], fps=30)
    )
    assert read.indices == [(index, index // 2) for index in range(100)]
    assert read.report.alignment == Alignment("time", held=50)
    assert read.report.alignment.describe() == ["paired by time: 50 frames held, 0 extra"]


def test_a_higher_rate_has_extra_frames(frames, tmp_path):
    read = read_pair(
        write_clip(tmp_path / "a.mp4", frames[::2], fps=30), write_clip(tmp_path / "b.mp4", frames, fps=60)
    )
    assert read.indices == [(index, 2 * index) for index in range(50)]
    assert read.report.alignment == Alignment("time", skipped=50)
    assert [pair.distorted_index for pair in read.pairs] == list(range(100))


@pytest.mark.parametrize("arguments", ["-r 30", "-vf fps=30", "-r 60", "-vf fps=50", "-r 30000/1001", "-r 26"])
def test_a_lossless_rate_increase_by_ffmpeg_is_identical(clip, tmp_path, arguments):
    read = read_pair(clip, ffmpeg("-i", clip, *arguments.split(), "-qp", 0, tmp_path / "a.mkv"))
    assert (len(read.indices), read.errors.max()) == (100, 0)


@pytest.mark.parametrize("arguments", ["-r 20", "-vf fps=20", "-r 10", "-vf fps=10", "-r 24", "-vf fps=24"])
def test_a_rate_decrease_by_ffmpeg_meets_most_of_its_frames(clip, tmp_path, arguments):
    read = read_pair(clip, ffmpeg("-i", clip, *arguments.split(), "-qp", 0, tmp_path / "a.mkv"))
    assert read.report.alignment.method == "time"
    # `-r` shows some frames over half an interval late, and those are scored as shown.
    assert (read.errors.max(axis=1) == 0).sum() >= 0.85 * 4 * int(arguments[-2:])


@given(rate=RATES, other_rate=RATES, offset=st.integers(-10, 10), container=CONTAINERS)
def test_any_two_rates_and_offset_meet_every_frame(frames, folder, rate, other_rate, offset, container):
    """The distorted video shows, at each of its ticks, the nearest reference frame."""
    first, count = 10, 90
    ticks = np.arange(round((count + offset) * other_rate / rate))
    shown = np.minimum(np.floor(ticks * float(rate / other_rate) + 0.499).astype(int) - offset, count - 1)
    reference = write_clip(folder / "a.mp4", frames[first:], fps=rate)
    read = read_pair(reference, write_clip(folder / f"b.{container}", frames[first + shown], fps=other_rate))
    met = {index for index, other in read.indices if shown[other] == index}
    assert met == {index for index in shown if index >= 0}
    assert abs(read.report.alignment.offset - offset) <= 0.51 * rate / other_rate


@given(rate=RATES, dropped=st.sets(st.integers(1, 58), max_size=20), container=CONTAINERS, start=st.floats(0, 5))
def test_dropped_frames_leave_the_last_picture_on_screen(frames, folder, rate, dropped, container, start):
    kept = np.array(sorted(set(range(60)) - dropped))
    reference = write_clip(folder / "a.mp4", frames[:60], fps=rate)
    distorted = write_clip(folder / f"b.{container}", frames[kept], fps=rate, times=start + kept / float(rate))
    read = read_pair(reference, distorted)
    assert read.indices == [(index, np.searchsorted(kept, index, "right") - 1) for index in range(60)]
    assert (read.report.alignment.held, read.report.alignment.skipped) == (len(dropped), 0)


@given(seed=st.integers(0, 1000), grid=st.sampled_from([30, 50, 1000]), fills=st.booleans())
def test_a_variable_rate_survives_rounding_to_any_grid(frames, folder, seed, grid, fills):
    times = np.cumsum(np.random.default_rng(seed).uniform(0.035, 0.12, 40))
    reference = write_clip(folder / "a.mp4", frames[:40], times=times)
    ticks = np.rint(times * grid).astype(int)
    if fills and grid < 1000:
        copy = write_clip(folder / "b.mkv", frames[:40].repeat(np.diff(ticks, append=ticks[-1] + 1), 0), fps=grid)
    else:
        copy = write_clip(folder / "b.mkv", frames[:40], times=ticks / grid)
    read = read_pair(reference, copy)
    assert (len(read.indices), read.errors.max()) == (40, 0)


@pytest.mark.parametrize(("rate", "label"), [(Fraction(24000, 1001), 23.81), (25, 24), (60, 25), (25, 30)])
def test_a_mislabelled_rate_pairs_by_order(frames, tmp_path, rate, label):
    reference = write_clip(tmp_path / "a.mp4", frames, fps=rate)
    read = read_pair(reference, write_clip(tmp_path / "b.mp4", frames, fps=label, crf=30))
    assert (read.indices, read.report.alignment) == (one_for_one(100), Alignment())
    assert ("paired by order" in read.warnings) == (label != 23.81)


def test_a_recorders_late_first_stamp_and_fast_clock_do_not_add_up(frames, clip, tmp_path):
    times = np.maximum(np.arange(100) * 0.0396 - 0.008, 0)
    read = read_pair(clip, write_clip(tmp_path / "a.mp4", frames, crf=35, times=times))
    assert (read.indices, read.report.alignment) == (one_for_one(100), Alignment())


def test_rates_can_be_given(frames, clip):
    halves = [(index, index // 2) for index in range(100)]
    assert read_pair(clip, frames[::2], fps="25/2").indices == halves
    assert read_pair(frames, frames[::2], reference_fps=60, distorted_fps=30).indices == halves
    assert read_pair(clip, clip, distorted_fps=50, pair_by="order").indices == one_for_one(100)


def test_joined_transport_streams_restart_their_clock(frames, clip, tmp_path):
    parts = (write_clip(tmp_path / "part.ts", part).read_bytes() for part in (frames[:50], frames[50:]))
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    assert read_pair(clip, tmp_path / "joined.ts").indices == one_for_one(100)


def test_a_long_pause_in_the_reference(frames, tmp_path):
    times = np.arange(20) / 25 + 12 * (np.arange(20) >= 10)
    reference = write_clip(tmp_path / "a.mp4", frames[:20], times=times)
    read = read_pair(reference, ffmpeg("-i", reference, "-vf", "fps=25", tmp_path / "b.y4m"))
    assert (len(read.indices), read.errors.max(), read.report.alignment.skipped) == (20, 0, 300)


def test_unequal_lengths_are_refused_and_never_padded(frames):
    for reference, distorted in ((frames, frames[:98]), (frames[:98], frames)):
        lengths = rf"{len(reference)} frames \(.* s\) and .* {len(distorted)} frames"
        with pytest.raises(InputError, match=f"{lengths}.*--shortest"):
            read_pair(reference, distorted)
        assert read_pair(reference, distorted, shortest=True).indices == one_for_one(98)


def test_one_frame_more_is_left_out_and_named(frames):
    for pair in ((frames, frames[:99]), (frames[:99], frames)):
        read = read_pair(*pair)
        assert read.indices == one_for_one(99)
        assert "one more frame" in read.warnings


def test_a_video_played_twice_is_twice_as_long(frames):
    with pytest.raises(InputError, match="lengths differ"):
        read_pair(frames[:30], np.concatenate([frames[:30]] * 2))


def test_start_and_frames_are_exact(frames, clip):
    assert read_pair(clip, frames[:60], start=40, frames=7).indices == [(index, index) for index in range(40, 47)]
    assert read_pair(clip, frames[5:], start=40, frames=2).indices == [(40, 35), (41, 36)]
    assert len(read_pair(clip, clip, start=95, frames=10, shortest=True).indices) == 5
    assert len(list(read_pictures(clip, start=90, frames=4))) == 4
    with PairedVideos(clip, clip, start=50) as pairs:
        assert next(iter(pairs)).seconds == 2
        assert pairs.expected_frames == 50
    for options, message in [
        ({"start": 100}, "past the end"),
        ({"start": 95, "frames": 10}, "has 5 to compare"),
        ({"start": 2, "offset": -5}, "use --start 5"),
        ({"offset": 200, "shortest": True}, "check --offset"),
    ]:
        with pytest.raises(InputError, match=message):
            read_pair(clip, clip, **options)


def test_a_picture_is_a_static_video():
    still = moving_frames(5, 96, 64, speed=0)
    assert read_pair(still[0], still[0]).report.alignment == Alignment()
    read = read_pair(still[0], still)
    assert (read.indices, read.report.alignment.method) == (one_for_one(5), "picture")
    assert read_pair(still, still[0]).indices == [(index, 0) for index in range(5)]
    with pytest.raises(InputError, match="lengths differ"):
        read_pair(still, still[:1])


def test_an_assumed_rate_is_named_when_the_pair_does_not_line_up(frames, tmp_path):
    halved = write_clip(tmp_path / "a.mp4", frames[:40:2], fps=12.5)
    with pytest.raises(InputError, match=r"12\.5 fps was assumed, which --fps changes"):
        read_pair(frames[:40], halved)
    assert "--fps" in read_pair(frames[:40], halved, shortest=True).warnings
    assert not read_pair(frames[:40], halved, fps=25).warnings


def test_an_offset_at_another_rate_is_described_in_reference_frames():
    assert "behind by 3 frames of the reference" in Alignment("time", 3, held=9).describe()[0]


def test_rounding_of_the_second_stamp_is_not_taken_for_a_late_first_one(frames, tmp_path):
    ticks = np.arange(20)
    errors = np.zeros(20)
    errors[[1, 12]] = 0.24, -0.49
    reference = write_clip(tmp_path / "a.mp4", frames[:20], times=(ticks + errors) / 25)
    read = read_pair(reference, write_clip(tmp_path / "b.mp4", frames[:20]), pair_by="time")
    assert read.indices == one_for_one(20)
