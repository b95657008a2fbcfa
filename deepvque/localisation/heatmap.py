"""From a pair of videos to a `Heatmap` and its files, in the one pass that scores them."""

import json
import math
import os
import shutil
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Unpack

import numpy as np

from deepvque.errors import InputError
from deepvque.features.extractor import Measurement, Volume
from deepvque.files import check_outputs, staged
from deepvque.localisation.grid import LocalDistance, WindowGrid
from deepvque.localisation.moments import Moment, MomentKeeper
from deepvque.localisation.regions import Region, RegionFinder, Snapshot
from deepvque.localisation.shots import Shots
from deepvque.model import Model, load_model
from deepvque.peers import Peers
from deepvque.scoring.devices import AUTO
from deepvque.scoring.measuring import Progress, measure
from deepvque.scoring.result import Result
from deepvque.scoring.score import STANDARD_DISTANCE, scorer
from deepvque.video import FramePair, Source, VideoOptions
from deepvque.video.options import Crop
from deepvque.video.read.sources import files_behind

if TYPE_CHECKING:
    from deepvque.localisation.overlay_video import OverlayVideo

_SUFFIXES = (".npz", ".mp4", ".png", ".html")
_HALF_BRIGHT_MOTION = 100.0  # in squared 8-bit levels: a frozen area that misses this much is at half the colour limit
Output = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Heatmap:
    """`distortion[t, y, x]` is the feature distance in each cell. It is read-only, and stays on disk until it is used.

    `frame`, `time`, `y` and `x` are the cells' centres, in frames, seconds and pixels of the upright reference.
    `regions` are the worst events, the worst first, and `result` is what `deepvque.score` returns.
    """

    distortion: np.ndarray
    frame: np.ndarray
    time: np.ndarray
    y: np.ndarray
    x: np.ndarray
    window: int
    overlap: int
    colour_limit: float
    regions: tuple[Region, ...]
    result: Result

    def to_json(self) -> str:
        """One line: the result's fields, and all of these but the arrays."""
        own = {"window": self.window, "overlap": self.overlap, "colour_limit": self.colour_limit}
        regions = [asdict(region) for region in self.regions]
        return json.dumps(self.result.to_builtins() | own | {"regions": regions}, allow_nan=False)

    def _repr_html_(self) -> str:
        from deepvque.localisation.notebook import heatmap_html

        return heatmap_html(self)

    def __repr__(self) -> str:
        return f"Heatmap(shape={self.distortion.shape}, regions={len(self.regions)}, score={self.result.score:.2f})"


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
    pool: str | None = None,
    metrics: str | Iterable[str] = (),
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
    peers = Peers.named(metrics)
    to_result = scorer(model, pool, viewing_distance, peers)
    limit = colour_limit or distance.colour_limit()
    with ExitStack() as cleanup:
        drafts = [(path.suffix.lower(), cleanup.enter_context(staged(path))) for path in paths]
        videos = []
        for draft in (draft for kind, draft in drafts if kind == ".mp4"):
            from deepvque.localisation.overlay_video import OverlayVideo

            videos.append(cleanup.enter_context(OverlayVideo(draft, limit, side_by_side, threads)))
        map_file = _MapFile(cleanup.enter_context(TemporaryFile()))
        shots = Shots()
        keeper = MomentKeeper(model, viewing_distance, shots) if any(kind == ".html" for kind, _ in drafts) else None
        mapper = _Mapper(distance, map_file, videos, shots, keeper)
        features = measure(
            reference,
            distorted,
            model,
            peers=peers,
            threads=threads,
            device=device,
            progress=progress,
            observers=[mapper],
            **options,
        )
        for video in videos:
            video.finish()
        grid = mapper.grid
        shots.settle(features.report.cuts)
        worst = mapper.finder.worst()
        moments = keeper.moments() if keeper else []
        found = Heatmap(
            distortion=map_file.array(),
            frame=np.array(mapper.frames),
            time=np.array(mapper.times),
            y=grid.y.coordinates,
            x=grid.x.coordinates,
            window=grid.x.window,
            overlap=grid.x.window - grid.x.step,
            colour_limit=limit,
            regions=tuple(region for region, _ in worst),
            result=to_result(features),
        )
        for kind, draft in drafts:
            _write(kind, draft, found, map_file, grid, [snapshot for _, snapshot in worst], moments)
    return found


