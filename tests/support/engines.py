"""Real engines on loopback: Dask with worker processes, Airflow, Kubeflow's local runner, and S3 by moto."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
import pytest
from nbrail.portable.bundle import LIBRARIES

from .interpreters import find_python
from .project import wait_for

EVERYTHING = os.environ.get("NBRAIL_TEST_ENGINES") == "all"
thorough = pytest.mark.skipif(not EVERYTHING, reason="NBRAIL_TEST_ENGINES=all runs it.")

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nbrail-tests"
_QUIET = {"DO_NOT_TRACK": "1", "SCARF_ANALYTICS": "false", "AWS_EC2_METADATA_DISABLED": "true"}
_ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")

# Airflow spends much of a short command on collecting garbage.
_RUN_AIRFLOW = "import gc; gc.disable(); from airflow.__main__ import main; main(); gc.freeze()"
_RUN_KFP = """
import json, sys
from kfp import components, local
local.init(runner=local.SubprocessRunner(use_venv=False), pipeline_root=sys.argv[2])
components.load_component_from_file(sys.argv[1])(**json.loads(sys.argv[3]))
"""


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def clean_env(folder):
    """A worker's, which has nothing of the submitter's."""
    names = ("PATH", "HOME", "LANG")
    own = {"NBRAIL_HOME": "nbrail", "IPYTHONDIR": "ipython", "JUPYTER_DATA_DIR": "jupyter"}
    return (
        {name: os.environ[name] for name in names if name in os.environ}
        | _QUIET
        | {name: str(folder / part) for name, part in own.items()}
    )


@contextlib.contextmanager
def cached_environment(name, python_version, *packages, runner_libraries=LIBRARIES):
    """The folder of an environment that has the runner's libraries, and no nbrail. It is locked meanwhile."""
    if not shutil.which("uv"):
        pytest.skip("uv is not on PATH.")
    packages = (*packages, *runner_libraries)
    folder = _CACHE / f"{name}-{hashlib.sha256(repr((python_version, packages)).encode()).hexdigest()[:8]}"
    _CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            python = find_python(python_version)
            subprocess.run(["uv", "venv", "--quiet", "--clear", "--python", python, folder], check=True, cwd=_CACHE)
            subprocess.run(["uv", "pip", "install", "--quiet", "--python", folder, *packages], check=True, cwd=_CACHE)
            (folder / "ready").touch()
        yield folder


class Processes:
    def __init__(self, folder):
        self.folder = folder
        self._started = []

    def start(self, name, command, env):
        (folder := self.folder / name).mkdir(parents=True, exist_ok=True)
        with (folder / "log").open("ab") as log:
            process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log, stdin=subprocess.DEVNULL)
        self._started.append(process)
        return process

    def wait_for_log(self, name, process, pattern):
        def found():
            text = (self.folder / name / "log").read_text()
            assert process.poll() is None, text
            return re.search(pattern, text)

        return wait_for(found, 180)

    def close(self):
        for process in reversed(self._started):
            family = []
            with contextlib.suppress(psutil.Error):
                if process.poll() is None:
                    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
            for each in family:
                with contextlib.suppress(psutil.Error):
                    each.send_signal(signal.SIGKILL)
            process.wait()


class Dask(Processes):
    def __init__(self, folder, python=sys.executable):
        super().__init__(folder)
        command = [python, "-m", "distributed.cli.dask_scheduler", "--port", "0", *_ON_LOOPBACK]
        self.scheduler = self.start("scheduler", command, clean_env(folder))
        self.port = self.wait_for_log("scheduler", self.scheduler, r"Scheduler at: +tcp://127.0.0.1:(\d+)")[1]
        self.address = f"dask://127.0.0.1:{self.port}"
        self.workers = {}

    def add_workers(self, *names, options=(), env=None, python=sys.executable):
        """Each is a process with a folder of its own."""
        for name in names:
            command = [python, "-m", "distributed.cli.dask_worker", f"tcp://127.0.0.1:{self.port}", *_ON_LOOPBACK]
            command += [
                "--name",
                name,
                "--nthreads",
                "1",
                "--no-nanny",
                "--local-directory",
                self.folder / name,
                *options,
            ]
            self.workers[name] = self.start(name, command, clean_env(self.folder / name) | (env or {}))
        for name in names:
            self.wait_for_log(name, self.workers[name], "Registered to")


