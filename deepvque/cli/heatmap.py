"""`deepvque heatmap`."""

from typing import TYPE_CHECKING, Any

import click

from deepvque.cli import common
from deepvque.cli.summary import summary
from deepvque.cli.video_options import video_options

if TYPE_CHECKING:
    from deepvque.localisation.heatmap import Heatmap


@click.command()
@click.argument("reference")
@click.argument("distorted")
@click.option("-o", "--output", multiple=True, metavar="PATH", help="Write an .npz, .mp4, .png or .html. May repeat.")
@click.option("--side-by-side", is_flag=True, help="Put the reference beside the overlay in an .mp4.")
@click.option("--window", type=int, metavar="N", help="Side of the squares compared, in reference pixels.")
@click.option("--overlap", type=int, metavar="N", help="Reference pixels that neighbouring windows share.")
@click.option("--colour-limit", type=float, metavar="X", help="Distortion that gets the brightest colour.")
@common.model_option
@common.viewing_option
@common.json_option
@common.threads_option
@common.device_option
@video_options
def heatmap(reference: str, distorted: str, json_path: str | None, **options: Any) -> None:
    """Show where and when DISTORTED is damaged. Window, overlap and colour limit come from the model unless set."""
    common.check_outputs([*options["output"], json_path], [reference, distorted, *common.model_files(options["model"])])
    from deepvque.localisation import locating

    with common.progress_bar("frames") as progress:
        found = locating.heatmap(reference, distorted, progress=progress, **common.given(options))
    for warning in found.result.warnings:
        common.warn(warning)
    texts = {common.STDOUT: summary(found.result) + _regions(found)}
    if json_path:
        texts[json_path] = found.to_json() + "\n"
    common.write_outputs(texts)


def _regions(found: "Heatmap") -> str:
    if not found.regions:
        return "\nNo region differs.\n"
    lines = [
        f"{rank:<3}{region.peak.distortion:<7.3g}{region.where():<30}{region.when()}\n"
        for rank, region in enumerate(found.regions, 1)
    ]
    return f"\nWorst regions, by peak distortion (the colour scale ends at {found.colour_limit:g})\n" + "".join(lines)
