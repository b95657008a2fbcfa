"""Faults that a score can miss by where, when or how finely they strike. `eval.accuracy.laws` prints them."""

from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

import deepvque
from deepvque.video import read_pictures
from eval.footage import ffmpeg

MAX_SPREAD = 3  # between the phases of a flicker, or the places of some lines
FLICKER_CEILING = 80
LINES_CEILING = 98
LEAST_COST_OF_BANDING = 8

_FLICKER_LEVELS = 8
_LINE_LEVELS = 24
_LINED_SHARE = 30  # one part in so many of the rows: 36 of 1080
_GRAIN_LEVELS = 5
_GREY = 128

Planes = list[np.ndarray]  # Y, U and V, each (frames, rows, columns) of 8-bit levels


def read_planes(video: Path) -> Planes:
    pictures = list(read_pictures(video))
    return [np.stack([picture.planes[index].levels() for picture in pictures]) for index in range(3)]


def write_planes(path: Path, planes: Planes, bits: int = 8) -> Path:
    _, rows, columns = planes[0].shape
    samples = [
        np.rint(plane * 2 ** (bits - 8)).clip(0, 2**bits - 1).astype("u1" if bits == 8 else "<u2") for plane in planes
    ]
    header = f"YUV4MPEG2 W{columns} H{rows} F25:1 Ip A1:1 C420{'jpeg' if bits == 8 else f'p{bits}'}\n".encode()
    frames = (b"FRAME\n" + b"".join(plane.tobytes() for plane in frame) for frame in zip(*samples, strict=True))
    path.write_bytes(header + b"".join(frames))
    return path


class Footage:
    """A clip's planes, and the scores of changed copies."""

    def __init__(self, planes: Planes, folder: Path, bits: int = 8) -> None:
        self.planes = planes
        self._folder = folder
        self._source = write_planes(folder / "unchanged.y4m", planes, bits)

    def result(self, changed: np.ndarray, plane: int = 0) -> deepvque.Result:
        planes = [changed if index == plane else own for index, own in enumerate(self.planes)]
        return deepvque.score(self._source, write_planes(self._folder / "changed.y4m", planes))

    def flicker_scores(self, period: int) -> list[float]:
        """With the brightness stepping every `period` frames, at up to four phases."""
        frames = np.arange(len(self.planes[0]), dtype=np.float32)[:, None, None]
        steps = (_FLICKER_LEVELS * (-1) ** ((frames + phase) // period) for phase in range(min(period, 4)))
        return [self.result(self.planes[0] + step).score for step in steps]

    def line_scores(self, plane: int = 0, places: int = 7) -> list[float]:
        """With lines one sample wide, down or across by turns, at places from the top to the bottom."""
        _, rows, columns = self.planes[plane].shape
        band = rows // _LINED_SHARE
        scores = []
        for turn, top in enumerate(np.linspace(0, rows - band, places).astype(int)):
            lined = self.planes[plane].copy()
            lined[:, top : top + band] += _LINE_LEVELS * (np.indices((band, columns))[turn % 2] % 2 * 2 - 1)
            scores.append(self.result(lined, plane).score)
        return scores

    def scores_around_ruin(self, frame: int) -> np.ndarray:
        """Of each frame, when one is blurred away."""
        luma = self.planes[0].copy()
        luma[frame] = gaussian_filter(luma[frame], len(luma[frame]) / 100)
        return self.result(luma).per_frame["score"]

    def cost_of_pulsing(self) -> float:
        """Of a blur that grows until each key frame, against the same mean blur in every frame."""
        luma = self.planes[0]
        error = gaussian_filter(luma, len(luma[0]) / 300, axes=(1, 2)) - luma
        shares = np.resize(np.linspace(0.3, 1, 6, dtype=np.float32), len(luma))[:, None, None]
        return self.result(luma + shares.mean() * error).score - self.result(luma + shares * error).score

    def gain_from_other_grain(self) -> float:
        """Over a copy of a grainy source that has none."""
        luma, *chroma = self.planes
        one, other = _GRAIN_LEVELS * np.random.default_rng(0).standard_normal((2, *luma.shape), np.float32)
        (self._folder / "grainy").mkdir(exist_ok=True)
        grainy = Footage([luma + one, *chroma], self._folder / "grainy")
        return grainy.result(luma + other).score - grainy.result(luma).score


def gradient(rows: int, lowest: float, highest: float, frames: int = 2) -> Planes:
    """A 16:9 ramp that runs mostly across."""
    down, across = np.indices((rows, rows * 16 // 9), np.float32)
    places = across + down / 5
    luma = lowest + (highest - lowest) * places / places.max()
    grey = np.full((frames, rows // 2, luma.shape[1] // 2), _GREY, np.float32)
    return [np.stack([luma] * frames), grey, grey]


def banded_and_dithered(smooth: Planes, folder: Path) -> tuple[float, float]:
    """The scores of a 10-bit gradient in steps of two 8-bit levels, and dithered to 8 bits."""
    footage = Footage(smooth, folder, bits=10)
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (2, *smooth[0].shape)).sum(axis=0)
    return footage.result(np.rint(smooth[0] / 2) * 2).score, footage.result(smooth[0] + noise).score


def encoded_at_depths(smooth: Planes, folder: Path) -> list[float]:
    """The scores of x264's encodes of a 10-bit gradient, at 8 and at 10 bits."""
    source = write_planes(folder / "gradient.y4m", smooth, bits=10)
    settings = "-i", source, "-c:v", "libx264", "-preset", "veryfast", "-crf", "23", "-pix_fmt"
    encodes = (ffmpeg(folder / f"{depth}.mp4", *settings, depth) for depth in ("yuv420p", "yuv420p10le"))
    return [deepvque.score(source, encode).score for encode in encodes]
