"""Where Airflow, Kubeflow and Dataiku enter the runner.

The runner's libraries are imported late, so that a missing one can be named.
"""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import json
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nbrail.errors import NbrailError
from nbrail.process.caller import this_caller
from nbrail.process.startup import skip_iri_grammar

if TYPE_CHECKING:
    from nbrail.model.request import Caller

    from .bundle import Bundle
    from .shift import Answer, Call
    from .storage import Storage

BUNDLE_PARAM = "nbrail_bundle"
SKIPPED, BLOCKED = 99, 98
_EXIT_CODES = {"succeeded": 0, "failed": 1, "skipped": SKIPPED, "blocked": BLOCKED}


def main(place: dict[str, Any], verb: str, task: str, run: str, answer_path: str) -> int:
    """`verb` is "run" or "items". `run` is JSON with the run's `id` and `params`, and perhaps `item` and `repeats`.

    Kubeflow adds `as_json`, the names of the parameters that it holds as text.
    """
    skip_iri_grammar()
    try:
        from nbrail.engine.expressions import ExpressionError

        from .shift import Answer, Call
        from .storage import Storage
    except ModuleNotFoundError as error:
        sys.exit(f"{sys.executable} lacks {error.name}, which nbrail's runner needs. See `nbrail export dockerfile`.")

    given = json.loads(run)
    digest = given["params"].pop(BUNDLE_PARAM, None) or place["bundle"]
    item = given.get("item", json.loads(os.environ.pop("NBRAIL_ITEM", "null")))
    try:
        storage = Storage(place["storage"], place["options"].get("endpoint_url"), _caller())
        bundle = _bundle_in(storage, digest)
        params = _from_kubeflow(given, bundle) if place["engine"] == "kfp" else given["params"]
        call = Call(engine=place["engine"], run_id=given["id"], task=task, item=item, params=params)
        call.repeats = given.get("repeats", False)
        answer = asyncio.run(_work(bundle, call, storage, listing=verb == "items"))
    except (NbrailError, ExpressionError) as error:
        answer = Answer(status="failed", message=str(error))
    print(answer.message, flush=True)
    if answer_path:
        Path(answer_path).write_text(json.dumps(answer.items if verb == "items" else answer.model_dump()))
    # A list of no items is an answer like any other.
    return 0 if verb == "items" and answer.status == "skipped" else _EXIT_CODES[answer.status]


def run_task_of(target: str, task_id: str, params: dict[str, Any], run_id: str, storage_url: str) -> str:
    """For an engine that holds the project's files itself. Gives "succeeded", "skipped" or "failed"."""
    skip_iri_grammar()
    from nbrail.engine.plan import Plan
    from nbrail.model.request import RunRequest

    from .bundle import Packer
    from .shift import Call
    from .storage import Storage

    caller = _caller()
    storage = Storage(storage_url, None, caller)
    with tempfile.TemporaryDirectory() as home:
        packer = Packer(Plan(run_id, RunRequest(target=target, params=params), caller, Path(home)), Path(home))
        packer.store(storage)
    call = Call(engine="local", run_id=run_id, task=task_id, repeats=True)
    answer = asyncio.run(_work(packer.bundle, call, storage, listing=False))
    print(answer.message, flush=True)
    return "failed" if answer.status == "blocked" else answer.status


def _caller() -> Caller:
    from nbrail.model.request import Caller

    return Caller.model_validate(this_caller())


def _bundle_in(storage: Storage, digest: str | None) -> Bundle:
    from .bundle import Bundle
    from .storage import blob_key

    if not digest:
        raise NbrailError("This DAG gets its files with each run. Start it with `nbrail run --engine`.")
    if hashlib.sha256(content := storage.read(blob_key(digest))).hexdigest() != digest:
        raise NbrailError("The pipeline has been changed in the storage. Export it again.")
    return Bundle.decode(content)


async def _work(bundle: Bundle, call: Call, storage: Storage, *, listing: bool) -> Answer:
    from .runner import Runner
    from .shift import Shift

    task = asyncio.current_task()
    assert task
    with contextlib.suppress(RuntimeError):  # Outside the main thread.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    with contextlib.closing(Runner(keep_spares=False)) as runner:
        shift = Shift(bundle, call, storage, runner)
        return shift.list_items() if listing else await shift.run()


def _from_kubeflow(given: dict[str, Any], bundle: Bundle) -> dict[str, Any]:
    if given["id"].startswith("{{"):  # All runs would share one folder, and take each other's results.
        raise NbrailError("Kubeflow has not told the run's id. That takes Kubeflow Pipelines 2.5 or later.")
    params = {name: _with_integers(value, bundle.offered[name]) for name, value in given["params"].items()}
    for name in given["as_json"]:
        try:
            params[name] = json.loads(params[name])
        except ValueError:
            raise NbrailError(f"The parameter '{name}' takes JSON, such as null, 7 or \"text\" in quotes.") from None
    return params


def _with_integers(value: Any, default: Any) -> Any:
    """Kubeflow makes a float of every number in a list or a map. The default tells which of them were."""
    if isinstance(value, list):
        model = default[0] if isinstance(default, list) and default else None
        return [_with_integers(item, model) for item in value]
    if isinstance(value, dict):
        return {
            key: _with_integers(item, default.get(key) if isinstance(default, dict) else None)
            for key, item in value.items()
        }
    return int(value) if isinstance(value, float) and value.is_integer() and not isinstance(default, float) else value
