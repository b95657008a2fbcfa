"""The networks that `pretrain` can train."""

from deepvque.features.architecture import Architecture, Layer, Stream


def _paper(frames: int, side: int, channels: tuple[int, ...]) -> Architecture:
    """Luma, overlapping kernels and a linear bottleneck. Each layer halves the frames, down to one."""
    layers = tuple(
        Layer(
            count,
            kernel=(3, 3, 3) if depth else (3, 6, 6),
            stride=(2, 2, 2) if depth else (2, 4, 4),
            negative_slope=0.2 if depth < len(channels) - 1 else 1.0,
        )
        for depth, count in enumerate(channels)
    )
    return Architecture(
        lines=360,
        enlarge=False,
        native_ms_ssim=True,
        volume_frames=frames,
        volume_side=side,
        streams=(Stream("luma", ("y",), layers),),
        distance="l2",
    )


def linear_layers(channels: int, *strides: tuple[int, int, int]) -> tuple[Layer, ...]:
    return tuple(Layer(channels, kernel=stride, stride=stride) for stride in strides)


# The encoder of the model `default-0.1`.
# Linear, with kernels that equal their strides: the cheapest encoder that reads every pixel. The first luma layer
# keeps all 32 dimensions of its blocks, and each later layer sees blocks twice as wide.
_DEFAULT = Architecture(
    lines=540,
    enlarge=True,
    native_ms_ssim=False,
    volume_frames=4,
    volume_side=128,
    streams=(
        Stream("luma", ("y",), linear_layers(32, (2, 4, 4), (2, 2, 2), (1, 2, 2), (1, 2, 2))),
        Stream("chroma", ("u", "v"), linear_layers(16, (2, 4, 4), (2, 2, 2)), reduction=2),
    ),
    distance="l2",
)

ARCHITECTURES = {
    "default": _DEFAULT,
    "model-1": _paper(4, 80, (32, 48)),
    "model-2": _paper(8, 96, (32, 48, 64)),
    "model-3": _paper(16, 128, (32, 48, 64, 128)),
}
