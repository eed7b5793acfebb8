"""Turns a request's `engine` into the site that runs it, and tests runtimes."""

import asyncio
import importlib
import secrets
from collections.abc import Awaitable
from pathlib import Path
from typing import Any

from nbrail.engine.plan import Plan
from nbrail.engine.results import Results
from nbrail.engine.sites import Site
from nbrail.errors import BadInput, NbrailError
from nbrail.model.engines import TITLES, Finding, Runtime
from nbrail.model.request import Caller
lazy from nbrail.portable.client_storage import open_client_storage

from .runtimes import Runtimes

_MODULES = {"dask": "dask_site", "airflow": "airflow_server", "kubeflow": "kubeflow_server"}


async def find_site(plan: Plan, results: Results, home: Path) -> Site:
    """Raises BadInput, before anything runs."""
    assert plan.request.engine
    if not plan.caller.may_run_code:
        raise BadInput("Reaching another engine needs the right to run code.")
    runtime = Runtimes(home).find(plan.request.engine)
    module = await _module_for(runtime)
    # The step finds its secrets where it runs.
    plan.jobs.absent_secret = lambda name: f"the worker's {name}"
    site: Site = await module.site_for(runtime, plan, results, home)
    return site


async def test_runtime(runtime: Runtime, caller: Caller) -> list[Finding]:
    async def engine() -> str:
        return str(await (await _module_for(runtime)).describe(runtime, caller))

    checks: dict[str, Awaitable[str]] = {TITLES[runtime.engine]: engine()}
    if runtime.storage or runtime.engine != "dask":
        checks["Storage"] = asyncio.to_thread(_try_writing, runtime.storage, runtime, caller)
    if runtime.engine == "airflow":
        checks["DAG folder"] = asyncio.to_thread(_try_writing, runtime.dags, runtime, caller)
    return await asyncio.gather(*(_finding(subject, check) for subject, check in checks.items()))


async def _finding(subject: str, check: Awaitable[str]) -> Finding:
    try:
        return Finding(subject=subject, passed=True, message=await check)
    except NbrailError as error:
        return Finding(subject=subject, passed=False, message=str(error))


def _try_writing(url: str | None, runtime: Runtime, caller: Caller) -> str:
    if not url:
        raise BadInput("None is set, and a run needs one.")
    storage, key = open_client_storage(url, runtime.storage_endpoint, caller), f".nbrail-{secrets.token_hex(4)}"
    storage.write(key, [b"test"])
    storage.read(key)
    storage.remove(key)
    return f"{url} can be written and read."


async def _module_for(runtime: Runtime) -> Any:
    """Loaded on use, and on a thread, since these libraries take seconds."""
    if not runtime.address:
        raise BadInput(f"The runtime '{runtime.name}' has no address, so it serves for exports only.")
    try:
        return await asyncio.to_thread(importlib.import_module, f"{__package__}.{_MODULES[runtime.engine]}")
    except ModuleNotFoundError as error:
        raise BadInput(
            f"{TITLES[runtime.engine]} needs {error.name}. Install nbrail with its extra `{runtime.engine}`."
        ) from None
