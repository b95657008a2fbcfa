"""The default model on what it was not trained on: python -m eval.generalisation --data FOLDER --work FOLDER"""

from itertools import pairwise
from pathlib import Path

import click
import numpy as np
from scipy.stats import spearmanr

from deepvque.measuring import measure
from deepvque.model import Model, load_model
from deepvque.scoring import regressor_of
from train.damage import ENCODES
from train.default import Material, fold_of, gather, is_test_clip
from train.distance_training import fit_svr, sampled_inputs, train_distance
from train.labelled_clips import at_clip_size
from train.recipe import folder_options

_KINDS = {
    "blur": ("gblur", "gaussian_blur", "rescale", "denoise", "half size"),
    "noise": ("wn", "gaussian_noise", "colour_noise", "grain", "heavy noise"),
    "JPEG and JPEG 2000": ("jpeg", "jpeg2000"),
}
_SETS = "live_images", "tid2013"


def teacher_agreement(model: Model, material: Material, folder: Path) -> None:
    clips = [clip for clip in material.clips if is_test_clip(clip.content) and clip.distortion in ENCODES]
    model = at_clip_size(model)
    pairs = ((folder / clip.reference, folder / clip.distorted) for clip in clips)
    inputs = np.array([measure(*pair, model, threads=1, offset=0).inputs.mean(axis=0) for pair in pairs])
    scores = regressor_of(model).predict(inputs)
    teachers = np.array([(clip.vmaf_v1, clip.cvvdp) for clip in clips]).T
    click.echo(
        f"SROCC with VMAF v1 and ColorVideoVDP, on {len(clips)} encodes of {len({c.content for c in clips})} contents"
    )
    for title, values in ("default", scores), ("its MS-SSIM alone", -inputs[:, 0]), ("VMAF v1", teachers[0]):
        click.echo(f"  {title:24}" + "".join(f"{spearmanr(values, teacher).statistic:8.3f}" for teacher in teachers))
    click.echo("Quartiles of VMAF v1 among the encodes in each band of our score")
    for low, high in pairwise((0, 55, 65, 75, 82, 90, 95, 100)):
        if len(inside := teachers[0][(low <= scores) & (scores < high)]):
            click.echo(f"  {low} to {high}: {np.percentile(inside, (25, 50, 75)).round()}, of {len(inside)}")
    surprise = scores - np.polyval(np.polyfit(teachers[0], scores, 3), teachers[0])
    click.echo("The largest disagreements with VMAF v1")
    for index in np.argsort(surprise)[[0, 1, -2, -1]]:
        clip = clips[index]
        click.echo(
            f"  {clip.distorted} ({clip.recipe}): {scores[index]:.0f}, VMAF {clip.vmaf_v1:.0f}, JOD {clip.cvvdp:.1f}"
        )


def left_out(material: Material, title: str, unseen: np.ndarray, *, ablate: bool = False) -> None:
    """Train without the marked examples, and rank the human-scored ones among them, from their sampled cells."""
    examples, usable = material.examples, material.trainable & ~unseen
    distance = train_distance(material.encoder.description.architecture, examples, usable)
    regressor = fit_svr(distance, examples, usable)
    for name in _SETS:
        if (rows := unseen & (examples.source == name)).any():
            inputs = sampled_inputs(distance, examples, rows)
            columns = {"default": regressor.predict(inputs), "MS-SSIM alone": -inputs[:, 0]}
            columns |= {"distance alone": -inputs[:, 1:].sum(axis=1)} if ablate else {}
            found = (
                f"{key} {spearmanr(values, examples.quality[rows]).statistic:.3f}" for key, values in columns.items()
            )
            click.echo(f"Without {title}, on those of {name}: {', '.join(found)}")


@click.command()
@folder_options
def main(data: Path, work: Path) -> None:
    material = gather(data, work)
    examples = material.examples
    teacher_agreement(load_model("default"), material, work / "clips")
    in_folds = np.isin([fold_of(content) for content in examples.content], (0, 3))
    left_out(material, "two folds of contents", in_folds & np.isin(examples.source, _SETS), ablate=True)
    for name in _SETS:
        left_out(material, name, examples.source == name)
    for title, kinds in _KINDS.items():
        left_out(material, title, np.isin(examples.distortion, kinds))


if __name__ == "__main__":
    main()
