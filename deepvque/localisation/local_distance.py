"""A model's feature distance, taken in each window of the picture and not over all of it."""

import numpy as np

from deepvque.errors import InputError, ModelError
from deepvque.features.architecture import FINE_TAP, Size
from deepvque.localisation.grid import Axis, Grid
from deepvque.model import Model, load_model
from deepvque.model.regressor import MonotoneRegressor
from deepvque.model.store import shipped_names
from deepvque.scoring.score import regressor_of, viewing_gains
from deepvque.video.options import Crop

PAPER_OVERLAP = 70 / 96  # of a window's side
_SMALLEST_STEP = 2


class LocalDistance:
    """`window` and `overlap` are in pixels of the reference. None leaves the choice to the model."""

    def __init__(self, model: Model, viewing_distance: float, window: int | None, overlap: int | None) -> None:
        self._architecture = architecture = model.description.architecture
        if architecture.backbone:
            raise ModelError(
                f"the model {model.description.name} uses {architecture.backbone}, which sees too coarsely to locate "
                "damage: use default, paper, or a model trained on an autoencoder"
            )
        if window is not None and window < _SMALLEST_STEP:
            raise InputError(f"the window must be {_SMALLEST_STEP} pixels or more, not {window}")
        if overlap is not None and overlap < 0:
            raise InputError(f"the overlap must be 0 pixels or more, not {overlap}")
        self._model, self._window, self._overlap = model, window, overlap
        self._taps = architecture.taps()
        self._gains = np.broadcast_to(viewing_gains(model, viewing_distance), 1 + len(self._taps))[1:]
        self._scored_powers = _scored_powers(model)
        # A masked distance may grow faster than the error does, which would leave only a defect's sharpest point.
        steepest = 0.5 if architecture.distance == "masked" else 1.0
        self._powers = {tap: min(power, steepest) for tap, power in self._scored_powers.items()}
        self._averaging: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def lay_out(self, area: Crop, viewing_size: Size) -> Grid:
        """Fix the windows, once the size of the scored picture is known."""
        if self._architecture.distance == "masked":
            # Two cells of the first layer: about one of the second, and of the first chroma layer.
            zoom = area.height / viewing_size[0]
            window, share = max(round(2 * self._architecture.streams[0].cell(0)[1] * zoom), _SMALLEST_STEP), 0.0
        else:
            window, share = self._architecture.volume_side, PAPER_OVERLAP
        window = self._window or window
        overlap = int(window * share + 0.5) if self._overlap is None else self._overlap
        if self._overlap is not None and overlap > window - _SMALLEST_STEP:
            raise InputError(
                f"an overlap of {overlap} needs a window of {overlap + _SMALLEST_STEP} pixels or more, not {window}"
            )
        step = max(window - overlap, _SMALLEST_STEP)
        grid = Grid(Axis(area.height, window, step, area.top), Axis(area.width, window, step, area.left))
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
        index: float(model.weights[f"distance.{tap.name}.exponent"][0]) / 2
        for index, tap in enumerate(taps)
        if not tap.name.startswith(FINE_TAP)  # it skips most rows
    }
