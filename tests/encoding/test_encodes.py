"""What an encode keeps of its source, and that the printed command makes the same one."""

import os
import struct
import subprocess
from fractions import Fraction
from pathlib import Path

import av
import imageio_ffmpeg
import numpy as np
import pytest
from av.sidedata.sidedata import SideDataContainer

import deepvque
from deepvque.encoding.encoders import ENCODERS
from deepvque.encoding.master import Master
from deepvque.encoding.recipe import TAGS_ASPECT_IN_MATROSKA, Recipe
from deepvque.encoding.trials import TrialRunner
from deepvque.encoding.writing import write_encode
from tests.clips import ffmpeg, moving_frames, write_clip
from tests.video.files import clean_aperture, formats, with_box

PRESETS = {"x264": "veryfast", "x265": "ultrafast", "av1": "11", "vp9": "8"}
HDR = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50):max-cll=900,300"
PQ = "setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc"
SOURCES = {
    "plain.mp4": (),
    "full.mp4": ("-vf", "scale=out_range=pc,setparams=colorspace=bt709:color_primaries=bt709:color_trc=bt709"),
    "deep.mov": ("-c:v", "prores", "-pix_fmt", "yuv422p10le"),
    "rgb.mov": ("-c:v", "png", "-pix_fmt", "rgb24"),
    "palette.gif": (),
    "grey.mkv": ("-c:v", "ffv1", "-pix_fmt", "gray"),
    "odd.mkv": ("-c:v", "ffv1", "-vf", "crop=127:95:0:0:exact=1"),
    "wide.mkv": ("-vf", "setsar=4/3"),
    "interlaced.mp4": ("-vf", "setfield=bff", "-flags", "+ildct+ilme"),
    "hdr.mp4": ("-c:v", "libx265", "-pix_fmt", "yuv420p10le", "-vf", PQ, "-x265-params", f"log-level=none:{HDR}"),
    "bare.h264": (),
    "old.avi": ("-c:v", "libx264"),
    "late.ts": ("-c:v", "libx264"),
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    frames = moving_frames(10, 128, 96)
    clip = write_clip(folder / "clip.mp4", frames, crf=8)
    write_clip(folder / "uneven.mp4", frames, crf=8, times=np.cumsum([0, *[0.04, 0.04, 0.11] * 3]))
    with_box(clip, clean_aperture(112, 80)).rename(folder / "cropped.mp4")
    made = {
        "turned.mp4": ("-display_rotation", "90", "-i", clip, "-c", "copy"),
        "mirrored.mp4": ("-display_rotation", "90", "-display_hflip", "-i", clip, "-c", "copy"),
        "tagged.mkv": ("-i", clip, "-c", "copy", "-colorspace", "bt709", "-color_primaries", "bt709"),
        "sound.mov": (
            *("-i", clip, "-itsoffset", "0.1", "-f", "lavfi", "-i", "sine=d=0.4"),
            *("-f", "lavfi", "-i", "sine=880:d=0.4"),
            *("-map", "0", "-map", "1", "-map", "2", "-c:v", "copy", "-c:a:0", "aac", "-c:a:1", "ac3"),
            *("-metadata:s:a:1", "language=fra", "-metadata", "title=Tones", "-timecode", "01:00:00:00"),
        ),
    }

    def source(name):
        if not (folder / name).exists():
            ffmpeg(*made.get(name) or ("-i", clip, *SOURCES[name]), folder / name)
        return folder / name

    return source


def encoded(source, output, codec="x264", crf=12, **settings):
    if source.name == "wide.mkv" and codec in ("av1", "vp9") and not TAGS_ASPECT_IN_MATROSKA:
        pytest.skip("needs PyAV 19")
    master = Master(source, threads=1)
    recipe = Recipe(master, ENCODERS[codec], preset=PRESETS[codec], threads=1, output=output, **settings)
    with output.open("w+b") as file:
        write_encode(file, recipe, crf, lambda: None)
    return recipe


def run_in_shell(command):
    program = f'ffmpeg() {{ "{imageio_ffmpeg.get_ffmpeg_exe()}" -nostdin -v error "$@"; }}'
    subprocess.run(["bash", "-ec", f"{program}; {command}"], check=True, capture_output=True)


def frames_of(path):
    with Path(path).open("rb") as file, av.open(file) as container:
        return list(container.decode(video=0))


def times_of(path):
    times = np.array([frame.time for frame in frames_of(path)])
    return times - times[0]


def pixels_of(path):
    return np.array([frame.to_ndarray(format="rgb24") for frame in frames_of(path)], float)


def shown_as(path):
    form = formats(path)[0]
    tags = form.range or "limited", form.matrix, form.primaries, form.transfer_code
    return form.width, form.height, form.pix_fmt, tags, form.pixel_aspect or 1, form.orientation, form.top_field_first


CASES = [
    *((name, "x264", ".mp4", {}) for name in (*SOURCES, "uneven.mp4", "turned.mp4", "cropped.mp4", "tagged.mkv")),
    ("plain.mp4", "x264", ".m4v", {"encoder_options": {"tune": "film", "g": 4, "x264-params": "aq-mode=2:me=umh"}}),
    ("turned.mp4", "x264", ".mkv", {"size": "72x96", "pix_fmt": "yuv420p10le"}),
    ("full.mp4", "x264", ".mov", {"size": "96x96"}),
    ("uneven.mp4", "x265", ".mp4", {"encoder_options": {"deblock": "-2:-2", "sao": False}}),
    ("hdr.mp4", "x265", ".mkv", {}),
    ("wide.mkv", "av1", ".webm", {"encoder_options": {"tune": 0}}),
    ("deep.mov", "av1", ".mp4", {}),
    ("wide.mkv", "vp9", ".webm", {}),
    ("odd.mkv", "vp9", ".mkv", {}),
]


@pytest.mark.parametrize(("name", "codec", "suffix", "settings"), CASES)
def test_the_command_makes_the_same_encode(sources, tmp_path, name, codec, suffix, settings):
    output = tmp_path / f"encode{suffix}"
    crf = 20 if codec == "vp9" else 20.5
    recipe = encoded(sources(name), output, codec, crf, **settings)
    ours = output.rename(tmp_path / f"ours{suffix}")
    run_in_shell(recipe.command(crf))
    assert shown_as(ours) == shown_as(output)
    assert times_of(ours) == pytest.approx(times_of(output), abs=0.0011)
    if codec == "x264" and "size" not in settings:  # the program has other versions of the rest than PyAV
        assert np.array_equal(pixels_of(ours), pixels_of(output))
    else:
        assert ours.stat().st_size == pytest.approx(output.stat().st_size, rel=0.03)


@pytest.mark.parametrize("name", [*SOURCES, "uneven.mp4", "turned.mp4", "mirrored.mp4", "cropped.mp4", "tagged.mkv"])
def test_a_sample_of_everything_scores_as_the_whole_encode_does(sources, tmp_path, name):
    recipe = encoded(sources(name), tmp_path / "encode.mp4", crf=20)
    whole = deepvque.score(sources(name), tmp_path / "encode.mp4", threads=1, crop=recipe.source_crop)
    sample = TrialRunner(recipe, deepvque.load_model("default"), None, None, threads=1).sampled(20, [range(10)])
    assert whole.frames == 10
    assert sample.score == pytest.approx(whole.score, abs=0.3)


@pytest.mark.parametrize(
    ("name", "codec", "suffix"),
    [
        *((name, "x264", ".mp4") for name in ("full.mp4", "deep.mov", "interlaced.mp4", "uneven.mp4", "turned.mp4")),
        *(("mirrored.mp4", "x265", ".mkv"), ("wide.mkv", "vp9", ".mp4"), ("tagged.mkv", "av1", ".mkv")),
        *(("uneven.mp4", "av1", ".webm"), ("turned.mp4", "vp9", ".webm")),
    ],
)
def test_it_is_shown_as_its_source_is(sources, tmp_path, name, codec, suffix):
    output = tmp_path / f"encode{suffix}"
    encoded(sources(name), output, codec)
    assert shown_as(output) == shown_as(sources(name))
    assert times_of(output) == pytest.approx(times_of(sources(name)), abs=0.0011)


@pytest.mark.parametrize("codec", ["x264", "x265", "av1"])
def test_hdr_metadata_is_kept(sources, tmp_path, codec):
    def metadata(path):
        frame = frames_of(path)[0]
        entries = SideDataContainer(frame)
        ratios = struct.unpack_from("20i", bytes(entries["MASTERING_DISPLAY_METADATA"]))
        return [*np.divide(ratios[::2], ratios[1::2]), *struct.unpack("2I", bytes(entries["CONTENT_LIGHT_LEVEL"]))]

    assert encoded(sources("hdr.mp4"), tmp_path / "encode.mp4", codec).warnings == []
    assert shown_as(tmp_path / "encode.mp4") == shown_as(sources("hdr.mp4"))
    assert metadata(tmp_path / "encode.mp4") == pytest.approx(metadata(sources("hdr.mp4")), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "codec", "words"),
    [("hdr.mp4", "vp9", "mastering display"), ("odd.mkv", "x265", "126x94"), ("interlaced.mp4", "av1", "interlaced")],
)
def test_what_is_lost_is_said(sources, name, codec, words):
    assert words in " ".join(Recipe(Master(sources(name), threads=1), ENCODERS[codec]).warnings)


