"""One encoder layer on the CPU."""

import numpy as np

from deepvque.features.architecture import Layer
from deepvque.features.lanes import LANES, TILE, dot_tile, kernel, load, maximum, splat, store
from deepvque.features.workspace import Workspace, aligned_zeros


def in_blocks(matrix: np.ndarray) -> np.ndarray:
    """Lay out (outputs, taps) weights as `dot_tile` reads them: (outputs / LANES, taps, LANES)."""
    blocks = aligned_zeros((len(matrix) // LANES, matrix.shape[1], LANES))
    blocks[...] = matrix.reshape(-1, LANES, matrix.shape[1]).transpose(0, 2, 1)
    return blocks


class Convolution:
    """Maps (frames, planes, rows, columns, channels) to the same with one plane.

    Torch's input channels are the planes of a first layer's input, and the channels of any other's.
    """

    def __init__(self, layer: Layer, weight: np.ndarray, bias: np.ndarray, *, planes: int) -> None:
        self._layer = layer
        by_plane = weight.reshape(layer.channels, planes, -1, *layer.kernel)
        self._weights = in_blocks(by_plane.transpose(0, 3, 1, 4, 5, 2).reshape(layer.channels, -1))
        self._bias = np.array(bias, np.float32)

    def __call__(self, volume: np.ndarray, workspace: Workspace, role: str) -> np.ndarray:
        layer = self._layer
        frames, planes, height, width, channels = volume.shape
        shape = layer.cells(0, frames), 1, layer.cells(1, height), layer.cells(2, width), layer.channels
        out = workspace.array((self, role), *shape)
        for t in range(len(out)):
            first = t * layer.stride[0] - layer.padding_before(0)
            window = (min(max(first + k, 0), frames - 1) for k in range(layer.kernel[0]))
            _convolve(
                volume.reshape(frames * planes, height, width * channels),
                np.array([frame * planes + plane for frame in window for plane in range(planes)]),
                channels,
                (layer.kernel[1], layer.stride[1], layer.padding_before(1)),
                (layer.kernel[2], layer.stride[2], layer.padding_before(2)),
                self._weights,
                self._bias,
                float(layer.negative_slope),
                out[t, 0],
            )
        return out


@kernel
def _convolve(
    images: np.ndarray,
    chosen: np.ndarray,
    depth: int,
    vertical: tuple[int, int, int],
    horizontal: tuple[int, int, int],
    weights: np.ndarray,
    bias: np.ndarray,
    negative_slope: float,
    out: np.ndarray,
) -> None:
    """A 2D convolution over the `chosen` images, whose rows hold `depth` values for each column."""
    kernel_y, stride_y, above = vertical
    kernel_x, stride_x, before = horizontal
    rows, columns, channels = out.shape
    row_size = images.shape[2]
    step, run = stride_x * depth, kernel_x * depth
    # Each output row reads a padded copy of its input rows, so the inner loop has no edges to think of.
    band = np.empty((len(chosen) * kernel_y, (columns + TILE) * step + run), np.float32)
    offsets = np.empty(weights.shape[1], np.int64)
    for k in range(len(offsets)):
        offsets[k] = k // run * band.shape[1] + k % run
    for y in range(rows):
        for line in range(len(band)):
            source = images[
                chosen[line // kernel_y], min(max(y * stride_y - above + line % kernel_y, 0), images.shape[1] - 1)
            ]
            padded = band[line]
            middle = padded[before * depth :]
            for x in range(row_size):
                middle[x] = source[x]
            for x in range(before * depth):
                padded[x] = source[x % depth]
            after, last = middle[row_size:], middle[row_size - depth :]
            for x in range(len(after)):
                after[x] = last[x]
        for x in range(0, columns, TILE):
            for block in range(len(weights)):
                sums = dot_tile(band, x * step, step, offsets, weights, block, load(bias, block * LANES))
                for p in range(TILE):
                    if x + p < columns:
                        activated = maximum(sums[p], sums[p] * splat(negative_slope))
                        store(out, (y * columns + x + p) * channels + block * LANES, activated)
