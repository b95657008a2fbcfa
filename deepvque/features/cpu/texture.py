"""How much of each feature a region holds, wherever in the region it lies.

Viewers miss texture that is gone, and hardly notice texture that has moved or was drawn anew. A comparison of features
cell by cell says the opposite, and a comparison of these amounts agrees with them.
"""

import numpy as np

from deepvque.features.cpu.lanes import LANES, kernel, load, multiply_add, store


def texture(features: np.ndarray, window: tuple[int, int, int]) -> np.ndarray:
    """The root mean square of (frames, rows, columns, channels) in each window of cells. Edges repeat."""
    windows = (-(-size // extent) for size, extent in zip(features.shape, window, strict=False))
    squares = np.zeros((*windows, features.shape[3]), np.float32)
    _add_squares(features, window, squares)
    return np.sqrt(squares / np.float32(np.prod(window)))


@kernel
def _add_squares(features: np.ndarray, window: tuple[int, int, int], squares: np.ndarray) -> None:
    frames, rows, columns, channels = features.shape
    for t in range(len(squares) * window[0]):
        for y in range(squares.shape[1] * window[1]):
            row, sums = features[min(t, frames - 1), min(y, rows - 1)], squares[t // window[0], y // window[1]]
            for region in range(len(sums)):
                for channel in range(0, channels, LANES):
                    running = load(sums, region * channels + channel)
                    for x in range(region * window[2], (region + 1) * window[2]):
                        value = load(row, min(x, columns - 1) * channels + channel)
                        running = multiply_add(value, value, running)
                    store(sums, region * channels + channel, running)
