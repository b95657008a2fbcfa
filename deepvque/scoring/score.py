"""From a pair of videos to a `Result`."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Unpack

import numpy as np

from deepvque.errors import InputError, ModelError
from deepvque.model import Model, Regressor, load_model
from deepvque.peers import NO_PEERS, Peers
from deepvque.scoring.damage import with_damage
from deepvque.scoring.devices import AUTO
from deepvque.scoring.measuring import Progress, measure
from deepvque.scoring.moments import pooled_moments, rule_of
from deepvque.scoring.playback import Interruption, Played, charged
from deepvque.scoring.pooling import Setting, parse_rule, pool_each, summarise
from deepvque.scoring.result import ModelInfo, Result, WorstFrame
from deepvque.scoring.rows import Features
from deepvque.scoring.scenes import scenes_of
from deepvque.video import Source, VideoOptions
from deepvque.video.picture import Showing
from deepvque.video.weights import are_even, by_frame, evenly_timed, first_pairs, weighted_mean

STANDARD_DISTANCE = 3.0  # picture heights
_NEAREST_HEIGHTS, _FARTHEST_HEIGHTS = 1.0, 12.0  # from a cinema's front row to a phone at arm's length


def score(
    reference: Source,
    distorted: Source,
    *,
    model: str | os.PathLike[str] | Model = "default",
    pool: str | None = None,
    metrics: str | Iterable[str] = (),
    viewing_distance: float = STANDARD_DISTANCE,
    threads: int | None = None,
    device: str = AUTO,
    progress: Progress | None = None,
    **options: Unpack[VideoOptions],
) -> Result:
    """Score `distorted` against `reference`. Each is a path, a binary file object, or an array of frames.

    `model` is "default", "paper", a model's folder or a loaded model. `threads` changes only the speed.
    `pool`, such as "percentile:p=10", makes the score a rule of `deepvque.pool` over the frames' scores.
    `metrics` adds others on the same frames: "psnr_y", "ssim", "ssim_y", "ms_ssim", "vmaf" or "vmaf_v1".
    `viewing_distance` is in picture heights (widths, for portrait video).
    `device` is "auto", "cpu", "cuda" or "cuda:N".
    `progress(done, expected)` is called as frames finish. The other options say how to read and pair the videos.
    Raises `InputError` for a pair that cannot be scored as given, and `ModelError` for an unusable model.
    """
    model = load_model(model)
    peers = Peers.named(metrics)
    to_result = scorer(model, pool, viewing_distance, peers)
    return to_result(
        measure(reference, distorted, model, peers=peers, threads=threads, device=device, progress=progress, **options)
    )


def scorer(
    model: Model, pool: str | None, viewing_distance: float, peers: Peers = NO_PEERS
) -> Callable[[Features], Result]:
    """The step from features to a result. Asking for it refuses bad arguments before the long work."""
    setting = None if pool is None else parse_rule(pool)
    regressor = regressor_of(model)
    gains = viewing_gains(model, viewing_distance)
    rule_of(model)

    def to_result(features: Features) -> Result:
        result = _with_metrics(_result_of(features, model, regressor, viewing_distance), features, peers.names)
        if setting:
            score_of = partial(_pooled_by_rule, result, setting, features)
            result = replace(result, score=score_of(slice(None)), pool=str(setting))
        else:
            score_of = partial(_score_of_part, model, replace(features, inputs=features.inputs * gains))
        result = replace(result, scenes=scenes_of(features, result.score, score_of))
        return with_damage(result, features.worst_windows, regressor, gains)

    return to_result


def _with_metrics(result: Result, features: Features, names: Sequence[str]) -> Result:
    if reasons := [features.unavailable[name] for name in names if name in features.unavailable]:
        raise InputError("; ".join(reasons))
    per_frame = result.per_frame | {name: features.peer_by_frame(name) for name in names}
    if "ms_ssim" in names:  # the standard one has taken the name
        per_frame["deepvque_ms_ssim"] = result.per_frame["ms_ssim"]
    means = {name: mean for name in names if (mean := features.peer_mean(name)) is not None}
    warnings = result.warnings
    if features.report.scored_share < 1 and {"vmaf", "vmaf_v1"} & set(names):
        warnings += ("VMAF cannot leave out an area: it sees flawless grey there, and may come out too high",)
    return replace(result, per_frame=per_frame, metrics=means, warnings=warnings)


def _frame_weights(features: Features) -> np.ndarray:
    return np.add.reduceat(features.weight, first_pairs(features.frame))


def as_shown(frame_scores: np.ndarray, features: Features) -> tuple[np.ndarray, float]:
    """The scores at even steps of their time on screen, as pooling rules need them, and the steps a second."""
    weights = _frame_weights(features)
    if are_even(weights):
        return frame_scores, features.fps
    scores = evenly_timed(frame_scores, weights)
    return scores, len(scores) / float(np.sum(Showing(*features.showing.T).seconds))


def _pooled_by_rule(result: Result, setting: Setting, features: Features, pairs: slice) -> float:
    part = features.part(pairs)
    first, last = np.searchsorted(result.per_frame["frame"], part.frame[[0, -1]])
    scores, fps = as_shown(result.per_frame["score"][first : last + 1], part)
    return float(pool_each(scores, [setting], fps=fps, lower_is_better=not result.scale.higher_is_better)[0])


def _score_of_part(model: Model, as_viewed: Features, pairs: slice) -> float:
    part = as_viewed.part(pairs)
    picture_score = _picture_score(part, model, regressor_of(model))
    playback = model.description.playback
    if not playback:
        return picture_score
    factor = Played(part.showing, opens_the_video=pairs.start == 0).factor(playback)
    return float(charged(picture_score, factor, playback.worst_score, model.description.scale.higher_is_better))


def regressor_of(model: Model) -> Regressor:
    if model.description.regressor is None:
        raise ModelError(f"{model.description.name} is only an encoder: fit it to scores with `deepvque train` first")
    return model.description.regressor


def viewing_gains(model: Model, distance: float) -> np.ndarray | float:
    """What each regressor input is multiplied by. None grows with the distance, so farther never scores worse."""
    if distance == STANDARD_DISTANCE:
        return 1.0
    if not model.description.viewing_exponents:
        raise InputError(f"the model {model.description.name} knows one viewing distance only: leave that option out")
    if not _NEAREST_HEIGHTS <= distance <= _FARTHEST_HEIGHTS:
        allowed = f"{_NEAREST_HEIGHTS:g} to {_FARTHEST_HEIGHTS:g}"
        raise InputError(f"the viewing distance must be {allowed} picture heights, not {distance}")
    return (STANDARD_DISTANCE / distance) ** np.array(model.description.viewing_exponents)


def _timings(features: Features) -> list[np.ndarray]:
    """Each pair's weight, and in a video that stalls also its weight without the stalls.

    The worse result counts: a stall on a bad picture shows it for longer, and one on a good picture mends nothing.
    """
    is_stalled = np.asarray(Showing(*features.showing.T).is_stalled) > 0
    return [features.weight, features.weight * ~is_stalled] if is_stalled.any() else [features.weight]


def video_inputs(model: Model, features: Features) -> np.ndarray:
    """The regressor's inputs for the whole video, as a model without a pooling rule has them."""
    return np.max([model.average(features.inputs, weights) for weights in _timings(features)], axis=0)


