"""What a model measures, as plain data. The CPU and torch back ends are both built from it."""

import math
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from deepvque.video.picture import MIN_SIDE

Size = tuple[int, int]  # rows, columns
Backbone = Literal["c3d", "r3d-18"]
_Extent = Annotated[int, Meta(ge=1, le=32)]
_Triple = tuple[_Extent, _Extent, _Extent]  # frames, rows, columns
_LONGEST_ASPECT = 4  # bounds the work on a thin strip, which no screen shows at full height anyway


class Layer(Struct, frozen=True, forbid_unknown_fields=True):
    """A 3D convolution. It gives ceil(size / stride) cells a side, repeating its input's edges where it must."""

    channels: Annotated[int, Meta(ge=16, le=1024, multiple_of=16)]
    kernel: _Triple
    stride: _Triple
    negative_slope: Annotated[float, Meta(ge=0, le=1)] = 1.0  # of the leaky ReLU that follows; 1 is linear

    def __post_init__(self) -> None:
        if any(kernel < stride for kernel, stride in zip(self.kernel, self.stride, strict=True)):
            raise ValueError("a kernel smaller than its stride would skip pixels")

    def padding_before(self, axis: int) -> int:
        return (self.kernel[axis] - self.stride[axis]) // 2

    def cells(self, axis: int, size: int) -> int:
        return -(-size // self.stride[axis])


class Stream(Struct, frozen=True, forbid_unknown_fields=True):
    """One encoder, and the planes that it reads."""

    name: Annotated[str, Meta(pattern=r"^[a-z]+$")]
    planes: Annotated[tuple[Literal["y", "u", "v"], ...], Meta(min_length=1, max_length=3)]
    layers: Annotated[tuple[Layer, ...], Meta(min_length=1, max_length=16)]
    reduction: _Extent = 1  # of each side, from the viewing size

    def size(self, viewing_size: Size) -> Size:
        return -(-viewing_size[0] // self.reduction), -(-viewing_size[1] // self.reduction)

    def cell(self, depth: int) -> tuple[int, int, int]:
        """The frames, rows and columns at the viewing size that one cell of layer `depth` stands for."""
        frames, rows, columns = (
            math.prod(layer.stride[axis] for layer in self.layers[: depth + 1]) for axis in range(3)
        )
        return frames, rows * self.reduction, columns * self.reduction

    def inputs(self, depth: int) -> int:
        return self.layers[depth - 1].channels if depth else len(self.planes)


FINE_TAP = "fine"
# What a masked distance stores for each tap, and how many axes of channels each has. All are positive.
MASKED_PARAMETERS = {
    "masking": 2,
    "floor": 1,
    "lost": 1,
    "added": 1,
    "threshold": 1,
    "knee": 1,
    "damping": 1,
    "gain": 0,
    "norm": 0,
    "exponent": 0,
}


class Tap(NamedTuple):
    """A grid of features that are compared."""

    name: str
    channels: int
    cell: tuple[int, int, int]  # the frames, rows and columns at the viewing size that one cell stands for


class Texture(Struct, frozen=True, forbid_unknown_fields=True):
    """A tap of the amount of each of another tap's features, in windows of its cells."""

    source: str
    window: _Triple
    alone: bool = False  # whether it takes the place of that tap

    @property
    def name(self) -> str:
        return f"{self.source}.texture"

    def tap(self, source: Tap) -> Tap:
        frames, rows, columns = (cell * extent for cell, extent in zip(source.cell, self.window, strict=True))
        return Tap(self.name, source.channels, (frames, rows, columns))


class Architecture(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    lines: Annotated[int, Meta(ge=16, le=4320)]  # the shorter side of the viewing size
    enlarge: bool  # whether smaller pictures are brought up to it
    native_ms_ssim: bool  # MS-SSIM at the picture's own size, and not at the viewing size
    volume_frames: Annotated[int, Meta(ge=1, le=64)]
    volume_side: Annotated[int, Meta(ge=1, le=4320)]  # at the viewing size
    streams: tuple[Stream, ...]
    distance: Literal["l1", "l2", "masked"]
    # Unless 0, the first luma layer also runs at twice the viewing size, on one row of cells in this many.
    fine_step: Annotated[int, Meta(ge=0, le=64)] = 0
    # Leave out MS-SSIM's finest scale, which has 4% of its weight and takes three quarters of its time.
    coarse_ms_ssim: bool = False
    textures: tuple[Texture, ...] = ()
    # Unless 0, a masked distance's errors are averaged over time with at least this power, so that a burst counts.
    time_norm: Annotated[float, Meta(ge=0, le=8)] = 0
    sdr_levels: bool = False  # HDR and wide gamuts are measured on the levels that their colours would have in SDR
    backbone: Backbone | None = None  # a torch network that takes the place of the streams

    def __post_init__(self) -> None:
        if (self.textures or self.time_norm) and self.distance != "masked":
            raise ValueError("textures and a norm over time need a masked distance")
        if self.backbone:
            if self.streams or self.fine_step or self.distance == "masked":
                raise ValueError("a backbone has no streams, and a plain distance")
        elif not self.streams or self.streams[0].planes != ("y",) or self.streams[0].reduction != 1:
            raise ValueError("the first stream must read luma at the viewing size")
        elif self.fine_step:
            layer = self.streams[0].layers[0]
            if layer.kernel != layer.stride or layer.stride[1] % 2 or layer.stride[2] % 2:
                raise ValueError("fine detail needs a first layer that reads separate blocks with even sides")
        if not {texture.source for texture in self.textures} <= self.layer_taps().keys():
            raise ValueError("a texture's source must be the tap of a layer")

    def viewing_size(self, height: int, width: int) -> Size:
        zoom = min(self.lines / min(height, width), _LONGEST_ASPECT * self.lines / max(height, width))
        if not self.enlarge:
            zoom = min(zoom, 1.0)
        return max(round(height * zoom), MIN_SIDE), max(round(width * zoom), MIN_SIDE)

    def taps(self) -> list[Tap]:
        """The features that are compared."""
        layers = self.layer_taps()
        replaced = {texture.source for texture in self.textures if texture.alone}
        textures = [texture.tap(layers[texture.source]) for texture in self.textures]
        return [tap for tap in layers.values() if tap.name not in replaced] + textures

    def layer_taps(self) -> dict[str, Tap]:
        """By name: every layer for a masked distance, otherwise the bottlenecks."""
        taps = [
            Tap(f"{stream.name}.{depth}", stream.layers[depth].channels, stream.cell(depth))
            for stream in self.streams
            for depth in range(0 if self.distance == "masked" else len(stream.layers) - 1, len(stream.layers))
        ]
        if self.fine_step:
            layer = self.streams[0].layers[0]
            frames, rows, columns = layer.stride
            taps.append(Tap(FINE_TAP, layer.channels, (frames, rows * self.fine_step // 2, columns // 2)))
        return {tap.name: tap for tap in taps}

    def input_names(self) -> list[str]:
        """Of the regressor's inputs, in order."""
        return ["1 - ms_ssim", *([self.backbone] if self.backbone else [tap.name for tap in self.taps()])]

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """Every array that scoring reads. The encoder's have their names in the torch autoencoder."""
        shapes: dict[str, tuple[int, ...]] = {}
        for stream in self.streams:
            for depth, layer in enumerate(stream.layers):
                shapes[f"{stream.name}.encoder.{depth}.weight"] = layer.channels, stream.inputs(depth), *layer.kernel
                shapes[f"{stream.name}.encoder.{depth}.bias"] = (layer.channels,)
        for tap in self.taps() if self.distance == "masked" else ():
            for name, axes in MASKED_PARAMETERS.items():
                shapes[f"distance.{tap.name}.{name}"] = (tap.channels,) * axes or (1,)
        return shapes


@lru_cache(maxsize=64)
def coverage(size: int, cell: int, window: int, step: int) -> np.ndarray:
    """(windows, cells): how many pixels along one side each window shares with each cell."""
    starts = np.arange(0, max(size - window, 0) + step, step)[:, None]
    edges = np.minimum(np.arange(0, size + cell, cell), size)
    return (np.minimum(starts + window, edges[1:]) - np.maximum(starts, edges[:-1])).clip(0).astype(np.float64)
