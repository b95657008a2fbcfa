"""Finding a plainly damaged moment or region in a video whose score, being an average, speaks well of it."""

from dataclasses import replace

import numpy as np

from deepvque.model import Regressor
from deepvque.scoring.result import Damage, Result
from deepvque.scoring.windows import WindowPlace


def with_damage(result: Result, worst_windows: np.ndarray, regressor: Regressor, gains: np.ndarray | float) -> Result:
    """`worst_windows` is the table of `WorstWindows`, and `gains` are those of the viewing distance."""
    if result.score < result.scale.floor("good"):
        return result
    places, inputs = np.hsplit(worst_windows, [len(WindowPlace._fields)])
    return replace(result, damage=_moment(result) or _region(result, places, regressor.predict(inputs * gains)))


def _moment(result: Result) -> Damage | None:
    """Frames that are poor or bad, or in an excellent video a dip to fair. A dip beside such frames is part of them."""
    scale = result.scale
    frames, times, scores = (result.per_frame[name] for name in ("frame", "time", "score"))
    good, fair = scale.floor("good"), scale.floor("fair")
    is_damaged = scores < max(fair, min(good, float(np.median(scores)) - (good - fair)))
    if not is_damaged.any() or (scores.min() >= fair and result.score < scale.floor("excellent")):
        return None
    first, worst, last = _worst_run(scores, is_damaged)
    return Damage(int(frames[first]), int(frames[last]), float(times[first]), float(times[last]), float(scores[worst]))


def _region(result: Result, places: np.ndarray, scores: np.ndarray) -> Damage | None:
    """A window that is bad, or nearer bad than fair in an excellent frame. The worst of many is often poor."""
    scale = result.scale
    frame_scores = np.interp(WindowPlace(*places.T).first_frame, result.per_frame["frame"], result.per_frame["score"])
    mid_poor = (scale.floor("poor") + scale.floor("fair")) / 2
    is_damaged = scores < np.where(frame_scores >= scale.floor("excellent"), mid_poor, scale.floor("poor"))
    if not is_damaged.any():
        return None
    run = _worst_run(scores, is_damaged)
    first, worst, last = (WindowPlace(*places[row].tolist()) for row in run)
    return Damage(
        first_frame=int(first.first_frame),
        last_frame=int(last.last_frame),
        start_time=first.start_time,
        end_time=last.end_time,
        score=float(scores[is_damaged].min()),
        x=int(worst.x),
        y=int(worst.y),
    )


def _worst_run(scores: np.ndarray, is_damaged: np.ndarray) -> tuple[int, int, int]:
    """The first, the worst and the last place of the damaged run that has the lowest score."""
    worst = int(np.where(is_damaged, scores, np.inf).argmin())
    sound = np.flatnonzero(~is_damaged)
    first = sound[sound < worst].max(initial=-1) + 1
    last = sound[sound > worst].min(initial=len(scores)) - 1
    return int(first), worst, int(last)
