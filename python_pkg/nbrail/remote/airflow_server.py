"""Submits to Airflow 3. A DAG goes into the folder that Airflow reads, and all else through its REST API."""

import asyncio
import contextlib
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

from nbrail.engine.plan import Plan
from nbrail.engine.results import Results
from nbrail.errors import BadInput, NbrailError, NotFound
from nbrail.exports.airflow import Dag, write_dag
from nbrail.exports.consignment import Consignment
from nbrail.model.engines import Runtime
from nbrail.model.request import Caller
from nbrail.portable.client_storage import open_client_storage
from nbrail.portable.entry import BUNDLE_PARAM
from nbrail.portable.storage import Storage
from nbrail.process.network import NetworkProcess

from .runtimes import credential
from .submission import Receipt, State, Submission, consign
from .web import Unauthorized, Unfamiliar, ask

# Airflow looks for new files every five minutes, unless it is set otherwise.
_READING_SECONDS = 15 * 60
_STATES: dict[str, State] = {"success": "succeeded", "failed": "failed"}


async def describe(runtime: Runtime, caller: Caller) -> str:
    return await asyncio.to_thread(Api(runtime, caller).check)


async def site_for(runtime: Runtime, plan: Plan, results: Results, home: Path) -> Submission:
    def prepare() -> Submission:
        if not runtime.dags:
            raise BadInput(f"The runtime '{runtime.name}' needs Airflow's DAG folder, since its API takes no files.")
        consignment = consign(plan, results, runtime, home)
        dag = write_dag(consignment, for_submission=True)
        (api := Api(runtime, plan.caller)).check()
        folder = open_client_storage(runtime.dags, runtime.storage_endpoint, plan.caller)
        return Submission(plan, consignment, AirflowServer(api, folder, dag, consignment), home)

    return await asyncio.to_thread(prepare)


class Api:
    def __init__(self, runtime: Runtime, caller: Caller) -> None:
        assert runtime.address
        self.address = runtime.address.rstrip("/")
        self._runtime, self._caller = runtime, caller
        self._network = NetworkProcess(caller.env, caller.cwd)
        self._token: str | None = None

    def check(self) -> str:
        try:
            version = self.call("GET", "version")["version"]
            self.call("GET", "dags?limit=1")
        except NotFound, Unfamiliar, KeyError:
            raise BadInput(f"{self.address} does not have the API of Airflow 3.") from None
        except NbrailError as error:
            raise BadInput(str(error)) from None
        if str(version).startswith(("3.0.", "3.1.")):
            raise BadInput(f"{self.address} has Airflow {version}, and nbrail's DAGs need 3.2 or later.")
        return f"Airflow {version} answers, and takes the credentials."

    def call(self, method: str, path: str, body: object = None) -> Any:
        if self._token:
            with contextlib.suppress(Unauthorized):  # A token lasts only so long.
                return self._network.call(ask, self._runtime, method, f"api/v2/{path}", self._token, body)
        self._token = self._sign_in()
        return self._network.call(ask, self._runtime, method, f"api/v2/{path}", self._token, body)

    def _sign_in(self) -> str | None:
        runtime = self._runtime
        if not runtime.password_variable:
            return runtime.token_variable and credential(runtime, runtime.token_variable, self._caller)
        login = {"username": runtime.username, "password": credential(runtime, runtime.password_variable, self._caller)}
        return str(self._network.call(ask, runtime, "POST", "auth/token", None, login, quote=False)["access_token"])


class AirflowServer:
    def __init__(self, api: Api, folder: Storage, dag: Dag, consignment: Consignment) -> None:
        self._api, self._folder, self._dag, self._consignment = api, folder, dag, consignment
        self._path = f"dags/{quote(dag.id, safe='')}"
        self._deadline: float | None = None

    def offer(self) -> bool:
        file = f"nbrail/{self._dag.id}.py"
        if self._deadline is None:
            self._deadline = time.monotonic() + _READING_SECONDS
            if not self._folder.has(file):
                self._folder.write(file, [self._dag.text.encode()])
        try:
            found = self._api.call("GET", self._path)
        except NotFound:
            found = {"is_stale": True}
        if not found["is_stale"]:
            return not found["is_paused"] or bool(self._api.call("PATCH", self._path, {"is_paused": False}))
        for error in self._api.call("GET", "importErrors?order_by=-timestamp")["import_errors"]:
            if error["filename"].endswith(file):
                raise NbrailError(f"Airflow cannot load the DAG: {error['stack_trace'].strip().splitlines()[-1]}")
        if time.monotonic() > self._deadline:
            raise NbrailError(f"Airflow has not read {self._folder.url}/{file}. Is that its DAG folder?")
        return False

    def start(self, run_id: str, name: str) -> Receipt:
        body = {"dag_run_id": f"nbrail-{run_id}", "logical_date": None, "note": name}
        started = self._api.call(
            "POST", f"{self._path}/dagRuns", body | {"conf": {BUNDLE_PARAM: self._consignment.digest}}
        )
        return Receipt(started["dag_run_id"], f"{self._api.address}/{self._path}/runs/{started['dag_run_id']}")

    def state(self, run_id: str) -> State:
        return _STATES.get(self._api.call("GET", f"{self._path}/dagRuns/{run_id}").get("state"), "running")

    def stop(self, run_id: str) -> None:
        self._api.call("PATCH", f"{self._path}/dagRuns/{run_id}", {"state": "failed"})
