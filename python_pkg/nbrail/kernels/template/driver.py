"""Runs the service's cells inside a forked kernel, on the kernel's own event loop."""

from __future__ import annotations

import asyncio
import contextvars
import json
import os
import socket
from typing import TYPE_CHECKING, Any

from .channel import DRIVER_SESSION
from .pages import copy_pages_until_asked
from .streams import FlushTimer

if TYPE_CHECKING:
    from .app import ForkableApp


def drive(app: ForkableApp, connection_file: str, channel_fd: int, raw_fd: int, *pipes: int) -> None:
    """Serves one step. `pipes` holds both ends of a pipe for stdout, then of one for stderr."""
    connection = socket.socket(fileno=channel_fd)
    app.channel.connect(connection, os.path.dirname(connection_file))
    os.dup2(raw_fd, 1)
    os.dup2(raw_fd, 2)
    app.connect(connection_file)
    timer = FlushTimer()
    for fd, stream, read_end, write_end in zip((1, 2), app.streams, pipes[::2], pipes[1::2], strict=True):
        os.dup2(write_end, fd)
        os.close(write_end)
        stream.connect(app.iopub_thread, timer, read_end, os.dup(raw_fd))
    app.kernel.start()

    driver = _Driver(app, connection)
    loop = app.kernel.io_loop
    loop.asyncio_loop.add_reader(connection, driver.read_requests)
    app.io_loop = loop
    loop.add_callback(copy_pages_until_asked, connection)
    loop.start()


class _Driver:
    def __init__(self, app: ForkableApp, connection: socket.socket) -> None:
        self._app = app
        self._kernel = app.kernel
        self._connection = connection
        self._unread = bytearray()
        # Context variables, such as numpy's print options, carry over from cell to cell.
        self._context = contextvars.copy_context()
        self._cell: asyncio.Task[None] | None = None

    def read_requests(self) -> None:
        received = self._connection.recv(1 << 20)
        if not received:
            os._exit(1)
        self._unread += received
        if b"\n" in received:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._dispatch(**json.loads(line))

    def _dispatch(self, kind: str, id: str, content: dict[str, Any], metadata: dict[str, Any]) -> None:
        header = {**self._app.session.msg_header(kind), "msg_id": id, "session": DRIVER_SESSION}
        message = {"msg_id": id, "msg_type": kind, "header": header, "parent_header": {}, "metadata": metadata}
        message.update(content=content, buffers=[])
        if kind == "execute_request":
            self._cell = asyncio.create_task(self._execute(message), context=self._context)
        elif kind == "comm_msg":
            contextvars.copy_context().run(self._deliver_comm, message)
        elif kind == "enter_request":
            self._context.run(self._enter, id, content)
        elif kind == "shutdown_request":
            self._kernel.io_loop.stop()

    def _enter(self, request_id: str, content: dict[str, Any]) -> None:
        try:
            self._app.enter(content["cwd"], content["env"])
        except BaseException as error:
            os.write(2, f"{type(error).__name__}: {error}\n".encode(errors="replace"))
            os._exit(1)
        reply = json.dumps({"language_info": self._kernel.language_info})
        self._app.channel.send("enter_reply", request_id, reply.encode())

    async def _execute(self, message: dict[str, Any]) -> None:
        kernel = self._kernel
        async with kernel._main_asyncio_lock:
            kernel.set_parent([], message)
            kernel.pre_handler_hook()
            try:
                await kernel.execute_request(None, [], message)
            except BaseException as error:
                # An interrupt that lands between the cell and its reply; the service must still get one.
                reply = {"status": "error", "ename": type(error).__name__, "evalue": str(error), "traceback": []}
                kernel.session.send(None, "execute_reply", reply, message)
            finally:
                kernel.post_handler_hook()

    def _deliver_comm(self, message: dict[str, Any]) -> None:
        cell = self._kernel.get_parent("shell")
        self._kernel.set_parent([], message)
        try:
            self._kernel.shell_handlers["comm_msg"](None, [], message)
        finally:
            self._kernel.set_parent([], cell)
