"""Decoding ahead on a thread, into bounded queues."""

import threading
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing

from deepvque.video.frame import Frame

# A queue of decoded frames evens out slow ones. It holds about seven of 1080p, and always two.
_MOST_QUEUED_FRAMES = 16
_MOST_QUEUED_BYTES = 22 << 20
_THREADS_A_QUEUE = 4  # each so many threads add those bytes again, since frames then come and go in bursts
# A thread that waits on a stalled pipe cannot be interrupted. It is a daemon, and is left behind.
_STOP_SECONDS = 0.5


class Prefetcher:
    """A thread that produces frames into a bounded queue for each of its `readers`, so the slowest sets the pace.

    `share` is the part of the usual bounds that a queue gets. Waking a thread costs as much as pairing a small frame,
    so with `in_batches` each side wakes the other only for half a queue. That is for sources that never stall.
    """

    def __init__(self, threads: int, *, readers: int = 1, share: float = 1, in_batches: bool = False) -> None:
        self._most_frames = _MOST_QUEUED_FRAMES * share
        self._most_bytes = _MOST_QUEUED_BYTES * share * max(threads // _THREADS_A_QUEUE, 1)
        self.threads = threads
        self._in_batches = in_batches
        self.resume_length = 0  # of the longest queue, at which a producer that waits goes on
        self.changed = threading.Condition()
        self.end: BaseException | None = None
        self.readers = [Prefetched(self) for _ in range(readers)]
        self._thread: threading.Thread | None = None

    def start(self, read: Callable[[], Generator[Frame]]) -> None:
        """Any reader may call it, and the first one counts."""
        with self.changed:
            if not self._thread:
                self._thread = threading.Thread(
                    target=self._produce, args=(read(),), name="deepvque-decode", daemon=True
                )
                self._thread.start()

    def _produce(self, frames: Generator[Frame]) -> None:
        end: BaseException = StopIteration()
        try:
            with closing(frames):
                for count, frame in enumerate(frames):
                    if not self._deliver(frame, count):
                        break
        except BaseException as error:
            end = error
        with self.changed:
            self.end = end
            self.changed.notify_all()

    def _deliver(self, frame: Frame, count: int) -> bool:
        """False once nobody listens."""
        capacity = max(min(self._most_frames, self._most_bytes / frame.nbytes), 2)
        batch = round(capacity / 2) if self._in_batches else 1
        with self.changed:
            for reader in self.readers:
                if not reader.stopped:
                    reader.queue.append(frame)
            is_full = self._longest() >= capacity
            if is_full or count < _MOST_QUEUED_FRAMES or count % batch == 0:  # the first frames are awaited
                self.changed.notify_all()
            if is_full:
                self.resume_length = self._longest() - batch
                self.changed.wait_for(lambda: self._longest() <= self.resume_length)
                self.resume_length = 0
            return self._is_heard()

    def _longest(self) -> int:
        return max(len(reader.queue) for reader in self.readers)

    def _is_heard(self) -> bool:
        return not all(reader.stopped for reader in self.readers)

    def wait(self) -> None:
        """For the thread to end, if every reader has stopped."""
        if self._thread and not self._is_heard():
            self._thread.join(_STOP_SECONDS)


class Prefetched:
    """One reader's iterator over the frames. Errors arrive in their turn."""

    def __init__(self, producer: Prefetcher) -> None:
        self.producer = producer
        self.queue: deque[Frame] = deque()
        self.stopped = False

    def __iter__(self) -> "Prefetched":
        return self

    def __next__(self) -> Frame:
        producer = self.producer
        with producer.changed:
            while not self.queue:
                if producer.end:
                    raise producer.end
                producer.changed.wait()
            frame = self.queue.popleft()
            if len(self.queue) == producer.resume_length != 0:
                producer.changed.notify_all()
            return frame

    def upcoming(self) -> list[Frame]:
        with self.producer.changed:
            return list(self.queue)

    def has_arrived(self, seconds: float) -> bool:
        """Whether the next frame, or the end, is there after waiting at most this long."""
        with self.producer.changed:
            return bool(self.producer.changed.wait_for(lambda: self.queue or self.producer.end, seconds))

    def stop(self) -> None:
        with self.producer.changed:
            self.stopped = True
            self.queue.clear()
            self.producer.changed.notify_all()
