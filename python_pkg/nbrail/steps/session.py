"""A process that outlives one step: a data job's kernel, or one that is held after a failure."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbrail.formats.notebook import Cell
from nbrail.kernels.kernel import Kernel
from nbrail.kernels.process import SupervisedProcess
from nbrail.kernels.scripts import ScriptProcess

# How long a kernel has to exit after its last cell.
EXIT_SECONDS = 10


@dataclass(frozen=True)
class Passed:
    cell: Cell
    # In nbformat, with its outputs.
    executed: dict[str, Any]
    seconds: float | None


@dataclass
class Checkpoint:
    """How far a notebook had come when it failed."""

    passed: list[Passed]
    # Markdown that tells of earlier resumes, by how many cells had passed then.
    notes: dict[int, list[str]] = field(default_factory=dict)
    # The environment that the kernel was given.
    env: dict[str, str] = field(default_factory=dict)


class Session:
    def __init__(self) -> None:
        self.checkpoint: Checkpoint | None = None
        self._kept: Kernel | ScriptProcess | None = None

    @property
    def process(self) -> SupervisedProcess | None:
        """None if there is none, or it has died meanwhile."""
        return self._kept.process if self._kept and not self._kept.process.ended.done() else None

    @property
    def connection_file(self) -> Path | None:
        return self._kept.connection_file if self._kept and self.process else None

    @property
    def script(self) -> ScriptProcess | None:
        return self._kept if isinstance(self._kept, ScriptProcess) else None

    @property
    def has_kernel(self) -> bool:
        """One in which cells can go on. A script cannot."""
        return isinstance(self._kept, Kernel) and self.process is not None

    def leave(self, kept: Kernel | ScriptProcess, checkpoint: Checkpoint | None = None) -> None:
        self._kept, self.checkpoint = kept, checkpoint

    def move_to(self, other: "Session") -> None:
        other._kept, other.checkpoint = self._kept, self.checkpoint
        self._kept = self.checkpoint = None

    async def take_kernel(self) -> Kernel | None:
        if isinstance(kernel := self._kept, Kernel) and self.process:
            self._kept = None
            return kernel
        await self.close()
        return None

    async def close(self) -> None:
        """Lets it exit by itself if it will, so that open files are written."""
        kept, self._kept, self.checkpoint = self._kept, None, None
        if kept:
            try:
                await kept.dismiss(EXIT_SECONDS)
            finally:
                await kept.close(spare_daemons=False)
