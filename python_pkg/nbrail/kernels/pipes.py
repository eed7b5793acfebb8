"""Reading sockets and pipes on the event loop, with a way to read what is already there."""

import asyncio
import codecs
import os
from collections.abc import Callable

_CHUNK = 1 << 18


class Reader:
    """Owns a file descriptor, and passes on its bytes as they come. An empty chunk is the end."""

    def __init__(self, fd: int, on_bytes: Callable[[bytes], None]) -> None:
        self._fd: int | None = fd
        self._on_bytes = on_bytes
        self._loop = asyncio.get_running_loop()
        os.set_blocking(fd, False)
        self._loop.add_reader(fd, self._read)

    def _read(self) -> bool:
        if self._fd is None:
            return False
        try:
            chunk = os.read(self._fd, _CHUNK)
        except BlockingIOError:
            return False
        except ConnectionError:
            chunk = b""
        if not chunk:
            self.close()
        self._on_bytes(chunk)
        return bool(chunk)

    def drain(self) -> None:
        # Bounded, since a child that outlives the kernel may write for ever.
        for _ in range(64):
            if not self._read():
                return

    def close(self) -> None:
        if self._fd is not None:
            self._loop.remove_reader(self._fd)
            os.close(self._fd)
            self._fd = None


def as_text(on_text: Callable[[str], None]) -> Callable[[bytes], None]:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def on_bytes(chunk: bytes) -> None:
        if text := decoder.decode(chunk, final=not chunk):
            on_text(text)

    return on_bytes


def as_lines(on_line: Callable[[bytes], None]) -> Callable[[bytes], None]:
    partial: list[bytes] = []

    def on_bytes(chunk: bytes) -> None:
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[0] = b"".join([*partial, lines[0]])
            partial.clear()
        partial.append(rest)
        for line in filter(None, lines):
            on_line(line)

    return on_bytes
