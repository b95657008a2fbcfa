"""Fitted SVRs as plain numbers, and the scale of their scores.

Their inputs are rows of 1 - MS-SSIM followed by the feature distance of each tap: zero for identical videos,
and larger for more distortion.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

_Positive = Annotated[float, Meta(gt=0)]

# The lowest score of each band, and its words.
_BANDS = (
    (90, "excellent: hard to tell from the source"),
    (80, "good: visible differences, not annoying"),
    (66, "fair: slightly annoying"),
    (50, "poor: annoying"),
    (0, "bad: very annoying"),
)


class MonotoneRegressor(Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", tag="monotone"):
    """A linear SVR on powers of the inputs, then a logistic link.

    No weight is negative, so more distortion never scores better, and no distortion scores exactly `best`.
    """

    powers: tuple[_Positive, ...]
    weights: tuple[Annotated[float, Meta(ge=0)], ...]
    steepness: _Positive
    best: float
    worst: float

    def __post_init__(self) -> None:
        if len(self.powers) != len(self.weights):
            raise ValueError("there must be a power for each weight")

    @property
    def input_count(self) -> int:
        return len(self.weights)

    def damage(self, inputs: np.ndarray) -> np.ndarray:
        """0 for identical videos, and 1 halfway down the scale."""
        return (inputs**self.powers * self.weights).sum(axis=-1)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        odds = self.damage(inputs) ** self.steepness
        return self.best + (self.worst - self.best) * odds / (1 + odds)


class RbfRegressor(Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind", tag="rbf"):
    """An SVR with a Gaussian kernel, for experiments: far from its data it returns to `intercept`."""

    powers: tuple[_Positive, ...]
    widths: tuple[_Positive, ...]  # of the kernel, along each input after its power
    support_vectors: tuple[tuple[float, ...], ...]  # in units of `widths`
    coefficients: tuple[float, ...]
    intercept: float

    def __post_init__(self) -> None:
        sizes = {len(self.powers), len(self.widths), *map(len, self.support_vectors)}
        if len(sizes) > 1 or len(self.coefficients) != len(self.support_vectors):
            raise ValueError("the sizes of the regressor's lists disagree")

    @property
    def input_count(self) -> int:
        return len(self.powers)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        points = inputs**self.powers / self.widths
        scores = np.full(points.shape[:-1], self.intercept)
        for vector, coefficient in zip(self.support_vectors, self.coefficients, strict=True):
            scores += coefficient * np.exp(-((points - vector) ** 2).sum(axis=-1))
        return scores


Regressor = MonotoneRegressor | RbfRegressor


class Scale(Struct, frozen=True):
    name: str
    higher_is_better: bool

    def meaning(self, score: float) -> str:
        if self == QUALITY_SCALE:
            return "of 100, " + next(words for floor, words in _BANDS if max(score, 0) >= floor)
        return f"predicted {self.name}; {'higher' if self.higher_is_better else 'lower'} is better"


QUALITY_SCALE = Scale("0-100", higher_is_better=True)
