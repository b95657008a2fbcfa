import pytest

from tests.clips import moving_frames, write_clip


@pytest.fixture(scope="session")
def frames():
    """Four seconds of RGB at 25 fps."""
    frames = moving_frames(100, 96, 64)
    frames.flags.writeable = False
    return frames


@pytest.fixture(scope="session")
def clip(frames, tmp_path_factory):
    """Those frames, lossless in 8-bit 4:2:0."""
    return write_clip(tmp_path_factory.mktemp("video") / "clip.mp4", frames)


@pytest.fixture(scope="session")
def encode(frames, tmp_path_factory):
    """An ordinary encode of them, with B-frames and a keyframe every second."""
    return write_clip(tmp_path_factory.mktemp("video") / "encode.mp4", frames, crf=20, options={"g": "25"})


@pytest.fixture(autouse=True)
def _ffmpeg_logs_nothing(capfd):
    yield
    assert capfd.readouterr().err == ""
