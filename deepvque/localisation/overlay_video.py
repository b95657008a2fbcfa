"""The map over the distorted video, as H.264 that a browser plays. It is blended in Y'CbCr, for speed."""

from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np
from PIL import Image, ImageDraw

from deepvque.features.extractor import Volume
from deepvque.localisation import drawing
from deepvque.localisation.grid import WindowGrid
from deepvque.video import FramePair, Picture, Plane
from deepvque.video.convert.primaries import colour_of, in_standard_colours
from deepvque.video.convert.ycbcr import to_levels
from deepvque.video.geometry import scale_plane

_TIME_BASE = Fraction(1, 90000)
_NARROWEST = 640  # holds the legend
_LONGEST_SIDE = 1920  # of one picture, so that two side by side are within what browsers decode
# As H.273 numbers them. P3's matrix has no number of its own, and is within 2% of BT.709's.
_MATRIX_CODES = {"bt709": 1, "p3": 1, "fcc": 4, "bt601": 6, "smpte240m": 7, "bt2020": 9}
_LIMITED_RANGE = 1
_BT709_PRIMARIES = 1
_USUAL_FPS = 25  # where one volume does not show the rate
# Ultrafast alone would turn off the deblocking filter, and so add blocks to a video that is searched for them.
_X264_OPTIONS = {"preset": "ultrafast", "crf": "22", "x264-params": "deblock=0,0:cabac=1"}
_SMALLEST_TEXT = 14  # in pixels; it grows with the video, to keep this many letters' heights in a line
_TEXT_HEIGHTS_A_LINE = 80
_CAPTION_LUMA = 225


