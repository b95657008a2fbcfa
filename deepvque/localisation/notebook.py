"""How a heatmap shows itself in a notebook."""

import base64
import io
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from deepvque.localisation.drawing import PALETTE, shades
from deepvque.scoring.notebook import WIDTH, result_html, table

if TYPE_CHECKING:
    from deepvque.localisation.heatmap import Heatmap


def heatmap_html(heatmap: "Heatmap") -> str:
    worst = reduce(np.maximum, heatmap.distortion)  # a map at a time, since they are on disk
    png = io.BytesIO()
    Image.fromarray(PALETTE[shades(worst, heatmap.colour_limit), :3]).save(png, "png")
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    caption = f"The worst distortion at each place, from 0 (black) to {heatmap.colour_limit:g} (yellow)"
    regions = (
        (f"Region {rank}", f"{region.peak.distortion:.3g}: {region.where()}, {region.when()}")
        for rank, region in enumerate(heatmap.regions, 1)
    )
    picture = f'<img width="{WIDTH}" alt="The map" src="{source}"><p>{caption}</p>'
    return result_html(heatmap.result) + picture + table(regions)
