"""The autoencoder's encoding half, on the CPU: its layers, and the amounts of texture in their features."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from deepvque.features.architecture import FINE_TAP, Architecture, Layer
from deepvque.features.cpu.resample import fine_signal, stream_signal
from deepvque.features.cpu.workspace import Workspace, aligned_zeros
from deepvque.kernels import inlined, kernel
from deepvque.kernels.lanes import LANES, TILE, dot_tiles, load, maximum, multiply_add, splat, square_root, store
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
                    slides=architecture.sliding,
                )
                for depth, layer in enumerate(stream.layers)
            ]
            for stream in architecture.streams
        }

    def __call__(self, volume: Sequence[Picture], workspace: Workspace, role: str) -> Encoded:
        """The arrays live in the workspace, until this thread next encodes for the same role."""
        size = self._architecture.viewing_size(volume[0].height, volume[0].width)
        signals = [stream_signal(volume, stream, size, workspace, role) for stream in self._streams]
        features = self._layers(signals, range(size[0]), workspace, role)
        if self._architecture.fine_step:
            first_layer = self._streams[self._architecture.streams[0]][0]
            bands = fine_signal(volume, self._architecture, size, workspace)
            features[FINE_TAP] = first_layer(bands[..., None], workspace, f"fine {role}")[:, 0]
        return Encoded(signals[0][:, 0], self._with_textures(features, workspace, role))

    def band(self, signals: list[np.ndarray], rows: range, workspace: Workspace, role: str) -> dict[str, np.ndarray]:
        """The features of some rows at the viewing size, from each stream's signal."""
        return self._with_textures(self._layers(signals, rows, workspace, role), workspace, role)

    def set_in_motion(self, share: np.ndarray, workspace: Workspace) -> None:
        """Before each frame of a sliding encoder. `share` holds its one value of `change_shares`."""
        for first_layer, *_ in self._streams.values():
            first_layer.set_in_motion(share, workspace)

    def _layers(self, signals: list[np.ndarray], rows: range, workspace: Workspace, role: str) -> dict[str, np.ndarray]:
        features = {}
        for (stream, convolutions), signal in zip(self._streams.items(), signals, strict=True):
            own_rows = range(rows.start // stream.reduction, -(-rows.stop // stream.reduction))
            cells = signal[..., None]
            for depth, convolution in enumerate(convolutions):
                cells = convolution(cells, workspace, role, None if depth else own_rows)
                features[f"{stream.name}.{depth}"] = cells[:, 0]
        return features

    def _with_textures(self, features: dict[str, np.ndarray], workspace: Workspace, role: str) -> dict[str, np.ndarray]:
        return features | {
            one.name: texture(features[one.source], one.window, workspace, (one, role))
            for one in self._architecture.textures
        }


def in_blocks(matrix: np.ndarray) -> np.ndarray:
    """Lay out (outputs, inputs) weights as `dot_tile` reads them: (outputs / LANES, inputs, LANES)."""
    blocks = aligned_zeros((len(matrix) // LANES, matrix.shape[1], LANES))
    blocks[...] = matrix.reshape(-1, LANES, matrix.shape[1]).transpose(0, 2, 1)
    return blocks


class Convolution:
    """Maps (frames, planes, rows, columns, channels) to the same with one plane.

    Torch's input channels are the planes of a first layer's input, and the channels of any other's.
    """

    def __init__(self, layer: Layer, weight: np.ndarray, bias: np.ndarray, *, planes: int, slides: bool) -> None:
        self._layer = layer
        self._reads_motion = slides and layer.kernel[0] == 2
        by_plane = weight.reshape(layer.channels, planes, -1, *layer.kernel)
        self._weights = in_blocks(by_plane.transpose(0, 3, 1, 4, 5, 2).reshape(layer.channels, -1))
        self._bias = np.array(bias, np.float32)
        self._in_order = np.arange(self._weights.shape[1])  # all that one cell reads

    def __call__(self, volume: np.ndarray, workspace: Workspace, role: str, rows: range | None = None) -> np.ndarray:
        """`rows` of the input, if given, must start where a cell does."""
        layer = self._layer
        frames, planes, height, width, channels = volume.shape
        rows = rows or range(height)
        shape = layer.cells(0, frames), 1, layer.cells(1, len(rows)), layer.cells(2, width), layer.channels
        out = workspace.array((self, role), *shape)
        patches = workspace.array("patches", TILE * (len(self._in_order) + layer.channels))
        for t in range(len(out)):
            first = t * layer.stride[0] - layer.padding_before(0)
            window = (min(max(first + k, 0), frames - 1) for k in range(layer.kernel[0]))
            _convolve(
                volume.reshape(frames * planes, height, width, channels),
                np.array([frame * planes + plane for frame in window for plane in range(planes)]),
                (layer.kernel[1], layer.stride[1], layer.padding_before(1) - rows.start),
                (layer.kernel[2], layer.stride[2], layer.padding_before(2)),
                self._in_motion(workspace) if self._reads_motion else self._weights,
                self._bias,
                float(layer.negative_slope),
                (np.empty_like(self._in_order), self._in_order, patches),
                out[t, 0],
            )
        return out

    def set_in_motion(self, share: np.ndarray, workspace: Workspace) -> None:
        """Given the frame before and the frame itself, it then reads the latter half a frame earlier and later.

        Their mean is the frame alone, so an earlier frame's damage shows only as a change.
        """
        if self._reads_motion:
            _weights_in_motion(self._weights, share, self._in_motion(workspace))

    def _in_motion(self, workspace: Workspace) -> np.ndarray:
        return workspace.array((self, "weights in motion"), *self._weights.shape)


@kernel
def _weights_in_motion(weights: np.ndarray, share: np.ndarray, out: np.ndarray) -> None:
    """From weights for the earlier and the later picture, to those for the frame before and the frame itself."""
    blocks, reads, _ = weights.shape
    half = reads // 2 * LANES
    for block in range(blocks):
        for at in range(2 * block * half, (2 * block + 1) * half, LANES):
            earlier, later = load(weights, at), load(weights, at + half)
            before = (earlier - later) * splat(share[0] / 2)
            store(out, at, before)
            store(out, at + half, earlier + later - before)


@kernel
def _convolve(
    images: np.ndarray,
    chosen: np.ndarray,
    vertical: tuple[int, int, int],
    horizontal: tuple[int, int, int],
    weights: np.ndarray,
    bias: np.ndarray,
    negative_slope: float,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """A 2D convolution over the `chosen` images, each of which is (rows, columns, 1 or a multiple of LANES)."""
    kernel_y, stride_y, above = vertical
    kernel_x, stride_x, before = horizontal
    offsets, in_order, patches = scratch
    _, height, width, depth = images.shape
    rows, columns, channels = out.shape
    run = kernel_x * depth  # values that lie side by side in a row of an image
    spare = TILE * len(offsets)  # after the patches, for a tile that may reach past the end of its row
    for y in range(rows):
        for line in range(len(chosen) * kernel_y):
            row = min(max(y * stride_y - above + line % kernel_y, 0), height - 1)
            start = (chosen[line // kernel_y] * height + row) * width * depth
            for k in range(run):
                offsets[line * run + k] = start + k
        for x in range(0, columns, TILE):
            left, at = x * stride_x - before, (y * columns + x) * channels
            if left >= 0 and left + (TILE - 1) * stride_x + kernel_x <= width and x + TILE <= columns:
                dot_tiles(images, left * depth, stride_x * depth, offsets, weights, bias, out, at)
                continue
            _copy_patches(images, offsets, left, stride_x, kernel_x, patches)
            dot_tiles(patches, 0, len(offsets), in_order, weights, bias, patches, spare)
            for k in range(0, min(TILE, columns - x) * channels, LANES):
                store(out, at + k, load(patches, spare + k))
        if negative_slope != 1:
            for at in range(y * columns * channels, (y + 1) * columns * channels, LANES):
                store(out, at, maximum(load(out, at), load(out, at) * splat(negative_slope)))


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


def texture(features: np.ndarray, window: tuple[int, int, int], workspace: Workspace, purpose: Hashable) -> np.ndarray:
    """The root mean square of (frames, rows, columns, channels) in each window of cells. Edges repeat.

    Viewers miss texture that is gone, and hardly notice texture that has moved or was drawn anew. A comparison of
    features cell by cell says the opposite, and a comparison of these amounts agrees with them.
    """
    windows = (-(-size // extent) for size, extent in zip(features.shape, window, strict=False))
    amounts = workspace.array(purpose, *windows, features.shape[3])
    _fill_amounts(features, window, amounts)
    return amounts


@kernel
def _fill_amounts(features: np.ndarray, window: tuple[int, int, int], amounts: np.ndarray) -> None:
    frames, rows, columns, channels = features.shape
    for at in range(0, amounts.size, LANES):
        store(amounts, at, splat(0.0))
    for t in range(len(amounts) * window[0]):
        for y in range(amounts.shape[1] * window[1]):
            row = features[min(t, frames - 1), min(y, rows - 1)]
            sums = amounts[t // window[0], y // window[1]]
            for region in range(len(sums)):
                for channel in range(0, channels, LANES):
                    running = load(sums, region * channels + channel)
                    for x in range(region * window[2], (region + 1) * window[2]):
                        value = load(row, min(x, columns - 1) * channels + channel)
                        running = multiply_add(value, value, running)
                    store(sums, region * channels + channel, running)
    for at in range(0, amounts.size, LANES):
        store(amounts, at, square_root(load(amounts, at) / splat(window[0] * window[1] * window[2])))
