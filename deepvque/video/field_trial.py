"""Trying each conversion on a few frames of a combed video, to see which its partner's pixels match."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deepvque.video.backlog import Window
from deepvque.video.deinterlacing import DEINTERLACERS, FIELD_MATCHER, RATE_FACTORS, Conversion, convert
from deepvque.video.frame import Frame
from deepvque.video.geometry import Shape, scale_plane
from deepvque.video.inputs import Input, fill_previews
from deepvque.video.normalise import MatchedInputs, Normaliser
from deepvque.video.options import Settings
from deepvque.video.report import Notes

_RUN_FRAMES = 10  # two cycles of a telecine
_THUMBNAIL_SIZE = 64, 48
# Kinds are told apart at a size that hard compression keeps, and where combs are the double image that blur leaves too.
_COARSE_SIZE = 96, 72
_FINE_WIDTH = 960  # at most, for telling filters apart: they differ down the picture, not across it
_TIED = 1.2  # times the nearest frame's difference
_NEARLY_AS_GOOD = 0.25  # of what the best conversion removes
_IN_STEP_SHARE = 0.4  # of the frames must be each other's nearest


class _Bar(NamedTuple):
    gain: float
    progress: float


# Progress is near 0 for a partner that is blurred, blended or still interlaced, and near 1 for one that was converted.
# Hard compression draws it to a half. Far beyond 1, the partner shows another moment.
_BAR_IF_RATES_AGREE, _BAR_OTHERWISE = _Bar(0.01, 0.55), _Bar(0.1, 0.7)
_MOST_PROGRESS = 1.5


class _Fit(NamedTuple):
    """Squared differences from the partner: of the stored frames and the converted ones, and between those two."""

    before: float
    after: float
    step: float
    residual: float  # with each of the partner's frames counted once, so that conversions can be ranked

    def clears(self, bar: _Bar) -> bool:
        removed = self.before - self.after
        if removed <= bar.gain * self.before:
            return False
        progress = (1 + removed / self.step) / 2  # of the partner, on the way from stored to converted
        return bar.progress < progress < _MOST_PROGRESS


class Trial:
    def __init__(self, combed: Window, partner: Window, settings: Settings) -> None:
        self._top_first = top_first = combed.mean_combs >= 0
        self.own, self.partner = (Viewer(one) for one in _normalisers(combed, partner, top_first, settings))
        distances = _distances(self.partner.views(partner.frames()), self.own.views(combed.frames()))
        self._matches = _Matches(distances)
        run = self._matches.best_run(np.array([abs(entry.reading.combs) for entry in combed.entries]))
        self._run = [combed.backlog.frame(combed.entries[index]) for index in run]
        self._counterparts = [partner.backlog.frame(partner.entries[index]) for index in self._matches.showing(run)]
        own, other = (Shape.upright(window.backlog.source.format) for window in (combed, partner))
        self._fine_size = min(own.width, other.width, _FINE_WIDTH), min(own.height, other.height)
        self._coarse_size = min(own.width // 4, _COARSE_SIZE[0]), min(own.height // 4, _COARSE_SIZE[1])

    @property
    def is_in_step(self) -> bool:
        """Whether the two windows show the same stretch at all."""
        return self._matches.mutual_share >= _IN_STEP_SHARE

    def best_kind(self, suggested: str | None, *, is_forced: bool) -> Conversion | None:
        """The conversion that matches clearly better than the stored frames, if one does.

        Of those that match about as well, it is the kind that the rates suggest, else the one with the fewest frames.
        """
        if not self._counterparts:
            return None
        kinds = [suggested] if suggested and is_forced else sorted(RATE_FACTORS, key=lambda kind: kind != suggested)
        rivals = [Conversion.usual(kind, self._top_first) for kind in kinds]
        if "single" in kinds:  # either field may be kept; at double rate the wrong order is a fault, which must show
            rivals.append(Conversion.usual("single", not self._top_first))
        targets = self.partner.views(self._counterparts, self._coarse_size)
        stored = self.own.views(self._run, self._coarse_size)
        fits = {rival: _fit(targets, stored, self._converted(rival, self._coarse_size)) for rival in rivals}
        clear = [
            one for one in fits if fits[one].clears(_BAR_IF_RATES_AGREE if one.kind == suggested else _BAR_OTHERWISE)
        ]
        if not clear:
            return None
        best = min((fits[rival] for rival in clear), key=lambda fit: fit.residual)
        good = [
            one for one in clear if fits[one].residual - best.residual <= _NEARLY_AS_GOOD * (best.before - best.after)
        ]
        kind = min((rival.kind for rival in good), key=kinds.index)
        chosen = min((rival for rival in good if rival.kind == kind), key=lambda rival: fits[rival].residual)
        return chosen if kind == suggested else self._at_partners_rate(chosen)

    def best_filter(self, conversion: Conversion, *, is_forced: bool) -> Conversion:
        if conversion.method == FIELD_MATCHER:
            return conversion
        targets = self.partner.views(self._counterparts, self._fine_size)
        rivals = [replace(conversion, method=method) for method in DEINTERLACERS]
        if conversion.kind == "single":
            rivals.append(Conversion("single", self._top_first, FIELD_MATCHER))
        residuals = [
            _unexplained(targets, self._converted(rival, self._fine_size), self._fine_size) for rival in rivals
        ]
        best = rivals[int(np.argmin(residuals))]
        return best if is_forced else self._at_partners_rate(best)

    def _at_partners_rate(self, conversion: Conversion) -> Conversion:
        """Matched fields look the same whether or not the repeats are dropped, so the partner's frames are counted."""
        ratio = self._matches.rate_ratio
        if conversion.method != FIELD_MATCHER or ratio is None:
            return conversion
        return replace(conversion, kind=min(("telecine", "single"), key=lambda kind: abs(RATE_FACTORS[kind] - ratio)))

    def _converted(self, conversion: Conversion, size: tuple[int, int]) -> np.ndarray:
        return self.own.views(convert(self._run, conversion, 0), size)


