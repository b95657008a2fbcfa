"""One encoder layer on the CPU."""

from typing import Any

import numpy as np

from deepvque.features.architecture import Layer
from deepvque.features.cpu.lanes import LANES, TILE, dot_tile, inlined, kernel, load, maximum, splat, store
from deepvque.features.cpu.workspace import Workspace, aligned_zeros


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
                volume.reshape(frames * planes, height, width, channels),
                np.array([frame * planes + plane for frame in window for plane in range(planes)]),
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
    vertical: tuple[int, int, int],
    horizontal: tuple[int, int, int],
    weights: np.ndarray,
    bias: np.ndarray,
    negative_slope: float,
    out: np.ndarray,
) -> None:
    """A 2D convolution over the `chosen` images, each of which is (rows, columns, 1 or a multiple of LANES)."""
    kernel_y, stride_y, above = vertical
    kernel_x, stride_x, before = horizontal
    _, height, width, depth = images.shape
    rows, columns, channels = out.shape
    run, taps = kernel_x * depth, weights.shape[1]
    offsets, in_order, patches = np.empty(taps, np.int64), np.arange(taps), np.empty(TILE * taps, np.float32)
    for y in range(rows):
        for line in range(len(chosen) * kernel_y):
            row = min(max(y * stride_y - above + line % kernel_y, 0), height - 1)
            start = (chosen[line // kernel_y] * height + row) * width * depth
            for k in range(run):
                offsets[line * run + k] = start + k
        for x in range(0, columns, TILE):
            left = x * stride_x - before
            is_inside = left >= 0 and left + (TILE - 1) * stride_x + kernel_x <= width
            if not is_inside:
                _copy_patches(images, offsets, left, stride_x, kernel_x, patches)
            for block in range(len(weights)):
                initial = load(bias, block * LANES)
                if is_inside:
                    sums = dot_tile(images, left * depth, stride_x * depth, offsets, weights, block, initial)
                else:
                    sums = dot_tile(patches, 0, taps, in_order, weights, block, initial)
                for p in range(TILE):
                    if x + p < columns:
                        activated = maximum(sums[p], sums[p] * splat(negative_slope))
                        store(out, (y * columns + x + p) * channels + block * LANES, activated)


@inlined
def _copy_patches(images: Any, offsets: Any, left: int, stride: int, extent: int, patches: Any) -> None:
    """What each cell of a tile reads, where some of it lies beyond the left or right edge."""
    _, _, width, depth = images.shape
    at = 0
    for p in range(TILE):
        for line in range(0, len(offsets), extent * depth):
            for column in range(left + p * stride, left + p * stride + extent):
                start = offsets[line] + min(max(column, 0), width - 1) * depth
                if depth == 1:
                    patches[at] = images.flat[start]
                else:
                    for channel in range(0, depth, LANES):
                        store(patches, at + channel, load(images, start + channel))
                at += depth
