"""Gives the Kedro projects of a run their steps, and each of those its job."""

import contextlib
import glob
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from nbrail.errors import BadInput, did_you_mean
from nbrail.formats.kedro_options import parse_kedro_options
from nbrail.formats.parameters.value_types import TypedParameter, ValueType, get_parameter_type
from nbrail.kernels.specs import Launch
from nbrail.model.kedro import KedroOptions, KedroQuestion
from nbrail.model.pipeline import Parameter, Pipeline, Step
from nbrail.model.request import Caller, RunRequest
from nbrail.runtime.frozen import working_path
from nbrail.runtime.kedro.datasets import is_parameter, parameter_value
from nbrail.steps.kedro.inspection import Inspection, NotInspected, inspect_project
from nbrail.steps.kedro.node import NodeJob

from .checks import pipelines_in, problem_at
from .graph import Item, Scope
from .launches import Launcher
from .selection import Selection

_SHAPING = ("pipeline", "tags", "namespaces", "from_inputs", "to_outputs")


@dataclass(frozen=True)
class Opened:
    """A project with the options and parameters that it runs with."""

    options: KedroOptions
    inspection: Inspection


class KedroProjects:
    """Its methods block, and raise BadInput."""

    def __init__(self, request: RunRequest, caller: Caller, launcher: Launcher) -> None:
        self.notices: list[str] = []
        # The files that the nodes will write, as globs.
        self.outputs: list[str] = []
        self._request = request
        self._caller = caller
        self._launcher = launcher
        # A resolver may give another value each time, and then no file tells.
        self._since = time.time() if request.changed else 0
        self._target: Inspection | None = None
        self._opened: dict[Scope, Opened] = {}
        self._lock = threading.Lock()

    def add_steps(self, target: Pipeline) -> None:
        including = [(each, step) for each in pipelines_in(target) for step in each.steps if step.kind == "kedro"]
        including = [(pipeline, step) for pipeline, step in including if step.pipeline and not step.disabled]
        if self._request.kedro and self._request.kedro != KedroOptions() and not target.kedro:
            raise BadInput(f"{target.name} is not a Kedro project, so it takes none of Kedro's options.")
        if (target.kedro or including) and self._request.engine not in (None, "local"):
            name = target.name if target.kedro else f"The step '{including[0][1].name}'"
            raise BadInput(
                f"{name} is a Kedro project, which runs on this machine only, not on {self._request.engine}."
            )
        if target.kedro:
            target.kedro = self._request.kedro or KedroOptions()
            if self._request.cwd or self._request.in_place or self._request.output:
                raise BadInput(
                    "A Kedro project runs in its own folder and has no notebook: leave out --cwd, -o and --in-place."
                )
            with self._unless_barred():
                self._target = self._inspect(target, self._launcher.for_kedro(target, None), target.kedro, {})
                target.steps = _steps(self._target, list(self._target.nodes), None)
                target.parameters = list(_parameters(self._target))
        for pipeline, step in including:
            try:
                with self._unless_barred():
                    self._include(step)
            except BadInput as error:
                target.problems.append(problem_at(pipeline, step, "args" if step.args else "file", str(error)))

    def accepted_parameters(self, target: Pipeline) -> list[Parameter]:
        """Kedro takes any, so one that is not known gets only a notice."""
        known = {parameter.name: parameter for parameter in target.parameters}
        if self._target:
            known = {each.name: each for each in _parameters(self._target, with_maps=True)} | known
        for name in {**self._request.params, **self._request.text_params}.keys() - known.keys():
            if self._target and not self._target.project.problem:
                self.notices.append(f"The project has no parameter '{name}'.{did_you_mean(name, list(known))}")
            known[name] = Parameter(name=name)
        return list(known.values())

    def narrow(self, selection: Selection, scope: Scope) -> None:
        """For a project that is the target, once its parameters are known."""
        if not self._target:
            return
        names = [name for name, node in scope.nodes.items() if selection.includes(node.items[0])]
        with self._unless_barred():
            assert scope.pipeline.kedro
            launch = self._launcher.for_kedro(scope.pipeline, None)
            inspection = self._inspect(scope.pipeline, launch, scope.pipeline.kedro, scope.params)
            if problem := inspection.project.problem:
                self.notices.append(f"The configuration could not be read ahead of the run. {problem}")
            selection.replace(self._settle(inspection, names))

    def opened(self, item: Item, launch: Launch) -> Opened:
        """The same for all nodes of a project's run."""
        scope = item.node.scope
        with self._lock:
            if scope not in self._opened:
                options = scope.pipeline.kedro
                if scope.owner:
                    words = [str(word) for word in scope.owner.evaluate(scope.owner.node.step.args)]
                    options = KedroOptions(**parse_kedro_options(words))
                assert options
                inspection = self._inspect(scope.pipeline, launch, options, scope.params)
                if gone := scope.nodes.keys() - inspection.nodes.keys():
                    raise BadInput(f"The node {min(gone)} has gone from {scope.pipeline.name} since the run started.")
                self._opened[scope] = Opened(options, inspection)
            return self._opened[scope]

    def job(self, item: Item, launch: Launch, timeout: float | None) -> NodeJob:
        scope, opened = item.node.scope, self.opened(item, launch)
        node, entries = opened.inspection.nodes[item.node.step.name], opened.inspection.entries
        values = {
            name.removeprefix("params:"): value for name, value in values_of(opened.inspection, node.inputs).items()
        }
        used = [name for name in (*node.inputs, *node.outputs) if not is_parameter(name)]
        facts: dict[str, object] = {f"The catalog's entry {name}": entries.get(name) for name in used}
        facts |= {f"The version of {name} to load": opened.options.load_versions.get(name) for name in node.inputs}
        asked = KedroQuestion(
            target=working_path(scope.pipeline.folder),
            name=node.name,
            kernel=launch.kernel_name,
            kedro=opened.options,
            params=scope.params,
        )
        code = [opened.inspection.code[node.name]]
        return NodeJob(item.node.file, code, values, [], launch, timeout, asked, facts, node.source or "")

    def datasets_read(self, item: Item) -> list[str]:
        """Once it has a job."""
        node = self._opened[item.node.scope].inspection.nodes[item.node.step.name]
        return [name for name in node.inputs if not is_parameter(name)]

    def _include(self, step: Step) -> None:
        assert step.pipeline
        given = parse_kedro_options(step.args)
        known = {name: value for name, value in given.items() if "{{" not in str(value)}
        if late := [name for name in _SHAPING if name in given and name not in known]:
            raise BadInput(f"--{late[0].replace('_', '-')} chooses the nodes, so it cannot be an expression.")
        project = step.pipeline.model_copy(update={"kedro": KedroOptions(**known)})
        assert project.kedro
        inspection = self._inspect(project, self._launcher.for_kedro(project, step.kernel), project.kedro, {})
        project.steps = _steps(inspection, self._settle(inspection, list(inspection.nodes)), step.kernel)
        step.pipeline = project

    def _settle(self, inspection: Inspection, selected: list[str]) -> list[str]:
        """Of `selected`, those that Kedro's options choose too, and the nodes that make their in-memory inputs."""
        names = [name for name in selected if inspection.chosen is None or name in inspection.chosen]
        if not names:
            raise BadInput("No node is left once all the options have had their say.")
        for name in names:
            for dataset, writer in inspection.memory_inputs(name).items():
                if writer not in names:
                    names.append(writer)
                    self.notices.append(f"{writer} runs too, since {dataset} is kept only in memory.")
        written = (inspection.paths.get(output) for name in names for output in inspection.nodes[name].outputs)
        self.outputs += [glob.escape(os.path.realpath(path)) for path in written if path]
        return names

    def _inspect(self, project: Pipeline, launch: Launch, options: KedroOptions, params: dict[str, Any]) -> Inspection:
        may_run = self._caller.may_run_code
        inspection = inspect_project(project.folder, launch, options, params, since=self._since, may_run=may_run)
        if not inspection.nodes:
            name, known = options.pipeline or "__default__", ", ".join(inspection.project.pipelines) or "none"
            raise BadInput(f"{project.name} has no nodes in {name}. Its pipelines: {known}.")
        return inspection

    @contextlib.contextmanager
    def _unless_barred(self) -> Iterator[None]:
        try:
            yield
        except NotInspected as reason:
            self.notices.append(str(reason))


