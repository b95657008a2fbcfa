"""Deciding whether an interlaced or telecined input is made progressive before it is compared.

Combs in an input's own pixels start a trial, and its partner's pixels settle it. Flags only suggest.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from deepvque.errors import InputError
from deepvque.video.align.backlog import Backlog, Waiting, Window, read_until
from deepvque.video.align.fields import hints
from deepvque.video.align.fields.cadence import Guide, drop_repeats
from deepvque.video.align.fields.deinterlacing import RATE_FACTORS, Conversion, convert
from deepvque.video.align.fields.trial import Trial, run_trial
from deepvque.video.align.spool import MEMORY_BYTES
from deepvque.video.frame import Frame
from deepvque.video.options import Settings
from deepvque.video.read.inputs import DEFAULT_FPS, PREVIEW_FRAMES, Input, Rearrangement, fill_previews
from deepvque.video.report import Notes

# How far the start is searched for combs, in seconds and in bytes an input. Later ones can no longer change the rate.
_SEARCH_LIMITS = 10.0, MEMORY_BYTES
_SEARCH_LIMITS_IF_FLAGGED = 10.0, 1 << 30
_SEARCH_LIMITS_FOR_A_NEW_RATE = 120.0, 1 << 30
_CONFIRMING_FRAMES = 10  # the first of a passage, which show whether it is combed
_CONFIRMING_SHARE = 0.3  # a telecine combs two frames in five
_KEPT_COMBS = 0.5  # a partner with this share of the combs is interlaced too
_TRIAL_SECONDS = 1.5, 6.0  # the first covers an offset of a second; the second is tried if nothing lines up
_RETRIAL_COMBS = 4  # times as strong as those of a trial that found nothing


@dataclass
class _Side:
    backlog: Backlog
    done: Rearrangement = field(default_factory=Rearrangement)
    conversion: Conversion | None = None
    guide: Guide | None = None
    has_combs: bool = False
    spares_progressive: bool | None = None  # whether the encoder left progressive passages alone; None until one comes
    tried_combs: float = 0.0
    unseen_number: int = 0  # frames before it need no trial

    @property
    def source(self) -> Input:
        return self.backlog.source

    def next_onset(self) -> Waiting | None:
        """The next waiting frame whose combs call for a trial."""
        unseen = list(islice(reversed(self.backlog.waiting), max(self.backlog.count - self.unseen_number, 0)))
        for entry in reversed(unseen):
            self.unseen_number = entry.number + 1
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
        ratio = hints.rate_ratio(reference, distorted) or 1
        reference_fps = reference.fps or (distorted.fps or DEFAULT_FPS) / ratio
        self._backlogs = Backlog(reference, reference_fps), Backlog(distorted, distorted.fps or reference_fps * ratio)
        self._reference, self._distorted = self._sides = _Side(self._backlogs[0]), _Side(self._backlogs[1])
        self._offset_seconds = abs(settings.offset or 0) / reference_fps
        self._is_flag_dropped = reference.format.interlaced and not distorted.format.interlaced
        self._is_settled = self._has_begun = False
        self._unmatched_warning = (
            f"{reference.name} is interlaced, and {distorted.name} clearly matches no deinterlacing of it, "
            "so frames are compared as stored; --fields chooses one"
        )

    def inputs(self) -> tuple[Input, Input]:
        for side in self._sides:
            if not self._settings.fields and hints.is_soft_telecine(side.source, self._partner(side).source.fps):
                side.backlog.fps = self._partner(side).backlog.fps / RATE_FACTORS["telecine"]
                self._apply(side, Conversion.usual("telecine", True), "soft telecine undone")
        if not self._is_settled:
            self._search_the_start()
        if self._settings.fields and not any(side.conversion for side in self._sides):
            self._obey(self._settings.fields)
        if not (self._is_settled or self._reference.has_combs):
            self._follow_hints()
        self._has_begun = True
        inputs = self._input(self._reference), self._input(self._distorted)
        fill_previews(*inputs)
        return inputs

    def _follow_hints(self) -> None:
        """The reference has shown no combs, but they may be too faint, or an encoder may have trusted its flag."""
        side = self._reference
        onset_seconds = max(side.backlog.seconds - _TRIAL_SECONDS[0], 0)
        if self._suggested_kind(side) == "telecine":
            self._try(side, onset_seconds, only="telecine")
        elif self._is_flag_dropped:
            with suppress(InputError):
                trial = run_trial(*self._windows(side, onset_seconds, _TRIAL_SECONDS[0]), self._settings, only=None)
                if conversion := trial.best_by_detail():
                    side.spares_progressive = False
                    self._apply(side, conversion, str(conversion))

    def _partner(self, side: _Side) -> _Side:
        return self._distorted if side is self._reference else self._reference

    def _suggested_kind(self, side: _Side) -> str | None:
        return hints.suggested_kind(side.source, self._partner(side).source)

    def _input(self, side: _Side) -> Input:
        source = side.source.with_frames(self._frames(side), side.done)
        if side.conversion and source.fps:
            source.fps = side.backlog.fps * side.conversion.rate_factor
            source.starts_evenly |= side.conversion.kind == "telecine"
        return source

    def _search_the_start(self) -> None:
        """Black, a still or a title shows no combs, so read on."""
        pressing = [side.backlog for side in self._sides if self._settings.fields or self._rate_may_change(side)]
        seconds, nbytes = _SEARCH_LIMITS_IF_FLAGGED if self._is_flag_dropped else _SEARCH_LIMITS
        if pressing:
            seconds, nbytes = _SEARCH_LIMITS_FOR_A_NEW_RATE
        for _ in range(PREVIEW_FRAMES):
            for backlog in self._backlogs:
                backlog.is_watched_closely |= bool(pressing)
                backlog.read()

        def is_open(backlog: Backlog) -> bool:
            if not pressing:
                return self._is_flag_dropped or not backlog.has_moved
            return bool(self._settings.fields) or backlog.source.format.interlaced or not backlog.has_moved_plainly

        while True:
            for side in (*self._sides, self._reference):  # a trial of the second reads on in the first
                self._look_at(side)
            unknown = [backlog for backlog in pressing or self._backlogs[:1] if is_open(backlog) and not backlog.ended]
            is_far = any(backlog.seconds > seconds or backlog.spool.bytes_held >= nbytes for backlog in self._backlogs)
            if self._is_settled or is_far or not unknown:
                return
            read_until(self._backlogs, unknown[0].seconds + 0.5 / unknown[0].fps)

    def _rate_may_change(self, side: _Side) -> bool:
        pair = side.source, self._partner(side).source
        if side is self._distorted and not (side.source.format.interlaced or hints.cannot_be_flagged(side.source)):
            return False
        return hints.rate_ratio(*pair) is None or hints.suggests_another_rate(*pair)

    def _frames(self, side: _Side) -> Iterator[Frame]:
        backlog = side.backlog
        if side is self._reference or side.source.format.interlaced:
            yield from self._until_settled(side)
        conversion, interval_seconds = side.conversion, 1 / backlog.fps
        if conversion and conversion.kind == "single" and side is self._reference and not self._settings.fields:
            yield from self._by_passages(side, conversion)
        else:
            backlog.is_watched = False
            frames = convert(backlog.rest(), conversion, interval_seconds) if conversion else backlog.rest()
            is_film = conversion and conversion.kind == "telecine"
            yield from drop_repeats(frames, interval_seconds, side.guide) if is_film else frames
        if backlog.failure:
            raise backlog.failure

    def _until_settled(self, side: _Side) -> Iterator[Frame]:
        backlog = side.backlog
        backlog.is_watched_closely = side.source.format.interlaced
        while not self._is_settled and (backlog.waiting or not backlog.ended):
            if not backlog.waiting and (frame := backlog.pass_uncombed()):
                yield frame
                continue
            self._look_at(side)
            if backlog.waiting and not self._is_settled:
                yield backlog.take()

    def _by_passages(self, side: _Side, conversion: Conversion) -> Iterator[Frame]:
        """Some encoders deinterlace only the passages that have combs."""
        backlog = side.backlog
        while backlog.peek():
            yield from convert(backlog.take_until(lambda entry: self._is_spared(side, entry)), conversion, 0)
            yield from backlog.take_until(lambda entry: entry.reading.is_combed)

    def _is_spared(self, side: _Side, entry: Waiting) -> bool:
        """Whether a progressive passage begins here, which the encoder left as it was."""
        if side.spares_progressive is False or not entry.is_plainly_progressive:
            return False
        onset_seconds = entry.number / side.backlog.fps
        if any(later.reading.combs for later in self._confirming(side.backlog, onset_seconds).entries):
            return False
        if side.spares_progressive is None and side.conversion:
            side.spares_progressive = False
            with suppress(InputError):
                own, other = self._windows(side, onset_seconds, _TRIAL_SECONDS[0])
                passage = own._replace(entries=own.entries[:_CONFIRMING_FRAMES])
                trial = run_trial(passage, other, self._settings, only="single")
                side.spares_progressive = trial.prefers_stored(side.conversion)
            if side.spares_progressive:
                self._notes.convert("reference: its progressive passages are left as they are, as in the encode")
                side.done.description = f"{side.done.description}, sparing from frame {entry.number}"
        return bool(side.spares_progressive)

    def _look_at(self, side: _Side) -> None:
        while not self._is_settled and (onset := side.next_onset()):
            self._judge(side, onset.number / side.backlog.fps)

    def _confirming(self, backlog: Backlog, onset_seconds: float) -> Window:
        end_seconds = onset_seconds + _CONFIRMING_FRAMES / min(one.fps for one in self._backlogs)
        read_until(self._backlogs, end_seconds)
        return backlog.window(onset_seconds, end_seconds)

    def _judge(self, side: _Side, onset_seconds: float) -> None:
        partner = self._partner(side)
        partner.backlog.is_watched = True
        own, other = (self._confirming(one.backlog, onset_seconds) for one in (side, partner))
        if own.combed_share < _CONFIRMING_SHARE:  # a flash, a cut or chance
            return
        if abs(own.mean_combs) < _KEPT_COMBS * abs(other.mean_combs):  # a trace of the partner's
            return
        side.has_combs = True
        has_kept_combs = other.combed_share and abs(other.mean_combs) >= _KEPT_COMBS * abs(own.mean_combs)
        if has_kept_combs and not hints.suggests_another_rate(side.source, partner.source):
            partner.has_combs = self._is_settled = True
            return
        self._try(side, onset_seconds, only=self._settings.fields)
        if side.conversion and side.conversion.rate_factor != 1 and self._has_begun:
            raise InputError(
                f"{side.source.name} shows combs only from about frame {own.entries[0].number}, too late to "
                f"change its rate; pass --fields {side.conversion.kind}"
            )
        if not self._is_settled and side is self._reference and self._is_flag_dropped and not other.combed_share:
            self._notes.warn(self._unmatched_warning)

    def _windows(self, side: _Side, onset_seconds: float, seconds: float) -> tuple[Window, Window]:
        """Its frames from the onset, and those of its partner that may show them."""
        reach_seconds = seconds + self._offset_seconds
        end_seconds = onset_seconds + reach_seconds
        read_until(self._backlogs, end_seconds)
        own = side.backlog.window(onset_seconds - _CONFIRMING_FRAMES / side.backlog.fps, end_seconds)
        return own, self._partner(side).backlog.window(onset_seconds - reach_seconds, end_seconds)

    def _try(self, side: _Side, onset_seconds: float, only: str | None) -> None:
        for seconds in _TRIAL_SECONDS:
            own, other = self._windows(side, onset_seconds, seconds)
            side.tried_combs = max(abs(entry.reading.combs) for entry in own.entries)
            try:
                trial = run_trial(own, other, self._settings, only=only)
            except InputError:  # two inputs that cannot be compared are refused in their turn
                return
            if conversion := trial.best_kind():
                self._accept(side, conversion, trial, seconds + self._offset_seconds)
                return
            if trial.is_in_step or all(one.ended and one.seconds <= onset_seconds + seconds for one in self._backlogs):
                return

    def _accept(self, side: _Side, conversion: Conversion, trial: Trial, reach_seconds: float) -> None:
        is_flagged = any(entry.held.hollow.format.interlaced for entry in side.backlog.waiting)
        is_meant = is_flagged or (hints.cannot_be_flagged(side.source) and conversion.rate_factor != 1)
        if side is self._reference:  # an encode is shown through the usual filter, not the one that flatters it
            conversion = trial.best_filter(conversion)
        elif not (is_meant or self._settings.fields):
            self._is_settled = True
            self._notes.warn(
                f"{side.source.name} has combs that the reference lacks, and is not marked interlaced, so it is scored "
                f"with them, as a player shows it; --fields {conversion.kind} removes them"
            )
            return
        if conversion.kind == "telecine":
            side.guide = trial.guide(reach_seconds)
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
