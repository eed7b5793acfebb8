"""Copies of the executed notebook outside the run's folder: `-o`, `--in-place` and "Save to project"."""

import os
import stat
from pathlib import Path

from nbrail.errors import BadInput, NbrailError
from nbrail.files import make_folders, write_atomically
from nbrail.formats.notebook import Notebook
from nbrail.formats.output_names import expand_placeholders
from nbrail.formats.reports import render, report_format
from nbrail.formats.write_back import merge_outputs
from nbrail.model.run import Run, StepRun
from nbrail.steps.masking.masker import MASK
from nbrail.store.journal import read_notebook_so_far

from .graph import Item
from .plan import Plan, confine


class Delivery:
    def __init__(self, plan: Plan) -> None:
        """Raises BadInput for an output that can be told now not to work."""
        self.is_wanted = bool(plan.request.output or plan.request.in_place)
        self._plan = plan
        if plan.request.output:
            if not any(leaf.node.step.kind in ("notebook", "pipeline", "job") for leaf in plan.graph.root.leaves()):
                raise BadInput("-o saves executed notebooks, and this target has none.")
            for template in plan.request.output_templates:
                self._destinations(template, [leaf for leaf in self._notebooks() if leaf.node.unfolded])

    def deliver(self, run: Run) -> list[str]:
        """Gives what went wrong. It blocks."""
        request, errors = self._plan.request, []
        executed = {
            leaf: Path(leaf.record.notebook) for leaf in self._notebooks() if leaf.record and leaf.record.notebook
        }
        for template in request.output_templates:  # A failure of one output does not affect the others.
            try:
                self._write_copies(template, executed, run)
            except Exception as error:
                errors.append(str(error) if isinstance(error, NbrailError) else f"Cannot write the output: {error!r}")
        run.output = next(iter(run.outputs), None)
        # Of several steps that run one notebook, the last leaves its outputs there.
        statuses = ("succeeded", "failed", "cached")
        latest = {leaf.node.file: leaf for leaf in executed if leaf.record and leaf.record.status in statuses}
        for file, leaf in latest.items() if request.in_place else ():
            try:
                write_back(executed[leaf], self._plan.notebooks.read(file))
            except NbrailError as error:
                errors.append(str(error))
        return errors

    def _write_copies(self, template: str, executed: dict[Item, Path], run: Run) -> None:
        request, caller = self._plan.request, self._plan.caller
        for destination, leaf in self._destinations(template, list(executed)).items():
            assert leaf.record
            write_copy(leaf.record, destination, request.hide_code, caller.limits.umask, caller.root)
            if (path := str(destination if len(executed) == 1 else destination.parent)) not in run.outputs:
                run.outputs.append(path)

    def _notebooks(self) -> list[Item]:
        leaves = self._plan.graph.root.leaves()
        return [leaf for leaf in leaves if leaf.node.step.kind == "notebook" and self._plan.selection.includes(leaf)]

    def _destinations(self, template: str, leaves: list[Item]) -> dict[Path, Item]:
        plan = self._plan
        defaults = {each.name: each.default for each in plan.pipeline.parameters if each.expression is None}
        values = {"date": plan.caller.today, "run_id": plan.run_id, **defaults, **plan.params}
        sources = {leaf.node.file.resolve(): leaf.node.file for leaf in plan.graph.root.leaves()}
        destinations: dict[Path, Item] = {}
        for leaf in leaves:
            path = Path(
                os.path.realpath(expand_placeholders(template, {"step": leaf.name, **values, **leaf.variables}))
            )
            confine(path, plan.caller)
            check_writable(path, sources.get(path, leaf.node.file))
            if destinations.setdefault(path, leaf) is not leaf:
                first = destinations[path].name
                raise BadInput(f"{first} and {leaf.name} would both be saved as {path.name}. Put {{step}} in the name.")
        return destinations


def check_writable(path: Path, source: Path) -> None:
    report_format(path.name)
    if any(len(os.fsencode(part)) > 255 for part in path.parts):
        raise BadInput(f"The output's name is too long: {path}")
    if path.is_dir():
        raise BadInput(f"The output {path} is a folder.")
    if path.exists() and source.exists() and path.samefile(source):
        raise BadInput("The output would overwrite the source notebook. If you mean that, use --in-place.")
    nearest = next(folder for folder in path.parents if os.path.exists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise BadInput(f"The output cannot be written, since {nearest} is not a folder that you can write to.")


def render_step(step: StepRun, name: str, hide_code: bool, root: str | None) -> bytes:
    """Return the executed notebook of `step` in the format of `name`, with no media from outside `root`."""
    assert step.notebook
    return render(read_notebook_so_far(Path(step.notebook)), name, hide_code, Path(step.file).parent, root)


def write_copy(step: StepRun, destination: Path, hide_code: bool, umask: int, root: str | None) -> None:
    try:
        make_folders(destination.parent, umask)
        mode = stat.S_IMODE(destination.stat().st_mode) if destination.exists() else 0o666 & ~umask
        write_atomically(destination, render_step(step, destination.name, hide_code, root), mode)
    except OSError as error:
        raise NbrailError(f"Cannot write {destination}: {error.strerror}.") from None


def write_back(executed: Path, source: Notebook) -> None:
    path = source.path.resolve()
    try:
        if path.read_bytes() != source.content:
            raise NbrailError(f"{path.name} was edited during the run, so the outputs were not written into it.")
        source_indexes = {cell.id: cell.position - 1 for cell in source.cells if cell.position}
        content = merge_outputs(read_notebook_so_far(executed), source.content, source_indexes, MASK)
        write_atomically(path, content, stat.S_IMODE(path.stat().st_mode))
    except OSError as error:
        raise NbrailError(f"Cannot write the outputs into {path}: {error.strerror}.") from None
