"""A dataset from a table of references, distorted videos and human scores."""

from pathlib import Path
from typing import Any, cast

from deepvque.errors import InputError
from deepvque.tables import Row, Table, read_table
from deepvque.training.items import SCALES, Dataset, Item, Scale, collect_items
from deepvque.training.video_settings import OPTION_PARSERS, RAW_ONLY_OPTIONS, is_raw
from deepvque.video import VideoOptions


def read_manifest(
    path: Path, *, root: Path | None = None, scale: Scale | None = None, options: VideoOptions | None = None
) -> Dataset:
    """Read and check a manifest. `scale` picks the score column; `options` hold wherever a row gives none."""
    table = read_table(path, required=["reference", "distorted", *([scale] if scale else [])])
    score_column = scale or _only_scale(table)
    folder = (root or path.parent).absolute()

    def build(row: Row) -> Item:
        reference, distorted = row.path("reference", folder), row.path("distorted", folder)
        return Item(
            reference=reference,
            distorted=distorted,
            human_score=row.number(score_column),
            content=row.get("content"),
            distortion=row.get("distortion") or None,
            options=_row_options(row, options or {}, has_raw=is_raw(reference) or is_raw(distorted)),
            origin=row.origin,
        )

    items = collect_items(table, build)
    if not items:
        raise InputError(f"{path.name} has no rows below its header")
    name = path.absolute().parent.name if path.stem.lower() == "manifest" else path.stem
    return Dataset(name, items, score_column, higher_is_better=score_column == "mos", credit="")


def _row_options(row: Row, defaults: VideoOptions, *, has_raw: bool) -> VideoOptions:
    options: dict[str, Any] = {}
    for key, parse in OPTION_PARSERS.items():
        if key in RAW_ONLY_OPTIONS and not has_raw:
            continue  # beside encoded files, columns such as fps and size describe the test, not how to read it
        if text := row.get(key):
            try:
                options[key] = parse(text)
            except InputError as error:
                raise row.error(f"{key} {error}") from error
        elif key in defaults:
            options[key] = defaults.get(key)
    return cast(VideoOptions, options)


def _only_scale(table: Table) -> Scale:
    scales = [scale for scale in SCALES if scale in table.columns]
    if len(scales) != 1:
        raise InputError(
            f"{table.path.name} line {table.header_line}: needs one score column, mos (higher is better) or dmos "
            f"(higher is worse), and has {'both' if scales else 'neither'}"
        )
    return scales[0]
