"""Names, pipes, raw files, arrays and options."""

import io
import os
import shutil
import subprocess
import sys
import threading
import time
import wave
from pathlib import Path

import click
import numpy as np
import pytest

from deepvque import score_ladder
from deepvque.cli.options import video_options
from deepvque.errors import InputError
from deepvque.video import PairedVideos, VideoOptions, read_pictures
from deepvque.video.options import parse_options
from tests.clips import ffmpeg, write_picture
from tests.video.pairs import Pipe, one_for_one, read_pair

needs_fifos = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")


@pytest.mark.parametrize("name", ["12:30.mp4", "file:a.mp4", "concat:a.mp4|a.mp4", "f%03d.mp4", "été ?#.mp4", "a.jpg"])
def test_a_name_means_that_file_only(clip, encode, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    for decoy in ("a.mp4", "f001.mp4"):
        shutil.copy(encode, decoy)
    shutil.copy(clip, name)
    read = read_pair(clip, name)
    assert (len(read.indices), read.errors.max()) == (100, 0)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("missing.mp4", None, "no such file"),
        (".", None, "is a folder"),
        ("example://video/a.mp4", None, "is a URL"),
        ("empty.mp4", b"", "is empty"),
        ("notes.txt", b"Some notes.\n" * 500, "holds no video"),
        ("junk.mp4", b"junk" * 500, "is not a video"),
        ("list.mp4", b"ffconcat version 1.0\nfile a.mp4\n", "is a playlist"),
        ("list.m3u8", b"#EXTM3U\n#EXTINF:4,\na.mp4\n#EXT-X-ENDLIST\n", "is a playlist"),
        ("huge.y4m", b"YUV4MPEG2 W30000 H30000 F25:1\nFRAME\n", "over the limit of 16384"),
        ("wide.pgm", b"P5 16400 16 255\n" + bytes(16400 * 16), "over the limit of 16384"),
        ("tiny.pgm", b"P5 8 8 255\n" + bytes(64), "under the minimum of 16"),
        ("header.y4m", b"YUV4MPEG2 W96 H64 F25:1\n", "holds no frame"),
        ("a.yuv", bytes(9216), "give --size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_video_is_refused_in_one_line(clip, tmp_path, monkeypatch, name, content, message):
    monkeypatch.chdir(tmp_path)
    shutil.copy(clip, "a.mp4")
    if content is not None:
        Path(name).write_bytes(content)
    for pair in ((clip, name), (name, clip)):
        with pytest.raises(InputError, match=message) as refusal:
            read_pair(*pair)
        assert name in str(refusal.value)
        assert "\n" not in str(refusal.value)


def test_sound_is_not_video(clip, tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))
    with pytest.raises(InputError, match="holds no video"):
        read_pair(clip, tmp_path / "a.wav")


def test_a_long_y4m_header(clip, tmp_path):
    header, rest = ffmpeg("-i", clip, tmp_path / "a.y4m").read_bytes().split(b"\n", 1)
    assert read_pair(clip, io.BytesIO(header + b" XCOLORRANGE=LIMITED XNOTE=abc\n" + rest)).errors.max() == 0


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "y4m", "h264", "nut", "avi"])
def test_a_pipe_is_read_once_even_to_find_an_offset(clip, tmp_path, suffix):
    codec = [] if suffix == "y4m" else ["-c:v", "libx264", "-qp", 0]
    late = ffmpeg("-i", clip, "-vf", "trim=start_frame=20,setpts=PTS-STARTPTS", *codec, tmp_path / f"a.{suffix}")
    read = read_pair(clip, Pipe(late.read_bytes()))
    assert (read.indices, read.errors.max()) == (one_for_one(100, -20), 0)


def test_a_tiff_may_be_piped(clip, tmp_path):
    tiff = ffmpeg("-i", clip, "-frames", 1, tmp_path / "a.tiff")
    assert read_pair(tiff, Pipe(tiff.read_bytes())).errors.max() == 0


def test_a_file_object_is_read_from_its_position_and_left_open(clip):
    file = io.BytesIO(b"preamble" + clip.read_bytes())
    file.seek(8)
    assert read_pair(clip, file).errors.max() == 0
    assert not file.closed
    with pytest.raises(InputError, match="only once"):
        read_pair(file, file)
    with clip.open() as text, pytest.raises(InputError, match="mode 'rb'"):
        read_pair(clip, text)


def test_standard_input(clip, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(clip.read_bytes())))
    read = read_pair(clip, "-")
    assert (read.errors.max(), read.report.distorted.name) == (0, "standard input")
    with pytest.raises(InputError, match="only once"):
        read_pair("-", "-")


