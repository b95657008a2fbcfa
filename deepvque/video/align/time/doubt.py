"""The cheap check that every frame gets: does it confirm the alignment, or is a search due?"""

import math

import numpy as np

from deepvque.video.align.time.evidence import Evidence, Rates
from deepvque.video.align.time.timeline import Moment

# Doubt is counted in votes, of which one frame casts at most one.
_LIMIT = 1.4
_JUMP_VOTE, _CALM_VOTE = 0.5, -0.05  # three jumps in a row start a search, and a lone one is soon forgotten
_COST_JUMP, _CHANGE_JUMP = 1.5, 3.0  # times the usual
_LEAST_JUMP = 0.1  # in squared 8-bit levels
_USUAL_FRAMES = 16  # that the usual values follow


class Doubt:
    def __init__(self, rates: Rates) -> None:
        self.level = 0.0
        self.confirmed: list[Moment] = []  # the first two frames that confirmed the alignment, and the latest
        self._limit = min(_LIMIT, rates.ahead / rates.slower / 4)  # few frames lie ahead at a low rate
        self._usual_cost = self._usual_change = 0.0

    @property
    def last_confirmed_index(self) -> int:
        return max((frame.index for frame in self.confirmed), default=0)

    def is_raised_by(self, evidence: Evidence) -> bool:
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
        worst = self.level
        for frame, confirms, vote, cost, change in rows:
            if math.isinf(cost):  # the reference has no frame here
                cost = self._usual_cost
            if confirms:
                self.confirmed[2:] = [frame]
                self.level = max(self.level - 1, 0)
            else:
                jumped = cost > _COST_JUMP * self._usual_cost + _LEAST_JUMP
                jumped |= change > _CHANGE_JUMP * self._usual_change + _LEAST_JUMP
                self.level = max(self.level + vote + (_JUMP_VOTE if jumped else _CALM_VOTE), 0)
            self._usual_cost += (cost - self._usual_cost) / _USUAL_FRAMES
            self._usual_change += (change - self._usual_change) / _USUAL_FRAMES
            worst = max(worst, self.level)
        return worst >= self._limit

    def settle(self, evidence: Evidence, rows: list[int]) -> None:
        """A search found these frames where they belong."""
        for row in np.flatnonzero(evidence.confirmations()[rows]):
            self.confirmed[2:] = [evidence.frames[row]]
        recent = rows[-3:]
        self._usual_cost = float(np.nan_to_num(evidence.cost[recent, evidence.current], posinf=0).mean())
        self._usual_change = float(evidence.change[recent].mean())

    def restart(self, first: Moment, cost: float) -> None:
        """A move has put the video right from this frame on."""
        self.confirmed, self._usual_cost = [first] * 3, cost
