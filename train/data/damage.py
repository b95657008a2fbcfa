"""Real encodes and processing faults for the model-labelled training set. Each takes and returns 4:2:0 frames."""

import os
from collections.abc import Callable
from fractions import Fraction
from functools import partial

import av
import av.filter
import numpy as np

os.environ.setdefault("SVT_LOG", "1")

Frames = list[av.VideoFrame]
Random = np.random.Generator
FPS = 30

# Encoder, fixed settings, and the span of its CRF from hard to see to very poor.
_CODECS = {
    "x264": ("libx264", {"preset": "faster"}, (18, 42)),
    "x265": ("libx265", {"preset": "veryfast", "x265-params": "log-level=none:pools=none:frame-threads=1"}, (18, 42)),
    "vp9": ("libvpx-vp9", {"cpu-used": "4", "b": "0"}, (22, 63)),
    "av1": ("libsvtav1", {"preset": "9", "svtav1-params": "lp=1"}, (24, 63)),
}
_UPSCALERS = ("BICUBIC", "BICUBIC", "LANCZOS", "BILINEAR", "SPLINE")


def resized(frames: Frames, width: int, height: int, scaler: str = "BICUBIC") -> Frames:
    return [frame.reformat(width, height, interpolation=scaler, threads=1) for frame in frames]


def shrunk(frames: Frames, factor: float) -> Frames:
    return resized(frames, 2 * round(frames[0].width / factor / 2), 2 * round(frames[0].height / factor / 2))


def round_trip(frames: Frames, factor: float, scaler: str = "BICUBIC") -> Frames:
    return resized(shrunk(frames, factor), frames[0].width, frames[0].height, scaler)