@needs_fifos
def test_one_process_may_write_both_pipes(clip, tmp_path):
    pipes = tmp_path / "a.y4m", tmp_path / "b.y4m"
    for pipe in pipes:
        os.mkfifo(pipe)
    large = "scale=480:320"
    arguments = ("-i", clip, "-vf", large, pipes[0], "-vf", f"{large},noise=alls=60:allf=t", pipes[1])
    writer = threading.Thread(target=ffmpeg, args=arguments, daemon=True)
    writer.start()
    assert read_pair(*pipes).indices == one_for_one(100)
    writer.join()


def test_leaving_early_stops_the_threads_and_the_queues_are_bounded(frames):
    taken = []

    def endless():
        while True:
            taken.append(None)
            yield frames[len(taken) % 100]

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt), PairedVideos(frames, endless()):
        time.sleep(0.2)
        raise KeyboardInterrupt
    assert len(taken) < 20
    assert threading.active_count() == before


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le", "nv12", "p010le"])
def test_raw_video(clip, tmp_path, pix_fmt):
    raw = ffmpeg("-i", clip, "-pix_fmt", pix_fmt, "-f", "rawvideo", tmp_path / "a.yuv")
    for pair in ((raw, clip), (clip, Pipe(raw.read_bytes()))):
        read = read_pair(*pair, size=(96, 64), pix_fmt=pix_fmt, fps=25)
        assert (read.indices, read.errors.max()) == (one_for_one(100), 0)
        assert f"read as raw 96x64 {pix_fmt}" in read.conversions


@pytest.mark.parametrize(
    ("suffix", "pix_fmt"),
    [
        ("rgb", "rgb24"),
        ("gray", "gray"),
        ("NV12", "nv12"),
        ("i420", "yuv420p"),
        ("uyvy", "uyvy422"),
        ("p010", "p010le"),
    ],
)
def test_a_raw_files_suffix_sets_its_format(clip, tmp_path, suffix, pix_fmt):
    raw = ffmpeg("-i", clip, "-frames", 8, "-pix_fmt", pix_fmt, "-f", "rawvideo", tmp_path / f"a.{suffix}")
    read = read_pair(raw, shutil.copy(raw, tmp_path / "b.yuv"), size="96x64", distorted_pix_fmt=pix_fmt)
    assert (len(read.indices), read.errors.max(), read.report.reference.pix_fmt) == (8, 0, pix_fmt)
    assert read_pair(raw, raw, size="96x64", pix_fmt="gray16le").report.distorted.pix_fmt == "gray16le"


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le"])
def test_pix_fmt_is_for_the_file_whose_suffix_says_nothing(clip, tmp_path, pix_fmt):
    named = ffmpeg("-i", clip, "-frames", 4, "-pix_fmt", "nv12", "-f", "rawvideo", tmp_path / "a.nv12")
    plain = ffmpeg("-i", clip, "-frames", 4, "-pix_fmt", pix_fmt, tmp_path / "b.yuv")
    for pair in (named, plain), (plain, named):
        assert read_pair(*pair, size="96x64", pix_fmt=pix_fmt).errors.max() == 0
    ladder = score_ladder(named, [plain, shutil.copy(plain, tmp_path / "c.yuv")], size="96x64", pix_fmt=pix_fmt)
    assert [rung.result.score for rung in ladder] == pytest.approx([100, 100])


def test_raw_video_is_checked_against_its_description(clip, tmp_path):
    raw = ffmpeg("-i", clip, tmp_path / "8.yuv")
    deep = ffmpeg("-i", clip, "-vf", "scale=48:32", "-pix_fmt", "yuv420p10le", tmp_path / "10.yuv")
    assert (
        len(read_pair(raw, deep, size="96x64", distorted_size="48x32", distorted_pix_fmt="yuv420p10le").indices) == 100
    )
    for source, options, message in [
        (raw, {"size": "96x62"}, r"holds 103\.226 frames"),
        (Pipe(raw.read_bytes()[:-5]), {"size": "96x64"}, r"holds 99\.999 frames"),
        (raw, {"size": "96x64", "pix_fmt": "yuv420p10le"}, "too large for yuv420p10le"),
        (deep, {"size": "48x32"}, "two bytes a sample"),
        (raw, {"size": "20000x20000"}, "over the limit"),
        (shutil.copy(clip, tmp_path / "mp4.yuv"), {"size": "96x64"}, "is not raw"),
    ]:
        with pytest.raises(InputError, match=message):
            list(read_pictures(source, **options))


