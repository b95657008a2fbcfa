"""A study as one HTML page."""

import math
from collections import Counter
from pathlib import Path

from deepvque.pages import render_page
from deepvque.scoring.pooling import RULES, Setting
from deepvque.scoring.pooling_formulas import frames_in
from deepvque.stats.significance import SIGNIFICANCE
from deepvque.study.study import Study

_SCREENING_TITLES = {"bt500": "BT.500", "correlation": "correlation", "p910": "P.910 soft rejection", "none": "none"}


def to_html(study: Study) -> str:
    rates = Counter(video.fps for video in study.videos)
    fps = rates.most_common(1)[0][0] or 1
    described = {str(setting): describe_setting(setting, fps) for rule in RULES.values() for setting in rule.grid()}
    return render_page(
        Path(__file__).with_suffix(".html"),
        title="Temporal pooling study",
        data={"study": study, "described": described, "level": SIGNIFICANCE},
        study=study,
        described=described,
        level=SIGNIFICANCE,
        fps=fps,
        rates_differ=len(rates) > 1,
        tunable=[rule for rule in RULES.values() if rule.parameters],
        screening=_SCREENING_TITLES.get(study.screening or ""),
        number=_number,
    )


def describe_setting(setting: Setting, fps: float) -> str:
    """Durations in milliseconds, with frames in brackets."""
    parts = []
    for name, value in setting.values.items():
        if name.endswith("_ms"):
            prefix = "tau = " if name == "tau_ms" else ""
            parts.append(f"{prefix}{value:g} ms ({frames_in(value, fps)})" if value else "one frame")
        else:
            parts.append(f"{value:g} segments" if name == "segments" else f"{name} = {value:g}")
    return ", ".join(parts)


def _number(value: float, style: str = ".3f") -> str:
    return "\N{EN DASH}" if math.isnan(value) else format(value, style).replace("-", "\N{MINUS SIGN}")