def values_of(inspection: Inspection, inputs: list[str]) -> dict[str, Any]:
    """Of those inputs that are parameters."""
    values = {}
    for name in filter(is_parameter, inputs):
        with contextlib.suppress(KeyError):
            values[name] = parameter_value(inspection.project.parameters, name)
    return values


def _steps(inspection: Inspection, names: list[str], kernel: str | None) -> list[Step]:
    depths: dict[str, int] = {}
    for name in inspection.nodes:
        depths[name] = 1 + max((depths[need] for need in inspection.needs(name)), default=0)
    # All the nodes that are ready wait for the one process, and together take the room of one step.
    share = 1 / max((list(depths.values()).count(depth) for depth in set(depths.values())), default=1)
    return [
        Step(
            name=node.name,
            label=node.label,
            file=node.file or "pyproject.toml",
            kind="node",
            needs=[need for need in inspection.needs(node.name) if need in names],
            process="kedro",
            kernel=kernel,
            cpu=share,
            retries=0,  # They happen inside the process.
            phases=1 + sum(not is_parameter(name) for name in (*node.inputs, *node.outputs)),
        )
        for node in inspection.project.nodes
        if node.name in names
    ]


def _parameters(inspection: Inspection, *, with_maps: bool = False) -> Iterator[Parameter]:
    """Nested ones have dotted names."""

    def leaves(prefix: str, values: dict[str, Any]) -> Iterator[Parameter]:
        for key, value in values.items():
            is_branch = isinstance(value, dict) and value and not any("." in each for each in value)
            if with_maps or not is_branch:
                # The inspection is JSON, so it does not show the type of a map's keys.
                value_type = ValueType(get_parameter_type(value))
                yield TypedParameter(
                    name=prefix + key, type=value_type.parameter_type, default=value, value_type=value_type
                )
            if is_branch:
                yield from leaves(f"{prefix}{key}.", value)

    written = {each.name: each for each in leaves("", inspection.project.parameters)}
    yield from written.values()
    yield from (Parameter(name=name) for name in inspection.runtime_parameters if name not in written)
