"""The reference's shots, as far as they are known while its frames stream by."""

from bisect import bisect_right

from deepvque.video import FramePair


class Shots:
    """A suspected cut counts as one until it is settled, so that nothing is let go that a new shot may need."""

    def __init__(self) -> None:
        self._starts = [0]
        self._suspected: list[int] = []

    @property
    def last_certain_start(self) -> int:
        return self._starts[-1]

    def see(self, pair: FramePair) -> None:
        known = pair.cuts
        if known.last_found > self._starts[-1]:
            self._starts.append(known.last_found)
        self._suspected = [cut for cut in {*self._suspected, known.last_suspected} if cut > known.settled_until]

    def settle(self, cuts: tuple[int, ...]) -> None:
        self._starts = [0, *cuts]
        self._suspected = []

    def certain_start_of(self, frame: int) -> int:
        return self._starts[bisect_right(self._starts, frame) - 1]

    def start_of(self, frame: int) -> int:
        return max([self.certain_start_of(frame), *(cut for cut in self._suspected if cut <= frame)])
