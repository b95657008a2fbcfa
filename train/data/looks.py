"""Kinds of content that the footage lacks, made from it: dark, flat, grainy, animated and screen content.

Each takes and returns (frames, 3, rows, columns) of Y, U and V in 8-bit levels.
"""

import string
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter, gaussian_gradient_magnitude

from train.data.damage import Random

Look = Callable[[np.ndarray, Random], np.ndarray]

_BLACK = np.array([16, 128, 128], np.float32)[:, None, None]
_CHARACTERS = list(string.ascii_letters + string.digits + 12 * " ")


def plain(video: np.ndarray, _: Random) -> np.ndarray:
    return video


def dark(video: np.ndarray, random: Random) -> np.ndarray:
    """A night scene, with a little sensor noise."""
    dimmed = _BLACK + (video - _BLACK) * np.float32(random.uniform(0.12, 0.4))
    return _with_grain(dimmed, random.uniform(0.3, 1.5), 0.5, random)


def flat(video: np.ndarray, random: Random) -> np.ndarray:
    """The scene fades upwards into a smooth sky."""
    height = np.linspace(0, 1, video.shape[2], dtype=np.float32)[:, None]
    top, bottom = random.uniform((50, 112, 112), (210, 144, 144), (2, 3)).astype(np.float32)[..., None, None]
    sky = top + (bottom - top) * height / 2
    share = height ** np.float32(random.uniform(1, 4)) * np.float32(random.uniform(0.2, 0.8))
    return _with_grain(sky + (video - sky) * share, random.uniform(0.3, 0.8), 0, random)


def grainy(video: np.ndarray, random: Random) -> np.ndarray:
    return _with_grain(video, random.uniform(2, 7), random.uniform(0.4, 1), random)


def animated(video: np.ndarray, random: Random) -> np.ndarray:
    """Flat colours inside dark outlines. Each drawing is shown twice."""
    smooth = gaussian_filter(video[::2], 2.5, axes=(2, 3), truncate=2)
    steps = np.array([random.uniform(20, 40), 10, 10], np.float32)[:, None, None]
    drawn = np.rint((smooth - 128) / steps) * steps + 128
    edges = np.stack([gaussian_gradient_magnitude(luma, 0.8, truncate=2) for luma in drawn[:, 0]])
    drawn[:, 0] = 16 + (drawn[:, 0] - 16) * (1 - edges / steps[0]).clip(0.3, 1)
    return drawn.repeat(2, axis=0)[: len(video)]


def screen(video: np.ndarray, random: Random) -> np.ndarray:
    """A page of text that may scroll, beside a window of the scene."""
    frames, _, rows, columns = video.shape
    scroll = int(random.choice([0, 0, 1, 4]))
    size = int(random.integers(11, 24))
    paper, ink = random.permutation([(230, 128, 128), (35, 132, 126)]).tolist()
    page = Image.new("YCbCr", (columns, rows + frames * scroll), tuple(paper))
    for top in range(0, page.height, size * 3 // 2):
        colour = ink if random.random() < 0.7 else random.integers(70, 190, 3).tolist()
        line = "".join(random.choice(_CHARACTERS, random.integers(2 * columns // size)))
        ImageDraw.Draw(page).text((size, top), line, tuple(colour), font_size=size)
    planes = np.asarray(page, np.float32).transpose(2, 0, 1)
    shown = np.stack([planes[:, frame * scroll : frame * scroll + rows] for frame in range(frames)])
    window = np.s_[:, :, : int(rows * random.uniform(0.2, 0.6)), int(columns * random.uniform(0.5, 0.8)) :]
    shown[window] = video[window]
    return shown


def grain(shape: tuple[int, ...], levels: float, blur: float, random: Random) -> np.ndarray:
    """(frames, rows, columns) of noise with a spread of `levels`, whose specks are about `blur` pixels in radius."""
    noise = gaussian_filter(random.standard_normal(shape, np.float32), blur, axes=(1, 2), truncate=2)
    return noise * np.float32(levels / noise[0].std())


def _with_grain(video: np.ndarray, levels: float, blur: float, random: Random) -> np.ndarray:
    noisy = video.copy()
    noisy[:, 0] += grain(video[:, 0].shape, levels, blur, random)
    return noisy


LOOKS: dict[str, Look] = {look.__name__: look for look in (dark, flat, grainy, animated, screen)}
