"""A dataset from a table of references, distorted videos and human scores."""

from pathlib import Path

from deepvque.datasets.items import SCALES, Dataset, Item, ScaleName, collect_items
from deepvque.datasets.written_options import row_pair
from deepvque.errors import InputError
from deepvque.files import as_utf8
from deepvque.tables import Row, Table, read_table
from deepvque.tables.human_scores import ScoreRange
from deepvque.video import VideoOptions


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
