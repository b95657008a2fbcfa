"""Trying each conversion on a few frames of a combed video, to see which its partner's pixels match."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from deepvque.errors import InputError
from deepvque.video.align.fields.progressive import DEINTERLACERS, FIELD_MATCHER, Conversion, PartnerGuide, convert
from deepvque.video.align.fields.signs import RATE_FACTORS, FrameWindow, suggested_kind
from deepvque.video.align.lookahead import read_until
from deepvque.video.align.matched_inputs import MatchedInputs
from deepvque.video.convert.normalise import Normaliser
from deepvque.video.frame import Frame
from deepvque.video.geometry import Shape, scale_plane
from deepvque.video.options import Settings
from deepvque.video.read.inputs import fill_previews
from deepvque.video.report import Notes

_RUN_FRAMES = 10  # two cycles of a telecine
_THUMBNAIL_SIZE = 64, 48  # enough to tell which frames show the same moment
# Kinds are told apart at a size that hard compression keeps, and where combs are the double image that blur leaves too.
_COARSE_SIZE = 96, 72
_LEAST_REDUCTION = 4  # of a small picture, so that its combs blend too
# Filters are told apart on a few frames, at every line: they differ down the picture more than across it.
_FINE_WIDTH = 480
_FINE_FRAMES = 6
_TIED_RATIO = 1.2  # times the nearest frame's difference: a repeat of it, with other noise
_NEARLY_AS_GOOD = 0.25  # of what the best conversion removes; within this the plainer kind wins
_CLEARLY_MOVED = 0.5  # of the difference that is left without moving the picture
_COMMON_FILTERS = "bwdif", "yadif"  # those that pipelines run on a flag alone
_CLEAR_TRACES = 0.8  # of the difference from the stored frames; blur and scaling leave 0.88 or more
_FAINT_COMBS = 0.01  # so that runs without any still differ by their matches
_GUIDE_REACHES = 6  # thumbnails are kept for the reach on either side, and for what alignment reads ahead
_IN_STEP_SHARE = 0.4  # of the frames must be each other's nearest; in unrelated footage a few are


class _Demand(NamedTuple):
    """What a conversion must achieve to be used."""

    removed_share: float  # of the stored frames' difference from the partner
    progress: float  # of the partner, on the way from the stored frames to the converted ones


# Progress is near 0 for a partner that is blurred, blended or still interlaced, and near 1 for one that was converted.
# Hard compression draws it to a half. Far beyond 1, the partner shows another moment.
_DEMAND_IF_RATES_AGREE = _Demand(removed_share=0.01, progress=0.55)
_DEMAND_OTHERWISE = _Demand(removed_share=0.1, progress=0.7)
_MOST_PROGRESS = 1.5


class _Differences(NamedTuple):
    """Squared differences from the partner: of the stored frames and the converted ones, and between those two."""

    before: float
    after: float
    step: float
    residual: float  # with each of the partner's frames counted once, so that conversions can be ranked

    def meets(self, demand: _Demand) -> bool:
        removed = self.before - self.after
        if removed <= demand.removed_share * self.before:
            return False
        progress = (1 + removed / self.step) / 2
        return demand.progress < progress < _MOST_PROGRESS


def run_trial(combed: FrameWindow, partner: FrameWindow, settings: Settings, only: str | None) -> "Trial | None":
    """`only` is the one kind of conversion to try, if not all. None if the frames cannot be compared."""
    if not partner.numbers:
        return None
    try:
        trial = Trial(combed, partner, settings, only)
    except InputError:  # they are refused in their turn
        return None
    if settings.shift is not None or not trial.is_moved:
        return trial
    # In a pan, the other field or a blend of both looks like a moved picture.
    with suppress(InputError):
        unmoved = Trial(combed, partner, settings._replace(shift=(0, 0)), only)
        if _CLEARLY_MOVED * unmoved.least_residual <= trial.least_residual:
            return unmoved
    return trial


class Trial:
    """A short run of the combed frames, converted each way, against the partner's frames that show it."""

    def __init__(self, combed: FrameWindow, partner: FrameWindow, settings: Settings, only: str | None) -> None:
        self._top_first = combed.mean_combs >= 0
        self._only = only
        self._suggested = only or suggested_kind(combed.video.source, partner.video.source)

        progressive = convert(combed.frames(), Conversion.usual("single", self._top_first))
        try:
            normalisers = _normalisers(combed, progressive, partner, settings)
        except InputError:  # the stored frames may still be accepted, and then must not be scored untried
            normalisers = _normalisers(combed, combed.frames(), partner, settings)
        self.is_moved = any(normaliser.is_moved for normaliser in normalisers)
        self._own, self._partner = map(_Thumbnailer, normalisers)

        distances = _distances(self._partner.views(partner.frames()), self._own.views(combed.frames()))
        self._likenesses = _Likenesses(distances)
        run = self._likenesses.best_run(np.abs(combed.combs))
        self._run = combed.part(run)
        self._counterparts = partner.part(self._likenesses.showing(run))

        own, other = (Shape.upright(window.video.source.format) for window in (combed, partner))
        self._fine_size = min(own.width, other.width, _FINE_WIDTH), min(own.height, other.height)
        self._outcomes: dict[Conversion, _Differences] = {}
        self.least_residual = math.inf
        if self._counterparts.numbers:
            self._compare_kinds(own)

    def _compare_kinds(self, shape: Shape) -> None:
        width = min(shape.width // _LEAST_REDUCTION, _COARSE_SIZE[0])
        height = min(shape.height // _LEAST_REDUCTION, _COARSE_SIZE[1])
        kinds = [self._only] if self._only else list(RATE_FACTORS)
        rivals = [Conversion.usual(kind, self._top_first) for kind in kinds]
        if "single" in kinds:  # either field may be kept; at double rate the wrong order is a fault, which must show
            rivals.append(Conversion.usual("single", not self._top_first))
        targets = self._partner.views(self._counterparts.frames(), (width, height))
        stored = self._own.views(self._run.frames(), (width, height))
        for rival in rivals:
            converted = self._own.views(self._converted(rival), (width, height))
            self._outcomes[rival] = _differences(targets, stored, converted)
        outcomes = [_differences(targets, stored, stored), *self._outcomes.values()]
        self.least_residual = min(outcome.residual for outcome in outcomes) / len(targets)

    @property
    def is_in_step(self) -> bool:
        """Whether the two windows show the same stretch at all."""
        return self._likenesses.mutual_share >= _IN_STEP_SHARE

    def best_kind(self) -> Conversion | None:
        """The conversion that matches clearly better than the stored frames, if one does.

        Of those that match about as well, it is the kind that the rates suggest, else the one with the fewest frames.
        """
        clear = {
            rival: outcome
            for rival, outcome in self._outcomes.items()
            if outcome.meets(_DEMAND_IF_RATES_AGREE if rival.kind == self._suggested else _DEMAND_OTHERWISE)
        }
        if not clear:
            return None
        best = min(clear.values(), key=lambda outcome: outcome.residual)
        allowed = best.residual + _NEARLY_AS_GOOD * (best.before - best.after)
        good = [rival for rival, outcome in clear.items() if outcome.residual <= allowed]
        chosen = min(good, key=lambda rival: (rival.kind != self._suggested, rival.rate_factor, clear[rival].residual))
        return chosen if chosen.kind == self._suggested else self._at_partners_rate(chosen)

    def best_filter(self, conversion: Conversion) -> Conversion:
        if conversion.method == FIELD_MATCHER:
            return conversion
        targets = self._fine_targets()
        rivals = [conversion._replace(method=method) for method in DEINTERLACERS]
        if conversion.kind == "single":
            rivals.append(Conversion("single", self._top_first, FIELD_MATCHER))
        best = min(rivals, key=lambda rival: self._unexplained(self._converted(rival), targets))
        return best if self._only else self._at_partners_rate(best)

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

    def guide(self, reach_seconds: float) -> PartnerGuide:
        """From now on, keep thumbnails of the partner's latest frames."""
        own, partner = self._run.video, self._counterparts.video
        views: deque[np.ndarray] = deque(maxlen=math.ceil(_GUIDE_REACHES * reach_seconds * partner.fps))
        partner.observe = partial(self._partner.append_view, views)
        for frame in partner.window().frames():
            partner.observe(frame)

        def partner_views() -> list[np.ndarray]:
            read_until(dict.fromkeys((own, partner), own.waiting.start / own.fps + reach_seconds))
            return list(views)

        return PartnerGuide(self._own.view, partner_views)

    def _at_partners_rate(self, conversion: Conversion) -> Conversion:
        """Matched fields look the same whether or not the repeats are dropped, so the partner's frames are counted."""
        ratio = self._likenesses.rate_ratio
        if conversion.method != FIELD_MATCHER or ratio is None:
            return conversion
        kind = min(("telecine", "single"), key=lambda kind: abs(RATE_FACTORS[kind] - ratio))
        return conversion._replace(kind=kind)

    def _fine_targets(self) -> np.ndarray:
        return self._partner.views(islice(self._counterparts.frames(), _FINE_FRAMES), self._fine_size)

    def _unexplained(self, frames: Iterable[Frame], targets: np.ndarray) -> float:
        """The squared difference of each target from its nearest frame, beyond what blur explains."""
        least = np.full(len(targets), math.inf)
        nearest = targets.copy()
        for frame in frames:
            view = self._own.view(frame, self._fine_size)
            distances = np.array([_energy(view - target) for target in targets])
            nearest[distances < least] = view
            least = np.minimum(least, distances)
        shape = self._fine_size[::-1]
        return sum(_beyond_blur(target, view.reshape(shape)) for target, view in zip(targets, nearest, strict=True))

    def _converted(self, conversion: Conversion) -> Iterator[Frame]:
        return convert(self._run.frames(), conversion)


class _Thumbnailer:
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


class _Likenesses:
    """Which frames of the two windows look most alike, whatever their rates and offset."""

    def __init__(self, distances: np.ndarray) -> None:
        self._nearest_combed = distances.argmin(axis=1)
        self._nearest_partner = distances.argmin(axis=0)
        self._is_mutual = self._nearest_combed[self._nearest_partner] == np.arange(distances.shape[1])
        self.mutual_share = self._is_mutual.sum() / min(distances.shape)

    @property
    def rate_ratio(self) -> float | None:
        """The partner's frames for each combed one: the median between matches that lie far apart."""
        combed = np.flatnonzero(self._is_mutual)
        partner = self._nearest_partner[combed]
        half = len(combed) // 2
        if not half:
            return None
        return float(np.median((partner[-half:] - partner[:half]) / (combed[-half:] - combed[:half])))

    def best_run(self, combs: np.ndarray) -> range:
        """The combed frames that have the most to tell. Its ends are not compared, as the filters need neighbours."""
        length = min(_RUN_FRAMES, len(combs))
        runs = [range(start, start + length) for start in range(len(combs) - length + 1)]
        return max(runs, key=lambda run: np.sqrt(combs[run[1:-1]] + _FAINT_COMBS).sum() * self._is_mutual[run].sum())

    def showing(self, run: range) -> list[int]:
        """The partner's frames that show this run."""
        return [
            index
            for index, shown in enumerate(self._nearest_combed)
            if shown in (run[1:-1] or run) and abs(index - self._nearest_partner[shown]) <= 1
        ]


def _normalisers(
    combed: FrameWindow, frames: Iterator[Frame], partner: FrameWindow, settings: Settings
) -> tuple[Normaliser, Normaliser]:
    """What will bring the two to the same area and colours, the combed one's first."""
    own = combed.video.source.with_frames(frames)
    other = partner.video.source.with_frames(partner.frames())
    fill_previews(own, other)
    if own.settings.role == "reference":
        ours, theirs = MatchedInputs(own, other, settings, Notes()).normalisers
    else:
        theirs, ours = MatchedInputs(other, own, settings, Notes()).normalisers
    # A normaliser may outlive the trial, and need not hold frames. A search in space gives it another source.
    for source in (own, other, ours.source, theirs.source):
        source.begin(iter(()))
    return ours, theirs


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


def _differences(targets: np.ndarray, stored: np.ndarray, converted: np.ndarray) -> _Differences:
    """Each of the partner's frames meets its nearest converted one, and any repeat of that."""
    distances = _distances(targets, converted)
    least = distances.min(axis=1, keepdims=True)
    rows, columns = np.nonzero(distances <= _TIED_RATIO * least)
    originals = stored[columns * len(stored) // len(converted)]
    before = _energy(targets[rows] - originals)
    step = _energy(converted[columns] - originals)
    return _Differences(before, float(distances[rows, columns].sum()), step, float(least.sum()))
