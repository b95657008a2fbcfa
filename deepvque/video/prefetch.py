"""Running a generator ahead of its consumer, on a thread."""

import threading
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Generic, TypeVar

T = TypeVar("T")

MAX_ITEMS = 16
MAX_BYTES = 40 << 20
# A thread that waits on a stalled pipe cannot be interrupted. It is a daemon, and is left behind.
STOP_SECONDS = 0.5


class Prefetched(Generic[T]):
    """Iterates over `items`, which a thread produces into a queue of bounded size. Errors arrive in their turn."""

    def __init__(self, items: Generator[T], nbytes: Callable[[T], int]) -> None:
        self._nbytes = nbytes
        self._queue: deque[T] = deque()
        self._changed = threading.Condition()
        self._stopped = False
        self._end: BaseException | None = None
        self._thread = threading.Thread(target=self._produce, args=(items,), name="deepvque-decode", daemon=True)
        self._thread.start()

    def _produce(self, items: Generator[T]) -> None:
        end: BaseException = StopIteration()
        try:
            with closing(items):
                for item in items:
                    with self._changed:
                        self._queue.append(item)
                        self._changed.notify()
                        self._changed.wait_for(lambda: self._stopped or not self._is_full())
                        if self._stopped:
                            break
        except BaseException as error:
            end = error
        with self._changed:
            self._end = end
            self._changed.notify()

    def _is_full(self) -> bool:
        count = len(self._queue)
        return count >= MAX_ITEMS or (count >= 2 and count * self._nbytes(self._queue[-1]) >= MAX_BYTES)

    def __iter__(self) -> "Prefetched[T]":
        return self

    def __next__(self) -> T:
        with self._changed:
            while not self._queue:
                if self._end:
                    raise self._end
                self._changed.wait()
            self._changed.notify()
            return self._queue.popleft()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._queue.clear()
            self._changed.notify()

    def wait(self) -> None:
        self._thread.join(STOP_SECONDS)
