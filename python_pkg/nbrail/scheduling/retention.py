"""Disk use, and deleting old runs."""

import asyncio
import contextlib

from nbrail.engine.engine import Engine
from nbrail.errors import BadInput
from nbrail.model.retention import DiskUse, Prunable, PruneRule
from nbrail.store import retention

from . import clock


async def disk_use(engine: Engine) -> DiskUse:
    await _measure(engine)
    return await engine.store.call(retention.disk_use)


async def prunable(engine: Engine, rule: PruneRule) -> Prunable:
    if rule.keep_runs is None and rule.keep_days is None:
        raise BadInput("Say what to keep: so many runs of each target, or those of so many days.")
    if not rule.schedule:
        await _measure(engine)
    return await engine.store.call(retention.prunable, rule, clock.now().timestamp(), engine.holds.run_ids)


async def delete_runs(engine: Engine, ids: list[str]) -> None:
    for run_id in ids:
        with contextlib.suppress(BadInput):  # It has gone already.
            await engine.delete(run_id)


async def _measure(engine: Engine) -> None:
    while folders := await engine.store.call(retention.unmeasured):
        sizes = await asyncio.to_thread(list, map(retention.folder_size, folders.values()))
        await engine.store.call(retention.set_sizes, dict(zip(folders, sizes, strict=True)))
