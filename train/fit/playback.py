"""The constants of playback and the pooling over time, from viewing tests that come without their videos."""

from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean
from typing import TypedDict

import numpy as np
from scipy.optimize import least_squares

from deepvque.model.timing import Judder, Playback, Pooling, Waiting
from deepvque.scoring.playback import OPENING_SHARE, as_a_pause, judder_factor, waiting_factor
from deepvque.scoring.pooling import Setting, parse_rule, pool_each
from deepvque.stats.correlation import fisher_average, spearman
from deepvque.study.inputs import FrameScores, MetricTraces
from deepvque.study.tuning import Scenes, grids_of
from train.fit.viewing_tests import MOMENT_SECONDS, ORDINARY_TEST, STEPS_A_SECOND, RatedRate, Stream, load_viewing_tests

_DIGITS = 3  # that are kept of each constant
# The tests settle neither of these, so they are chosen. Judder costs AVT's viewers as much in its slowest scene, which
# misses a motion of 14, as in its fastest, so the cost must fade below that.
_HALF_MOTION = 8.0
# A stall costs as much in a stream of a minute as in one of ten seconds, so it fades only in longer videos.
_ADDED_SECONDS = 120.0
# Each fitted constant's start, and its limits.
_WEIGHT_RANGE = 2, 0.01, 100
_EXPONENT_RANGE = 0.5, 0.1, 1
_ONSET_SECONDS_RANGE = 1, 0.1, 30
_SHARE_RANGE = 0.5, 0.01, 3
_BEST = 100.0  # a rule pools the points that each moment loses against this
_FINER_SETTINGS = ("minkowski:p=1.25", "minkowski:p=1.5", "minkowski:p=1.75")  # the study's grid has 1 and 2
# What a rule must do. A short clip that is excellent, but for two bad seconds anywhere, is well short of good;
_EXCELLENT = 95.0
_BAD = 20.0
_BAD_SECONDS = 2
_CLIP_SECONDS = 10
_SHORT_OF_GOOD = 75.0
# in ten minutes the same seconds cost something, but less than a point;
_LONG_SECONDS = 600
_LONG_LOSS_RANGE = 0.01, 1.0
# and the median ordinary encode stays near its mean, or the scale would no longer be VMAF's.
_MOST_ORDINARY_SHIFT = 1.0


class TimeFields(TypedDict):
    """Of a model's `Description`."""

    playback: Playback
    pooling: Pooling


def time_fields(data: Path) -> TimeFields:
    tests = load_viewing_tests(data)
    rule = PoolingChoice(tests.streams).best()
    playback = Playback(fit_judder(tests.rates), fit_waiting(tests.streams, rule))
    return TimeFields(playback=playback, pooling=Pooling(MOMENT_SECONDS, str(rule)))


class PoolingChoice:
    """Every setting of the pooling study, on the streams that do not stall."""

    def __init__(self, streams: Sequence[Stream]) -> None:
        streams = [stream for stream in streams if not stream.waits]
        scenes = Scenes([stream.video for stream in streams])
        losses = [stream.vmaf._replace(scores=_BEST - stream.vmaf.scores) for stream in streams]
        grids = grids_of(MetricTraces("loss", True, psnr=False, traces=losses), scenes, with_powers=True)
        finer = [parse_rule(setting) for setting in _FINER_SETTINGS]
        self.settings = [setting for grid in grids for setting in grid.settings] + finer
        of_finer = np.column_stack([pooled(stream.vmaf, finer) for stream in streams])
        scores = np.concatenate([*(_BEST - grid.values for grid in grids), of_finer])
        self.srocc = srocc_by_test(scores, streams)
        is_ordinary = [stream.test == ORDINARY_TEST for stream in streams]
        shifts = scores - [stream.vmaf.scores.mean() for stream in streams]
        self.ordinary_shift = np.median(shifts[:, is_ordinary], axis=1)
        self.is_lawful = minds_bad_seconds(self.settings) & (np.abs(self.ordinary_shift) < _MOST_ORDINARY_SHIFT)

    def best(self, left_out: str | None = None) -> Setting:
        """Of the lawful settings, by the mean SROCC of the tests."""
        means = np.mean([srocc for test, srocc in self.srocc.items() if test != left_out], axis=0)
        return self.settings[np.where(self.is_lawful, means, -np.inf).argmax()]


def pooled(trace: FrameScores, settings: Sequence[Setting]) -> np.ndarray:
    return _BEST - pool_each(_BEST - trace.scores, settings, fps=trace.fps, lower_is_better=True)


def with_bad_seconds(settings: Sequence[Setting], seconds: int) -> np.ndarray:
    """[place, setting]: the score of an excellent video that is bad at its start, in its middle, or at its end."""
    scores = []
    for start_seconds in 0, (seconds - _BAD_SECONDS) // 2, seconds - _BAD_SECONDS:
        trace = np.full(seconds * STEPS_A_SECOND, _EXCELLENT)
        trace[start_seconds * STEPS_A_SECOND :][: _BAD_SECONDS * STEPS_A_SECOND] = _BAD
        scores.append(pooled(FrameScores(trace, STEPS_A_SECOND), settings))
    return np.array(scores)


def minds_bad_seconds(settings: Sequence[Setting]) -> np.ndarray:
    least, most = _LONG_LOSS_RANGE
    long_loss = _EXCELLENT - with_bad_seconds(settings, _LONG_SECONDS)
    is_short_of_good = with_bad_seconds(settings, _CLIP_SECONDS) < _SHORT_OF_GOOD
    return (is_short_of_good & (long_loss > least) & (long_loss < most)).all(axis=0)


