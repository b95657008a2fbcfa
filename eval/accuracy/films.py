"""Long sources of many shots, cut together from short clips."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import av
import numpy as np

from deepvque.files import staged
from eval.footage import ffmpeg

FPS = 24
WIDTH, HEIGHT = 480, 270
_CLIP_WIDTH, _CLIP_HEIGHT = 640, 360  # larger, so that two shots of one clip show different parts of it
_USUAL_SHOT_SECONDS = 4.0
_SHOT_SPREAD = 0.6  # of the logarithm of a shot's length: most last 2 to 8 seconds
_TUNING_SHARE = 3  # one clip in so many


def clips_of(data: Path, *, for_tuning: bool) -> list[Path]:
    """No clip serves both tuning and reporting."""
    clips = sorted([*data.glob("konvid/*.mp4"), *data.glob("sources/*.mp4")])
    return [clip for number, clip in enumerate(clips) if (number % _TUNING_SHARE == 0) == for_tuning]


def film(path: Path, clips: Sequence[Path], seconds: float, seed: int) -> Path:
    """Make it, unless it is there already. Like a camera's file, it has a keyframe every two seconds."""
    if path.exists():
        return path
    with staged(path) as draft, av.open(draft, "w") as container:
        options = {"crf": "12", "preset": "superfast", "x264-params": f"keyint={2 * FPS}:scenecut=0"}
        stream = container.add_stream("libx264", FPS, options)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.thread_count = WIDTH, HEIGHT, 1
        for planes in islice(_shots(clips, path.parent, np.random.default_rng(seed)), round(seconds * FPS)):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())
    return path


def _shots(clips: Sequence[Path], work: Path, random: np.random.Generator) -> Iterator[np.ndarray]:
    """A shot that outlasts its clip plays it to and fro."""
    while True:
        for number in random.permutation(len(clips)):
            frames = _frames(clips[number], work)
            there_and_back = frames + frames[-2:0:-1]
            left = int(random.integers((_CLIP_WIDTH - WIDTH) // 2 + 1))
            top = int(random.integers((_CLIP_HEIGHT - HEIGHT) // 2 + 1))
            for index in range(round(FPS * _USUAL_SHOT_SECONDS * random.lognormal(0, _SHOT_SPREAD))):
                yield _window(there_and_back[index % len(there_and_back)], left, top)


def _frames(clip: Path, work: Path) -> list[np.ndarray]:
    shape = "-an", "-s", f"{_CLIP_WIDTH}x{_CLIP_HEIGHT}", "-pix_fmt", "yuv420p", "-fps_mode", "passthrough"
    raw = ffmpeg(work / f"{clip.stem}.yuv", "-i", clip, *shape)
    return list(np.memmap(raw, np.uint8, "r").reshape(-1, _CLIP_WIDTH * _CLIP_HEIGHT * 3 // 2))


def _window(frame: np.ndarray, left: int, top: int) -> np.ndarray:
    """`left` and `top` count chroma samples."""
    luma = frame[: _CLIP_WIDTH * _CLIP_HEIGHT].reshape(_CLIP_HEIGHT, _CLIP_WIDTH)
    chroma = frame[luma.size :].reshape(2, _CLIP_HEIGHT // 2, _CLIP_WIDTH // 2)
    parts = luma[2 * top :, 2 * left :][:HEIGHT, :WIDTH], chroma[:, top:, left:][:, : HEIGHT // 2, : WIDTH // 2]
    return np.concatenate(parts, axis=None).reshape(-1, WIDTH)
