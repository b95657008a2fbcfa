"""The source's shots, each scored as if it were the whole video."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from deepvque.scoring.result import Scene
from deepvque.scoring.rows import Features
from deepvque.video import InputInfo
from deepvque.video.read.inputs import DEFAULT_FPS
from deepvque.video.timecode import timecode_at


def timecode_in(reference: InputInfo, distorted: InputInfo, seconds: float) -> str:
    return timecode_at(seconds, reference.fps or distorted.fps or DEFAULT_FPS, reference.timecode)


def scenes_of(features: Features, whole_score: float, score_of: Callable[[slice], float]) -> tuple[Scene, ...]:
    """`score_of` scores a run of the pairs in `features`."""
    report = features.report
    edges = [0, *np.searchsorted(features.frame, report.cuts).tolist(), len(features.frame)]
    scenes = []
    for first, end in pairwise(edges):
        last = int(np.searchsorted(features.frame, features.frame[end - 1]))  # the first pair of its last frame
        start_time = float(features.time[first])
        scene = Scene(
            first_frame=int(features.frame[first]),
            last_frame=int(features.frame[last]),
            start_time=start_time,
            end_time=float(features.time[last]),
            timecode=timecode_in(report.reference, report.distorted, start_time),
            score=score_of(slice(first, end)) if report.cuts else whole_score,
        )
        scenes.append(scene)
    return tuple(scenes)
