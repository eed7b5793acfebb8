"""Checks a request, and settles all that can be settled before anything runs."""

import os
import re
from pathlib import Path
from typing import Any

from nbrail.errors import BadInput
from nbrail.files import is_inside
from nbrail.formats.notebook import NotebookReader
from nbrail.formats.output_names import reject_output_url
from nbrail.formats.parameters.resolution import resolve_sweep, resolve_values
from nbrail.formats.targets import read_target
from nbrail.model.parameter_values import to_json_value
from nbrail.model.pipeline import Parameter, ParameterType, Problem
from nbrail.model.request import Caller, RunRequest
from nbrail.runtime.frozen import copy_folder, working_path
from nbrail.steps.advice import names_left_behind, packages_lacking
from nbrail.steps.notebook import NotebookJob

from .checks import file_of, pipelines_in, problem_at, value_problems
from .declared import absolute, files_of
from .expressions import ExpressionError
from .graph import Graph, Item, Node
from .jobs import JobMaker
from .kedro_projects import KedroProjects
from .launches import Launcher, is_lone
from .redaction import build_run_masker
from .selection import Selection

_PROBLEMS_SHOWN = 100


class Refusal(BadInput):
    def __init__(self, problems: list[Problem]) -> None:
        more = [f"There are {len(problems) - _PROBLEMS_SHOWN} more."] if len(problems) > _PROBLEMS_SHOWN else []
        super().__init__("\n".join([*map(str, problems[:_PROBLEMS_SHOWN]), *more]))
        self.problems = problems


