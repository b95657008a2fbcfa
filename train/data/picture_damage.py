"""Damage to single pictures: picture codecs, and imitations of what learned codecs and upscalers do."""

import io

import av
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import fft
from scipy.ndimage import gaussian_filter, map_coordinates

from train.data.damage import ENCODES, Damage, Frames, Random, encode, rescale, resized, round_trip, shrunk

_BLOCK = 8


def _planes(frames: Frames) -> np.ndarray:
    return frames[0].to_ndarray(format="yuv444p").astype(np.float32)


def _frames(planes: np.ndarray) -> Frames:
    return [
        av.VideoFrame.from_ndarray(np.rint(planes).clip(0, 255).astype(np.uint8), "yuv444p").reformat(format="yuv420p")
    ]


def intra(frames: Frames, random: Random) -> tuple[Frames, str]:
    """A video codec's key frame, which a given CRF treats better than other frames."""
    return encode(random.choice(list(ENCODES)), frames, random, strength=random.uniform(0.2, 1.3))


def picture_codec(frames: Frames, random: Random) -> tuple[Frames, str]:
    name, file = random.choice(["JPEG", "WEBP", "JPEG2000"]), io.BytesIO()
    quality = round(2 ** random.uniform(2.5, 6.4))
    settings = {"quality_layers": [1000 / quality], "irreversible": True, "mct": 1} if name == "JPEG2000" else {}
    frames[0].to_image().save(file, name, quality=quality, **settings)
    return [av.VideoFrame.from_image(Image.open(file)).reformat(format="yuv420p")], f"{name} {quality}"


def _without_weak_detail(plane: np.ndarray, threshold: float) -> np.ndarray:
    """Small DCT coefficients are dropped from overlapping blocks, which leaves edges and no blocking."""
    step = 2
    padded = np.pad(plane, _BLOCK, mode="reflect")
    spectra = fft.dctn(sliding_window_view(padded, (_BLOCK, _BLOCK))[::step, ::step], axes=(2, 3), norm="ortho")
    weak = np.abs(spectra) < threshold
    weak[..., 0, 0] = False
    blocks, total = fft.idctn(spectra * ~weak, axes=(2, 3), norm="ortho"), np.zeros_like(padded)
    for y, x in np.ndindex(_BLOCK, _BLOCK):
        total[y::step, x::step][: blocks.shape[0], : blocks.shape[1]] += blocks[..., y, x]
    return total[_BLOCK:-_BLOCK, _BLOCK:-_BLOCK] * (step / _BLOCK) ** 2


def smooth(frames: Frames, random: Random) -> tuple[Frames, str]:
    """As a learned codec that was trained for PSNR leaves a picture."""
    threshold, factor = 2 ** random.uniform(3, 6.3), random.choice([1, 1, 1.5, 2])
    width, height = frames[0].width, frames[0].height
    small = _planes(shrunk(frames, factor))
    smoothed = _frames(np.stack([_without_weak_detail(plane, threshold) for plane in small]))
    return resized(smoothed, width, height, "LANCZOS"), f"smooth {threshold:.0f} 1/{factor:g}"


def _displaced(planes: np.ndarray, pixels: float, reach: float, random: Random) -> np.ndarray:
    field = gaussian_filter(random.standard_normal((2, *planes.shape[1:])), reach, axes=(1, 2), mode="wrap")
    places = np.indices(planes.shape[1:]) + pixels * field / field.std()
    return np.stack([map_coordinates(plane, places, mode="mirror") for plane in planes])


def warp(frames: Frames, random: Random) -> tuple[Frames, str]:
    """Nothing is lost, and everything is a little out of place."""
    damaged, recipe = intra(frames, random) if random.random() < 0.4 else (frames, "source")
    pixels = 2 ** random.uniform(-2, 0.5)
    return _frames(_displaced(_planes(damaged), pixels, random.uniform(8, 30), random)), f"{recipe} warp {pixels:.1f}"


def regenerate(frames: Frames, random: Random) -> tuple[Frames, str]:
    """As a generative codec or upscaler does: the texture that was lost is replaced with more of its kind."""
    damaged, recipe = (smooth, smooth, intra)[random.integers(3)](frames, random)
    base = _planes(damaged)
    lost, amount = _planes(frames)[:1] - base[:1], random.uniform(0.6, 1.1)
    if random.random() < 0.7:
        redrawn = _displaced(lost, random.uniform(0.7, 3), random.uniform(4, 10), random)
    else:
        flattened = lost / (envelope := np.sqrt(gaussian_filter(lost**2, 2.5, axes=(1, 2)) + 0.1))
        redrawn = np.roll(flattened, random.integers(3, 9, 2), (1, 2)) * envelope
    base[:1] += amount * redrawn
    return _frames(base), f"{recipe} texture {amount:.1f}"


def upscale_sharply(frames: Frames, random: Random) -> tuple[Frames, str]:
    """As a learned upscaler does: edges come back, crisp or too crisp, and fine texture does not."""
    factor, amount = random.uniform(2, 4), random.uniform(0.6, 1.5)
    original, base = _planes(frames), _planes(round_trip(frames, factor))
    edges = _without_weak_detail(original[0] - base[0], 2 ** random.uniform(3.5, 5.5))[None]
    base[:1] += amount * _displaced(edges, random.uniform(0, 0.6), 6, random)
    return _frames(base), f"1/{factor:.1f} edges {amount:.1f}"


PICTURE_DAMAGE: tuple[Damage, ...] = (
    *(intra, intra, picture_codec, picture_codec, smooth, smooth),
    *(regenerate, regenerate, regenerate, warp, rescale, upscale_sharply),
)
