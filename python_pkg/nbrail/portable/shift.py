"""One task of an exported pipeline, from the engine's call to its answer."""

import asyncio
import glob
import json
import os
import tempfile
from pathlib import Path
from typing import Any, Literal

from nbrail.engine.declared import absolute, may_overlap
from nbrail.engine.expressions import ExpressionError
from nbrail.engine.graph import Item, Outcome
from nbrail.engine.walk import retry_delay
from nbrail.model.base import Value
from nbrail.model.run import StepError
from nbrail.steps.context import despite_cancellation
from nbrail.store.logs import read_log, without_colours

from .bundle import Bundle
from .ledger import Ledger, safe_name
from .missed import check_missed_files
from .order import Order, Report, levels_of
from .replay import Replay
from .retention import STATES
from .runner import LOG, Errand, Runner, job_maker
from .storage import Entry, Storage
from .workspace import STATE, STATE_CONFLICT, Workspace

_LOG_SECONDS = 0.2


class Call(Value):
    engine: str
    run_id: str
    task: str
    item: str | None = None
    params: dict[str, Any] = {}
    # Whether the runner repeats a failed step, since the engine does not.
    repeats: bool = False


class Answer(Value):
    # Blocked: a step before it has failed.
    status: Literal["succeeded", "skipped", "failed", "blocked"]
    message: str = ""
    returns: dict[str, Any] = {}
    items: list[str] = []


