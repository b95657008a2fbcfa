"""Trying each conversion on a few frames of a combed video, to see which its partner's pixels match."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from deepvque.errors import InputError
from deepvque.video.align.backlog import Window, read_until
from deepvque.video.align.fields.cadence import Guide
from deepvque.video.align.fields.deinterlacing import DEINTERLACERS, FIELD_MATCHER, RATE_FACTORS, Conversion, convert
from deepvque.video.align.fields.hints import suggested_kind
from deepvque.video.align.matched_inputs import MatchedInputs
from deepvque.video.convert.normalise import Normaliser
from deepvque.video.frame import Frame
from deepvque.video.geometry import Shape, scale_plane
from deepvque.video.options import Settings
from deepvque.video.read.inputs import Input, fill_previews
from deepvque.video.report import Notes

_RUN_FRAMES = 10  # two cycles of a telecine
_THUMBNAIL_SIZE = 64, 48
# Kinds are told apart at a size that hard compression keeps, and where combs are the double image that blur leaves too.
_COARSE_SIZE = 96, 72
# Filters are told apart on a few frames, at every line: they differ down the picture more than across it.
_FINE_WIDTH, _FINE_FRAMES = 480, 6
_TIED = 1.2  # times the nearest frame's difference
_NEARLY_AS_GOOD = 0.25  # of what the best conversion removes
_CLEARLY_MOVED = 0.5  # of the difference that is left without moving the picture
_COMMON_FILTERS = "bwdif", "yadif"
_CLEAR_TRACES = 0.8  # of the difference from the stored frames; blur and scaling leave 0.88 or more
_FAINT_COMBS = 0.01  # so that runs without any still differ by their matches
_GUIDE_REACHES = 6  # thumbnails are kept for the reach on either side, and for what alignment reads ahead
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


def run_trial(combed: Window, partner: Window, settings: Settings, *, only: str | None) -> "Trial":
    """`only` is the one kind of conversion to try, if not all."""
    if not partner.entries:
        raise InputError(f"{partner.backlog.source.name} has ended")
    trial = Trial(combed, partner, settings, only)
    if settings.shift is not None or not trial.is_moved:
        return trial
    # In a pan, the other field or a blend of both looks like a moved picture.
    with suppress(InputError):
        unmoved = Trial(combed, partner, replace(settings, shift=(0, 0)), only)
        if _CLEARLY_MOVED * unmoved.least_residual <= trial.least_residual:
            return unmoved
    return trial


class Trial:
    def __init__(self, combed: Window, partner: Window, settings: Settings, only: str | None) -> None:
        self._top_first = combed.mean_combs >= 0
        self._suggested = only or suggested_kind(combed.backlog.source, partner.backlog.source)
        self._is_forced = bool(only)
        progressive = convert(combed.frames(), Conversion.usual("single", self._top_first), 0)
        try:
            normalisers = _normalisers(combed, progressive, partner, settings)
        except InputError:  # the stored frames may still be accepted, and then must not be scored untried
            normalisers = _normalisers(combed, combed.frames(), partner, settings)
        self.is_moved = any(normaliser.is_moved for normaliser in normalisers)
        self._own, self._partner = map(_Viewer, normalisers)
        distances = _distances(self._partner.views(partner.frames()), self._own.views(combed.frames()))
        self._matches = _Matches(distances)
        run = self._matches.best_run(np.array([abs(entry.reading.combs) for entry in combed.entries]))
        self._run = combed._replace(entries=combed.entries[run.start : run.stop])
        self._counterparts = partner._replace(entries=[partner.entries[index] for index in self._matches.showing(run)])
        own, other = (Shape.upright(window.backlog.source.format) for window in (combed, partner))
        self._fine_size = min(own.width, other.width, _FINE_WIDTH), min(own.height, other.height)
        self._fits: dict[Conversion, _Fit] = {}
        self.least_residual = math.inf
        if self._counterparts.entries:
            self._compare((min(own.width // 4, _COARSE_SIZE[0]), min(own.height // 4, _COARSE_SIZE[1])))

    def _compare(self, size: tuple[int, int]) -> None:
        kinds = [self._suggested] if self._suggested and self._is_forced else list(RATE_FACTORS)
        rivals = [Conversion.usual(kind, self._top_first) for kind in kinds]
        if "single" in kinds:  # either field may be kept; at double rate the wrong order is a fault, which must show
            rivals.append(Conversion.usual("single", not self._top_first))
        targets, stored = (
            self._partner.views(self._counterparts.frames(), size),
            self._own.views(self._run.frames(), size),
        )
        for rival in rivals:
            self._fits[rival] = _fit(targets, stored, self._own.views(self._converted(rival), size))
        fits = [_fit(targets, stored, stored), *self._fits.values()]
        self.least_residual = min(fit.residual for fit in fits) / len(targets)

    @property
    def is_in_step(self) -> bool:
        """Whether the two windows show the same stretch at all."""
        return self._matches.mutual_share >= _IN_STEP_SHARE

    def best_kind(self) -> Conversion | None:
        """The conversion that matches clearly better than the stored frames, if one does.

        Of those that match about as well, it is the kind that the rates suggest, else the one with the fewest frames.
        """
        clear = {
            rival: fit
            for rival, fit in self._fits.items()
            if fit.clears(_BAR_IF_RATES_AGREE if rival.kind == self._suggested else _BAR_OTHERWISE)
        }
        if not clear:
            return None
        best = min(clear.values(), key=lambda fit: fit.residual)
        allowed = best.residual + _NEARLY_AS_GOOD * (best.before - best.after)
        good = [rival for rival, fit in clear.items() if fit.residual <= allowed]
        chosen = min(good, key=lambda rival: (rival.kind != self._suggested, rival.rate_factor, clear[rival].residual))
        return chosen if chosen.kind == self._suggested else self._at_partners_rate(chosen)

    def best_filter(self, conversion: Conversion) -> Conversion:
        if conversion.method == FIELD_MATCHER:
            return conversion
        targets = self._fine_targets()
        rivals = [replace(conversion, method=method) for method in DEINTERLACERS]
        if conversion.kind == "single":
            rivals.append(Conversion("single", self._top_first, FIELD_MATCHER))
        best = min(rivals, key=lambda rival: self._unexplained(self._converted(rival), targets))
        return best if self._is_forced else self._at_partners_rate(best)

    def best_by_detail(self) -> Conversion | None:
        """Without combs, only the traces that a filter leaves in fine detail can show that it ran."""
        kind = "double" if self._suggested == "double" else "single"
        targets = self._fine_targets()
        rivals = [Conversion(kind, top_first, method) for top_first in (True, False) for method in _COMMON_FILTERS]
        residuals = {rival: self._unexplained(self._converted(rival), targets) for rival in rivals}
        best = min(rivals, key=residuals.__getitem__)
        return best if residuals[best] < _CLEAR_TRACES * self._unexplained(self._run.frames(), targets) else None

    def prefers_stored(self, conversion: Conversion) -> bool:
        targets = self._fine_targets()
        return self._unexplained(self._run.frames(), targets) < self._unexplained(self._converted(conversion), targets)

    def guide(self, reach_seconds: float) -> Guide:
        """From now on, keep thumbnails of the partner's latest frames."""
        own, partner = self._run.backlog, self._counterparts.backlog
        views: deque[np.ndarray] = deque(maxlen=math.ceil(_GUIDE_REACHES * reach_seconds * partner.fps))
        partner.observe = partial(self._partner.append_view, views)
        for frame in partner.window().frames():
            partner.observe(frame)

        def partner_views() -> list[np.ndarray]:
            read_until((own, partner), (own.count - len(own.waiting)) / own.fps + reach_seconds)
            return list(views)

        return Guide(self._own.view, partner_views)

    def _at_partners_rate(self, conversion: Conversion) -> Conversion:
        """Matched fields look the same whether or not the repeats are dropped, so the partner's frames are counted."""
        ratio = self._matches.rate_ratio
        if conversion.method != FIELD_MATCHER or ratio is None:
            return conversion
        return replace(conversion, kind=min(("telecine", "single"), key=lambda kind: abs(RATE_FACTORS[kind] - ratio)))

    def _fine_targets(self) -> np.ndarray:
        return self._partner.views(islice(self._counterparts.frames(), _FINE_FRAMES), self._fine_size)

    def _unexplained(self, frames: Iterable[Frame], targets: np.ndarray) -> float:
        nearest = [(math.inf, target) for target in targets]
        for frame in frames:
            view = self._own.view(frame, self._fine_size)
            for index, target in enumerate(targets):
                if (distance := _energy(view - target)) < nearest[index][0]:
                    nearest[index] = distance, view
        shape = self._fine_size[::-1]
        return sum(
            _beyond_blur(target, view.reshape(shape)) for target, (_, view) in zip(targets, nearest, strict=True)
        )

    def _converted(self, conversion: Conversion) -> Iterator[Frame]:
        return convert(self._run.frames(), conversion, 0)


