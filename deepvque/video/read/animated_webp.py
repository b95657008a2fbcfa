"""Animated WebP, which Pillow reads and this FFmpeg does not."""

import io
from collections.abc import Generator
from statistics import mean, median

import numpy as np

from deepvque.errors import InputError
from deepvque.video.frame import Format, Frame, Header, Orientation, check_size
from deepvque.video.picture import Plane
from deepvque.video.read.bytestream import ByteStream
from deepvque.video.read.demuxing import truncated
from deepvque.video.read.signatures import is_cut_short

_EXIF_ORIENTATION = 0x0112
_ORIENTATIONS = {
    2: Orientation(False, True, False),
    3: Orientation(False, True, True),
    4: Orientation(False, False, True),
    5: Orientation(True, False, False),
    6: Orientation(True, True, False),
    7: Orientation(True, True, True),
    8: Orientation(True, False, True),
}


def is_animated_webp(head: bytes) -> bool:
    return head.startswith(b"RIFF") and head[8:16] == b"WEBPVP8X" and bool(int.from_bytes(head[20:21]) & 2)


def webp_frames(stream: ByteStream, header: Header) -> Generator[Frame]:
    from PIL.WebPImagePlugin import WebPImageFile  # here, to spare other inputs the import

    data = _whole(stream, header.name)
    width, height = (int.from_bytes(data[start : start + 3], "little") + 1 for start in (24, 27))
    check_size(header.name, width, height)
    durations_ms = _durations_ms(data)
    header.frames, header.is_picture_format = len(durations_ms), len(durations_ms) == 1
    is_timed = len(durations_ms) > 1 and median(durations_ms) > 0
    if is_timed:
        # Durations are rounded to milliseconds, and an encoder merges equal frames into a longer one.
        usual_ms = sorted(filter(None, durations_ms))[len(durations_ms) // 4]
        header.fps = 1000 / mean(ms for ms in durations_ms if abs(ms - usual_ms) <= 1)
    index = elapsed_ms = 0
    try:
        image = WebPImageFile(io.BytesIO(data))
        form = Format(
            width,
            height,
            "rgba" if image.mode == "RGBA" else "rgb24",
            "rgb",
            8,
            has_alpha=image.mode == "RGBA",
            icc_profile=image.info.get("icc_profile") or None,
            orientation=_ORIENTATIONS.get(image.getexif().get(_EXIF_ORIENTATION, 1), Orientation()),
        )
        for index, duration_ms in enumerate(durations_ms):
            image.seek(index)
            planes = tuple(Plane(np.asarray(band), width) for band in image.split())
            yield Frame(planes, form, elapsed_ms / 1000 if is_timed else None, duration_ms / 1000)
            elapsed_ms += duration_ms
    except (OSError, EOFError, SyntaxError):
        raise InputError(f"{header.name} fails to decode near frame {index}; use an undamaged copy") from None


def webp_bits_and_seconds(stream: ByteStream, name: str) -> tuple[int, float]:
    data = _whole(stream, name)
    return 8 * len(data), sum(_durations_ms(data)) / 1000


def _whole(stream: ByteStream, name: str) -> bytes:
    data = b"".join(iter(stream.read, b""))
    if is_cut_short(stream, "webp"):
        raise truncated(name)
    return data


def _durations_ms(data: bytes) -> list[int]:
    """Pillow tells a frame's duration only after decoding it, which is too late for the rate."""
    durations, position = [], 12
    while position < int.from_bytes(data[4:8], "little") + 8 <= len(data):
        length = int.from_bytes(data[position + 4 : position + 8], "little")
        if data[position : position + 4] == b"ANMF":
            durations.append(int.from_bytes(data[position + 20 : position + 23], "little"))
        position += 8 + length + length % 2
    return durations
