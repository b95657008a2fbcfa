import io

import av
import pytest
from PIL import Image

from deepvque.errors import InputError
from deepvque.video import paired
from deepvque.video.frame import Header
from deepvque.video.options import parse_options
from deepvque.video.read import decoding
from deepvque.video.read.sources import read_frames
from tests.clips import ffmpeg
from tests.video.pairs import Pipe, checksum, pairs_and_report
from tests.video.test_damage import rewritten, scrambled

X265 = "-c:v libx265 -x265-params log-level=none"


def decoded(source, threads, role="distorted"):
    header = Header("input")
    frames = [
        (checksum(frame), frame.format, frame.timestamp, frame.damaged)
        for frame in read_frames(source, header, getattr(parse_options({}), role), threads)
    ]
    return frames, header


@pytest.fixture
def decoders(monkeypatch):
    """The thread count of each decoder that is made."""
    counts, make = [], decoding._Decoder

    def counted(demuxer, video, *others, **named):
        decoder = make(demuxer, video, *others, **named)
        counts.append(video.codec_context.thread_count)
        return decoder

    monkeypatch.setattr(decoding, "_Decoder", counted)
    return counts


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((f"a.{suffix}", "-c copy") for suffix in ("mp4", "ts", "avi", "h264")),
        ("a.m3u8", "-c copy -hls_time 1 -hls_list_size 0"),
        ("a.mkv", "-g 20 -x264-params open-gop=1"),
        ("a.mp4", f"-g 20 {X265}"),
        ("a.webm", "-deadline realtime"),
        ("a.mkv", "-t 1 -c:v libaom-av1 -cpu-used 8"),
        ("a.avi", "-c:v mpeg4 -bf 2"),
        ("a.ts", "-c:v mpeg2video -bf 2"),
        ("a.mov", "-t 1 -c:v jpeg2000"),
        ("a.mov", "-t 1 -c:v png"),
    ],
)
def test_a_clean_stream_is_decoded_once_on_threads_to_the_same_frames(encode, tmp_path, decoders, name, arguments):
    path = ffmpeg("-i", encode, *arguments.split(), tmp_path / name)
    assert decoded(path, 1) == decoded(path, 4) == decoded(path, 64)
    assert decoders == [1, 3, 16]


def test_frames_hidden_by_an_edit_list_are_no_damage(encode, tmp_path, decoders):
    path = ffmpeg("-ss", 0.5, "-i", encode, "-c", "copy", tmp_path / "a.mp4")
    assert decoded(path, 1) == decoded(path, 8)
    assert decoders == [1, 5]


@pytest.mark.parametrize("spoil", [scrambled, lambda data: b"\xff" * len(data)])
@pytest.mark.parametrize("packet", [1, 25, 41, 97, 99])
def test_a_damaged_stream_gives_what_one_thread_gives(encode, tmp_path, packet, spoil):
    path = rewritten(encode, tmp_path / "a.mkv", lambda index, data: spoil(data) if index == packet else data)
    assert decoded(path, 1) == decoded(path, 8) == decoded(io.BytesIO(path.read_bytes()), 16)


def test_a_reference_that_fails_in_its_last_packet_is_refused_on_threads(encode, tmp_path):
    path = rewritten(encode, tmp_path / "a.mp4", lambda index, data: b"\xff" * len(data) if index == 99 else data)
    with pytest.raises(InputError, match="fails to decode near frame 97"):
        decoded(path, 16, "reference")


def test_a_pipe_stays_on_one_thread(encode, tmp_path, decoders):
    path = ffmpeg("-i", encode, "-c", "copy", tmp_path / "a.mkv")
    assert decoded(Pipe(path.read_bytes()), 8)[0] == decoded(path, 8)[0]
    assert decoders == [1, 5]


def test_each_png_keeps_its_own_profile(frames, tmp_path):
    with av.open(path := tmp_path / "a.mov", "w") as container:
        stream = container.add_stream("png", rate=25, width=96, height=64, pix_fmt="rgb24")
        for index in range(12):
            Image.fromarray(frames[index]).save(file := io.BytesIO(), "png", icc_profile=bytes([index // 6]) * 200)
            packet = av.Packet(file.getvalue())
            packet.stream, packet.pts, packet.dts, packet.time_base = stream, index, index, 1 / stream.average_rate
            container.mux(packet)
    assert [form.icc_profile[0] for _, form, *_ in decoded(path, 8)[0]] == [0] * 6 + [1] * 6


def test_each_encode_of_a_ladder_gets_its_share(encode, decoders):
    for place in (places := paired.share_reference(encode, 3, 16, {}, any_encode_is_raw=False))[1:]:
        place.frames.stop()
    with paired.PairedVideos(encode, encode, shared=places[0]) as pairs:
        assert len(list(pairs)) == 100
    assert sorted(decoders) == [5, 9]


@pytest.mark.parametrize(
    ("name", "filters"),
    [
        ("scaled.mp4", "scale=48:32"),
        ("moved.mp4", "crop=92:60:4:0"),
        ("faster.mp4", "framerate=50"),
        ("wide.mp4", "zscale=pin=bt709:tin=bt709:min=470bg:p=bt2020:t=bt709:m=bt2020nc"),
        ("%03d.png", "null"),
    ],
)
def test_conversions_ahead_give_the_same_pairs_and_notes(encode, tmp_path, name, filters):
    path = ffmpeg("-i", encode, "-vf", filters, tmp_path / name)
    for options in ({}, {"frames": 30}):
        one, many = (pairs_and_report(encode, path, threads=threads, **options) for threads in (1, 16))
        assert one == many


@pytest.mark.parametrize("deinterlacer", ["bwdif=0", "yadif=1", "w3fdif", "estdif"])
def test_deinterlacing_does_not_depend_on_the_threads(clip, tmp_path, deinterlacer):
    interlaced = ffmpeg("-i", clip, "-vf", "interlace=lowpass=off", "-c:v", "ffv1", tmp_path / "a.mkv")
    path = ffmpeg("-i", interlaced, "-vf", deinterlacer, "-c:v", "ffv1", tmp_path / "b.mkv")
    one, many = (pairs_and_report(interlaced, path, threads=threads) for threads in (1, 16))
    assert one == many
    assert deinterlacer.partition("=")[0] in one[1].conversions[0]


def test_a_bad_picture_beyond_the_range_does_not_fail_early(encode, tmp_path):
    pattern = ffmpeg("-i", encode, "-frames:v", 40, tmp_path / "%03d.png")
    (tmp_path / "036.png").write_bytes(b"text")
    assert len(pairs_and_report(encode, pattern, threads=16, frames=32)[0]) == 32
    with pytest.raises(InputError, match=r"036\.png"):
        pairs_and_report(encode, pattern, threads=16, shortest=True)
