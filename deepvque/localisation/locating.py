"""From a pair of videos to a `Heatmap` and its files, in the one pass that scores them."""

import math
import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Unpack

import numpy as np

from deepvque.errors import InputError
from deepvque.features.extractor import Measurement, Volume
from deepvque.files import check_outputs, staged
from deepvque.localisation.grid import Grid
from deepvque.localisation.heatmap import Heatmap
from deepvque.localisation.local_distance import LocalDistance
from deepvque.localisation.regions import RegionFinder, Snapshot
from deepvque.localisation.spool import Spool
from deepvque.model import Model, load_model
from deepvque.scoring.devices import AUTO
from deepvque.scoring.measuring import Progress, measure
from deepvque.scoring.score import STANDARD_DISTANCE, scorer
from deepvque.video import Source, VideoOptions
from deepvque.video.options import Crop
from deepvque.video.read.probing import files_behind

if TYPE_CHECKING:
    from deepvque.localisation.overlay_video import OverlayVideo

KINDS = (".npz", ".mp4", ".png", ".html")
Output = str | os.PathLike[str]


def heatmap(
    reference: Source,
    distorted: Source,
    *,
    output: Output | Iterable[Output] = (),
    model: str | os.PathLike[str] | Model = "default",
    window: int | None = None,
    overlap: int | None = None,
    side_by_side: bool = False,
    colour_limit: float | None = None,
    viewing_distance: float = STANDARD_DISTANCE,
    threads: int | None = None,
    device: str = AUTO,
    progress: Progress | None = None,
    **options: Unpack[VideoOptions],
) -> Heatmap:
    """Find where and when `distorted` differs visibly from `reference`, and score it.

    `output` is one path or several, each ending in .npz, .mp4, .png or .html. All are written, or none.
    `window` and `overlap` are the side of the squares that the distance is taken in, and how much neighbours share,
    in pixels of the reference. `side_by_side` adds the reference to an .mp4. `colour_limit` is the distance that gets
    the brightest colour. The model sets the numbers that are left out. The rest is as for `deepvque.score`.
    """
    paths = [Path(path) for path in ([output] if isinstance(output, str | os.PathLike) else output)]
    _check_request(paths, side_by_side, colour_limit)
    check_outputs(paths, files_behind(reference, distorted))
    model = load_model(model)
    distance = LocalDistance(model, viewing_distance, window, overlap)
    to_result = scorer(model, None, viewing_distance)
    limit = colour_limit or distance.colour_limit()
    with ExitStack() as cleanup:
        drafts = [(path.suffix.lower(), cleanup.enter_context(staged(path))) for path in paths]
        videos = []
        for draft in (draft for kind, draft in drafts if kind == ".mp4"):
            from deepvque.localisation.overlay_video import OverlayVideo

            videos.append(cleanup.enter_context(OverlayVideo(draft, limit, side_by_side, threads)))
        spool = Spool(cleanup.enter_context(TemporaryFile()))
        mapper = _Mapper(distance, spool, videos)
        features = measure(
            reference,
            distorted,
            model,
            threads=threads,
            device=device,
            progress=progress,
            observers=[mapper],
            **options,
        )
        for video in videos:
            video.finish()
        grid, worst = mapper.grid, mapper.finder.worst()
        volume = np.arange(len(mapper.lengths)).repeat(mapper.lengths)
        found = Heatmap(
            distortion=spool.array(),
            frame=np.bincount(volume, features.frame) / np.bincount(volume),
            time=np.bincount(volume, features.time) / np.bincount(volume),
            y=grid.y.coordinates,
            x=grid.x.coordinates,
            window=grid.x.window,
            overlap=grid.x.window - grid.x.step,
            colour_limit=limit,
            regions=tuple(region for region, _ in worst),
            result=to_result(features),
        )
        for kind, draft in drafts:
            _write(kind, draft, found, spool, grid, [snapshot for _, snapshot in worst])
    return found


def _check_request(paths: list[Path], side_by_side: bool, colour_limit: float | None) -> None:
    for path in paths:
        if path.suffix.lower() not in KINDS:
            raise InputError(f"cannot tell what to write to {path}: end its name in one of {', '.join(KINDS)}")
    if side_by_side and not any(path.suffix.lower() == ".mp4" for path in paths):
        raise InputError("--side-by-side is for video: add an output that ends in .mp4")
    if colour_limit is not None and not 0 < colour_limit < math.inf:
        raise InputError(f"the colour limit must be a number above 0, not {colour_limit}")


def _write(kind: str, path: Path, found: Heatmap, spool: Spool, grid: Grid, snapshots: list[Snapshot]) -> None:
    """Drawing is imported only where it is needed, so that an .npz costs little more than a score."""
    if kind == ".npz":
        spool.write_npz(path, found)
    elif kind == ".png":
        from deepvque.localisation.sheet import draw_sheet

        draw_sheet(found, grid, snapshots).save(path, "PNG", compress_level=3)
    elif kind == ".html":
        from deepvque.localisation.page import heatmap_page

        path.write_text(heatmap_page(found, grid, snapshots), encoding="utf-8")


class _Mapper:
    """Maps each volume as scoring shows it, and hands the map on."""

    grid: Grid
    finder: RegionFinder

    def __init__(self, distance: LocalDistance, spool: Spool, videos: list["OverlayVideo"]) -> None:
        self._distance, self._spool, self._videos = distance, spool, videos
        self.lengths: list[int] = []  # of the volumes

    def __call__(self, volume: Volume, measurement: Measurement) -> None:
        if not hasattr(self, "grid"):
            area = Crop(volume[0].reference.width, volume[0].reference.height, *volume[0].origin)
            self.grid = self._distance.lay_out(area, measurement.viewing_size)
            self.finder = RegionFinder(self.grid)
        cells = self._distance(measurement.errors)
        self.lengths.append(len(volume))
        self._spool.add(cells)
        self.finder.add(volume, cells)
        for video in self._videos:
            video.add(volume, cells, self.grid)
