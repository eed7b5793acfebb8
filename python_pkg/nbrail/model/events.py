"""What a run tells those who watch it. Each stream opens with the present state, so a late watcher misses nothing."""

from typing import Any, Literal

from .base import Value
from .run import RunSummary, StepRun


class RunUpdated(Value):
    type: Literal["run"] = "run"
    run: RunSummary
    # The steps that changed, by id.
    steps: dict[int, StepRun] = {}


class RunDeleted(Value):
    type: Literal["deleted"] = "deleted"
    run: RunSummary


class Watching(Value):
    """Changes from here on will be sent. It is the time to list the runs."""

    type: Literal["watching"] = "watching"


class LogText(Value):
    type: Literal["log"] = "log"
    step: int
    text: str
    # Byte offsets in the log. Ask for `end` to go on after a reconnect.
    start: int
    end: int


class CellsUpdated(Value):
    type: Literal["cells"] = "cells"
    # Cells of the executed notebook, in nbformat, by position from 0.
    cells: dict[int, dict[str, Any]]


Event = RunUpdated | RunDeleted | Watching | LogText | CellsUpdated
