"""A result over time, as the pages chart it."""

from dataclasses import asdict
from pathlib import PurePath
from typing import Any

import numpy as np

from deepvque.scoring.result import Result, metric_text
from deepvque.scoring.scenes import timecode_in

_CHART_STRETCHES = 1000  # about one for each pixel of the chart's width


def timeline(result: Result) -> dict[str, Any]:
    """What pages/result.html and pages/timeline.js read."""
    trace = _trace(result, "score")
    trace["timecode"] = [timecode_of(result, time) for time in trace["time"].tolist()]
    return {
        "name": PurePath(result.distorted.name).name,
        "trace": trace,
        "scenes": result.scenes,
        "interruptions": [asdict(one) | {"timecode": timecode_of(result, one.time)} for one in result.interruptions],
        "metrics": {
            name: _trace(result, name) | {"mean": metric_text(name, mean)} for name, mean in result.metrics.items()
        },
    }


def timecode_of(result: Result, seconds: float) -> str:
    return timecode_in(result.reference, result.distorted, seconds)


def extremes(scores: np.ndarray) -> np.ndarray:
    """Few enough frames to chart, with every dip and spike among them."""
    stretches = np.array_split(np.arange(len(scores)), min(len(scores), _CHART_STRETCHES))
    return np.unique([part[pick(scores[part])] for part in stretches for pick in (np.argmin, np.argmax)])


def _trace(result: Result, column: str) -> dict[str, Any]:
    frames, times, scores = (result.per_frame[name] for name in ("frame", "time", column))
    shown = extremes(scores)
    return {"frame": frames[shown], "time": times[shown].round(4), "score": scores[shown].round(5)}
