"""A folder on a worker that mirrors the part of the project that one step needs."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from nbrail.errors import NbrailError
from nbrail.files import is_inside, remove_path
from nbrail.model.run import StepError
from nbrail.runtime.file_state import get_file_version
from nbrail.runtime.jobs.state import JobState
from nbrail.steps.session import Session

from .directory_links import build_link_entry, is_directory_link
from .storage import Entry, Storage, entry_of

# The properties and default database of the jobs in /work/etl travel as /.nbrail-state/work/etl/NAME.
STATE = "/.nbrail-state"
STATE_CONFLICT = StepError(
    name="Conflict",
    message="Another step changed this folder's properties or default database meanwhile, so this one's changes "
    "were not kept. Order the two with `needs`, or use a database server.",
)
_CLUTTER = ("__pycache__", ".ipynb_checkpoints")


def state_files(home: Path, folder: str, standing_at: str) -> dict[str, str]:
    """The files in which a folder's jobs keep all but their secrets, by the paths that they travel under."""
    state = JobState(home, standing_at)
    names = os.listdir(state.folder) if os.path.isdir(state.folder) else []
    return {
        f"{STATE}{folder}/{name}": path
        for name in sorted(names)
        if os.path.isfile(path := f"{state.folder}/{name}") and not path.startswith(state.secrets_path)
    }


def with_text_changed(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [with_text_changed(item, change) for item in value]
    if isinstance(value, dict):
        return {key: with_text_changed(item, change) for key, item in value.items()}
    return change(value) if isinstance(value, str) else value


class Workspace:
    """/work/data.csv stands at ROOT/work/data.csv, so relative paths lead where they do in the project.

    Steps that share a process share one. Its methods block.
    """

    def __init__(self, parent: Path) -> None:
        self._folder = Path(os.path.realpath(tempfile.mkdtemp(prefix="nbrail-", dir=parent)))
        self.root = str(self._folder / "files")
        self.home = self._folder / "home"
        self.session = Session()
        self._job_folders: set[str] = set()
        # What is here: each path's version when it was last looked at, and its content then.
        self._known: dict[str, tuple[int, Entry]] = {}
        os.mkdir(self.root)

    def place(self, path: str) -> str:
        if not os.path.isabs(path) or ".." in path.split("/"):
            raise NbrailError(f"{path!r} would lead out of the work folder.")
        if path.startswith(f"{STATE}/"):
            folder, name = os.path.split(path.removeprefix(STATE))
            return os.path.join(JobState(self.home, self.root + folder).folder, name)
        return os.path.normpath(self.root + path)

    def in_project(self, value: Any) -> Any:
        """`value`, with the paths in its text as they are in the project."""
        return with_text_changed(value, lambda text: text.replace(self.root, ""))

    def unpack(self, entries: list[Entry], storage: Storage, job_folder: str) -> None:
        self._job_folders.add(job_folder)
        for entry, is_first in _in_effect(entries):
            place = Path(self.place(entry.path))
            # A link is replaced or deleted, not followed.
            if not is_inside(place.parent if entry.kind in ("link", "gone") else place, str(self._folder)):
                raise NbrailError(f"{entry.path!r} would lead out of the work folder.")
            if entry.kind == "gone":
                remove_path(place)
                self._known.pop(entry.path, None)
                continue
            (place if entry.kind == "folder" else place.parent).mkdir(parents=True, exist_ok=True)
            if entry.kind == "link":
                shutil.rmtree(place, ignore_errors=True)
                place.unlink(missing_ok=True)
                place.symlink_to(entry.link_target)
            known = self._known.get(entry.path)
            if entry.has_content and not (known and known[1].digest == entry.digest and entry.kind == "file"):
                # Even a first tail starts anew: an earlier step or attempt in this workspace has appended it already.
                with place.open("wb" if is_first else "ab") as file:
                    file.writelines(storage.fetch(entry))
                if entry.executable:
                    place.chmod(place.stat().st_mode | 0o111)
                self._known[entry.path] = 0, entry
        self._known = {
            path: (get_file_version(place), self._as_known(path, place)) for path, place in self._everything().items()
        }

    def changes(self, appended: set[str]) -> Iterator[tuple[Entry, str]]:
        """What the step has done to its files, each with a file to read. `appended` were only appended to."""
        found = self._everything()
        # In reverse, so that a directory follows its files.
        for path in sorted(self._known.keys() - found.keys(), reverse=True):
            del self._known[path]
            yield Entry(path=path, kind="gone"), ""
        for path, place in found.items():
            version, before = self._known.get(path, (0, None))
            if os.path.isdir(place):
                if (entry := self._as_known(path, place)) != before:
                    if before and before.kind == "link" and entry.kind == "folder":
                        yield Entry(path=path, kind="gone"), ""
                    self._known[path] = 0, entry
                    yield entry, ""
            elif get_file_version(place) != version:
                self._known[path] = get_file_version(place), (whole := entry_of(path, place))
                if path not in appended:
                    yield whole, place
                    continue
                tail = self._tail(place, before.size if before else 0)
                yield entry_of(path, tail).model_copy(update={"kind": "tail"}), tail

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _as_known(self, path: str, place: str) -> Entry:
        if is_directory_link(place):
            return build_link_entry(path, place, self.root)
        if os.path.isdir(place):
            return Entry(path=path, kind="folder")
        known = self._known.get(path)
        return known[1] if known and known[1].kind == "file" else Entry(path=path, size=os.path.getsize(place))

    def _everything(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for parent, folders, names in os.walk(self.root):
            folders[:] = sorted(name for name in folders if name not in _CLUTTER)
            places = [f"{parent}/{name}" for name in (*folders, *sorted(names))]
            found |= {
                place.removeprefix(self.root): place
                for place in places
                if os.path.isfile(place) or os.path.isdir(place)
            }
        for folder in self._job_folders:
            found |= state_files(self.home, folder, self.root + folder)
        return found

    def _tail(self, place: str, start: int) -> str:
        with open(place, "rb") as file, tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as tail:
            file.seek(start)
            shutil.copyfileobj(file, tail)
        return tail.name


def _in_effect(entries: list[Entry]) -> list[tuple[Entry, bool]]:
    """Less those that a later one replaces. Each with whether it is the first for its path."""
    by_path: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.kind == "link":
            by_path = {path: found for path, found in by_path.items() if not f"{path}/".startswith(f"{entry.path}/")}
        by_path[entry.path] = [*by_path.get(entry.path, ()), entry] if entry.kind == "tail" else [entry]
    return [(entry, at == 0) for versions in by_path.values() for at, entry in enumerate(versions)]
