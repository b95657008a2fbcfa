"""From a dataset to a saved model and its held-out figures."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from deepvque.datasets.items import Dataset
from deepvque.errors import InputError
from deepvque.files import as_utf8, staged
from deepvque.jobs.store import Cache
from deepvque.model import Model, Regressor, Scale, load_model, save_model
from deepvque.model.store import DESCRIPTION_FILE, WEIGHTS_FILE
from deepvque.scoring.result import ModelInfo
from deepvque.stats.agreement import Agreement, agreement, agreement_by_group
from deepvque.training import history
from deepvque.training.extraction import Extraction
from deepvque.training.fitting import FittedScore, Kernel, check_direction, fit_score
from deepvque.training.protocol import DEFAULT_SPLITS, HeldOut, Protocol, SplitBy

_MIN_USEFUL_SROCC = 0.25  # shuffled scores stay below it, and any working metric is far above


@dataclass(frozen=True)
class Prediction:
    reference: str
    distorted: str
    content: str
    human: float
    predicted: float


@dataclass(frozen=True)
class CrossTest(Agreement):
    """The saved model on another set."""

    dataset: str
    by_distortion: dict[str, Agreement]
    seen: history.Overlap | None
    predictions: list[Prediction]


@dataclass(frozen=True)
class TrainingReport(HeldOut):
    """The figures are held out. `predictions` are not: they are the saved model's, which is fitted on every row."""

    dataset: str
    videos: int
    contents: int
    scale: Scale
    model: ModelInfo
    encoder: ModelInfo
    kernel: Kernel
    seed: int
    encoder_saw: history.Overlap | None
    test: CrossTest | None
    warnings: tuple[str, ...]
    predictions: list[Prediction]


def train(
    dataset: Dataset,
    folder: str | os.PathLike[str],
    *,
    encoder: str | os.PathLike[str] | Model = "default",
    kernel: Kernel = "linear",
    split_by: SplitBy = "content",
    splits: int = DEFAULT_SPLITS,
    seed: int = 0,
    test_on: Dataset | None = None,
    overwrite: bool = False,
    extraction: Extraction | None = None,
) -> TrainingReport:
    """Run the protocol on `dataset`, fit a regressor to all of it, and save that with the encoder in `folder`."""
    folder = Path(folder)
    _check_folder(folder, overwrite)
    protocol = Protocol(dataset, split_by=split_by, splits=splits, seed=seed)
    if test_on:
        test_on.human_scores()  # a set of equal scores is refused before the long work
    extraction = extraction or Extraction()
    encoder = load_model(encoder)
    measured = extraction.means(dataset.items + (test_on.items if test_on else ()), encoder)
    inputs, test_inputs = np.split(measured.inputs, [len(dataset.items)])
    playback, test_playback = np.split(measured.playback, [len(dataset.items)])
    scale = dataset.human_scale
    check_direction(inputs, protocol.scores, higher_is_better=scale.higher_is_better)
    held_out = protocol.run(inputs, kernel, extraction.progress, playback)
    fitted = fit_score(
        inputs,
        playback,
        protocol.scores,
        protocol.groups.tolist(),
        higher_is_better=scale.higher_is_better,
        kernel=kernel,
    )
    predicted = fitted.predict(inputs, playback)
    name = as_utf8(folder.resolve().name)
    with Cache(extraction.cache) as cache:
        model = fitted_model(
            _as_fitted(encoder, fitted), fitted.regressor, [dataset], name=name, scale=scale, cache=cache
        )
        encoder_saw = history.overlap(history.encoder_history(encoder), dataset, cache)
        test = _cross_test(model, test_on, fitted.predict(test_inputs, test_playback), cache) if test_on else None
    _save(model, folder, overwrite)
    return TrainingReport(
        **vars(held_out),
        dataset=dataset.name,
        videos=len(dataset.items),
        contents=len({item.content for item in dataset.items}),
        scale=scale,
        model=ModelInfo(model.description.name, model.hash),
        encoder=ModelInfo(encoder.description.name, encoder.encoder_hash),
        kernel=kernel,
        seed=seed,
        encoder_saw=encoder_saw,
        test=test,
        warnings=_warnings(held_out, predicted, encoder_saw, test),
        predictions=_predictions(dataset, predicted),
    )


def fitted_model(
    encoder: Model,
    regressor: Regressor,
    datasets: Sequence[Dataset],
    *,
    name: str,
    scale: Scale,
    cache: Cache | None = None,
) -> Model:
    """The encoder under a new regressor, with a record of the scores that each has seen."""
    training = encoder.description.training | {
        "fitted_on": [history.fitted_on(dataset, cache) for dataset in datasets],
        "encoder_fitted_on": history.encoder_history(encoder),
    }
    description = replace(encoder.description, name=name, regressor=regressor, scale=scale, training=training)
    return Model(description, encoder.weights)


def _as_fitted(encoder: Model, fitted: FittedScore) -> Model:
    """The regressor was fitted to whole videos' inputs, and not to moments', so the encoder's pooling must go."""
    playback = encoder.description.playback
    if playback:
        playback = replace(playback, worst_score=fitted.worst_score)
    return Model(replace(encoder.description, playback=playback, pooling=None), encoder.weights)


def _check_folder(folder: Path, overwrite: bool) -> None:
    if not overwrite and any((folder / name).exists() for name in (DESCRIPTION_FILE, WEIGHTS_FILE)):
        raise InputError(f"{folder} already holds a model: choose another folder, or replace it with --overwrite")
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"cannot write {folder}: {nearest} is read-only, or not a folder")


def _save(model: Model, folder: Path, overwrite: bool) -> None:
    _check_folder(folder, overwrite)  # another run may have finished meanwhile
    if folder.exists():
        save_model(model, folder)
    else:
        folder.resolve().parent.mkdir(parents=True, exist_ok=True)
        with staged(folder) as draft:
            save_model(model, draft)


def _cross_test(model: Model, dataset: Dataset, predicted: np.ndarray, cache: Cache) -> CrossTest:
    human = dataset.human_scores()
    aligned = predicted if model.description.scale.higher_is_better == dataset.higher_is_better else -predicted
    return CrossTest(
        **vars(agreement(aligned, human)),
        dataset=dataset.name,
        by_distortion=agreement_by_group(aligned, human, dataset.distortion_rows()),
        seen=history.overlap(history.model_history(model), dataset, cache),
        predictions=_predictions(dataset, predicted),
    )


def _predictions(dataset: Dataset, predicted: np.ndarray) -> list[Prediction]:
    return [
        Prediction(*item.names, item.content, item.human_score, value)
        for item, value in zip(dataset.items, predicted.tolist(), strict=True)
    ]


def _warnings(
    held_out: HeldOut, predicted: np.ndarray, encoder_saw: history.Overlap | None, test: CrossTest | None
) -> tuple[str, ...]:
    warnings = []
    if held_out.split_by == "video":
        warnings.append("split by video: a content can be on both sides, so the figures are optimistic")
    if encoder_saw:
        warnings.append(f"the encoder was fitted on scores of {encoder_saw}, so the figures are optimistic")
    if held_out.srocc is None:
        warnings.append("the test parts are too small to measure agreement")
    elif held_out.srocc < _MIN_USEFUL_SROCC:
        warnings.append("no agreement with the scores on held-out videos: do not rely on this model")
    if np.ptp(predicted) == 0:
        warnings.append("no feature follows the scores, so the saved model predicts their mean for every video")
    if test and test.seen:
        warnings.append(f"{test.dataset} is not an independent test: the model was fitted on {test.seen}")
    return tuple(warnings)
