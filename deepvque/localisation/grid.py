"""Where a map's cells lie in the picture."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from deepvque.features.distance import coverage
from deepvque.video.options import Crop


@dataclass(frozen=True)
class Axis:
    """Windows along one side of the scored picture, in its pixels. The last may be cut short by the edge."""

    size: int
    window: int
    step: int
    origin: int  # where the scored picture starts in the reference, which is not 0 after a crop

    @cached_property
    def centres(self) -> np.ndarray:
        """Measured from the picture's edge, so that the first pixel's centre is 0.5."""
        starts = np.arange(len(coverage(self.size, self.size, self.window, self.step))) * self.step
        return (starts + np.minimum(starts + self.window, self.size)) / 2

    @cached_property
    def edges(self) -> np.ndarray:
        """Each cell stands for the pixels that are nearest to its centre."""
        return np.array([0, *(self.centres[:-1] + self.centres[1:]) // 2, self.size], int)

    @property
    def coordinates(self) -> np.ndarray:
        """The centres as pixel numbers of the reference."""
        return self.centres - 0.5 + self.origin

    def averaging(self, viewing_size: int, cell: int) -> np.ndarray:
        """(windows, cells): averages an encoder's cells, each `cell` pixels at the viewing size, over each window."""
        if (side := cell * self.size / viewing_size) > self.window:  # its squares would look like a codec's blocks
            return _linear((np.arange(-(-viewing_size // cell)) + 0.5) * side, self.centres)
        # In this unit, pixels of both sizes are whole numbers.
        shared = coverage(
            self.size * viewing_size, cell * self.size, self.window * viewing_size, self.step * viewing_size
        )
        return (shared / shared.sum(axis=1, keepdims=True)).astype(np.float32)


@dataclass(frozen=True)
class Grid:
    y: Axis
    x: Axis

    @property
    def whole(self) -> Crop:
        return Crop(self.x.size, self.y.size, 0, 0)

    def area(self, rows: slice, columns: slice) -> Crop:
        """The pixels that a block of cells stands for."""
        top, bottom = self.y.edges[[rows.start, rows.stop]].tolist()
        left, right = self.x.edges[[columns.start, columns.stop]].tolist()
        return Crop(right - left, bottom - top, left, top)

    def around(self, row: int, column: int, width: int, height: int) -> Crop:
        """An area centred on a cell, as far as the picture allows. It starts on a chroma sample."""
        width, height = min(width, self.x.size), min(height, self.y.size)
        left = np.clip(self.x.centres[column] - width / 2, 0, self.x.size - width)
        top = np.clip(self.y.centres[row] - height / 2, 0, self.y.size - height)
        return Crop(width, height, int(left) // 4 * 4, int(top) // 4 * 4)

    def interpolated(self, cells: np.ndarray, area: Crop, width: int, height: int) -> np.ndarray:
        """The map over `area`, as a picture of that size."""
        down = _interpolation(self.y, area.top, area.height, height)
        return down @ (cells @ _interpolation(self.x, area.left, area.width, width).T)


@lru_cache(maxsize=8)
def _interpolation(axis: Axis, start: int, length: int, samples: int) -> np.ndarray:
    return _linear(axis.centres, start + (np.arange(samples) + 0.5) * length / samples)


def _linear(centres: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(places, centres): interpolates between values at the centres."""
    numbers = np.arange(len(centres))
    return (1 - abs(np.interp(places, centres, numbers)[:, None] - numbers)).clip(0).astype(np.float32)
