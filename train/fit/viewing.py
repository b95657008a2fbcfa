"""How each of the regressor's inputs scales with the viewing distance.

The model is run on encodes shrunk and enlarged as other distances would show them, and the exponents that best
imitate that are kept. Scoring then needs no other size, and farther can never score worse.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from deepvque.model import Model, MonotoneRegressor
from deepvque.scoring.measuring import measure
from train.data.damage import ENCODES
from train.data.examples import for_part_of_screen
from train.data.labelled import CLIPS, Clip

_ZOOMS = (2.0, 0.5)  # half and twice the distance
_EVERY = 7  # of the encodes: ten exponents need few
_START_EXPONENT, _MAX_EXPONENT = 0.5, 3
_PULL = 0.3  # towards a common exponent, for inputs too small to settle their own


def inputs_of(model: Model, clips: Iterable[Clip], folder: Path) -> np.ndarray:
    """The regressor's inputs for each clip."""
    pairs = ((folder / clip.reference, folder / clip.distorted) for clip in clips)
    return np.array([model.average(measure(*pair, model, threads=1, offset=0).inputs) for pair in pairs])


def viewing_exponents(model: Model, regressor: MonotoneRegressor, clips: list[Clip], folder: Path) -> tuple[float, ...]:
    encodes = [clip for clip in clips if clip.distortion in ENCODES][::_EVERY]

    def inputs_at(zoom: float) -> np.ndarray:
        return inputs_of(for_part_of_screen(model, CLIPS.height, zoom), encodes, folder)

    standard = inputs_at(1.0)
    damage = {zoom: regressor.damage(inputs_at(zoom)) for zoom in _ZOOMS}

    def errors(exponents: np.ndarray) -> np.ndarray:
        misses = [np.log(regressor.damage(standard * zoom**exponents) / damage[zoom]) for zoom in _ZOOMS]
        return np.concatenate([*misses, _PULL * (exponents - exponents.mean())])

    start = np.full(standard.shape[1], _START_EXPONENT)
    return tuple(least_squares(errors, start, bounds=(0, _MAX_EXPONENT)).x.round(3).tolist())
