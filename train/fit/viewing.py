"""How each of the regressor's inputs scales with the viewing distance.

The model is run on encodes shrunk and enlarged as other distances would show them, and the exponents that best
imitate that are kept. Scoring then needs no other size, and farther can never score worse.
"""

from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from deepvque.model import Model, MonotoneRegressor
from train.data.damage import ENCODES
from train.data.labelled_clips import HEIGHT
from train.data.scenes import Clip, for_part_of_screen, inputs_of

_ZOOMS = (2.0, 0.5)  # half and twice the distance
_EVERY = 7
_PULL = 0.3  # towards a common exponent, for inputs too small to settle their own


def viewing_exponents(model: Model, regressor: MonotoneRegressor, clips: list[Clip], folder: Path) -> tuple[float, ...]:
    encodes = [clip for clip in clips if clip.distortion in ENCODES][::_EVERY]

    def inputs_at(zoom: float) -> np.ndarray:
        return inputs_of(for_part_of_screen(model, HEIGHT, zoom), encodes, folder)

    standard = inputs_at(1.0)
    damage = {zoom: regressor.damage(inputs_at(zoom)) for zoom in _ZOOMS}

    def errors(exponents: np.ndarray) -> np.ndarray:
        misses = [np.log(regressor.damage(standard * zoom**exponents) / damage[zoom]) for zoom in _ZOOMS]
        return np.concatenate([*misses, _PULL * (exponents - exponents.mean())])

    return tuple(least_squares(errors, np.full(standard.shape[1], 0.5), bounds=(0, 3)).x.round(3).tolist())
