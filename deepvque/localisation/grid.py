"""The windows of a map: where they lie in the picture, and a model's feature distance in each."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from deepvque.errors import InputError, ModelError
from deepvque.features.architecture import FINE_TAP, Size, coverage
from deepvque.model import Model, load_model
from deepvque.model.regressor import MonotoneRegressor
from deepvque.model.store import shipped_names
from deepvque.scoring.score import regressor_of, viewing_gains
from deepvque.video.options import Crop

_PAPER_OVERLAP = 70 / 96  # of a window's side: the paper's 70 pixels, on the volumes of our model `paper`
_SMALLEST_STEP = 2  # in pixels, between windows: one chroma sample
_WINDOW_CELLS = 2  # of the first layer, a side: about one cell of the second, and of the first chroma layer
# A masked distance may grow faster than the error does, which would leave only a defect's sharpest point.
_STEEPEST_MASKED_POWER = 0.5
_CHROMA_STEP = 4  # in pixels; the coarsest sampling of chroma that the reader keeps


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
        cell_pixels = cell * self.size / viewing_size
        if cell_pixels > self.window:  # its squares would look like a codec's blocks
            cell_centres = (np.arange(math.ceil(viewing_size / cell)) + 0.5) * cell_pixels
            return _linear(cell_centres, self.centres)
        # In this unit, pixels of both sizes are whole numbers.
        shared = coverage(
            self.size * viewing_size, cell * self.size, self.window * viewing_size, self.step * viewing_size
        )
        return (shared / shared.sum(axis=1, keepdims=True)).astype(np.float32)


@dataclass(frozen=True)
class WindowGrid:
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
        return Crop(width, height, int(left) // _CHROMA_STEP * _CHROMA_STEP, int(top) // _CHROMA_STEP * _CHROMA_STEP)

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


class LocalDistance:
    """`window` and `overlap` are in pixels of the reference. None leaves the choice to the model."""

    def __init__(self, model: Model, viewing_distance: float, window: int | None, overlap: int | None) -> None:
        architecture = model.description.architecture
        if architecture.backbone:
            raise ModelError(
                f"the model {model.description.name} uses {architecture.backbone}, which sees too coarsely to locate "
                "damage: use default, paper, or a model trained on an autoencoder"
            )
        if window is not None and window < _SMALLEST_STEP:
            raise InputError(f"the window must be {_SMALLEST_STEP} pixels or more, not {window}")
        if overlap is not None and overlap < 0:
            raise InputError(f"the overlap must be 0 pixels or more, not {overlap}")
        self._model = model
        self._architecture = architecture
        self._window = window
        self._overlap = overlap
        self._taps = architecture.taps()
        self._gains = np.broadcast_to(viewing_gains(model, viewing_distance), 1 + len(self._taps))[1:]
        self._scored_powers = _scored_powers(model)
        steepest = _STEEPEST_MASKED_POWER if architecture.distance == "masked" else 1.0
        self._powers = {tap: min(power, steepest) for tap, power in self._scored_powers.items()}
        self._averaging: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def lay_out(self, area: Crop, viewing_size: Size) -> WindowGrid:
        """Fix the windows, once the size of the scored picture is known."""
        if self._architecture.distance == "masked":
            zoom = area.height / viewing_size[0]
            _, cell_rows, _ = self._architecture.streams[0].cell(0)
            window = max(round(_WINDOW_CELLS * cell_rows * zoom), _SMALLEST_STEP)
            share = 0.0
        else:
            window = self._architecture.volume_side
            share = _PAPER_OVERLAP
        window = self._window or window
        overlap = int(window * share + 0.5) if self._overlap is None else self._overlap
        if self._overlap is not None and overlap > window - _SMALLEST_STEP:
            raise InputError(
                f"an overlap of {overlap} needs a window of {overlap + _SMALLEST_STEP} pixels or more, not {window}"
            )
        step = max(window - overlap, _SMALLEST_STEP)
        grid = WindowGrid(Axis(area.height, window, step, area.top), Axis(area.width, window, step, area.left))
        for tap in self._powers:
            _, rows, columns = self._taps[tap].cell
            self._averaging[tap] = grid.y.averaging(viewing_size[0], rows), grid.x.averaging(viewing_size[1], columns).T
        return grid

    def __call__(self, errors: list[np.ndarray]) -> np.ndarray:
        """From a volume's `Measurement.errors` to its (rows, columns) of windows."""
        # In float64, because the last digit of a matrix product depends on the number of BLAS threads.
        distances = [
            self._gains[tap] * (down @ errors[tap].mean(axis=0, dtype=np.float64) @ across) ** self._powers[tap]
            for tap, (down, across) in self._averaging.items()
        ]
        return np.array(distances, np.float32).sum(axis=0)

    def colour_limit(self) -> float:
        """The distance of a picture that is badly damaged all over. It depends on the model alone."""
        # A shipped encoder gives the same map under any regressor, and a user's may ignore most of the map's layers.
        twins = (one for one in map(load_model, shipped_names()) if one.encoder_hash == self._model.encoder_hash)
        regressor = regressor_of(next(twins, self._model))
        inputs = 1 + np.array(list(self._powers))
        powers = np.array(regressor.powers)[inputs]
        if isinstance(regressor, MonotoneRegressor):
            # Halfway down the scale, with each input that counts doing an equal share of the damage.
            shares = np.array(regressor.weights)[inputs] * np.count_nonzero(regressor.weights)
            each = np.where(shares > 0, shares, np.inf) ** (-1 / powers)
        else:  # the worst that it was fitted on
            vectors = np.reshape(regressor.support_vectors, (-1, regressor.input_count)) * regressor.widths
            each = vectors.max(axis=0, initial=0)[inputs] ** (1 / powers)
        each **= [self._powers[tap] / scored for tap, scored in self._scored_powers.items()]
        return float(f"{each.sum():.2g}") or 1.0  # a regressor may ignore the features altogether


def _scored_powers(model: Model) -> dict[int, float]:
    """The taps that the map sums, and the power that turns each one's mean error into its distance in a score."""
    architecture = model.description.architecture
    taps = architecture.taps()
    if architecture.distance != "masked":
        return dict.fromkeys(range(len(taps)), {"l1": 1.0, "l2": 0.5}[architecture.distance])
    return {
        index: model.tap_exponent(tap) / 2
        for index, tap in enumerate(taps)
        if not tap.name.startswith(FINE_TAP)  # it skips most rows
    }