def srocc_by_test(scores: np.ndarray, rated: Sequence[Stream] | Sequence[RatedRate]) -> dict[str, np.ndarray]:
    """`scores` has a column for each video. A test with several sessions of viewers has their average."""
    mos = np.array([one.mos for one in rated])
    found = {}
    for test, sessions in _rows_by_session(rated).items():
        correlations = np.stack([spearman(scores[..., rows], mos[rows]) for rows in sessions], axis=-1)
        found[test] = fisher_average(np.nan_to_num(correlations), np.ones(len(sessions)))
    return found


def rate_scores(judder: Judder, rates: Sequence[RatedRate]) -> np.ndarray:
    pictures, source_fps, fps, motion = np.transpose(
        [(one.pictures, one.source_fps, one.fps, one.motion) for one in rates]
    )
    return pictures * judder_factor(judder, 1 / source_fps, 1 / fps, motion)


def fit_judder(rates: Sequence[RatedRate]) -> Judder:
    """Viewers who attend to the rate mind it far more than others, so each test has a weight, and ours is between."""
    by_test = [list(own) for _, own in groupby(rates, key=lambda rate: rate.test)]

    def predict(exponent: float, *weights: float) -> np.ndarray:
        judders = (Judder(weight, exponent, _HALF_MOTION) for weight in weights)
        return np.concatenate(list(map(rate_scores, judders, by_test)))

    exponent, *weights = _fit(predict, rates, [_EXPONENT_RANGE] + [_WEIGHT_RANGE] * len(by_test))
    return Judder(_rounded(geometric_mean(weights)), _rounded(exponent), _HALF_MOTION)


class StreamScores:
    """`pictures` are the streams' pooled VMAF, and calling it charges their stalls."""

    def __init__(self, streams: Sequence[Stream], rule: Setting) -> None:
        traces = [stream.vmaf for stream in streams]
        self.pictures = np.concatenate([pooled(trace, [rule]) for trace in traces])
        self._seconds = np.array([len(trace.scores) / trace.fps for trace in traces])
        self._stalls = np.zeros((len(streams), max(len(stream.stalls) for stream in streams)))
        for row, stream in zip(self._stalls, streams, strict=True):
            row[: len(stream.stalls)] = stream.stalls
        self._openings = as_a_pause(np.array([[stream.opening_seconds] for stream in streams]))

    def __call__(self, waiting: Waiting, opening_share: float = OPENING_SHARE) -> np.ndarray:
        of_openings = waiting_factor(waiting, self._openings, self._seconds, opening_share)
        return self.pictures * of_openings * waiting_factor(waiting, self._stalls, self._seconds)


def fit_waiting(streams: Sequence[Stream], rule: Setting) -> Waiting:
    streams = _of_tests_with_stalls(streams)
    scores = StreamScores(streams, rule)
    ranges = [_WEIGHT_RANGE, _ONSET_SECONDS_RANGE]
    weight, onset_seconds = _fit(lambda weight, onset: scores(Waiting(weight, onset, _ADDED_SECONDS)), streams, ranges)
    return Waiting(_rounded(weight), _rounded(onset_seconds), _ADDED_SECONDS)


def fit_opening_share(streams: Sequence[Stream], rule: Setting) -> float:
    """What a wait before the first picture costs these viewers, beside a later stall of its length."""
    streams = _of_tests_with_stalls(streams)
    scores = StreamScores(streams, rule)

    def predict(weight: float, onset_seconds: float, share: float) -> np.ndarray:
        return scores(Waiting(weight, onset_seconds, _ADDED_SECONDS), share)

    return _fit(predict, streams, [_WEIGHT_RANGE, _ONSET_SECONDS_RANGE, _SHARE_RANGE])[-1]


def _of_tests_with_stalls(streams: Sequence[Stream]) -> list[Stream]:
    tests = {stream.test for stream in streams if stream.waits}
    return [stream for stream in streams if stream.test in tests]


def _rounded(constant: float) -> float:
    return float(f"{constant:.{_DIGITS}g}")


def _fit(
    predict: Callable[..., np.ndarray],
    rated: Sequence[Stream] | Sequence[RatedRate],
    ranges: Sequence[tuple[float, float, float]],
) -> list[float]:
    """The constants whose predictions lie nearest to a straight line in each session. Each test counts the same."""
    mos = np.array([one.mos for one in rated])
    tests = _rows_by_session(rated).values()

    def errors(logarithms: np.ndarray) -> np.ndarray:
        predicted = predict(*np.exp(logarithms))
        found = []
        for sessions in tests:
            for rows in sessions:
                line = np.polyval(np.polyfit(predicted[rows], mos[rows], 1), predicted[rows])
                found.append((line - mos[rows]) / mos[rows].std() / np.sqrt(len(rows) * len(sessions)))
        return np.concatenate(found)

    start, *limits = np.log(ranges).T
    return np.exp(least_squares(errors, start, bounds=limits).x).tolist()


def _rows_by_session(rated: Sequence[Stream] | Sequence[RatedRate]) -> dict[str, list[np.ndarray]]:
    keys = [(one.test, one.session) for one in rated]
    tests: dict[str, list[np.ndarray]] = {}
    for key in dict.fromkeys(keys):
        tests.setdefault(key[0], []).append(np.flatnonzero([other == key for other in keys]))
    return tests
