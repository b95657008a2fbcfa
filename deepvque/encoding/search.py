"""The highest CRF at which an encode reaches a score."""

import json
import math
import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path

import msgspec
import numpy as np

from deepvque.encoding.encoders import encoder_named
from deepvque.encoding.homing import Homing, best
from deepvque.encoding.master import Master
from deepvque.encoding.recipe import Recipe
from deepvque.encoding.sampling import plan_samples
from deepvque.encoding.trials import Trial, TrialRunner, Whole
from deepvque.errors import DeepvqueError, InputError
from deepvque.files import as_utf8, check_outputs, staged
from deepvque.model import Model, load_model
from deepvque.scoring.devices import AUTO
from deepvque.scoring.measuring import Progress, thread_count
from deepvque.scoring.result import Result
from deepvque.scoring.score import STANDARD_DISTANCE, scorer

_USUAL_LOSS = 10  # at an encoder's usual CRF
_USUAL_LINES = 1080
_DOUBLINGS_A_HALVING = 0.5  # of the loss, where a source has half those lines: it is enlarged to fill the screen
_LEAST_LOSS = 1e-3  # added to each, so that a perfect score has a logarithm
# Each of these is a share of the points that may be lost, and the most points that this may come to.
_TOLERANCE = 0.03, 0.4  # a pass by no more ends the search
_SAMPLED_TOLERANCE = 0.06, 0.4
_MARGIN = 0.06, 0.6  # samples aim this much higher, since a miss below the target is worse than one above
_SMALL_MARGIN = 0.01, 0.1  # where they only carry a whole encode's score over to a CRF nearby
_NEAR_EXCESS = 0.35  # from here, a few samples can carry a better measurement over to the target
_MOST_ROUGH_TRIALS = 3


@dataclass(frozen=True)
class Search:
    """What a search found: the chosen trial's figures, its settings, and the ffmpeg command for that encode.

    `score`, `bitrate` (bits a second) and `size_bytes` are of the video alone, and predicted unless `samples` is 0.
    If an `output` was written, they are its own, and `result` is what `deepvque.score` gives it.
    """

    crf: float
    score: float
    worst_scene: float | None
    bitrate: float
    size_bytes: int
    samples: int
    codec: str
    preset: str
    width: int
    height: int
    pix_fmt: str
    target: float
    scene_target: float | None
    trials: tuple[Trial, ...]
    command: str
    warnings: tuple[str, ...]
    output: str | None
    result: Result | None

    def to_json(self) -> str:
        """One line of strict JSON, with the attributes' names."""
        return json.dumps(msgspec.to_builtins(self, enc_hook=np.ndarray.tolist), allow_nan=False)


class UnreachableError(DeepvqueError):
    """No CRF reaches the target. `trials` are those that were made."""

    def __init__(self, message: str, trials: tuple[Trial, ...] = ()) -> None:
        super().__init__(message)
        self.trials = trials

    def to_json(self) -> str:
        nothing = dict.fromkeys(("crf", "score", "bitrate"))
        return json.dumps(nothing | {"trials": msgspec.to_builtins(self.trials), "error": str(self)})


def search(
    source: str | os.PathLike[str],
    *,
    codec: str,
    target: float,
    scene_target: float | None = None,
    preset: str | int | None = None,
    encode_size: str | tuple[int, int] | None = None,
    encode_pix_fmt: str | None = None,
    encoder_options: Mapping[str, object] | None = None,
    output: str | os.PathLike[str] | None = None,
    audio: bool = True,
    model: str | os.PathLike[str] | Model = "default",
    viewing_distance: float = STANDARD_DISTANCE,
    threads: int | None = None,
    device: str = AUTO,
    progress: Progress | None = None,
    on_trial: Callable[[Trial], None] | None = None,
) -> Search:
    """Find the highest CRF of `codec` ("x264", "x265", "av1" or "vp9") at which the file `source` scores `target`.

    `scene_target` is a floor for its worst scene. `encode_size` is such as "1280x720" or "720p".
    `encoder_options` are by FFmpeg's names or the encoder's own. `output` gets the whole encode, with the source's
    sound unless `audio` is false. `progress(done, expected)` starts anew with each encode.
    Raises `UnreachableError` if no CRF will do, and `InputError` for a source or settings that cannot be used.
    """
    for name, value in ("target", target), ("scene target", 0 if scene_target is None else scene_target):
        if not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"the {name} must be a finite number, not {value!r}")
    encoder = encoder_named(codec)
    model = load_model(model)
    scorer(model, None, viewing_distance)
    path = None if output is None else Path(output)
    master = Master(source, thread_count(threads))
    check_outputs([path], [master.path])
    recipe = Recipe(
        master,
        encoder,
        preset=preset,
        size=encode_size,
        pix_fmt=encode_pix_fmt,
        encoder_options=encoder_options,
        threads=threads,
        output=path,
        audio=audio,
    )
    with ExitStack() as files:
        runner = TrialRunner(
            recipe, model, files, progress, viewing_distance=viewing_distance, threads=threads, device=device
        )
        searching = _Searching(runner, float(target), None if scene_target is None else float(scene_target), on_trial)
        return searching.finish(searching.run(), path)


