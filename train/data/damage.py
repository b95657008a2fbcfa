"""Real encodes, processing faults, and imitations of what learned codecs and upscalers do, on 4:2:0 frames.

The range that each draws its strength from runs from hard to see to very poor.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import av
import av.filter
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import fft
from scipy.ndimage import gaussian_filter, map_coordinates

from deepvque.encoding.opening import open_encoder

Frames = list[av.VideoFrame]
Random = np.random.Generator
FPS = 30


@dataclass(frozen=True)
class Damaged:
    frames: Frames
    settings: str  # for people
    shrink_factor: float = 1  # of an encode that the player upscales


@dataclass(frozen=True)
class _Codec:
    encoder: str
    decoder: str
    options: dict[str, str]
    crf_span: tuple[int, int]
    max_crf: int


_X264_OPTIONS = {"preset": "faster", "x264-params": "cpu-independent=1"}  # or AVX-512 varies from run to run
_X265_OPTIONS = {"preset": "veryfast", "x265-params": "log-level=none:pools=none:frame-threads=1"}
_CODECS = {
    "x264": _Codec("libx264", "h264", _X264_OPTIONS, (16, 44), 51),
    "x265": _Codec("libx265", "hevc", _X265_OPTIONS, (16, 44), 51),
    "vp9": _Codec("libvpx-vp9", "vp9", {"cpu-used": "4", "b": "0"}, (18, 63), 63),
    "av1": _Codec("libsvtav1", "libdav1d", {"preset": "9", "svtav1-params": "lp=1"}, (20, 63), 63),
}
# A choice that is listed twice is drawn twice as often.
_UPSCALERS = ("BICUBIC", "BICUBIC", "LANCZOS", "BILINEAR", "SPLINE")
_SHRINK_FACTORS = (1, 1, 1, 1, 1, 1.5, 1.5, 2, 2, 3, 4)
_MIN_ENCODED_ROWS = 120  # no ladder has a smaller rung
_DCT_SIDE = 8

Damage = Callable[[Frames, Random], Damaged]


def resized(frames: Frames, width: int, height: int, scaler: str = "BICUBIC") -> Frames:
    return [frame.reformat(width, height, interpolation=scaler, threads=1) for frame in frames]


def shrunk(frames: Frames, factor: float) -> Frames:
    return resized(frames, 2 * round(frames[0].width / factor / 2), 2 * round(frames[0].height / factor / 2))


def round_trip(frames: Frames, factor: float, scaler: str = "BICUBIC") -> Frames:
    return resized(shrunk(frames, factor), frames[0].width, frames[0].height, scaler)


def _packets(frames: Frames, codec: str, crf: int, **options: str) -> list[bytes]:
    encoder = av.CodecContext.create(_CODECS[codec].encoder, "w")
    assert isinstance(encoder, av.VideoCodecContext)
    encoder.width, encoder.height = frames[0].width, frames[0].height
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = Fraction(1, FPS)
    encoder.framerate = Fraction(FPS)
    encoder.thread_count = 1
    encoder.options = {**_CODECS[codec].options, "crf": str(crf), **options}
    open_encoder(encoder, codec)
    for index, frame in enumerate(frames):
        frame.pts = index
        frame.time_base = encoder.time_base
        frame.pict_type = 0  # or the encoder would copy the source's choice of key frames
    return [bytes(packet) for frame in [*frames, None] for packet in encoder.encode(frame)]


def _decoded(packets: list[bytes], codec: str) -> Frames:
    decoder = av.CodecContext.create(_CODECS[codec].decoder, "r")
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


def recoded(frames: Frames, codec: str, crf: int, factor: float, scaler: str = "BICUBIC") -> Frames:
    small = _decoded(_packets(shrunk(frames, factor), codec, crf), codec)
    return resized(small, frames[0].width, frames[0].height, scaler)


def encode(codec: str, frames: Frames, random: Random, *, strength: float | None = None) -> Damaged:
    """One rung of a ladder: a size, a CRF and the player's upscaler."""
    factor = random.choice([each for each in _SHRINK_FACTORS if frames[0].height / each >= _MIN_ENCODED_ROWS])
    if strength is None:
        strength = random.uniform(0, 1.1 - 0.1 * factor)  # shrinking has done some of the damage
    low, high = _CODECS[codec].crf_span
    crf = min(round(low + (high - low) * strength), _CODECS[codec].max_crf)
    scaler = random.choice(_UPSCALERS)
    shown = recoded(frames, codec, crf, factor, scaler)
    return Damaged(shown, f"{codec} crf {crf} 1/{factor:g} {scaler.lower()}", float(factor))


