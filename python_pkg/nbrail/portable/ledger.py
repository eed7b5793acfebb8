"""What the tasks of one run on Airflow or Kubeflow leave in the storage, for each other and for the sidebar.

runs/PIPELINE/RUN/STEP/          step.log, executed.ipynb, and under files/ what the step wrote
runs/PIPELINE/RUN/.progress/     STEP.ATTEMPT.started, and STEP.ATTEMPT.json once it has ended
"""

import hashlib
import os
import re

from .order import Report
from .runner import Naming
from .storage import Entry, Storage

RUNS, PROGRESS = "runs", ".progress"


def safe_name(name: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:80]
    return name if plain == name else f"{plain.strip('_')}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}"


class Ledger:
    """Steps are known by name. Every method that asks the storage blocks."""

    def __init__(self, storage: Storage, pipeline_name: str, run_id: str) -> None:
        self.folder = f"{RUNS}/{safe_name(pipeline_name)}/{safe_name(run_id)}"
        self._storage = storage
        self._marks: set[str] = set()

    def refresh(self) -> None:
        self._marks = set(self._storage.names_in(f"{self.folder}/{PROGRESS}"))

    def attempts(self, step: str) -> int:
        """How many have started."""
        count = 0
        while f"{safe_name(step)}.{count + 1}.started" in self._marks:
            count += 1
        return count

    def has_ended(self, step: str, attempt: int) -> bool:
        return f"{safe_name(step)}.{attempt}.json" in self._marks

    def report(self, step: str, attempt: int) -> Report:
        return Report.decode(self._storage.read(f"{self.folder}/{PROGRESS}/{safe_name(step)}.{attempt}.json"))

    def reports(self, step: str) -> list[Report]:
        """Of the latest attempt and the failures just before it, whose files count too. Empty if it has not ended."""
        reports: list[Report] = []
        for attempt in range(last := self.attempts(step), 0, -1):
            if self.has_ended(step, attempt):
                report = self.report(step, attempt)
                if attempt < last and report.record.status == "succeeded":
                    break  # Somebody has had the engine run it again.
                reports.insert(0, report)
            elif attempt == last:
                break
        return reports

    def start(self, step: str) -> int:
        """Gives the attempt's number."""
        attempt = self.attempts(step) + 1
        self._mark(f"{safe_name(step)}.{attempt}.started", b"")
        return attempt

    def end(self, report: Report) -> None:
        self._mark(f"{safe_name(report.record.name)}.{report.record.attempt}.json", report.encode())

    def naming(self, step: str, attempt: int, project: str) -> Naming:
        folder = f"{self.folder}/{safe_name(step)}{f'/attempt-{attempt}' * (attempt > 1)}"

        def name(entry: Entry, is_paper: bool) -> str:
            relative = entry.path.removeprefix(f"{project}/")
            if is_paper:
                return folder + entry.path
            is_plain = relative != entry.path and relative.isprintable() and len(relative.encode()) < 700
            return f"{folder}/files/{relative}" if is_plain else f"{folder}/other/{entry.digest}"

        return name

    def _mark(self, name: str, content: bytes) -> None:
        self._storage.write(f"{self.folder}/{PROGRESS}/{name}", [content])
        self._marks.add(name)
