"""The windows of a map: where they lie in the picture, and a model's feature distance in each."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from deepvque.errors import InputError, ModelError
from deepvque.features.architecture import Size
from deepvque.model import Model, load_model
from deepvque.model.regressor import MonotoneRegressor, Scale
from deepvque.model.store import shipped_names
from deepvque.scoring.score import regressor_of, viewing_gains
from deepvque.scoring.windows import Axis, WindowDistances, linear_weights, scored_powers
from deepvque.video.options import Crop

_PAPER_OVERLAP = 70 / 96  # of a window's side: the paper's 70 pixels, on the volumes of our model `paper`
_SMALLEST_STEP = 2  # in pixels, between windows: one chroma sample
_WINDOW_CELLS = 2  # of the first layer, a side: about one cell of the second, and of the first chroma layer
# A masked distance may grow faster than the error does, which would leave only a defect's sharpest point.
_STEEPEST_MASKED_POWER = 0.5
_CHROMA_STEP = 4  # in pixels; the coarsest sampling of chroma that the reader keeps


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
    return linear_weights(axis.centres, start + (np.arange(samples) + 0.5) * length / samples)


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
        self._scored_powers = scored_powers(model)
        steepest = _STEEPEST_MASKED_POWER if architecture.distance == "masked" else 1.0
        self._powers = {tap: min(power, steepest) for tap, power in self._scored_powers.items()}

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
        # In float64, because the last digit of a large matrix product depends on the number of BLAS threads.
        self._distances = WindowDistances(self._taps, self._powers, grid.y, grid.x, viewing_size, np.float64)
        return grid

    def __call__(self, errors: list[np.ndarray]) -> np.ndarray:
        """From a volume's `Measurement.errors` to its (rows, columns) of windows."""
        gains = self._gains[list(self._powers), None, None]
        return (gains * self._distances(errors)).astype(np.float32).sum(axis=0)

    def colour_limit(self) -> float:
        """The distance of a picture that is badly damaged all over. It depends on the model alone."""
        # A shipped encoder gives the same map under any regressor, and a user's may ignore most of the map's layers.
        twins = (one for one in map(load_model, shipped_names()) if one.encoder_hash == self._model.encoder_hash)
        model = next(twins, self._model)
        regressor = regressor_of(model)
        inputs = 1 + np.array(list(self._powers))
        powers = np.array(regressor.powers)[inputs]
        if isinstance(regressor, MonotoneRegressor):
            # Each input that counts does an equal share of the damage.
            damage = _damage_where_bad(regressor, model.description.scale)
            shares = np.array(regressor.weights)[inputs] * np.count_nonzero(regressor.weights)
            each = (damage / np.where(shares > 0, shares, np.inf)) ** (1 / powers)
        else:  # the worst that it was fitted on
            vectors = np.reshape(regressor.support_vectors, (-1, regressor.input_count)) * regressor.widths
            each = vectors.max(axis=0, initial=0)[inputs] ** (1 / powers)
        each **= [self._powers[tap] / scored for tap, scored in self._scored_powers.items()]
        return float(f"{each.sum():.2g}") or 1.0  # a regressor may ignore the features altogether


def _damage_where_bad(regressor: MonotoneRegressor, scale: Scale) -> float:
    """Where the scale's words turn to bad, or halfway down one that has no such place."""
    score = scale.floor("poor")
    return regressor.damage_at(score) if regressor.worst < score < regressor.best else 1.0
