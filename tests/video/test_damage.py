import io
import zlib

import av
import numpy as np
import pytest
from PIL import Image

from deepvque.errors import InputError
from deepvque.video import Alignment, PairedVideos
from tests.clips import ffmpeg, write_clip
from tests.video.pairs import Pipe, read_pair


def rewritten(source, target, change):
    """Copy a file's packets through `change(index, data)`, which returns None to lose one."""
    with av.open(source) as reader, av.open(target, "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0], opaque=True)
        for index, packet in enumerate(reader.demux()):
            if packet.size and (data := change(index, bytes(packet))) is not None:
                packet.update(data)
                packet.stream = stream
                writer.mux(packet)
    return target


def scrambled(data):
    middle = len(data) // 2
    return data[:middle] + np.random.default_rng(0).bytes(len(data) - middle)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((f"a.{suffix}", "-c copy") for suffix in ("mp4", "mkv", "ts", "avi", "flv")),
        ("first.mp4", "-c copy -movflags faststart"),
        ("fragments.mp4", "-c copy -movflags frag_keyframe+empty_moov"),
        ("a.y4m", ""),
        ("a.ivf", "-deadline realtime"),
        ("a.gif", ""),
        ("a.wmv", ""),
    ],
)
def test_a_truncated_file_is_refused(clip, encode, tmp_path, name, arguments):
    path = ffmpeg("-i", encode, *arguments.split(), tmp_path / name)
    data = path.read_bytes()
    path.write_bytes(data := data[: len(data) * 6 // 10 | 1])
    for threads in (1, 8):
        for pair in ((clip, path), (path, clip), (path, path), (clip, Pipe(data))):
            with pytest.raises(InputError, match="is truncated"):
                read_pair(*pair, threads=threads, shortest=True)


@pytest.mark.parametrize(("name", "arguments"), [("a.ogv", "-q:v 8"), ("a.mpg", "-q:v 2"), ("a.vob", "-q:v 2")])
def test_a_file_cut_inside_a_page_is_refused(encode, tmp_path, name, arguments):
    data = ffmpeg("-i", encode, *arguments.split(), tmp_path / name).read_bytes()
    assert read_pair(encode, io.BytesIO(data), frames=5).indices
    with pytest.raises(InputError, match="is truncated"):
        read_pair(encode, io.BytesIO(data[: len(data) // 4096 * 2048 + 1001]), shortest=True)


def test_an_mp4_cut_between_packets_is_refused(encode, tmp_path):
    path = ffmpeg("-i", encode, "-c", "copy", "-movflags", "faststart", tmp_path / "a.mp4")
    with av.open(path) as container:
        data = path.read_bytes()[: container.streams.video[0].index_entries[60].pos]
    for source in (io.BytesIO(data), Pipe(data)):
        with pytest.raises(InputError, match="is truncated"):
            read_pair(encode, source, shortest=True)


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "bmp"])
def test_a_truncated_picture_is_refused(frames, tmp_path, suffix):
    Image.fromarray(frames[0]).save(path := tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.raises(InputError, match=rf"a\.{suffix}"):
        read_pair(frames[0], path)


def test_lost_packets_are_scored_as_shown_and_reported(clip, encode, tmp_path):
    lossy = rewritten(encode, tmp_path / "a.mkv", lambda index, data: None if index in (30, 31, 60) else data)
    read = read_pair(encode, lossy)
    assert [index for index, _ in read.indices] == list(range(100))
    assert (read.report.alignment.offset, read.report.alignment.slips) == (0, ())
    assert read.report.alignment.held >= 3
    assert read.errors[:25].max() == read.errors[75:].max() == 0 < read.errors[25:75].max()
    assert "lost or dropped frames" in read.warnings


def test_a_picture_that_trails_after_a_lost_frame_is_not_aligned_away(frames, tmp_path):
    source = write_clip(tmp_path / "a.mp4", frames, crf=20, options={"g": "50", "bf": "0", "refs": "1"})
    read = read_pair(
        source, rewritten(source, tmp_path / "b.mkv", lambda index, data: None if index in (10, 11) else data)
    )
    assert read.report.alignment == Alignment("time", held=2)
    assert read.errors[10:50, 0].min() > 5


@pytest.mark.parametrize("hole", [188 * 6, 1001])
def test_a_hole_in_a_transport_stream_is_packet_loss(encode, tmp_path, hole):
    data = ffmpeg("-i", encode, "-c", "copy", tmp_path / "a.ts").read_bytes()
    middle = len(data) // 2 // 188 * 188
    read = read_pair(encode, io.BytesIO(data[:middle] + data[middle + hole :]))
    assert len(read.indices) == 100
    assert read.errors[:25].max() == read.errors[-20:].max() == 0 < read.errors.max()
    assert "the distorted stream is damaged" in read.warnings


def test_an_undecodable_packet_is_fatal_only_in_the_reference(encode, tmp_path):
    broken = rewritten(encode, tmp_path / "a.mp4", lambda index, data: b"\xff" * len(data) if index == 40 else data)
    assert read_pair(encode, broken).report.distorted.damaged_frames > 0
    with pytest.raises(InputError, match=r"a\.mp4 fails to decode near frame 3\d"):
        read_pair(broken, encode)


def test_frames_flagged_in_the_reference_are_named(encode, tmp_path):
    def spoil(index, data):
        return data[:-40] + b"\x00\x00\x03\x00" * 10 if index == 25 else data

    flagged = rewritten(encode, tmp_path / "a.mp4", spoil)
    read = read_pair(flagged, flagged)
    assert read.errors.max() == 0
    assert "a.mp4 is damaged, with decoding errors or lost packets at 1 frame (25)" in read.warnings


@pytest.mark.parametrize(
    ("codec", "options"),
    [("libx264", {}), ("libx265", {"x265-params": "log-level=none"}), ("libvpx", {}), ("mjpeg", {"strict": "-2"})],
)
def test_damaged_pixels_depend_on_neither_threads_nor_timing(frames, tmp_path, codec, options):
    source = write_clip(tmp_path / "a.mkv", frames[:40], codec=codec, crf=20, options=options)
    damaged = rewritten(source, tmp_path / "b.mkv", lambda index, data: scrambled(data) if index % 9 == 8 else data)

    def checksums(threads, keep):
        with PairedVideos(source, damaged, threads=threads, shortest=True) as pairs:
            return [zlib.crc32(pair.distorted.y.levels()) for pair in keep(pairs)]

    assert checksums(1, iter) == checksums(8, list) == checksums(3, iter)


def test_av1_loses_the_same_frames_on_any_number_of_threads(frames, tmp_path, monkeypatch):
    monkeypatch.setenv("SVT_LOG", "0")
    source = write_clip(tmp_path / "a.ivf", frames[:40], codec="libsvtav1", options={"preset": "12", "g": "16"})
    data = source.read_bytes()
    with av.open(source) as container:  # no muxer takes these packets, so they are spoilt in place
        for packet in [bytes(packet) for packet in container.demux() if packet.size > 20][2::5]:
            data = data.replace(packet, scrambled(packet))
    (damaged := tmp_path / "b.ivf").write_bytes(data)
    one, many = (read_pair(source, damaged, threads=threads, shortest=True) for threads in (1, 8))
    assert one.report.distorted.damaged_frames > 0
    assert (many.report, many.indices, many.errors.tolist()) == (one.report, one.indices, one.errors.tolist())


def test_a_live_matroska_file_cut_inside_a_cluster_is_refused(encode, tmp_path):
    data = ffmpeg("-i", encode, "-c", "copy", "-live", 1, tmp_path / "a.mkv").read_bytes()
    for whole in (io.BytesIO(data), Pipe(data)):
        assert not read_pair(encode, whole).errors.any()
    with pytest.raises(InputError, match="is truncated"):
        read_pair(encode, io.BytesIO(data[: len(data) * 6 // 10]), shortest=True)


def test_a_lost_first_keyframe_is_reported(encode, tmp_path):
    data = ffmpeg("-i", encode, "-c", "copy", tmp_path / "a.ts").read_bytes()
    read = read_pair(encode, io.BytesIO(data[: 5 * 188] + data[9 * 188 :]))
    assert read.report.alignment.offset == -25
    assert "begins with frames that cannot be decoded" in read.warnings