def _light_encode(frames: Frames, random: Random) -> Damaged:
    return encode("x264", frames, random, strength=random.uniform(0, 0.6))


def rescale(frames: Frames, random: Random) -> Damaged:
    factor = 2 ** random.uniform(0.3, 2.4)
    scaler = random.choice([*_UPSCALERS, "POINT"])
    return Damaged(round_trip(frames, factor, scaler), f"1/{factor:.2f} {scaler.lower()}")


def denoise(frames: Frames, random: Random) -> Damaged:
    """A recursive temporal mean that stops at large changes, then a light blur: smeared texture and trails."""
    limit = 2 ** random.uniform(1.5, 5)
    sigma = random.uniform(0.2, 1.2)
    smoothed = []
    state = frames[0].to_ndarray().astype(np.float32)
    for frame in frames:
        change = frame.to_ndarray() - state
        state += change * np.clip(np.abs(change) / limit, 0.25, 1)
        smoothed.append(av.VideoFrame.from_ndarray(np.rint(state).astype(np.uint8), "yuv420p"))
    return Damaged(_filtered(smoothed, "gblur", f"sigma={sigma}"), f"limit {limit:.0f} sigma {sigma:.1f}")


def grain(frames: Frames, random: Random) -> Damaged:
    base = _light_encode(frames, random) if random.random() < 0.5 else Damaged(frames, "source")
    strength = round(2 ** random.uniform(1.5, 5))
    noisy = _filtered(base.frames, "noise", f"c0s={strength}:c0f=t:all_seed={random.integers(1 << 30)}")
    return Damaged(noisy, f"{base.settings} +{strength}")


def sharpen(frames: Frames, random: Random) -> Damaged:
    base = _light_encode(frames, random)
    size = random.choice([3, 5, 7, 9])
    amount = random.uniform(0.4, 2)
    sharpened = _filtered(base.frames, "unsharp", f"{size}:{size}:{amount}")
    return Damaged(sharpened, f"{base.settings} {size}x{size} {amount:.1f}")


