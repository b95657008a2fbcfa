"""One picture of the worst moments. Each has a row: the map of its frame, then reference and distorted close up."""

from pathlib import PurePath

from PIL import Image, ImageDraw

from deepvque.files import as_utf8
from deepvque.localisation import drawing
from deepvque.localisation.drawing import INK, MARK, MUTED, font
from deepvque.localisation.grid import Grid
from deepvque.localisation.heatmap import Heatmap
from deepvque.localisation.regions import Snapshot

_WIDTH, _HEIGHT = 512, 288  # of a panel
_MARGIN, _GAP, _HEADER, _CAPTION = 20, 8, 84, 40
_LONGEST_NAME = 60


def draw_sheet(heatmap: Heatmap, grid: Grid, snapshots: list[Snapshot]) -> Image.Image:
    result, row_height = heatmap.result, _CAPTION + _HEIGHT
    size = 3 * _WIDTH + 2 * (_GAP + _MARGIN), _HEADER + (len(snapshots) * row_height or _CAPTION) + _MARGIN
    sheet = Image.new("RGB", size, drawing.BACKGROUND)
    draw = ImageDraw.Draw(sheet)
    draw.text((_MARGIN, _MARGIN), f"Score {result.score:.1f} {result.scale.meaning(result.score)}", INK, font(26))
    names = f"{_short(result.distorted.name)} against {_short(result.reference.name)}"
    draw.text((_MARGIN, _MARGIN + 36), f"{names}, model {_short(result.model.name)}", MUTED, font(17))
    drawing.draw_legend(sheet, sheet.width - _MARGIN, _MARGIN + 16, 18, heatmap.colour_limit)
    if not snapshots:
        draw.text((_MARGIN, _HEADER + 12), "The model finds no difference.", INK, font(18))
    for rank, (region, snapshot) in enumerate(zip(heatmap.regions, snapshots, strict=True)):
        top, peak = _HEADER + rank * row_height + _CAPTION, region.peak
        caption = f"{rank + 1}.  Frame {peak.frame} ({peak.time:.2f} s), x {peak.x}, y {peak.y}: {peak.distortion:.3g}"
        draw.text((_MARGIN, top - 9), caption, INK, font(18), anchor="ls")
        draw.text((sheet.width - _MARGIN, top - 9), f"{region.where()}, {region.when()}", MUTED, font(17), anchor="rs")
        for column, (label, panel) in enumerate(_panels(snapshot, grid, heatmap.colour_limit).items()):
            left = _MARGIN + column * (_WIDTH + _GAP)
            sheet.paste(panel, (left + (_WIDTH - panel.width) // 2, top + (_HEIGHT - panel.height) // 2))
            draw.rectangle((left, top, left + draw.textlength(label, font(15)) + 12, top + 23), drawing.BACKGROUND)
            draw.text((left + 4, top + 12), label, INK, font(15), anchor="lm")
    return sheet


def _panels(snapshot: Snapshot, grid: Grid, limit: float) -> dict[str, Image.Image]:
    pair, size = snapshot.pair, drawing.fitted(grid.whole, _WIDTH, _HEIGHT)
    colours = drawing.tint(snapshot.cells, grid, grid.whole, size, limit)
    whole = drawing.overlaid(drawing.photo(pair.distorted, grid.whole, size), colours)
    left, top, width, height = drawing.box_within(snapshot.patch, grid.whole)
    corners = left * size[0], top * size[1], (left + width) * size[0], (top + height) * size[1]
    ImageDraw.Draw(whole).rectangle(corners, outline=MARK, width=2)
    # Small regions are doubled, pixel for pixel, so that their artefacts can be seen.
    zoom = 2 if snapshot.patch.width <= _WIDTH // 2 and snapshot.patch.height <= _HEIGHT // 2 else 1
    area = grid.around(snapshot.row, snapshot.column, _WIDTH // zoom, _HEIGHT // zoom)
    panels = {"Map": whole}
    for label, picture in (("Reference", pair.reference), ("Distorted", pair.distorted)):
        detail = drawing.photo(picture, area, (area.width, area.height))
        panels[f"{label}, {zoom}:1"] = detail.resize((area.width * zoom, area.height * zoom), Image.Resampling.NEAREST)
    return panels


def _short(path: str) -> str:
    name = " ".join(as_utf8(PurePath(path).name).split())
    return name if len(name) <= _LONGEST_NAME else f"...{name[-_LONGEST_NAME:]}"
