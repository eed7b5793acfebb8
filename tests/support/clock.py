"""A service whose schedules read the time from a file."""

import contextlib
import sys

from .project import wait_for

_SERVE = """
import datetime, pathlib, sys
from nbrail.cli.main import main
from nbrail.scheduling import clock

path = pathlib.Path(sys.argv[1])
clock.now = lambda: datetime.datetime.fromisoformat(path.read_text())
if len(sys.argv) > 2:  # As the service of another installation, which has a socket of its own.
    sys.prefix += "/."
sys.argv[1:] = ["service", "serve", "--json"]
main()
"""


class Clock:
    def __init__(self, project, moment):
        self._project = project
        self._path = project.scratch / "clock"
        self.set(moment)

    def set(self, moment):
        draft = self._path.with_suffix(".new")
        draft.write_text(moment)
        draft.replace(self._path)

    @contextlib.contextmanager
    def service(self, *, second=False, **options):
        process = self._project.popen("-c", _SERVE, self._path, *["second"] * second, program=sys.executable, **options)
        try:
            assert "pid" in process.stdout.readline()
            yield process
        finally:
            process.terminate()
            errors = process.communicate(timeout=60)[1]
        assert "Traceback" not in errors, errors


def ticks_of(project, schedule, count):
    """Once it has so many, and all have ended."""

    def ended():
        ticks = project.json("schedule", "show", schedule)["ticks"]
        busy = {"waiting", "starting", "queued", "running"} & {tick["status"] for tick in ticks}
        return len(ticks) >= count and not busy and ticks

    return wait_for(ended)


def statuses_of(project, schedule):
    return [tick["status"] for tick in project.json("schedule", "show", schedule)["ticks"]]
