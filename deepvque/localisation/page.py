"""One page to send to a colleague. Each picture has a budget of bytes, so the page is under 15 MB for any video."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from heapq import nlargest
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from deepvque.localisation import drawing
from deepvque.localisation.grid import WindowGrid
from deepvque.localisation.moments import SHOWN_INTERRUPTIONS, Moment
from deepvque.localisation.regions import LISTED, Snapshot, snapshot_of
from deepvque.pages import render_page
from deepvque.scoring.result import Result
from deepvque.scoring.timeline import timecode_of, timeline
from deepvque.video.options import Crop

if TYPE_CHECKING:
    from deepvque.localisation.heatmap import Heatmap

_PICTURE_CHARACTERS = 9_000_000  # plotly.js takes nearly 5 MB more
_WHOLE_SHARE = 1 / 3  # of a moment's budget; the rest is for its lossless detail
_WHOLE_BOUNDS = 1152, 720
_DETAIL_SIZE = 576, 324
_SHRINK_MARGIN = 0.95  # bytes do not quite follow area, and each try costs an encoding
_MAP_BOUNDS = 320, 320  # the map is smooth, so the browser can enlarge it
_SCENE_NAMES = "worst scene", "second worst scene", "third worst scene"
_MARKS = "ABCDEF"
_FAINT = 0.4  # of the colour scale; with `default`, about where a picture that is all like that stops being excellent
_FAINT_OPACITY = 0.25
_View = dict[str, Any]


@dataclass(frozen=True)
class _Entry:
    """One button of the page's list."""

    mark: str  # a letter for a moment, and a region's number
    title: str
    details: list[str]
    frames: tuple[int, int]  # that it stands for
    snapshot: Snapshot

    @property
    def place(self) -> tuple[int, int, int]:
        return self.snapshot.pair.index, self.snapshot.row, self.snapshot.column


def heatmap_page(heatmap: "Heatmap", grid: WindowGrid, snapshots: list[Snapshot], moments: list[Moment]) -> str:
    result = heatmap.result
    has_time = result.frames > 1
    entries = _moment_entries(result, grid, moments) if has_time and heatmap.regions else []
    for rank, (region, snapshot) in enumerate(zip(heatmap.regions, snapshots, strict=True), 1):
        details = [region.when(), region.where()] if has_time else [region.where()]
        frames = region.first_frame, region.last_frame
        entries.append(_Entry(str(rank), f"Distortion {region.peak.distortion:.3g}", details, frames, snapshot))
    distinct = {entry.place: entry.snapshot for entry in entries}
    budget = _PICTURE_CHARACTERS / max(len(distinct), LISTED)
    pictures = [_views(snapshot, grid, heatmap.colour_limit, budget) for snapshot in distinct.values()]
    listed = [_described(entry, heatmap) | {"pictures": list(distinct).index(entry.place)} for entry in entries]
    over_time = timeline(result)
    is_damaged = not all(entry["is_faint"] for entry in listed)
    return render_page(
        Path(__file__).with_suffix(".html"),
        title=f"Where {PurePath(result.distorted.name).name} {'is damaged' if is_damaged else 'differs'}",
        data={"timeline": over_time, "moments": listed, "pictures": pictures},
        scripts=["timeline.js"],
        heatmap=heatmap,
        result=result,
        timeline=over_time,
        moments=listed,
        is_damaged=is_damaged,
        colour_bar=_address(drawing.colour_bar(256, 1), "png"),
    )


