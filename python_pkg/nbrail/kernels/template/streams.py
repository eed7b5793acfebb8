"""stdout and stderr for a kernel that is made before its threads are."""

from __future__ import annotations

import codecs
import contextlib
import functools
import itertools
import os
import queue
import select
import threading
import time
from collections import deque
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from ipykernel.iostream import IOPubThread, OutStream

# Not time.monotonic, which a notebook may fake, as freezegun does.
_clock = functools.partial(time.clock_gettime, time.CLOCK_MONOTONIC)


class _NoThread(IOPubThread):
    """Stands in for the IOPub thread until the fork has one."""

    def __init__(self) -> None:
        self.io_loop = None  # type: ignore[assignment]

    def schedule(self, f: Callable[[], None]) -> None:
        f()


class FlushTimer:
    """One thread for both streams, so that neither overtakes the other."""

    def __init__(self) -> None:
        self._orders: queue.SimpleQueue[tuple[float, DirectStream]] = queue.SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def flush_at(self, moment: float, stream: DirectStream) -> None:
        self._orders.put((moment, stream))

    def _serve(self) -> None:
        while True:
            moment, stream = self._orders.get()
            time.sleep(max(0, moment - _clock()))
            stream.flush()


class DirectStream(OutStream):
    """Flushes on the caller's thread. Libraries keep the streams they saw at import, so forks keep these objects."""

    def __init__(self, session: Any, name: str) -> None:
        super().__init__(session, _NoThread(), name, watchfd=False)
        self._pending: deque[tuple[dict[str, Any], str]] = deque()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._start_alone()
        os.register_at_fork(after_in_child=self._start_alone)

    def _start_alone(self) -> None:
        """With no thread to flush later, as in a child of the kernel, each write is sent at once."""
        self._pending.clear()
        self._flush_lock = threading.RLock()
        self._buffer_lock = threading.RLock()
        self._timer: FlushTimer | None = None
        self._flush_due = 0.0
        self._pipe: int | None = None

    def connect(self, iopub_thread: IOPubThread, timer: FlushTimer, pipe: int, original_fd: int) -> None:
        """Starts the timed flush, and takes in what C code and subprocesses write to `pipe`."""
        self.pub_thread = iopub_thread
        self._original_stdstream_copy = original_fd
        self._pipe = pipe
        os.set_blocking(pipe, False)
        self._timer = timer
        threading.Thread(target=self._watch_pipe, args=[pipe], daemon=True).start()

    def hand_back(self) -> None:
        """At exit, where the threads may be stopped while they hold the lock. The service reads the pipe's rest."""
        with self._flush_lock:
            self.flush()
            self._start_alone()

    def write(self, string: str) -> int:
        if not isinstance(string, str):
            raise TypeError(f"write() argument must be str, not {type(string)}")
        if self.pub_thread is None:
            raise ValueError("I/O operation on closed file")
        self._pending.append((self.parent_header, string))
        if (timer := self._timer) is None:
            self.flush()
        elif (now := _clock()) >= self._flush_due:
            self._flush_due = now + self.flush_interval
            timer.flush_at(self._flush_due, self)
        return len(string)

    def flush(self) -> None:
        with self._flush_lock:
            self._read_pipe()
            if not self._pending:
                return
            written = [self._pending.popleft() for _ in range(len(self._pending))]
            for parent, texts in itertools.groupby(written, itemgetter(0)):
                self._buffers[frozenset(parent.items())].write("".join(map(itemgetter(1), texts)))
            self._flush()

    def _watch_pipe(self, pipe: int) -> None:
        waiting = select.poll()
        waiting.register(pipe, select.POLLIN)
        while waiting.poll()[0][1] & select.POLLIN and self._pipe is not None:
            # At once, because these may be the last words of a library that is about to abort.
            self.flush()

    def _read_pipe(self) -> None:
        if self._pipe is not None:
            with contextlib.suppress(BlockingIOError):
                if text := self._decoder.decode(os.read(self._pipe, 1 << 20)):
                    self._pending.append((self.parent_header, text))
