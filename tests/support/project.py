"""A user's working directory and shell environment, with an empty nbrail home."""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from unittest import mock

import psutil
import pytest
from nbrail.errors import ServiceUnavailable
lazy import nbclient
lazy import nbformat
lazy from nbclient.exceptions import CellExecutionError

from .notebooks import PYTHON, comparable, printed, read_notebook, write_notebook
from .service_calls import call_service

NBRAIL = str(Path(sys.executable).with_name("nbrail"))
# The long forms of some tests.
SLOW = bool(os.environ.get("NBRAIL_TEST_SLOW"))
# NBRAIL_TEST_WARM=0 runs every project on standard kernels, and NBRAIL_TEST_TRACE=0 without file tracing.
FORKS = os.environ.get("NBRAIL_TEST_WARM") != "0"
TRACES = os.environ.get("NBRAIL_TEST_TRACE") != "0"
forking = pytest.mark.skipif(not FORKS, reason="NBRAIL_TEST_WARM=0 disables forked kernels.")
tracing = pytest.mark.skipif(not TRACES, reason="NBRAIL_TEST_TRACE=0 disables file tracing.")
MODE_VARIABLES = {
    name: "0" for name, is_enabled in (("NBRAIL_WARM", FORKS), ("NBRAIL_TRACE", TRACES)) if not is_enabled
}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        asked = time.monotonic()
        if result := condition():
            return result
        assert time.monotonic() < deadline, "The condition never held."
        # A condition that starts a command would otherwise take a core from the work that it waits for.
        time.sleep(min(0.02 + 2 * (time.monotonic() - asked), 0.4))


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Record(dict):
    """A run as JSON, with short ways to its first step."""

    @property
    def step(self):
        return self["steps"][0]

    @property
    def statuses(self):
        return {step["name"]: step["status"] for step in self["steps"]}

    @property
    def ran(self):
        """The names of the steps that were carried out, in the order that they started."""
        started = [step for step in self["steps"] if step["started_at"]]
        return [step["name"] for step in sorted(started, key=lambda step: step["started_at"])]

    def named(self, name):
        return next(step for step in self["steps"] if step["name"] == name)

    @property
    def notebook(self):
        return read_notebook(self.step["notebook"])

    @property
    def printed(self):
        return printed(self.notebook)

    @property
    def log(self):
        return Path(self.step["log"]).read_text()


class Project:
    def __init__(self, scratch, shared_service=None):
        """The home and the configuration directories are in `scratch`, or with `shared_service` if that is given."""
        self._shared_service = shared_service
        self.has_custom_process_options = False
        state_directory = shared_service.directory if shared_service else scratch
        self._kernels_directory = state_directory / "jupyter" / "kernels"
        self.scratch = scratch
        self.folder = scratch / "project"
        self.folder.mkdir()
        self.home = state_directory / "home"
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("NBRAIL", "PYTEST", "PYTHON", "DKU_"))
        }
        self.env = (
            inherited
            | MODE_VARIABLES
            | {
                "NBRAIL_HOME": str(self.home),
                "IPYTHONDIR": str(state_directory / "ipython"),
                "JUPYTER_DATA_DIR": str(state_directory / "jupyter"),
                "JUPYTER_CONFIG_DIR": str(state_directory / "jupyter-config"),
            }
        )

        if shared_service:
            shared_service.default_env = dict(self.env)

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def notebook(self, *cells, name="job.ipynb", kernel=PYTHON):
        return write_notebook(self.folder / name, *cells, kernel=kernel)

    def pipeline(self, text, name="flow.rail.yaml"):
        return self.write(name, textwrap.dedent(text).lstrip("\n"))

    def kernelspec(self, name, argv, **fields):
        folder = self._kernels_directory / name
        folder.mkdir(parents=True, exist_ok=True)
        spec = {"argv": [str(each) for each in argv], "display_name": name, "language": "python", **fields}
        (folder / "kernel.json").write_text(json.dumps(spec))
        return {"name": name, "display_name": name, "language": spec["language"]}

    def prepare_service(self, env):
        """Stop a service that an earlier test started, if a process with `env` would start a different one."""
        service = self._shared_service
        is_unused = service and service.is_inherited and not service.has_runs()
        if is_unused and (self.has_custom_process_options or not service.is_default_env(env)):
            service.is_inherited = False
            self.stop_service(service.default_env)

    def popen(self, *arguments, program=NBRAIL, **options):
        options = {"cwd": self.folder, "env": self.env, "stdin": subprocess.DEVNULL, **options}
        self.has_custom_process_options |= bool(options.keys() - {"cwd", "env", "stdin"})
        self.prepare_service(options["env"])
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([program, *map(str, arguments)], text=True, **pipes, **options)

    def cli(self, *arguments, exit_code=0, **options):
        process = self.popen(*arguments, **options)
        stdout, stderr = process.communicate(timeout=200)
        assert process.returncode == exit_code, stdout + stderr
        return subprocess.CompletedProcess(arguments, exit_code, stdout, stderr)

    def python(self, source, **options):
        return self.cli("-c", source, program=sys.executable, **options).stdout

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def refusal(self, *arguments):
        """What the user is told about bad input."""
        result = self.cli(*arguments, exit_code=2)
        assert "Traceback" not in result.stderr
        return result.stderr

    def run(self, *arguments, **options):
        return Record(self.json("run", *arguments, **options))

    def start(self, *arguments):
        return self.run(*arguments, "--detach")["id"]

    def show(self, run_id):
        return Record(self.json("runs", "show", run_id))

    def wait(self, run_id, condition=lambda run: run["status"] not in ("queued", "running")):
        return wait_for(lambda: condition(run := self._poll_run(run_id)) and run)

    def _poll_run(self, run_id):
        """Return what `show` does, without the cost of a process if the service is running."""
        time.sleep(0.03)
        with contextlib.suppress(ServiceUnavailable):
            if run := call_service(self.env, "get_run", id=run_id):
                return Record(run)
        return self.show(run_id)

    def read_when_written(self, name):
        return wait_for(lambda: (self / name).exists() and (self / name).read_text())

    def stop_service(self, env=None):
        self.popen("service", "stop", "--force", env=env or self.env, cwd="/").communicate(timeout=60)

    def service_log(self):
        log = self.home / "service.log"
        return log.read_text() if log.exists() else ""

    def service_pid(self):
        return self.json("service", "status")["pid"]

    def fresh(self, path, kernel=""):
        """The notebook as nbclient executes it, on a kernel that nbrail has no part in."""
        notebook = nbformat.read(path, 4)
        for cell in notebook.cells:
            if cell.cell_type == "code":
                cell.update(outputs=[], execution_count=None)
        notebook.metadata.pop("widgets", None)
        with mock.patch.dict(os.environ, self.env, clear=True), contextlib.suppress(CellExecutionError):
            nbclient.execute(notebook, cwd=str(path.parent), timeout=120, kernel_name=kernel)
        result = self.scratch / "fresh.json"
        result.write_text(json.dumps(notebook))
        return read_notebook(result)

    def run_like_fresh(self, path, **options):
        """Runs it warm, and checks that the outputs are a fresh kernel's."""
        run = self.run(path, **options)
        assert run.step["warm"] == FORKS
        assert comparable(run.notebook) == comparable(self.fresh(path))
        return run
