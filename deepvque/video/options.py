"""The reader's options: as callers give them, and checked."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypedDict

import av

from deepvque.errors import InputError
from deepvque.video.frame import LUMA_WEIGHTS
from deepvque.video.picture import MAX_SIDE
from deepvque.video.tags import PRIMARIES_NAMES

Role = Literal["reference", "distorted"]


class VideoOptions(TypedDict, total=False):
    """Keyword options of everything that reads video. docs/inputs.md describes each."""

    shortest: bool
    offset: int
    pair_by: str
    start: int
    frames: int
    crop: str | tuple[int, int, int, int]
    crop_distorted: str | tuple[int, int, int, int]
    shift: str | tuple[int, int]
    fields: str
    size: str | tuple[int, int]
    distorted_size: str | tuple[int, int]
    pix_fmt: str
    distorted_pix_fmt: str
    fps: str | float
    reference_fps: str | float
    distorted_fps: str | float
    reference_range: str
    distorted_range: str
    reference_matrix: str
    distorted_matrix: str
    reference_transfer: str
    distorted_transfer: str
    reference_primaries: str
    distorted_primaries: str
    no_film_grain: bool
    bit_depth: int
    distorted_bit_depth: int
    channels_first: bool


ARRAY_OPTIONS = ("bit_depth", "distorted_bit_depth", "channels_first")  # no command takes arrays, so these have no flag


class Crop(NamedTuple):
    width: int
    height: int
    left: int
    top: int

    def __str__(self) -> str:
        return ":".join(map(str, self))


@dataclass(frozen=True)
class InputSettings:
    role: Role
    crop: Crop | None
    raw_size: tuple[int, int] | None
    raw_pix_fmt: str | None
    fallback_fps: float | None  # for an input without timestamps
    forced_fps: float | None  # replaces the timestamps
    range: str | None
    matrix: str | None
    transfer: str | None
    primaries: str | None
    no_film_grain: bool
    bit_depth: int | None
    channels_first: bool | None


@dataclass(frozen=True)
class Settings:
    reference: InputSettings
    distorted: InputSettings
    shortest: bool
    offset: int | None
    pair_by: str | None
    start: int | None
    frames: int | None
    shift: tuple[int, int] | None
    fields: str | None


def parse_options(options: Mapping[str, Any]) -> Settings:
    """Check every name and value. None stands for an option left out."""
    values: dict[str, Any] = dict.fromkeys(PARSERS)
    for name, value in options.items():
        if name not in PARSERS:
            raise InputError(f"unknown option {name!r}; the video options are {', '.join(PARSERS)}")
        parse, expected = PARSERS[name]
        try:
            values[name] = None if value is None else parse(value)
        except (TypeError, ValueError, ArithmeticError):
            spelt = name if name in ARRAY_OPTIONS else f"--{name.replace('_', '-')}"
            raise InputError(f"{spelt} must be {expected}, not {value!r}") from None

    def for_input(role: Role, crop: Crop | None) -> InputSettings:
        return InputSettings(
            role=role,
            crop=crop,
            raw_size=values.get(f"{role}_size") or values["size"],
            raw_pix_fmt=values.get(f"{role}_pix_fmt") or values["pix_fmt"],
            fallback_fps=values["fps"],
            forced_fps=values[f"{role}_fps"],
            range=values[f"{role}_range"],
            matrix=values[f"{role}_matrix"],
            transfer=values[f"{role}_transfer"],
            primaries=values[f"{role}_primaries"],
            no_film_grain=bool(values["no_film_grain"]),
            bit_depth=values.get(f"{role}_bit_depth") or values["bit_depth"],
            channels_first=values["channels_first"],
        )

    return Settings(
        reference=for_input("reference", values["crop"]),
        distorted=for_input("distorted", values["crop_distorted"]),
        shortest=bool(values["shortest"]),
        offset=values["offset"],
        pair_by=values["pair_by"],
        start=values["start"],
        frames=values["frames"],
        shift=values["shift"],
        fields=values["fields"],
    )


def _integer(value: Any, least: int = -(10**9), most: int = 10**9) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral | str) or not least <= int(value) <= most:
        raise ValueError
    return int(value)


def _integers(value: Any, *least: int) -> tuple[int, ...]:
    parts = re.split("[xX:]", value) if isinstance(value, str) else value
    return tuple(_integer(part, bound) for part, bound in zip(parts, least, strict=True))


def _rate(value: Any) -> float:
    rate = float(Fraction(str(value)))
    if not 0.001 <= rate <= 10000:
        raise ValueError
    return rate


_Parser = tuple[Callable[[Any], Any], str]  # the check, and what it expects


def _one_of(*choices: object) -> _Parser:
    return (lambda value: choices[choices.index(value)]), " or ".join(map(str, choices))


_CROP: _Parser = (lambda value: Crop(*_integers(value, 1, 1, 0, 0)), "WIDTH:HEIGHT:LEFT:TOP, such as 1920:800:0:140")
_SIZE: _Parser = (lambda value: _integers(value, 1, 1), "WIDTHxHEIGHT, such as 1920x1080")
_PIX_FMT: _Parser = (lambda value: av.VideoFormat(str(value)).name, "an FFmpeg pixel format, such as yuv420p10le")
_RATE: _Parser = (_rate, "a frame rate, such as 25 or 30000/1001")
_BIT_DEPTH: _Parser = (lambda value: _integer(value, 8, 16), "a number of bits from 8 to 16")
_PER_INPUT = {
    "fps": _RATE,
    "range": _one_of("limited", "full"),
    "matrix": _one_of(*LUMA_WEIGHTS),
    "transfer": _one_of("sdr", "pq", "hlg"),
    "primaries": _one_of(*PRIMARIES_NAMES),
}
PARSERS: dict[str, _Parser] = {
    "shortest": _one_of(True, False),
    "offset": (_integer, "a whole number of reference frames"),
    "pair_by": _one_of("order", "time"),
    "start": (lambda value: _integer(value, 0), "a frame number, from 0"),
    "frames": (lambda value: _integer(value, 1), "a number of frames, at least 1"),
    "crop": _CROP,
    "crop_distorted": _CROP,
    "shift": (lambda value: _integers(value, -MAX_SIDE, -MAX_SIDE), "RIGHT:DOWN in pixels, such as 2:0"),
    "fields": _one_of("stored", "telecine", "single", "double"),
    "size": _SIZE,
    "distorted_size": _SIZE,
    "pix_fmt": _PIX_FMT,
    "distorted_pix_fmt": _PIX_FMT,
    "fps": _RATE,
    **{f"{role}_{name}": parser for name, parser in _PER_INPUT.items() for role in ("reference", "distorted")},
    "no_film_grain": _one_of(True, False),
    "bit_depth": _BIT_DEPTH,
    "distorted_bit_depth": _BIT_DEPTH,
    "channels_first": _one_of(True, False),
}
