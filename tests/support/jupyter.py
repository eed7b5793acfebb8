"""A real Jupyter server on the project's folder, under a base URL, started from another folder."""

import contextlib
import json
import subprocess
import sys
import time

import psutil
import requests
import websocket

from .project import wait_for

TOKEN = "test-token"
# With nbrail as its only extension, and without a grammar that takes a second to load.
_QUICKLY = """
import sys
sys.modules["rfc3987_syntax"] = None
from jupyter_server.serverapp import ServerApp
ServerApp.find_server_extensions = lambda server: server.jpserver_extensions.update(nbrail=True)
ServerApp.launch_instance()
"""


class Server:
    def __init__(self, url, process=None):
        self.process = process
        self.url = url
        self.session = requests.Session()
        self.session.trust_env = False

    def request(self, method, route, token=TOKEN, **options):
        headers = {"Authorization": f"token {token}"} if token else {}
        return self.session.request(
            method, self.url + route, headers=headers, allow_redirects=False, timeout=60, **options
        )

    def api(self, method, route, body=None, status=200, **query):
        response = self.request(method, f"nbrail/api/{route}", json=body, params=query)
        assert response.status_code == status, response.text
        return response.json() if response.content else None

    def start(self, target="job.ipynb", **fields):
        return self.api("POST", "runs", {"target": target, **fields}, 201)["id"]

    def wait(self, run_id):
        return wait_for(lambda: (run := self.api("GET", f"runs/{run_id}"))["ended_at"] and run)

    def socket(self, route, token=TOKEN, **options):
        headers = [f"Authorization: token {token}"] if token else []
        url = f"ws{self.url[4:]}nbrail/api/{route}"
        return websocket.create_connection(url, header=headers, timeout=60, http_no_proxy=["*"], **options)

    def events(self, route):
        with contextlib.closing(self.socket(route)) as connection:
            while message := connection.recv():
                yield json.loads(message)


@contextlib.contextmanager
def jupyter_server(project, *arguments, python=sys.executable, module="jupyter_server"):
    settings = {"ip": "127.0.0.1", "port": 0, "base_url": "/base/", "root_dir": project.folder, "allow_root": True}
    command = [
        python,
        # Jupyter's SIGTERM handler logs first. If it interrupts a write to a buffered stderr, it raises RuntimeError
        # ("reentrant call") and the server keeps running.
        "-u",
        *(["-c", _QUICKLY] if module == "jupyter_server" else ["-m", module]),
        "--no-browser",
        f"--IdentityProvider.token={TOKEN}",
        *arguments,
    ]
    command += [f"--ServerApp.{name}={value}" for name, value in settings.items()]
    log = project.scratch / "jupyter.log"
    project.prepare_service(project.env)
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=project.scratch, env=project.env, stdout=output, stderr=output)
    try:
        connections = psutil.Process(process.pid).net_connections

        def ports():
            time.sleep(0.1)  # Listing sockets is slow, and the server takes a second to start.
            assert process.poll() is None, log.read_text()
            return [each.laddr.port for each in connections("tcp") if each.status == "LISTEN"]

        yield Server(f"http://127.0.0.1:{wait_for(ports)[0]}/base/", process)
    finally:
        process.terminate()
        process.wait(30)
    assert "Uncaught exception" not in log.read_text(), log.read_text()
