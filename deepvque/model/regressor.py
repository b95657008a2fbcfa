"""Fitted SVRs as plain numbers, and the scale of their scores.

Their inputs are rows of 1 - MS-SSIM followed by the feature distance of each tap: zero for identical videos,
and larger for more distortion.
"""

import math
from itertools import pairwise
from typing import Annotated, Literal, get_args

import numpy as np
from msgspec import Meta, Struct

_Positive = Annotated[float, Meta(gt=0)]


class MonotoneRegressor(
    Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, tag_field="kind", tag="monotone"
):
    """A linear SVR on powers of the inputs, then a logistic link.

    No weight is negative, so more distortion never scores better, and no distortion scores exactly `best`.
    """

    powers: tuple[_Positive, ...]
    weights: tuple[Annotated[float, Meta(ge=0)], ...]
    steepness: _Positive
    best: float
    worst: float
    # Points (the link's share, the score's share) of the way from `best` to `worst`, joined by straight lines.
    bends: tuple[tuple[float, float], ...] = ()

    def __post_init__(self) -> None:
        if (np.diff(self._curve()) <= 0).any():
            raise ValueError("the bends must rise, between 0 and 1")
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
        if self.bends:
            return self.best + (self.worst - self.best) * np.interp(odds / (1 + odds), *self._curve())
        return self.best + (self.worst - self.best) * odds / (1 + odds)

    def damage_at(self, score: float) -> float:
        """For a score between `best` and `worst`."""
        share = np.interp((self.best - score) / (self.best - self.worst), *self._curve()[::-1])
        return float((share / (1 - share)) ** (1 / self.steepness))

    def _curve(self) -> np.ndarray:
        return np.transpose([(0, 0), *self.bends, (1, 1)])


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


Grade = Literal["excellent", "good", "fair", "poor", "bad"]  # the five words that viewers rate with, in ITU-T P.910


class Band(Struct, frozen=True, forbid_unknown_fields=True):
    """A stretch of a scale, up to the next band, and what viewers say of it."""

    lowest: float
    grade: Grade
    words: str


class Scale(Struct, frozen=True, omit_defaults=True):
    name: str
    higher_is_better: bool
    bands: tuple[Band, ...] = ()  # of a scale that ends at 100, the best first

    def __post_init__(self) -> None:
        is_falling = all(better.lowest > worse.lowest for better, worse in pairwise(self.bands))
        if self.bands and not (self.higher_is_better and is_falling):
            raise ValueError("a scale's bands must go from its highest scores, which are the best, to its lowest")

    @property
    def all_bands(self) -> tuple[Band, ...]:
        """Stored or implied. A scale without words, such as a viewing test's own, has none."""
        return _QUALITY_BANDS if self == QUALITY_SCALE else self.bands

    def floor(self, grade: Grade) -> float:
        """The lowest score that gets this grade or a better one. Infinite if none does."""
        grades = get_args(Grade)
        as_good = grades[: grades.index(grade) + 1]
        return min((band.lowest for band in self.all_bands if band.grade in as_good), default=math.inf)

    def band(self, score: float) -> Band | None:
        bands = self.all_bands
        if not bands:
            return None
        return next((band for band in bands if score >= band.lowest), bands[-1])

    def meaning(self, score: float, exception: str | None = None) -> str:
        """An `exception` takes the place of the band's words, which it would make untrue."""
        band = self.band(score)
        if band and exception:
            return f"of 100, {band.grade}, except for {exception}"
        if band:
            return f"of 100, {band.grade}: {band.words}"
        return f"predicted {self.name}; {'higher' if self.higher_is_better else 'lower'} is better"


# That of the LIVE pictures' viewers. Its models are stored without its bands.
QUALITY_SCALE = Scale("0-100", higher_is_better=True)
_QUALITY_BANDS = (
    Band(90, "excellent", "hard to tell from the source"),
    Band(80, "good", "visible differences, not annoying"),
    Band(66, "fair", "slightly annoying"),
    Band(50, "poor", "annoying"),
    Band(0, "bad", "very annoying"),
)
