"""How damage fades with the viewing distance, from viewers who rated the same encodes from four distances.

Their videos are not to be had, so VMAF stands in for our score, which is on its scale. The odds of that scale,
(100 - score) / score, are taken to fall with a power of the distance: the fading.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from deepvque.model import MonotoneRegressor

_FADING_BOUNDS = (0, 2)  # farther is never worse, and no damage fades faster than its area on the retina does


@dataclass(frozen=True)
class DistanceTest:
    content: np.ndarray  # of each encode
    vmaf: np.ndarray
    picture_heights: np.ndarray  # rising; VMAF assumes the pixels per degree of the first
    mos: np.ndarray  # (encodes, distances)

    @classmethod
    def read(cls, data: Path) -> Self:
        encodes = pd.read_csv(data / "viewing_tests" / "encodes.csv").query("test == 'viewing_distance'")
        table = encodes.pivot(index=["content", "name", "vmaf"], columns="picture_heights", values="mos")
        content, vmaf = (table.index.get_level_values(name).to_numpy() for name in ("content", "vmaf"))
        return cls(content, vmaf, table.columns.to_numpy(float), table.to_numpy())

    def subset(self, chosen: np.ndarray) -> Self:
        return type(self)(self.content[chosen], self.vmaf[chosen], self.picture_heights, self.mos[chosen])

    @property
    def mos_per_point(self) -> float:
        """The test has encodes from one end of VMAF's scale to the other."""
        return float(np.ptp(self.mos)) / 100

    def scores(self, fading: float) -> np.ndarray:
        """(encodes, distances)."""
        vmaf = self.vmaf[:, None]
        return 100 * vmaf / (vmaf + (100 - vmaf) * (self.picture_heights[0] / self.picture_heights) ** fading)

    def misses(self, fading: float, mos_per_point: float) -> np.ndarray:
        """In MOS. Only the change with distance counts, because VMAF misjudges some contents altogether."""
        errors = mos_per_point * self.scores(fading) - self.mos
        return errors - errors.mean(axis=1, keepdims=True)

    def fading(self) -> float:
        def squared_miss(fading: float) -> float:
            return float(np.square(self.misses(fading, self.mos_per_point)).mean())

        return float(minimize_scalar(squared_miss, bounds=_FADING_BOUNDS).x)


def viewing_exponents(data: Path, regressor: MonotoneRegressor) -> tuple[float, ...]:
    """Every input's share of the damage fades alike: the viewers' scores cannot tell the inputs apart."""
    exponents = DistanceTest.read(data).fading() / regressor.steepness / np.array(regressor.powers)
    return tuple(exponents.round(3).tolist())
