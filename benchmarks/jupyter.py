"""A Jupyter server to time."""

import contextlib
import http.client
import json
import os
import secrets
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class Server:
    def __init__(self, port: int, token: str) -> None:
        self._port = port
        self._headers = {"Authorization": f"token {token}"}

    def call(self, method: str, route: str, body: object = None) -> Any:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port)) as connection:
            connection.request(method, f"/{route}", None if body is None else json.dumps(body), self._headers)
            response = connection.getresponse()
            content = response.read()
        if response.status >= 400:
            raise SystemExit(f"{method} {route}: {response.status} {content!r}")
        return json.loads(content or "null")


@contextlib.contextmanager
def jupyter_server(programs: Path, root: Path, *options: str) -> Iterator[Server]:
    """Gives it once it answers."""
    token, data = secrets.token_hex(16), root / ".jupyter"
    settings = ["--ip=127.0.0.1", "--port=0", "--allow-root", "--no-browser", f"--IdentityProvider.token={token}"]
    env = {**os.environ, "JUPYTER_DATA_DIR": str(data), "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    command = [str(programs / "python"), "-m", "jupyter_server", *settings, *options]
    with subprocess.Popen(command, cwd=root, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(OSError, ValueError):
                    server = Server(
                        json.loads((data / f"runtime/jpserver-{process.pid}.json").read_text())["port"], token
                    )
                    server.call("GET", "api/status")
                    break
                time.sleep(0.005)
            else:
                raise SystemExit("The Jupyter server did not start.")
            yield server
        finally:
            process.terminate()
