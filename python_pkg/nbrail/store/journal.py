"""Keeps an executed notebook on disk while it fills in, at a cost that grows only with the output.

The notebook is written blank when the step starts, and whole when it ends. In between, each finished cell is a line
in a journal beside it, and the cell under way is in a draft. Viewers and crash recovery both read the three together.
"""

import contextlib
import functools
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

import pydantic_core
from pydantic_core import from_json

from nbrail.files import replacing, write_atomically
from nbrail.model.run import CellTime, CurrentCell, StepRun

Cells = dict[int, dict[str, Any]]

# NaN and infinity are not JSON, and a browser cannot open a notebook that has them.
to_json = functools.partial(pydantic_core.to_json, inf_nan_mode="strings")


def _journal_path(notebook: Path) -> Path:
    return notebook.with_name("cells.jsonl")


def _draft_path(notebook: Path) -> Path:
    return notebook.with_name("draft.json")


class JournalWriter:
    def __init__(self, path: Path, notebook: dict[str, Any]) -> None:
        self._path = path
        write_atomically(path, to_json(notebook, indent=1))
        # It stays until the notebook is whole.
        _draft_path(path).touch()
        self._journal = _journal_path(path).open("ab")

    def append(self, cells: Cells, step: StepRun, time: CellTime | None = None) -> None:
        entry = {"cells": cells, "completed": step.completed_cells, "current": step.current_cell, "time": time}
        self._journal.write(to_json(entry) + b"\n")
        self._journal.flush()

    def draft(self, cells: Cells) -> None:
        write_atomically(_draft_path(self._path), to_json({"after": self._journal.tell(), "cells": cells}))

    def finish(self, notebook: dict[str, Any]) -> None:
        with contextlib.closing(self._journal), replacing(self._path) as file:
            file.writelines(_in_pieces(notebook))
        _draft_path(self._path).unlink(missing_ok=True)


def _in_pieces(notebook: dict[str, Any]) -> Iterator[bytes]:
    """A cell at a time, since no other thread runs during a call of `to_json`."""
    yield b'{\n "cells": ['
    for index, cell in enumerate(notebook["cells"]):
        yield (b",\n  " if index else b"\n  ") + to_json(cell, indent=1).replace(b"\n", b"\n  ")
    yield b"\n ]," + to_json({key: value for key, value in notebook.items() if key != "cells"}, indent=1)[1:]


def discard_journal(notebook: Path) -> None:
    """Once the step's last state is in the store. If the notebook cannot be made whole yet, the journal stays."""
    with contextlib.suppress(OSError):
        if _draft_path(notebook).exists():
            write_atomically(notebook, read_notebook_so_far(notebook))
        _journal_path(notebook).unlink(missing_ok=True)
        _draft_path(notebook).unlink(missing_ok=True)


class JournalReader:
    """Gives the whole notebook once it exists, and after that the cells that have changed."""

    def __init__(self, path: Path) -> None:
        self.notebook: dict[str, Any] | None = None
        self.entries: list[dict[str, Any]] = []
        self._path = path
        self._journal: IO[bytes] | None = None
        self._last_draft = b""

    def read_changes(self) -> Cells:
        changes: Cells = {}
        if self._journal is None:
            # Opened first: if it is gone already, the notebook that is read next is the finished one.
            with contextlib.suppress(FileNotFoundError):
                self._journal = _journal_path(self._path).open("rb")
        if self.notebook is None:
            if not self._path.exists():
                return {}
            self.notebook = from_json(self._path.read_bytes())
            changes.update(enumerate(self.notebook["cells"]))
        for entry in self._new_entries():
            changes.update((int(index), cell) for index, cell in entry.pop("cells").items())
            self.entries.append(entry)
        for index, cell in changes.items():
            self.notebook["cells"][index] = cell
        return changes

    def _new_entries(self) -> Iterator[dict[str, Any]]:
        if self._journal is None:
            return
        while (line := self._journal.readline()).endswith(b"\n"):
            yield from_json(line)
        position = self._journal.seek(-len(line), 1)
        with contextlib.suppress(FileNotFoundError):
            draft = _draft_path(self._path).read_bytes()
            if draft != self._last_draft and (entry := from_json(draft))["after"] == position:
                self._last_draft = draft
                yield entry

    def close(self) -> None:
        if self._journal:
            self._journal.close()


def read_notebook_so_far(path: Path) -> bytes:
    if not _draft_path(path).exists():
        return path.read_bytes()
    with contextlib.closing(JournalReader(path)) as reader:
        reader.read_changes()
        return to_json(reader.notebook, indent=1)


def recover_step(step: StepRun) -> None:
    """Closes a step whose owner died. The journal may be ahead of the store."""
    if step.status not in ("pending", "queued", "running"):
        return
    step.status = "interrupted" if step.status == "running" else "skipped"
    if not step.notebook or not _journal_path(path := Path(step.notebook)).exists():
        return
    with contextlib.closing(JournalReader(path)) as reader:
        reader.read_changes()
    step.status = "interrupted"
    step.ended_at = datetime.fromtimestamp(max(each.stat().st_mtime for each in path.parent.iterdir()), UTC)
    if progress := [entry for entry in reader.entries if "completed" in entry]:
        step.completed_cells = progress[-1]["completed"]
        step.current_cell = progress[-1]["current"] and CurrentCell.model_validate(progress[-1]["current"])
        step.cell_times = [CellTime.model_validate(entry["time"]) for entry in progress if entry["time"]]
    with contextlib.suppress(OSError):  # Viewers read the journal too.
        write_atomically(path, to_json(reader.notebook, indent=1))
