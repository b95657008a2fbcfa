"""The reader's options as people write them in a manifest or a catalogue."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

from deepvque.errors import InputError
from deepvque.tables import Row
from deepvque.video.options import OPTIONS, SWITCH, Role, VideoOptions
from deepvque.video.read.probing import is_raw
from deepvque.video.read.sources import is_numbered

# The columns that describe an input, which only raw video needs, and those that describe a pair.
RAW_ONLY_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.is_column and option.input_setting)
_PAIR_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.is_column and not option.input_setting)


def parse_flag(text: str) -> bool:
    if text.lower() in ("true", "yes", "1"):
        return True
    if text.lower() in ("false", "no", "0"):
        return False
    raise InputError(f"{text!r} is neither true nor false")


def _parse(name: str, text: str) -> Any:
    """By the reader's own rules, once the habits of spreadsheets are undone."""
    kind = OPTIONS[name].kind
    if kind is SWITCH:
        return parse_flag(text)
    try:
        return kind.parse(text.lower().replace("\N{MULTIPLICATION SIGN}", "x").replace(",", "."))
    except (ValueError, ArithmeticError):
        raise InputError(f"{text!r} is not {kind.expected}") from None


OPTION_PARSERS: dict[str, Callable[[str], Any]] = {
    name: partial(_parse, name) for name in (*RAW_ONLY_OPTIONS, *_PAIR_OPTIONS)
}


def row_pair(row: Row, folder: Path, defaults: VideoOptions) -> tuple[Path, Path, VideoOptions]:
    """A manifest row's reference and distorted video, and how to read them. Its own cells override `defaults`."""
    reference, distorted = row.path("reference", folder), row.path("distorted", folder)
    unused = _unused_options({"reference": reference, "distorted": distorted})
    # A rate from --fps stays, as in `score`: a bare stream has no timestamps either.
    options = {name: value for name, value in defaults.items() if name not in unused or name == "fps"}
    for name, parse in OPTION_PARSERS.items():
        text = None if name in unused else row.get(name)
        if text:
            try:
                options[name] = parse(text)
            except InputError as error:
                raise row.error(f"{name} {error}") from error
    return reference, distorted, cast(VideoOptions, options)


def _unused_options(paths: dict[Role, Path]) -> set[str]:
    """Beside encoded files, columns such as fps and size describe the test, not how to read it."""
    raw = {role for role, path in paths.items() if is_raw(path)}
    without_rate = raw | {role for role, path in paths.items() if is_numbered(path)}
    needed_by = {"raw_size": raw, "raw_pix_fmt": raw, "fallback_fps": without_rate}
    return {
        name
        for name, option in OPTIONS.items()
        if option.input_setting in needed_by and needed_by[option.input_setting].isdisjoint(option.roles)
    }
