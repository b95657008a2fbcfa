"""Checking a manifest's rows, as far as that is possible without opening a video."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from deepvque.datasets.written_options import row_pair
from deepvque.errors import InputError
from deepvque.jobs.fingerprints import fingerprint
from deepvque.tables import Row, Table
from deepvque.video import VideoOptions
from deepvque.video.read.probing import files_behind


class Pair(NamedTuple):
    key: str  # of its result: equal only while the files, the model and the options are
    reference: str
    distorted: str
    options: VideoOptions


class PlannedRow(NamedTuple):
    line: int
    cells: list[str]
    pair: Pair | None
    error: str | None


def planned_rows(
    table: Table, folder: Path, defaults: VideoOptions, purpose: str, output: Path
) -> Iterator[PlannedRow]:
    """`purpose` stands for everything but the files and the video options that decides a score."""
    width = len(table.header)
    replaced = output.stat() if output.exists() else None
    for row in table:
        cells = row.values[:width] + [""] * (width - len(row.values))
        try:
            reference, distorted, options = row_pair(row, folder, defaults)
            files = [(path, _state(row, path)) for path in files_behind(reference, distorted)]
        except InputError as error:
            yield PlannedRow(row.line, cells, None, str(error).removeprefix(f"{row.origin}: "))
            continue
        if replaced and any(os.path.samestat(replaced, state) for _, state in files):
            raise InputError(f"cannot write {output}: it is an input, on {row.origin}")
        # The paths also say where one video's pictures end and the other's begin.
        key = fingerprint(f"{purpose} {[str(reference), str(distorted)]}", files, options)
        pair = Pair(key, str(reference), str(distorted), options)
        yield PlannedRow(row.line, cells, pair, None)


def _state(row: Row, path: Path) -> os.stat_result:
    try:
        state = path.stat()
    except OSError as error:
        raise row.error(f"cannot read {path} ({error.strerror})") from None
    if stat.S_ISDIR(state.st_mode):
        raise row.error(f"{path} is a folder without numbered pictures")
    if not stat.S_ISREG(state.st_mode):
        raise row.error(f"{path} is not a regular file")
    return state
