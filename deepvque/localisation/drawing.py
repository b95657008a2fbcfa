"""The look that every picture of a map shares: inferno over a grey copy of the video, clear where nothing is wrong."""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from plotly.colors import hex_to_rgb, sequential

from deepvque.localisation.grid import Grid
from deepvque.video import Picture
from deepvque.video.convert.primaries import to_rgb
from deepvque.video.geometry import crop_picture
from deepvque.video.options import Crop

BACKGROUND, INK, MUTED, MARK = (20, 22, 27), (236, 239, 244), (160, 168, 180), (80, 225, 255)
_MOST_COVER = 0.85  # the picture always shows through a little
_CLEAR_UP_TO, _COVERED_FROM = 0.05, 0.45  # of the scale


def _palette() -> np.ndarray:
    """(256, 4) of RGBA, from no distortion to the colour limit."""
    stops, places = np.array([hex_to_rgb(colour) for colour in sequential.Inferno]), np.linspace(0, 1, 256)
    channels = [np.interp(places, np.linspace(0, 1, len(stops)), channel) for channel in stops.T]
    cover = 255 * _MOST_COVER * np.sin(np.pi / 2 * np.interp(places, (_CLEAR_UP_TO, _COVERED_FROM), (0, 1))) ** 2
    return np.column_stack([*channels, cover]).round().astype(np.uint8)


PALETTE = _palette()


def shades(distortion: np.ndarray, limit: float) -> np.ndarray:
    """Rows of `PALETTE`."""
    return (distortion * np.float32(255 / limit) + np.float32(0.5)).clip(0, 255).astype(np.uint8)


def photo(picture: Picture, area: Crop, size: tuple[int, int]) -> Image.Image:
    rgb = to_rgb(crop_picture(picture, area), size)
    return Image.fromarray((rgb * 255 + 0.5).astype(np.uint8))


def tint(cells: np.ndarray, grid: Grid, area: Crop, size: tuple[int, int], limit: float) -> Image.Image:
    """The map's colours, transparent where it is low."""
    return Image.fromarray(PALETTE[shades(grid.interpolated(cells, area, *size), limit)])


def overlaid(image: Image.Image, colours: Image.Image) -> Image.Image:
    return Image.alpha_composite(image.convert("L").convert("RGBA"), colours).convert("RGB")


def box_within(box: Crop, area: Crop) -> tuple[float, float, float, float]:
    """Left, top, width and height, as fractions of `area`."""
    left, top = box.left - area.left, box.top - area.top
    return left / area.width, top / area.height, box.width / area.width, box.height / area.height


def fitted(area: Crop, width: int, height: int) -> tuple[int, int]:
    """The largest size of the shape of `area` within those bounds."""
    zoom = min(width / area.width, height / area.height)
    return max(round(area.width * zoom), 1), max(round(area.height * zoom), 1)


def colour_bar(width: int, height: int) -> Image.Image:
    """The scale as it looks over mid grey."""
    ramp = np.broadcast_to(shades(np.linspace(0, 1, width), 1), (height, width))
    return overlaid(Image.new("L", (width, height), 128), Image.fromarray(PALETTE[ramp]))


def draw_legend(image: Image.Image, right: int, middle: int, size: int, limit: float) -> None:
    """On one line of text of that size."""
    draw, gap = ImageDraw.Draw(image), size // 2
    top_label, bar = f"{limit:g} or more", colour_bar(10 * size, size)
    left = round(right - draw.textlength(top_label, font(size))) - gap - bar.width
    draw.text((right, middle), top_label, INK, font(size), anchor="rm")
    image.paste(bar, (left, middle - size // 2))
    draw.text((left - gap, middle), "Distortion  0", INK, font(size), anchor="rm")


@lru_cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
