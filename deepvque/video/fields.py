"""Deciding whether an interlaced or telecined input is made progressive before it is compared.

Combs in an input's own pixels start a trial, and its partner's pixels settle it. Flags only suggest.
"""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, pairwise

import numpy as np

from deepvque.errors import InputError
from deepvque.video.backlog import Backlog, Waiting, read_until
from deepvque.video.cadence import Guide, drop_repeats, fields_between
from deepvque.video.deinterlacing import RATE_FACTORS, Conversion, convert
from deepvque.video.field_trial import Trial, Viewer, run_trial
from deepvque.video.frame import Frame
from deepvque.video.inputs import DEFAULT_FPS, PREVIEW_FRAMES, Input, Rearrangement, fill_previews
from deepvque.video.options import Settings
from deepvque.video.report import Notes
from deepvque.video.spool import MEMORY_BYTES

# How far a lead-in is read, in seconds and in bytes an input. Where the rate may change, the choice cannot wait.
_LEAD_IN_LIMITS = 10.0, MEMORY_BYTES
_LEAD_IN_LIMITS_FOR_A_NEW_RATE = 120.0, 1 << 30
_CONFIRMING_FRAMES, _CONFIRMING_SHARE = 10, 0.5  # after the first combs, this many of so many must have them
_KEPT_COMBS = 0.5  # a partner with this share of the combs is interlaced too
_TRIAL_SECONDS = 1.5, 6.0  # the first covers an offset of a second; the second is tried if nothing lines up
_RETRIAL_COMBS = 4  # times as strong as those of a trial that found nothing
_GUIDE_REACHES = 6  # thumbnails are kept for the reach on either side, and for what alignment reads ahead
_STAMP_ERROR_FIELDS = 0.1  # Matroska rounds to milliseconds
_RATE_TOLERANCE = 0.05  # it takes in film sped up from 23.976 to 25 fps


@dataclass
class _Side:
    backlog: Backlog
    done: Rearrangement = field(default_factory=Rearrangement)
    conversion: Conversion | None = None
    guide: Guide | None = None
    has_combs: bool = False
    tried_combs: float = 0.0
    unseen_index: int = 0  # frames before it need no trial

    @property
    def source(self) -> Input:
        return self.backlog.source

    def next_onset(self) -> Waiting | None:
        """The next waiting frame whose combs call for a trial."""
        unseen = list(islice(reversed(self.backlog.waiting), max(self.backlog.count - self.unseen_index, 0)))
        for entry in reversed(unseen):
            self.unseen_index = entry.number + 1
            if entry.reading.is_combed and abs(entry.reading.combs) > _RETRIAL_COMBS * self.tried_combs:
                return entry
        return None


def match_fields(reference: Input, distorted: Input, settings: Settings, notes: Notes) -> tuple[Input, Input]:
    if settings.fields == "stored" or reference.is_picture or distorted.is_picture:
        return reference, distorted
    return _Matcher(reference, distorted, settings, notes).inputs()


