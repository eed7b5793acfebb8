"""A kernel started from its kernelspec, and spoken to over ZeroMQ."""

import asyncio
import os
import secrets
from pathlib import Path
from typing import Any

import zmq
import zmq.asyncio
from jupyter_client.connect import write_connection_file
from jupyter_client.session import Session

from .kernel import Kernel, KernelDied, Message, execute_request
from .pipes import Reader, as_text
from .process import start_process
from .specs import Launch

_PORTS = {"shell_port": 1, "iopub_port": 2, "stdin_port": 3, "control_port": 4, "hb_port": 5}
_START_SECONDS = 120


class OrdinaryKernel(Kernel):
    def __init__(self, sockets_folder: Path, launch: Launch, *, traces_syscalls: bool) -> None:
        super().__init__(sockets_folder)
        self._launch = launch
        self._session = Session(key=secrets.token_hex(16).encode())
        self._address = str(self._folder / "kernel")
        settings: dict[str, Any] = {"ip": self._address, "transport": "ipc", "key": self._session.key, **_PORTS}
        write_connection_file(str(self.connection_file), kernel_name=launch.kernel_name or "", **settings)

        self._shell = self._connect(zmq.DEALER, "shell_port")
        self._control = self._connect(zmq.DEALER, "control_port")
        self._iopub = self._connect(zmq.SUB, "iopub_port")
        self._iopub.subscribe(b"")
        self._receivers = [asyncio.create_task(self._receive(each)) for each in (self._shell, self._iopub)]
        self._request_id = ""
        self._reply: Message | None = None
        self._idle = self._started = False
        self._comms_under_way: set[str] = set()
        self._comms_done = asyncio.Event()
        self._unechoed: list[str] = []

        argv = [argument.replace("{connection_file}", str(self.connection_file)) for argument in launch.argv]
        read_end, write_end = os.pipe()
        self._watch(start_process(argv, launch, write_end, write_end, traces_syscalls=traces_syscalls))
        os.close(write_end)
        self._output = Reader(read_end, as_text(lambda text: self._unechoed.extend(text.splitlines(keepends=True))))

    def _connect(self, kind: int, port: str) -> zmq.asyncio.Socket:
        connection = zmq.asyncio.Context.instance().socket(kind)
        connection.linger = 0
        connection.reconnect_ivl = 10
        connection.rcvhwm = 0  # A kernel drops output that a full queue will not take.
        connection.connect(f"ipc://{self._address}-{_PORTS[port]}")
        return connection

    async def start(self) -> dict[str, Any]:
        try:
            async with asyncio.timeout(_START_SECONDS):
                # Until IOPub is connected, the kernel's idle status is lost. So ask until one arrives.
                while True:
                    answer = self._request("kernel_info_request", secrets.token_hex(8), {})
                    while not answer.done() and self._reply is None:
                        await asyncio.wait([answer], timeout=0.02)
                    await asyncio.wait([answer], timeout=0.2)
                    if answer.done():
                        language_info = dict(answer.result().get("language_info", {}))
                        self._output.drain()
                        self._unechoed.clear()  # Banners. They matter only if the kernel fails to start.
                        self._started = True
                        return language_info
        except TimeoutError:
            raise KernelDied(f"The kernel did not answer within {_START_SECONDS} seconds of its start.") from None

    def execute(self, request_id: str, code: str, cell_id: str | None) -> asyncio.Future[dict[str, Any]]:
        return asyncio.create_task(self._execute(request_id, code, cell_id))

    async def _execute(self, request_id: str, code: str, cell_id: str | None) -> dict[str, Any]:
        if self._comms_under_way:
            self._comms_done.clear()
            waiting: asyncio.Future[Any] = asyncio.ensure_future(self._comms_done.wait())
            await asyncio.wait([waiting, self.process.ended], timeout=5, return_when=asyncio.FIRST_COMPLETED)
            waiting.cancel()
            self._comms_under_way.clear()
        reply = await self._request(
            "execute_request", request_id, execute_request(code, silent=not cell_id), {"cellId": cell_id}
        )
        self._pass_on_process_output()
        return reply

    def send_comm(self, content: dict[str, Any]) -> None:
        request_id = secrets.token_hex(8)
        self._comms_under_way.add(request_id)
        self._send(self._shell, "comm_msg", request_id, content)

    def interrupt(self) -> None:
        if self._launch.spec and self._launch.spec.interrupt_mode == "message":
            self._send(self._control, "interrupt_request", secrets.token_hex(8), {})
        else:
            super().interrupt()

    def _request_shutdown(self) -> None:
        # ipykernel's control thread races its exit, and now and then waits 10 s for an output thread that has ended.
        channel = self._shell if self._launch.is_python else self._control
        self._send(channel, "shutdown_request", secrets.token_hex(8), {"restart": False})

    def _request(
        self, kind: str, request_id: str, content: dict[str, Any], metadata: dict[str, Any] | None = None
    ) -> asyncio.Future[Message]:
        answer = self._expect()
        self._request_id, self._reply, self._idle = request_id, None, False
        self._send(self._shell, kind, request_id, content, metadata)
        return answer

    def _send(
        self,
        connection: zmq.asyncio.Socket,
        kind: str,
        request_id: str,
        content: dict[str, Any],
        metadata: dict[str, Any] | None = None,
    ) -> None:
        header = {**self._session.msg_header(kind), "msg_id": request_id}
        connection.send_multipart(self._session.serialize(self._session.msg(kind, content, None, header, metadata)))

    async def _receive(self, connection: zmq.asyncio.Socket) -> None:
        while True:
            self._on_frames(await connection.recv_multipart())
            await asyncio.sleep(0)  # A flood of output must not starve other runs.

    def _on_frames(self, frames: list[bytes]) -> None:
        try:
            message = self._session.deserialize(self._session.feed_identities(frames)[1])
        except (ValueError, TypeError) as error:
            self._unechoed.append(f"nbrail: the kernel sent a message that cannot be read: {error}\n")
            return
        kind, content = message["msg_type"], message["content"]
        parent_id = (message["parent_header"] or {}).get("msg_id")
        if kind == "status":
            if content["execution_state"] == "idle":
                self._idle |= parent_id == self._request_id
                self._comms_under_way.discard(parent_id)
                if not self._comms_under_way:
                    self._comms_done.set()
        elif kind.endswith("_reply"):
            if parent_id == self._request_id:
                self._reply = content
        elif self._listener and self._started and kind not in ("execute_input", "iopub_welcome"):
            if kind == "stream" and self._unechoed:
                self._forget_echo(content["text"])
            self._listener.on_message({**message, "parent_header": {"msg_id": parent_id}})
        if self._idle and self._reply is not None:
            self._answer(self._reply)

    def _forget_echo(self, text: str) -> None:
        """ipykernel sends C-level output twice: as a message, and on its own stdout."""
        lines = set(text.splitlines(keepends=True))
        self._unechoed = [line for line in self._unechoed if line not in lines]

    def _pass_on_process_output(self) -> None:
        self._output.drain()
        if self._unechoed and self._listener:
            self._listener.on_process_output("".join(self._unechoed))
            self._unechoed.clear()

    def _drain(self) -> None:
        if not self._iopub.closed:
            waiting: zmq.Socket[bytes] = zmq.Socket.shadow(self._iopub.underlying)
            while waiting.poll(0):
                self._on_frames(waiting.recv_multipart())
        self._pass_on_process_output()

    def _disconnect(self) -> None:
        for receiver in self._receivers:
            receiver.cancel()
        for connection in (self._shell, self._control, self._iopub):
            connection.close()
        self._output.close()
