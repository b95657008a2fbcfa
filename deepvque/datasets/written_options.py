"""The reader's options as people write them in a manifest or a catalogue."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

from deepvque.errors import InputError
from deepvque.tables import Row
from deepvque.video import VideoOptions
from deepvque.video.options import PARSERS, parse_options
from deepvque.video.read.numbered import is_numbered
from deepvque.video.read.probing import is_raw

RAW_ONLY_OPTIONS = ("size", "pix_fmt", "fps")


def parse_flag(text: str) -> bool:
    if text.lower() in ("true", "yes", "1"):
        return True
    if text.lower() in ("false", "no", "0"):
        return False
    raise InputError(f"{text!r} is neither true nor false")


def _parse(name: str, text: str) -> Any:
    """By the reader's own rules, once the habits of spreadsheets are undone."""
    parse, expected = PARSERS[name]
    try:
        return parse(text.lower().replace("\N{MULTIPLICATION SIGN}", "x").replace(",", "."))
    except (ValueError, ArithmeticError):
        raise InputError(f"{text!r} is not {expected}") from None


OPTION_PARSERS: dict[str, Callable[[str], Any]] = {name: partial(_parse, name) for name in RAW_ONLY_OPTIONS}
OPTION_PARSERS["shortest"] = parse_flag


def parsed_values(options: VideoOptions) -> VideoOptions:
    """Checked, and in the form that cells are parsed to, so that "768x432" and (768, 432) name one measurement."""
    parse_options(options)
    return cast(VideoOptions, {name: PARSERS[name][0](value) for name, value in options.items() if value is not None})


def row_pair(row: Row, folder: Path, defaults: VideoOptions) -> tuple[Path, Path, VideoOptions]:
    """A manifest row's reference and distorted video, and how to read them. Its own cells override `defaults`."""
    reference, distorted = row.path("reference", folder), row.path("distorted", folder)
    # Beside encoded files, columns such as fps and size describe the test, not how to read it.
    ignored: tuple[str, ...] = () if is_raw(reference) or is_raw(distorted) else RAW_ONLY_OPTIONS
    ignored += () if is_raw(distorted) else ("distorted_size", "distorted_pix_fmt")
    if is_numbered(reference) or is_numbered(distorted):  # which state no rate
        ignored = tuple(key for key in ignored if key != "fps")
    # The flag --fps stays, as in `score`: a bare stream has no timestamps either.
    options = {key: value for key, value in defaults.items() if key not in ignored or key == "fps"}
    for key, parse in OPTION_PARSERS.items():
        if key not in ignored and (text := row.get(key)):
            try:
                options[key] = parse(text)
            except InputError as error:
                raise row.error(f"{key} {error}") from error
    return reference, distorted, cast(VideoOptions, options)
