"""--start gives just what reading from the first frame gives, and seeks wherever that is sure."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest

import deepvque
from deepvque.errors import InputError
from deepvque.video import paired, read_pictures
from tests.clips import ffmpeg, moving_frames, write_clip
from tests.video.pairs import checksum, pairs_and_report
from tests.video.test_damage import rewritten, scrambled

LENGTH = 330
X264 = "-c:v libx264 -preset veryfast -g 40"
X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none:keyint=40"
OPEN_GOP = f"{X264} -x264-params open-gop=1:b-adapt=0"
RAW = {"size": "96x64", "fps": 25}


@pytest.fixture(scope="module")
def long_frames():
    return moving_frames(LENGTH, 96, 64)


@pytest.fixture(scope="module")
def source(long_frames, tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("seeking") / "source.mp4", long_frames, crf=10, options={"g": "50"})


@pytest.fixture
def entered(monkeypatch):
    """The frame at which each decoder begins."""
    numbers, read = [], paired.read_frames

    def recorded(source, header, settings, threads, place=None):
        numbers.append(place.number if place else 0)
        return read(source, header, settings, threads, place)

    monkeypatch.setattr(paired, "read_frames", recorded)
    return numbers


@pytest.fixture
def seeks(entered, monkeypatch):
    """Checks a range against reading from the first frame, and says whether it was sought."""

    def check(reference, distorted, **options):
        with monkeypatch.context() as patch:
            patch.setattr(paired, "RUN_IN_FRAMES", (10**6,))
            expected = pairs_and_report(reference, distorted, **options)
        assert not any(entered)
        assert pairs_and_report(reference, distorted, **options) == expected
        was_sought = entered[-1] > 0
        entered.clear()
        return was_sought

    return check


def ranges(seed):
    """One that stops early on one thread, and one to the end on many."""
    first, second = np.random.default_rng(seed).integers(170, 290, 2).tolist()
    return {"start": first, "frames": 20}, {"start": second, "threads": 8}


FORMATS = [
    *((f"a.{suffix}", X264) for suffix in ("mp4", "mkv", "ts", "flv", "nut")),
    *((f"a.{suffix}", OPEN_GOP) for suffix in ("mp4", "mkv", "ts")),
    *((f"a.{suffix}", X265) for suffix in ("mp4", "mkv", "ts")),
    ("a.mp4", f"{X264} -movflags frag_keyframe+empty_moov"),
    ("a.mp4", f"{X264} -output_ts_offset 3 -video_track_timescale 600"),
    ("a.mp4", "-preset veryfast -g 1000"),
    ("a.webm", "-deadline realtime -g 40"),
    ("a.mkv", "-c:v libaom-av1 -usage realtime -cpu-used 8 -g 40"),
    ("a.ts", "-c:v mpeg2video -bf 2 -q:v 3"),
    ("a.mxf", "-c:v mpeg2video -bf 2 -q:v 3"),
    ("a.ivf", "-c:v libvpx-vp9 -deadline realtime -g 40"),
    ("a.mov", "-c:v prores"),
    ("a.mkv", "-c:v ffv1"),
    ("a.y4m", ""),
    ("a.yuv", ""),
    ("a.nv12", "-f rawvideo -pix_fmt nv12"),
    ("%03d.png", ""),
]


@pytest.mark.parametrize(("seed", "name", "arguments"), [(seed, *each) for seed, each in enumerate(FORMATS)])
def test_each_format_is_sought(source, tmp_path, seeks, entered, seed, name, arguments):
    path = ffmpeg("-i", source, *arguments.split(), tmp_path / name)
    options = RAW if path.suffix in (".yuv", ".nv12") else {}
    first, second = ranges(seed)
    assert seeks(source, path, **first, **options)
    assert seeks(path, source, **second, **options)
    expected = list(map(checksum, islice(read_pictures(path, **options), first["start"], first["start"] + 20)))
    assert list(map(checksum, read_pictures(path, **first, **options))) == expected
    assert entered[-1] == first["start"]


TIMINGS = [
    ("trim=start_frame=7,setpts=PTS-STARTPTS", {}),
    ("trim=start_frame=7,setpts=PTS-STARTPTS", {"offset": -7}),
    ("tpad=start=9", {}),
    ("tpad=start=45", {}),
    ("fps=12.5", {}),
    ("fps=15", {}),
    ("fps=30", {}),
    ("fps=50", {}),
    ("fps=15,trim=start_frame=4,setpts=PTS-STARTPTS", {}),
    ("settb=1/24800,setpts=N*1000", {}),  # 24.8 fps drifts by over two frames
    ("settb=1/30,setpts=N", {"pair_by": "order"}),
    ("null", {"distorted_fps": 25}),
    ("select='not(between(n,60,63)+eq(n,100))'", {}),
    ("scale=48:32", {}),
    ("crop=92:60:4:0", {}),
]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize(("seed", "filters", "options"), [(seed, *each) for seed, each in enumerate(TIMINGS)])
def test_offsets_rates_and_framing_carry_over(source, tmp_path, seeks, suffix, seed, filters, options):
    timing = "-fps_mode", "passthrough", "-enc_time_base", "filter"
    path = ffmpeg("-i", source, "-vf", filters, *timing, *X264.split(), tmp_path / f"a.{suffix}")
    for chosen in ranges(seed):
        assert seeks(source, path, **chosen, **options)


def test_an_edit_list_hides_frames_from_the_count(source, tmp_path, seeks):
    cut = ffmpeg("-ss", 0.5, "-i", source, "-c", "copy", tmp_path / "a.mp4")
    assert seeks(cut, source, start=200, frames=20)
    assert seeks(source, cut, start=200, frames=20)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_variable_rate_is_sought(long_frames, tmp_path, seeks, suffix):
    times = np.cumsum(np.random.default_rng(0).choice([0.04, 0.08, 0.12], LENGTH, p=[0.8, 0.1, 0.1]))
    pair = [
        write_clip(tmp_path / f"{crf}.{suffix}", long_frames, crf=crf, times=times, options={"g": "40"})
        for crf in (10, 25)
    ]
    assert seeks(*pair, start=250, frames=20)


@pytest.mark.parametrize("seed", range(12))
def test_a_stall_or_a_cut_anywhere_is_followed_as_from_the_first_frame(source, long_frames, tmp_path, seeks, seed):
    random = np.random.default_rng(seed)
    at, length = 40 + 20 * seed, random.choice([1, 2, 5, 20])
    order = np.arange(LENGTH)
    order = np.insert(order, at, [at] * length) if seed % 3 else np.delete(order, np.s_[at : at + length])
    path = write_clip(tmp_path / "a.mp4", long_frames[order], crf=23, options={"g": "40"})
    was_sought = seeks(source, path, start=230, frames=70)
    assert was_sought == (at > 190) or 150 < at < 230


def test_a_freeze_before_the_range_is_not_reported(source, long_frames, tmp_path, seeks):
    frozen = long_frames.copy()
    frozen[80:100] = frozen[80]
    path = write_clip(tmp_path / "a.mp4", frozen, crf=23, options={"g": "40"})
    assert seeks(source, path, start=230, frames=20)
    assert not pairs_and_report(source, path, start=110, frames=20)[1].warnings
    assert "freezes" in pairs_and_report(source, path, start=70, frames=40)[1].warnings[0]


@pytest.mark.parametrize(("still", "is_sought"), [((0, 90), True), ((640, 720), True), ((60, 720), False)])
def test_a_still_stretch_confirms_nothing(tmp_path, seeks, still, is_sought):
    order = np.arange(740)
    frames = moving_frames(740, 64, 48)[order - np.clip(order - still[0], 0, still[1] - still[0])]
    pair = [write_clip(tmp_path / f"{crf}.mp4", frames, crf=crf, options={"g": "40"}) for crf in (10, 25)]
    assert seeks(*pair, start=700, frames=30) == is_sought


@pytest.mark.parametrize("name", ["a.h264", "a.avi"])
def test_what_has_no_display_times_is_read_from_the_first_frame(source, tmp_path, seeks, name):
    assert not seeks(source, ffmpeg("-i", source, *X264.split(), tmp_path / name), start=285, frames=20)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize("arguments", [OPEN_GOP, X265, f"{X264} -intra-refresh 1 -bf 0"])
def test_every_frame_around_a_keyframe_is_found(source, tmp_path, suffix, arguments):
    path = ffmpeg("-i", source, "-frames:v", 150, *arguments.split(), tmp_path / f"a.{suffix}")
    expected = list(map(checksum, read_pictures(path)))
    for start in (*range(112, 142), 149):
        assert list(map(checksum, read_pictures(path, start=start, frames=3))) == expected[start : start + 3]


def test_damage_on_the_way_in_is_read_from_the_first_frame(source, tmp_path, seeks):
    path = rewritten(source, tmp_path / "a.mkv", lambda index, data: scrambled(data) if index == 150 else data)
    assert not seeks(source, path, start=230, frames=20)


def test_rearranged_fields_are_read_from_the_first_frame(source, tmp_path, seeks):
    interlaced = ffmpeg("-i", source, "-vf", "interlace=lowpass=off", "-c:v", "ffv1", tmp_path / "a.mkv")
    progressive = ffmpeg("-i", interlaced, "-vf", "bwdif=1", "-c:v", "ffv1", tmp_path / "b.mkv")
    assert not seeks(interlaced, progressive, start=150, frames=10)


def test_refusals_keep_their_numbers(source, tmp_path):
    short = ffmpeg("-i", source, "-frames:v", 300, *X264.split(), tmp_path / "a.mp4")
    for distorted, options, message in [
        (source, {"start": 400}, "the last frame to compare is 329"),
        (source, {"start": 320, "frames": 20}, "has 10 to compare"),
        (short, {"start": 250}, r"has 330 frames \(13\.20 s\) and .* has 300 frames \(12\.00 s\)"),
    ]:
        with pytest.raises(InputError, match=message):
            pairs_and_report(source, distorted, **options)


def test_a_ladder_seeks_in_its_reference_once_while_other_encodes_read_on(source, long_frames, tmp_path, entered):
    encodes = [ffmpeg("-i", source, *X264.split(), tmp_path / name) for name in ("a.mp4", "b.mkv", "c.h264")]
    stalled = np.insert(np.arange(LENGTH), 90, [90] * 10)
    encodes += [write_clip(tmp_path / "stalled.mp4", long_frames[stalled], crf=23), tmp_path / "missing.mp4"]
    options = {"start": 260, "frames": 40}
    places = paired.share_reference(source, len(encodes), 2, options, any_encode_is_raw=False)
    with ThreadPoolExecutor(len(encodes)) as pool:
        rungs = [
            pool.submit(pairs_and_report, source, *each[:1], shared=each[1], **options)
            for each in zip(encodes, places, strict=True)
        ]
    assert entered.count(260 - paired.RUN_IN_FRAMES[0]) == 1 + 3
    assert "no such file" in str(rungs.pop().exception())
    for rung, encode in zip(rungs, encodes, strict=False):
        assert rung.result() == pairs_and_report(source, encode, **options)


def test_a_sought_range_has_the_same_result(source, tmp_path, monkeypatch, entered):
    path = ffmpeg("-i", source, "-vf", "fps=15", *X264.split(), tmp_path / "a.mkv")
    sought = deepvque.score(source, path, start=250, frames=24).to_json()
    assert entered[-1]
    monkeypatch.setattr(paired, "RUN_IN_FRAMES", (10**6,))
    assert deepvque.score(source, path, start=250, frames=24).to_json() == sought