def band(frames: Frames, random: Random) -> Damaged:
    step = round(2 ** random.uniform(1.5, 4.2))
    table = (np.arange(256) // step * step + step // 2).clip(0, 255).astype(np.uint8)
    arrays = [frame.to_ndarray().copy() for frame in frames]
    for array in arrays:
        array[: frames[0].height] = table[array[: frames[0].height].astype(np.uint8)]
    return Damaged([av.VideoFrame.from_ndarray(array, "yuv420p") for array in arrays], f"step {step}")


def lose_packets(frames: Frames, random: Random) -> Damaged:
    """Drop slices, never a frame's first, and let the decoder conceal them."""
    share = 2 ** random.uniform(-6, -1.5)
    crf = int(random.integers(20, 32))
    start_code = b"\0\0\1"
    key_frame, *others = _packets(frames, "x264", crf, slices="10", bf="0", sc_threshold="0")
    damaged = [
        start_code.join(unit for i, unit in enumerate(packet.split(start_code)) if i < 2 or random.random() > share)
        for packet in others
    ]
    return Damaged(_decoded([key_frame, *damaged], "x264"), f"crf {crf} loss {share:.1%}")


def _planes(frames: Frames) -> np.ndarray:
    return frames[0].to_ndarray(format="yuv444p").astype(np.float32)


def frame_of(planes: np.ndarray) -> av.VideoFrame:
    """From Y, U and V of one size."""
    samples = np.rint(planes).clip(0, 255).astype(np.uint8, order="C")
    return av.VideoFrame.from_ndarray(samples, "yuv444p").reformat(format="yuv420p")


def _frames(planes: np.ndarray) -> Frames:
    return [frame_of(planes)]


def intra(frames: Frames, random: Random) -> Damaged:
    """A video codec's key frame, which a given CRF treats better than other frames."""
    return encode(random.choice(list(ENCODES)), frames, random, strength=random.uniform(0.2, 1.3))


def picture_codec(frames: Frames, random: Random) -> Damaged:
    name = random.choice(["JPEG", "WEBP", "JPEG2000"])
    quality = round(2 ** random.uniform(2.5, 6.4))
    settings = {"quality_layers": [1000 / quality], "irreversible": True, "mct": 1} if name == "JPEG2000" else {}
    file = io.BytesIO()
    frames[0].to_image().save(file, name, quality=quality, **settings)
    return Damaged([av.VideoFrame.from_image(Image.open(file)).reformat(format="yuv420p")], f"{name} {quality}")


def _without_weak_detail(plane: np.ndarray, threshold: float) -> np.ndarray:
    """Small DCT coefficients are dropped from overlapping blocks, which leaves edges and no blocking."""
    step = 2
    padded = np.pad(plane, _DCT_SIDE, mode="reflect")
    spectra = fft.dctn(sliding_window_view(padded, (_DCT_SIDE, _DCT_SIDE))[::step, ::step], axes=(2, 3), norm="ortho")
    weak = np.abs(spectra) < threshold
    weak[..., 0, 0] = False
    blocks = fft.idctn(np.where(weak, 0, spectra), axes=(2, 3), norm="ortho")
    total = np.zeros_like(padded)
    for y, x in np.ndindex(_DCT_SIDE, _DCT_SIDE):
        total[y::step, x::step][: blocks.shape[0], : blocks.shape[1]] += blocks[..., y, x]
    return total[_DCT_SIDE:-_DCT_SIDE, _DCT_SIDE:-_DCT_SIDE] * (step / _DCT_SIDE) ** 2


def smooth(frames: Frames, random: Random) -> Damaged:
    """As a learned codec that was trained for PSNR leaves a picture."""
    threshold = 2 ** random.uniform(3, 6.3)
    factor = random.choice([1, 1, 1.5, 2])
    width, height = frames[0].width, frames[0].height
    small = _planes(shrunk(frames, factor))
    smoothed = _frames(np.stack([_without_weak_detail(plane, threshold) for plane in small]))
    return Damaged(resized(smoothed, width, height, "LANCZOS"), f"smooth {threshold:.0f} 1/{factor:g}")


def _displaced(planes: np.ndarray, pixels: float, reach: float, random: Random) -> np.ndarray:
    field = gaussian_filter(random.standard_normal((2, *planes.shape[1:])), reach, axes=(1, 2), mode="wrap")
    places = np.indices(planes.shape[1:]) + pixels * field / field.std()
    return np.stack([map_coordinates(plane, places, mode="mirror") for plane in planes])


def warp(frames: Frames, random: Random) -> Damaged:
    """Nothing is lost, and everything is a little out of place."""
    base = intra(frames, random) if random.random() < 0.4 else Damaged(frames, "source")
    pixels = 2 ** random.uniform(-2, 0.5)
    warped = _displaced(_planes(base.frames), pixels, random.uniform(8, 30), random)
    return Damaged(_frames(warped), f"{base.settings} warp {pixels:.1f}")


def regenerate(frames: Frames, random: Random) -> Damaged:
    """As a generative codec or upscaler does: the texture that was lost is replaced with more of its kind."""
    damaged = (smooth, smooth, intra)[random.integers(3)](frames, random)
    base = _planes(damaged.frames)
    lost = _planes(frames)[:1] - base[:1]
    amount = random.uniform(0.6, 1.1)
    if random.random() < 0.7:
        redrawn = _displaced(lost, random.uniform(0.7, 3), random.uniform(4, 10), random)
    else:
        envelope = np.sqrt(gaussian_filter(lost**2, 2.5, axes=(1, 2)) + 0.1)
        redrawn = np.roll(lost / envelope, random.integers(3, 9, 2), (1, 2)) * envelope
    base[:1] += amount * redrawn
    return Damaged(_frames(base), f"{damaged.settings} texture {amount:.1f}")


def upscale_sharply(frames: Frames, random: Random) -> Damaged:
    """As a learned upscaler does: edges come back, crisp or too crisp, and fine texture does not."""
    factor = random.uniform(2, 4)
    amount = random.uniform(0.6, 1.5)
    original = _planes(frames)
    base = _planes(round_trip(frames, factor))
    edges = _without_weak_detail(original[0] - base[0], 2 ** random.uniform(3.5, 5.5))[None]
    base[:1] += amount * _displaced(edges, random.uniform(0, 0.6), 6, random)
    return Damaged(_frames(base), f"1/{factor:.1f} edges {amount:.1f}")


ENCODES: dict[str, Damage] = {codec: partial(encode, codec) for codec in _CODECS}
FAULTS: dict[str, Damage] = {
    damage.__name__: damage for damage in (rescale, denoise, grain, sharpen, band, lose_packets)
}
PICTURE_DAMAGE: tuple[Damage, ...] = (
    *(intra, intra, picture_codec, picture_codec, smooth, smooth),
    *(regenerate, regenerate, regenerate, warp, rescale, upscale_sharply),
)
