"""Finds steps whose use of the same file is a matter of luck, since nothing orders them."""

import itertools
import os
import re
from collections import defaultdict

from nbrail.model.result import Footprint
from nbrail.model.run import CellFiles, MissingLink, Run
from nbrail.runtime.kedro.catalogs import NO_FILE

from .graph import Item, are_ordered
from .recorder import storable

# Folders that tools share between steps on purpose, with locking of their own.
_TOOL_FOLDER = re.compile(r"/(mlruns|mlartifacts|wandb|lightning_logs|catboost_info|joblib|__pycache__|\.[^/]+)/")
_FILES_SHOWN = 200


class Lineage:
    def __init__(self, run: Run, project: str) -> None:
        self._run = run
        self._project = os.path.realpath(project)
        self._readers: defaultdict[str, list[Item]] = defaultdict(list)
        self._writers: defaultdict[str, list[Item]] = defaultdict(list)
        self._races: dict[tuple[str, str], str] = {}
        # Files that several steps write, in no set order.
        self._shared: dict[str, str] = {}

    def add(self, item: Item, footprint: Footprint, folder: str) -> None:
        """Call it as each step ends. `folder` is where the step ran."""
        assert item.record
        roots = (f"{self._project}/", f"{os.path.realpath(folder)}/")
        read, written = (
            [path for path in paths if _counts(path, roots)] for paths in (footprint.read, footprint.written)
        )

        def format_paths(paths: list[str]) -> list[str]:
            """The project's own files come first, so that the limit does not cut them off."""
            ordered = sorted(paths, key=lambda path: not path.startswith(roots))
            present = (path for path in ordered if _counts(path, roots) and (os.path.isfile(path) or NO_FILE in path))
            return [storable(os.path.relpath(path, roots[1])) for path in itertools.islice(present, _FILES_SHOWN)]

        record, shared = item.record, set(footprint.shared)
        record.reads, record.writes = format_paths(read), format_paths(written)
        cells = (
            CellFiles(cell=time.cell, id=time.id, reads=format_paths(cell.read), writes=format_paths(cell.written))
            for time in record.cell_times
            if (cell := footprint.cells.get(time.id))
        )
        record.cell_files = [cell for cell in cells if cell.reads or cell.writes]
        for path in read:
            for writer in self._unordered(item, self._writers[path]):
                self._race(writer, item, path)
            self._readers[path].append(item)
        for path in written:
            for reader in self._unordered(item, self._readers[path]):
                self._race(item, reader, path)
            is_contested = path not in shared and path not in self._shared and _has_content(path)
            if is_contested and (others := self._unordered(item, self._writers[path])):
                self._shared[path] = " and ".join(sorted((others[0].name, item.name)))
            self._writers[path].append(item)

    def notices(self) -> list[str]:
        return [
            f"{names} both write {self._short(path)}, in no set order." for path, names in sorted(self._shared.items())
        ]

    def error(self) -> str | None:
        return "\n".join(self._races.values()) or None

    def _unordered(self, item: Item, others: list[Item]) -> list[Item]:
        return [other for other in others if other is not item and not are_ordered(item, other)]

    def _race(self, writer: Item, reader: Item, path: str) -> None:
        assert writer.record
        assert reader.record
        if (key := (writer.node.step.name, reader.node.step.name)) in self._races:
            return
        advice = f"Add `needs: [{key[0]}]` to {key[1]}."
        if writer.node is reader.node:
            advice = "Give each item a file of its own."
        elif writer.record.node != reader.record.node:
            advice = f"Add `needs: [{writer.record.node}]` to {reader.record.node}."
            self._run.missing_links.append(
                MissingLink(writer=writer.record.node, reader=reader.record.node, file=self._short(path))
            )
        self._races[key] = (
            f"{reader.name} reads {self._short(path)}, which {writer.name} writes, and nothing orders the two. {advice}"
        )

    def _short(self, path: str) -> str:
        return path.removeprefix(f"{self._project}/")


def _has_content(path: str) -> bool:
    """An empty file, such as a lock or a flag, is the same whichever step writes it last."""
    return NO_FILE in path or (os.path.isfile(path) and os.path.getsize(path) > 0)


def _counts(path: str, roots: tuple[str, ...]) -> bool:
    """Files outside the project count too: a race over /data/raw.csv is as much a race."""
    inside = next((path[len(root) - 1 :] for root in roots if path.startswith(root)), path)
    return not _TOOL_FOLDER.search(inside)
