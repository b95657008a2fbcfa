"""Pictures of a map, and the sheet of its worst moments: inferno over grey video, clear where nothing is wrong."""

from functools import lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from plotly.colors import hex_to_rgb, sequential

from deepvque.files import as_utf8
from deepvque.localisation.grid import WindowGrid
from deepvque.localisation.regions import Snapshot
from deepvque.video import Picture
from deepvque.video.convert.primaries import to_rgb
from deepvque.video.geometry import crop_picture
from deepvque.video.options import Crop

if TYPE_CHECKING:
    from deepvque.localisation.heatmap import Heatmap

BACKGROUND = 20, 22, 27
_INK = 236, 239, 244
_MUTED = 160, 168, 180
_MARK = 80, 225, 255
_MOST_COVER = 0.85  # the picture always shows through a little
_MOST_MEAN_COVER = 0.35  # of a still picture
_MOST_OPACITY = 0.7  # so that what is damaged in it shows through too
_CLEAR_UP_TO, _COVERED_FROM = 0.05, 0.45  # of the scale

# The sheet's layout, in pixels.
_PANEL_WIDTH, _PANEL_HEIGHT = 512, 288  # of a panel
_MARGIN = 20
_GAP = 8
_HEADER = 84
_HEADLINE_WIDTH = 1120  # the rest of its line is for the legend
_CAPTION = 40
_LONGEST_NAME = 60  # in characters, so that three names fit on a line


def _palette() -> np.ndarray:
    """(256, 4) of RGBA, from no distortion to the colour limit."""
    stops = np.array([hex_to_rgb(colour) for colour in sequential.Inferno])
    places = np.linspace(0, 1, 256)
    channels = [np.interp(places, np.linspace(0, 1, len(stops)), channel) for channel in stops.T]
    cover = 255 * _MOST_COVER * np.sin(np.pi / 2 * np.interp(places, (_CLEAR_UP_TO, _COVERED_FROM), (0, 1))) ** 2
    return np.column_stack([*channels, cover]).round().astype(np.uint8)


PALETTE = _palette()


def shades(distortion: np.ndarray, limit: float) -> np.ndarray:
    """Rows of `PALETTE`."""
    return (distortion * np.float32(255 / limit) + np.float32(0.5)).clip(0, 255).astype(np.uint8)


def opacity(cells: np.ndarray, limit: float) -> float:
    """Of a map's tint: lower where it would hide most of the picture."""
    cover = float(PALETTE[shades(cells, limit), 3].mean()) / 255
    return min(_MOST_MEAN_COVER / max(cover, _MOST_MEAN_COVER), _MOST_OPACITY)


def photo(picture: Picture, area: Crop, size: tuple[int, int]) -> Image.Image:
    rgb = to_rgb(crop_picture(picture, area), size)
    return Image.fromarray((rgb * 255 + 0.5).astype(np.uint8))


def tint(cells: np.ndarray, grid: WindowGrid, area: Crop, size: tuple[int, int], limit: float) -> Image.Image:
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
    draw = ImageDraw.Draw(image)
    gap = size // 2
    top_label = f"{limit:g} or more"
    bar = colour_bar(10 * size, size)
    left = round(right - draw.textlength(top_label, font(size))) - gap - bar.width
    draw.text((right, middle), top_label, _INK, font(size), anchor="rm")
    image.paste(bar, (left, middle - size // 2))
    draw.text((left - gap, middle), "Distortion  0", _INK, font(size), anchor="rm")


@lru_cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def draw_sheet(heatmap: "Heatmap", grid: WindowGrid, snapshots: list[Snapshot]) -> Image.Image:
    """Each of the worst moments has a row: the map of its frame, then reference and distorted close up."""
    result = heatmap.result
    row_height = _CAPTION + _PANEL_HEIGHT
    width = 3 * _PANEL_WIDTH + 2 * (_GAP + _MARGIN)
    height = _HEADER + (len(snapshots) * row_height or _CAPTION) + _MARGIN
    sheet = Image.new("RGB", (width, height), BACKGROUND)
    draw = ImageDraw.Draw(sheet)
    headline = f"Score {result.score:.1f} {result.meaning()}"
    shrink = min(_HEADLINE_WIDTH / draw.textlength(headline, font(26)), 1)
    draw.text((_MARGIN, _MARGIN), headline, _INK, font(int(26 * shrink)))
    names = f"{_short(result.distorted.name)} against {_short(result.reference.name)}"
    draw.text((_MARGIN, _MARGIN + 36), f"{names}, model {_short(result.model.name)}", _MUTED, font(17))
    draw_legend(sheet, sheet.width - _MARGIN, _MARGIN + 16, 18, heatmap.colour_limit)
    if not snapshots:
        draw.text((_MARGIN, _HEADER + 12), "The model finds no difference.", _INK, font(18))
    for rank, (region, snapshot) in enumerate(zip(heatmap.regions, snapshots, strict=True)):
        top = _HEADER + rank * row_height + _CAPTION
        peak = region.peak
        caption = f"{rank + 1}.  Frame {peak.frame} ({peak.time:.2f} s), x {peak.x}, y {peak.y}: {peak.distortion:.3g}"
        draw.text((_MARGIN, top - 9), caption, _INK, font(18), anchor="ls")
        draw.text((sheet.width - _MARGIN, top - 9), f"{region.where()}, {region.when()}", _MUTED, font(17), anchor="rs")
        for column, (label, panel) in enumerate(_panels(snapshot, grid, heatmap.colour_limit).items()):
            left = _MARGIN + column * (_PANEL_WIDTH + _GAP)
            sheet.paste(panel, (left + (_PANEL_WIDTH - panel.width) // 2, top + (_PANEL_HEIGHT - panel.height) // 2))
            draw.rectangle((left, top, left + draw.textlength(label, font(15)) + 12, top + 23), BACKGROUND)
            draw.text((left + 4, top + 12), label, _INK, font(15), anchor="lm")
    return sheet


def _panels(snapshot: Snapshot, grid: WindowGrid, limit: float) -> dict[str, Image.Image]:
    pair = snapshot.pair
    size = fitted(grid.whole, _PANEL_WIDTH, _PANEL_HEIGHT)
    colours = tint(snapshot.cells, grid, grid.whole, size, limit)
    grey = photo(pair.distorted, grid.whole, size).convert("L").convert("RGB")
    whole = Image.blend(grey, overlaid(grey, colours), opacity(snapshot.cells, limit))
    left, top, width, height = box_within(snapshot.patch, grid.whole)
    corners = left * size[0], top * size[1], (left + width) * size[0], (top + height) * size[1]
    ImageDraw.Draw(whole).rectangle(corners, outline=_MARK, width=2)
    # Small regions are doubled, pixel for pixel, so that their artefacts can be seen.
    zoom = 2 if snapshot.patch.width <= _PANEL_WIDTH // 2 and snapshot.patch.height <= _PANEL_HEIGHT // 2 else 1
    area = grid.around(snapshot.row, snapshot.column, _PANEL_WIDTH // zoom, _PANEL_HEIGHT // zoom)
    panels = {"Map": whole}
    for label, picture in (("Reference", pair.reference), ("Distorted", pair.distorted)):
        detail = photo(picture, area, (area.width, area.height))
        panels[f"{label}, {zoom}:1"] = detail.resize((area.width * zoom, area.height * zoom), Image.Resampling.NEAREST)
    return panels


def _short(path: str) -> str:
    name = " ".join(as_utf8(PurePath(path).name).split())
    return name if len(name) <= _LONGEST_NAME else f"...{name[-_LONGEST_NAME:]}"