def playback_factor(model: Model, features: Features) -> float:
    playback = model.description.playback
    return Played(features.showing).factor(playback) if playback else 1.0


def _picture_score(features: Features, model: Model, regressor: Regressor) -> float:
    if not model.description.pooling:
        return float(regressor.predict(video_inputs(model, features)))
    frame_seconds = np.sum(Showing(*features.showing.T).seconds) / features.weight.sum()
    scores = [
        pooled_moments(model, regressor, features.inputs, weights * frame_seconds) for weights in _timings(features)
    ]
    return min(scores) if model.description.scale.higher_is_better else max(scores)


def _result_of(features: Features, model: Model, regressor: Regressor, viewing_distance: float) -> Result:
    report = features.report
    scale = model.description.scale
    as_viewed = replace(features, inputs=features.inputs * viewing_gains(model, viewing_distance))
    weights = _frame_weights(features)
    first = first_pairs(features.frame)
    frames = features.frame[first]
    times = features.time[first]
    scores = regressor.predict(by_frame(as_viewed.inputs, features.frame, features.weight, model.average))
    picture_score = _picture_score(as_viewed, model, regressor)
    score = picture_score
    factor = playback_factor(model, features)
    interruptions: tuple[Interruption, ...] = ()
    playback = model.description.playback
    if playback and factor < 1:
        played = Played(features.showing)
        interruptions = played.interruptions(features.frame, features.time)
        frame_factors = by_frame(played.pair_factors(playback.judder), features.frame, features.weight)
        scores = charged(scores, frame_factors, playback.worst_score, scale.higher_is_better)
        score = float(charged(picture_score, factor, playback.worst_score, scale.higher_is_better))
    inputs = by_frame(features.inputs, features.frame, features.weight)
    ms_ssim = 1 - inputs[:, 0]
    distances = inputs[:, 1:].sum(axis=1)
    worst = scores.argmin() if scale.higher_is_better else scores.argmax()
    return Result(
        score=score,
        picture_score=picture_score,
        playback=factor,
        interruptions=interruptions,
        pool=None,
        pooled=summarise(evenly_timed(scores, weights)),
        ms_ssim=float(weighted_mean(ms_ssim, weights)),
        feature_distance=float(weighted_mean(distances, weights)),
        frames=len(frames),
        worst=WorstFrame(int(frames[worst]), float(times[worst]), float(scores[worst])),
        scale=scale,
        viewing_distance=float(viewing_distance),
        model=ModelInfo(model.description.name, model.hash),
        device=features.device,
        reference=report.reference,
        distorted=report.distorted,
        conversions=report.conversions,
        alignment=report.alignment,
        warnings=report.warnings,
        per_frame={
            "frame": frames,
            "time": times,
            "distorted_frame": features.distorted_frame[first],
            "score": scores,
            "ms_ssim": ms_ssim,
            "feature_distance": distances,
        },
        shown={column.name: np.array(getattr(report.shown, column.name)) for column in fields(report.shown)},
    )