class Airflow(Processes):
    def __init__(self, folder, *packages):
        super().__init__(folder)
        self.home, self.dags = folder / "airflow", folder / "airflow" / "dags"
        self.dags.mkdir(parents=True)
        # Airflow 3.4 excludes Python 3.15.
        with cached_environment("airflow", "3.14", "apache-airflow>=3.4,<3.5", *packages) as environment:
            self.bin = environment / "bin"
            self.env = clean_env(folder) | {"AIRFLOW_HOME": str(self.home), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
            self.env["PATH"] = f"{self.bin}:{self.env['PATH']}"
            if not (blank := environment / "airflow.db").exists():
                assert self.cli("db", "migrate").returncode == 0
                with contextlib.closing(sqlite3.connect(self.home / "airflow.db")) as database:
                    database.execute("VACUUM INTO ?", [str(blank)])
            else:
                shutil.copy(blank, self.home / "airflow.db")

    def cli(self, *arguments, env=None):
        options = {
            "env": self.env | (env or {}),
            "cwd": self.home,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        return subprocess.run([self.bin / "python", "-c", _RUN_AIRFLOW, *arguments], text=True, **options)

    def task_states(self, dag_id):
        with contextlib.closing(sqlite3.connect(self.home / "airflow.db")) as database:
            query = (
                "SELECT COALESCE(NULLIF(rendered_map_index, ''), task_id), state FROM task_instance WHERE dag_id = ?"
            )
            return dict(database.execute(query, [dag_id]))

    def serve(self, password):
        """The API server, the scheduler and the DAG processor. Gives the address."""
        address = f"http://127.0.0.1:{(port := free_port())}"
        (self.home / "passwords.json").write_text(json.dumps({"admin": password}))
        settings = {
            "CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin",
            "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(self.home / "passwords.json"),
            "CORE__EXECUTION_API_SERVER_URL": f"{address}/execution/",
            "CORE__PARALLELISM": "2",
            "API__BASE_URL": address,
            "API_AUTH__JWT_SECRET": os.urandom(48).hex(),
            "DAG_PROCESSOR__REFRESH_INTERVAL": "2",
            "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "600",
        }
        env = self.env | {f"AIRFLOW__{name}": value for name, value in settings.items()}
        api = self.start(
            "api",
            [self.bin / "airflow", "api-server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"],
            env,
        )
        self.start("scheduler", [self.bin / "airflow", "scheduler", "--skip-serve-logs"], env)
        self.start("processor", [self.bin / "airflow", "dag-processor"], env)
        self.wait_for_log("api", api, f"running on {address}")
        return address


class Kubeflow:
    def __init__(self, folder):
        self.folder = folder
        # The oldest Python that workers may have.
        with cached_environment("kfp", "3.11", "kfp>=2.18,<3", "s3fs") as environment:
            self.python = environment / "bin" / "python"

    def command(self, file, params):
        return [self.python, "-c", _RUN_KFP, file, self.folder / "pipeline-root", json.dumps(params)]

    def run(self, file, params, env):
        options = {
            "env": clean_env(self.folder) | env,
            "cwd": self.folder,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        return subprocess.run(self.command(file, params), text=True, **options)


@contextlib.contextmanager
def s3_bucket():
    """Gives the address of a server with the bucket `runs`, and variables with keys to it."""
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        address = "http://{}:{}".format(*server.get_host_and_port())
        urllib.request.urlopen(f"{address}/moto-api/reset", b"").close()  # Its buckets outlive a server.
        urllib.request.urlopen(urllib.request.Request(f"{address}/runs", b"", method="PUT")).close()
        yield address, {"AWS_ACCESS_KEY_ID": "test-key", "AWS_SECRET_ACCESS_KEY": "test-secret-key"} | _QUIET
    finally:
        server.stop()