def test_arrays_of_every_kind_are_alike(frames, tmp_path):
    rgb = frames[:4]

    def refilled():
        buffer = np.empty_like(rgb[0])
        for frame in rgb:
            buffer[:] = frame
            yield buffer

    for same in (list(rgb), refilled(), rgb.astype(np.uint16) * 257, rgb / 255, np.asfortranarray(rgb)):
        assert read_pair(rgb, same).errors.max() < 0.002
    assert read_pair(rgb[0], write_picture(tmp_path / "a.png", rgb[0])).errors.max() == 0
    assert read_pair(rgb[..., 0], rgb[..., :1]).errors.max() == 0


def test_arrays_are_full_range_unless_told_otherwise():
    white = np.full((16, 16), 235, np.uint8)
    assert next(read_pictures(white)).y.levels().mean() == pytest.approx(16 + 219 * 235 / 255)
    for array in (white, np.dstack([white] * 3)):
        assert next(read_pictures(array, reference_range="limited")).y.levels().mean() == 235


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.full((32, 32), np.nan), "holds NaN"),
        (np.full((32, 32), 255.0), r"floats must lie in 0\.\.1"),
        (np.zeros((3, 5, 32, 32), np.uint8), r"shape \(5, 32, 32\)"),
        (np.zeros((32, 32, 4), np.uint8), r"shape \(32, 32, 4\)"),
        (np.zeros((32, 32), np.int64), "dtype int64"),
        (np.zeros(32, np.uint8), r"shape \(32,\)"),
        ([], "holds no frame"),
        (["a.png"], "of type str"),
        (None, "of type NoneType"),
        (b"a.mp4", "of type bytes"),
    ],
)
def test_bad_arrays_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        list(read_pictures(source))


@pytest.mark.parametrize(
    "options",
    [
        {"shortets": True},
        {"size": "1080p"},
        {"fps": "1/0"},
        {"fps": float("nan")},
        {"frames": 0},
        {"start": -1},
        {"offset": 1.5},
        {"crop": "16:16"},
        {"pix_fmt": "yuv"},
        {"reference_matrix": "709"},
    ],
)
def test_bad_options_are_refused_by_name(options):
    (name,) = options
    with pytest.raises(InputError, match=name.replace("_", "-")):
        PairedVideos("a.mp4", "b.mp4", **options)


def test_flags_options_and_documentation_agree():
    flags = click.command()(video_options(lambda: None)).params
    for_arrays = ["bit_depth", "distorted_bit_depth", "channels_first"]
    assert {flag.name for flag in flags} == set(VideoOptions.__annotations__) - set(for_arrays)
    parse_options(dict.fromkeys(VideoOptions.__annotations__))
    manual = (Path(__file__).parents[2] / "docs" / "inputs.md").read_text(encoding="utf-8")
    assert [flag.opts[0] for flag in flags if flag.opts[0] not in manual] == []
    assert [name for name in for_arrays if name not in manual] == []


@pytest.mark.parametrize(("module", "heavy"), [("cli.options", "av numpy"), ("video.paired", "numba")])
def test_imports_stay_light(module, heavy):
    code = f"import sys, deepvque.{module}; sys.exit(any(name in sys.modules for name in {heavy.split()}))"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[2])


def test_a_plain_pair_imports_nothing_for_rare_inputs(clip, encode):
    rare = "read.arrays read.numbered read.playlists read.picture_formats read.showing convert.primaries icc"
    code = f"""
import importlib.util, sys
from deepvque.video import PairedVideos
from deepvque.video.read.sources import bitrate, files_behind
with PairedVideos(*sys.argv[1:], frames=2) as pairs:
    list(pairs), files_behind(*sys.argv[1:]), bitrate(files_behind(sys.argv[2])[0])
for name in {[f"deepvque.video.{name}" for name in rare.split()]}:
    assert name not in sys.modules and importlib.util.find_spec(name), name
"""
    subprocess.run([sys.executable, "-c", code, clip, encode], check=True, cwd=Path(__file__).parents[2])


def test_a_file_open_for_writing_is_refused(clip, tmp_path):
    with (tmp_path / "a.mp4").open("wb") as file, pytest.raises(InputError, match="mode 'rb'"):
        read_pair(clip, file)


def test_tags_that_are_not_utf8_are_no_obstacle(encode, tmp_path):
    tags = "-metadata", "title=cafe-tag", "-metadata:s:v", "title=cafe-tag"
    data = ffmpeg("-i", encode, "-c", "copy", *tags, tmp_path / "a.mkv").read_bytes()
    assert data.count(b"cafe-tag") == 2
    data = data.replace(b"cafe-tag", "café-tag".encode("latin-1"))
    for source in (io.BytesIO(data), Pipe(data)):
        assert not read_pair(encode, source).errors.any()
