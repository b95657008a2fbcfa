"""Both models beside other metrics, on contents that the fit did not see.

    python -m eval.accuracy --data FOLDER --work FOLDER

The pictures' contents fall into five folds, the same in both sets, and each fold is scored by a model rebuilt without
it. `inrs` is scored by the shipped models, which never saw it. The arguments are those of the recipes in `train/`.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import click
import numpy as np

from deepvque.cli import figures
from deepvque.model import Model, load_model, save_model
from deepvque.scoring.score import regressor_of
from deepvque.stats.significance import bootstrap_srocc
from deepvque.training.datasets import Dataset, load_dataset
from deepvque.training.extraction import Extraction
from deepvque.training.fitting import fit_monotone
from deepvque.training.peers import peer_scores
from train.data.human_scores import load_pictures
from train.default import FOLDS, fold_of, gather
from train.fit.recipe import folder_options

_PEERS = {"psnr": "PSNR", "ms_ssim": "MS-SSIM", "vmaf_v0.6.1": "VMAF v0.6.1", "vmaf_v1": "VMAF v1"}
_PEER_FRAME_STEP = 7  # the peers read one frame in this many of a video, which saves half an hour on `inrs`


def peer_predictions(dataset: Dataset, extraction: Extraction) -> dict[str, np.ndarray]:
    rows = extraction.measure(dataset.items, f"peers {_PEER_FRAME_STEP}", partial(peer_scores, every=_PEER_FRAME_STEP))
    return {title: np.array([row.values[name] for row in rows]) for name, title in _PEERS.items()}


def held_out(dataset: Dataset, predict: Callable[[int, list], np.ndarray]) -> np.ndarray:
    folds, scores = np.array([fold_of(item.content) for item in dataset.items]), np.empty(len(dataset.items))
    for fold in set(folds):
        scores[folds == fold] = predict(fold, [item for item in dataset.items if fold_of(item.content) == fold])
    return scores


@click.command()
@folder_options
def main(data: Path, work: Path) -> None:
    extraction, paper = Extraction(cache=work / "features"), load_model("paper")
    live, quality = load_pictures("live_images", data)
    material = cache(partial(gather, data, work))

    def scores(model: Model, items: list) -> np.ndarray:
        return regressor_of(model).predict(extraction.regressor_inputs(items, model))

    def by_paper(fold: int, items: list) -> np.ndarray:
        kept = [index for index, item in enumerate(live.items) if fold_of(item.content) != fold]
        inputs, contents = extraction.regressor_inputs(live.items, paper)[kept], [live.items[i].content for i in kept]
        regressor = fit_monotone(inputs, quality[kept], contents, higher_is_better=True, ends=(100.0, 0.0))
        return regressor.predict(extraction.regressor_inputs(items, paper))

    def by_default(fold: int, items: list) -> np.ndarray:
        folder = work / "folds" / f"{load_model('default').hash}-{fold}-of-{FOLDS}"
        if not folder.exists():
            examples = material().examples
            in_fold = np.array([fold_of(content) == fold for content in examples.content])
            save_model(material().fit(~(in_fold & material().is_of_rated_content))[0], folder)
        return scores(load_model(folder), items)

    for name in ("live_images", "tid2013", "inrs"):
        dataset = load_dataset(name, root=data / name)
        predictions = peer_predictions(dataset, extraction) | {
            model: scores(load_model(model), list(dataset.items)) if name == "inrs" else held_out(dataset, predict)
            for model, predict in (("paper", by_paper), ("default", by_default))
        }
        human = np.array([item.human_score for item in dataset.items]) * (1 if dataset.higher_is_better else -1)
        found = bootstrap_srocc(predictions, human, [item.content for item in dataset.items], seed=0)
        click.echo(f"{name}: SROCC, with a 95% interval from resampling {found.resampled}")
        for title, estimate in found.srocc.items():
            assert estimate
            click.echo(f"  {title:14}{figures.number(estimate.value)}{figures.interval((estimate.low, estimate.high))}")


if __name__ == "__main__":
    main()
