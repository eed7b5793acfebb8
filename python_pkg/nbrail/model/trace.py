"""What a step used while it ran, as the tracers observed it."""

from pydantic import ConfigDict

from .base import Value


class CellTrace(Value):
    """The paths that one cell used."""

    read: list[str] = []
    written: list[str] = []
    listed: list[str] = []
    tested: list[str] = []


class Trace(Value):
    """All paths are absolute. Files that the step created and deleted again are left out."""

    # Remote storage holds traces of earlier releases.
    model_config = ConfigDict(extra="ignore")

    # The version at the first read: 0 if the file was missing, and None if the step had already replaced it.
    read: dict[str, int | None] = {}
    # Whether the step only appended. A deleted file counts as written.
    written: dict[str, bool] = {}
    # Written files that were opened for reading too and not truncated, such as databases.
    updated: list[str] = []
    # Files that were opened with "a+", which are usually logs, with their versions at that time.
    readable_appended: dict[str, int] = {}
    # Directories that the step created, or would have created if they were missing.
    directories: list[str] = []
    # The states of `nbrail.runtime.file_state`, by path.
    listed: dict[str, str] = {}
    listed_modules: dict[str, str] = {}
    tested: dict[str, str] = {}
    # By cell id.
    cells: dict[str, CellTrace] = {}
    # Paths that one of several parallel Kedro nodes used, which may not be this one.
    unattributed: list[str] = []

    programs: list[str] = []
    # The top-level files and directories of the installed Python packages that it imported.
    libraries: list[str] = []
    imported: list[str] = []
    module_directories: list[str] = []
    variables: list[str] = []

    # False if only audit hooks observed the step.
    has_syscalls: bool = False
    # Each completes the sentence "The step ...".
    network: str | None = None
    unobserved: str | None = None
    # A sentence that says why a Kedro node cannot be reused.
    uncacheable_reason: str | None = None
    # The setuid program at whose start the step was aborted.
    privileged_program: str | None = None

    # On a remote worker: the paths outside the copy of the project, and whether a data job's state was used.
    elsewhere: list[str] = []
    uses_state: bool = False

    def list_paths(self) -> set[str]:
        return {*self.read, *self.written, *self.tested, *self.listed}