class Viewer:
    """Brings one input's frames to the area and the colours that the two share."""

    def __init__(self, normalise: Normaliser) -> None:
        self._normalise = normalise

    def view(self, frame: Frame, size: tuple[int, int] = _THUMBNAIL_SIZE) -> np.ndarray:
        """Its luma at this size, less the mean, as one row."""
        levels = scale_plane(self._normalise(frame).y, *size).levels().ravel()
        return levels - levels.mean()

    def views(self, frames: Iterable[Frame], size: tuple[int, int] = _THUMBNAIL_SIZE) -> np.ndarray:
        return np.array([self.view(frame, size) for frame in frames])


class _Matches:
    """Which frames of the two windows look most alike, whatever their rates and offset."""

    def __init__(self, distances: np.ndarray) -> None:
        self._nearest_combed, self._nearest_partner = distances.argmin(axis=1), distances.argmin(axis=0)
        self._is_mutual = self._nearest_combed[self._nearest_partner] == np.arange(distances.shape[1])
        self.mutual_share = self._is_mutual.sum() / min(distances.shape)

    @property
    def rate_ratio(self) -> float | None:
        """The partner's frames for each combed one: the median between matches that lie far apart."""
        combed = np.flatnonzero(self._is_mutual)
        partner, half = self._nearest_partner[combed], len(combed) // 2
        if not half:
            return None
        return float(np.median((partner[-half:] - partner[:half]) / (combed[-half:] - combed[:half])))

    def best_run(self, combs: np.ndarray) -> range:
        """The combed frames that have the most to tell. Its ends are not compared, as the filters need neighbours."""
        runs = [range(len(combs))[start : start + _RUN_FRAMES] for start in range(max(len(combs) - _RUN_FRAMES, 0) + 1)]
        return max(runs, key=lambda run: np.sqrt(combs[run[1:-1]]).sum() * self._is_mutual[run].sum())

    def showing(self, run: range) -> list[int]:
        """The partner's frames that show this run."""
        return [
            index
            for index, shown in enumerate(self._nearest_combed)
            if shown in run[1:-1] and abs(index - self._nearest_partner[shown]) <= 1
        ]


def _normalisers(combed: Window, partner: Window, top_first: bool, settings: Settings) -> list[Normaliser]:
    """What will bring the two to the same area and colours, the combed one's first."""
    progressive = convert(combed.frames(), Conversion.usual("single", top_first), 0)
    inputs: list[Input] = [
        combed.backlog.source.with_frames(progressive),
        partner.backlog.source.with_frames(partner.frames()),
    ]
    fill_previews(*inputs)
    order = 1 if inputs[0].settings.role == "reference" else -1
    reference, distorted = inputs[::order]
    matched = MatchedInputs(reference, distorted, settings, Notes())
    for source in inputs:
        source.begin(iter(()))  # a normaliser may outlive the trial, and need not hold frames
    return list(matched.normalisers[::order])


def _distances(targets: np.ndarray, views: np.ndarray) -> np.ndarray:
    return np.array([[_energy(view - target) for view in views] for target in targets])


def _energy(difference: np.ndarray) -> float:
    return float(np.square(difference).sum())


def _unexplained(targets: np.ndarray, views: np.ndarray, size: tuple[int, int]) -> float:
    """What is left of the difference once the views may be blurred, or a soft filter would win every soft encode."""
    total = 0.0
    for target, nearest in zip(targets, _distances(targets, views).argmin(axis=1), strict=True):
        view = views[nearest].reshape(size[::-1])
        down, across = (np.roll(view, 1, axis) + np.roll(view, -1, axis) - 2 * view for axis in (0, 1))
        further_down = np.roll(view, 2, 0) + np.roll(view, -2, 0) - 2 * view
        blurs = np.array([down, further_down, across, view]).reshape(4, -1)
        difference = target - view.ravel()
        weights = np.linalg.lstsq(np.einsum("ik,jk->ij", blurs, blurs), np.einsum("ik,k->i", blurs, difference))[0]
        total += _energy(difference - np.einsum("i,ik->k", weights, blurs))
    return total


def _fit(targets: np.ndarray, stored: np.ndarray, converted: np.ndarray) -> _Fit:
    """Each of the partner's frames meets its nearest converted one, and any repeat of that."""
    distances = _distances(targets, converted)
    least = distances.min(axis=1, keepdims=True)
    rows, columns = np.nonzero(distances <= _TIED * least)
    originals = stored[columns * len(stored) // len(converted)]
    before, step = _energy(targets[rows] - originals), _energy(converted[columns] - originals)
    return _Fit(before, float(distances[rows, columns].sum()), step, float(least.sum()))