class _Viewer:
    """Brings one input's frames to the area and the colours that the two share."""

    def __init__(self, normalise: Normaliser) -> None:
        self._normalise = normalise

    def view(self, frame: Frame, size: tuple[int, int] = _THUMBNAIL_SIZE) -> np.ndarray:
        """Its luma at this size, less the mean, as one row."""
        levels = scale_plane(self._normalise(frame).y, *size).levels().ravel()
        return levels - levels.mean()

    def views(self, frames: Iterable[Frame], size: tuple[int, int] = _THUMBNAIL_SIZE) -> np.ndarray:
        return np.array([self.view(frame, size) for frame in frames])

    def append_view(self, views: deque[np.ndarray], frame: Frame) -> None:
        with suppress(InputError):  # a frame that cannot be compared is refused in its turn
            views.append(self.view(frame))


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
        return max(runs, key=lambda run: np.sqrt(combs[run[1:-1]] + _FAINT_COMBS).sum() * self._is_mutual[run].sum())

    def showing(self, run: range) -> list[int]:
        """The partner's frames that show this run."""
        return [
            index
            for index, shown in enumerate(self._nearest_combed)
            if shown in (run[1:-1] or run) and abs(index - self._nearest_partner[shown]) <= 1
        ]


def _normalisers(combed: Window, frames: Iterator[Frame], partner: Window, settings: Settings) -> list[Normaliser]:
    """What will bring the two to the same area and colours, the combed one's first."""
    inputs: list[Input] = [
        combed.backlog.source.with_frames(frames),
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


def _beyond_blur(target: np.ndarray, view: np.ndarray) -> float:
    """The squared difference that no blurring of the view explains. Else the softest filter would win a soft encode."""
    ripples = [
        np.roll(view, step, axis) + np.roll(view, -step, axis) - 2 * view for step, axis in ((1, 0), (2, 0), (1, 1))
    ]
    changes = np.reshape([*ripples, view], (4, -1))
    difference = target - view.ravel()
    # Unlike a matrix product, einsum sums in the same order on any number of threads.
    weights = np.linalg.lstsq(np.einsum("ik,jk->ij", changes, changes), np.einsum("ik,k->i", changes, difference))[0]
    return _energy(difference - np.einsum("i,ik->k", weights, changes))


def _fit(targets: np.ndarray, stored: np.ndarray, converted: np.ndarray) -> _Fit:
    """Each of the partner's frames meets its nearest converted one, and any repeat of that."""
    distances = _distances(targets, converted)
    least = distances.min(axis=1, keepdims=True)
    rows, columns = np.nonzero(distances <= _TIED * least)
    originals = stored[columns * len(stored) // len(converted)]
    before, step = _energy(targets[rows] - originals), _energy(converted[columns] - originals)
    return _Fit(before, float(distances[rows, columns].sum()), step, float(least.sum()))
