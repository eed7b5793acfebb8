"""Records a notebook's run as it happens: outputs, log and progress."""

import asyncio
import contextlib
import time
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from nbformat import NotebookNode, ValidationError

from nbrail.formats.notebook import Cell
from nbrail.kernels.kernel import Kernel, Message
from nbrail.model.base import now
from nbrail.model.run import CellTime, CurrentCell
from nbrail.store.journal import Cells, JournalWriter
from nbrail.store.logs import LogWriter

from .context import StepContext
from .in_kernel import OWN_REQUEST
from .outputs import OutputFolder
from .session import Passed

_DRAFT_SECONDS = 0.05


class _Ending(NamedTuple):
    at: datetime
    execution_count: int
    passed: bool


class Transcript:
    """The kernel's listener."""

    def __init__(
        self,
        context: StepContext,
        kernel: Kernel,
        cells: list[Cell],
        metadata: dict[str, Any],
        carried: dict[int, Passed],
    ) -> None:
        """`carried` are the cells, by index, that had passed before a resume."""
        self._context = context
        self._record = context.record
        assert self._record.notebook
        assert self._record.log
        masked_metadata = context.masker.mask_fields(metadata, skip=("kernelspec", "language_info", "nbrail"))
        self.notebook = NotebookNode(nbformat=4, nbformat_minor=5, metadata=NotebookNode(masked_metadata))
        self.notebook.cells = [
            NotebookNode(context.masker.mask_fields(cell.blank(), skip=("cell_type", "id"))) for cell in cells
        ]
        for index, passed in carried.items():
            self._carry_over(self.notebook.cells[index], passed)
        self.log = LogWriter(Path(self._record.log))
        # A failure to record, such as a full disk. It arises in a callback, so it waits here for the step.
        self.fault: OSError | None = None
        self.last_process_output = ""
        # The errors of the current cell, including those that were cleared or captured by an Output widget.
        self.displayed_errors: list[dict[str, Any]] = []
        self._journal = JournalWriter(Path(self._record.notebook), self.notebook)
        self._outputs = OutputFolder(self.notebook, kernel.send_comm)
        self._current: tuple[int, Cell, datetime] | None = None
        self._ended: _Ending | None = None
        self._request_id: str | None = None
        self._draft_timer: asyncio.TimerHandle | None = None
        self._draft_delay = _DRAFT_SECONDS

    def _carry_over(self, shown: NotebookNode, passed: Passed) -> None:
        shown.update({key: passed.executed[key] for key in ("outputs", "execution_count")})
        shown["metadata"]["execution"] = passed.executed["metadata"]["execution"]
        if (cell := passed.cell).position and cell.counts:
            self._record.completed_cells += 1
            self._record.cell_times.append(CellTime(cell=cell.position, id=cell.id, seconds=passed.seconds or 0))

    def begin_cell(self, index: int, cell: Cell, request_id: str) -> None:
        started = self._ended.at if self._ended else now()
        cell_time = self._settle()
        self._current, self._request_id = (index, cell, started), request_id
        if cell.position and cell.counts:
            first_line = self.notebook.cells[index]["source"].lstrip().partition("\n")[0][:120]
            self._record.current_cell = CurrentCell(
                cell=cell.position, id=cell.id, first_line=first_line, started_at=started
            )
        self._save(cell_time)
        self._outputs.begin_cell(index)
        self.displayed_errors = []
        self.log.announce(f"cell {cell.position}" if cell.position else "parameters")

    def end_cell(self, execution_count: int, *, passed: bool) -> None:
        """Does only what must come before the next cell is sent. The rest waits for `begin_cell` or `end`."""
        if self._request_id:
            self._release_held_back()
            self._request_id, self._ended = None, _Ending(now(), execution_count, passed)
            self._outputs.widget_replies.flush()

    def end(self) -> None:
        """No further cell will run."""
        self._save(self._settle())
        self.log.announce("exit")

    def _settle(self) -> CellTime | None:
        if not (self._current and self._ended):
            return None
        (index, cell, started), (ended, execution_count, passed) = self._current, self._ended
        self._current = self._ended = None
        executed = self.notebook.cells[index]
        executed["execution_count"] = execution_count
        executed["metadata"]["execution"] = {"iopub.execute_input": started, "shell.execute_reply": ended}
        if passed:
            self._record.current_cell = None
        if not (cell.position and cell.counts):
            return None
        self._record.completed_cells += passed
        self._record.cell_times.append(
            CellTime(cell=cell.position, id=cell.id, seconds=(ended - started).total_seconds())
        )
        return self._record.cell_times[-1]

    def _save(self, cell_time: CellTime | None) -> None:
        try:
            self._journal.append(self._changed_cells(), self._record, cell_time)
        except OSError as fault:
            self.fault = fault
        self._outputs.changed.clear()
        self._draft_delay = _DRAFT_SECONDS
        self._context.changed()

    def on_message(self, message: Message) -> None:
        if message["msg_type"] == "error" and str(message["parent_header"]["msg_id"]).startswith(OWN_REQUEST):
            return
        content, masker = message["content"], self._context.masker
        if message["msg_type"] == "stream":
            content["text"] = masker.mask_stream(content.get("name"), str(content.get("text")))
        else:
            message["content"] = masker.mask_fields(content, skip=("comm_id", "transient"))
        self._record_message(message)

    def _release_held_back(self) -> None:
        for name, text in self._context.masker.flush_streams().items():
            parent = {"msg_id": self._request_id if name != "process" else None}
            self._record_message(
                {"msg_type": "stream", "parent_header": parent, "content": {"name": name, "text": text}}
            )

    def _record_message(self, message: Message) -> None:
        try:
            self._write_log(message["msg_type"], message["content"])
            # As in nbclient, a late message from an earlier cell has no place in the notebook.
            if self._request_id and message["parent_header"]["msg_id"] == self._request_id:
                if message["msg_type"] == "error":
                    self.displayed_errors.append(message["content"])
                self._outputs.fold(message)
                self._draft_timer = self._draft_timer or self._in(self._draft_delay)
        except OSError as fault:
            self.fault = fault
        except (ValidationError, KeyError, TypeError, AttributeError, IndexError, AssertionError) as error:
            cause = str(error).partition("\n")[0]
            self._context.notice(f"A '{message['msg_type']}' output is malformed, and is left out: {cause}")

    def on_process_output(self, text: str) -> None:
        text = self._context.masker.mask_stream("process", text)
        self.last_process_output = (self.last_process_output + text)[-2000:]
        try:
            self.log.write(text)
        except OSError as fault:
            self.fault = fault

    async def close(self) -> None:
        if self._draft_timer:
            self._draft_timer.cancel()
        with contextlib.closing(self.log):
            self._release_held_back()
            self._outputs.set_widgets_metadata()
            await asyncio.to_thread(self._journal.finish, self.notebook)

    def _write_log(self, kind: str, content: dict[str, Any]) -> None:
        if kind == "stream":
            self.log.write(content["text"])
        elif kind == "error":
            self.log.write_line("\n".join(content["traceback"]) or f"{content['ename']}: {content['evalue']}")
        elif kind in ("display_data", "execute_result") and (data := content["data"]):
            self.log.write_line(str(data.get("text/plain") or f"[{', '.join(data)}]"))

    def _changed_cells(self) -> Cells:
        return {index: self.notebook.cells[index] for index in self._outputs.changed}

    def _in(self, seconds: float) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(seconds, self._write_draft)

    def _write_draft(self) -> None:
        self._draft_timer = None
        if self._current is None:
            return
        started = time.perf_counter()
        try:
            self._journal.draft(self._changed_cells())
        except OSError as fault:
            self.fault = fault
        # A cell with much output is saved less often, so that saving stays a small share of the time.
        self._draft_delay = max(_DRAFT_SECONDS, 50 * (time.perf_counter() - started))
        self._context.changed()
