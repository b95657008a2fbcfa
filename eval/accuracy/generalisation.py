"""The default model on what it was not trained on.

python -m eval.accuracy.generalisation --data FOLDER --work FOLDER
"""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import click
import numpy as np

from deepvque.cli import figures
from deepvque.model import Model, load_model
from deepvque.scoring.measuring import measure
from deepvque.scoring.score import regressor_of
from deepvque.stats.correlation import spearman
from train.data.damage import ENCODES
from train.data.examples import for_part_of_screen
from train.data.human_scores import RATED_SETS
from train.data.labelled import CLIPS, STILLS, Clip
from train.default import Material, fold_of, gather, is_test_clip
from train.fit.recipe import folder_options
from train.fit.training import fit_svr, sampled_inputs, train_distance

_KINDS = {
    "blur": ("gblur", "gaussian_blur", "rescale", "denoise", "half size", "smooth", "upscale_sharply", "regenerate"),
    "noise": ("wn", "gaussian_noise", "colour_noise", "grain", "heavy noise", "noise added"),
    "JPEG and JPEG 2000": ("jpeg", "jpeg2000", "picture_codec"),
}
_ABLATION_FOLDS = (0, 3)
_SCORE_BANDS = (0, 55, 65, 75, 82, 90, 95, 100)


def inputs_of(model: Model, clips: Iterable[Clip], folder: Path) -> np.ndarray:
    """The regressor's inputs for each clip."""
    pairs = ((folder / clip.reference, folder / clip.distorted) for clip in clips)
    return np.array([model.average(measure(*pair, model, threads=1, offset=0).inputs) for pair in pairs])


def agreement_on_stills(model: Model, material: Material, folder: Path) -> None:
    stills = [still for still in material.stills if is_test_clip(still.content)]
    scores = regressor_of(model).predict(inputs_of(for_part_of_screen(model, STILLS.height), stills, folder))
    teachers = (np.array([still.labels for still in stills]) * (1, -1)).T  # DISTS is a distance
    scenes = np.array([still.reference for still in stills])
    click.echo(f"Mean SROCC with VMAF v1 and DISTS within each of {len(set(scenes))} scenes of stills")
    rows = []
    for title, values in ("default", scores), ("VMAF v1", teachers[0]):
        found = [spearman(teachers[:, scenes == scene], values[scenes == scene]) for scene in set(scenes)]
        rows.append([title, *map(figures.number, np.mean(found, axis=0))])
    click.echo(figures.table(rows))


def teacher_agreement(model: Model, material: Material, folder: Path) -> None:
    clips = [clip for clip in material.clips if is_test_clip(clip.content) and clip.distortion in ENCODES]
    inputs = inputs_of(for_part_of_screen(model, CLIPS.height), clips, folder)
    scores = regressor_of(model).predict(inputs)
    teachers = np.array([clip.labels for clip in clips]).T
    click.echo(
        f"SROCC with VMAF v1 and ColorVideoVDP, on {len(clips)} encodes of {len({c.content for c in clips})} contents"
    )
    metrics = {"default": scores, "its MS-SSIM alone": -inputs[:, 0], "VMAF v1": teachers[0]}
    rows = [[title, *map(figures.number, spearman(teachers, values))] for title, values in metrics.items()]
    click.echo(figures.table(rows))
    click.echo("Quartiles of VMAF v1 among the encodes in each band of our score")
    for low, high in pairwise(_SCORE_BANDS):
        inside = teachers[0][(low <= scores) & (scores < high)]
        if len(inside):
            click.echo(f"  {low} to {high}: {np.percentile(inside, (25, 50, 75)).round()}, of {len(inside)}")
    surprise = scores - np.polyval(np.polyfit(teachers[0], scores, 3), teachers[0])
    click.echo("The largest disagreements with VMAF v1")
    for index in np.argsort(surprise)[[0, 1, -2, -1]]:
        clip = clips[index]
        vmaf, jod = clip.labels
        click.echo(f"  {clip.distorted} ({clip.settings}): {scores[index]:.0f}, VMAF {vmaf:.0f}, JOD {jod:.1f}")


def left_out(material: Material, title: str, unseen: np.ndarray, *, ablate: bool = False) -> None:
    """Train without the marked examples, and rank the human-scored ones among them, from their sampled cells."""
    examples = material.examples
    usable = material.trainable & ~unseen
    distance = train_distance(material.encoder.description.architecture, examples, usable)
    regressor = fit_svr(distance, examples, usable)
    for name in RATED_SETS:
        rows = unseen & (examples.kind == name)
        if not rows.any():
            continue
        inputs = sampled_inputs(distance, examples, rows)
        columns = {"default": regressor.predict(inputs), "MS-SSIM alone": -inputs[:, 0]}
        if ablate:
            columns["distance alone"] = -inputs[:, 1:].sum(axis=1)
        found = (f"{key} {spearman(values, examples.quality[rows]):.3f}" for key, values in columns.items())
        click.echo(f"Without {title}, on those of {name}: {', '.join(found)}")


@click.command()
@folder_options
def main(data: Path, work: Path) -> None:
    material = gather(data, work)
    examples = material.examples
    teacher_agreement(load_model("default"), material, work / "clips")
    agreement_on_stills(load_model("default"), material, work / "stills")
    in_folds = np.isin([fold_of(content) for content in examples.content], _ABLATION_FOLDS)
    left_out(material, "two folds of contents", in_folds & material.is_of_rated_content, ablate=True)
    for name in RATED_SETS:
        rated = examples.kind == name
        cut_from_it = (examples.kind == "stills") & np.isin(examples.content, examples.content[rated])
        left_out(material, name, rated | cut_from_it)
    for title, kinds in _KINDS.items():
        left_out(material, title, np.isin(examples.distortion, kinds))


if __name__ == "__main__":
    main()
