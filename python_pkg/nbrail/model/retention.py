"""What runs take up on disk, and which of them may go."""

from typing import Annotated

from pydantic import Field

from .base import Value
from .request import Text
from .run import RunStatus, RunSummary


class DiskUse(Value):
    runs: int
    bytes: int


class PruneRule(Value):
    """A run stays if either limit keeps it."""

    # Of each target.
    keep_runs: Annotated[int, Field(ge=0, le=1_000_000)] | None = None
    keep_days: Annotated[float, Field(ge=0, le=100_000)] | None = None
    target: Text | None = None
    status: list[RunStatus] = []
    schedule: Text | None = None


class Prunable(Value):
    runs: list[RunSummary]
    bytes: int
