"""Starts a script's process: a fork of a template for Python where that is safe, the program itself otherwise."""

import asyncio
import contextlib
import os
import shutil
import socket
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from jupyter_client.blocking.client import BlockingKernelClient

from nbrail.runtime import boot, post_mortem

from .pipes import Reader, as_text
from .process import SupervisedProcess, start_process
from .specs import Launch
from .template.supervisor import send_json
from .templates import Template


class ScriptProcess:
    def __init__(
        self,
        launch: Launch,
        template: Template | None,
        trace: str,
        traces_syscalls: bool,
        connection_file: Path | None,
        on_output: Callable[[str, str], None],
    ) -> None:
        """`launch.argv` is the interpreter, the script and its arguments. `on_output` gets a stream's name and text.

        With a `connection_file`, a Python script that raises becomes a kernel there.
        """
        self.connection_file = connection_file
        self.held: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._on_output = on_output
        arguments = [trace, str(int(traces_syscalls)), str(connection_file or ""), *launch.argv[1:]]
        if template:
            fork = template.take(partial(_Fork, template))
            fork.start({"cwd": launch.cwd, "env": template.variables_for(launch), "arguments": arguments})
            self.process, pipes = fork.process, fork.pipes
        else:
            argv = [launch.argv[0], boot.__file__, *arguments] if launch.is_python_script else launch.argv
            with _output_pipes() as (pipes, theirs):
                self.process = start_process(argv, launch, *theirs, traces_syscalls=traces_syscalls)
        self._readers = [Reader(pipes[0], as_text(self._on_stdout)), Reader(pipes[1], as_text(self._on_stderr))]

    async def dismiss(self, patience: float) -> None:
        """Asks a held script's kernel to end."""
        if self.connection_file and self.held.done() and not self.process.ended.done():
            client = BlockingKernelClient(connection_file=str(self.connection_file))
            client.load_connection_file()
            self.process.interrupt()
            with contextlib.closing(client.connect_shell()) as shell:  # As for an ordinary kernel.
                client.session.send(shell, "shutdown_request", {"restart": False})
                await asyncio.wait([self.process.ended], timeout=patience)
                shell.linger = 0

    def drain(self) -> None:
        """Passes on all that it has written so far."""
        for reader in self._readers:
            reader.drain()

    async def close(self, *, spare_daemons: bool) -> None:
        await self.process.close(spare_daemons=spare_daemons)
        self.drain()
        for reader in self._readers:
            reader.close()
        if self.connection_file:
            shutil.rmtree(self.connection_file.parent, ignore_errors=True)

    def _on_stdout(self, text: str) -> None:
        if not self.held.done():
            self._on_output("stdout", text)

    def _on_stderr(self, text: str) -> None:
        if not self.held.done():
            text, ready, _ = text.partition(post_mortem.READY)
            self._on_output("stderr", text)
            if ready and self.connection_file:
                self._readers[0].drain()
                self.held.set_result(None)


class _Fork:
    """An interpreter that waits to be told which script to run."""

    def __init__(self, template: Template) -> None:
        (control, supervisor_control), (self._orders, their_orders) = socket.socketpair(), socket.socketpair()
        with supervisor_control, their_orders, _output_pipes() as (self.pipes, theirs):
            template.fork({"fork": "step"}, [supervisor_control.fileno(), their_orders.fileno(), *theirs])
        self.process = SupervisedProcess(control)

    def start(self, order: dict[str, Any]) -> None:
        """The pipes are the caller's from now on."""
        # If the template has died, the control socket closes.
        with self._orders, contextlib.suppress(ConnectionError):
            send_json(self._orders, order)

    def discard(self) -> None:
        self.process.kill()
        self._orders.close()
        for fd in self.pipes:
            os.close(fd)


@contextlib.contextmanager
def _output_pipes() -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """Our ends for stdout and stderr, and the ends to give away within the block."""
    stdout, stderr = os.pipe(), os.pipe()
    try:
        yield (stdout[0], stderr[0]), (stdout[1], stderr[1])
    except BaseException:
        os.close(stdout[0])
        os.close(stderr[0])
        raise
    finally:
        os.close(stdout[1])
        os.close(stderr[1])