def _packets(frames: Frames, codec: str, crf: int, **options: str) -> list[bytes]:
    name, settings, _ = _CODECS[codec]
    encoder = av.CodecContext.create(name, "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width, encoder.height, encoder.pix_fmt = frames[0].width, frames[0].height, "yuv420p"
    encoder.time_base, encoder.framerate, encoder.thread_count = Fraction(1, FPS), Fraction(FPS), 1
    encoder.options = settings | {"crf": str(crf)} | options
    for index, frame in enumerate(frames):
        frame.pts, frame.time_base, frame.pict_type = index, encoder.time_base, 0
    return [bytes(packet) for frame in [*frames, None] for packet in encoder.encode(frame)]


def _decoded(packets: list[bytes], codec: str) -> Frames:
    decoder = av.CodecContext.create({"x264": "h264", "x265": "hevc", "vp9": "vp9", "av1": "libdav1d"}[codec], "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.thread_count = 1
    return [frame for packet in [*map(av.Packet, packets), None] for frame in decoder.decode(packet)]


def _filtered(frames: Frames, name: str, arguments: str) -> Frames:
    graph = av.filter.Graph()
    first = frames[0]
    source = graph.add_buffer(width=first.width, height=first.height, format=first.format, time_base=Fraction(1, FPS))
    graph.link_nodes(source, graph.add(name, arguments), graph.add("buffersink")).configure()
    results = []
    for frame in frames:
        graph.vpush(av.VideoFrame.from_ndarray(frame.to_ndarray().copy(), "yuv420p"))
        results.append(graph.vpull())
    return results


def encode(codec: str, frames: Frames, random: Random, *, strength: float | None = None) -> tuple[Frames, str]:
    """One rung of a ladder: a size, a CRF and the player's upscaler."""
    factor = random.choice([f for f in (1, 1, 1, 1, 1.5, 1.5, 2, 3) if frames[0].height / f >= 120])
    low, high = _CODECS[codec][2]
    crf = round(low + (high - low) * (random.uniform(0, 1.1 - 0.1 * factor) if strength is None else strength))
    crf = min(crf, 51 if codec.startswith("x") else 63)
    scaler = random.choice(_UPSCALERS)
    small = _decoded(_packets(shrunk(frames, factor), codec, crf), codec)
    return resized(small, frames[0].width, frames[0].height, scaler), f"{codec} crf {crf} 1/{factor:g} {scaler.lower()}"


def _light_encode(frames: Frames, random: Random) -> tuple[Frames, str]:
    return encode("x264", frames, random, strength=random.uniform(0, 0.6))


def rescale(frames: Frames, random: Random) -> tuple[Frames, str]:
    factor, scaler = 2 ** random.uniform(0.3, 2.4), random.choice([*_UPSCALERS, "POINT"])
    return round_trip(frames, factor, scaler), f"1/{factor:.2f} {scaler.lower()}"


def denoise(frames: Frames, random: Random) -> tuple[Frames, str]:
    """A recursive temporal mean that stops at large changes, then a light blur: smeared texture and trails."""
    limit, sigma = 2 ** random.uniform(1.5, 5), random.uniform(0.2, 1.2)
    smoothed, state = [], frames[0].to_ndarray().astype(np.float32)
    for frame in frames:
        change = frame.to_ndarray() - state
        state += change * np.clip(np.abs(change) / limit, 0.25, 1)
        smoothed.append(av.VideoFrame.from_ndarray(np.rint(state).astype(np.uint8), "yuv420p"))
    return _filtered(smoothed, "gblur", f"sigma={sigma}"), f"limit {limit:.0f} sigma {sigma:.1f}"


def grain(frames: Frames, random: Random) -> tuple[Frames, str]:
    encoded, recipe = _light_encode(frames, random) if random.random() < 0.5 else (frames, "source")
    strength = round(2 ** random.uniform(1.5, 5))
    return _filtered(
        encoded, "noise", f"c0s={strength}:c0f=t:all_seed={random.integers(1 << 30)}"
    ), f"{recipe} +{strength}"


def sharpen(frames: Frames, random: Random) -> tuple[Frames, str]:
    encoded, recipe = _light_encode(frames, random)
    size, amount = random.choice([3, 5, 7, 9]), random.uniform(0.4, 2)
    return _filtered(encoded, "unsharp", f"{size}:{size}:{amount}"), f"{recipe} {size}x{size} {amount:.1f}"


def band(frames: Frames, random: Random) -> tuple[Frames, str]:
    step = round(2 ** random.uniform(1.5, 4.2))
    table = (np.arange(256) // step * step + step // 2).clip(0, 255).astype(np.uint8)
    arrays = [frame.to_ndarray().copy() for frame in frames]
    for array in arrays:
        array[: frames[0].height] = table[array[: frames[0].height].astype(np.uint8)]
    return [av.VideoFrame.from_ndarray(array, "yuv420p") for array in arrays], f"step {step}"


def hold(frames: Frames, random: Random) -> tuple[Frames, str]:
    """A lower frame rate, or a freeze near the end."""
    encoded, recipe = _light_encode(frames, random)
    length = int(random.integers(2, 5))
    if random.random() < 0.6:
        return [encoded[i - i % length] for i in range(len(frames))], f"{recipe} 1 frame in {length}"
    start = len(frames) - length - int(random.integers(1, 4))
    return [encoded[start if 0 < i - start <= length else i] for i in range(len(frames))], f"{recipe} freeze {length}"


def lose_packets(frames: Frames, random: Random) -> tuple[Frames, str]:
    """Drop slices, never a frame's first, and let the decoder conceal them."""
    share, crf, start_code = 2 ** random.uniform(-6, -1.5), int(random.integers(20, 32)), b"\0\0\1"
    key_frame, *others = _packets(frames, "x264", crf, slices="10", bf="0", sc_threshold="0")
    damaged = [
        start_code.join(unit for i, unit in enumerate(packet.split(start_code)) if i < 2 or random.random() > share)
        for packet in others
    ]
    return _decoded([key_frame, *damaged], "x264"), f"crf {crf} loss {share:.1%}"


Damage = Callable[[Frames, Random], tuple[Frames, str]]
ENCODES: dict[str, Damage] = {codec: partial(encode, codec) for codec in _CODECS}
FAULTS: dict[str, Damage] = {
    damage.__name__: damage for damage in (rescale, denoise, grain, sharpen, band, hold, lose_packets)
}
