"""`deepvque pretrain`."""

from pathlib import Path

import click

from deepvque.cli import options, outputs
from deepvque.cli.outputs import progress_bar, warn

_MAX_DECODERS = 8  # threads; each holds frames of a clip in memory


@click.command(short_help="Train an encoder on videos without scores.")
@click.argument("videos")
@options.model_folder
@click.option(
    "--architecture",
    type=click.Choice(["model-1", "model-2", "model-3"], case_sensitive=False),
    default="model-2",
    help="The paper's three volume sizes; model-2 is the shipped paper model's.",
)
@click.option("--steps", type=click.IntRange(1), default=1200, metavar="N", help="Batches to train on.")
@click.option("--batch-size", type=click.IntRange(1, 1024), default=8, metavar="N", help="Volumes in a batch.")
@options.seed
@options.threads
@options.device
@options.json_path
@options.root
@options.catalogue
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

    from deepvque.scoring.measuring import usable_cores
    from deepvque.training.datasets import list_videos, tables_of
    from deepvque.training.pretrain import pretraining
    from deepvque.training.pretrain.architectures import ARCHITECTURES

    clips = list_videos(videos, root=root, catalogue=catalogue)
    outputs.check_report_path(json_path, output, [*clips, *tables_of(videos, root=root, catalogue=catalogue)])
    half = max((threads or usable_cores()) // 2, 1)
    torch.set_num_threads(half)  # decoding takes the other half
    with progress_bar("steps") as progress:
        model = pretraining.pretrain(
            clips,
            output,
            ARCHITECTURES[architecture],
            steps=steps,
            batch_size=batch_size,
            seed=seed,
            threads=min(half, _MAX_DECODERS),
            device=device,
            progress=progress,
            warn=warn,
        )
    record = model.description.training["pretraining"]
    quality = ", ".join(f"{name} {decibels:.2f} dB" for name, decibels in record["held_out_psnr"].items())
    summary = (
        f"Trained on {record['clips']} clips. PSNR on {len(record['held_out'])} held out: {quality}.\n"
        f"Saved the encoder, loss.png and reconstructions.png in {output}\n"
        f"Fit a model on it with: deepvque train DATASET --encoder {output} -o DIR\n"
    )
    outputs.write_results(summary, {json_path: lambda: outputs.json_line(record)})
