"""The reader's options as they are written in a manifest or a catalogue."""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from deepvque.errors import InputError

RAW_ONLY_OPTIONS = ("size", "pix_fmt", "fps")


def is_raw(path: Path) -> bool:
    return path.suffix.lower() == ".yuv"


def frame_bytes(size: tuple[int, int], pix_fmt: str) -> int:
    layout = av.VideoFormat(pix_fmt, *size)
    if layout.is_planar:  # chroma planes of odd sizes round up, so bits per pixel would not do
        return sum(math.ceil(part.bits / 8) * part.width * part.height for part in layout.components)
    return max(1, math.ceil(size[0] * layout.padded_bits_per_pixel / 8)) * size[1]


def parse_flag(text: str) -> bool:
    if text.lower() in ("true", "yes", "1"):
        return True
    if text.lower() in ("false", "no", "0"):
        return False
    raise InputError(f"{text!r} is neither true nor false")


def _size(text: str) -> tuple[int, int]:
    if found := re.fullmatch(r"([1-9]\d{0,4}) *[xX\N{MULTIPLICATION SIGN}] *([1-9]\d{0,4})", text):
        return int(found[1]), int(found[2])
    raise InputError(f"{text!r} is not a size such as 768x432")


def _pix_fmt(text: str) -> str:
    try:
        return av.VideoFormat(text.lower()).name
    except ValueError:
        raise InputError(f"{text!r} is not a pixel format such as yuv420p") from None


def _fps(text: str) -> Fraction:
    if re.fullmatch(r"\d+([.,]\d+|/[1-9]\d*)?", text) and (rate := Fraction(text.replace(",", "."))):
        return rate
    raise InputError(f"{text!r} is not a frame rate such as 25, 29.97 or 30000/1001")


OPTION_PARSERS: dict[str, Callable[[str], Any]] = {
    "size": _size,
    "pix_fmt": _pix_fmt,
    "fps": _fps,
    "shortest": parse_flag,
}
