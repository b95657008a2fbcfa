"""What locating damage returns."""

import json
from dataclasses import asdict, dataclass

import numpy as np

from deepvque.localisation.regions import Region
from deepvque.scoring.result import Result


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
        return json.dumps(json.loads(self.result.to_json()) | own | {"regions": [*map(asdict, self.regions)]})

    def __repr__(self) -> str:
        return f"Heatmap(shape={self.distortion.shape}, regions={len(self.regions)}, score={self.result.score:.2f})"
