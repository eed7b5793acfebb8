"""Calls the service, and starts it if need be.

A connection carries one call. The service greets; the client sends a line of JSON; the service answers with lines
that hold an `event` each, and a last one with the `result` or an `error`.
"""

import json
import os
import socket
import sys
lazy import subprocess
lazy from collections.abc import Callable, Iterator
lazy from typing import Any

from nbrail.errors import ERRORS_BY_NAME, ServiceUnavailable
from nbrail.process import location

lazy from .hosting import start_embedded

GREETING = b"nbrail\n"
LOST = "The nbrail service went away. Runs that were under way now read 'interrupted'."
_ATTEMPTS = 3


class Client:
    """Use it in a `with` block: under NBRAIL_SERVICE=0 it holds the engine, which ends with the block."""

    def __init__(self) -> None:
        self._stop_embedded: Callable[[], None] | None = None
        self._embedded_path: str | None = None

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._stop_embedded:
            self._stop_embedded()
            self._stop_embedded = self._embedded_path = None

    def call(self, method: str, **arguments: object) -> Any:
        return next(answer["result"] for answer in self._answers(method, arguments) if "result" in answer)

    def stream(self, method: str, **arguments: object) -> Iterator[Any]:
        return (answer["event"] for answer in self._answers(method, arguments) if "event" in answer)

    def wait(
        self,
        run_id: str,
        on_change: Callable[[Any], None] | None = None,
        on_log: Callable[[int, str], None] | None = None,
    ) -> Any:
        """The run, once it has ended."""
        run, steps = {}, {}
        for event in self.stream("watch_run", id=run_id, with_logs=on_log is not None):
            if event["type"] == "run":
                steps.update(event["steps"])
                run = {**event["run"], "steps": sorted(steps.values(), key=lambda step: step["order"])}
                if on_change:
                    on_change(run)
            elif on_log:
                on_log(event["step"], event["text"])
        return run

    def connect(self) -> socket.socket:
        """A connection on which the service has greeted."""
        for _ in range(_ATTEMPTS):
            if connection := _greeted(self._dial_or_start()):
                return connection
        raise ServiceUnavailable(f"The nbrail service did not start. Its log is {location.service_log()}")

    def connect_if_running(self) -> socket.socket | None:
        path = self._embedded_path if location.is_embedded() else location.socket_path()
        return _greeted(dial(path)) if path else None

    def _answers(self, method: str, arguments: dict[str, object]) -> Iterator[dict[str, Any]]:
        yield from exchange(self.connect(), method, arguments)

    def _dial_or_start(self) -> socket.socket | None:
        if location.is_embedded():
            if self._embedded_path is None:
                self._embedded_path, self._stop_embedded = start_embedded()
            return dial(self._embedded_path)
        path = location.socket_path()
        return dial(path) or _start_service(path)


def exchange(connection: socket.socket, method: str, arguments: dict[str, object]) -> Iterator[dict[str, Any]]:
    with connection, connection.makefile("rb") as lines:
        try:
            connection.sendall(encode_call(method, arguments))
            while "event" in (answer := decode_answer(lines.readline())):
                yield answer
        except ConnectionError:
            raise ServiceUnavailable(LOST) from None
        yield answer


def encode_call(method: str, arguments: dict[str, object]) -> bytes:
    return json.dumps({"method": method, "arguments": arguments}).encode() + b"\n"


def decode_answer(line: bytes) -> dict[str, Any]:
    if not line.endswith(b"\n"):
        raise ServiceUnavailable(LOST)
    answer: dict[str, Any] = json.loads(line)
    if "error" in answer:
        raise ERRORS_BY_NAME[answer["error"]](answer["message"])
    return answer


def dial(path: str) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(path)
    except FileNotFoundError, ConnectionRefusedError:
        connection.close()
        return None
    return connection


def listen(path: str) -> socket.socket:
    """Call it while holding `lock_sockets`, once `dial` has found nobody there."""
    if os.path.lexists(path):
        os.unlink(path)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    listener.listen(1024)
    return listener


def _greeted(connection: socket.socket | None) -> socket.socket | None:
    """None if the service is leaving. It has heard nothing from us, so the call can go to the next one."""
    if connection is None:
        return None
    try:
        greeting = connection.recv(len(GREETING), socket.MSG_WAITALL)
    except ConnectionError:
        greeting = b""
    if greeting == GREETING:
        return connection
    connection.close()
    return None


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _start_service(path: str) -> socket.socket | None:
    """Listens on the service's behalf, so that all clients can connect at once and wait for its greeting."""
    lock = location.lock_sockets()
    try:
        if connection := dial(path):
            return connection
        home = location.home()
        os.makedirs(home, 0o700, exist_ok=True)
        with listen(path) as listener, open(location.service_log(), "ab", opener=_privately) as log:
            # -P: a file in the caller's folder must not stand in for a library.
            command = [sys.executable, "-P", "-m", "nbrail.service", str(listener.fileno())]
            env = {**os.environ, "NBRAIL_HOME": home}
            env.pop("PYTHON_LAZY_IMPORTS", None)  # SQLAlchemy needs eager imports. Runs still get the caller's value.
            pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            subprocess.run(command, env=env, pass_fds=[listener.fileno()], start_new_session=True, **pipes)
        return dial(path)
    except OSError as error:
        raise ServiceUnavailable(f"Cannot start the nbrail service: {error.filename}: {error.strerror}.") from None
    finally:
        os.close(lock)
