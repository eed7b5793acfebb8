"""Makes outgoing calls with a client's environment.

botocore, requests, urllib, ssl and Dask read keys, profiles, CA bundles and proxies from `os.environ`, which in the
service belongs to whichever shell started it. So each call runs in a child process that has the client's variables.
"""

import contextlib
import itertools
import pickle
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from multiprocessing.connection import Connection
from os.path import isdir
from typing import ParamSpec, TypeVar

from nbrail.errors import NbrailError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_CHILD_CODE = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"
# ssl reads only the first of these, and requests and botocore only the others.
_CA_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_PROCESS_DIED = "The process that makes nbrail's network calls has died. Try again."


class NetworkProcess:
    """Starts on the first call, and ends when this object is released. Threads may call it concurrently."""

    def __init__(self, env: Mapping[str, str], working_directory: str) -> None:
        ca_bundle = next(filter(None, map(env.get, _CA_BUNDLE_VARIABLES)), None)
        self._env = {**(dict.fromkeys(_CA_BUNDLE_VARIABLES, ca_bundle) if ca_bundle else {}), **env}
        self._working_directory = working_directory
        self._lock = threading.Lock()
        self._call_ids = itertools.count()
        self._child: _Child | None = None

    def call(self, function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        """Return or raise what the module-level `function` does in the child process. It blocks."""
        request, response = pickle.dumps((function, args, kwargs)), Future[bytes]()
        with self._lock:
            if self._child is None or not self._child.is_alive:
                self._child = _Child(self._env, self._working_directory if isdir(self._working_directory) else "/")
                weakref.finalize(self, self._child.stop)
            self._child.send(next(self._call_ids), request, response)
        result: Result
        result, error = pickle.loads(response.result())
        if error:
            raise error
        return result


class _Child:
    def __init__(self, env: dict[str, str], working_directory: str) -> None:
        self.is_alive = True
        self._responses: dict[int, Future[bytes]] = {}
        parent_socket, child_socket = socket.socketpair()
        with child_socket:
            # -I: the client's PYTHONPATH and PYTHONHOME may belong to another interpreter.
            command = [sys.executable, "-I", "-c", _CHILD_CODE, str(child_socket.fileno()), *filter(None, sys.path)]
            self._process = subprocess.Popen(
                command, env=env, cwd=working_directory, stdin=subprocess.DEVNULL, pass_fds=[child_socket.fileno()]
            )
        self._connection = Connection(parent_socket.detach())
        threading.Thread(target=self._receive_responses, name="network", daemon=True).start()

    def send(self, call_id: int, request: bytes, response: Future[bytes]) -> None:
        self._responses[call_id] = response
        try:
            self._connection.send((call_id, request))
        except OSError:
            raise NbrailError(_PROCESS_DIED) from None

    def stop(self) -> None:
        self._process.kill()

    def _receive_responses(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                call_id, content = self._connection.recv()
                self._responses.pop(call_id).set_result(content)
        self.is_alive = False
        self._process.wait()
        for response in list(self._responses.values()):
            response.set_exception(NbrailError(_PROCESS_DIED))


def serve(descriptor: int) -> None:
    """Run in the child process: execute each request on a thread of its own, until the parent closes the socket."""
    connection, send_lock = Connection(descriptor), threading.Lock()

    def execute_request(call_id: int, request: bytes) -> None:
        try:
            function, args, kwargs = pickle.loads(request)
            response = pickle.dumps((function(*args, **kwargs), None))
        except NbrailError as error:
            response = pickle.dumps((None, error))
        except Exception as error:  # A library's own exceptions may not survive pickling.
            response = pickle.dumps((None, NbrailError(f"{type(error).__name__}: {error}")))
        with send_lock, contextlib.suppress(OSError):
            connection.send((call_id, response))

    with contextlib.suppress(EOFError, OSError, KeyboardInterrupt):
        while True:
            threading.Thread(target=execute_request, args=connection.recv(), daemon=True).start()
