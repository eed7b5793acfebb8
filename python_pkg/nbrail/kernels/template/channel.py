"""Hands the kernel's messages straight to the service, without ZeroMQ's threads in between."""

from __future__ import annotations

import base64
import contextlib
import fcntl
import json
import os
import socket
import tempfile
import threading
from typing import IO, Any

from jupyter_client.session import Session

DRIVER_SESSION = "nbrail"


class Channel:
    """A socket that carries a JSON message on each line. Threads and forked children may all write to it."""

    def __init__(self) -> None:
        self.messages_sent = 0
        self._connection: socket.socket | None = None
        self._process_lock: IO[bytes]
        self._renew_thread_lock()
        os.register_at_fork(after_in_child=self._renew_thread_lock)

    def _renew_thread_lock(self) -> None:
        self._thread_lock = threading.RLock()

    def connect(self, connection: socket.socket, folder: str) -> None:
        self._connection = connection
        self._process_lock = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (open for the kernel's life)

    def send(self, kind: str, parent_id: str, content: bytes, buffers: list[Any] | None = None) -> None:
        self.messages_sent += 1
        if self._connection is None:
            return
        envelope = json.dumps([kind, parent_id, [base64.b64encode(buffer).decode() for buffer in buffers or ()]])
        # The leading newline ends any line that a killed or interrupted writer left half written.
        line = b"\n[%b,%b]\n" % (envelope.encode(), content)
        with self._thread_lock, contextlib.suppress(BrokenPipeError, ConnectionResetError):
            fcntl.lockf(self._process_lock, fcntl.LOCK_EX)
            try:
                self._connection.sendall(line)
            finally:
                fcntl.lockf(self._process_lock, fcntl.LOCK_UN)


class ChannelSession(Session):
    """Sends what belongs to the driver's cells down the channel. Clients on the sockets are served as usual."""

    channel: Channel

    def send(
        self,
        stream: Any,
        msg_or_type: dict[str, Any] | str,
        content: dict[str, Any] | None = None,
        parent: dict[str, Any] | None = None,
        ident: Any = None,
        buffers: list[Any] | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> dict[str, Any] | None:
        if isinstance(msg_or_type, str):
            cause = parent.get("header", parent) if parent else {}
            message: dict[str, Any] = {"msg_type": msg_or_type, "content": content or {}, "buffers": buffers}
        else:
            cause, message = msg_or_type["parent_header"], msg_or_type
        if cause and cause.get("session") != DRIVER_SESSION:
            return super().send(stream, msg_or_type, content, parent, ident, buffers, *args, **kwargs)
        if message["msg_type"] not in ("status", "execute_input"):
            body = message["content"]
            packed = body if isinstance(body, bytes) else self.pack(body)
            self.channel.send(message["msg_type"], cause.get("msg_id", ""), packed, buffers or message.get("buffers"))
        return message
