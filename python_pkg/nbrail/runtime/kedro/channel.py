"""Messages to the service. They travel within stderr, so that they keep their order with all that is printed.

Threads and workers write at once, so a message is cut into frames that a pipe takes whole.
"""

from __future__ import annotations

import functools
import importlib
import json
import os
import re
import threading
from collections.abc import Iterator
from typing import Any

_MARK = "\0nbrail-kedro "
_FRAME = re.compile(f"{_MARK}([0-9-]+) ([+.])([^\0]*)\0")
_PIECE = 4000


def carry_out(order_path: str) -> None:
    """Calls the function that the order names, and sends what it returns."""
    with open(order_path, encoding="utf-8") as file:
        order = json.load(file)
    os.dup2(_pipe(), 1)
    module, _, function = order["function"].rpartition(".")
    answer = getattr(importlib.import_module(f"..{module}", __package__), function)(**order["arguments"])
    send(None, "answer", answer)


@functools.cache
def _pipe() -> int:
    """Our own descriptor, since the user's code may point 1 and 2 elsewhere."""
    return os.dup(2)


def send(node: str | None, kind: str, value: Any) -> None:
    text = json.dumps([node, kind, value])
    for start in range(0, len(text), _PIECE):
        more = "+" if start + _PIECE < len(text) else "."
        frame = f"{_MARK}{os.getpid()}-{threading.get_ident()} {more}{text[start : start + _PIECE]}\0"
        os.write(_pipe(), frame.encode())


class Receiver:
    """The service's end."""

    def __init__(self) -> None:
        self._unread = ""
        self._pieces: dict[str, list[str]] = {}

    def feed(self, text: str) -> Iterator[tuple[str | None, str, Any]]:
        """Gives (node, kind, value). What was written outside any frame is "text" of no node."""
        text, position = self._unread + text, 0
        for frame in _FRAME.finditer(text):
            if frame.start() > position:
                yield None, "text", text[position : frame.start()]
            position = frame.end()
            self._pieces.setdefault(frame[1], []).append(frame[3])
            if frame[2] == ".":
                node, kind, value = json.loads("".join(self._pieces.pop(frame[1])))
                yield node, kind, value
        cut = text.rfind("\0", position)
        if cut < 0 or not _MARK.startswith(text[cut : cut + len(_MARK)]):
            cut = len(text)
        self._unread = text[cut:]
        if cut > position:
            yield None, "text", text[position:cut]
