"""Brings what a step did on a worker into the project and the run's folder, as if it had run here."""

import contextlib
import glob
import os
import stat
from pathlib import Path

from nbrail.engine.declared import absolute, may_overlap
from nbrail.engine.graph import Item
from nbrail.engine.plan import Plan, confine
from nbrail.errors import BadInput, NbrailError
from nbrail.files import make_folders, remove_path, replacing
from nbrail.model.run import StepRun
from nbrail.model.trace import Trace
from nbrail.portable.order import Report
from nbrail.portable.runner import DRAFT, LOG
from nbrail.portable.sources import Sources
from nbrail.portable.storage import Entry, Storage
from nbrail.portable.workspace import STATE, STATE_CONFLICT
from nbrail.runtime.file_state import get_file_version, get_listing_digest, get_path_state
from nbrail.runtime.jobs.state import JobState
from nbrail.steps.context import StepContext, StepFailed

_PROGRESS = ("completed_cells", "total_cells", "current_cell", "cell_times", "peak_memory", "warm", "preloaded")


def take_progress(record: StepRun, theirs: StepRun) -> None:
    vars(record).update({name: getattr(theirs, name) for name in _PROGRESS}, kernel=theirs.kernel or record.kernel)


def conclude(report: Report, context: StepContext) -> None:
    """Raises StepFailed if the step did not succeed."""
    take_progress(context.record, report.record)
    context.record.returns, context.skips_the_rest = report.record.returns, report.skips_the_rest
    for notice in report.notices:
        context.notice(notice)
    if error := report.record.error:
        raise StepFailed(**error.model_dump())
    if report.record.status != "succeeded":
        raise StepFailed("Stopped", "It was stopped on its worker.")


class Homecoming:
    """One for each run. It blocks."""

    def __init__(self, plan: Plan, sources: Sources, home: Path) -> None:
        # The files that steps have written, by path: where each is now, which is not always the project.
        self.written: dict[str, str] = {}
        self._plan = plan
        self._sources = sources
        self._home = home
        self._umask = plan.caller.limits.umask

    def receive(self, item: Item, report: Report, storage: Storage, sent: dict[str, int], context: StepContext) -> None:
        """`sent` has the versions that the step's files had when they left. Raises NbrailError or StepFailed."""
        assert context.record.log
        make_folders(context.folder, 0o077)
        for paper in report.papers:
            if (name := os.path.basename(paper.path)) == LOG:
                with open(context.record.log, "ab") as log:
                    log.writelines(storage.fetch(paper))
            else:
                with replacing(context.folder / name) as file:
                    file.writelines(storage.fetch(paper))
        (context.folder / DRAFT).unlink(missing_ok=True)  # While it is there, the notebook counts as unfinished.
        outputs = [absolute(path, self._plan.jobs.folder(item)) for path in self._plan.jobs.declared(item).outputs]
        state = [entry for entry in report.changes if entry.path.startswith(f"{STATE}/")]
        for entry in report.changes:
            if entry.path != os.path.normpath(entry.path) or not os.path.isabs(entry.path):
                raise NbrailError(f"The worker sent {entry.path!r}, which is not a path in the project.")
            if entry not in state:
                is_declared = any(may_overlap(glob.escape(entry.path), output) for output in outputs)
                self._settle(entry, storage, self._obstacle(entry, report, sent, is_declared), report, context)
        if report.trace:
            context.trace = self._as_seen_here(report.trace, sent, item)
        if any(get_file_version(self._state_path(entry.path)) != sent.get(entry.path, 0) for entry in state):
            raise StepFailed(**STATE_CONFLICT.model_dump())
        for entry in state:
            self._write(entry, storage, Path(self._state_path(entry.path)), 0o077)

    def _obstacle(self, entry: Entry, report: Report, sent: dict[str, int], is_declared: bool) -> str | None:
        """Why the project's own file must stay as it is."""
        path = entry.path
        try:
            confine(path, self._plan.caller)
        except BadInput:
            return "is outside the Jupyter server's root folder"
        if not self._sources.holds(path) and not is_declared:
            return "is outside the project"
        if entry.kind == "gone" and os.path.isdir(path):
            return None  # Only an empty directory, or a link to a directory, is removed.
        if entry.kind == "gone" and path not in self.written and get_file_version(path) != sent.get(path):
            return "has changed in the project"
        is_from_scratch = report.trace and path in report.trace.written and path not in report.missed
        was_seen = path in sent or path in self.written
        if entry.kind == "link" and os.path.isdir(path) and not os.path.islink(path):
            return "would replace a directory of the project" if os.listdir(path) else None
        replaces_file = os.path.lexists(path) if entry.kind == "file" else entry.kind == "link" and os.path.isfile(path)
        if replaces_file and not (is_declared or is_from_scratch or was_seen):
            return "would replace a file of the project that the step has not seen"
        return None

    def _settle(
        self, entry: Entry, storage: Storage, obstacle: str | None, report: Report, context: StepContext
    ) -> None:
        path = entry.path
        aside = self.written.get(path, path) != path
        if (obstacle or aside) and entry.kind in ("folder", "gone"):
            self.written.pop(path, None)
        elif obstacle or aside:
            place = self.written[path] if aside else f"{context.folder}/files{path}"
            self._write(entry, storage, Path(place), 0o077)
            self.written[path] = place
            if obstacle:
                advice = "Declare it under `inputs` or `outputs`."
                report.notices.append(f"{path} of {context.record.name} {obstacle}, so it is kept as {place}. {advice}")
        else:
            self._write(
                entry, storage, Path(path if entry.kind in ("gone", "link") else os.path.realpath(path)), self._umask
            )
            self.written[path] = path

    def _write(self, entry: Entry, storage: Storage, place: Path, umask: int) -> None:
        if entry.kind == "gone":
            remove_path(place)
            return
        make_folders(place if entry.kind == "folder" else place.parent, umask)
        if entry.kind == "link":
            remove_path(place)
            place.symlink_to(entry.link_target)
            return
        mode = (0o777 if entry.executable else 0o666) & ~umask
        with contextlib.suppress(FileNotFoundError):
            mode = stat.S_IMODE(place.stat().st_mode)
        if entry.kind == "tail":
            with place.open("ab") as file:
                os.fchmod(file.fileno(), mode)
                file.writelines(storage.fetch(entry))
        elif entry.kind == "file":
            with replacing(place, mode) as file:
                file.writelines(storage.fetch(entry))

    def _state_path(self, path: str) -> str:
        folder, name = os.path.split(path.removeprefix(STATE))
        return os.path.join(JobState(self._home, folder).folder, name)

    def _as_seen_here(self, trace: Trace, sent: dict[str, int], item: Item) -> Trace:
        """So that lineage and `--changed` go by the project's own files."""
        elsewhere = set(trace.elsewhere)
        read = {
            self._sources.source_of(path): version
            and (version if path in elsewhere else sent.get(path, get_file_version(path)))
            for path, version in trace.read.items()
        }
        if trace.uses_state:
            properties = f"{STATE}{self._sources.folder_of(item.node.scope.pipeline, item.node.step)}/properties.json"
            read[self._state_path(properties)] = sent.get(properties, 0)
        seen = {
            kind: {path: found if path in elsewhere else look(path) for path, found in getattr(trace, kind).items()}
            for kind, look in (("listed", get_listing_digest), ("tested", get_path_state))
        }
        directories = list(filter(os.path.isdir, trace.directories))
        return trace.model_copy(update=seen | {"read": read, "directories": directories})
