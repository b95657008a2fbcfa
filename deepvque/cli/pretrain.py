"""`deepvque pretrain`."""

from pathlib import Path

import click

from deepvque.cli import common, figures
from deepvque.cli.datasets import dataset_options


@click.command()
@click.argument("videos")
@click.option("-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), metavar="DIR")
@click.option(
    "--architecture",
    type=click.Choice(["model-1", "model-2", "model-3"], case_sensitive=False),
    default="model-2",
    help="The paper's three volume sizes; model-2 is the shipped paper model's.",
)
@click.option("--steps", type=click.IntRange(1), default=1200, metavar="N", help="Batches to train on.")
@click.option("--batch-size", type=click.IntRange(1, 1024), default=8, metavar="N", help="Volumes in a batch.")
@common.seed_option
@common.threads_option
@common.device_option
@common.json_option
@dataset_options
def pretrain(
    videos: str,
    output: Path,
    architecture: str,
    steps: int,
    batch_size: int,
    seed: int,
    threads: int | None,
    device: str,
    json_path: str | None,
    root: Path | None,
    catalogue: Path | None,
) -> None:
    """Train the autoencoder on VIDEOS, a folder or a dataset's name. Run it again to resume."""
    import torch

    from deepvque.measuring import usable_cores
    from deepvque.training import pretraining
    from deepvque.training.architectures import ARCHITECTURES
    from deepvque.training.datasets import list_videos

    clips = list_videos(videos, root=root, catalogue=catalogue)
    figures.check_report_path(json_path, output, [*clips, catalogue or ""])
    threads = threads or usable_cores()
    torch.set_num_threads(max(threads // 2, 1))  # decoding takes the other half
    with common.progress_bar("steps") as progress:
        model = pretraining.pretrain(
            clips,
            output,
            ARCHITECTURES[architecture],
            steps=steps,
            batch_size=batch_size,
            seed=seed,
            threads=min(max(threads // 2, 1), 8),
            device=device,
            progress=progress,
            warn=common.warn,
        )
    record = model.description.training["pretraining"]
    quality = ", ".join(f"{name} {decibels:.2f} dB" for name, decibels in record["held_out_psnr"].items())
    texts = {
        common.STDOUT: f"Trained on {record['clips']} clips. PSNR on {len(record['held_out'])} held out: {quality}.\n"
        f"Saved the encoder, loss.png and reconstructions.png in {output}\n"
    }
    if json_path:
        texts[json_path] = figures.json_line(record)
    common.write_outputs(texts)
