"""Schedules, and the ticks by which they start runs."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from .base import Value
from .request import KernelSpec, Limits, RunName, RunRequest, Seconds, Text
from .run import RunStatus

Occasion = Literal["failure", "recovery", "success"]
# A tick is `refused` if its run could not start, and `starting` until it has one.
TickStatus = Literal[RunStatus, "waiting", "starting", "missed", "skipped", "refused"]

UNDER_WAY: tuple[TickStatus, ...] = ("starting", "queued", "running")
FAILURES: tuple[TickStatus, ...] = ("failed", "interrupted", "refused")


class Notifications(Value):
    # Apprise's URLs. Replies and the store hold them with their secrets masked.
    urls: list[Text] = []
    on: list[Occasion] = ["failure", "recovery"]
    slow_after: Seconds | None = None
    attach_report: bool = False


class ScheduleSettings(Value):
    request: RunRequest
    name: RunName | None = None
    # One of these three triggers.
    cron: Text | None = None
    files: Text | None = None
    after: Text | None = None
    timezone: Text | None = None
    # How long a file must stay the same before it has arrived.
    settle: Seconds = 5
    # Whether it runs the current deployed version, rather than the working files.
    deployed: bool = False
    env: dict[str, str] = {}
    overlap: Literal["queue", "skip", "allow"] = "queue"
    missed: Literal["latest", "all", "none"] = "latest"
    notify: Notifications = Notifications()
    keep_runs: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    keep_days: Annotated[float, Field(gt=0, le=100_000)] | None = None
    paused: bool = False


class Tick(Value):
    """One occasion to run."""

    schedule: str
    # The same for the same occasion, in whichever service sees it.
    key: str
    time: datetime
    cause: Literal["cron", "files", "after", "hand", "backfill"]
    status: TickStatus = "waiting"
    run: str | None = None
    # The files that arrived, or the run that succeeded.
    files: list[str] = []
    after_run: str | None = None
    # Why it did not run, and notifications that failed.
    notes: list[str] = []


class Schedule(ScheduleSettings):
    id: str
    name: str
    timezone: str
    created_at: datetime
    # Deploying keeps its cron in step with config.ini.
    from_config: bool = False
    # Its id in Jupyter Scheduler's API, if it is a job definition there.
    definition: str | None = None


class Circumstances(Value):
    """What a schedule keeps of whoever made it. No variables are among them."""

    home: str
    python: str
    limits: Limits
    root: str | None
    kernels: list[KernelSpec]


class ScheduleState(Schedule):
    """As lists show it."""

    # The trigger in words.
    when: str
    next_at: datetime | None = None
    version: int | None = None
    # Oldest first.
    ticks: list[Tick] = []
    notices: list[str] = []
    # The request's `params` and `text_params`, as form fields show them.
    parameter_texts: dict[str, str] = {}


class ScheduleFilter(Value):
    root: Text | None = None
    target: Text | None = None
    search: Text | None = None
    limit: Annotated[int, Field(ge=1, le=1_000_000)] = 1_000_000


class CronPreview(Value):
    words: str
    timezone: str
    times: list[datetime]
