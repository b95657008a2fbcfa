"""What a model measures, as plain data. The CPU and torch back ends are both built from it."""

import math
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from deepvque.video.picture import MIN_SIDE

Size = tuple[int, int]  # rows, columns
Backbone = Literal["c3d", "r3d-18"]
_Extent = Annotated[int, Meta(ge=1, le=32)]
_Triple = tuple[_Extent, _Extent, _Extent]  # frames, rows, columns
_Planes = Annotated[tuple[Literal["y", "u", "v"], ...], Meta(min_length=1, max_length=3)]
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
    planes: _Planes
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

    @property
    def reads_two_frames(self) -> bool:
        return self.layers[0].kernel[0] == 2

    def inputs(self, depth: int) -> int:
        return self.layers[depth - 1].channels if depth else len(self.planes)


FINE_TAP = "fine"
AGAIN = ".again"  # ends the name of a tap that is compared a second time
DETAIL_FEATURES = 3  # for each plane and zoom: the amounts of straight and of diagonal detail, and the error
_DETAIL_CHANNELS = 16  # the fewest that the kernels take; those left over stay zero


class Tap(NamedTuple):
    """A grid of features that are compared."""

    name: str
    channels: int
    cell: tuple[int, int, int]  # the frames, rows and columns at the viewing size that one cell stands for

    def cells(self, viewing_size: Size) -> Size:
        return -(-viewing_size[0] // self.cell[1]), -(-viewing_size[1] // self.cell[2])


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


class Detail(Struct, frozen=True, forbid_unknown_fields=True):
    """A tap of what halving the planes drops: how much of it each picture has, and how much of the error lies there."""

    planes: _Planes
    side: _Extent  # of a cell, at the viewing size
    # From the viewing size to each size whose finest detail is measured.
    zooms: Annotated[tuple[Annotated[float, Meta(ge=1, le=8)], ...], Meta(min_length=1)]

    def __post_init__(self) -> None:
        if len(self.planes) * len(self.zooms) * DETAIL_FEATURES > _DETAIL_CHANNELS:
            raise ValueError("a detail tap has too many planes and zooms")

    def tap(self) -> Tap:
        return Tap("detail." + "".join(self.planes), _DETAIL_CHANNELS, (1, self.side, self.side))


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
    # Every frame is encoded and judged by itself, and a first layer of two frames reads its change since the last.
    sliding: bool = False
    details: tuple[Detail, ...] = ()
    again: tuple[str, ...] = ()  # taps that are compared a second time, with weights for another kind of fault
    damped_by: str | None = None  # a tap whose activity hides errors in every tap, beside each one's own
    rms_activity: bool = False  # activity is the root mean square of a feature, and not its mean magnitude
    saturating: bool = False  # whether a cell's error levels off

    def __post_init__(self) -> None:
        extras = self.textures, self.time_norm, self.sliding, self.details, self.again, self.damped_by, self.saturating
        if any(extras) and self.distance != "masked":
            raise ValueError("only a masked distance has more taps, a norm over time, damping and saturation")
        if self.details and not self.sliding:
            raise ValueError("details are measured for each frame, and need a sliding encoder")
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
        if not {*self.again, *filter(None, [self.damped_by])} <= self._first_taps().keys():
            raise ValueError("only a tap that is compared can be compared twice, or damp the others")
        if self.sliding and not self._can_slide():
            raise ValueError("to slide, only a first layer may span frames, and then two separate ones")

    def _can_slide(self) -> bool:
        first = [stream.layers[0] for stream in self.streams]
        later = [layer.kernel for stream in self.streams for layer in stream.layers[1:]]
        spans_frames = any(extent[0] > 1 for extent in later + [texture.window for texture in self.textures])
        return not (spans_frames or self.fine_step) and all(one.kernel[0] == one.stride[0] <= 2 for one in first)

    def for_part_of_screen(self, side: int, screen_side: int) -> "Architecture":
        """For a crop with this shorter side, so that it is measured at the scale of the whole screen."""
        lines = self.lines if self.enlarge else min(self.lines, screen_side)
        return replace(self, lines=max(round(lines * side / screen_side), MIN_SIDE))

    def viewing_size(self, height: int, width: int) -> Size:
        zoom = min(self.lines / min(height, width), _LONGEST_ASPECT * self.lines / max(height, width))
        if not self.enlarge:
            zoom = min(zoom, 1.0)
        return max(round(height * zoom), MIN_SIDE), max(round(width * zoom), MIN_SIDE)

    def taps(self) -> list[Tap]:
        """The features that are compared."""
        taps = self._first_taps()
        return [*taps.values(), *(taps[name]._replace(name=name + AGAIN) for name in self.again)]

    def _first_taps(self) -> dict[str, Tap]:
        layers = self.layer_taps()
        replaced = {texture.source for texture in self.textures if texture.alone}
        taps = [tap for tap in layers.values() if tap.name not in replaced]
        taps += [texture.tap(layers[texture.source]) for texture in self.textures]
        taps += [detail.tap() for detail in self.details]
        return {tap.name: tap for tap in taps}

    def layer_taps(self) -> dict[str, Tap]:
        """By name: every layer for a masked distance, otherwise the bottlenecks."""
        taps = [
            Tap(f"{stream.name}.{depth}", stream.layers[depth].channels, stream.cell(depth))
            for stream in self.streams
            for depth in range(0 if self.distance == "masked" else len(stream.layers) - 1, len(stream.layers))
        ]
        if self.sliding:
            taps = [tap._replace(cell=(1, *tap.cell[1:])) for tap in taps]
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
            shapes |= {f"distance.{tap.name}.{name}": shape for name, shape in self.head_shapes(tap).items()}
        return shapes

    def head_shapes(self, tap: Tap) -> dict[str, tuple[int, ...]]:
        """What a masked distance stores for a tap. All of it is positive."""
        activities = tap.channels + (self._first_taps()[self.damped_by].channels if self.damped_by else 0)
        shapes: dict[str, tuple[int, ...]] = {"masking": (tap.channels, tap.channels)}
        shapes |= dict.fromkeys(("floor", "lost", "added", "threshold"), (tap.channels,))
        shapes |= dict.fromkeys(("knee", "damping"), (activities,))
        shapes |= dict.fromkeys(("gain", "norm", "exponent"), (1,))
        if self.saturating:
            shapes["limit"] = (1,)
        return shapes

    def heads(self, weights: dict[str, np.ndarray]) -> dict[str, dict[str, np.ndarray]]:
        """The weights of a masked distance, by tap."""
        return {
            tap.name: {name: np.array(weights[f"distance.{tap.name}.{name}"], "f4") for name in self.head_shapes(tap)}
            for tap in self.taps()
        }


@lru_cache(maxsize=64)
def coverage(size: int, cell: int, window: int, step: int) -> np.ndarray:
    """(windows, cells): how many pixels along one side each window shares with each cell."""
    starts = np.arange(0, max(size - window, 0) + step, step)[:, None]
    edges = np.minimum(np.arange(0, size + cell, cell), size)
    return (np.minimum(starts + window, edges[1:]) - np.maximum(starts, edges[:-1])).clip(0).astype(np.float64)
