"""From the regressor's inputs for each pair to one score of the pictures."""

import math

import numpy as np

from deepvque.errors import InputError, ModelError
from deepvque.model import Model, Regressor
from deepvque.scoring.pooling import Setting, parse_rule, pool_each

STEPS_A_MOMENT = 8  # a moment begins this often within the one before, so it hardly matters where damage falls
_MOST_MOMENTS = 30_000  # end to end: four hours of half seconds. A longer video has longer ones, and no more of them


def rule_of(model: Model) -> Setting | None:
    """The rule by which a model pools its moments, if it has one."""
    pooling = model.description.pooling
    try:
        return parse_rule(pooling.rule) if pooling else None
    except InputError as error:
        raise ModelError(f"the model {model.description.name} cannot pool its scores: {error}") from error


def pooled_moments(model: Model, regressor: Regressor, inputs: np.ndarray, seconds: np.ndarray) -> float:
    """For a model with a pooling rule. `seconds` has each row's time on screen."""
    pooling, rule = model.description.pooling, rule_of(model)
    assert pooling
    assert rule
    total_seconds = float(seconds.sum())
    moment_seconds = max(pooling.moment_seconds, total_seconds / _MOST_MOMENTS)
    if total_seconds <= moment_seconds:
        return float(regressor.predict(model.average(inputs, seconds)))
    steps = math.ceil(STEPS_A_MOMENT * total_seconds / moment_seconds)
    centres = (np.arange(steps) + 0.5) * total_seconds / steps
    starts = np.clip(centres - moment_seconds / 2, 0, total_seconds - moment_seconds)
    norms = model.time_norms
    averages = _window_means(inputs**norms, seconds, starts, moment_seconds) ** (1 / norms)
    best = float(regressor.predict(np.zeros(inputs.shape[1])))
    worse = -1 if model.description.scale.higher_is_better else 1
    losses = (worse * (regressor.predict(averages) - best)).clip(0)
    return best + worse * float(pool_each(losses, [rule], fps=steps / total_seconds, lower_is_better=True)[0])


def _window_means(rows: np.ndarray, seconds: np.ndarray, starts: np.ndarray, window_seconds: float) -> np.ndarray:
    """A row that a window's edge cuts counts for the part inside."""
    edges = np.concatenate([[0], seconds.cumsum()])
    means = []
    for column in rows.T:
        sums = np.concatenate([[0], (column * seconds).cumsum()])
        means.append(np.interp(starts + window_seconds, edges, sums) - np.interp(starts, edges, sums))
    return np.column_stack(means).clip(0) / window_seconds
