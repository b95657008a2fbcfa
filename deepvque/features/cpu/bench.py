"""Running the same work on pair after pair of pictures, as a replay of its kernel calls."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from deepvque.features.cpu.workspace import Workspace
from deepvque.features.extractor import Volume
from deepvque.kernels.replay import Replay
from deepvque.video.picture import Picture

_MOST_REPLAYS = 8  # a video needs two, and more only if its format changes
_Result = TypeVar("_Result")


class Bench:
    """All that measuring writes to, with the kernel calls that it took. It is for one thread at a time."""

    def __init__(self) -> None:
        self._workspace = Workspace({})
        self._replays: dict[Hashable, Replay[Any]] = {}
        self._picture_size = 0, 0

    def run(
        self, work: Callable[[Volume, np.ndarray, Workspace], _Result], pairs: Volume, shares: np.ndarray
    ) -> _Result:
        """What `work` gives for these. Its arrays last until the next run."""
        planes = [plane for pair in pairs for picture in (pair.reference, pair.distorted) for plane in picture.planes]
        inputs = [shares, *[plane.samples for plane in planes]]

        def on_stand_ins(stand_ins: list[np.ndarray]) -> _Result:
            others = (replace(plane, samples=own) for plane, own in zip(planes, stand_ins[1:], strict=True))
            alike = [
                replace(pair, reference=Picture(*islice(others, 3)), distorted=Picture(*islice(others, 3)))
                for pair in pairs
            ]
            return work(alike, stand_ins[0], self._workspace)

        # A workspace's arrays move when they grow, and replays that hand signals on must agree on them.
        if self._picture_size != (planes[0].height, planes[0].width) or len(self._replays) > _MOST_REPLAYS:
            self._picture_size = planes[0].height, planes[0].width
            self._replays.clear()
        form = work, *[(one.samples.shape, one.samples.dtype, one.width, one.gain, one.offset) for one in planes]
        if form not in self._replays:
            self._replays[form] = Replay(on_stand_ins, inputs)
        result: _Result = self._replays[form](inputs)
        return result
