"""The default model on what it was not trained on.

python -m eval.accuracy.generalisation --data FOLDER --work FOLDER
"""

from pathlib import Path

import click
import numpy as np

from deepvque.cli import figures
from deepvque.stats.correlation import spearman
from eval.accuracy.encodes import MODELS, scores_of
from train.data.human_scores import RATED_SETS
from train.data.labelled import STILLS
from train.default import Material, fold_of, gather, is_test_clip
from train.fit.recipe import folder_options
from train.fit.training import fit_svr, sampled_inputs, train_distance

_KINDS = {
    "blur": ("gblur", "gaussian_blur", "rescale", "denoise", "half size", "smooth", "upscale_sharply", "regenerate"),
    "noise": ("wn", "gaussian_noise", "colour_noise", "grain", "heavy noise", "noise added"),
    "JPEG and JPEG 2000": ("jpeg", "jpeg2000", "picture_codec"),
}
_ABLATION_FOLDS = (0, 3)


def agreement_on_stills(material: Material, work: Path) -> None:
    stills = [still for still in material.stills if is_test_clip(still.content)]
    teachers = (np.array([still.labels for still in stills]) * (1, -1)).T  # DISTS is a distance
    scenes = np.array([still.reference for still in stills])
    scores = {name: scores_of(name, STILLS, stills, work / "stills") for name in MODELS} | {"VMAF v1": teachers[0]}
    others = np.vstack([teachers, scores[MODELS[1]]])
    rows = [[f"Mean SROCC within {len(set(scenes))} scenes of stills", "VMAF v1", "DISTS", MODELS[1]]]
    for title, values in scores.items():
        found = [spearman(others[:, scenes == scene], values[scenes == scene]) for scene in set(scenes)]
        rows.append([title, *map(figures.number, np.mean(found, axis=0))])
    click.echo(figures.table(rows))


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
    agreement_on_stills(material, work)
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
