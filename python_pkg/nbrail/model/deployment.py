"""Frozen versions of a target."""

from datetime import datetime

from .base import Value


class Version(Value):
    target: str
    number: int
    reason: str
    created_at: datetime
    # The id of its frozen copy, and a digest of each file there, by its path in the project.
    frozen: str
    files: dict[str, str]
    commit: str | None = None
    # Whether some of those files differed from that commit.
    uncommitted: bool = False
    cron: str | None = None
    test_run: str | None = None
    current: bool = True
    notices: list[str] = []


class Deployments(Value):
    # Newest first.
    versions: list[Version]
    # The files in which the project now differs from the current version.
    moved_on: list[str] = []
    # Why the working files cannot be compared.
    problem: str | None = None
    # The schedules that follow the current version.
    schedules: list[str] = []
