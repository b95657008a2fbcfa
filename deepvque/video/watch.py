"""Keeping the distorted video aligned: a cheap check of every frame, and a search only when it raises doubt."""

import math
from bisect import bisect
from dataclasses import replace

import numpy as np

from deepvque.errors import InputError
from deepvque.video.evidence import COST_OF_A_MOVE, Evidence, Move, Rates, find_faint_move, find_move, misfit
from deepvque.video.report import Notes, Slip, frames
from deepvque.video.timeline import HISTORY_FRAMES, Moment, Timeline, distance, nearest, read_until

REACH_SECONDS = 1.0  # the largest shift that a search is sure to find
_DOUBT_LIMIT = 1.4
_CHECK_AHEAD = 8  # frames; they are checked in batches of half as many
_REVIEW_EVERY = 100  # frames without a confirmation
_REVIEW_FRAMES = 48


class Watch:
    """Runs a few frames ahead of the pairing, and moves the distorted timeline before a wrong pair can be made."""

    def __init__(self, reference: Timeline, distorted: Timeline, given_offset: int | None, notes: Notes) -> None:
        self._reference, self._distorted, self._notes = reference, distorted, notes
        self.rates = Rates(reference.interval, distorted.interval)
        self.offset = given_offset or 0
        self.offset_is_given = given_offset is not None
        self.slips: list[Slip] = []
        self.resume_index = 0  # of the distorted frame from which the offset applies
        self._ahead = max(_CHECK_AHEAD * self.rates.faster, 3 * self.rates.slower)
        self._doubt_limit = min(_DOUBT_LIMIT, self._ahead / self.rates.slower / 4)  # few frames lie ahead at a low rate
        self._window = max(min(max(0.5, 6 * self.rates.slower), 1.5), 1.5 * self._ahead)  # what one search settles
        self._next_check = 0
        self._last_moved = -1
        self._doubt = self._usual_cost = self._usual_change = 0.0
        self._confirmed: list[Moment] = []  # the first two frames that confirmed the alignment, and the latest
        self._reviewed = 0
        self._paired_cost = 0.0  # the worst so far, while nothing is confirmed
        self._has_warned = False
        distorted.move(0, -self.offset * reference.interval)

    def look_ahead(self, now: float, upcoming: Moment) -> None:
        """Check the frames that are about to be paired. `upcoming` is the first that alignment may still move."""
        while (frame := self._distorted.at(self._next_check)) and frame.time <= now + self._ahead / 2:
            end = max(frame.time, now + self._ahead) if frame.time >= now else frame.time + self._ahead
            read_until(self._reference, self._distorted, end + self.rates.slower / 2, end - self.rates.faster / 2)
            batch = [later for later in self._frames_from(frame.index) if later.time <= end + self.rates.faster / 2]
            self._next_check = batch[-1].index + 1
            batch = self._at_reference_rate(batch)
            if batch and self._raises_doubt(self._weigh(batch, 0, 0)):
                self._search(now, upcoming)
            if frame.index - max(self._reviewed, self._last_confirmed_index()) >= _REVIEW_EVERY:
                self.review(upcoming.index)

    def saw_pair(self, cost: float) -> None:
        self._paired_cost = max(self._paired_cost, cost)

    def read_past_the_end(self) -> None:
        """If the distorted video ended unconfirmed, its last frames may match later ones of the reference."""
        if self._distorted.moments[-1].index - self._last_confirmed_index() >= _CHECK_AHEAD:
            self._reference.skip(HISTORY_FRAMES // 2)

    def review(self, end_index: int) -> None:
        """Look back over frames that never confirmed their place, for a shift too large or too faint to follow."""
        self._reviewed = self._next_check
        suspects = [frame for frame in self._frames_from(self._last_confirmed_index() + 1) if frame.index < end_index]
        suspects = self._at_reference_rate(suspects)
        if len(suspects) < 4:
            return
        suspects = suspects[:: math.ceil(len(suspects) / _REVIEW_FRAMES)]
        history = self._reference.moments
        evidence = self._weigh(suspects, suspects[-1].time - history[0].time, history[-1].time - suspects[0].time)
        move = find_move(evidence) or find_faint_move(evidence)
        if move is None or not self._is_a_slip(move):
            return
        is_certain = move.votes > 2 * COST_OF_A_MOVE
        if is_certain and self._is_out_of_reach(move) and not self._keeps_given_offset(move):
            raise InputError(self._out_of_step(move))
        self._warn(move)
        self._doubt = math.inf

    def _raises_doubt(self, evidence: Evidence) -> bool:
        """Doubt grows when a neighbouring frame fits better, or the difference or the motion jumps."""
        costs = evidence.cost[:, evidence.current].tolist()
        rows = zip(
            evidence.frames,
            evidence.confirmations().tolist(),
            evidence.votes().max(axis=1).tolist(),
            costs,
            evidence.change.tolist(),
            strict=True,
        )
        worst = self._doubt
        for frame, confirms, vote, cost, change in rows:
            if math.isinf(cost):  # the reference has no frame here
                cost = self._usual_cost
            if confirms:
                self._confirmed[2:] = [frame]
                self._doubt = max(self._doubt - 1, 0)
            else:
                jumped = cost > 1.5 * self._usual_cost + 0.1 or change > 3 * self._usual_change + 0.1
                self._doubt = max(self._doubt + vote + (0.5 if jumped else -0.05), 0)
            self._usual_cost += (cost - self._usual_cost) / 16
            self._usual_change += (change - self._usual_change) / 16
            worst = max(worst, self._doubt)
        return worst >= self._doubt_limit

    def _search(self, now: float, upcoming: Moment) -> None:
        horizon = now + self._window
        end = horizon + REACH_SECONDS + self._window
        read_until(self._reference, self._distorted, end, end)
        block = [frame for frame in self._distorted.between(now - self._window, end) if frame.time <= end]
        block = self._at_reference_rate(block) or block
        # After a stall, the video resumes as far back as the stall was long.
        self._confirmed = [frame for frame in self._confirmed if frame.index < upcoming.index]
        lost_for = now - self._confirmed[-1].time if self._confirmed else now
        forward = REACH_SECONDS + self.rates.slower
        evidence = self._weigh(block, min(end - now + lost_for, end - self._reference.moments[0].time), forward)
        move = find_move(evidence)
        self._doubt = 0.0
        is_offset = move is not None and self._is_offset(move)
        if move and (is_offset or (move.first.time <= horizon and self._is_a_slip(move))):
            if self._keeps_given_offset(move):
                self._warn(move)
            elif self._apply(move, is_offset, upcoming):
                return
        settled = [row for row, frame in enumerate(block) if frame.time <= horizon] or [0]
        for row in np.flatnonzero(evidence.confirmations()[settled]):
            self._confirmed[2:] = [block[row]]
        self._next_check = max(self._next_check, block[settled[-1]].index + 1)
        recent = settled[-3:]
        self._usual_cost = float(np.nan_to_num(evidence.cost[recent, evidence.current], posinf=0).mean())
        self._usual_change = float(evidence.change[recent].mean())

    def _apply(self, move: Move, is_offset: bool, upcoming: Moment) -> bool:
        first = max(move.first, upcoming, key=lambda frame: frame.index)
        seconds = move.steps * self.rates.reference if self.rates.are_close else self._best_phase(move)
        steps = round(seconds / self.rates.reference)
        if not steps or first.index <= self._last_moved:  # each move comes later than the last, so searching ends
            return False
        self._last_moved = first.index
        # Pairs already made are harmless if they were as alike as aligned ones are, as in a shared black lead-in.
        if is_offset and self._paired_cost > 3 * move.cost + 10:
            if abs(steps) > 2 * self.rates.neighbour:  # more than `ffmpeg -r` falls behind in its first frames
                raise InputError(self._out_of_step(move))
            is_offset = False
        if is_offset:
            self.offset -= steps
            self.resume_index = upcoming.index
        else:
            self.slips.append(Slip(self._reference_frame_at(first.time), -steps))
        self._distorted.move(upcoming.index if is_offset else first.index, seconds)
        self._confirmed = [first] * 3
        self._next_check = first.index + 1
        self._usual_cost = move.cost
        return True

    def _best_phase(self, move: Move) -> float:
        """At unequal rates the shift is a fraction of a frame: the one at which frames meet their nearest match."""
        rates, coarse = self.rates, move.steps * self.rates.reference
        start, end = move.first.time + rates.slower, move.first.time + 2 * self._window
        distorted = [frame for frame in self._frames_from(move.first.index) if frame.time <= end + rates.slower]
        reference = self._reference.between(start + coarse - rates.slower, end + coarse + rates.slower)
        sparse, dense, sign = (distorted, reference, 1)
        if rates.distorted < rates.reference:
            sparse, dense, sign = reference, distorted, -1
        sparse = [frame for frame in sparse if dense[0].time < frame.time + sign * coarse < dense[-1].time]

        def cost(shift: float) -> float:
            return sum(distance(frame, nearest(dense, frame.time + sign * shift)) for frame in sparse)

        eighths = np.arange(-4 * rates.neighbour - 2, 4 * rates.neighbour + 3)
        costs = np.array([cost(coarse + eighth * rates.reference / 8) for eighth in eighths])
        best = eighths[costs <= 1.02 * costs.min()]
        whole_frames = best[best % 8 == 0]
        eighth = min(whole_frames, key=abs) if len(whole_frames) else np.median(best)
        return coarse + float(eighth) * rates.reference / 8

    def _at_reference_rate(self, block: list[Moment]) -> list[Moment]:
        """Of a faster distorted video, only the frames that pairing will use, each following on from the last."""
        rates = self.rates
        if rates.faster == rates.reference or not block:
            return block
        earlier = self._frames_from(block[0].index - math.ceil(rates.reference / rates.distorted))
        ticks = [moment.time for moment in self._reference.between(earlier[0].time, block[-1].time)]
        used: list[Moment] = []
        for frame in earlier[: block[-1].index - earlier[0].index + 1]:
            arrival = frame.time + 0.501 * rates.distorted
            if (arrival - ticks[max(bisect(ticks, arrival) - 1, 0)]) % rates.reference < rates.distorted:
                last = used[-1] if used else frame
                step = frame.seconds - last.seconds or rates.reference
                used.append(replace(frame, previous_thumbnail=last.thumbnail, step=step))
        return [frame for frame in used if frame.index >= block[0].index]

    def _weigh(self, block: list[Moment], back: float, forward: float) -> Evidence:
        """Evidence for shifts of up to these many seconds, and at least for the neighbouring frames."""
        rates, step = self.rates, self.rates.reference
        steps = range(-max(round(back / step), rates.neighbour), max(round(forward / step), rates.neighbour) + 1)
        start = min(frame.time - frame.step for frame in block) + steps[0] * step - rates.slower / 2
        end = block[-1].time + steps[-1] * step + rates.slower / 2
        return Evidence(block, self._reference.between(start, end), steps, rates)

    def _frames_from(self, index: int) -> list[Moment]:
        moments = self._distorted.moments
        return moments[max(index - moments[0].index, 0) :]

    def _last_confirmed_index(self) -> int:
        return max((frame.index for frame in self._confirmed), default=0)

    def _is_offset(self, move: Move) -> bool:
        """Whether nothing before the move showed the videos to be aligned."""
        confirmations = sum(frame.index < move.first.index for frame in self._confirmed[:2])
        return not (move.follows_a_match or confirmations == 2 or self.slips or self.resume_index)

    def _keeps_given_offset(self, move: Move) -> bool:
        return self.offset_is_given and self._is_offset(move)

    def _is_a_slip(self, move: Move) -> bool:
        # A decoder that lost frames applies later motion to an old picture, which trails until the next keyframe.
        if 0 < -move.steps * self.rates.reference <= (move.first.lost + 0.1) * self.rates.distorted:
            return False
        return not self._reference.ended or move.first.time <= self._reference.moments[-1].time + self.rates.tolerance

    def _is_out_of_reach(self, move: Move) -> bool:
        return abs(move.steps) * self.rates.reference > REACH_SECONDS + self.rates.tolerance

    def _reference_frame_at(self, time: float) -> int:
        return nearest(self._reference.moments, time).index

    def _warn(self, move: Move) -> None:
        if not self._has_warned:
            self._notes.warn(self._out_of_step(move))
        self._has_warned = True

    def _out_of_step(self, move: Move) -> str:
        shift, name = -move.steps, self._distorted.source.name
        how = f"{frames(abs(shift))} {'behind' if shift > 0 else 'ahead of'} the reference"
        if self._is_offset(move):
            return f"{name} seems to run {how}; pass --offset {self.offset + shift} to align them"
        frame = self._reference_frame_at(move.first.time)
        return f"{name} seems to run {how} from about frame {frame}; score the part before that with --frames"


def order_fits_better(reference: Timeline, distorted: Timeline) -> bool:
    """Whether the first frames match one for one, though their timestamps say otherwise: a rate was mislabelled."""
    rates = Rates(reference.interval, distorted.interval)
    frames_to_part = 0 if rates.are_close else rates.faster / (rates.slower - rates.faster)
    # `ffmpeg -r` also begins one for one, until it is nearly two frames out.
    for frames_apart in (1, 3):
        count = min(8 + math.ceil(frames_apart * frames_to_part), 90)
        for index in range(count):
            reference.at(index)
            distorted.at(index)
        count = min(count, len(reference.moments), len(distorted.moments))
        by_time = Evidence(distorted.moments[:count], reference.moments, range(1), rates)
        shown = np.arange(count)[:, None] + [0, -2, -1, 1, 2]
        last = len(reference.moments) - 1
        by_order = misfit(by_time.correlation_over((shown - 1).clip(0, last), shown.clip(0, last)))
        best_rival = np.hstack([by_time.misfit, by_order[:, 1:]]).min(axis=1)
        if np.clip(best_rival - by_order[:, 0], -1, 1)[-8:].sum() <= COST_OF_A_MOVE:
            return False
    return True
