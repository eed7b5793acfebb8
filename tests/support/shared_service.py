"""A service that consecutive tests of one pytest worker share, together with its warm forkservers.

Forkservers are keyed by environment, so these tests also share the directories that the environment names. Each test
still finds an empty home: the state is reset after a test, and a service whose state cannot be reset is replaced.
"""

import contextlib
import shutil
import sqlite3

import psutil
from nbrail.errors import NbrailError
from nbrail.store.tables import metadata

from .service_calls import call_service

# The service reads these from each request, never from its own environment.
_PER_REQUEST_VARIABLES = ("NBRAIL_WARM", "NBRAIL_TRACE")
# Entries of the home that a running service holds open or caches.
_PERSISTENT_PATTERNS = ("store.*", "*.key", "owners", "service.log")
# Directories that the service creates at startup.
_STARTUP_DIRECTORIES = ("runs", "frozen", "claims")


class SharedService:
    def __init__(self, directory):
        self.directory = directory
        self.home = directory / "home"
        # The environment that a project starts with. `Project` sets it.
        self.default_env = {}
        # Whether a service that an earlier test started is running.
        self.is_inherited = False

    def is_default_env(self, env):
        names = (env.keys() | self.default_env.keys()).difference(_PER_REQUEST_VARIABLES)
        return all(env.get(name) == self.default_env.get(name) for name in names)

    def has_runs(self):
        return any(self.home.glob("runs/*"))

    def reset(self):
        """Remove the state that a test left. Return False if the next test cannot use this service."""
        status = self._call("status")
        if status is None:
            self.is_inherited = False
            return not self.home.exists() and self._reset_configuration()
        if status["active_runs"] or not self.is_default_env(psutil.Process(status["pid"]).environ()):
            return False
        try:
            for (run_id,) in self._query("SELECT id FROM nbrail_runs ORDER BY created DESC"):
                self._call("delete_run", id=run_id)
        except NbrailError:
            return False
        if any(self._query(f"SELECT 1 FROM {table} LIMIT 1") for table in metadata.tables):
            return False
        self._clear_home()
        self.is_inherited = True
        return not self._call("status")["held_kernels"] and self._reset_configuration()

    def _clear_home(self):
        for entry in self.home.iterdir():
            if not any(map(entry.match, _PERSISTENT_PATTERNS)):
                for path in entry.iterdir() if entry.name in _STARTUP_DIRECTORIES else [entry]:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()

    def _reset_configuration(self):
        """Remove Jupyter's files. Return False if IPython has configuration, which forkservers have loaded."""
        for name in ("jupyter", "jupyter-config"):
            shutil.rmtree(self.directory / name, ignore_errors=True)
        return not any(path.suffix in (".py", ".ipy", ".json") for path in (self.directory / "ipython").rglob("*"))

    def _query(self, statement):
        with contextlib.closing(sqlite3.connect(self.home / "store.sqlite", timeout=30)) as connection:
            return connection.execute(statement).fetchall()

    def _call(self, method, **arguments):
        return call_service(self.default_env, method, **arguments)
