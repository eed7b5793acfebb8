"""Reads and writes runs. Every call blocks; `AsyncStore` keeps them off the event loop."""

import asyncio
import contextlib
import shutil
import statistics
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa

from nbrail.errors import BadInput, NbrailError, NotFound
from nbrail.model.base import now
from nbrail.model.request import RunRequest
from nbrail.model.result import StepResult
from nbrail.model.run import ACTIVE, Run, RunFilter, RunSummary, StepRun
from nbrail.runtime.frozen import copy_folder

from .database import open_database, store_error
from .journal import discard_journal, recover_step
from .owners import Owners
from .reserve import DiskReserve
from .step_files import detach_reusing_steps
from .tables import jobs, results, runs, steps, ticks, versions
from .vault import Vault, unseal

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_SOURCE = "pipeline.txt"
_UPDATE_RUN = runs.update().where(runs.c.id == sa.bindparam("run"))
_DELETE_STEP = steps.delete().where(
    steps.c.run_id == sa.bindparam("run_id"), steps.c.position == sa.bindparam("position")
)
_DELETE_RESULT = results.delete().where(
    results.c.target == sa.bindparam("target"), results.c.step == sa.bindparam("step")
)
_LATEST_DURATIONS = (
    sa.select(runs.c.seconds)
    .where(runs.c.target == sa.bindparam("target"), runs.c.status == "succeeded")
    .order_by(runs.c.created.desc())
    .limit(5)
)


@dataclass(frozen=True)
class Snapshot:
    """A run as text, which the event loop cannot change while it is being written."""

    id: str
    target: str
    columns: dict[str, object]
    steps: list[dict[str, object]]
    # The steps whose latest success is replaced or withdrawn, and the new rows.
    outdated: list[str]
    results: list[dict[str, object]]

    @classmethod
    def of(
        cls,
        run: Run,
        ids: Iterable[int],
        latest: dict[str, StepResult | None] | None = None,
        vault: Vault | None = None,
    ) -> "Snapshot":
        """Results in `latest` are stored only with a `vault`."""
        record = run.model_dump_json(exclude={"steps", "holds"})
        times = {name: at and at.timestamp() for name, at in (("started", run.started_at), ("ended", run.ended_at))}
        return cls(
            run.id,
            run.target,
            {"name": run.name, "status": run.status, "seconds": run.seconds, "record": record, **times},
            [{"run_id": run.id, "position": at, "record": run.steps[at].model_dump_json()} for at in ids],
            list(latest or ()),
            [
                {
                    "target": run.target,
                    "step": step,
                    "run_id": result.run_id,
                    "record": vault.seal(result.model_dump()),
                }
                for step, result in (latest or {}).items()
                if result and vault
            ],
        )


def inside(root: str) -> sa.ColumnElement[bool]:
    """Whether a run's target is in this folder."""
    prefix = f"{root.rstrip('/')}/"
    return sa.or_(sa.func.substr(runs.c.target, 1, len(prefix)) == prefix, runs.c.target == prefix[:-1])


