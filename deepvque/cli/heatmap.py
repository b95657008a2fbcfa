"""`deepvque heatmap`."""

from typing import Any

import click

from deepvque.cli import options, outputs
from deepvque.cli.figures import summary, worst_regions
from deepvque.cli.outputs import progress_bar
from deepvque.files import check_outputs


@click.command(cls=options.VideoCommand, short_help="Show where and when an encode is damaged.")
@click.argument("reference")
@click.argument("distorted")
@click.option("-o", "--output", multiple=True, metavar="PATH", help="Write an .npz, .mp4, .png or .html. Repeatable.")
@click.option("--side-by-side", is_flag=True, help="Put the reference beside the overlay in an .mp4.")
@click.option("--window", type=int, metavar="N", help="Side of the squares compared, in reference pixels.")
@click.option("--overlap", type=int, metavar="N", help="Reference pixels that neighbouring windows share.")
@click.option("--colour-limit", type=float, metavar="X", help="Distortion that gets the brightest colour.")
@options.model
@options.viewing_distance
@options.json_path
@options.threads
@options.device
@options.video_options
def heatmap(reference: str, distorted: str, json_path: str | None, **chosen: Any) -> None:
    """Show where and when DISTORTED is damaged. Window, overlap and colour limit come from the model unless set."""
    from deepvque.video.read.sources import files_behind

    inputs = [*files_behind(reference, distorted), *outputs.model_files(chosen["model"])]
    check_outputs([*chosen["output"], json_path], inputs)
    from deepvque.localisation.heatmap import heatmap as locate

    with progress_bar("frames") as progress:
        found = locate(reference, distorted, progress=progress, **options.given(**chosen))
    files = {json_path: lambda: found.to_json() + "\n"}
    outputs.write_results(summary(found.result) + worst_regions(found), files, found.result.warnings)
