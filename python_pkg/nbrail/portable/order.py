"""What the runner is asked to do, and what it answers. Paths in both are those of the project."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import PlainSerializer

from nbrail.engine.declared import Declared
from nbrail.engine.expressions import ExpressionError, Named
from nbrail.engine.graph import Item, Node, Scope
from nbrail.model.base import ParameterValue, Value
from nbrail.model.pipeline import Pipeline
from nbrail.model.request import RunRequest
from nbrail.model.run import StepRun
from nbrail.model.trace import Trace
from nbrail.runtime.frozen import working_path

from .storage import Entry, Portable

# A step inherits the settings that it has not set itself, so defaults must not be written out.
SparePipeline = Annotated[Pipeline, PlainSerializer(lambda pipeline: pipeline.model_dump(exclude_unset=True))]

_FOR_THE_RUNNER = ("target", "kernel", "timeout", "cell_timeout", "arguments", "code_params", "cwd")


class Level(Value):
    """The step, or one that includes it. Expressions stay as text, since secrets are known only to the worker."""

    # With that step alone, unless the others share its process.
    pipeline: SparePipeline
    step: str
    name: str
    params: dict[str, ParameterValue]
    variables: dict[str, ParameterValue]
    # What its expressions read of `steps`.
    values: dict[str, Any]


class Order(Portable):
    run_id: str
    request: RunRequest
    levels: list[Level]
    record: StepRun
    # Where it runs.
    folder: str
    files: list[Entry] = []
    # Their names, by the folder that they belong to.
    secrets: dict[str, list[str]] = {}
    # For the runner to check, where no service does.
    declared: Declared | None = None
    keeps_failed_kernel: bool = False
    # ELYRA_RUNTIME_ENV and ELYRA_RUN_NAME, for the steps of Elyra's files.
    elyra: tuple[str, str]


class Report(Portable):
    record: StepRun
    # What the step did to its files.
    changes: list[Entry] = []
    # Its log, its executed notebook and its source.
    papers: list[Entry] = []
    trace: Trace | None = None
    # Files that it looked for in vain, and folders that it found empty.
    missed: list[str] = []
    notices: list[str] = []
    skips_the_rest: bool = False


def for_the_runner(request: RunRequest) -> RunRequest:
    return RunRequest(**{name: getattr(request, name) for name in _FOR_THE_RUNNER})


def moved(pipeline: Pipeline, move: Callable[[str], str] = working_path) -> Pipeline:
    steps = [
        step.model_copy(update={"pipeline": moved(step.pipeline, move)}) if step.pipeline else step
        for step in pipeline.steps
    ]
    paths = {"file": move(pipeline.file), "folder": move(pipeline.folder)}
    return pipeline.model_copy(update={**paths, "steps": steps, "parameters": pipeline.parameters})


def levels_of(item: Item) -> list[Level]:
    return [_level(part) for part in item.lineage()]


def _level(item: Item) -> Level:
    node, scope = item.node, item.node.scope
    step = node.step.model_copy(update={"pipeline": None, "for_each": {}})
    steps = scope.pipeline.steps if step.process else [step]
    values: dict[str, Any] = {}
    for found in scope.references([step.params, step.args, step.env]):
        if found.root == "steps":
            ancestors = ([each.step.name] for each in scope.sequence if node.follows(each))
            for path in [found.path] if found.path else ancestors:
                _copy_value(scope.steps(), path, values)
    return Level(
        pipeline=moved(scope.pipeline.model_copy(update={"steps": steps, "comments": []})),
        step=step.name,
        name=item.name,
        params=scope.params,
        variables=item.variables,
        values=values,
    )


def _copy_value(source: Named, path: list[str], copy: dict[str, Any]) -> None:
    names: Iterable[str] = path[:1] or source
    for name in names:
        try:
            value = source[name]
        except ExpressionError:
            continue  # It stands in a branch that may not be taken.
        if isinstance(value, Named):
            _copy_value(value, path[1:], copy.setdefault(name, {}))
        else:
            copy[name] = value


@dataclass(eq=False)
class _SettledScope(Scope):
    values: dict[str, Any] = field(default_factory=dict)

    def steps(self) -> Named:
        return Named("steps", self.values)


def item_of(order: Order, move: Callable[[str], str], adapt: Callable[[Any], Any]) -> Item:
    """The step as the engine knows it, with its files where `move` says and its values as `adapt` gives them."""
    item = None
    for level in order.levels:
        scope = _SettledScope(moved(level.pipeline, move), level.params, item, values=adapt(level.values))
        scope.sequence = [Node(scope, step, position) for position, step in enumerate(scope.pipeline.steps)]
        scope.nodes = {node.step.name: node for node in scope.sequence}
        for node in scope.sequence:
            node.items = [Item(node, node.name, [], record=order.record)]
        item = Item(scope.nodes[level.step], level.name, [], adapt(level.variables), order.record)
    assert item
    return item