class Shift:
    def __init__(self, bundle: Bundle, call: Call, storage: Storage, runner: Runner) -> None:
        self._bundle, self._call, self._storage, self._runner = bundle, call, storage, runner
        self._ledger = Ledger(storage, bundle.pipeline.name, call.run_id)
        self._replay = Replay(bundle, call.params, self._ledger, call.task, call.item)
        # With a root, a data job runs in its own folder. Nothing is read through these jobs' home.
        caller = runner.caller.model_copy(update={"root": "/"})
        self._jobs = job_maker(call.run_id, bundle.request, caller, self._replay.graph.root, Path())
        self._state_key = f"{STATES}/{safe_name(bundle.pipeline.name)}"

    def list_items(self) -> Answer:
        """Those that the engine is to start the task for."""
        replay, wanted, outputs = self._replay, set(), dict[str, str]()
        while replay.ready:
            wanted.add(item := replay.ready.popleft())
            for output in self._declared_outputs(item):
                if outputs.setdefault(output, unit := replay.unit_of(item)) != unit:
                    return Answer(
                        status="failed", message=f"{outputs[output]} and {unit} both declare the output {output}."
                    )
            replay.pass_over(item)
        # An item whose condition cannot be evaluated fails in a task of its own, beside the others.
        leaves = [leaf for leaf in replay.own_leaves() if leaf in wanted or (wanted and _error_of(leaf))]
        items = list(dict.fromkeys(map(replay.unit_of, leaves)))
        return Answer(status="succeeded", items=items) if items else self._answer()

    async def run(self) -> Answer:
        workspaces: dict[object, Workspace] = {}
        try:
            while self._replay.ready:
                item = self._replay.ready.popleft()
                owner = item.node.scope if item.node.step.process else item
                workspace = workspaces[owner] = workspaces.get(owner) or Workspace(Path(tempfile.gettempdir()))
                reports = await self._attempts(item, workspace)
                self._replay.end(item, reports)
                if reports[-1].record.status == "stopped":
                    return Answer(status="failed", message="It was stopped.")
        finally:
            for workspace in workspaces.values():
                await despite_cancellation(workspace.session.close())
                workspace.remove()
        return self._answer()

    def _declared_outputs(self, item: Item) -> list[str]:
        try:
            return [absolute(path, self._jobs.folder(item)) for path in self._jobs.declared(item).outputs]
        except ExpressionError:
            return []  # The item will fail for it.

    def _answer(self) -> Answer:
        leaves = self._replay.own_leaves()
        records = [leaf.record for leaf in leaves if leaf.record]
        if not leaves:
            return Answer(status="failed", message=f"The step has no item {self._call.item}.")
        if failed := [record for record in records if record.status == "failed"]:
            causes = [
                f"{each.name} failed{f': {each.error.name}: {each.error.message}' if each.error else '.'}"
                for each in failed
            ]
            return Answer(status="failed", message="\n".join(causes))
        reason = next((record.reason for record in records if record.reason), "")
        if any(leaf.outcome is Outcome.FAILED for leaf in leaves):
            return Answer(status="blocked", message=reason)
        if self._replay.task and all(record.status == "skipped" for record in records):
            return Answer(status="skipped", message=reason)
        returns = leaves[0].returns if len(leaves) == 1 and self._replay.task else None
        return Answer(status="succeeded", returns=returns or {})

    async def _attempts(self, item: Item, workspace: Workspace) -> list[Report]:
        earlier = self._ledger.reports(item.name)
        reports = [] if earlier and earlier[-1].record.status == "succeeded" else earlier
        tries = item.setting("retries") + 1 if item.node.step.process else 1
        if self._call.repeats and not item.node.step.process:
            # The engine starts the task again only if it has lost it, and that attempt counts too.
            tries = max(1, item.setting("retries") + 1 - self._ledger.attempts(item.name))
        for number in range(1, tries + 1):
            reports.append(await self._attempt(item, workspace, reports, is_last=number == tries))
            if reports[-1].record.status != "failed" or number == tries:
                break
            await asyncio.sleep(retry_delay(item, number))
        return reports

    async def _attempt(self, item: Item, workspace: Workspace, earlier: list[Report], *, is_last: bool) -> Report:
        assert item.record
        record = item.record.model_copy(deep=True, update={"attempt": self._ledger.start(item.name)})
        print(f"── {item.name}{f', attempt {record.attempt}' * (record.attempt > 1)} ──", flush=True)
        kit, call, pipeline = self._bundle.kits[self._call.task], self._call, self._bundle.pipeline
        try:
            declared = self._jobs.declared(item)
        except ExpressionError as error:
            record.status, record.error = "failed", StepError(name="ExpressionError", message=str(error))
            self._ledger.end(report := Report(record=record))
            return report

        folder, state = self._jobs.folder(item), self._state()
        patterns = [absolute(pattern, folder) for pattern in declared.inputs or ()]
        inputs = [each for each in kit.inputs if any(may_overlap(glob.escape(each.path), p) for p in patterns)]
        changes = [*self._replay.inherited(item), *(entry for report in earlier for entry in report.changes)]
        order = Order(
            run_id=safe_name(call.run_id),
            request=self._bundle.request,
            levels=levels_of(item),
            record=record,
            folder=folder,
            files=[*kit.files, *inputs, *(each for each in changes if not each.path.startswith(STATE)), *state],
            secrets=kit.secrets,
            declared=declared,
            keeps_failed_kernel=not is_last and bool(item.node.step.process),
            elyra=(call.engine, f"{pipeline.name}-{call.run_id}"),
        )
        errand = Errand(order, self._runner, workspace, self._storage)
        printing = asyncio.create_task(_print_log(errand.folder / LOG))
        try:
            report = await errand.run(self._ledger.naming(item.name, record.attempt, pipeline.folder))
        finally:
            printing.cancel()
            await asyncio.wait([printing])
        sent = {entry.path for entry in order.files}
        check_missed_files(report, folder, sent, self._left_out, declares_inputs=declared.inputs is not None)
        self._keep_state(report, state)
        self._ledger.end(report)
        traceback = record.error.traceback if record.error and record.in_kernel else []
        print(*map(without_colours, [*traceback, *(f"Notice: {each}" for each in report.notices)]), sep="\n")
        print(f"Its log and files are in {self._storage.url}/{self._ledger.folder}/{safe_name(item.name)}", flush=True)
        return report

    def _left_out(self, path: str) -> list[str]:
        return [each for each in self._bundle.left_out if each == path or each.startswith(f"{path}/")]

    def _state(self) -> list[Entry]:
        """A data job's properties and default database outlast the run."""
        kit = self._bundle.kits[self._call.task]
        if not kit.state_folder or not self._storage.has(key := self._key_of_state(kit.state_folder)):
            return kit.state
        stored = map(Entry.model_validate, json.loads(self._storage.read(key)))
        return [each.model_copy(update={"path": f"{STATE}{kit.state_folder}/{each.path}"}) for each in stored]

    def _keep_state(self, report: Report, before: list[Entry]) -> None:
        folder = self._bundle.kits[self._call.task].state_folder
        changes = [entry for entry in report.changes if entry.path.startswith(STATE)]
        if not folder or not changes:
            return
        if self._state() != before:
            report.record.status, report.record.error = "failed", STATE_CONFLICT
            return
        latest = {os.path.basename(entry.path): entry for entry in before + changes}
        kept = [entry.model_dump() | {"path": name} for name, entry in latest.items() if entry.has_content]
        self._storage.write(self._key_of_state(folder), [json.dumps(kept).encode()])

    def _key_of_state(self, folder: str) -> str:
        return f"{self._state_key}/{safe_name(os.path.relpath(folder, self._bundle.pipeline.folder))}.json"


def _error_of(leaf: Item) -> StepError | None:
    return leaf.record.error if leaf.record else None


async def _print_log(path: Path) -> None:
    """Into the engine's own log, until it is cancelled."""
    offset = 0

    def print_new() -> None:
        nonlocal offset
        while (found := read_log(path, offset))[0]:
            print(found[0], end="", flush=True)
            offset = found[2]

    try:
        while True:
            await asyncio.sleep(_LOG_SECONDS)
            print_new()
    finally:
        print_new()
