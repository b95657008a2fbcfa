"""The autoencoder's encoding half, on the CPU: its layers, and the amounts of texture in their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deepvque.features.architecture import FINE_TAP, Architecture, Layer
from deepvque.features.cpu.lanes import (
    LANES,
    TILE,
    dot_tile,
    inlined,
    kernel,
    load,
    maximum,
    multiply_add,
    splat,
    store,
)
from deepvque.features.cpu.resample import fine_signal, stream_signal
from deepvque.features.cpu.workspace import Workspace, aligned_zeros
from deepvque.features.extractor import first_judged
from deepvque.video.picture import Picture


@dataclass(frozen=True)
class Encoded:
    luma: np.ndarray  # (frames, rows, columns) at the viewing size
    features: dict[str, np.ndarray]  # by tap: (frames, rows, columns, channels) of cells


class Encoder:
    def __init__(self, architecture: Architecture, weights: dict[str, np.ndarray]) -> None:
        self._architecture = architecture
        self._streams = {
            stream: [
                Convolution(
                    layer,
                    weights[f"{stream.name}.encoder.{depth}.weight"],
                    weights[f"{stream.name}.encoder.{depth}.bias"],
                    planes=1 if depth else len(stream.planes),
                )
                for depth, layer in enumerate(stream.layers)
            ]
            for stream in architecture.streams
        }

    def __call__(self, volume: Sequence[Picture], shares: np.ndarray, workspace: Workspace, role: str) -> Encoded:
        """`shares` are the volume's `change_shares`.

        The arrays live in the workspace, until this thread next encodes for the same role.
        """
        size = self._architecture.viewing_size(volume[0].height, volume[0].width)
        first = first_judged(volume, self._architecture)
        signals = []
        features = {}
        for stream, convolutions in self._streams.items():
            looks_back = self._architecture.sliding and stream.reads_two_frames
            signal = stream_signal(volume if looks_back else volume[first:], stream, size, workspace, role)
            signals.append(signal[first:] if looks_back else signal)
            cells = signal[..., None]
            if looks_back:
                cells = workspace.array("two frames", 2 * len(signals[-1]), *cells.shape[1:])
                _in_motion(signal.reshape(len(signal), -1), shares, cells.reshape(len(cells), -1))
            for depth, convolution in enumerate(convolutions):
                cells = convolution(cells, workspace, role)
                features[f"{stream.name}.{depth}"] = cells[:, 0]
        if self._architecture.fine_step:
            first_layer = self._streams[self._architecture.streams[0]][0]
            bands = fine_signal(volume, self._architecture, size, workspace)
            features[FINE_TAP] = first_layer(bands[..., None], workspace, f"fine {role}")[:, 0]
        features |= {one.name: texture(features[one.source], one.window) for one in self._architecture.textures}
        return Encoded(signals[0][:, 0], features)


@kernel
def _in_motion(signal: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    """Two rows for each of the last frames: itself half a frame earlier and later, at its present rate of change.

    Their mean is the frame alone, so an earlier frame's damage shows only as a change.
    """
    for row in range(0, len(out), 2):
        frame = len(signal) - (len(out) - row) // 2
        before, now, half_share = signal[max(frame - 1, 0)], signal[frame], shares[frame] * np.float32(0.5)
        earlier, later = out[row], out[row + 1]
        for x in range(len(now)):
            change = (now[x] - before[x]) * half_share
            earlier[x] = now[x] - change
            later[x] = now[x] + change


def in_blocks(matrix: np.ndarray) -> np.ndarray:
    """Lay out (outputs, inputs) weights as `dot_tile` reads them: (outputs / LANES, inputs, LANES)."""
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
    run = kernel_x * depth  # values that lie side by side in a row of an image
    reads = weights.shape[1]  # for one cell
    offsets = np.empty(reads, np.int64)
    in_order = np.arange(reads)
    patches = np.empty(TILE * reads, np.float32)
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
                    sums = dot_tile(patches, 0, reads, in_order, weights, block, initial)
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


def texture(features: np.ndarray, window: tuple[int, int, int]) -> np.ndarray:
    """The root mean square of (frames, rows, columns, channels) in each window of cells. Edges repeat.

    Viewers miss texture that is gone, and hardly notice texture that has moved or was drawn anew. A comparison of
    features cell by cell says the opposite, and a comparison of these amounts agrees with them.
    """
    windows = (-(-size // extent) for size, extent in zip(features.shape, window, strict=False))
    squares = np.zeros((*windows, features.shape[3]), np.float32)
    _add_squares(features, window, squares)
    return np.sqrt(squares / np.float32(np.prod(window)))


@kernel
def _add_squares(features: np.ndarray, window: tuple[int, int, int], squares: np.ndarray) -> None:
    frames, rows, columns, channels = features.shape
    for t in range(len(squares) * window[0]):
        for y in range(squares.shape[1] * window[1]):
            row = features[min(t, frames - 1), min(y, rows - 1)]
            sums = squares[t // window[0], y // window[1]]
            for region in range(len(sums)):
                for channel in range(0, channels, LANES):
                    running = load(sums, region * channels + channel)
                    for x in range(region * window[2], (region + 1) * window[2]):
                        value = load(row, min(x, columns - 1) * channels + channel)
                        running = multiply_add(value, value, running)
                    store(sums, region * channels + channel, running)
