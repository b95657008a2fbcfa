"""Finding a plainly damaged moment or region in a video whose score, being an average, speaks well of it."""

from dataclasses import replace

import numpy as np

from deepvque.model import Regressor, Scale
from deepvque.model.regressor import Grade
from deepvque.scoring.result import Damage, Result
from deepvque.scoring.windows import WindowPlace

# For each grade that praises a video, the grades that are plain damage in a whole frame, and in a small window.
_PLAIN_IN_A_FRAME: dict[Grade, tuple[Grade, ...]] = {"excellent": ("poor", "bad"), "good": ("poor", "bad")}
# The worst of a good encode's many windows may well be poor.
_PLAIN_IN_A_WINDOW: dict[Grade, tuple[Grade, ...]] = {"excellent": ("poor", "bad"), "good": ("bad",)}


def with_damage(result: Result, worst_windows: np.ndarray, regressor: Regressor, gains: np.ndarray | float) -> Result:
    """`worst_windows` is the table of `WorstWindows`, and `gains` are those of the viewing distance."""
    band = result.scale.band(result.score)
    if band is None or band.grade not in _PLAIN_IN_A_FRAME:
        return result
    damage = _moment(result, _PLAIN_IN_A_FRAME[band.grade])
    if damage is None:
        places, inputs = np.hsplit(worst_windows, [len(WindowPlace._fields)])
        damage = _region(places, regressor.predict(inputs * gains), result.scale, _PLAIN_IN_A_WINDOW[band.grade])
    return replace(result, damage=damage)


def _moment(result: Result, grades: tuple[Grade, ...]) -> Damage | None:
    frames, times, scores = (result.per_frame[name] for name in ("frame", "time", "score"))
    stretch = _worst_stretch(scores, result.scale, grades)
    if stretch is None:
        return None
    first, worst, last = stretch
    return Damage(int(frames[first]), int(frames[last]), float(times[first]), float(times[last]), float(scores[worst]))


def _region(places: np.ndarray, scores: np.ndarray, scale: Scale, grades: tuple[Grade, ...]) -> Damage | None:
    stretch = _worst_stretch(scores, scale, grades)
    if stretch is None:
        return None
    first, worst, last = (WindowPlace(*places[row].tolist()) for row in stretch)
    return Damage(
        first_frame=int(first.first_frame),
        last_frame=int(last.last_frame),
        start_time=first.start_time,
        end_time=last.end_time,
        score=float(scores.min()),
        x=int(worst.x),
        y=int(worst.y),
    )


def _worst_stretch(scores: np.ndarray, scale: Scale, grades: tuple[Grade, ...]) -> tuple[int, int, int] | None:
    """The first, the worst and the last place of the run of scores with those grades that holds the worst of all."""

    def is_damaged(place: int) -> bool:
        band = scale.band(scores[place]) if 0 <= place < len(scores) else None
        return band is not None and band.grade in grades

    worst = int(scores.argmin()) if len(scores) else 0
    if not is_damaged(worst):
        return None
    first = last = worst
    while is_damaged(first - 1):
        first -= 1
    while is_damaged(last + 1):
        last += 1
    return first, worst, last
