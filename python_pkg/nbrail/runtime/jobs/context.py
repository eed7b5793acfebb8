"""Which job this process runs. It is made for every notebook, so it loads and reads nothing until it is used."""

from __future__ import annotations

import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .job import Job
    from .retries import RetryJournal


class Context:
    def __init__(self, folder: str, arguments: dict[str, Any], state_home: str, run_id: str) -> None:
        self.folder = os.path.abspath(folder)
        self.name = os.path.basename(self.folder)
        self.arguments = arguments
        self.state_home = state_home
        self.run_id = run_id
        self.started = int(time.time())
        # Set while a step with `retries` runs.
        self.retry_journal: RetryJournal | None = None
        self._process = os.getpid()
        # By process. A forked child neither uses nor closes its parent's connections, nor stores its waiting rows.
        self._jobs: dict[int, Job] = {}

    @property
    def job(self) -> Job:
        process = os.getpid()
        if process not in self._jobs:
            from .job import Job

            self._jobs.setdefault(process, Job(self, forked=process != self._process))
        return self._jobs[process]

    @property
    def job_if_used(self) -> Job | None:
        return self._jobs.get(os.getpid())

    def restart(self) -> None:
        """The next use reads config.ini again, and makes new connections."""
        if job := self._jobs.pop(os.getpid(), None):
            job.close()
