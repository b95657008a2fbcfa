"""Profiles, orientation and field order, as FFmpeg attaches them to frames."""

import pytest
from PIL import Image, ImageCms

from deepvque.video.frame import Orientation
from tests.clips import ffmpeg, moving_frames, write_clip
from tests.video.files import formats

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
PICTURES = [Image.fromarray(frame) for frame in moving_frames(3, 64, 48)]


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tiff", "avif"])
def test_a_picture_gives_its_profile_and_its_orientation(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    PICTURES[0].save(tmp_path / f"tagged.{suffix}", icc_profile=PROFILE, exif=exif)
    PICTURES[0].save(tmp_path / f"plain.{suffix}")
    (tagged,), (plain,) = formats(tmp_path / f"tagged.{suffix}"), formats(tmp_path / f"plain.{suffix}")
    assert (tagged.icc_profile, tagged.orientation) == (PROFILE, Orientation(True, True, False))
    assert (plain.icc_profile, plain.orientation) == (None, Orientation())


@pytest.mark.parametrize("mode", ["P", "L", "LA", "RGBA", "I;16", "1"])
def test_every_kind_of_png_may_have_a_profile(tmp_path, mode):
    PICTURES[0].convert("L").convert(mode).save(tmp_path / "a.png", icc_profile=PROFILE)
    assert formats(tmp_path / "a.png")[0].icc_profile == PROFILE


def test_the_frames_of_png_video_share_one_profile(tmp_path):
    PICTURES[0].save(tmp_path / "a.png", icc_profile=PROFILE, save_all=True, append_images=PICTURES[1:])
    for index, picture in enumerate(PICTURES):
        picture.save(tmp_path / f"{index}.png", icc_profile=PROFILE)
    for video in tmp_path / "a.png", ffmpeg("-i", tmp_path / "%d.png", "-c", "copy", tmp_path / "a.mov"):
        first, _, last = formats(video)
        assert first.icc_profile == PROFILE
        assert last.icc_profile is first.icc_profile


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video", "ffv1"])
@pytest.mark.parametrize(("order", "top_first"), [("tff", True), ("bff", False), ("prog", None)])
def test_field_order(tmp_path, codec, order, top_first):
    clip = write_clip(tmp_path / "a.mp4", moving_frames(3, 64, 48))
    flags = [] if order == "prog" else ["-flags", "+ildct"]
    video = ffmpeg("-i", clip, "-vf", f"setfield={order}", *flags, "-c:v", codec, tmp_path / "b.mkv")
    assert [form.top_field_first for form in formats(video)] == [top_first] * 3
