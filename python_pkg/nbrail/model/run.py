"""The record of a run."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, Field, field_serializer, model_validator

from .base import Value
from .kedro import KedroQuestion
from .pipeline import StepKind
from .request import Origin, RunName, Text

RunStatus = Literal["queued", "running", "succeeded", "failed", "stopped", "interrupted"]
StepStatus = Literal[RunStatus, "pending", "skipped", "cached"]

ACTIVE: tuple[RunStatus, ...] = ("queued", "running")


class StepError(Value):
    name: str
    message: str
    # The position in the source notebook, from 1.
    cell: int | None = None
    cell_id: str | None = None
    source: str | None = None
    traceback: list[str] = []


class CurrentCell(Value):
    cell: int
    # In the executed notebook.
    id: str
    first_line: str
    started_at: datetime


class CellTime(Value):
    cell: int
    id: str
    seconds: float


class CellFiles(Value):
    cell: int
    id: str
    reads: list[str]
    writes: list[str]


class Timed(Value):
    started_at: datetime | None = None
    ended_at: datetime | None = None

    @property
    def seconds(self) -> float | None:
        return (self.ended_at - self.started_at).total_seconds() if self.ended_at and self.started_at else None


class Phase(Timed):
    """A Kedro node's loading of a dataset, its function, or its saving of a dataset."""

    name: str


class HeldKernel(Value):
    step: int
    name: str
    until: datetime
    memory: int


class StepRun(Timed):
    # Its number in routes and events. It never changes, while a fan-out may add steps before it.
    id: int = 0
    # Sorting by this gives the order of the file.
    order: list[int] = [0]
    # `train`, `train[2013]` for an item of a fan-out, `prepare/load` inside another pipeline.
    name: str
    # The step of the target's own file that this is, or is part of.
    node: str = ""
    label: str | None = None
    kind: StepKind = "notebook"
    # Whether it runs in a kernel, and so has an executed notebook.
    in_kernel: bool = True
    shares_process: bool = False
    file: str
    # The file from the Jupyter server's root, in REST replies.
    path: str | None = None
    status: StepStatus = "pending"
    # Why it is skipped, or under `--changed` why it runs.
    reason: str | None = None
    # False if it is left out on purpose, rather than kept from running by a failure or a stop.
    wanted: bool = True
    # The run whose result is reused.
    cached_from: str | None = None
    attempt: int = 1
    # In a resumed run: whether it goes on in the kernel that failed, or has to do again what it had done.
    resumed: bool = False
    restarted: bool = False
    # In the preview of a resume: whether it runs again only because its file access could not be traced.
    untrusted: bool = False
    # Code that sets up a live kernel as the step's was.
    setup: str = ""
    # Its values of `for_each`, and all the parameters that it got.
    item: dict[str, Any] = {}
    params: dict[str, Any] = {}
    completed_cells: int = 0
    total_cells: int = 0
    current_cell: CurrentCell | None = None
    cell_times: list[CellTime] = []
    # A Kedro node counts these as its cells.
    phases: list[Phase] = []
    # What it takes to open that node as it ran.
    kedro_node: KedroQuestion | None = None
    # Resident bytes of the kernel and its descendants.
    peak_memory: int | None = None
    kernel: str | None = None
    # The worker that ran it, on a cluster.
    worker: str | None = None
    # Whether the kernel was a fork, and which libraries it held before the first cell.
    warm: bool = False
    preloaded: list[str] = []
    notebook: str | None = None
    log: str | None = None
    returns: dict[str, Any] = {}
    # The project's files that it was seen or declared to use, from its own folder.
    reads: list[str] = []
    writes: list[str] = []
    # The same for each cell that used any.
    cell_files: list[CellFiles] = []
    # Declared outputs that are there, but that it did not write.
    left_over: list[str] = []
    error: StepError | None = None


class MissingLink(Value):
    """One step read a file that another wrote, and nothing ordered the two. The names are those of nodes."""

    writer: str
    reader: str
    file: str


class RunSummary(Timed):
    id: str
    name: str
    target: str
    # The target from the Jupyter server's root, in REST replies.
    path: str | None = None
    status: RunStatus = "queued"
    created_at: datetime
    # From the target's latest successful runs.
    estimated_seconds: float | None = None
    completed_cells: int = 0
    total_cells: int = 0
    # Steps that have passed, of those that are wanted.
    completed_steps: int = 0
    total_steps: int = 0
    # False for a lone notebook or script that is not swept.
    is_pipeline: bool = False
    resumed_from: str | None = None
    origin: Origin | None = None
    # Where it runs, if not on this machine, and that engine's own page for it.
    engine: str | None = None
    engine_url: str | None = None
    # Not stored, since they end with the service.
    holds: list[HeldKernel] = []
    missing_links: list[MissingLink] = []
    params: dict[str, Any] = {}
    notices: list[str] = []
    # The copies that `-o` asked for, once they are written, and the first of them.
    outputs: list[str] = []
    output: str | None = None
    # A failure that belongs to no step.
    error: str | None = None

    @model_validator(mode="after")
    def _fill_outputs(self) -> Self:
        """Runs that nbrail 0.1 stored have only `output`."""
        if self.output and not self.outputs:
            self.outputs = [self.output]
        return self

    @property
    def active(self) -> bool:
        return self.status in ACTIVE


class Run(RunSummary):
    steps: list[StepRun] = []

    def __str__(self) -> str:
        return f"Run {self.id} of {self.name}: {self.status}, {self.completed_steps} of {self.total_steps} steps"

    def summary(self) -> RunSummary:
        return RunSummary.model_construct(**{name: getattr(self, name) for name in RunSummary.model_fields})

    @field_serializer("steps")
    def _in_file_order(self, steps: list[StepRun]) -> list[StepRun]:
        """Inside the engine and the store, a step's place in the list is its id."""
        return sorted(steps, key=lambda step: step.order)

    def count_progress(self) -> None:
        wanted = [step for step in self.steps if step.wanted]
        self.completed_cells = sum(step.completed_cells for step in self.steps)
        self.total_cells = sum(step.total_cells for step in wanted if step.status != "skipped")
        self.completed_steps = sum(step.status in ("succeeded", "cached") for step in wanted)
        self.total_steps = len(wanted)


class RunFilter(Value):
    # Only targets inside this folder.
    root: Text | None = None
    target: Text | None = None
    status: list[RunStatus] = []
    # Part of the name, the target or the id.
    search: Text | None = None
    before: AwareDatetime | None = None
    limit: Annotated[int, Field(ge=1, le=1_000_000)] = 100


class RunChange(Value):
    name: RunName | None = None
    status: Literal["stopped"] | None = None
    completed_cells: Annotated[int, Field(ge=0, strict=True)] | None = None
