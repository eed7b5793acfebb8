"""Folds a kernel's messages into cell outputs, through nbclient, and keeps them to a bounded size."""

import asyncio
from collections.abc import Callable
from typing import Any

from nbclient import NotebookClient
from nbformat import NotebookNode

from nbrail.kernels.kernel import Message

MAX_STREAM_CHARACTERS = 1_000_000
MAX_OUTPUTS = 10_000
MAX_RICH_CHARACTERS = 200_000_000

_TAIL_CHARACTERS = 100_000
_WIDGET_REPLY_DELAY = 0.02


class OutputFolder(NotebookClient):
    """One for each step. nbclient's own kernel handling goes unused."""

    def __init__(self, notebook: NotebookNode, send_comm: Callable[[dict[str, Any]], None]) -> None:
        super().__init__(notebook, record_timing=False)
        self.widget_replies = WidgetReplies(send_comm)
        self.kc = self.widget_replies  # type: ignore[assignment]
        # Positions of the cells whose outputs have changed. The caller empties it.
        self.changed: set[int] = set()

    def begin_cell(self, index: int) -> None:
        self._index = index
        self._cell = self.nb.cells[index]
        self._budget = _Budget()
        self.clear_before_next_output = False
        self.changed.add(index)

    def fold(self, message: Message) -> None:
        content = message["content"]
        if message["msg_type"].startswith("comm"):
            content.setdefault("data", {})
            if message["msg_type"] == "comm_open" and content.get("target_name") not in self.comm_open_handlers:
                return
        elif display_id := (content.get("transient") or {}).get("display_id"):
            self.changed.update(self._display_id_map.get(display_id, ()))
        if message["msg_type"] in ("display_data", "update_display_data", "execute_result"):
            content["data"] = {_normalize_mime_type(key): value for key, value in content["data"].items()}
        self.changed.add(self._index)
        self.process_message(message, self._cell, self._index)

    def output(self, outs: list[NotebookNode], msg: Message, display_id: str | None, cell_index: int) -> None:
        if self.output_hook_stack[msg["parent_header"]["msg_id"]]:
            super().output(outs, msg, display_id, cell_index)
            return
        if self.clear_before_next_output:
            self.clear_output(outs, {**msg, "content": {"wait": False}}, cell_index)
            self.clear_before_next_output = False
        if not outs:
            self._budget = _Budget()
        if msg["msg_type"] == "stream":
            self._budget.add_stream(outs, msg["content"]["name"], msg["content"]["text"])
        elif msg["msg_type"] == "error" or self._budget.admits(outs, _size(msg["content"].get("data"))):
            super().output(outs, msg, display_id, cell_index)


class _Budget:
    """What one cell may still hold. Past it, the start and the end of the text stay, with a note between them."""

    def __init__(self) -> None:
        self._stream_characters = 0
        self._rich_characters = 0
        self._outputs_cut = 0
        self._count_note: NotebookNode | None = None
        self._text_note: NotebookNode | None = None
        self._tail = ""

    def admits(self, outs: list[NotebookNode], characters: int) -> bool:
        self._rich_characters += characters
        if len(outs) < MAX_OUTPUTS and self._rich_characters <= MAX_RICH_CHARACTERS:
            return True
        self._outputs_cut += 1
        if self._count_note is None:
            outs.append(note := _stream("stderr", ""))
            self._count_note = note
        self._count_note["text"] = f"[nbrail cut {self._outputs_cut:,} more outputs. Their text is in the log.]\n"
        return False

    def add_stream(self, outs: list[NotebookNode], name: str, text: str) -> None:
        self._stream_characters += len(text)
        if self._stream_characters > MAX_STREAM_CHARACTERS:
            self._add_past_limit(outs, name, text)
        elif outs and outs[-1].get("name") == name and outs[-1] is not self._count_note:
            outs[-1]["text"] += text
        elif self.admits(outs, 0):
            outs.append(_stream(name, text))

    def _add_past_limit(self, outs: list[NotebookNode], name: str, text: str) -> None:
        if self._text_note is None:
            room = len(text) - (self._stream_characters - MAX_STREAM_CHARACTERS)
            outs.append(_stream(name, text[:room]))
            outs.append(note := _stream(name, ""))
            self._text_note, text = note, text[room:]
        self._tail = (self._tail + text)[-_TAIL_CHARACTERS:]
        cut = self._stream_characters - MAX_STREAM_CHARACTERS - len(self._tail)
        notice = f"\n[nbrail cut {cut:,} characters here. The log has them all.]\n" if cut else ""
        self._text_note["text"] = notice + self._tail


def _normalize_mime_type(mime_type: str) -> str:
    """Altair sends `application/vnd.vegalite.v6.json`, but nbformat accepts an object only for a `+json` type."""
    return f"{mime_type.removesuffix('.json')}+json" if mime_type.endswith(".json") else mime_type


def _stream(name: str, text: str) -> NotebookNode:
    return NotebookNode(output_type="stream", name=name, text=text)


def _size(data: dict[str, Any] | None) -> int:
    return sum(len(value if isinstance(value, str) else str(value)) for value in (data or {}).values())


class WidgetReplies:
    """The kernel client that nbclient's Output widgets write their state to.

    They send the whole state after every line. Only the latest matters, so replies wait a moment and are merged.
    """

    def __init__(self, send_comm: Callable[[dict[str, Any]], None]) -> None:
        self.session = self.shell_channel = self
        self._send_comm = send_comm
        self._waiting: dict[str, dict[str, Any]] = {}
        self._timer: asyncio.TimerHandle | None = None

    def msg(self, _kind: str, content: dict[str, Any], **_: object) -> dict[str, Any]:
        return content

    def send(self, content: dict[str, Any]) -> None:
        self._waiting[content["comm_id"]] = content
        self._timer = self._timer or asyncio.get_running_loop().call_later(_WIDGET_REPLY_DELAY, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        for content in self._waiting.values():
            self._send_comm(content)
        self._waiting.clear()
