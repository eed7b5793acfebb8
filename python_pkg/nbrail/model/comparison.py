"""Two runs side by side, and one target's runs over time."""

from datetime import datetime
from typing import Any

from .base import Value
from .run import RunStatus, RunSummary, StepStatus


class Difference(Value):
    name: str
    # As JSON text, so that no digit is lost on the way. None where that run has no such value.
    first: str | None
    second: str | None


class CellComparison(Value):
    # Positions in the executed notebooks, from 1. None where that run has no such cell.
    first: int | None
    second: int | None
    first_line: str
    first_seconds: float | None = None
    second_seconds: float | None = None
    # A unified diff, empty if the code is the same.
    code_diff: list[str] = []
    # In nbformat. Both are empty if the outputs are the same.
    first_outputs: list[dict[str, Any]] = []
    second_outputs: list[dict[str, Any]] = []


class StepComparison(Value):
    name: str
    first_status: StepStatus | None
    second_status: StepStatus | None
    first_seconds: float | None
    second_seconds: float | None
    params: list[Difference] = []
    returns: list[Difference] = []
    cells: list[CellComparison] = []
    # For a script.
    code_diff: list[str] = []


class Comparison(Value):
    first: RunSummary
    second: RunSummary
    params: list[Difference]
    packages: list[Difference]
    steps: list[StepComparison]


class HistoryPoint(Value):
    id: str
    status: RunStatus
    created_at: datetime
    seconds: float | None
    # The numbers that its steps returned, as `step.name`.
    numbers: dict[str, float]
