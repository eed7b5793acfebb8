import re

import pytest
import websocket
from nbrail.server import jupyter_scheduler
from nbrail.server.extension import ROUTES
from nbrail.server.sockets import EventSocket
from support.jupyter import jupyter_server
from support.notebooks import parameters, write_notebook

# A GET that writes files, or runs the project's code.
ACTS = re.compile("download_files|kedro")
AUTHORIZER = """
import pathlib
from jupyter_server.auth import Authorizer

class ByFile(Authorizer):
    def is_authorized(self, handler, user, action, resource):
        return not {action, resource} & set(pathlib.Path("denied").read_text().split())

c.ServerApp.authorizer_class = ByFile
"""


@pytest.fixture(autouse=True)
def _no_settings_of_the_developer(project):
    """A route would otherwise find, and call, their own Dataiku."""
    project.env["HOME"] = str(project.scratch)


def statuses(server, run_id, **credentials):
    """What each method of each route answers."""
    found = {}
    for pattern, handler in ROUTES + jupyter_scheduler.ROUTES:
        path = re.sub(r"\(\?P<\w+>.*?\)", "0", re.sub(r"\(\?P<run_id>.*?\)", run_id, pattern)).removesuffix("/?")
        route = path.removeprefix("/nbrail/api/")
        if issubclass(handler, EventSocket):
            try:
                server.socket(route, **credentials).close()
                found["WS", route] = 101
            except websocket.WebSocketBadStatusException as refusal:
                found["WS", route] = refusal.status_code
        for method in {"get", "post", "put", "patch", "delete"} & set(vars(handler)):
            response = server.request(method, path[1:], json={"target": "job.ipynb"}, **credentials)
            found[method, route] = response.status_code
    assert len(found) >= len(ROUTES)
    return found


def test_every_route_needs_credentials_and_the_authorizers_consent(project):
    run_id = project.run(project.notebook("1"))["id"]
    (project.scratch / "config.py").write_text(AUTHORIZER)
    deny = (project.scratch / "denied").write_text
    with jupyter_server(project, "--config=config.py") as server:
        deny("")
        assert set(statuses(server, run_id, token=None).values()) == {403}
        assert set(statuses(server, run_id, token="wrong").values()) == {403}
        for denied in ("nbrail", "contents kernels"):
            deny(denied)
            assert set(statuses(server, run_id).values()) == {403}
        deny("write execute")
        for (method, route), status in statuses(server, run_id).items():
            only_reads = route.startswith(("plan", "pipelines/")) or (
                method in ("get", "WS") and not ACTS.search(route)
            )
            assert (status == 403) != only_reads, route
    assert len(project.json("runs", "list")) == 1


def test_nothing_leads_out_of_the_root(project, server):
    outside = write_notebook(project.scratch / "project-two/secret.ipynb", "1")
    (project / "link").symlink_to(outside.parent)
    (project / "link.ipynb").symlink_to(outside)
    project.notebook(parameters("folder = ''"))
    project.notebook("1", name=".hidden/job.ipynb")

    for target in ("../project-two/secret.ipynb", "link/secret.ipynb", "link.ipynb", ".hidden/job.ipynb"):
        server.api("POST", "runs", {"target": target}, 400)
        server.api("GET", "describe", status=400, target=target)
    server.api("POST", "runs", {"target": str(outside)}, 404)
    for fields in (
        {"cwd": ".."},
        {"output": "../out.ipynb"},
        {"output": "{folder}/out.ipynb", "params": {"folder": "link"}},
        {"output": "..{folder}/out.ipynb"},
        {"output": "{folder}../out.ipynb"},
    ):
        server.api("POST", "runs", {"target": "job.ipynb", **fields}, 400)
    inside = server.wait(server.start())["id"]
    for path in ("../out.ipynb", "link/out.ipynb"):
        server.api("POST", f"runs/{inside}/steps/0/notebook", {"path": path}, 400)

    other = project.run(outside)["id"]
    assert [run["id"] for run in server.api("GET", "runs")] == [inside]
    assert {status for (_, route), status in statuses(server, other).items() if other in route} == {404}
    with pytest.raises(websocket.WebSocketBadStatusException):
        server.socket(f"runs/{inside}/steps/7/events")
