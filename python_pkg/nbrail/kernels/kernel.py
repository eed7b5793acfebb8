"""What a step needs from a kernel, however it was started."""

import asyncio
import contextlib
import secrets
import shutil
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Protocol

from .process import SupervisedProcess, describe_ending

Message = dict[str, Any]
_BUSY_SECONDS = 2


class KernelDied(Exception):
    pass


class Listener(Protocol):
    def on_message(self, message: Message) -> None:
        """An IOPub message."""

    def on_process_output(self, text: str) -> None:
        """What the kernel's process wrote outside the protocol."""


class Kernel(ABC):
    """Its life: `listen` and `start`, then `execute` for each cell, then `finish` or not, and always `close`."""

    warm = False
    preloaded: frozenset[str] = frozenset()
    process: SupervisedProcess
    # Set by the first step that uses it.
    language_info: dict[str, Any] | None = None

    def __init__(self, sockets_folder: Path) -> None:
        self.connection_file = new_connection_file(sockets_folder)
        self._folder = self.connection_file.parent
        self._listener: Listener | None = None
        self._awaited: asyncio.Future[Message] | None = None
        self._unanswered = False

    def listen(self, listener: Listener | None) -> None:
        self._listener = listener

    @abstractmethod
    async def start(self) -> dict[str, Any]:
        """Waits until the kernel is ready for a cell, and returns its language_info."""

    @abstractmethod
    def execute(self, request_id: str, code: str, cell_id: str | None) -> asyncio.Future[dict[str, Any]]:
        """Sends the cell. The future holds the reply, once all of the cell's output has reached the listener.

        Code without a `cell_id` is nbrail's own, and leaves no mark in the kernel's history.
        """

    @abstractmethod
    def send_comm(self, content: dict[str, Any]) -> None: ...

    @abstractmethod
    def _request_shutdown(self) -> None: ...

    @abstractmethod
    def _drain(self) -> None:
        """Passes on the last output of a process that has ended."""

    @abstractmethod
    def _disconnect(self) -> None: ...

    def interrupt(self) -> None:
        self.process.interrupt()

    @property
    def is_busy(self) -> bool:
        """Whether a request is unanswered, even one that nobody waits for any more."""
        return self._unanswered and not self.process.ended.done()

    async def interrupt_and_wait(self, patience: float) -> None:
        self.interrupt()
        with contextlib.suppress(TimeoutError, KernelDied):
            await asyncio.wait_for(self._expect(), patience)

    async def finish(self, patience: float) -> bool:
        """Lets the kernel exit by itself, so that exit handlers run and open files are written. False if it did not."""
        self._request_shutdown()
        await asyncio.wait([self.process.ended], timeout=patience)
        return self.process.ended.done()

    async def dismiss(self, patience: float) -> None:
        """As `finish`, for a kernel that a person may have left busy."""
        if not await self.finish(_BUSY_SECONDS):
            self.interrupt()
            await asyncio.wait([self.process.ended], timeout=patience)

    async def close(self, *, spare_daemons: bool = False) -> None:
        await self.process.close(spare_daemons=spare_daemons)
        self._drain()
        self.discard()

    def discard(self) -> None:
        self.process.kill()
        self._disconnect()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _watch(self, process: SupervisedProcess) -> None:
        self.process = process
        process.ended.add_done_callback(lambda _: self._on_ended())

    def _on_ended(self) -> None:
        self._drain()
        if self._awaited and not self._awaited.done():
            self._awaited.set_exception(self._death())

    def _death(self) -> KernelDied:
        return KernelDied(f"The kernel {describe_ending(self.process.ended.result())}.")

    def _expect(self) -> asyncio.Future[Message]:
        """A future for the next answer, which fails if the kernel dies first."""
        if self.process.ended.done():
            self._drain()
            raise self._death()
        self._unanswered = True
        self._awaited = asyncio.get_running_loop().create_future()
        return self._awaited

    def _answer(self, content: Message) -> None:
        self._unanswered = False
        if self._awaited and not self._awaited.done():
            self._awaited.set_result(content)


def new_connection_file(sockets_folder: Path) -> Path:
    """In a folder of its own, which also takes the kernel's sockets."""
    folder = sockets_folder / secrets.token_hex(4)
    folder.mkdir(mode=0o700, parents=True)
    return folder / "kernel.json"


def execute_request(code: str, *, silent: bool) -> dict[str, Any]:
    return {
        "code": code,
        "silent": silent,
        "store_history": not silent,
        "user_expressions": {},
        "allow_stdin": False,
        "stop_on_error": False,
    }