class _Matcher:
    def __init__(self, reference: Input, distorted: Input, settings: Settings, notes: Notes) -> None:
        self._settings, self._notes = settings, notes
        self._rate_ratio = _rate_ratio(reference, distorted)
        ratio = self._rate_ratio or 1
        reference_fps = reference.fps or (distorted.fps or DEFAULT_FPS) / ratio
        self._backlogs = Backlog(reference, reference_fps), Backlog(distorted, distorted.fps or reference_fps * ratio)
        self._reference, self._distorted = self._sides = _Side(self._backlogs[0]), _Side(self._backlogs[1])
        self._offset_seconds = abs(settings.offset or 0) / reference_fps
        self._is_settled = self._has_begun = False

    def inputs(self) -> tuple[Input, Input]:
        for side in self._sides:
            if not self._settings.fields and _is_soft_telecine(side.source, self._partner(side).source.fps):
                side.backlog.fps = self._partner(side).backlog.fps / RATE_FACTORS["telecine"]
                self._apply(side, Conversion.usual("telecine", True), "soft telecine undone")
        if not self._is_settled:
            self._read_lead_in()
        if self._settings.fields and not any(side.conversion for side in self._sides):
            self._obey(self._settings.fields)
        self._has_begun = True
        reference, distorted = map(self._input, self._sides)
        fill_previews(reference, distorted)
        return reference, distorted

    def _input(self, side: _Side) -> Input:
        source = side.source.with_frames(self._frames(side), side.done)
        if side.conversion and source.fps:
            source.fps = side.backlog.fps * side.conversion.rate_factor
            source.starts_evenly |= side.conversion.kind == "telecine"
        return source

    def _read_lead_in(self) -> None:
        """Black or a still shows no combs, so read on until something moves."""
        pressing = [side.backlog for side in self._sides if self._settings.fields or self._rate_may_change(side)]
        for backlog in self._backlogs:
            backlog.is_watched_closely |= bool(pressing)
        for _ in range(PREVIEW_FRAMES):
            for backlog in self._backlogs:
                backlog.read()
        seconds, nbytes = _LEAD_IN_LIMITS_FOR_A_NEW_RATE if pressing else _LEAD_IN_LIMITS
        while True:
            for side in (*self._sides, self._reference):  # a trial of the second reads on in the first
                self._look_at(side)
            if pressing:
                unknown = [one for one in pressing if self._expects_combs(one) or not one.has_moved_plainly]
            else:
                unknown = [one for one in self._backlogs[:1] if not one.has_moved]
            unknown = [backlog for backlog in unknown if not backlog.ended]
            is_far = any(backlog.seconds > seconds or backlog.spool.bytes_held >= nbytes for backlog in self._backlogs)
            if self._is_settled or is_far or not unknown:
                return
            read_until(self._backlogs, unknown[0].seconds + 0.5 / unknown[0].fps)

    def _expects_combs(self, backlog: Backlog) -> bool:
        return backlog.source.format.interlaced or bool(self._settings.fields)

    def _rate_may_change(self, side: _Side) -> bool:
        if side is self._distorted and not (side.source.format.interlaced or _cannot_be_flagged(side.source)):
            return False
        return self._rate_ratio is None or self._suggested_kind(side) in ("telecine", "double")

    def _suggested_kind(self, side: _Side) -> str | None:
        if not self._rate_ratio:
            return None
        ratio = self._rate_ratio if side is self._reference else 1 / self._rate_ratio
        kinds = (kind for kind, factor in RATE_FACTORS.items() if math.isclose(ratio, factor, rel_tol=_RATE_TOLERANCE))
        return next(kinds, None)

    def _partner(self, side: _Side) -> _Side:
        return self._distorted if side is self._reference else self._reference

    def _frames(self, side: _Side) -> Iterator[Frame]:
        """As stored, under watch, until it is settled."""
        backlog = side.backlog
        backlog.is_watched_closely = side.source.format.interlaced
        is_convertible = side is self._reference or side.source.format.interlaced
        while is_convertible and not self._is_settled and (backlog.waiting or not backlog.ended):
            if not backlog.waiting and (frame := backlog.pass_uncombed()):
                yield frame
                continue
            self._look_at(side)
            if backlog.waiting and not self._is_settled:
                yield backlog.take()
        backlog.is_watched = False
        frames = backlog.rest()
        if side.conversion:
            frames = convert(frames, side.conversion, 1 / backlog.fps)
            if side.conversion.kind == "telecine":
                frames = drop_repeats(frames, 1 / backlog.fps, side.guide)
        yield from frames
        if backlog.failure:
            raise backlog.failure

    def _look_at(self, side: _Side) -> None:
        while not self._is_settled and (onset := side.next_onset()):
            self._judge(side, onset.number / side.backlog.fps)

    def _judge(self, side: _Side, onset_seconds: float) -> None:
        backlog, partner = side.backlog, self._partner(side).backlog
        partner.is_watched = True
        end_seconds = onset_seconds + _CONFIRMING_FRAMES / backlog.fps
        read_until(self._backlogs, end_seconds)
        own, other = (one.window(onset_seconds, end_seconds) for one in (backlog, partner))
        if own.combed_share < _CONFIRMING_SHARE:  # a flash, a cut or chance
            return
        side.has_combs = True
        has_kept_combs = other.combed_share and abs(other.mean_combs) >= _KEPT_COMBS * abs(own.mean_combs)
        if has_kept_combs and self._suggested_kind(side) not in ("telecine", "double"):
            self._partner(side).has_combs = self._is_settled = True
            return
        with suppress(InputError):  # two inputs that cannot be compared are refused in their turn
            self._try(side, onset_seconds)
        if side.conversion and side.conversion.rate_factor != 1 and self._has_begun:
            raise InputError(
                f"{side.source.name} shows combs only from about frame {own.entries[0].number}, too late to "
                f"change its rate; pass --fields {side.conversion.kind}"
            )

    def _try(self, side: _Side, onset_seconds: float) -> None:
        backlog, partner = side.backlog, self._partner(side).backlog
        for seconds in _TRIAL_SECONDS:
            reach_seconds = seconds + self._offset_seconds
            end_seconds = onset_seconds + reach_seconds
            read_until(self._backlogs, end_seconds)
            combed = backlog.window(onset_seconds - _CONFIRMING_FRAMES / backlog.fps, end_seconds)
            other = partner.window(onset_seconds - reach_seconds, end_seconds)
            side.tried_combs = max(abs(entry.reading.combs) for entry in combed.entries)
            if not other.entries:
                return
            forced = self._settings.fields
            trial = run_trial(combed, other, forced or self._suggested_kind(side), self._settings)
            if conversion := trial.best_kind():
                self._accept(side, conversion, trial, reach_seconds)
                return
            if trial.is_in_step or all(one.ended and one.seconds <= end_seconds for one in self._backlogs):
                break
        if side is self._reference and not (other.combed_share or partner.source.format.interlaced):
            self._notes.warn(self._unmatched_warning)

    @property
    def _unmatched_warning(self) -> str:
        return (
            f"{self._reference.source.name} has combs, and {self._distorted.source.name} clearly matches no "
            "deinterlacing of it, so frames are compared as stored; --fields chooses one"
        )

    def _accept(self, side: _Side, conversion: Conversion, trial: Trial, reach_seconds: float) -> None:
        source = side.source
        is_flagged = any(entry.held.hollow.format.interlaced for entry in side.backlog.waiting)
        is_meant = is_flagged or (_cannot_be_flagged(source) and conversion.rate_factor != 1)
        if side is self._reference:  # an encode is shown through the usual filter, not the one that flatters it
            conversion = trial.best_filter(conversion)
        elif not (is_meant or self._settings.fields):
            self._is_settled = True
            self._notes.warn(
                f"{source.name} has combs that the reference lacks, and is not marked interlaced, so it is scored "
                f"with them, as a player shows it; --fields {conversion.kind} removes them"
            )
            return
        if conversion.kind == "telecine":
            side.guide = _guide(side.backlog, self._partner(side).backlog, trial, reach_seconds)
        first = side.backlog.waiting[0].number
        self._apply(side, conversion, f"{conversion} from frame {first}" if first else str(conversion))

    def _obey(self, kind: str) -> None:
        """Where no trial chose: convert what has combs, else what is flagged, else the reference."""
        combed = [side for side in self._sides if side.has_combs]
        flagged = [side for side in self._sides if side.source.format.interlaced]
        for side in combed or flagged or [self._reference]:
            top_first = side.source.format.top_field_first is not False
            conversion = Conversion.usual(kind, side.backlog.window().mean_combs >= 0 if combed else top_first)
            self._apply(side, conversion, str(conversion))

    def _apply(self, side: _Side, conversion: Conversion, description: str) -> None:
        self._is_settled = True
        self._notes.warnings.pop(self._unmatched_warning, None)
        side.conversion, side.done.description = conversion, description
        step = f"{side.source.settings.role}: {description}"
        if conversion.rate_factor != 1:
            rate = f", at {side.backlog.fps * conversion.rate_factor:.5g} fps" if side.source.fps else ""
            step += f"; its frame numbers count the new frames{rate}"
        self._notes.convert(step)


