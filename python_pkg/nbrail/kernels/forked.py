"""A kernel forked from a template, whose cells are driven from inside it."""

import asyncio
import base64
import contextlib
import fcntl
import json
import os
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from .kernel import Kernel, execute_request
from .pipes import Reader, as_lines, as_text
from .process import SupervisedProcess

Fork = Callable[[dict[str, str], list[int]], None]


class ForkedKernel(Kernel):
    warm = True
    # Set when the fork is given to a step.
    cwd: str
    variables: dict[str, str]

    def __init__(self, sockets_folder: Path, fork: Fork, preloaded: frozenset[str]) -> None:
        super().__init__(sockets_folder)
        self.preloaded = preloaded
        self._request_id = ""
        self._unsent = bytearray()
        control, supervisor_control = socket.socketpair()
        self._channel, their_channel = socket.socketpair()
        raw, stdout, stderr = os.pipe(), os.pipe(), os.pipe()
        for pipe in (stdout, stderr):
            # C code that holds the GIL blocks for ever once the pipe is full, since Python empties it.
            with contextlib.suppress(OSError):
                fcntl.fcntl(pipe[0], fcntl.F_SETPIPE_SZ, 1 << 20)
        theirs = [supervisor_control.detach(), their_channel.detach(), raw[1]]
        fork({"fork": "step", "connection_file": str(self.connection_file)}, [*theirs, *stdout, *stderr])
        for fd in (*theirs, stdout[1], stderr[1]):
            os.close(fd)

        self._pipes = {"stdout": stdout[0], "stderr": stderr[0]}
        self._readers = [
            Reader(os.dup(self._channel.fileno()), as_lines(self._on_line)),
            Reader(raw[0], as_text(self._on_process_output)),
        ]
        self._watch(SupervisedProcess(control))

    async def start(self) -> dict[str, Any]:
        reply = await self._request("enter_request", "enter", {"cwd": self.cwd, "env": self.variables})
        return dict(reply["language_info"])

    def execute(self, request_id: str, code: str, cell_id: str | None) -> asyncio.Future[dict[str, Any]]:
        return self._request(
            "execute_request", request_id, execute_request(code, silent=not cell_id), {"cellId": cell_id}
        )

    def send_comm(self, content: dict[str, Any]) -> None:
        self._send("comm_msg", "comm", content)

    def _request_shutdown(self) -> None:
        self._send("shutdown_request", "shutdown", {})

    def _request(
        self, kind: str, request_id: str, content: dict[str, Any], metadata: dict[str, Any] | None = None
    ) -> asyncio.Future[dict[str, Any]]:
        reply = self._expect()
        self._request_id = request_id
        self._send(kind, request_id, content, metadata)
        return reply

    def _send(
        self, kind: str, request_id: str, content: dict[str, Any], metadata: dict[str, Any] | None = None
    ) -> None:
        waiting = bool(self._unsent)
        request = {"kind": kind, "id": request_id, "content": content, "metadata": metadata or {}}
        self._unsent += json.dumps(request).encode() + b"\n"
        if not waiting and not self._write():
            asyncio.get_running_loop().add_writer(self._channel, self._write_rest)

    def _write(self) -> bool:
        """True once nothing is left to send. A busy kernel reads nothing, and must not block the service."""
        try:
            del self._unsent[: self._channel.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()  # The supervisor reports the death.
        return not self._unsent

    def _write_rest(self) -> None:
        if self._write():
            asyncio.get_running_loop().remove_writer(self._channel)

    def _on_line(self, line: bytes) -> None:
        text = line.decode(errors="replace")
        try:
            (kind, parent_id, buffers), content = from_json(text)
        except ValueError:
            try:
                # Slower, but it takes deep nesting and lone surrogates.
                (kind, parent_id, buffers), content = json.loads(text)
            except (ValueError, RecursionError):
                self._on_process_output("nbrail: an output was lost, since its process stopped while sending it.\n")
                return
        if kind.endswith("_reply"):
            if parent_id == self._request_id:
                self._answer(content)
        else:
            self._publish(kind, parent_id, content, [base64.b64decode(buffer) for buffer in buffers])

    def _publish(self, kind: str, parent_id: str, content: dict[str, Any], buffers: list[bytes]) -> None:
        if self._listener:
            message = {"msg_type": kind, "header": {"msg_type": kind}, "parent_header": {"msg_id": parent_id}}
            self._listener.on_message({**message, "content": content, "buffers": buffers})

    def _on_process_output(self, text: str) -> None:
        if self._listener:
            self._listener.on_process_output(text)

    def _drain(self) -> None:
        for reader in self._readers:
            reader.drain()
        for name, fd in self._pipes.items():
            os.set_blocking(fd, False)
            with contextlib.suppress(BlockingIOError):
                if last_words := os.read(fd, 1 << 20).decode(errors="replace"):
                    self._publish("stream", self._request_id, {"name": name, "text": last_words}, [])

    def _disconnect(self) -> None:
        for reader in self._readers:
            reader.close()
        while self._pipes:
            os.close(self._pipes.popitem()[1])
        if self._unsent:
            asyncio.get_running_loop().remove_writer(self._channel)
            self._unsent.clear()
        self._channel.close()
