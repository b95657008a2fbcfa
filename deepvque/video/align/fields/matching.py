"""Deciding whether an interlaced or telecined input is made progressive before it is compared.

Combs in an input's own pixels start a trial, and its partner's pixels settle it. Flags only suggest.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from deepvque.errors import InputError
from deepvque.video.align.fields import signs
from deepvque.video.align.fields.progressive import Conversion, PartnerGuide, convert, drop_repeats
from deepvque.video.align.fields.signs import RATE_FACTORS, FrameWindow, WatchedInput
from deepvque.video.align.lookahead import MEMORY_BYTES, read_until
from deepvque.video.frame import Frame
from deepvque.video.options import Settings
from deepvque.video.read.inputs import DEFAULT_FPS, PREVIEW_FRAMES, Input, Rearrangement, fill_previews
from deepvque.video.report import Notes

if TYPE_CHECKING:
    from deepvque.video.align.fields.trial import Trial

# How far the start is searched for combs. Later ones can no longer change the rate, so that search goes further.
_SEARCH_SECONDS = 10.0
_SEARCH_SECONDS_FOR_A_NEW_RATE = 120.0
_MOST_SEARCH_BYTES = 1 << 30  # of an input, on disk; where nothing suggests interlacing, only what fits in memory
_CONFIRMING_FRAMES = 10  # the first of a passage, which show whether it is combed
_CONFIRMING_SHARE = 0.3  # a telecine combs two frames in five
_KEPT_COMBS = 0.5  # a partner with this share of the combs is interlaced too
_TRIAL_SECONDS = 1.5  # covers an offset of a second
_LONG_TRIAL_SECONDS = 6.0  # if nothing lines up in the first
_RETRIAL_COMBS = 4  # times as strong as those of a trial that found nothing


def match_fields(
    reference: Input, distorted: Input, settings: Settings, notes: Notes, threads: int
) -> tuple[Input, Input]:
    if settings.fields == "stored" or reference.is_picture or distorted.is_picture:
        return reference, distorted
    return _FieldMatcher(reference, distorted, settings, notes, threads).inputs()


class _Side(WatchedInput):
    """One of the two inputs, and what has been decided about it."""

    def __init__(self, source: Input, fps: float) -> None:
        super().__init__(source, fps)
        self.done = Rearrangement()
        self.conversion: Conversion | None = None
        self.guide: PartnerGuide | None = None
        self.has_combs = False
        self.is_soft_telecine = False
        self.spares_progressive: bool | None = None  # whether the encoder left such passages alone, once one has come
        self.tried_combs = 0.0
        self._first_unjudged = 0

    def next_onset(self) -> int | None:
        """The next waiting frame whose combs call for a trial."""
        for number in range(max(self._first_unjudged, self.waiting.start), self.frames_read):
            self._first_unjudged = number + 1
            reading = self.readings[number]
            if reading.is_combed and abs(reading.combs) > _RETRIAL_COMBS * self.tried_combs:
                return number
        return None


class _FieldMatcher:
    def __init__(self, reference: Input, distorted: Input, settings: Settings, notes: Notes, threads: int) -> None:
        self._settings = settings
        self._notes = notes
        self._threads = threads
        ratio = signs.rate_ratio(reference, distorted) or 1
        reference_fps = reference.fps or (distorted.fps or DEFAULT_FPS) / ratio
        self._reference = _Side(reference, reference_fps)
        self._distorted = _Side(distorted, distorted.fps or reference_fps * ratio)
        self._sides = self._reference, self._distorted
        self._offset_seconds = abs(settings.offset or 0) / reference_fps
        self._is_flag_dropped = reference.format.interlaced and not distorted.format.interlaced
        self._is_settled = False
        self._has_begun = False  # to deliver frames, so that the rate is fixed
        self._unmatched_warning = (
            f"{reference.name} is interlaced, and {distorted.name} clearly matches no deinterlacing of it, "
            "so frames are compared as stored; --fields chooses one"
        )

    def inputs(self) -> tuple[Input, Input]:
        if not self._reference.source.first_number:
            self._judge_the_start()
        self._has_begun = True
        inputs = self._input(self._reference), self._input(self._distorted)
        fill_previews(*inputs)
        return inputs

    def _partner(self, side: _Side) -> _Side:
        return self._distorted if side is self._reference else self._reference

    # Before the first frame is delivered.

    def _judge_the_start(self) -> None:
        if not self._settings.fields:
            self._undo_soft_telecine()
        if not self._is_settled:
            self._search_the_start()
        if self._settings.fields and not any(side.conversion for side in self._sides):
            self._obey(self._settings.fields)
        if not (self._is_settled or self._reference.has_combs):
            self._follow_hints()

    def _undo_soft_telecine(self) -> None:
        for side in self._sides:
            partner = self._partner(side)
            if signs.is_soft_telecine(side.source, partner.source.fps):
                side.is_soft_telecine = True
                side.fps = partner.fps / RATE_FACTORS["telecine"]
                self._apply(side, Conversion.usual("telecine", top_first=True), "soft telecine undone")

    def _search_the_start(self) -> None:
        """Black, a still or a title shows no combs, so read on."""
        urgent = [side for side in self._sides if self._settings.fields or self._rate_may_change(side)]
        most_seconds = _SEARCH_SECONDS_FOR_A_NEW_RATE if urgent else _SEARCH_SECONDS
        most_bytes = _MOST_SEARCH_BYTES if urgent or self._is_flag_dropped else MEMORY_BYTES
        for side in self._sides:
            side.is_watched_closely |= bool(urgent)
        for _ in range(PREVIEW_FRAMES):
            for side in self._sides:
                side.read()

        def may_hide_combs(side: _Side) -> bool:
            if not urgent:
                return self._is_flag_dropped or not side.has_moved
            return bool(self._settings.fields) or side.source.format.interlaced or not side.has_moved_plainly

        while True:
            for side in (*self._sides, self._reference):  # a trial of the second reads on in the first
                self._judge_onsets(side)
            unknown = [side for side in urgent or [self._reference] if may_hide_combs(side) and not side.ended]
            is_far = any(side.seconds > most_seconds or side.bytes_stored >= most_bytes for side in self._sides)
            if self._is_settled or is_far or not unknown:
                return
            self._read_until(unknown[0].seconds + 0.5 / unknown[0].fps)  # one more frame

    def _rate_may_change(self, side: _Side) -> bool:
        if side is self._distorted and not (side.source.format.interlaced or signs.cannot_be_flagged(side.source)):
            return False
        pair = side.source, self._partner(side).source
        return signs.rate_ratio(*pair) is None or signs.suggests_another_rate(*pair)

    def _obey(self, kind: str) -> None:
        """Where no trial chose: convert what has combs, else what is flagged, else the reference."""
        combed = [side for side in self._sides if side.has_combs]
        flagged = [side for side in self._sides if side.source.format.interlaced]
        for side in combed or flagged or [self._reference]:
            top_first = side.window().mean_combs >= 0 if combed else side.source.format.top_field_first is not False
            self._apply(side, Conversion.usual(kind, top_first))

    def _follow_hints(self) -> None:
        """The reference has shown no combs, but they may be too faint, or an encoder may have trusted its flag."""
        side = self._reference
        onset_seconds = max(side.seconds - _TRIAL_SECONDS, 0)
        if signs.suggested_kind(side.source, self._distorted.source) == "telecine":
            self._try(side, onset_seconds, only="telecine")
        elif self._is_flag_dropped:
            trial = self._trial(*self._windows(side, onset_seconds, _TRIAL_SECONDS), only=None)
            conversion = trial.best_by_detail() if trial else None
            if conversion:
                side.spares_progressive = False
                self._apply(side, conversion)

    # Delivering the frames, and keeping watch meanwhile.

    def _input(self, side: _Side) -> Input:
        source = side.source.with_frames(self._frames(side), side.done)
        if not side.conversion:
            return source
        if source.fps:
            source.fps = side.fps * side.conversion.rate_factor
            source.starts_evenly |= side.conversion.kind == "telecine"
        if source.header.frames and not side.is_soft_telecine:
            # A copy, since the encodes of a ladder share their reference's header.
            source.header = replace(source.header, frames=round(source.header.frames * side.conversion.rate_factor))
        return source

    def _frames(self, side: _Side) -> Iterator[Frame]:
        if side is self._reference or side.source.format.interlaced:
            yield from self._until_settled(side)
        conversion = side.conversion
        if conversion and conversion.kind == "single" and side is self._reference and not self._settings.fields:
            yield from self._by_passages(side, conversion)
        else:
            side.is_watched = False
            frames = side.rest()
            if conversion:
                frames = convert(frames, conversion, 1 / side.fps, self._threads)
            if conversion and conversion.kind == "telecine":
                frames = drop_repeats(frames, 1 / side.fps, side.guide)
            yield from frames
        if side.failure:
            raise side.failure

    def _until_settled(self, side: _Side) -> Iterator[Frame]:
        side.is_watched_closely = side.source.format.interlaced
        while not self._is_settled and (side.waiting or not side.ended):
            frame = None if side.waiting else side.pass_uncombed()
            if frame:
                yield frame
                continue
            self._judge_onsets(side)
            if side.waiting and not self._is_settled:
                yield side.take()

    def _by_passages(self, side: _Side, conversion: Conversion) -> Iterator[Frame]:
        """Some encoders deinterlace only the passages that have combs."""
        while side.has_more():
            passage = side.take_until(lambda number: self._is_spared(side, number))
            yield from convert(passage, conversion, threads=self._threads)
            yield from side.take_until(lambda number: side.readings[number].is_combed)

    def _is_spared(self, side: _Side, number: int) -> bool:
        """Whether a progressive passage begins at this frame, which the encoder left as it was."""
        if side.spares_progressive is False or not side.readings[number].is_plainly_progressive:
            return False
        onset_seconds = number / side.fps
        if any(self._confirming(side, onset_seconds).combs):
            return False
        if side.spares_progressive is None and side.conversion:
            own, other = self._windows(side, onset_seconds, _TRIAL_SECONDS)
            trial = self._trial(FrameWindow(side, own.numbers[:_CONFIRMING_FRAMES]), other, only="single")
            side.spares_progressive = trial is not None and trial.prefers_stored(side.conversion)
            if side.spares_progressive:
                self._notes.convert("reference: its progressive passages are left as they are, as in the encode")
                side.done.description = f"{side.done.description}, sparing from frame {number}"
        return bool(side.spares_progressive)

    # From combs to a decision.

    def _judge_onsets(self, side: _Side) -> None:
        while not self._is_settled:
            number = side.next_onset()
            if number is None:
                return
            self._judge(side, number / side.fps)

    def _judge(self, side: _Side, onset_seconds: float) -> None:
        partner = self._partner(side)
        partner.is_watched = True
        own = self._confirming(side, onset_seconds)
        other = self._confirming(partner, onset_seconds)
        if own.combed_share < _CONFIRMING_SHARE:  # a flash, a cut or chance
            return
        if abs(own.mean_combs) < _KEPT_COMBS * abs(other.mean_combs):  # a trace of the partner's
            return
        side.has_combs = True
        has_kept_combs = other.combed_share and abs(other.mean_combs) >= _KEPT_COMBS * abs(own.mean_combs)
        if has_kept_combs and not signs.suggests_another_rate(side.source, partner.source):
            partner.has_combs = True
            self._is_settled = True
            return
        self._try(side, onset_seconds, only=self._settings.fields)
        if side.conversion and side.conversion.rate_factor != 1 and self._has_begun:
            raise InputError(
                f"{side.source.name} shows combs only from about frame {own.numbers[0]}, too late to "
                f"change its rate; pass --fields {side.conversion.kind}"
            )
        if not self._is_settled and side is self._reference and self._is_flag_dropped and not other.combed_share:
            self._notes.warn(self._unmatched_warning)

    def _try(self, side: _Side, onset_seconds: float, only: str | None) -> None:
        for seconds in (_TRIAL_SECONDS, _LONG_TRIAL_SECONDS):
            own, other = self._windows(side, onset_seconds, seconds)
            side.tried_combs = max(map(abs, own.combs))
            trial = self._trial(own, other, only)
            if not trial:
                return
            if conversion := trial.best_kind():
                self._accept(side, conversion, trial, seconds + self._offset_seconds)
                return
            has_seen_all = all(each.ended and each.seconds <= onset_seconds + seconds for each in self._sides)
            if trial.is_in_step or has_seen_all:
                return

    def _trial(self, own: FrameWindow, other: FrameWindow, only: str | None) -> "Trial | None":
        from deepvque.video.align.fields.trial import run_trial  # most pairs need not wait for its import

        return run_trial(own, other, self._settings, only)

    def _accept(self, side: _Side, conversion: Conversion, trial: "Trial", reach_seconds: float) -> None:
        is_meant = side.has_flagged_frames or (signs.cannot_be_flagged(side.source) and conversion.rate_factor != 1)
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
        first = side.waiting[0]
        self._apply(side, conversion, f"{conversion} from frame {first}" if first else None)

    def _apply(self, side: _Side, conversion: Conversion, description: str | None = None) -> None:
        self._is_settled = True
        self._notes.warnings.pop(self._unmatched_warning, None)
        side.conversion = conversion
        side.done.description = description or str(conversion)
        step = f"{side.source.settings.role}: {side.done.description}"
        if conversion.rate_factor != 1:
            rate = f", at {side.fps * conversion.rate_factor:.5g} fps" if side.source.fps else ""
            step += f"; its frame numbers count the new frames{rate}"
        self._notes.convert(step)

    def _confirming(self, side: _Side, onset_seconds: float) -> FrameWindow:
        end_seconds = onset_seconds + _CONFIRMING_FRAMES / min(each.fps for each in self._sides)
        self._read_until(end_seconds)
        return side.window(onset_seconds, end_seconds)

    def _windows(self, side: _Side, onset_seconds: float, seconds: float) -> tuple[FrameWindow, FrameWindow]:
        """Its frames from the onset, and those of its partner that may show them."""
        reach_seconds = seconds + self._offset_seconds
        end_seconds = onset_seconds + reach_seconds
        self._read_until(end_seconds)
        own = side.window(onset_seconds - _CONFIRMING_FRAMES / side.fps, end_seconds)
        return own, self._partner(side).window(onset_seconds - reach_seconds, end_seconds)

    def _read_until(self, seconds: float) -> None:
        read_until(dict.fromkeys(self._sides, seconds))
