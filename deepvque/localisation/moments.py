"""The pictures of the worst frame, of the worst frame in each of the worst shots, and of the longest interruptions.

Nothing is read twice, so they are chosen as they stream by, from scores that the result later makes exact.
"""

from dataclasses import dataclass
from heapq import nlargest

import numpy as np

from deepvque.features.extractor import Measurement, Volume
from deepvque.localisation.shots import Shots
from deepvque.model import Model
from deepvque.scoring.playback import charged, judder_factor
from deepvque.scoring.score import regressor_of, viewing_gains
from deepvque.video import FramePair

SHOWN_INTERRUPTIONS = 2
_KEPT_SHOTS = 6  # twice those that are shown, because their final scores are pooled in another way
_KEPT_UNSETTLED = 16  # in fast motion every frame is a suspected cut


@dataclass(frozen=True, eq=False)
class Moment:
    """A picture that is on screen from `first_frame` to `last_frame`, with its map."""

    pair: FramePair
    cells: np.ndarray
    first_frame: int
    last_frame: int
    harm: float  # its score, turned so that more is worse


@dataclass(eq=False)
class _Shot:
    worst: Moment
    weight: float
    total_harm: float


class MomentKeeper:
    def __init__(self, model: Model, viewing_distance: float, shots: Shots) -> None:
        self._description = model.description
        self._regressor = regressor_of(model)
        self._gains = viewing_gains(model, viewing_distance)
        self._shots = shots
        self._kept: list[_Shot] = []
        self._interruptions: list[tuple[float, Moment]] = []  # each after its seconds

    def add(self, volume: Volume, measurement: Measurement, pictures: list[tuple[FramePair, np.ndarray]]) -> None:
        """`pictures` has what to show for each pair, with its map."""
        harms = self._harms(volume, measurement).tolist()
        for pair, (shown, cells), harm in zip(volume, pictures, harms, strict=True):
            last_frame = max(shown.index, pair.index + (0 if pair.frozen_until else round(pair.weight) - 1))
            moment = Moment(shown, cells, pair.index, last_frame, harm)
            self._kept.append(_Shot(moment, pair.weight, pair.weight * harm))
            if pair.frozen_until:
                self._interruptions.append((pair.showing.seconds, moment))
        self._interruptions = nlargest(SHOWN_INTERRUPTIONS, self._interruptions, key=lambda one: one[0])
        self._let_go()

    def moments(self) -> list[Moment]:
        worst = [shot.worst for shot in self._joined()]
        return worst + [moment for _, moment in self._interruptions if moment not in worst]

    def _harms(self, volume: Volume, measurement: Measurement) -> np.ndarray:
        scores = self._regressor.predict(measurement.inputs.astype(float) * self._gains)
        higher_is_better = self._description.scale.higher_is_better
        playback = self._description.playback
        if playback and any(pair.showing.missed_motion for pair in volume):
            rows = [(max(pair.weight, 1), pair.showing.seconds, pair.showing.missed_motion) for pair in volume]
            frames, seconds, motion = np.transpose(rows)
            factors = judder_factor(playback.judder, seconds / frames, seconds, motion)
            scores = charged(scores, factors, playback.worst_score, higher_is_better)
        return -scores if higher_is_better else scores

    def _joined(self) -> list[_Shot]:
        by_start: dict[int, _Shot] = {}
        for part in self._kept:
            start = self._shots.start_of(part.worst.pair.index)
            shot = by_start.get(start, _Shot(part.worst, 0, 0))
            worst = max(shot.worst, part.worst, key=lambda moment: moment.harm)
            by_start[start] = _Shot(worst, shot.weight + part.weight, shot.total_harm + part.total_harm)
        return list(by_start.values())

    def _let_go(self) -> None:
        shots = self._joined()
        ended = [shot for shot in shots if shot.worst.pair.index < self._shots.last_certain_start]
        going_on = shots[len(ended) :]
        # Wherever a cut is found among these, the worst on each side of it is the worst so far from that end.
        unsettled = dict.fromkeys([*_worst_so_far(going_on), *_worst_so_far(going_on[::-1])])
        wanted = {
            max(shots, key=lambda shot: shot.worst.harm),
            *nlargest(_KEPT_SHOTS, ended, key=lambda shot: shot.total_harm / (shot.weight or 1)),
            *going_on[:1],
            *nlargest(_KEPT_UNSETTLED, unsettled, key=lambda shot: shot.worst.harm),
        }
        self._kept = [shot for shot in shots if shot in wanted]


def _worst_so_far(shots: list[_Shot]) -> list[_Shot]:
    found = shots[:1]
    for shot in shots:
        if shot.worst.harm > found[-1].worst.harm:
            found.append(shot)
    return found
