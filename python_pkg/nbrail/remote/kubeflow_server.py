"""Submits to Kubeflow Pipelines 2, through its REST API.

Not through its client, which has no time limits, prints to stdout, and reads the service's variables.
"""

import asyncio
import json
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import yaml

from nbrail.engine.plan import Plan
from nbrail.engine.results import Results
from nbrail.errors import BadInput, NbrailError, NotFound
from nbrail.exports.kubeflow import compile_pipeline
from nbrail.model.engines import Runtime
from nbrail.model.request import Caller
from nbrail.process.network import NetworkProcess

from .runtimes import credential
from .submission import Receipt, State, Submission, consign
from .web import Unfamiliar, ask

_STATES: dict[str, State] = {"SUCCEEDED": "succeeded", "SKIPPED": "succeeded", "FAILED": "failed", "CANCELED": "failed"}
_DEFAULT_EXPERIMENT = "Default"


async def describe(runtime: Runtime, caller: Caller) -> str:
    return await asyncio.to_thread(Api(runtime, caller).check)


async def site_for(runtime: Runtime, plan: Plan, results: Results, home: Path) -> Submission:
    def prepare() -> Submission:
        consignment = consign(plan, results, runtime, home)
        compiled = compile_pipeline(consignment)
        (api := Api(runtime, plan.caller)).check()
        return Submission(plan, consignment, KubeflowServer(api, compiled), home)

    return await asyncio.to_thread(prepare)


class Api:
    def __init__(self, runtime: Runtime, caller: Caller) -> None:
        assert runtime.address
        self.address = runtime.address.rstrip("/")
        self._runtime = runtime
        self._network = NetworkProcess(caller.env, caller.cwd)
        self._token = runtime.token_variable and credential(runtime, runtime.token_variable, caller)
        self._namespace = {"namespace": runtime.namespace} if runtime.namespace else {}

    def check(self) -> str:
        try:
            if self.call("GET", "healthz").get("multi_user") and not self._namespace:
                raise BadInput(f"Kubeflow at {self.address} has several users, so the runtime needs your namespace.")
            self._experiments(page_size=1)
        except NotFound, Unfamiliar:
            raise BadInput(f"{self.address} does not have the API of Kubeflow Pipelines 2.") from None
        except NbrailError as error:
            raise BadInput(str(error)) from None
        return "Kubeflow Pipelines answers, and takes the credentials."

    def call(self, method: str, path: str, body: object = None) -> Any:
        return self._network.call(ask, self._runtime, method, f"apis/v2beta1/{path}", self._token, body)

    def experiment_id(self) -> str:
        """It is made if it is missing."""
        name = self._runtime.experiment or _DEFAULT_EXPERIMENT
        named = {"predicates": [{"operation": "EQUALS", "key": "display_name", "stringValue": name}]}
        found = self._experiments(filter=json.dumps(named))
        experiment = found[0] if found else self.call("POST", "experiments", {"display_name": name} | self._namespace)
        return str(experiment["experiment_id"])

    def _experiments(self, **query: object) -> list[Any]:
        return self.call("GET", f"experiments?{urlencode(query | self._namespace)}").get("experiments") or []


class KubeflowServer:
    def __init__(self, api: Api, compiled: str) -> None:
        self._api = api
        pipeline, *platform = yaml.safe_load_all(compiled)
        self._spec = {"pipeline_spec": pipeline, "platform_spec": platform[0]} if platform else pipeline

    def offer(self) -> bool:
        return True

    def start(self, run_id: str, name: str) -> Receipt:
        run = {"display_name": f"{name} {run_id}", "experiment_id": self._api.experiment_id()}
        started = self._api.call(
            "POST", "runs", run | {"pipeline_spec": self._spec, "runtime_config": {"parameters": {}}}
        )
        return Receipt(started["run_id"], f"{self._api.address}/#/runs/details/{started['run_id']}")

    def state(self, run_id: str) -> State:
        return _STATES.get(self._api.call("GET", f"runs/{run_id}").get("state"), "running")

    def stop(self, run_id: str) -> None:
        self._api.call("POST", f"runs/{run_id}:terminate")
