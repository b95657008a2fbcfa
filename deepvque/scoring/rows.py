"""What the scoring pass keeps of a pair of videos: a row of numbers for each pair of frames."""

import json
import zlib
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import msgspec
import numpy as np

from deepvque.features.extractor import Measurement, Volume
from deepvque.scoring.pooling import frame_rate
from deepvque.video import FramePair, PairReport
from deepvque.video.picture import Showing
from deepvque.video.weights import by_frame, first_pairs, weighted_mean

_LEAST_FROZEN_SECONDS = 0.25  # a picture that stays for less is of a lower rate, which has no place in a heatmap


@dataclass(frozen=True, eq=False)
class Features:
    """Each array has a row for each `FramePair`."""

    inputs: np.ndarray  # the regressor's, for the picture on screen; it has no rows if no model ran
    frame: np.ndarray
    time: np.ndarray  # in seconds
    distorted_frame: np.ndarray
    weight: np.ndarray  # its time on screen, in frames of the reference
    showing: np.ndarray  # a column for each field of `Showing`
    report: PairReport
    device: str
    peers: dict[str, np.ndarray] = field(default_factory=dict)  # NaN where `Peers.every` skipped a pair
    unavailable: dict[str, str] = field(default_factory=dict)  # peers that cannot run on these pictures, and why
    worst_windows: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # see `WorstWindows.table`
    bitrate: float | None = None  # of the distorted file; only the runner asks, so that a worker does it

    @property
    def fps(self) -> float:
        """The mean rate of the reference's frames."""
        return frame_rate(self.time[first_pairs(self.frame)], self.report.reference.fps)

    def part(self, pairs: slice) -> "Features":
        """What the model measured of these pairs. The report stays that of the whole video."""
        rows = self.inputs, self.frame, self.time, self.distorted_frame, self.weight, self.showing
        inputs, frame, time, distorted_frame, weight, showing = (column[pairs] for column in rows)
        return Features(inputs, frame, time, distorted_frame, weight, showing, self.report, self.device)

    def peer_mean(self, name: str) -> float | None:
        """Over the time on screen. None if that peer is unavailable."""
        if name in self.unavailable:
            return None
        is_sampled = ~np.isnan(self.peers[name])
        return float(weighted_mean(self.peers[name][is_sampled], self.weight[is_sampled]))

    def peer_by_frame(self, name: str) -> np.ndarray:
        """A value for each reference frame."""
        return by_frame(self.peers[name], self.frame, self.weight)

    def to_bytes(self) -> bytes:
        # The standard library's JSON, because it keeps NaN, and names of files that are not UTF-8.
        text = json.dumps(msgspec.to_builtins(self, enc_hook=_to_plain))
        return zlib.compress(text.encode(), level=1)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises `ValueError` for bytes that `to_bytes` did not write."""
        try:
            return msgspec.convert(json.loads(zlib.decompress(data)), cls, dec_hook=_from_plain)
        except (zlib.error, msgspec.ValidationError) as error:
            raise ValueError(f"these are not stored features: {error}") from error


def _to_plain(values: np.ndarray | array) -> tuple[str, tuple[int, ...], bytes]:
    numbers = np.asarray(values)
    return numbers.dtype.str, numbers.shape, numbers.tobytes()


def _from_plain(kind: type, plain: Any) -> np.ndarray | array:
    dtype, shape, data = msgspec.convert(plain, tuple[str, tuple[int, ...], bytes])
    numbers = np.frombuffer(data, dtype).reshape(shape).copy()
    return array(numbers.dtype.char, numbers.tolist()) if kind is array else numbers


class Rows:
    """Keeps a row of numbers for each pair. As an observer it adds their inputs, and reports progress."""

    def __init__(self, on_frames_done: Callable[[int], None]) -> None:
        self._on_frames_done = on_frames_done
        self._places = array("d")
        self._showings = array("d")
        self._inputs: list[np.ndarray] = []
        self._pair_counts = array("q")  # for each pair that is measured, the pairs that it stands for
        self._frames_by_then: deque[int] = deque()  # for each that is under way, the frames that are done with it

    def to_measure(self, pairs: Iterable[FramePair]) -> Iterator[FramePair]:
        """Each picture with its own source, if the pairs name that: once, with the weight of all its time on screen."""
        waiting = None
        frames = 0
        last_index = -1
        for pair in pairs:
            if waiting and pair.own_source and pair.own_source.is_held:
                waiting = _held_on(waiting, pair)
                self._pair_counts[-1] += 1
            else:
                if waiting:
                    self._frames_by_then.append(frames)
                    yield waiting
                waiting = _with_own_source(pair)
                self._pair_counts.append(1)
            self._places.extend((pair.index, pair.seconds, pair.distorted_index, pair.weight))
            self._showings.extend(pair.showing)
            frames += pair.index != last_index
            last_index = pair.index
        if waiting:
            self._frames_by_then.append(frames)
            yield waiting

    def __call__(self, volume: Volume, measurement: Measurement) -> None:
        self._inputs.append(measurement.inputs)
        self._on_frames_done(max(self._frames_by_then.popleft() for _ in volume))

    def features(self, report: PairReport, device: str) -> Features:
        showing = np.reshape(self._showings, (-1, len(Showing._fields)))
        frame, time, distorted_frame, weight = np.reshape(self._places, (len(showing), -1)).T
        inputs = np.concatenate(self._inputs, dtype=float)
        if len(inputs):
            inputs = inputs.repeat(self._pair_counts, axis=0)
        return Features(inputs, frame.astype(int), time, distorted_frame.astype(int), weight, showing, report, device)


def _held_on(held: FramePair, pair: FramePair) -> FramePair:
    showing = held.showing._replace(
        seconds=held.showing.seconds + pair.showing.seconds,
        missed_motion=max(held.showing.missed_motion, pair.showing.missed_motion),
    )
    is_frozen = pair.showing.missed_motion > 0 and showing.seconds > _LEAST_FROZEN_SECONDS
    return replace(held, weight=held.weight + pair.weight, showing=showing, frozen_until=pair if is_frozen else None)


def _with_own_source(pair: FramePair) -> FramePair:
    own = pair.own_source
    if not own:
        return pair
    return replace(
        pair, reference=own.reference, distorted=own.distorted, reference_key=own.reference_key, own_source=None
    )
