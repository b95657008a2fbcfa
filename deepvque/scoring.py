"""From a pair of videos to a `Result`."""

import os
from dataclasses import replace
from typing import Unpack

from deepvque.errors import ModelError
from deepvque.measuring import Features, Progress, measure
from deepvque.model import Model, Regressor, load_model
from deepvque.pooling.rules import Setting, frame_rate, parse_rule, pool_each, summarise
from deepvque.result import ModelInfo, Moment, Result
from deepvque.video import Source, VideoOptions


def score(
    reference: Source,
    distorted: Source,
    *,
    model: str | os.PathLike[str] | Model = "default",
    pool: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[VideoOptions],
) -> Result:
    """Score `distorted` against `reference`. Each is a path, a binary file object, or an array of frames.

    `model` is "default", "paper", a model's folder or a loaded model. `threads` changes the speed, never the score.
    `pool`, such as "percentile:p=10", makes the score a rule of `deepvque.pool` over the frames' scores.
    `progress(done, expected)` is called as frames finish. The other options say how to read and pair the videos.
    Raises `InputError` for a pair that cannot be scored as given, and `ModelError` for an unusable model.
    """
    setting = None if pool is None else parse_rule(pool)
    model = load_model(model)
    regressor = regressor_of(model)
    features = measure(reference, distorted, model, threads=threads, progress=progress, **options)
    result = result_of(features, model, regressor)
    return _pooled(result, setting) if setting else result


def _pooled(result: Result, setting: Setting) -> Result:
    fps = frame_rate(result.per_frame["time"], result.reference.fps)
    (value,) = pool_each(
        result.per_frame["score"], [setting], fps=fps, lower_is_better=not result.scale.higher_is_better
    )
    return replace(result, score=float(value), pool=str(setting))


def regressor_of(model: Model) -> Regressor:
    if model.description.regressor is None:
        raise ModelError(f"{model.description.name} is only an encoder: fit it to scores with `deepvque train` first")
    return model.description.regressor


def result_of(features: Features, model: Model, regressor: Regressor) -> Result:
    inputs, report, scale = features.inputs, features.report, model.description.scale
    scores, ms_ssim, distances = regressor.predict(inputs), 1 - inputs[:, 0], inputs[:, 1:].sum(axis=1)
    worst = scores.argmin() if scale.higher_is_better else scores.argmax()
    return Result(
        score=float(regressor.predict(inputs.mean(axis=0))),
        pool=None,
        pooled=summarise(scores),
        ms_ssim=float(ms_ssim.mean()),
        feature_distance=float(distances.mean()),
        frames=len(inputs),
        worst=Moment(int(features.frame[worst]), float(features.time[worst]), float(scores[worst])),
        scale=scale,
        model=ModelInfo(model.description.name, model.hash),
        reference=report.reference,
        distorted=report.distorted,
        conversions=report.conversions,
        alignment=report.alignment,
        warnings=report.warnings,
        per_frame={
            "frame": features.frame,
            "time": features.time,
            "distorted_frame": features.distorted_frame,
            "score": scores,
            "ms_ssim": ms_ssim,
            "feature_distance": distances,
        },
    )
