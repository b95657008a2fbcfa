"""The gates of `score`: limits for the whole video's score, and for each scene's."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from deepvque.cli import options
from deepvque.video.options import flag_of

if TYPE_CHECKING:
    from deepvque.scoring.result import Result

_LISTED_SCENES = 5


def _finite(_context: click.Context, _parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a finite number")
    return value


def _limit(flag: str, description: str) -> options.Decorator:
    return click.option(flag, type=float, callback=_finite, metavar="X", help=description)


limits = options.group(
    "limits",
    _limit("--fail-below", "Exit with 3 if a score is below X."),
    _limit("--fail-scene-below", "Exit with 3 if a scene's score is below X, and say where."),
    _limit("--fail-above", "As --fail-below, for a model that predicts DMOS."),
    _limit("--fail-scene-above", "As --fail-scene-below, for such a model."),
)


@dataclass(frozen=True)
class Gates:
    side: str  # on which a score fails: "below" or "above"
    whole: float | None
    scene: float | None

    @staticmethod
    def of(limits: dict[str, float], model: str, higher_is_better: bool) -> "Gates":
        better, side, other_side = ("higher", "below", "above") if higher_is_better else ("lower", "above", "below")
        for name in limits:
            if name.endswith(other_side):
                flag = flag_of(name.replace(other_side, side))
                raise click.UsageError(f"{better} is better for the model {model}, so its gate is {flag}")
        return Gates(side, limits.get(f"fail_{side}"), limits.get(f"fail_scene_{side}"))

    def failures(self, result: "Result", name: str | None) -> Iterator[str]:
        """A line for each. `name` is the encode's, if it is one of several."""
        of_encode = f" of {name}" if name else ""
        if self._fails(result.score, self.whole):
            yield f"the score {result.score:.4f}{of_encode} is {self.side} {self.whole:g}"
        scenes = [scene for scene in result.worst_scenes() if self._fails(scene.score, self.scene)]
        for scene in scenes[:_LISTED_SCENES]:
            yield f"the scene{of_encode} at {scene.describe()} scores {scene.score:.4f}, {self.side} {self.scene:g}"
        if len(scenes) > _LISTED_SCENES:
            yield f"in all, {len(scenes)} of the {len(result.scenes)} scenes{of_encode} fail; --json lists every scene"

    def _fails(self, score: float, limit: float | None) -> bool:
        return limit is not None and (score < limit if self.side == "below" else score > limit)
