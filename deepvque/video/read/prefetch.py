"""Running a generator ahead of its consumers, on a thread."""

import threading
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Generic, TypeVar

T = TypeVar("T")

MAX_ITEMS = 16
MAX_BYTES = 11 << 20
# A thread that waits on a stalled pipe cannot be interrupted. It is a daemon, and is left behind.
STOP_SECONDS = 0.5


class Prefetcher(Generic[T]):
    """A thread that produces `items` into a bounded queue for each of its `readers`, so the slowest sets the pace.

    `share` is the part of the usual bounds that a queue gets.
    """

    def __init__(self, items: Generator[T], nbytes: Callable[[T], int], *, readers: int = 1, share: float = 1) -> None:
        self._nbytes, self._share = nbytes, share
        self.changed = threading.Condition()
        self.end: BaseException | None = None
        self.readers = [Prefetched(self) for _ in range(readers)]
        self._thread = threading.Thread(target=self._produce, args=(items,), name="deepvque-decode", daemon=True)
        self._thread.start()

    def _produce(self, items: Generator[T]) -> None:
        end: BaseException = StopIteration()
        try:
            with closing(items):
                for item in items:
                    with self.changed:
                        for reader in self._listening():
                            reader.queue.append(item)
                        self.changed.notify_all()
                        self.changed.wait_for(self._has_room)
                        if not self._listening():
                            break
        except BaseException as error:
            end = error
        with self.changed:
            self.end = end
            self.changed.notify_all()

    def _listening(self) -> list["Prefetched[T]"]:
        return [reader for reader in self.readers if not reader.stopped]

    def _has_room(self) -> bool:
        longest = max((reader.queue for reader in self.readers), key=len)
        load = len(longest) / self._share
        return len(longest) < 2 or (load < MAX_ITEMS and load * self._nbytes(longest[-1]) < MAX_BYTES)

    def wait(self) -> None:
        """For the thread to end, if every reader has stopped."""
        if not self._listening():
            self._thread.join(STOP_SECONDS)


class Prefetched(Generic[T]):
    """One reader's iterator over the items. Errors arrive in their turn."""

    def __init__(self, producer: Prefetcher[T]) -> None:
        self.producer = producer
        self.queue: deque[T] = deque()
        self.stopped = False

    def __iter__(self) -> "Prefetched[T]":
        return self

    def __next__(self) -> T:
        with self.producer.changed:
            while not self.queue:
                if self.producer.end:
                    raise self.producer.end
                self.producer.changed.wait()
            self.producer.changed.notify_all()
            return self.queue.popleft()

    def stop(self) -> None:
        with self.producer.changed:
            self.stopped = True
            self.queue.clear()
            self.producer.changed.notify_all()
