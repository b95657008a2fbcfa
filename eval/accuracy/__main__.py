"""Both models beside other metrics, on contents that the fit did not see.

    python -m eval.accuracy --data FOLDER --work FOLDER [--set NAME]...

`ivc` and `inrs` are scored by the shipped models, which never saw them. The other two sets were fitted on, so their
contents fall into five folds, and each fold is scored by models rebuilt without it. That takes all that the recipes in
`train/` need, and the folders are theirs.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import click
import numpy as np
from msgspec.structs import replace

from deepvque.cli import figures
from deepvque.datasets.items import Item
from deepvque.model import Model, load_model, save_model
from deepvque.peers import Peers
from deepvque.scoring.score import STANDARD_DISTANCE, regressor_of
from deepvque.stats.significance import Estimate, bootstrap_srocc
from deepvque.training.datasets import Dataset, load_dataset
from deepvque.training.extraction import Extraction
from deepvque.training.fitting import fit_monotone
from train.data.cache import fill_unless_current, key_of
from train.data.human_scores import RATED_SETS, load_pictures
from train.default import Material, fold_of, gather
from train.fit.recipe import cached_extraction, folder_options

_UNSEEN_SETS = ("ivc", "inrs")
_PEERS = {"psnr_y": "PSNR", "ms_ssim": "MS-SSIM", "vmaf": "VMAF v0.6.1", "vmaf_v1": "VMAF v1"}
_PEER_FRAME_STEP = 7  # the peers read one frame in this many of a video, which saves half an hour on `inrs`


def peer_predictions(dataset: Dataset, extraction: Extraction) -> dict[str, np.ndarray]:
    means = extraction.means(dataset.items, None, Peers(tuple(_PEERS), every=_PEER_FRAME_STEP))
    return {title: means.peers[name] for name, title in _PEERS.items()}


def model_predictions(
    items: Sequence[Item], default: Model, paper: Model, extraction: Extraction
) -> dict[str, np.ndarray]:
    """Both models, and the parts of `default`. Higher is better."""
    inputs = extraction.regressor_inputs(items, default)
    ms_ssim_loss = inputs[:, 0]
    distance = inputs[:, 1:].sum(axis=1)
    return {
        "default": extraction.scores(items, default, STANDARD_DISTANCE)[0],
        "  its pictures alone, averaged": regressor_of(default).predict(inputs),
        "  its feature distance alone": -distance,
        "  its MS-SSIM alone": -ms_ssim_loss,
        "paper": regressor_of(paper).predict(extraction.regressor_inputs(items, paper)),
    }


class Folds:
    """The models, rebuilt without each fold's contents."""

    def __init__(self, data: Path, work: Path, extraction: Extraction) -> None:
        self._data = data
        self._work = work
        self._extraction = extraction

    def predictions(self, items: Sequence[Item]) -> dict[str, np.ndarray]:
        folds = np.array([fold_of(item.content) for item in items])
        found: dict[str, np.ndarray] = {}
        for fold in np.unique(folds).tolist():
            own = [item for item in items if fold_of(item.content) == fold]
            scores = model_predictions(own, self._default_without(fold), self._paper_without(fold), self._extraction)
            for title, values in scores.items():
                found.setdefault(title, np.empty(len(items)))[folds == fold] = values
        return found

    @cached_property
    def _material(self) -> Material:
        return gather(self._data, self._work)

    def _default_without(self, fold: int) -> Model:
        material = self._material
        in_fold = np.array([fold_of(content) == fold for content in material.examples.content])
        usable = ~(in_fold & material.is_of_rated_content)
        folder = self._work / "folds" / str(fold)
        key = key_of(gather, material.key, usable)
        fill_unless_current(folder, key, lambda draft: save_model(material.fit(usable)[0], draft))
        return load_model(folder)

    def _paper_without(self, fold: int) -> Model:
        paper = load_model("paper")
        live, quality = load_pictures("live_images", self._data)
        kept = np.array([fold_of(item.content) != fold for item in live.items])
        inputs = self._extraction.regressor_inputs(live.items, paper)[kept]
        contents = [item.content for item in live.items if fold_of(item.content) != fold]
        regressor = fit_monotone(inputs, quality[kept], contents, higher_is_better=True, ends=(100.0, 0.0))
        return Model(replace(paper.description, regressor=regressor), paper.weights)


def show(dataset: Dataset, predictions: dict[str, np.ndarray]) -> None:
    human = np.array([item.human_score for item in dataset.items]) * (1 if dataset.higher_is_better else -1)
    found = bootstrap_srocc(predictions, human, [item.content for item in dataset.items], seed=0)
    rows = [["", "SROCC", "default's lead"]]
    for title, srocc in found.srocc.items():
        rows.append([title, _with_interval(srocc), _with_interval(found.differences.get(("default", title)))])
    click.echo(f"{dataset.name}, with 95% intervals from resampling {found.resampled}\n{figures.table(rows)}")


def _with_interval(estimate: Estimate | None) -> str:
    return figures.number(estimate.value) + figures.interval((estimate.low, estimate.high)) if estimate else "-"


@click.command()
@folder_options
@click.option(
    "--set",
    "names",
    multiple=True,
    type=click.Choice([*_UNSEEN_SETS, *RATED_SETS]),
    help="Only this set; repeatable. ivc and inrs need no retraining.",
)
def main(data: Path, work: Path, names: tuple[str, ...]) -> None:
    extraction = cached_extraction(work)
    folds = Folds(data, work, extraction)
    for name in names or (*_UNSEEN_SETS, *RATED_SETS):
        # The catalogue does not list ivc, whose folder has a manifest.
        dataset = load_dataset(data / name) if name == "ivc" else load_dataset(name, root=data / name)
        if name in RATED_SETS:
            ours = folds.predictions(dataset.items)
        else:
            ours = model_predictions(dataset.items, load_model("default"), load_model("paper"), extraction)
        show(dataset, ours | peer_predictions(dataset, extraction))


if __name__ == "__main__":
    main()
