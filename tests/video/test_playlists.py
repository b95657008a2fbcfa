"""HLS and DASH on disk."""

import os
import re
import shutil

import numpy as np
import pytest

import deepvque
from deepvque.errors import InputError
from deepvque.video.read.sources import bitrate, files_behind
from tests.clips import ffmpeg, write_clip
from tests.video.files import decoded
from tests.video.pairs import Pipe, one_for_one, read_pair

HLS, DASH = "-hls_time 1 -hls_playlist_type vod", "-seg_duration 1"


def packaged(encode, path, arguments):
    path.parent.mkdir(exist_ok=True)
    return ffmpeg("-i", encode, "-c", "copy", *arguments.split(), path)


@pytest.fixture
def hls(encode, tmp_path):
    return packaged(encode, tmp_path / "stream" / "a.m3u8", HLS)


@pytest.fixture
def dash(encode, tmp_path):
    return packaged(encode, tmp_path / "stream" / "a.mpd", DASH)


def edit(playlist, old, new):
    assert old in playlist.read_text()
    playlist.write_text(playlist.read_text().replace(old, new, 1))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("a b#1.m3u8", HLS),
        ("a.m3u8", f"{HLS} -hls_flags single_file"),
        ("a.m3u8", f"{HLS} -hls_segment_type fmp4"),
        ("a.m3u8", f"{HLS} -hls_segment_type fmp4 -hls_flags single_file"),
        ("a.m3u8", "-hls_time 1 -hls_flags omit_endlist"),
        ("a.mpd", DASH),
        ("a.mpd", f"{DASH} -use_timeline 0"),
        ("a.mpd", f"{DASH} -use_template 0"),
        ("a.mpd", f"{DASH} -single_file 1"),
        ("a.mpd", f"{DASH} -single_file 1 -global_sidx 1"),
        (
            "a.mpd",
            f"{DASH} -streaming 1 -init_seg_name $RepresentationID$.mp4 -media_seg_name $Bandwidth$-$Number%03d$.m4s",
        ),
    ],
)
def test_a_packaged_encode_is_the_encode(encode, tmp_path, name, arguments):
    playlist = packaged(encode, tmp_path / name, arguments)
    read = read_pair(encode, playlist)
    assert (read.indices, read.errors.max(), read.warnings) == (one_for_one(100), 0, "")
    assert re.search(r"joined from \d segment", read.conversions)
    assert bitrate(playlist) == pytest.approx(bitrate(encode), rel=0.1)
    assert set(files_behind(playlist)) == set(tmp_path.iterdir())


@pytest.mark.parametrize("layout", ["mpegts_m2ts_mode=0", "mpegts_m2ts_mode=1"])
def test_segments_that_count_their_packets_afresh_are_not_damaged(encode, tmp_path, layout):
    playlist = tmp_path / "a.m3u8"
    segments = "-f", "segment", "-segment_time", 1, "-segment_format_options", layout, "-segment_list", playlist
    ffmpeg("-i", encode, "-c", "copy", *segments, tmp_path / "%d.ts")
    read = read_pair(encode, playlist)
    assert (read.indices, read.errors.max(), read.warnings) == (one_for_one(100), 0, "")


def test_packets_lost_between_segments_are_damage(encode, hls):
    segment = hls.with_name("a1.ts")
    segment.write_bytes(segment.read_bytes()[:-188])
    assert "is damaged" in read_pair(encode, hls).warnings


@pytest.mark.parametrize(("name", "arguments"), [("a.mpd", DASH), ("a.m3u8", f"{HLS} -hls_segment_type fmp4")])
@pytest.mark.parametrize("leading_frames", [1, 3])
def test_a_segment_may_begin_with_an_open_gop(frames, tmp_path, name, arguments, leading_frames):
    parameters = f"open-gop=1:keyint=28:bframes={leading_frames}:b-adapt=0:scenecut=0"
    source = write_clip(tmp_path / "a.mp4", frames, crf=20, options={"x264-params": parameters})
    times = [frame.timestamp for frame in decoded(packaged(source, tmp_path / "stream" / name, arguments))]
    assert np.diff(times) == pytest.approx([1 / 25] * 99)


def test_dash_in_webm(frames, tmp_path):
    source = write_clip(tmp_path / "a.webm", frames[:60], codec="libvpx", options={"g": "25", "deadline": "realtime"})
    read = read_pair(source, packaged(source, tmp_path / "a.mpd", f"{DASH} -dash_segment_type webm"))
    assert (read.indices, read.errors.max()) == (one_for_one(60), 0)


