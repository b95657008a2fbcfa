"""One page to send to a colleague. Each picture has a budget of bytes, so the page is under 15 MB for any video."""

import base64
import io
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from deepvque.localisation import drawing
from deepvque.localisation.grid import WindowGrid
from deepvque.localisation.regions import LISTED, Snapshot
from deepvque.pages import render_page
from deepvque.video.options import Crop

if TYPE_CHECKING:
    from deepvque.localisation.heatmap import Heatmap

_PICTURE_CHARACTERS = 9_000_000  # plotly.js takes nearly 5 MB more
_WHOLE_SHARE = 1 / 3  # of a moment's budget; the rest is for its lossless detail
_WHOLE_BOUNDS = 1152, 720
_DETAIL_SIZE = 576, 324
_SHRINK_MARGIN = 0.95  # bytes do not quite follow area, and each try costs an encoding
_MAP_BOUNDS = 320, 320  # the map is smooth, so the browser can enlarge it
_CHART_STRETCHES = 1000  # about one for each pixel of the chart's width
_View = dict[str, Any]


def heatmap_page(heatmap: "Heatmap", grid: WindowGrid, snapshots: list[Snapshot]) -> str:
    result = heatmap.result
    frames = result.per_frame["frame"]
    scores = result.per_frame["score"]
    shown = _extremes(scores)
    moments = [
        {
            "peak": region.peak,
            "span": (region.start_time, region.end_time),
            "score": scores[np.searchsorted(frames, region.peak.frame)],
            **_views(snapshot, grid, heatmap.colour_limit),
        }
        for region, snapshot in zip(heatmap.regions, snapshots, strict=True)
    ]
    trace = {"frame": frames[shown], "time": result.per_frame["time"][shown].round(4), "score": scores[shown].round(4)}
    return render_page(
        Path(__file__).with_suffix(".html"),
        title=f"Where {PurePath(result.distorted.name).name} is damaged",
        data={"trace": trace, "moments": moments},
        heatmap=heatmap,
        result=result,
        colour_bar=_address(drawing.colour_bar(256, 1), "png"),
    )


def _extremes(scores: np.ndarray) -> np.ndarray:
    """Few enough frames to chart, with every dip and spike among them."""
    stretches = np.array_split(np.arange(len(scores)), min(len(scores), _CHART_STRETCHES))
    return np.unique([part[pick(scores[part])] for part in stretches for pick in (np.argmin, np.argmax)])


def _views(snapshot: Snapshot, grid: WindowGrid, limit: float) -> dict[str, _View]:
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

    budget = _PICTURE_CHARACTERS / LISTED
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