class OverlayVideo:
    """A context manager. Call `add` for each volume, and then `finish`."""

    def __init__(self, path: Path, limit: float, side_by_side: bool, threads: int | None) -> None:
        self._limit = limit
        self._side_by_side = side_by_side
        self._threads = threads
        self._container = av.open(path, "w", format="mp4", options={"movflags": "+faststart"})
        self._last_pts = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._container.close()

    def add(self, volume: Volume, cells: np.ndarray, grid: WindowGrid) -> None:
        if self._last_pts < 0:
            self._start(volume, grid)
        width, height = self._size
        shades = drawing.shades(grid.interpolated(cells, grid.whole, width // 2, height // 2), self._limit)
        # The map has the size of chroma, so each of its values serves 2x2 of luma.
        kept = self._luma_kept.take(shades).repeat(2, axis=1)[:, None]
        added = self._luma_added.take(shades).repeat(2, axis=1)[:, None]
        chroma = [table.take(shades) for table in self._chroma_tables]
        for pair in volume:
            luma = _eight_bit(in_standard_colours(pair.distorted).y, width, height).reshape(-1, 2, width) * kept
            luma += added
            luma >>= 8
            panels = [[luma.reshape(height, width), *chroma]]
            if self._side_by_side:
                panels.insert(0, _planes(in_standard_colours(pair.reference), width, height))
            self._encode(panels, pair)

    def finish(self) -> None:
        self._container.mux(self._stream.encode())
        self._container.close()

    def _start(self, volume: Volume, grid: WindowGrid) -> None:
        picture = volume[0].reference
        panels = 2 if self._side_by_side else 1
        zoom = min(max(1, _NARROWEST / panels / picture.width), _LONGEST_SIDE / max(picture.width, picture.height))
        self._size = _even(picture.width * zoom), _even(picture.height * zoom)
        matrix = colour_of(picture).matrix
        self._make_tables(matrix)
        self._make_canvas(max(self._size[0] * panels, _NARROWEST), matrix)
        self._open_stream(volume, matrix)

    def _make_tables(self, matrix: str) -> None:
        """For each shade. Blended luma is (the picture's * kept + added) / 256."""
        cover = drawing.PALETTE[:, 3] / 255
        levels = to_levels(drawing.PALETTE[:, :3] / 255, matrix)
        self._luma_kept = (256 * (1 - cover)).astype(np.uint16)
        self._luma_added = (256 * cover * levels[:, 0] + 128).astype(np.uint16)
        self._chroma_tables = [(128.5 + cover * (levels[:, plane] - 128)).astype(np.uint8) for plane in (1, 2)]

    def _make_canvas(self, width: int, matrix: str) -> None:
        """The three planes of a frame, with room for the pictures above a strip that holds the legend."""
        self._text_size = max(width // _TEXT_HEIGHTS_A_LINE, _SMALLEST_TEXT)
        strip = Image.new("RGB", (width, 2 * self._text_size + 4), drawing.BACKGROUND)
        drawing.draw_legend(strip, strip.width - self._text_size, strip.height // 2, self._text_size, self._limit)
        strip_levels = (to_levels(np.asarray(strip) / 255, matrix) + 0.5).astype(np.uint8)
        self._strip = Image.fromarray(strip_levels[..., 0].copy())
        self._canvas = [
            np.pad(strip_levels[::step, ::step, plane], ((self._size[1] // step, 0), (0, 0)), "edge")
            for plane, step in enumerate((1, 2, 2))
        ]

    def _open_stream(self, volume: Volume, matrix: str) -> None:
        self._first_seconds = volume[0].seconds
        # The rate only guides the encoder: each frame has the reference's own timestamp.
        span_seconds = volume[-1].seconds - volume[0].seconds
        rate = Fraction((len(volume) - 1) / span_seconds).limit_denominator(1001) if span_seconds > 0 else _USUAL_FPS
        self._stream = self._container.add_stream("libx264", rate, dict(_X264_OPTIONS))
        context = self._stream.codec_context
        context.height, context.width = self._canvas[0].shape
        context.time_base = _TIME_BASE
        context.thread_count = self._threads or 0
        context.thread_type = "FRAME"
        context.colorspace = _MATRIX_CODES[matrix]
        context.color_range = _LIMITED_RANGE
        context.color_primaries = _BT709_PRIMARIES  # or a player would guess them from the matrix

    def _encode(self, panels: list[list[np.ndarray]], pair: FramePair) -> None:
        for position, planes in enumerate(panels):
            for canvas, plane in zip(self._canvas, planes, strict=True):
                rows, columns = plane.shape
                canvas[:rows, position * columns : (position + 1) * columns] = plane
        strip = self._strip.copy()
        size = self._text_size
        caption = f"Frame {pair.index}   {pair.seconds:.2f} s"
        ImageDraw.Draw(strip).text((size, strip.height // 2), caption, _CAPTION_LUMA, drawing.font(size), anchor="lm")
        self._canvas[0][-strip.height :] = strip
        packed = np.concatenate(self._canvas, axis=None).reshape(-1, strip.width)
        frame = av.VideoFrame.from_numpy_buffer(packed, "yuv420p")
        seconds = pair.seconds + pair.stalled - self._first_seconds
        self._last_pts = max(round(seconds / _TIME_BASE), self._last_pts + 1)
        frame.pts = self._last_pts
        frame.time_base = _TIME_BASE
        self._container.mux(self._stream.encode(frame))


def _even(side: float) -> int:
    """The nearest even number. The nudge makes every odd side go up, where `round` would take some down."""
    return 2 * round(side / 2 + 0.1)


def _planes(picture: Picture, width: int, height: int) -> list[np.ndarray]:
    """As 4:2:0."""
    chroma = (_eight_bit(plane, width // 2, height // 2) for plane in (picture.u, picture.v))
    return [_eight_bit(picture.y, width, height), *chroma]


def _eight_bit(plane: Plane, width: int, height: int) -> np.ndarray:
    plane = scale_plane(plane, width, height)
    if plane.samples.dtype == np.uint8 and (plane.gain, plane.offset) == (1, 0):
        return plane.samples[:, :width]
    return (plane.levels() + 0.5).clip(0, 255).astype(np.uint8)
