"""A pipeline as the flat list of tasks that another engine schedules."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

from nbrail.engine.graph import Graph, Item
from nbrail.errors import BadInput
from nbrail.model.pipeline import Pipeline, Step

# The task that ends a run in which a failure could otherwise hide behind a step that always runs.
VERDICT = "verdict"

# The steps that include a step, outermost first, and the step itself, each with its pipeline.
Lineage = list[tuple[Pipeline, Step]]


@dataclass
class Task:
    """A step, with all its items. A data job is one task, since its steps share a process."""

    id: str
    lineage: Lineage
    needs: list[str] = field(default_factory=list)
    is_mapped: bool = False
    may_be_skipped: bool = False
    # Whether the engine must start it after a failure too. The runner then decides.
    always: bool = False

    @property
    def step(self) -> Step:
        return self.lineage[-1][1]

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(step.name for _, step in self.lineage)

    @property
    def name(self) -> str:
        return "/".join(self.path)

    @property
    def concurrency(self) -> int | None:
        return self.step.concurrency if self.lineage[-1][0].parallel else 1

    @property
    def retries(self) -> int:
        """Those that are left to the engine. The runner repeats a data job's step itself, in the job's process."""
        return 0 if self.step.pipeline else int(self.setting("retries"))

    @property
    def members(self) -> list[Lineage]:
        """The lineage of each step that it runs."""
        if any(step.disabled for _, step in self.lineage):
            return []
        job = self.step.pipeline
        return [[*self.lineage, (job, step)] for step in job.steps] if job else [self.lineage]

    def setting(self, name: str) -> Any:
        steps = [step for _, step in reversed(self.lineage)]
        return getattr(next((step for step in steps if name in step.model_fields_set), steps[0]), name)


def path_of(item: Item) -> tuple[str, ...]:
    return tuple(part.node.step.name for part in item.lineage())


def identifier(name: str, longest: int = 50) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9]+", "_", plain)[:longest].strip("_")


def tasks_of(pipeline: Pipeline, is_swept: bool = False) -> list[Task]:
    """Each after those that it needs. Raises BadInput for what no other engine can express."""
    tasks: list[Task] = []
    if pipeline.is_job:
        whole = Step(name=pipeline.name, file=".", kind="job", pipeline=pipeline)
        return [Task(identifier(pipeline.name) or "job", [(pipeline, whole)])]
    _add(tasks, pipeline, Task("", [], is_mapped=is_swept), {VERDICT})
    return tasks


def _add(tasks: list[Task], pipeline: Pipeline, outer: Task, taken: set[str]) -> list[str]:
    """Gives the ids of the tasks that end the pipeline."""
    bare = [Step(name=step.name, file=step.file, needs=step.needs) for step in pipeline.steps]
    sequence = Graph(pipeline.model_copy(update={"steps": bare}), {}, {}).root.sequence
    ends: dict[str, list[str]] = {}
    skippable: set[str] = set()
    for node in sequence:
        step = pipeline.steps[node.position]
        task = Task("", [*outer.lineage, (pipeline, step)], is_mapped=outer.is_mapped or bool(step.for_each))
        task.needs = [each for earlier in node.after for each in ends[earlier.name]] or outer.needs
        # Within a fan-out, one item's failure must not hold up the others.
        task.always = step.always or (outer.is_mapped if node.after else outer.always)
        follows_skipped = bool(step.needs) and skippable.issuperset(step.needs)
        task.may_be_skipped = outer.may_be_skipped or follows_skipped or step.disabled or step.condition is not None
        skippable.update([step.name] * task.may_be_skipped)
        if step.kind == "pipeline" and step.pipeline and not step.disabled:
            if step.for_each and task.concurrency:
                raise BadInput(
                    f"Step '{task.name}' runs a whole pipeline for each item, a few at a time. Another engine can "
                    "limit only single steps: remove `concurrency` or `parallel: false`."
                )
            ends[step.name] = _add(tasks, step.pipeline, task, taken)
            continue
        stem = identifier(task.name) or "step"
        candidates = (stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 3)))
        task.id = next(each for each in candidates if each.lower() not in taken)
        taken.add(task.id.lower())
        tasks.append(task)
        ends[step.name] = [task.id]
    return [each for node in sequence if not node.followers for each in ends[node.name]]


def last_of(tasks: list[Task]) -> list[str]:
    needed = {each for task in tasks for each in task.needs}
    return [task.id for task in tasks if task.id not in needed]
