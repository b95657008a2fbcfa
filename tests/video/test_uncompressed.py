import pytest

from deepvque.errors import InputError
from deepvque.video import read_pictures
from tests.clips import ffmpeg
from tests.video.files import decoded
from tests.video.pairs import Pipe, checksum


def contents(source, **options):
    return [(checksum(one), one.format, one.timestamp, one.duration) for one in decoded(source, **options)]


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv422p10le", "yuv444p16le", "yuva444p", "gray", "gray12le"])
@pytest.mark.parametrize("size", ["96x64", "94x63"])
def test_a_y4m_file_gives_what_ffmpeg_reads_from_a_pipe(clip, tmp_path, pix_fmt, size):
    arguments = "-s", size, "-pix_fmt", pix_fmt, "-r", "30000/1001", "-strict", -1, "-frames:v", 20
    path = ffmpeg("-i", clip, *arguments, tmp_path / "a.y4m")
    assert contents(path) == contents(Pipe(path.read_bytes()))


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv420p10le", "yuv420p10be", "yuv410p", "gray", "gbrp", "nv12"])
def test_a_raw_file_gives_what_ffmpeg_reads_from_a_pipe(clip, tmp_path, pix_fmt):
    path = ffmpeg("-i", clip, "-s", "95x63", "-pix_fmt", pix_fmt, "-frames:v", 20, tmp_path / "a.yuv")
    options = {"size": "95x63", "pix_fmt": pix_fmt}
    assert contents(path, **options) == contents(Pipe(path.read_bytes()), **options)


def test_the_frame_headers_of_y4m_may_have_parameters_and_must_be_there(clip, tmp_path):
    path = ffmpeg("-i", clip, "-frames:v", 3, tmp_path / "a.y4m")
    whole, (head, _, last) = contents(path), path.read_bytes().rpartition(b"FRAME\n")
    path.write_bytes(head + b"FRAME Ip\n" + last)
    assert contents(path) == whole
    for tail, message in (
        (b"BLAME\n" + last, "near frame 2"),
        (b"FRAME\n", "truncated"),
        (b"FRAME\n" + last[1:], "trunc"),
    ):
        path.write_bytes(head + tail)
        with pytest.raises(InputError, match=message):
            contents(path)


def test_memory_is_used_again_but_not_while_a_part_of_it_is_held(clip, tmp_path):
    path = ffmpeg("-i", clip, tmp_path / "a.y4m")
    assert len({picture.y.samples.ctypes.data for picture in read_pictures(path)}) < 20
    kept = [picture.v.samples[3:5, :48] for picture in read_pictures(path)]
    assert [rows.tolist() for rows in kept] == [one.v.samples[3:5, :48].tolist() for one in read_pictures(clip)]
