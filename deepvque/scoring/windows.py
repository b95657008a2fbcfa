"""A model's feature distance in windows of the picture: for a heatmap, and to find what a score averages away."""

import math
from array import array
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from deepvque.features.architecture import FINE_TAP, Size, Tap, coverage
from deepvque.features.extractor import Measurement, Volume
from deepvque.model import Model

# Along the shorter side. A window is then 45 pixels of 1080p, which a small defect still fills.
_WATCHED_WINDOWS = 24


@dataclass(frozen=True)
class Axis:
    """Windows along one side of the scored picture, in its pixels or a larger unit. The edge may cut the last short."""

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
        cell_pixels = cell * self.size / viewing_size
        if cell_pixels > self.window:  # its squares would look like a codec's blocks
            cell_centres = (np.arange(math.ceil(viewing_size / cell)) + 0.5) * cell_pixels
            return linear_weights(cell_centres, self.centres)
        # In this unit, pixels of both sizes are whole numbers.
        shared = coverage(
            self.size * viewing_size, cell * self.size, self.window * viewing_size, self.step * viewing_size
        )
        return (shared / shared.sum(axis=1, keepdims=True)).astype(np.float32)


def linear_weights(centres: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(places, centres): interpolates between values at the centres."""
    numbers = np.arange(len(centres))
    return (1 - abs(np.interp(places, centres, numbers)[:, None] - numbers)).clip(0).astype(np.float32)


def scored_powers(model: Model) -> dict[int, float]:
    """The taps that cover the picture, and the power that turns each one's mean error into its distance in a score."""
    architecture = model.description.architecture
    taps = architecture.taps()
    if architecture.distance != "masked":
        return dict.fromkeys(range(len(taps)), {"l1": 1.0, "l2": 0.5}[architecture.distance])
    return {
        index: model.tap_exponent(tap) / 2
        for index, tap in enumerate(taps)
        if not tap.name.startswith(FINE_TAP)  # it skips most rows
    }


class WindowDistances:
    """Each tap's mean error in each window, to the power that `powers` has for the tap's number."""

    def __init__(
        self, taps: list[Tap], powers: dict[int, float], y: Axis, x: Axis, viewing_size: Size, dtype: type
    ) -> None:
        self._powers: np.ndarray = np.array(list(powers.values()), dtype)[:, None, None]
        self._averaging: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for tap in powers:
            _, rows, columns = taps[tap].cell
            down, across = y.averaging(viewing_size[0], rows), x.averaging(viewing_size[1], columns).T
            self._averaging[tap] = np.ascontiguousarray(down, dtype), np.ascontiguousarray(across, dtype)

    def __call__(self, errors: list[np.ndarray]) -> np.ndarray:
        """From a volume's `Measurement.errors` to (taps, rows, columns) of windows."""
        means = []
        for tap, (down, across) in self._averaging.items():
            means.append(down @ errors[tap].sum(axis=0) @ across / len(errors[tap]))
        return np.array(means) ** self._powers


class WindowPlace(NamedTuple):
    """Of a window in one volume. Its centre is in pixels of the upright reference."""

    first_frame: float
    last_frame: float
    start_time: float
    end_time: float
    x: float
    y: float


class WorstWindows:
    """The observer that keeps the most distorted window of each volume."""

    def __init__(self, model: Model) -> None:
        self._taps = model.description.architecture.taps()
        self._powers = scored_powers(model)  # a backbone has none
        self._distances: WindowDistances | None = None
        self._rows = array("d")

    def __call__(self, volume: Volume, measurement: Measurement) -> None:
        if not self._powers:
            return
        if self._distances is None:
            size = measurement.viewing_size
            y, x = (Axis(round(_WATCHED_WINDOWS * side / min(size)), window=1, step=1, origin=0) for side in size)
            self._distances = WindowDistances(self._taps, self._powers, y, x, size, np.float32)
        distances = self._distances(measurement.errors)
        _, rows, columns = distances.shape
        row, column = divmod(int(distances.sum(axis=0).argmax()), columns)
        first, last = volume[0], volume[-1]
        left, top = first.origin
        centre_x = left + first.reference.width * (column + 0.5) / columns
        centre_y = top + first.reference.height * (row + 0.5) / rows
        inputs = measurement.inputs.mean(axis=0)  # what has no map stays as it is in the whole picture
        inputs[[1 + tap for tap in self._powers]] = distances[:, row, column]
        self._rows.extend(WindowPlace(first.index, last.index, first.seconds, last.seconds, centre_x, centre_y))
        self._rows.extend(inputs.tolist())

    def table(self) -> np.ndarray:
        """A row for each volume: a `WindowPlace`, then the regressor's inputs if that window filled the picture."""
        return np.reshape(self._rows, (-1, len(WindowPlace._fields) + 1 + len(self._taps)))
