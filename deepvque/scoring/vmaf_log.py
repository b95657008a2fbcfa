"""A result in the three layouts of libvmaf's logs. Readers go by their lines too, so those are broken alike."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from deepvque import __version__
from deepvque.errors import InputError

if TYPE_CHECKING:
    from deepvque.scoring.result import Result

_OWN_NAME = "deepvque"
_LIBVMAF_NAMES = {"ssim": "float_ssim", "ms_ssim": "float_ms_ssim"}
_VERSION = f"deepvque {__version__}"
_DECIMALS = 6

_Columns = dict[str, np.ndarray]


def layout_of(path: str | Path) -> str:
    layout = Path(path).suffix.lower().removeprefix(".")
    if layout not in _WRITERS:
        raise InputError(f"cannot tell which of libvmaf's logs to write to {path}: end its name in .json, .xml or .csv")
    return layout


def vmaf_log(result: "Result", layout: str, frames_a_second: float) -> str:
    if layout not in _WRITERS:
        raise InputError(f"libvmaf has no log called {layout!r}; choose from {', '.join(_WRITERS)}")
    columns = {_LIBVMAF_NAMES.get(name, name): result.per_frame[name] for name in result.metrics}
    if "vmaf_v1" in columns:  # libvmaf calls the score of any one model so
        columns.setdefault("vmaf", columns["vmaf_v1"])
    columns[_OWN_NAME] = result.per_frame["score"]
    return _WRITERS[layout](result, columns, frames_a_second)


def _rounded(values: dict[str, float]) -> dict[str, float]:
    return {name: round(float(value), _DECIMALS) for name, value in values.items()}


def _rows(result: "Result", columns: _Columns) -> list[tuple[int, dict[str, float]]]:
    frames = result.per_frame["frame"].tolist()
    rows = zip(frames, *columns.values(), strict=True)
    return [(frame, _rounded(dict(zip(columns, values, strict=True)))) for frame, *values in rows]


def _pooled(values: np.ndarray) -> dict[str, float]:
    """As libvmaf pools: each frame counts the same, and the harmonic mean is taken of the values plus one."""
    harmonic_mean = 1 / np.mean(1 / (values + 1)) - 1
    return _rounded({"min": values.min(), "max": values.max(), "mean": values.mean(), "harmonic_mean": harmonic_mean})


def _json(result: "Result", columns: _Columns, frames_a_second: float) -> str:
    log = {
        "version": _VERSION,
        "fps": round(frames_a_second, 2),
        "frames": [{"frameNum": frame, "metrics": values} for frame, values in _rows(result, columns)],
        "pooled_metrics": {name: _pooled(values) for name, values in columns.items()},
        "aggregate_metrics": _rounded({_OWN_NAME: result.score}),
    }
    return json.dumps(log, indent=2, allow_nan=False) + "\n"


def _xml(result: "Result", columns: _Columns, frames_a_second: float) -> str:
    def attributes(values: dict[str, float]) -> str:
        return " ".join(f'{name}="{value:.{_DECIMALS}f}"' for name, value in values.items())

    lines = [
        f'<VMAF version="{_VERSION}">',
        f'  <params qualityWidth="{result.reference.width}" qualityHeight="{result.reference.height}" />',
        f'  <fyi fps="{frames_a_second:.2f}" />',
        "  <frames>",
        *(f'    <frame frameNum="{frame}" {attributes(values)} />' for frame, values in _rows(result, columns)),
        "  </frames>",
        "  <pooled_metrics>",
        *(f'    <metric name="{name}" {attributes(_pooled(values))} />' for name, values in columns.items()),
        "  </pooled_metrics>",
        f"  <aggregate_metrics {attributes({_OWN_NAME: result.score})} />",
        "</VMAF>",
    ]
    return "\n".join(lines) + "\n"


def _csv(result: "Result", columns: _Columns, _frames_a_second: float) -> str:
    """Each of libvmaf's lines ends in a comma."""
    lines = [["Frame", *columns]]
    for frame, values in _rows(result, columns):
        lines.append([str(frame), *(f"{value:.{_DECIMALS}f}" for value in values.values())])
    return "".join(",".join(cells) + ",\n" for cells in lines)


_WRITERS = {"json": _json, "xml": _xml, "csv": _csv}
