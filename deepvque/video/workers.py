"""Slow work on frames, done ahead on other threads where there are cores to spare, and delivered in order."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from deepvque.errors import InputError

FEWEST_SHARED_THREADS = 3  # with fewer, a thread for each input already fills the cores
_MOST_THREADS = 16  # as in FFmpeg's decoders; more would only cost memory

Made = TypeVar("Made")


def share_of(threads: int) -> int:
    """For one stage of a pair that has `threads` in all: a little over half, since one is usually the slowest."""
    return min(threads // 2 + 1, _MOST_THREADS) if threads >= FEWEST_SHARED_THREADS else 1


class FrameWorkers:
    """With a `count` of 1 there are none, and each job is done at once by its caller."""

    def __init__(self, threads: int) -> None:
        self.count = share_of(threads)
        self._pool = ThreadPoolExecutor(self.count, "deepvque-convert") if self.count > 1 else None

    def begin(self, job: Callable[[], Made]) -> Made | Future[Made]:
        return self._pool.submit(job) if self._pool else job()

    def in_order(self, begun: Iterator[Made | Future[Made]]) -> Iterator[Made]:
        """It reads `begun` ahead only while a job is under way. An error there waits for its turn."""
        waiting: deque[Made | Future[Made]] = deque()
        failure = None
        while True:
            try:
                waiting.append(next(begun))
            except StopIteration:
                break
            except InputError as error:
                failure = error
                break
            while waiting and (len(waiting) > self.count or not isinstance(waiting[0], Future)):
                yield result_of(waiting.popleft())
        while waiting:
            yield result_of(waiting.popleft())
        if failure:
            raise failure

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)


def result_of(begun: Made | Future[Made]) -> Made:
    return begun.result() if isinstance(begun, Future) else begun