def test_a_last_segment_that_the_rounded_duration_hides_is_read(frames, tmp_path):
    source = write_clip(tmp_path / "a.mp4", frames[:52], crf=20, options={"g": "25"})
    assert len(decoded(packaged(source, tmp_path / "a.mpd", f"{DASH} -use_timeline 0"))) == 52


def test_the_largest_variant_is_read(encode, tmp_path):
    small = ffmpeg("-i", encode, "-f", "lavfi", "-i", "sine=d=4", "-s", "48x32", "-g", 25, tmp_path / "small.mp4")
    inputs = "-i", small, "-i", encode, "-map", "0:a", "-map", "0:v", "-map", "1:v", "-c", "copy"
    variants = "-var_stream_map", "a:0,agroup:sound v:0,agroup:sound v:1,agroup:sound", "-master_pl_name", "all.m3u8"
    ffmpeg(*inputs, *HLS.split(), *variants, tmp_path / "%v" / "a.m3u8")
    for playlist in tmp_path / "all.m3u8", ffmpeg(*inputs, *DASH.split(), tmp_path / "all.mpd"):
        read = read_pair(encode, playlist)
        assert (len(read.indices), read.errors.max()) == (100, 0)
        assert "read, the largest of" in read.conversions
    assert tmp_path / "2" / "a3.ts" in files_behind(tmp_path / "all.m3u8")


@pytest.mark.parametrize("kind", ["mpegts", "fmp4"])
def test_the_clock_goes_on_over_a_discontinuity(clip, frames, tmp_path, kind):
    lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:2"]
    for name, part in ("a", frames[:50]), ("b", frames[50:]):
        own = packaged(
            write_clip(tmp_path / f"{name}.mp4", part),
            tmp_path / f"{name}.m3u8",
            f"{HLS} -hls_segment_type {kind} -hls_fmp4_init_filename {name}.init",
        )
        lines += ["#EXT-X-DISCONTINUITY", *re.findall(r"^(?:#EXT-X-MAP|#EXTINF|\w).*", own.read_text(), re.MULTILINE)]
    (playlist := tmp_path / "both.m3u8").write_text("\ufeff" + "\r\n".join(lines), encoding="utf-8")
    times = [frame.timestamp for frame in decoded(playlist)]
    assert [time - times[0] for time in times] == pytest.approx([index / 25 for index in range(100)])
    assert read_pair(clip, playlist).errors.max() == 0


def test_dash_as_other_packagers_write_it(encode, dash):
    (media := dash.parent / "media" / "v").mkdir(parents=True)
    (dash.parent / "init-stream0.m4s").rename(media / "init.mp4")
    for index in range(4):
        (dash.parent / f"chunk-stream0-{index + 1:05}.m4s").rename(media / f"{index * 10}$.m4s")
    period = """<Period duration="PT2S"><AdaptationSet mimeType="video/mp4">
        <SegmentTemplate timescale="10" presentationTimeOffset="{0}" initialization="init.mp4" media="$Time$$$.m4s">
        <SegmentTimeline><S t="{0}" d="10" r="-1"/></SegmentTimeline></SegmentTemplate>
        <Representation id="v"><BaseURL>v/</BaseURL></Representation></AdaptationSet></Period>"""
    dash.write_text(f"<!-- made by hand --><MPD><BaseURL>media/</BaseURL>{period.format(0)}{period.format(20)}</MPD>")
    read = read_pair(encode, dash)
    assert (read.indices, read.errors.max()) == (one_for_one(100), 0)


def test_a_name_may_be_escaped_or_carry_a_query(encode, hls):
    (hls.parent / "a1.ts").rename(hls.parent / "a 1.ts")
    edit(hls, "a1.ts", "a%201.ts?token=1")
    edit(hls, "a2.ts", str(hls.parent / "a2.ts"))
    assert len(decoded(hls)) == 100


@pytest.mark.parametrize("number", [0, 2, 3])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file.unlink(), "is missing"),
        (lambda file: file.write_bytes(b""), "is truncated"),
        (lambda file: file.write_bytes(file.read_bytes()[:-77]), "is truncated"),
        (lambda file: file.write_bytes(b"<html>Not found</html>"), "is not a video segment"),
        (lambda file: file.write_bytes(b"#EXTM3U\n#EXTINF:1,\na0.ts\n"), "is not a video segment"),
    ],
)
def test_a_bad_segment_is_never_skipped(encode, hls, dash, number, change, message):
    for playlist, name in (hls, f"a{number}.ts"), (dash, f"chunk-stream0-0000{number + 1}.m4s"):
        change(playlist.parent / name)
        with pytest.raises(InputError, match=message) as refusal:
            read_pair(encode, playlist, shortest=True, frames=5)
        assert name in str(refusal.value)