class Plan:
    def __init__(
        self, run_id: str, request: RunRequest, caller: Caller, home: Path, notebooks: NotebookReader | None = None
    ) -> None:
        """Raises BadInput. Blocks while it reads files."""
        self.run_id = run_id
        self.request = request = with_absolute_paths(request, caller)
        self.caller = caller
        notebooks = notebooks or NotebookReader()
        self.pipeline = pipeline = read_target(code_of(request, home), notebooks, lambda path: confine(path, caller))
        self.is_lone = is_lone(pipeline)
        self.source = None if self.is_lone or os.path.isdir(pipeline.file) else Path(pipeline.file).read_bytes()
        self.notebooks = notebooks
        self._launcher = Launcher(request, caller, pipeline, notebooks)
        self.notices: list[str] = []
        directories = [included.folder for included in pipelines_in(pipeline)]
        directories += [
            str(file_of(included, step).parent)
            for included in pipelines_in(pipeline)
            for step in included.steps
            if step.kind not in ("job", "kedro")
        ]
        self.masker = build_run_masker(directories, caller.env, home)
        # As absolute globs. An output that is not known yet stands as the widest glob that it could become.
        self.outputs: list[str] = []

        if request.cwd and not os.path.isdir(request.cwd):
            raise BadInput(f"There is no folder {request.cwd} to run in.")
        if request.kedro and (source := request.kedro.conf_source):
            confine(os.path.join(request.target, source), caller)
        self.kedro = KedroProjects(request, caller, self._launcher)
        self.kedro.add_steps(pipeline)
        if not self.is_lone:
            self._check_steps()
        declared = self._declared_parameters()
        name = os.path.basename(request.target)
        self.params = resolve_values(declared, request.params, request.text_params, name)
        if request.each and not self.is_lone:
            raise BadInput("--each sweeps a lone notebook or script. In a pipeline, give a step `for_each`.")
        self.sweep = resolve_sweep(declared, request.each, name)
        defaults = {each.name: each.default for each in pipeline.parameters}
        if self.is_lone or pipeline.is_job or pipeline.kedro:
            defaults = {}  # They are the notebooks' own, or the configuration's.
        try:
            has_secret = self.masker.contains_secret(to_json_value([self.params, self.sweep]))
            self.graph = Graph(pipeline, defaults | self.params, self.sweep, self.masker if has_secret else None)
            self.selection = Selection(self.graph.root, request)
            self.kedro.narrow(self.selection, self.graph.root)
            self.jobs = JobMaker(run_id, request, self._launcher, notebooks, self.selection, home, self.kedro)
            for node in self.graph.root.nodes.values():
                self._look_over(node, at_once=True)
        except ExpressionError as error:
            raise BadInput(f"{name}: {error}") from None
        self.outputs += self.kedro.outputs
        self.notices = list(dict.fromkeys(self.notices + self.kedro.notices))

    def unfold(self, node: Node) -> None:
        """During the run. Raises ExpressionError."""
        self.graph.unfold(node)
        self._look_over(node, at_once=False)

    def _declared_parameters(self) -> list[Parameter] | None:
        """None if the target takes any."""
        if self.pipeline.kedro:
            return self.kedro.accepted_parameters(self.pipeline)
        if not self.is_lone and not self.pipeline.is_job:
            return self.pipeline.parameters
        if self.pipeline.is_job or self.pipeline.steps[0].kind != "notebook":
            # Variables and `{name}` in SQL are text, so what has no default stays as it was typed.
            types: dict[str, ParameterType] = dict.fromkeys(self.request.params, "any")
            types |= {name: "string" if isinstance(items, str) else "any" for name, items in self.request.each.items()}
            types |= dict.fromkeys(self.request.text_params, "string")
            return [*(Parameter(name=name, type=types[name]) for name in types), *self.pipeline.parameters]
        return self.pipeline.parameters or None

    def _check_steps(self) -> None:
        steps = [(each, step) for each in pipelines_in(self.pipeline) for step in each.steps]
        problems = self.pipeline.problems + value_problems(self.pipeline, self.notebooks)
        troubled = {(problem.file, problem.step) for problem in problems}
        advised: set[tuple[Path, str | None]] = set()
        for pipeline, step in steps:
            file = file_of(pipeline, step)
            if (
                step.pipeline
                or step.disabled
                or step.kind == "node"
                or (pipeline.file, step.name) in troubled
                or (file, step.kernel) in advised
            ):
                continue
            advised.add((file, step.kernel))
            try:
                launch, notices = self._launcher.launch(pipeline, step, step.kernel)
            except (BadInput, OSError) as error:
                problems.append(problem_at(pipeline, step, "kernel", str(error)))
                continue
            if step.kind == "notebook":
                notebook = self.notebooks.read(file)
                notices += names_left_behind(notebook, notebook.cells)
            self.notices += [f"{step.file}: {notice}" for notice in notices] + packages_lacking(file, launch)
        if problems:
            raise Refusal(sorted(problems, key=lambda problem: (problem.file, problem.line or 0)))

    def _look_over(self, node: Node, *, at_once: bool) -> None:
        """Fills in the records of a node's steps, and checks what can be told of them now."""
        declaring: dict[str, tuple[Item, str]] = {}
        for item, leaf in [(each, leaf) for each in node.items for leaf in each.leaves()]:
            assert leaf.record
            step = leaf.node.step
            if (
                step.kind == "notebook"
                and not step.disabled
                and (leaf.variables or not step.for_each or not leaf.node.unfolded)
            ):
                leaf.record.total_cells = self.notebooks.read(leaf.node.file).total_cells
            elif leaf.record.in_kernel and step.kind != "notebook":
                leaf.record.total_cells = 1
            elif step.kind == "node":
                leaf.record.total_cells = step.phases
            leaf.record.wanted = not step.disabled and self.selection.includes(leaf)
            if not leaf.record.wanted:
                continue
            for output, is_known in self._outputs_of(leaf, at_once):
                self.outputs.append(output)
                first_item, first = declaring.setdefault(output, (item, leaf.name))
                if is_known and first_item is not item:
                    advice = "Put the item's value in its name, as in out-{{ year }}.csv"
                    raise ExpressionError(f"{first} and {leaf.name} both declare the output {output}. {advice}.")
            if at_once:
                self._check_start(leaf)

    def _outputs_of(self, leaf: Item, at_once: bool) -> list[tuple[str, bool]]:
        if (owner := leaf.node.scope.owner) and leaf.node.scope.pipeline.is_job:
            leaf = owner
        node, folder = leaf.node, self.jobs.folder(leaf)
        can_tell = node.unfolded and (
            node.scope.is_known_at_once(node.step.outputs) or (not at_once and not node.scope.owner)
        )
        if node.step.for_each and not leaf.variables and node.unfolded:
            return []
        if can_tell:
            return [(absolute(path, os.path.realpath(folder)), True) for path in self.jobs.declared_outputs(leaf)]
        widened = [re.sub(r"\{\{.*?\}\}", "*", path) for path in node.step.outputs]
        return [(absolute(path, os.path.realpath(folder)), False) for path in widened]

    def _check_start(self, leaf: Item) -> None:
        node, step = leaf.node, leaf.node.step
        if self.is_lone and leaf is node.items[0]:
            job, self.notices = self.jobs.job(leaf, Path())
            if isinstance(job, NotebookJob):
                self.notices += names_left_behind(job.notebook, job.cells)
            self.notices += packages_lacking(job.file, job.launch)
        # No step comes before it that could write its inputs.
        is_first = not node.after and not node.scope.owner and step.condition is None and node.unfolded
        if is_first and step.inputs and (leaf.variables or not step.for_each):
            for pattern in self.jobs.declared(leaf).inputs or ():
                if files_of(pattern, self.jobs.folder(leaf)) is None:
                    message = (
                        f"Its input {pattern} does not exist. If another step writes it, add that step to `needs`."
                    )
                    raise Refusal([problem_at(self.pipeline, step, "inputs", message)])


def with_absolute_paths(request: RunRequest, caller: Caller) -> RunRequest:
    # Only the folder is resolved: a notebook that is a link runs where the link is.
    folder, name = os.path.split(os.path.join(caller.cwd, request.target).rstrip("/"))
    paths: dict[str, Any] = {"target": os.path.normpath(os.path.join(os.path.realpath(folder), name))}
    if request.cwd:
        paths["cwd"] = os.path.realpath(os.path.join(caller.cwd, request.cwd))
    for path in paths.values():
        confine(path, caller)
    for template in request.output_templates:
        reject_output_url(template)
    escaped_cwd = caller.cwd.replace("{", "{{").replace("}", "}}")
    templates = [os.path.join(escaped_cwd, template) for template in request.output_templates]
    paths["output"] = templates if len(templates) > 1 else next(iter(templates), None)
    return request.model_copy(update=paths)


def code_of(request: RunRequest, home: Path) -> Path:
    """The target, or its frozen copy."""
    frozen = request.origin and request.origin.frozen
    return Path(copy_folder(home, frozen) + request.target if frozen else request.target)


def confine(path: str | Path, caller: Caller) -> None:
    if caller.root and not is_inside(working_path(path), caller.root):
        raise BadInput(f"{os.path.basename(path)} is outside the Jupyter server's root folder.")