def _check_request(paths: list[Path], side_by_side: bool, colour_limit: float | None) -> None:
    for path in paths:
        if path.suffix.lower() not in _SUFFIXES:
            raise InputError(f"cannot tell what to write to {path}: end its name in one of {', '.join(_SUFFIXES)}")
    if side_by_side and not any(path.suffix.lower() == ".mp4" for path in paths):
        raise InputError("--side-by-side is for video: add an output that ends in .mp4")
    if colour_limit is not None and not 0 < colour_limit < math.inf:
        raise InputError(f"the colour limit must be a number above 0, not {colour_limit}")


def _write(
    kind: str,
    path: Path,
    found: Heatmap,
    map_file: "_MapFile",
    grid: WindowGrid,
    snapshots: list[Snapshot],
    moments: list[Moment],
) -> None:
    """Drawing is imported only where it is needed, so that an .npz costs little more than a score."""
    if kind == ".npz":
        map_file.write_npz(path, found)
    elif kind == ".png":
        from deepvque.localisation.drawing import draw_sheet

        draw_sheet(found, grid, snapshots).save(path, "PNG", compress_level=3)
    elif kind == ".html":
        from deepvque.localisation.page import heatmap_page

        path.write_text(heatmap_page(found, grid, snapshots, moments), encoding="utf-8")


class _Mapper:
    """Maps each volume as scoring shows it, and hands the map on."""

    grid: WindowGrid
    finder: RegionFinder

    def __init__(
        self,
        distance: LocalDistance,
        map_file: "_MapFile",
        videos: list["OverlayVideo"],
        shots: Shots,
        keeper: MomentKeeper | None,
    ) -> None:
        self._shots = shots
        self._keeper = keeper
        self._distance = distance
        self._map_file = map_file
        self._videos = videos
        self._colour_limit = distance.colour_limit()
        self.frames: list[float] = []  # the middle of each layer of the map
        self.times: list[float] = []

    def __call__(self, volume: Volume, measurement: Measurement) -> None:
        if not self.frames:
            area = Crop(volume[0].reference.width, volume[0].reference.height, *volume[0].origin)
            self.grid = self._distance.lay_out(area, measurement.viewing_size)
            self.finder = RegionFinder(self.grid, self._shots)
        cells = self._distance(measurement.errors)
        pictures = []
        start = 0
        for end, pair in enumerate(volume, start=1):
            self._shots.see(pair)
            if pair.frozen_until or end == len(volume):
                self._add(volume[start:end], cells)
                start = end
            if pair.frozen_until:
                self._shots.see(pair.frozen_until)
                pictures.append((pair.frozen_until, self._add_freeze(pair, pair.frozen_until)))
            else:
                pictures.append((pair, cells))
        if self._keeper:
            self._keeper.add(volume, measurement, pictures)

    def _add_freeze(self, held: FramePair, last: FramePair) -> np.ndarray:
        """The held picture may be perfect, so this layer shows where the source moved on without it."""
        rows, columns = (axis.averaging(axis.size, 1) for axis in (self.grid.y, self.grid.x))
        missed = rows @ np.square(last.reference.y.levels() - held.reference.y.levels(), dtype=float) @ columns.T
        cells = self._colour_limit * missed / (missed + _HALF_BRIGHT_MOTION)
        frame_seconds = held.showing.seconds / held.weight
        index = min(held.index + 1, last.index)
        first = replace(last, index=index, seconds=held.seconds + frame_seconds, stalled=held.stalled)
        self._add([first, last], cells.astype(np.float32))
        return cells

    def _add(self, volume: Volume, cells: np.ndarray) -> None:
        self.frames.append(sum(pair.index for pair in volume) / len(volume))
        self.times.append(sum(pair.seconds for pair in volume) / len(volume))
        self._map_file.add(cells)
        self.finder.add(volume, cells)
        for video in self._videos:
            video.add(volume, cells, self.grid)


class _MapFile:
    """The map on disk, because an hour of it is a gigabyte."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._shape = 0, 0, 0

    def add(self, cells: np.ndarray) -> None:
        self._file.write(cells.tobytes())
        self._shape = self._shape[0] + 1, cells.shape[0], cells.shape[1]

    def array(self) -> np.ndarray:
        """It outlives the file object."""
        self._file.flush()
        return np.asarray(np.memmap(self._file, np.float32, "r", shape=self._shape))

    def write_npz(self, path: Path, heatmap: Heatmap) -> None:
        """As `np.savez`, which would bring the whole map into memory."""
        with zipfile.ZipFile(path, "w") as archive:
            with archive.open("distortion.npy", "w", force_zip64=True) as member:
                header = np.lib.format.header_data_from_array_1_0(heatmap.distortion)
                np.lib.format.write_array_header_1_0(member, header)
                self._file.seek(0)
                shutil.copyfileobj(self._file, member)
            for name in ("frame", "time", "y", "x"):
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, getattr(heatmap, name))
