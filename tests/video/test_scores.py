"""The reader's promises, measured in points of the final score."""

import pytest

import deepvque
from tests.clips import ffmpeg, moving_frames, write_clip


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """For each model, one that it puts in the middle of its scale."""
    folder, frames = tmp_path_factory.mktemp("scores"), moving_frames(12, 352, 288)
    tags = {"colorspace": "smpte170m"}
    source = write_clip(folder / "a.mp4", frames, options=tags)
    crfs = {"default": 27, "paper": 36}
    return {
        name: (source, write_clip(folder / f"{crf}.mp4", frames, crf=crf, options=tags)) for name, crf in crfs.items()
    }


@pytest.fixture
def pair(pairs):
    return pairs["paper"]


@pytest.mark.parametrize("model", ["default", "paper"])
@pytest.mark.parametrize(
    ("suffix", "arguments", "points"),
    [
        ("ts", "-c copy", 0),
        ("y4m", "", 0),
        ("mkv", "-c:v ffv1 -vf setsar=4/3,setfield=tff", 0),
        *(("mkv", f"-c:v ffv1 -pix_fmt yuv420p{depth}le", 0.1) for depth in (10, 16)),
        *(("mkv", f"-c:v ffv1 -pix_fmt {name}", 1) for name in ("yuv422p", "yuv444p12le", "bgr0")),
        ("mkv", "-c:v ffv1 -color_range pc", 1),
        ("mkv", "-c:v ffv1 -colorspace bt709", 1),
    ],
)
def test_the_same_pictures_get_the_same_score(pairs, tmp_path, model, suffix, arguments, points):
    pair = pairs[model]
    expected = deepvque.score(*pair, model=model).score
    assert 20 < expected < 95
    reference, distorted = (ffmpeg("-i", path, *arguments.split(), tmp_path / f"{path.stem}.{suffix}") for path in pair)
    for converted in ((pair[0], distorted), (reference, pair[1]), (reference, distorted)):
        assert deepvque.score(*converted, model=model).score == pytest.approx(expected, abs=points)


@pytest.mark.parametrize(("offset", "trimmed"), [(None, "found"), (-4, "given")])
def test_an_offset_scores_as_hand_trimmed_input_does(pair, tmp_path, offset, trimmed):
    reference, distorted = (
        ffmpeg("-i", path, "-vf", "trim=start_frame=4", tmp_path / f"{path.stem}.y4m") for path in pair
    )
    result = deepvque.score(pair[0], distorted, offset=offset)
    assert result.score == deepvque.score(reference, distorted).score
    assert trimmed in result.alignment.describe()[0]


def test_a_freeze_lowers_the_score(frames):
    frozen = frames.copy()
    frozen[40:50] = frames[39]
    assert deepvque.score(frames, frozen).score < 99


@pytest.mark.parametrize(
    "name",
    [
        "newtonscradle.gif",
        "awesome_movie.mov",
        "weird_aspect.small.mpg",
        "test-25fps-interlaced.h264",
        "nasa_13013_rotated.mp4",
        "testsrc2_12bit_hdr.mp4",
        "sample_edit_list_only_preroll_sync_sample.mp4",
        "Turning_Lime.mkv",
    ],
)
def test_odd_files(shared_data, tmp_path, name):
    path = shared_data / "odd" / name
    assert deepvque.score(path, path).score == 100
    encode = ffmpeg("-v", "quiet", "-i", path, "-an", "-preset", "veryfast", "-crf", 45, tmp_path / "a.mp4")
    assert deepvque.score(path, encode).score < 95


@pytest.mark.parametrize("name", ["fps15_q27_nr999_plr5.3gp", "fps25_q35_nr999_plr5.3gp"])
def test_real_packet_loss_moves_nothing(shared_data, name):
    result = deepvque.score(shared_data / "inrs" / "reference.3gp", shared_data / "inrs" / name, frames=300)
    assert (result.alignment.method, result.alignment.offset, result.alignment.slips) == ("time", 0, ())
    assert any("lost or dropped frames" in warning for warning in result.warnings)
