"""What a job can raise. VDK's names are kept, since jobs import and catch them."""

from __future__ import annotations


class JobError(Exception):
    """Its message is written for the user, and quotes no secret."""

    def __str__(self) -> str:
        # VDK's errors take any number of lines.
        return "\n".join(map(str, self.args))


class UserCodeError(JobError):
    """The job's code or data is at fault."""


class VdkConfigurationError(JobError):
    """A setting is missing or wrong."""


class PlatformServiceError(JobError):
    """Something that the job depends on, such as a database, is not available."""


class IngestionError(UserCodeError):
    """Rows that were sent could not be stored."""


class SqlError(UserCodeError):
    """A statement of a SQL file or cell failed."""


class UncommittedTransactionError(UserCodeError):
    """A transaction was still open when its step or connection ended."""

    def __init__(self, database_title: str, event: str) -> None:
        super().__init__(database_title, event)

    def __str__(self) -> str:
        database_title, event = self.args
        return (
            f"{database_title} had a transaction that was not committed when {event}, so its changes are rolled back. "
            "End each BEGIN with COMMIT or ROLLBACK in the same step."
        )


class SkipRemainingStepsException(JobError):
    """Ends the job early, as a success."""

    def _render_traceback_(self) -> list[str]:
        return [str(self) or "The remaining steps are skipped."]
