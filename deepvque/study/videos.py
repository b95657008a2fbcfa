"""The table of videos, and finding them under the names that other files use."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from deepvque.errors import InputError, listed
from deepvque.tables import MISSING, FirstSpelling, Row, Table, column_key, fold, is_number

_ENDING = re.compile(
    r"\.(mp4|mkv|mov|webm|avi|ts|m4v|ivf|yuv|y4m|h?26[456]|hevc|jsonl?|xml|csv|log|txt)$"
    r"|[._-](vmaf|x?psnr|(ms[_-]?)?ssim|deepvque|stats|metrics)$"
)
_MAX_FPS = 10_000  # beyond any display, so the column holds something else
_RATIO = re.compile(r"(\d{1,9}) */ *([1-9]\d{0,8})")


@dataclass(frozen=True)
class Video:
    name: str
    scene: str
    shot: str
    fps: float | None  # None until the video is decoded
    mos: float | None
    ci: float | None  # half the width of the 95% interval
    row: Row

    def files(self, folder: Path) -> list[Path]:
        """Those of the reference and the distorted video, where the table names them."""
        from deepvque.video.read.sources import files_behind  # late, for it loads the video stack

        paths = files_behind(*(self.row.path(column, folder) for column in ("reference", "distorted")))
        if missing := [path for path in paths if not path.exists()]:
            raise self.row.error(f"{missing[0]} does not exist")
        return paths


def rows_by_name(table: Table) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for row in table:
        first = rows.setdefault(_name(row), row)
        if first is not row:
            raise row.error(f"the video {_name(row)!r} is also on line {first.line}")
    if not rows:
        raise InputError(f"{table.path.name} has no rows")
    return rows


def has_dmos(table: Table) -> bool:
    return "dmos" in table.columns and "mos" not in table.columns


def usual_scene_column(table: Table) -> str:
    """A manifest for `train` has `content`, or else each reference is one."""
    for column in "scene", "content", "reference":
        if column in table.columns:
            return column
    raise InputError(f"{table.path.name} has no scene column: add one, or name another with --scene-column")


def choose_videos(table: Table, rows: Iterable[Row], scene_column: str, only: Sequence[str]) -> list[Video]:
    """The rows that pass `only`. Each of its "column=value" must hold, or for one column, any of them."""
    wanted = defaultdict(list)
    for condition in only:
        column, equals, value = condition.partition("=")
        if not equals or column_key(column) not in table.columns:
            raise InputError(f"--only {condition!r} must be column=value, for one of {', '.join(table.columns)}")
        wanted[column_key(column)].append(value.strip())
    rows = list(rows)
    for column, values in wanted.items():
        for value in values:
            if not any(_holds(row, column, value) for row in rows):
                found = listed(dict.fromkeys(row.get(column) for row in rows))
                raise InputError(f"no chosen row of {table.path.name} has {column}={value}; they have {found}")
        rows = [row for row in rows if any(_holds(row, column, value) for value in values)]
    scenes = FirstSpelling()
    shots = FirstSpelling()
    return [_video(row, scenes(row.text(column_key(scene_column))), shots(row.get("shot"))) for row in rows]


def _name(row: Row) -> str:
    """A manifest for `train` names a video by its file alone."""
    return row.text("video" if "video" in row.table.columns else "distorted")


def _holds(row: Row, column: str, value: str) -> bool:
    cell = row.get(column)
    if is_number(cell) and is_number(value):
        return row.number(column) == row.table.number(column, value)
    return fold(cell) == fold(value)


def _video(row: Row, scene: str, shot: str) -> Video:
    ratio = _RATIO.fullmatch(row.get("fps"))
    fps = int(ratio[1]) / int(ratio[2]) if ratio else _optional(row, "fps")
    ci = _optional(row, "ci")
    if fps is not None and not 0 < fps < _MAX_FPS:
        raise row.error(f"fps {row.get('fps')!r} is not a frame rate")
    if ci is not None and ci < 0:
        raise row.error(f"ci {ci:g} is negative; it is half the width of the interval")
    mos = _optional(row, "dmos" if has_dmos(row.table) else "mos")
    return Video(_name(row), scene, shot, fps, mos, ci, row)


def _optional(row: Row, column: str) -> float | None:
    return None if fold(row.get(column)) in MISSING else row.number(column)


class NameMatcher:
    """Finds "Clip 1" as "clip 1.mp4" or "logs/clip 1_vmaf.json". The closest spelling wins; a tie is refused."""

    def __init__(self, names: Iterable[str], origin: Path) -> None:
        self._origin = origin
        self._names = set(names)
        self._by_spelling: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for name in sorted(self._names):
            for distance, spelling in enumerate(_spellings(name)):
                self._by_spelling[spelling].append((distance, name))

    def has(self, written: str) -> bool:
        return bool(self._closest(written))

    def find(self, written: str) -> str | None:
        closest = self._closest(written)
        if len(closest) > 1:
            raise InputError(f"{written!r} could be any of {listed(closest)} in {self._origin.name}")
        return closest[0] if closest else None

    def _closest(self, written: str) -> list[str]:
        if written in self._names:
            return [written]
        for distance, spelling in enumerate(_spellings(written)):
            # Only one side may be cut down to a bare name, or "x264/clip" would pass for "x265/clip".
            is_bare = distance > 0 and "/" not in spelling and _has_folder(written)
            found = [
                (steps, name)
                for steps, name in self._by_spelling.get(spelling, [])
                if not (is_bare and steps > 0 and _has_folder(name))
            ]
            if found:
                fewest_steps, _ = min(found)
                return [name for steps, name in found if steps == fewest_steps]
        return []


def _has_folder(name: str) -> bool:
    return "/" in name or "\\" in name


def _spellings(name: str) -> list[str]:
    """From the whole name down to the bare one, without folders and endings."""
    endings = [fold(name).removeprefix("'").replace("\\", "/")]
    while True:
        shorter = _ENDING.sub("", endings[-1])
        if shorter in (endings[-1], ""):
            break
        endings.append(shorter)
    return [one.split("/", depth)[-1] for depth in range(endings[0].count("/") + 1) for one in endings]