class Store:
    def __init__(self, home: Path, url: str | None) -> None:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.runs_folder = home / "runs"
        # The home may be a folder that others can enter.
        for name in ("runs", "frozen", "owners", "claims"):
            (home / name).mkdir(mode=0o700, exist_ok=True)
        for name in ("store.lock", *(() if url else ("store.sqlite",))):
            if not (home / name).exists():
                (home / name).touch(0o600)
        self.reserve = DiskReserve(home)
        self.database = open_database(home, url)
        self.reserve.allocate()
        self._owners = Owners(home)

    def close(self) -> None:
        self._owners.close()
        with contextlib.suppress(sa.exc.SQLAlchemyError):
            self._interrupt_runs_of(self._owners.own_id)
        self.database.dispose()

    def add(self, run: Run, request: RunRequest, source: bytes | None, vault: Vault) -> None:
        """Also gives the run its estimate."""
        request_json = vault.seal(request.model_dump())
        vault.save()
        with self.database.begin() as connection:
            earlier = [each for each in connection.scalars(_LATEST_DURATIONS, {"target": run.target}) if each]
            run.estimated_seconds = statistics.median(earlier) if earlier else None
            snapshot = Snapshot.of(run, range(len(run.steps)))
            fixed = {"id": run.id, "target": run.target, "created": run.created_at.timestamp()}
            fixed |= {name: request.origin and getattr(request.origin, name) for name in ("frozen", "schedule")}
            private = {"owner": self._owners.own_id, "folder": str(self.runs_folder / run.id)}
            connection.execute(runs.insert(), {**snapshot.columns, **fixed, **private, "request": request_json})
            if snapshot.steps:
                connection.execute(steps.insert(), snapshot.steps)
        if source is not None:
            (self.runs_folder / run.id).mkdir(exist_ok=True)
            (self.runs_folder / run.id / _SOURCE).write_bytes(source)

    def update(self, snapshot: Snapshot) -> None:
        if snapshot.columns["status"] in ACTIVE:
            self._update_rows(snapshot)
        else:  # A run can be pruned only once its end is stored.
            self.reserve.call(lambda: self._update_rows(snapshot))

    def _update_rows(self, snapshot: Snapshot) -> None:
        with self.database.begin() as connection:
            if not connection.execute(_UPDATE_RUN, {"run": snapshot.id, **snapshot.columns}).rowcount:
                return  # The run was deleted while this update was being retried.
            outdated = [{"target": snapshot.target, "step": step} for step in snapshot.outdated]
            for statement, rows in (
                *((_DELETE_STEP, snapshot.steps), (steps.insert(), snapshot.steps)),
                *((_DELETE_RESULT, outdated), (results.insert(), snapshot.results)),
            ):
                if rows:
                    connection.execute(statement, rows)

    def results_of(self, target: str) -> dict[str, StepResult]:
        """Each step's latest success, by its name."""
        with self.database.connect() as connection:
            rows = connection.execute(sa.select(results.c.step, results.c.record).where(results.c.target == target))
            results_by_step = {}
            for step, record in rows:
                with contextlib.suppress(NotFound):  # Without its secrets, the result cannot be reused.
                    results_by_step[step] = StepResult.model_validate(unseal(record, self.runs_folder))
            return results_by_step

    def source_of(self, run_id: str) -> str:
        """The pipeline's file as it ran."""
        with self.database.connect() as connection:
            path = Path(connection.execute(sa.select(runs.c.folder).where(runs.c.id == run_id)).scalar_one(), _SOURCE)
        if not path.exists():
            raise NotFound(f"Run {run_id} has no pipeline file.")
        return path.read_text("utf-8-sig")

    def get(self, id_or_prefix: str) -> Run:
        # Ids are hexadecimal, so "z" bounds all that start with the prefix.
        matching = runs.c.id.between(id_or_prefix, f"{id_or_prefix}z")
        with self.database.connect() as connection:
            query = sa.select(runs.c.id, runs.c.record).where(matching).limit(2)
            found = connection.execute(query).all() if id_or_prefix.isalnum() else []
            if not found:
                raise NotFound(f"There is no run '{id_or_prefix}'.")
            if len(found) > 1:
                raise BadInput(f"Several runs have ids that start with '{id_or_prefix}'. Give more of the id.")
            run = Run.model_validate_json(found[0].record)
            records = sa.select(steps.c.record).where(steps.c.run_id == run.id).order_by(steps.c.position)
            run.steps = [StepRun.model_validate_json(record) for record in connection.scalars(records)]
        for step in () if run.active else run.steps:
            if step.notebook and step.error and step.error.name == "OSError":  # The disk may have room again.
                discard_journal(Path(step.notebook))
        return run

    def get_all(self, run_ids: list[str]) -> list[Run]:
        """In that order, less those that are gone."""
        records = sa.select(steps.c.run_id, steps.c.record).where(steps.c.run_id.in_(run_ids))
        with self.database.connect() as connection:
            rows = connection.execute(sa.select(runs.c.id, runs.c.record).where(runs.c.id.in_(run_ids)))
            found = {run_id: Run.model_validate_json(record) for run_id, record in rows}
            for run_id, record in connection.execute(records.order_by(steps.c.position)):
                if run_id in found:
                    found[run_id].steps.append(StepRun.model_validate_json(record))
        return [found[run_id] for run_id in run_ids if run_id in found]

    def request_of(self, run_id: str) -> RunRequest:
        with self.database.connect() as connection:
            text = connection.execute(sa.select(runs.c.request).where(runs.c.id == run_id)).scalar_one()
        return RunRequest.model_validate(unseal(text, self.runs_folder))

    def find(self, wanted: RunFilter) -> list[RunSummary]:
        """Newest first."""
        root = f"{wanted.root.rstrip('/')}/" if wanted.root else ""
        query = sa.select(runs.c.id).order_by(runs.c.created.desc()).limit(wanted.limit)
        if wanted.search:
            fields = (runs.c.name, sa.func.substr(runs.c.target, len(root) + 1), runs.c.id)
            # SQLite's LIKE ignores case already, and folding it first takes three times as long.
            holds = sa.ColumnElement.contains if self.database.name == "sqlite" else sa.ColumnElement.icontains
            query = query.where(sa.or_(*(holds(field, wanted.search, autoescape=True) for field in fields)))
        if root:
            query = query.where(inside(root))
        if wanted.status:
            query = query.where(runs.c.status.in_(wanted.status))
        if wanted.target:
            query = query.where(runs.c.target == wanted.target)
        if wanted.before:
            query = query.where(runs.c.created < wanted.before.timestamp())
        records = sa.select(runs.c.record).where(runs.c.id.in_(query)).order_by(runs.c.created.desc())
        with self.database.connect() as connection:
            return [RunSummary.model_validate_json(record) for record in connection.scalars(records)]

    def delete(self, run_id: str) -> None:
        """Remove the directory before the rows, since on a full disk the transaction needs the freed space."""
        with self.database.connect() as connection:
            query = sa.select(runs.c.folder, runs.c.frozen, runs.c.target).where(runs.c.id == run_id)
            if not (run := connection.execute(query).first()):
                return
            try:
                detached_steps = detach_reusing_steps(connection, run_id, run.target)
            except OSError as error:
                raise NbrailError(
                    f"Run {run_id} was not deleted, since its files cannot be copied to the runs that reused them: "
                    f"{error.strerror}. Delete those runs first."
                ) from None
        shutil.rmtree(run.folder, ignore_errors=True)
        if self.reserve.call(lambda: self._delete_rows(run_id, run.frozen, detached_steps)):
            shutil.rmtree(copy_folder(Path(run.folder).parent.parent, run.frozen), ignore_errors=True)
        self.reserve.allocate()

    def _delete_rows(self, run_id: str, snapshot_id: str | None, detached_steps: list[dict[str, object]]) -> bool:
        """Return whether the run was the last user of the deployed snapshot `snapshot_id`."""
        with self.database.begin() as connection:
            for statement in (_DELETE_STEP, steps.insert()) if detached_steps else ():
                connection.execute(statement, detached_steps)
            for table in (steps, results, jobs, ticks):
                connection.execute(table.delete().where(table.c.run_id == run_id))
            connection.execute(runs.delete().where(runs.c.id == run_id))
            users = (sa.select(table.c.frozen).where(table.c.frozen == snapshot_id) for table in (runs, versions))
            return bool(snapshot_id) and not any(connection.scalar(query.limit(1)) for query in users)

    def request_stop(self, run_id: str) -> None:
        """For a run that another process owns."""
        with self.database.begin() as connection:
            connection.execute(_UPDATE_RUN, {"run": run_id, "stop_requested": True})

    def stop_requests(self) -> list[str]:
        with self.database.connect() as connection:
            return list(connection.scalars(self._active_of(self._owners.own_id).where(runs.c.stop_requested)))

    def interrupt_orphans(self) -> None:
        """Closes the runs whose owner is dead, keeping what they had produced."""
        for owner in self._owners.dead():
            self._interrupt_runs_of(owner)

    def _active_of(self, owner: str) -> sa.Select[str]:
        return sa.select(runs.c.id).where(runs.c.status.in_(ACTIVE), runs.c.owner == owner)

    def _interrupt_runs_of(self, owner: str) -> None:
        with self.database.connect() as connection:
            orphans = list(connection.scalars(self._active_of(owner)))
        for run in map(self.get, orphans):
            for step in run.steps:
                recover_step(step)
            run.status = "interrupted"
            run.ended_at = max((step.ended_at for step in run.steps if step.ended_at), default=now())
            run.error = "The nbrail service ended while this run was under way."
            run.count_progress()
            begun = {step.name: None for step in run.steps if step.status == "interrupted"}
            self.update(Snapshot.of(run, range(len(run.steps)), dict(begun)))
        self._owners.forget(owner)


class AsyncStore:
    """Runs the store's calls in order on one thread."""

    def __init__(self, store: Store) -> None:
        self.runs_folder = store.runs_folder
        self._store = store
        self._thread = ThreadPoolExecutor(1, "store")

    async def call(
        self, method: Callable[Concatenate[Store, Arguments], Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        try:
            return await asyncio.wrap_future(self._thread.submit(method, self._store, *args, **kwargs))
        except sa.exc.SQLAlchemyError as error:
            raise store_error(error) from None

    async def close(self) -> None:
        await self.call(Store.close)
        self._thread.shutdown()