@pytest.mark.parametrize(
    ("size", "upright", "aspect"), [("48p", (48, 64), 1), ((48, 64), (48, 64), 1), ("64x64", (64, 64), Fraction(4, 3))]
)
def test_a_size_is_of_the_upright_picture_and_keeps_its_shape(sources, tmp_path, size, upright, aspect):
    encoded(sources("turned.mp4"), tmp_path / "encode.mp4", size=size)
    form = formats(tmp_path / "encode.mp4")[0]
    assert ((form.height, form.width), form.pixel_aspect or 1) == (upright, aspect)


def test_every_sound_track_is_copied_in_time(sources, tmp_path):
    def sounds(path):
        with av.open(path) as container:
            packets = (packet for packet in container.demux(container.streams.audio) if packet.size)
            return sorted(
                (packet.stream_index, float(packet.pts * packet.time_base), bytes(packet)) for packet in packets
            )

    encoded(sources("sound.mov"), tmp_path / "encode.mp4")
    copied, original = sounds(tmp_path / "encode.mp4"), sounds(sources("sound.mov"))
    assert [(track, data) for track, _, data in copied] == [(track, data) for track, _, data in original]
    assert [time for _, time, _ in copied] == pytest.approx([time for _, time, _ in original], abs=0.001)
    with av.open(tmp_path / "encode.mp4") as container:
        assert container.streams.audio[1].language == "fra"
        assert container.metadata["title"] == "Tones"
        assert container.streams.video[0].metadata["timecode"] == "01:00:00:00"