def _guide(telecined: Backlog, partner: Backlog, trial: Trial, reach_seconds: float) -> Guide:
    """From now on, keep thumbnails of the partner's latest frames."""
    views: deque[np.ndarray] = deque(maxlen=math.ceil(_GUIDE_REACHES * reach_seconds * partner.fps))
    partner.observe = partial(_keep_view, views, trial.partner)
    for frame in partner.window().frames():
        partner.observe(frame)

    def partner_views() -> list[np.ndarray]:
        read_until((telecined, partner), (telecined.count - len(telecined.waiting)) / telecined.fps + reach_seconds)
        return list(views)

    return Guide(trial.own.view, partner_views)


def _keep_view(views: deque[np.ndarray], viewer: Viewer, frame: Frame) -> None:
    with suppress(InputError):  # a frame that cannot be compared is refused in its turn
        views.append(viewer.view(frame))


def _rate_ratio(reference: Input, distorted: Input) -> float | None:
    """Distorted frames for each reference frame, as far as the headers tell."""
    if reference.fps and distorted.fps:
        return distorted.fps / reference.fps
    if reference.header.frames and distorted.header.frames:
        return distorted.header.frames / reference.header.frames
    return None


def _is_soft_telecine(source: Input, film_fps: float | None) -> bool:
    """Whether it stores the frames of a film at this rate, and shows them for two and three fields in turn."""
    if not (film_fps and source.has_timestamps and len(source.preview) >= PREVIEW_FRAMES):
        return False
    interval_seconds = RATE_FACTORS["telecine"] / film_fps
    steps = [fields_between(*frames, interval_seconds) for frames in pairwise(source.preview)]
    cadences = ([2, 3] * len(steps))[: len(steps)], ([3, 2] * len(steps))[: len(steps)]
    return any(np.allclose(steps, cadence, rtol=0, atol=_STAMP_ERROR_FIELDS) for cadence in cadences)


def _cannot_be_flagged(source: Input) -> bool:
    """Raw video, arrays and pictures, which state no rate either."""
    return source.header.fps is None
