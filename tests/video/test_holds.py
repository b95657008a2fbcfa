"""Streaming sessions: stalls beside very poor pictures and beside each other, coded again as a whole."""

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deepvque.errors import InputError
from deepvque.video.report import Slip
from tests.clips import ffmpeg, moving_frames, write_clip
from tests.video.pairs import read_pair
from tests.video.test_alignment import quiet_shot

CHUNK_FRAMES = 40
WIDTH, HEIGHT = 128, 72


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sessions")


@pytest.fixture(scope="module")
def rungs(folder):
    """A slow shot that cuts to a fast one, and a very poor encode of that."""
    source = np.concatenate([moving_frames(80, WIDTH, HEIGHT, 1, 0.5), moving_frames(40, WIDTH, HEIGHT, 2, 3)])
    return np.array([source, poor_copy(write_clip(folder / "source.mp4", source))])


def poor_copy(path):
    poor = ffmpeg("-i", path, "-vf", "scale=48:28", "-crf", 34, "-g", CHUNK_FRAMES, "-threads", 1, f"{path}-poor.mp4")
    with av.open(poor) as container:
        return np.array([frame.reformat(WIDTH, HEIGHT, "rgb24").to_ndarray() for frame in container.decode(video=0)])


def waiting(picture, count, look):
    frames = picture[None].repeat(count, axis=0) // (2 if look == "dimmed" else 1)
    if look != "held":
        for step, frame in enumerate(frames):
            frame[34:37, 58 + step % 10 :][:, :3] = 255
    return frames


def session(rungs, chunk_rungs, stalls, look):
    """`stalls` has the frames of each, by the source frame that it comes before."""
    played = rungs[np.repeat(chunk_rungs, CHUNK_FRAMES), np.arange(rungs.shape[1])]
    parts = []
    for index, picture in enumerate(played):
        parts += [waiting(played[max(index - 1, 0)], stalls.get(index, 0), look), picture[None]]
    return np.concatenate(parts)


@settings(max_examples=12)
@given(
    chunk_rungs=st.lists(st.integers(0, 1), min_size=3, max_size=3),
    stalls=st.dictionaries(st.sampled_from([0, 25, 40, 80, 92]), st.sampled_from([15, 25, 40]), min_size=2),
    look=st.sampled_from(["held", "spinner", "dimmed"]),
)
def test_each_stall_has_its_place_and_its_length(rungs, folder, chunk_rungs, stalls, look):
    distorted = write_clip(folder / "session.mp4", session(rungs, chunk_rungs, stalls, look), crf=22)
    alignment = read_pair(folder / "source.mp4", distorted).report.alignment
    found = [Slip(0, alignment.offset)] * bool(alignment.offset) + list(alignment.slips)
    assert [slip.shift for slip in found] == pytest.approx([stalls[frame] for frame in sorted(stalls)], abs=1)
    assert [slip.frame for slip in found] == pytest.approx(sorted(stalls), abs=4)


def test_a_long_stall_in_a_very_poor_encode_has_its_place_though_the_source_soon_rests(rungs, folder):
    source = rungs[0][np.r_[0:30, [29] * 40, 30:80]]
    path = write_clip(folder / "resting.mp4", source)
    shown = session(poor_copy(path)[None], [0, 0, 0], {25: 300}, "spinner")
    (slip,) = read_pair(path, write_clip(folder / "long.mp4", shown, crf=22)).report.alignment.slips
    assert (slip.frame, slip.shift) == (pytest.approx(25, abs=4), 300)


@pytest.mark.parametrize(("frame", "count"), [(12, 18), (40, 18), (40, 50)])
def test_a_gap_in_the_timestamps_of_a_very_poor_encode_is_a_stall_just_there(rungs, folder, frame, count):
    numbers = np.arange(rungs.shape[1])
    distorted = write_clip(folder / "gap.mp4", rungs[1], times=(numbers + count * (numbers >= frame)) / 25)
    alignment = read_pair(folder / "source.mp4", distorted).report.alignment
    assert (alignment.offset, alignment.slips) == (0, (Slip(frame, count),))


def test_a_long_gap_in_a_transport_stream_is_a_stall_wherever_it_falls(rungs, folder):
    numbers = np.arange(60)
    source = write_clip(folder / "short.mp4", rungs[0][60:])
    for frame in range(24, 32):
        distorted = write_clip(folder / "gap.ts", rungs[0][60:], times=(numbers + 300 * (numbers >= frame)) / 25)
        assert read_pair(source, distorted).report.alignment.slips == (Slip(frame, 300),)


def test_an_opening_wait_that_fades_is_found_at_another_rate(rungs, folder):
    fading = rungs[0][:1] * np.linspace(1, -3, 75).clip(0.4)[:, None, None, None]
    shown = np.concatenate([fading.astype(np.uint8), rungs[0]])
    distorted = write_clip(folder / "capture.mp4", shown[np.arange(234) * 5 // 6], fps=30, crf=20)
    alignment = read_pair(folder / "source.mp4", distorted).report.alignment
    assert alignment.offset + sum(slip.shift for slip in alignment.slips) == pytest.approx(75, abs=1)


def test_a_few_frames_are_left_out_after_a_stall_and_refused_without_one(rungs):
    source = rungs[0][60:]
    read = read_pair(source, source[np.r_[0:20, [19] * 20, 20:57]], fps=25)
    assert (len(read.indices), read.report.alignment.slips) == (57, (Slip(20, 20),))
    assert "has 0.12 s more after alignment" in read.warnings
    with pytest.raises(InputError, match="lengths differ"):
        read_pair(source, source[:57], fps=25)


def test_a_freeze_in_a_very_poor_encode_is_no_stall(rungs, folder):
    shown = rungs[1][np.r_[0:30, [29] * 30, 60:120]]
    alignment = read_pair(folder / "source.mp4", write_clip(folder / "frozen.mp4", shown, crf=22)).report.alignment
    assert (alignment.offset, alignment.slips) == (0, ())


@pytest.mark.parametrize("frame", [0, 30])
def test_a_stall_does_not_excuse_another_video_or_another_stretch(frame):
    shot = quiet_shot(200)
    for other in moving_frames(80, 96, 64, seed=5), shot[120:]:
        with pytest.raises(InputError):
            read_pair(shot[:80], other[np.sort(np.r_[0:80, [frame] * 40])], fps=25)


def test_frames_that_are_dropped_between_two_stalls_are_followed(rungs):
    shown = np.r_[0:20, [19] * 20, 20:35, 41:60, [59] * 30, 60:120]
    slips = read_pair(rungs[0], rungs[0][shown], fps=25).report.alignment.slips
    assert [slip.shift for slip in slips] == [20, -6, 30]
