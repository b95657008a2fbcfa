"""The reader's options as they are written in a manifest or a catalogue."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

from deepvque.errors import InputError
from deepvque.video.options import InputSettings, parse_options
from deepvque.video.raw import RAW_SUFFIXES

RAW_ONLY_OPTIONS = ("size", "pix_fmt", "fps")


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


def parse_flag(text: str) -> bool:
    if text.lower() in ("true", "yes", "1"):
        return True
    if text.lower() in ("false", "no", "0"):
        return False
    raise InputError(f"{text!r} is neither true nor false")


def _checked(name: str, text: str, expected: str) -> InputSettings:
    """By the reader's own rules, once the habits of spreadsheets are undone."""
    try:
        return parse_options({name: _tidied(text)}).reference
    except InputError:
        raise InputError(f"{text!r} is not {expected}") from None


def _tidied(text: str) -> str:
    return text.lower().replace("\N{MULTIPLICATION SIGN}", "x").replace(",", ".")


def _fps(text: str) -> Fraction:
    _checked("fps", text, "a frame rate such as 25, 29.97 or 30000/1001")
    return Fraction(_tidied(text))


OPTION_PARSERS: dict[str, Callable[[str], Any]] = {
    "size": lambda text: _checked("size", text, "a size such as 768x432").raw_size,
    "pix_fmt": lambda text: _checked("pix_fmt", text, "a pixel format such as yuv420p").raw_pix_fmt,
    "fps": _fps,
    "shortest": parse_flag,
}