def test_sound_that_does_not_fit_is_refused_or_left_out(sources, tmp_path):
    with pytest.raises(deepvque.InputError, match=r"cannot hold the sound .*\(aac, ac3\); try .mkv, or --no-audio"):
        encoded(sources("sound.mov"), tmp_path / "encode.webm", "vp9")
    assert "0:a" not in encoded(sources("sound.mov"), tmp_path / "encode.webm", "vp9", audio=False).command(20)
    with av.open(tmp_path / "encode.webm") as container:
        assert not container.streams.audio


def test_joined_recordings_play_on(sources, tmp_path):
    (tmp_path / "joined.ts").write_bytes(sources("late.ts").read_bytes() * 2)
    encoded(tmp_path / "joined.ts", tmp_path / "encode.mp4")
    assert times_of(tmp_path / "encode.mp4") == pytest.approx(np.arange(20) / 25)


@pytest.mark.parametrize("name", ["-y", "take:1", "a b'c\"$(touch x);`touch x`*", "line\nbreak\x1b", "caf\udce9 100%d"])
def test_names_stay_names_in_the_command(sources, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    source, output = Path(f"{name}.mp4"), Path(f"{name}.mkv")
    source.write_bytes(sources("clip.mp4").read_bytes())
    command = Recipe(Master(source, threads=1), ENCODERS["x264"], output=output).command(30)
    assert command.isprintable()
    run_in_shell(command)
    assert set(Path().iterdir()) == {source, output}


@pytest.mark.parametrize("suffix", [".mp4", ".ts", ".h264", ".avi"])
def test_stretches_are_the_frames_that_they_name(tmp_path, suffix):
    source = write_clip(tmp_path / f"source{suffix}", moving_frames(60, 64, 48), crf=20, options={"g": "10"})
    wanted = [range(3, 8), range(8, 12), range(14, 15), range(41, 47), range(55, 60)]
    with Master(source, threads=2).opened() as reading:
        found = [(stretch, frame.to_ndarray(format="rgb24")) for stretch, frame in reading.stretches(wanted)]
    assert [stretch for stretch, _ in found] == [stretch for stretch in wanted for _ in stretch]
    assert np.array_equal([pixels for _, pixels in found], pixels_of(source)[np.concatenate(wanted)])


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux")
def test_svt_av1_leaves_no_thread_at_real_time_priority(sources, tmp_path):
    policies = set()
    recipe = Recipe(Master(sources("clip.mp4"), threads=1), ENCODERS["av1"], preset=11)
    before = os.sched_getscheduler(0)

    def look():
        policies.update(os.sched_getscheduler(int(task.name)) for task in Path("/proc/self/task").iterdir())

    with (tmp_path / "encode.mkv").open("w+b") as file:
        write_encode(file, recipe, 30, look)
    assert policies == {before}
