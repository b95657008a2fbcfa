"""The paper's distance: l1 or l2 between bottleneck features, taken in each volume and then averaged."""

from functools import lru_cache

import numpy as np

from deepvque.features.architecture import Architecture, Size


@lru_cache(maxsize=64)
def coverage(size: int, cell: int, window: int, step: int) -> np.ndarray:
    """(windows, cells): how many pixels along one side each window shares with each cell."""
    starts = np.arange(0, max(size - window, 0) + step, step)[:, None]
    edges = np.minimum(np.arange(0, size + cell, cell), size)
    return (np.minimum(starts + window, edges[1:]) - np.maximum(starts, edges[:-1])).clip(0).astype(np.float64)


class PlainDistance:
    def __init__(self, architecture: Architecture) -> None:
        self._power = {"l1": 1, "l2": 2}[architecture.distance]
        self._side = architecture.volume_side
        self._cells = [tap.cell for tap in architecture.taps()]

    def errors(self, tap: int, reference: np.ndarray, distorted: np.ndarray) -> np.ndarray:
        """From features (frames, rows, columns, channels) to the error of each cell."""
        return (abs(reference - distorted) ** self._power).mean(-1)

    def pooled(self, errors: list[np.ndarray], size: Size) -> np.ndarray:
        """One distance for each tap. Volumes cut short by an edge count by their area."""
        distances = []
        for error, (_, cell_rows, cell_columns) in zip(errors, self._cells, strict=True):
            down = coverage(size[0], cell_rows, self._side, self._side)
            across = coverage(size[1], cell_columns, self._side, self._side)
            areas = np.outer(down.sum(1), across.sum(1))
            volumes = (down @ error.mean(0) @ across.T / areas) ** (1 / self._power)
            distances.append((volumes * areas).sum() / areas.sum())
        return np.array(distances)