def _moment_entries(result: Result, grid: WindowGrid, moments: list[Moment]) -> list[_Entry]:
    """The worst frame, the worst of each of the worst scenes, and the longest freezes and stalls."""

    def within(first_frame: int, last_frame: int) -> list[Moment]:
        return [moment for moment in moments if moment.first_frame <= last_frame and first_frame <= moment.last_frame]

    # Where a frame has several pictures, the worst of all need not be in the worst frame.
    in_worst_frame = within(result.worst.frame, result.worst.frame)
    worst = in_worst_frame[0] if in_worst_frame else max(moments, key=lambda moment: moment.harm)
    titles = {worst: "Worst frame" if in_worst_frame else "Worst picture"}
    details: dict[Moment, list[str]] = defaultdict(list)
    scenes = result.worst_scenes()
    for name, scene in zip(_SCENE_NAMES, scenes, strict=False):
        in_scene = [moment for moment in moments if scene.first_frame <= moment.pair.index <= scene.last_frame]
        if in_scene and scene.score != scenes[-1].score:
            moment = worst if worst in in_scene else max(in_scene, key=lambda moment: moment.harm)
            titles.setdefault(moment, name.capitalize())
            details[moment].append(f"{'the ' + name if moment is worst else 'the scene'} scores {scene.score:.1f}")
    for one in nlargest(SHOWN_INTERRUPTIONS, result.interruptions, key=lambda one: one.seconds):
        hidden = result.per_frame["frame"][result.per_frame["time"] < one.time + one.seconds]
        for moment in within(one.frame, int(hidden[-1]) if one.kind == "freeze" else one.frame):
            titles.setdefault(moment, one.kind.capitalize())
            details[moment].append(f"a {one.kind} of {one.seconds:.2f} s")
    entries = []
    for mark, (moment, title) in zip(_MARKS, titles.items(), strict=False):
        frames = moment.first_frame, moment.last_frame
        entries.append(_Entry(mark, title, details[moment], frames, snapshot_of(moment.pair, moment.cells, grid)))
    return entries


def _described(entry: _Entry, heatmap: "Heatmap") -> dict[str, Any]:
    snapshot, result = entry.snapshot, heatmap.result
    frames = result.per_frame["frame"]
    row = min(int(np.searchsorted(frames, snapshot.pair.index)), len(frames) - 1)
    time = float(result.per_frame["time"][row])
    score = float(result.per_frame["score"][row])
    is_good = not result.scale.all_bands or score >= result.scale.floor("good")
    is_faint = is_good and snapshot.cells[snapshot.row, snapshot.column] < _FAINT * heatmap.colour_limit
    return {
        "mark": entry.mark,
        "title": entry.title,
        "details": entry.details,
        "frames": entry.frames,
        "frame": snapshot.pair.index,
        "time": time,
        "timecode": timecode_of(result, time),
        "score": score,
        "x": int(heatmap.x[snapshot.column]),
        "y": int(heatmap.y[snapshot.row]),
        "is_faint": is_faint,
        "opacity": _FAINT_OPACITY if is_faint else drawing.opacity(snapshot.cells, heatmap.colour_limit),
    }


def _views(snapshot: Snapshot, grid: WindowGrid, limit: float, budget: float) -> dict[str, _View]:
    def view(area: Crop, size: tuple[int, int], kind: str, **settings: int) -> _View:
        pair = snapshot.pair
        map_size = drawing.fitted(area, *_MAP_BOUNDS)
        return {
            "reference": _address(drawing.photo(pair.reference, area, size), kind, **settings),
            "distorted": _address(drawing.photo(pair.distorted, area, size), kind, **settings),
            "map": _address(drawing.tint(snapshot.cells, grid, area, map_size, limit), "png", compress_level=1),
            "size": size,
            "box": drawing.box_within(snapshot.patch, area),
            "origin": (area.left + grid.x.origin, area.top + grid.y.origin),
        }

    def whole(shrink: float) -> _View:
        width = round(min(_WHOLE_BOUNDS[0], grid.whole.width) * shrink)
        height = round(min(_WHOLE_BOUNDS[1], grid.whole.height) * shrink)
        return view(grid.whole, drawing.fitted(grid.whole, width, height), "jpeg", quality=88)

    def detail(shrink: float) -> _View:
        area = grid.around(snapshot.row, snapshot.column, *(round(side * shrink) for side in _DETAIL_SIZE))
        return view(area, (area.width, area.height), "png", compress_level=1)

    return {"whole": _within(budget * _WHOLE_SHARE, whole), "detail": _within(budget * (1 - _WHOLE_SHARE), detail)}


def _within(budget: float, make: Callable[[float], _View]) -> _View:
    """The view, made smaller until it fits."""
    shrink = 1.0
    while True:
        view = make(shrink)
        characters = len(str(view))
        if characters <= budget:
            return view
        shrink *= _SHRINK_MARGIN * (budget / characters) ** 0.5


def _address(image: Image.Image, kind: str, **settings: int) -> str:
    file = io.BytesIO()
    image.save(file, kind, **settings)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
