"""The arithmetic of the pooling rules. Each is written for scores where higher is better."""

import math
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_SORTED_AT_ONCE = 1 << 15  # values; keeps a block of windows in the cache
_ROUNDING_DIGITS = 9  # hide the error of a float, so that a whole number of frames does not round up
_GAUSSIAN_SIGMAS = 12  # hysteresis's Gaussian, before it is halved, is this many of its deviations wide


class Trace:
    """One video's scores, negated if lower is better. It keeps what the settings of a grid have in common."""

    def __init__(self, scores: np.ndarray, fps: float, *, lower_is_better: bool) -> None:
        self.sign = -1.0 if lower_is_better else 1.0
        self.quality = self.sign * scores
        self.fps = fps
        self.hysteresis_terms: dict[int, tuple[float, float]] = {}

    @cached_property
    def worst_first(self) -> np.ndarray:
        return np.sort(self.quality)

    @cached_property
    def logarithms(self) -> np.ndarray:
        """Of the scores as they were given."""
        with np.errstate(divide="ignore"):
            return np.log(self.sign * self.quality)

    @cached_property
    def running_sums(self) -> np.ndarray:
        return np.concatenate([[0.0], self.quality.cumsum()])

    def moving_means(self, duration_ms: float) -> np.ndarray:
        width = min(frames_in(duration_ms, self.fps), len(self.quality))
        return (self.running_sums[width:] - self.running_sums[:-width]) / width


def frames_in(duration_ms: float, fps: float) -> int:
    return max(1, round(duration_ms * fps / 1000))


def mean(trace: Trace) -> float:
    return trace.quality.mean()


def minimum(trace: Trace) -> float:
    return trace.quality.min()


def median(trace: Trace) -> float:
    return kth_percentile(trace, k=50)


def kth_percentile(trace: Trace, k: float) -> float:
    # As numpy.percentile, which would sort again for every k.
    position = k * (len(trace.quality) - 1) / 100
    below = trace.worst_first[math.floor(position)]
    above = trace.worst_first[math.ceil(position)]
    return below + (above - below) * (position % 1)


def percentile(trace: Trace, p: float) -> float:
    count = math.ceil(round(p * len(trace.quality) / 100, _ROUNDING_DIGITS))
    return trace.worst_first[: max(count, 1)].mean()


def harmonic_mean(trace: Trace) -> float:
    return minkowski(trace, p=-1)


def minkowski(trace: Trace, p: float) -> float:
    return _power_mean(trace, p, log_weights=0.0, total_weight=len(trace.quality))


def exp_weighted_minkowski(trace: Trace, p: float, tau_ms: float) -> float:
    count = len(trace.quality)
    tau_frames = frames_in(tau_ms, trace.fps)
    total_weight = math.expm1(-count / tau_frames) / math.expm1(-1 / tau_frames)  # of a geometric series
    return _power_mean(trace, p, np.arange(1 - count, 1) / tau_frames, total_weight)


def _power_mean(trace: Trace, p: float, log_weights: np.ndarray | float, total_weight: float) -> float:
    """In logarithms, so that neither a large exponent nor a faint weight leaves the range of a float."""
    terms = p * trace.logarithms + log_weights
    largest = terms.max()
    if math.isinf(largest):  # a zero under a negative exponent, or nothing but zeros
        return 0.0
    return trace.sign * math.exp((largest + math.log(np.exp(terms - largest).sum() / total_weight)) / p)


def last_frames_mean(trace: Trace, duration_ms: float) -> float:
    return trace.quality[-frames_in(duration_ms, trace.fps) :].mean()


def worst_window(trace: Trace, duration_ms: float) -> float:
    return trace.moving_means(duration_ms).min()


def cumulative_quality(trace: Trace) -> float:
    """The windows and weights are those of Tran and others, 2021."""
    short = trace.moving_means(duration_ms=50_000)
    long = trace.moving_means(duration_ms=60_000)
    return 0.280 * short[-1] + 0.426 * long.mean() + 0.280 * short.min() + 0.014 * short.max()


def hysteresis(trace: Trace, tau_ms: float, alpha: float) -> float:
    reach = min(frames_in(tau_ms, trace.fps), len(trace.quality))
    if reach not in trace.hysteresis_terms:
        trace.hysteresis_terms[reach] = _mean_current(trace.quality, reach), _mean_memory(trace.quality, reach)
    current, memory = trace.hysteresis_terms[reach]
    return alpha * current + (1 - alpha) * memory


def _mean_memory(quality: np.ndarray, reach: int) -> float:
    """Of the worst among the `reach` frames before each frame. Each pass doubles the span of a running minimum."""
    worst = np.concatenate([np.full(reach, quality[0]), quality[:-1]])
    span = 1
    while span < reach:
        step = min(span, reach - span)
        worst = np.minimum(worst[:-step], worst[step:])
        span += step
    return worst.mean()


def _mean_current(quality: np.ndarray, reach: int) -> float:
    """Of each frame and the `reach` after it, sorted worst first and weighted by half a Gaussian."""
    count = len(quality)
    width = reach + 1
    # The padding sorts last, where the shorter windows at the end have no weight.
    windows = sliding_window_view(np.concatenate([quality, np.full(reach, quality.max())]), width)
    full = count - reach  # windows that the end does not cut short
    step = max(_SORTED_AT_ONCE // width, 1)
    total = 0.0
    weights = _rank_weights(np.array([width]), width)[0]
    for start in range(0, full, step):
        total += (np.sort(windows[start : min(start + step, full)]) @ weights).sum()
    for start in range(full, count, step):
        lengths = count - np.arange(start, min(start + step, count))
        total += np.vdot(np.sort(windows[start : start + step]), _rank_weights(lengths, width))
    return total / count


def _rank_weights(lengths: np.ndarray, width: int) -> np.ndarray:
    ranks = np.arange(width)
    lengths = lengths[:, None]
    exponents = -0.5 * (ranks * _GAUSSIAN_SIGMAS / (2 * lengths - 1)) ** 2
    weights = np.exp(exponents, where=ranks < lengths, out=np.zeros_like(exponents))
    return weights / weights.sum(axis=1, keepdims=True)


def early_dominance(trace: Trace, segments: float) -> float:
    return _segments(trace, segments)[0].mean()


def late_dominance(trace: Trace, segments: float) -> float:
    return _segments(trace, segments)[-1].mean()


def increasing_weights(trace: Trace, segments: float) -> float:
    return _ramp(_segments(trace, segments))


def decreasing_weights(trace: Trace, segments: float) -> float:
    return _ramp(_segments(trace, segments)[::-1])


def _segments(trace: Trace, count: float) -> list[np.ndarray]:
    return np.array_split(trace.quality, min(int(count), len(trace.quality)))


def _ramp(segments: list[np.ndarray]) -> float:
    total = sum(weight * segment.sum() / len(segment) for weight, segment in enumerate(segments, start=1))
    return total / math.comb(len(segments) + 1, 2)
