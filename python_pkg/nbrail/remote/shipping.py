"""Gathers what a step needs on a Dask worker, at the moment that it is to run."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path

from nbrail.engine.graph import Item, Node
from nbrail.engine.plan import Plan
from nbrail.engine.results import Results
from nbrail.portable.directory_links import build_directory_entries, build_link_entry
from nbrail.portable.missed import check_missed_files
from nbrail.portable.order import Order, Report, for_the_runner, levels_of
from nbrail.portable.sources import Sources
from nbrail.portable.storage import Entry, Storage, entry_of
from nbrail.runtime.file_state import get_file_version
from nbrail.steps.context import Job, StepContext

from .homecoming import Homecoming

_NAMES_LOOKED_AT = 1000


@dataclass(frozen=True)
class Parcel:
    order: Order
    # For each digest, an entry and the file to read.
    sources: dict[str, tuple[Entry, str]]
    # The version that each path had.
    versions: dict[str, int]


class Shipping:
    """One for each run. It blocks."""

    def __init__(self, plan: Plan, results: Results, home: Path) -> None:
        self._plan, self._results = plan, results
        self._sources = Sources(plan, home)
        self._homecoming = Homecoming(plan, self._sources, home)
        # The paths that each step has changed, over all its attempts.
        self._changed: dict[Item, dict[str, None]] = {}
        self._before: dict[Node, list[str]] = {}

    def pack(self, item: Item, job: Job, context: StepContext, storage: Storage | None) -> Parcel:
        sources, jobs, folder = self._sources, self._plan.jobs, job.launch.cwd
        lineage = [(part.node.scope.pipeline, part.node.step) for part in item.lineage()]
        inputs = sources.inputs(jobs.declared(item).inputs or [], folder)
        files = sources.code(lineage) | inputs
        # What other steps of this run have written comes only from ancestors.
        named = sources.named_files(lineage, folder)
        files |= {path: named[path] for path in named.keys() - self._homecoming.written.keys()}
        folders = sources.folders(*lineage[-1], folder)
        written_paths, links = [*self._written_before(item), *self._changed.get(item, ())], []
        for path in written_paths:
            if os.path.isfile(source := self._homecoming.written.get(path, path)):
                files[path] = source
            elif os.path.islink(source):
                links.append(build_link_entry(path, source, sources.root))
            elif os.path.isdir(source):
                folders.append(path)
        # A link's target outside the project is taken to be on the workers too.
        external_prefixes = tuple(f"{link.path}/" for link in links if os.path.isabs(link.link_target))
        files = {
            path: source
            for path, source in files.items()
            if os.path.isfile(source) and not path.startswith(external_prefixes)
        }
        files |= sources.state(*lineage[-1])
        versions = {path: get_file_version(source) for path, source in files.items()}
        files = sources.strip_notebooks(files, {*inputs, *written_paths})
        entries = [entry_of(path, source) for path, source in files.items()]
        if storage:
            for entry in entries:
                storage.send(entry, files[entry.path])
        order = Order(
            run_id=context.run_id,
            request=for_the_runner(self._plan.request),
            levels=levels_of(item),
            record=context.record.model_copy(update={"setup": ""}),
            folder=folder,
            files=[*build_directory_entries(folders, files, sources.root), *links, *entries],
            secrets=sources.secrets(lineage),
            keeps_failed_kernel=context.keeps_failed_kernel,
            elyra=("local", job.launch.run_env.get("ELYRA_RUN_NAME", "")),
        )
        return Parcel(order, {entry.digest: (entry, files[entry.path]) for entry in entries}, versions)

    def receive(self, item: Item, parcel: Parcel, report: Report, storage: Storage, context: StepContext) -> None:
        declares_inputs = self._plan.jobs.declared(item).inputs is not None
        sent = set(parcel.versions)
        check_missed_files(report, parcel.order.folder, sent, self._data_at, declares_inputs=declares_inputs)
        self._changed.setdefault(item, {}).update(dict.fromkeys(entry.path for entry in report.changes))
        self._homecoming.receive(item, report, storage, parcel.versions, context)

    def _data_at(self, path: str) -> list[str]:
        return (
            [path] if os.path.isfile(path) else list(itertools.islice(self._sources.data_near(path), _NAMES_LOOKED_AT))
        )

    def _written_before(self, item: Item) -> list[str]:
        if item.node not in self._before:
            nodes = [node for part in item.lineage() for node in part.node.scope.sequence if part.node.follows(node)]
            self._before[item.node] = [
                path for node in nodes for leaf in node.leaves() for path in self._written_by(leaf)
            ]
        return self._before[item.node]

    def _written_by(self, leaf: Item) -> list[str]:
        """A step that was reused or not selected has left its files in the project."""
        if leaf in self._changed:
            return list(self._changed[leaf])
        earlier = self._results.earlier.get(leaf.name)
        paths = [*earlier.evidence.written, *earlier.evidence.appended] if earlier else []
        return [path for path in paths if self._sources.holds(path)]
