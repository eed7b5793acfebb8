"""A step's log: plain text, only ever appended to."""

import codecs
import re
from pathlib import Path

_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CHUNK = 1 << 18


def without_colours(text: str) -> str:
    return _COLOURS.sub("", text)


class LogWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("ab")
        self._heading: str | None = None
        self._at_line_start = True

    def announce(self, heading: str) -> None:
        """Written before the next text, so a silent cell leaves no line."""
        self._heading = heading

    def write(self, text: str) -> None:
        if self._heading:
            heading, self._heading = self._heading, None
            self.write_line(f"── {heading} ──")
        if text := without_colours(text):
            self._file.write(text.encode(errors="replace"))
            self._file.flush()
            self._at_line_start = text.endswith("\n")

    def write_line(self, text: str) -> None:
        self.write(f"{'' if self._at_line_start or self._heading else chr(10)}{text}\n")

    def close(self) -> None:
        self._file.close()


def read_log(path: Path, offset: int) -> tuple[str, int, int]:
    """Some text, with its start and end. A negative offset counts from the end, and is moved to a line's start."""
    try:
        with path.open("rb") as file:
            if offset < 0:
                if file.seek(max(0, file.seek(0, 2) + offset)):
                    file.readline(4096)
                offset = file.tell()
            file.seek(offset)
            chunk = file.read(_CHUNK)
    except FileNotFoundError:
        return "", max(offset, 0), max(offset, 0)
    text, length = codecs.utf_8_decode(chunk, "replace", False)
    return text, offset, offset + length
