"""A step's latest success, with all that it depended on. `--changed` reuses it while that still holds."""

from .base import Value
from .run import StepRun
from .trace import CellTrace


class FileState(Value):
    # From its size and times. While this is the same, the file is not read.
    version: int
    # None for a file that was not hashed.
    digest: str | None


class Fingerprint(Value):
    """Fields without a comment are those of `Trace`."""

    # When the step started. None in the results of the first release, which traced too little to be reused.
    started_ns: int | None = None
    # For a held kernel: how many of the step's code cells have passed.
    code_cell_count: int | None = None
    # Digests by "kind" or "kind:name".
    facts: dict[str, str] = {}
    # Digests of the pipeline's parameters in the run that produced the result.
    run_params: dict[str, str] = {}

    read: dict[str, FileState] = {}
    written: dict[str, FileState] = {}
    # Files such as a shared log, which need only exist.
    appended: list[str] = []
    # The versions of installed programs, libraries and settings that the step read.
    system_files: dict[str, int] = {}
    updated: list[str] = []
    directories: list[str] = []
    listed: dict[str, str] = {}
    listed_modules: dict[str, str] = {}
    tested: dict[str, str] = {}
    programs: list[str] = []
    libraries: list[str] = []
    imported: list[str] = []
    module_directories: list[str] = []
    variables: list[str] = []
    # The variables that are among the facts, since the step can have read them.
    used_variables: list[str] = []

    # Set if the step may have used files that it neither declared nor was seen to use.
    unobserved: str | None = None
    # Why `--changed` cannot reuse the result, whatever else holds.
    obstacle: str | None = None


class Footprint(Value):
    """The user's files that a step used, by real path."""

    read: list[str] = []
    written: list[str] = []
    # Written files that steps can share without an order: logs and databases.
    shared: list[str] = []
    # By cell id.
    cells: dict[str, CellTrace] = {}


class StepResult(Value):
    run_id: str
    record: StepRun
    evidence: Fingerprint
    footprint: Footprint

    @property
    def token(self) -> str:
        """The same for as long as this very result is reused."""
        return f"{self.run_id}/{self.record.id}"