class _Searching:
    """A few samples come near the target, many measure there, and the same few carry that over to the target."""

    def __init__(
        self, runner: TrialRunner, target: float, scene_target: float | None, on_trial: Callable[[Trial], None] | None
    ) -> None:
        self._runner = runner
        self._recipe = runner.recipe
        self._target = target
        self._scene_target = scene_target
        self._on_trial = on_trial
        self._trials: list[Trial] = []
        self._kept: Whole | None = None  # the highest CRF of a whole encode that passed
        for wanted in target, scene_target:
            if wanted is not None and runner.loss(wanted) < 0:
                raise UnreachableError(
                    f"no encode can score {wanted:g}: the source itself scores {runner.best_score:g}"
                )
        master, encoder = self._recipe.master, self._recipe.encoder
        self._plan = plan_samples(master.frame_count, float(master.rate))
        if scene_target is not None:  # the worst scene may lie between any samples
            self._plan = replace(self._plan, many=())
        self._is_exact = scene_target is not None or not self._plan.few
        allowed = runner.loss(target) + _LEAST_LOSS
        self._margin = _points(_MARGIN if self._plan.many else _SMALL_MARGIN, allowed)
        tolerance = _points(_TOLERANCE if self._is_exact else _SAMPLED_TOLERANCE, allowed) / allowed
        slope = math.log(2) / encoder.doubling_crfs
        self._homing = Homing(encoder.lowest_crf, encoder.highest_crf, encoder.steps_a_crf, slope, tolerance)

    def run(self) -> Trial:
        crf = self._first_guess()
        self._runner.check(crf)
        rough = self._come_near(crf) if self._plan.few else None
        if rough and self._plan.many:
            anchor = self._runner.sampled(rough.crf, self._plan.many)
        else:
            anchor = self._whole(rough.crf if rough else crf)
        tried = {anchor.crf: self._noted(anchor)}
        while True:
            excesses = {crf: self._excess(trial) for crf, trial in tried.items()}
            next_crf = self._homing.next_crf(excesses, len(self._trials))
            if next_crf is None:
                break
            trial = self._carried(next_crf, rough, anchor) if rough and not self._is_exact else self._whole(next_crf)
            tried[next_crf] = self._noted(trial)
        chosen = tried[best(excesses) or min(tried)]
        if shortfall := self._shortfall(chosen):  # at the lowest CRF, a pass without the margin will do
            raise self._unreachable(chosen, shortfall)
        return chosen

    def _first_guess(self) -> float:
        encoder = self._recipe.encoder
        scale = self._runner.best_score / 100 if self._runner.worse < 0 else 1  # such as a model's from 1 to 5
        wanted = [self._target] if self._scene_target is None else [self._target, self._scene_target]
        loss = min(map(self._runner.loss, wanted)) + _LEAST_LOSS
        doublings = math.log2(loss / (_USUAL_LOSS * scale)) if scale > 0 else 0
        form = self._recipe.master.format
        doublings -= _DOUBLINGS_A_HALVING * math.log2(max(_USUAL_LINES / min(form.width, form.height), 1))
        return self._homing.rounded(round(encoder.usual_crf + doublings * encoder.doubling_crfs))

    def _come_near(self, crf: float) -> Trial:
        """The last trial is not yet noted, since more samples will join it."""
        excesses = {}
        while True:
            trial = self._runner.sampled(crf, self._plan.few)
            excesses[crf] = self._excess(trial)
            crf = self._homing.rounded(self._homing.crf_at(excesses, 0))
            if abs(excesses[trial.crf]) <= _NEAR_EXCESS or crf in excesses or len(excesses) == _MOST_ROUGH_TRIALS:
                self._homing = replace(self._homing, slope=self._homing.measured_slope(excesses))
                return trial
            self._noted(trial)

    def _carried(self, crf: float, rough: Trial, anchor: Trial) -> Trial:
        """The few samples are off by as much as they were at the anchor's CRF."""
        trial = self._runner.sampled(crf, self._plan.few)
        loss, rough_loss, anchor_loss = (self._runner.loss(one.score) + _LEAST_LOSS for one in (trial, rough, anchor))
        growth = trial.size_bytes / rough.size_bytes
        return replace(
            trial,
            score=self._runner.score_at(max(anchor_loss * loss / rough_loss - _LEAST_LOSS, 0)),
            bitrate=anchor.bitrate * growth,
            size_bytes=round(anchor.size_bytes * growth),
        )

    def _whole(self, crf: float) -> Trial:
        whole = self._runner.whole(crf)
        if self._shortfall(whole.trial):
            whole.file.close()
            return whole.trial
        if self._kept:  # after a pass, only higher CRFs are tried
            self._kept.file.close()
        self._kept = whole
        return whole.trial

    def _noted(self, trial: Trial) -> Trial:
        self._trials.append(trial)
        if self._on_trial:
            self._on_trial(trial)
        return trial

    def _excess(self, trial: Trial) -> float:
        loss = self._runner.loss
        pairs = [(loss(trial.score), loss(self._target) - (self._margin if trial.samples else 0))]
        if self._scene_target is not None:
            worst = trial.score if trial.worst_scene is None else trial.worst_scene
            pairs.append((loss(worst), loss(self._scene_target)))
        return max(math.log((max(lost, 0) + _LEAST_LOSS) / (allowed + _LEAST_LOSS)) for lost, allowed in pairs)

    def _shortfall(self, trial: Trial) -> str | None:
        loss = self._runner.loss
        if loss(trial.score) > loss(self._target):
            return f"scores {trial.score:.2f}, short of the target {self._target:g}"
        floor, worst = self._scene_target, trial.worst_scene
        if floor is not None and worst is not None and loss(worst) > loss(floor):
            return f"has a scene that scores {worst:.2f}, short of the scene target {floor:g}"
        return None

    def _unreachable(self, lowest: Trial, shortfall: str) -> UnreachableError:
        recipe = self._recipe
        remedy = "lower the target"
        if recipe.size != recipe.trimmed_size:
            remedy += ", or choose a larger --encode-size"
        elif recipe.pix_fmt != recipe.master.format.pix_fmt:
            remedy += ", or choose a pixel format nearer to the source's"
        message = f"even at its lowest CRF, {lowest.crf:g}, {recipe.encoder.name} {shortfall}; {remedy}"
        return UnreachableError(message, tuple(self._trials))

    def finish(self, chosen: Trial, output: Path | None) -> Search:
        recipe = self._recipe
        warnings = list(recipe.warnings)
        if chosen.crf == recipe.encoder.highest_crf:
            warnings.append(f"even the highest CRF of {recipe.encoder.name} reaches the target")
        whole = self._kept if self._kept and self._kept.trial is chosen else None
        if output:
            whole = whole or self._runner.whole(chosen.crf)
            chosen = whole.trial
            whole.file.seek(0)
            with staged(output) as draft, draft.open("wb") as file:
                shutil.copyfileobj(whole.file, file)
            if shortfall := self._shortfall(chosen):
                warnings.append(f"{output} {shortfall}: the samples were easier than the rest")
        warnings += whole.result.warnings if whole else ()
        width, height = recipe.size[::-1] if recipe.master.format.orientation.transpose else recipe.size
        return Search(
            **vars(chosen),
            codec=recipe.encoder.name,
            preset=recipe.preset,
            width=width,
            height=height,
            pix_fmt=recipe.pix_fmt,
            target=self._target,
            scene_target=self._scene_target,
            trials=tuple(self._trials),
            command=recipe.command(chosen.crf),
            warnings=tuple(map(as_utf8, warnings)),
            output=as_utf8(str(output)) if output else None,
            result=whole.result if output and whole else None,
        )


def _points(limits: tuple[float, float], allowed: float) -> float:
    share, most_points = limits
    return min(share * allowed, most_points)