@pytest.mark.parametrize("way", ["../outside.ts", "%2E%2E/outside.ts", "{}/outside.ts", "link.ts", "up/outside.ts"])
def test_nothing_outside_the_folder_is_read(hls, dash, tmp_path, way):
    outside = shutil.copy(hls.parent / "a1.ts", tmp_path / "outside.ts")
    (hls.parent / "link.ts").symlink_to(outside)
    (hls.parent / "up").symlink_to(tmp_path)
    (master := hls.with_name("all.m3u8")).write_text(f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n{way.format(tmp_path)}")
    edit(hls, "a1.ts", way.format(tmp_path))
    edit(dash, "init-stream$RepresentationID$.m4s", way.format(tmp_path))
    for playlist in hls, dash, master:
        with pytest.raises(InputError, match="outside its folder"):
            decoded(playlist)
        assert outside not in files_behind(playlist)


def test_links_inside_the_folder_and_to_it_are_followed(hls, tmp_path):
    (hls.parent / "a1.ts").symlink_to((hls.parent / "a1.ts").rename(hls.parent / "moved.ts"))
    (tmp_path / "latest").symlink_to(hls.parent)
    assert len(decoded(tmp_path / "latest" / hls.name)) == 100


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_segment_must_be_a_regular_file(hls):
    (hls.parent / "a1.ts").unlink()
    os.mkfifo(hls.parent / "a1.ts")
    with pytest.raises(InputError, match="not a regular file"):
        decoded(hls)


@pytest.mark.parametrize(
    ("suffix", "old", "new", "message"),
    [
        ("m3u8", "a1.ts", "example://video/a1.ts", "names the URL"),
        ("m3u8", "a1.ts", "concat:a1.ts|a2.ts", "is missing"),
        ("m3u8", "a1.ts", "a\0.ts", "is missing"),
        ("m3u8", "a1.ts", "#EXT-X-GAP\na1.ts", "leaves out segments"),
        ("m3u8", "a1.ts", '#EXT-X-KEY:METHOD=AES-128,URI="key"\na1.ts', "is encrypted"),
        ("m3u8", "a1.ts", "#EXT-X-BYTERANGE:99999999@0\na1.ts", "too short"),
        ("m3u8", "a1.ts", "#EXT-X-BYTERANGE:many\na1.ts", "faulty playlist"),
        ("m3u8", "a1.ts", "#EXT-X-MAP:\na1.ts", "'URI' is missing"),
        ("m3u8", "a3.ts\n#EXT-X-ENDLIST", "", "is truncated"),
        ("m3u8", "a0.ts", "#EXT-X-STREAM-INF:BANDWIDTH=1\na.m3u8", "not a list of segments"),
        ("mpd", "<Period", "<BaseURL>example://video/</BaseURL><Period", "names the URL"),
        ("mpd", "<Representation", "<ContentProtection/><Representation", "is encrypted"),
        ("mpd", "</MPD>", "", "faulty playlist"),
        ("mpd", "<MPD", '<!DOCTYPE MPD [<!ENTITY a "b">]><MPD', "XML entities"),
        ("mpd", 'r="3"', 'r="999999999999"', "is missing"),
        ("mpd", 'mimeType="video', 'mimeType="audio', "holds no video"),
    ],
)
def test_a_faulty_playlist_is_refused_in_one_line(hls, dash, suffix, old, new, message):
    edit(playlist := hls.with_suffix(f".{suffix}"), old, new)
    with pytest.raises(InputError, match=message) as refusal:
        decoded(playlist)
    assert str(refusal.value).isprintable()


def test_a_playlist_needs_its_folder_and_a_segment_its_init(hls, dash):
    for playlist in hls, dash:
        with pytest.raises(InputError, match="is a playlist"):
            decoded(Pipe(playlist.read_bytes()))
    with pytest.raises(InputError, match="needs its init segment"):
        decoded(dash.with_name("chunk-stream0-00002.m4s"))


def test_a_ladder_of_playlists(encode, hls, dash):
    rungs = deepvque.score_ladder(hls, [encode, hls, dash], frames=8)
    assert [rung.result.score for rung in rungs] == [100] * 3
    assert [rung.bitrate for rung in rungs] == pytest.approx([bitrate(encode)] * 3, rel=0.1)
    assert rungs[1].size_bytes == sum(file.stat().st_size for file in [hls, *hls.parent.glob("*.ts")])
