"""A stand-in for the REST API of Kubeflow Pipelines 2. It carries a run out on Kubeflow's local runner."""

import http.server
import json
import threading
import uuid
from urllib.parse import parse_qsl, urlsplit

import kfp_server_api
import yaml

from .engines import Kubeflow, Processes, clean_env

TOKEN, NAMESPACE = "the-token", "team"


class Refusal(Exception):
    pass


def require(condition, status=400):
    if not condition:
        raise Refusal(status)


class Request(http.server.BaseHTTPRequestHandler):
    def answer(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            require(self.headers["Authorization"] == f"Bearer {TOKEN}", 401)
            route = self.command, *url.path.removeprefix("/apis/v2beta1/").replace(":", "/").split("/")
            status, reply = 200, self.server.answer(route, dict(parse_qsl(url.query)), json.loads(body or "{}"))
        except Refusal as refusal:
            status, reply = refusal.args[0], {}
        self.send_response(status)
        self.end_headers()
        self.wfile.write((reply if isinstance(reply, str) else json.dumps(reply)).encode())

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


class StandIn(http.server.HTTPServer):
    """It has several users. The names of fields are checked against the models of Kubeflow's own client."""

    def __init__(self, folder, env):
        super().__init__(("127.0.0.1", 0), Request)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.experiments, self.terminated = [], []
        # Without room, a run is taken and never starts.
        self.has_room = True
        # How many of the next questions about a run get a proxy's page.
        self.outages = 0
        self._folder, self._env, self._runs, self._processes = folder, env, {}, Processes(folder)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
        self._processes.close()

    def answer(self, route, query, body):
        match route:
            case "GET", "healthz":
                return {"multi_user": True}
            case "GET", "experiments":
                require(query.get("namespace") == NAMESPACE)
                names = [each["stringValue"] for each in json.loads(query.get("filter", "{}")).get("predicates", ())]
                found = [each for each in self.experiments if names in ([], [each["display_name"]])]
                return {"experiments": found} if found else {}
            case "POST", "experiments":
                require(body.keys() <= kfp_server_api.V2beta1Experiment.openapi_types.keys())
                require(body["namespace"] == NAMESPACE)
                self.experiments.append(body | {"experiment_id": str(uuid.uuid4())})
                return self.experiments[-1]
            case "POST", "runs":
                require(body.keys() <= kfp_server_api.V2beta1Run.openapi_types.keys())
                require(body["experiment_id"] in [each["experiment_id"] for each in self.experiments])
                run_id = str(uuid.uuid4())
                self._runs[run_id] = self._start(run_id, body["pipeline_spec"]) if self.has_room else None
                return {"run_id": run_id}
            case "GET", "runs", _ if self.outages:
                self.outages -= 1
                return "<html>Back soon</html>"
            case "GET", "runs", run_id:
                return {"run_id": run_id, "state": self._state(run_id)}
            case "POST", "runs", run_id, "terminate":
                require(self._state(run_id) in ("PENDING", "RUNNING"))
                self.terminated.append(run_id)
                return {}
        raise Refusal(404)

    def _start(self, run_id, spec):
        text = yaml.safe_dump(spec.get("pipeline_spec", spec)).replace("{{$.pipeline_job_uuid}}", run_id)
        (file := self._folder / f"{run_id}.yaml").write_text(text)
        command = Kubeflow(self._folder).command(file, {})
        return self._processes.start(run_id, command, clean_env(self._folder) | self._env)

    def _state(self, run_id):
        if run_id in self.terminated:
            return "CANCELED"
        process = self._runs[run_id]
        return {None: "RUNNING", 0: "SUCCEEDED"}.get(process.poll(), "FAILED") if process else "PENDING"
