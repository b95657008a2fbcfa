"""A manifest: a table of references and distorted videos, their human scores, and the options that read them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

from deepvque.datasets.items import RAW_ONLY_OPTIONS, SCALES, Dataset, Item, ScaleName, collect_items
from deepvque.errors import InputError
from deepvque.files import as_utf8
from deepvque.tables import Row, Table, read_table
from deepvque.tables.human_scores import ScoreRange
from deepvque.video.options import OPTIONS, SWITCH, Role, VideoOptions
from deepvque.video.read.sources import is_numbered, is_raw

_PAIR_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.is_column and not option.input_setting)


def read_manifest(
    path: Path,
    *,
    root: Path | None = None,
    scale: ScaleName | None = None,
    score_range: ScoreRange | None = None,
    options: VideoOptions | None = None,
) -> Dataset:
    """Read and check a manifest. `scale` picks the score column; `options` hold wherever a row gives none."""
    table = read_table(path, required=["reference", "distorted", *([scale] if scale else [])])
    score_column = scale or _only_scale(table)
    folder = (root or path.parent).absolute()

    def build(row: Row) -> Item:
        reference, distorted, row_options = row_pair(row, folder, options or {})
        return Item(
            reference=reference,
            distorted=distorted,
            human_score=row.number(score_column),
            content=row.get("content"),
            distortion=row.get("distortion") or None,
            options=row_options,
            origin=row.origin,
            line=row.line,
        )

    items = collect_items(table, build, lambda row: (row, score_column), score_range)
    if not items:
        raise InputError(f"{path.name} has no rows below its header")
    name = path.absolute().parent.name if path.stem.lower() == "manifest" else path.stem
    return Dataset(as_utf8(name), items, score_column, higher_is_better=score_column == "mos", credit="")


def _only_scale(table: Table) -> ScaleName:
    scales = [scale for scale in SCALES if scale in table.columns]
    if len(scales) != 1:
        raise InputError(
            f"{table.path.name} line {table.header_line}: needs one score column, mos (higher is better) or dmos "
            f"(higher is worse), and has {'both' if scales else 'neither'}"
        )
    return scales[0]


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
