"""kill -9 at seeded random moments. NBRAIL_TEST_SLOW=1 makes it the soak run: 200 kills on each kind of kernel."""

import contextlib
import random
import re
import time
from pathlib import Path

import psutil
import pytest
from support.jupyter import jupyter_server
from support.notebooks import printed, read_notebook
from support.project import SLOW, Record, is_gone, wait_for

pytestmark = pytest.mark.private_service

KILLS = 200 if SLOW else 4
CELLS = 12
MARK = "print({0}); time.sleep(0.02); open(os.environ['NBRAIL_RUN_ID'] + os.environ['NBRAIL_STEP'], 'a').write('x');"


def own_processes(service, victim):
    """A kernel has no children here, and a template is the service's own child."""
    with contextlib.suppress(psutil.Error):
        if victim == "service":
            return [service]
        if victim == "template":
            return service.children()
        return [each for each in service.children(recursive=True) if not each.children()]
    return []


def check_record(project, run, victim):
    allowed = {"service": {"succeeded", "interrupted"}, "jupyter": {"succeeded"}}.get(victim, {"succeeded", "failed"})
    assert run["status"] in allowed, run
    if run["status"] == "interrupted":
        assert "service ended" in run["error"]
    for step in run["steps"]:
        assert step["status"] not in ("pending", "queued", "running")
        if step["status"] == "failed":
            assert re.search("was killed", step["error"]["message"]), step["error"]
        marks = project / f"{run['id']}{step['name']}"
        done = len(marks.read_text()) if marks.exists() else 0
        # The kernel may be a cell or two ahead of what the service has heard.
        assert done - 2 <= step["completed_cells"] <= done
        assert step["status"] != "succeeded" or done == CELLS
        if count := step["completed_cells"]:
            expected = "".join(f"{number}\n" for number in range(count))
            assert printed(read_notebook(step["notebook"])).startswith(expected)
            assert re.sub("──.*\n", "", Path(step["log"]).read_text()).startswith(expected)


@pytest.mark.timeout(KILLS * 60)
def test_nothing_is_lost_and_the_next_run_works(either_kernel):
    project, chance, history = either_kernel, random.Random(KILLS), {}
    project.notebook(*(f"import os, time\n{MARK.format(number)}" for number in range(CELLS)))
    project.pipeline("steps:\n  a: job.ipynb\n  b: {run: job.ipynb, needs: [a]}")
    with contextlib.ExitStack() as servers:
        server = servers.enter_context(jupyter_server(project))
        server.wait(server.start("flow.rail.yaml"))
        seconds = 2 if "NBRAIL_WARM" in project.env else 0.7  # About as long as the run takes.
        for number in range(KILLS):
            victim = ("kernel", "template", "service", "jupyter")[number % 4]
            run_id = server.start("flow.rail.yaml")
            service = psutil.Process(project.service_pid())
            time.sleep(chance.uniform(0, seconds))
            family = service.children(recursive=True)
            if victim == "jupyter":
                server.process.kill()
                servers.close()
                server = servers.enter_context(jupyter_server(project))
            for process in [] if victim == "jupyter" else own_processes(service, victim):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            if victim == "service":
                wait_for(lambda family=(service, *family): all(is_gone(each.pid) for each in family))
            history[run_id] = run = Record(server.wait(run_id))
            check_record(project, run, victim)
        assert server.wait(server.start("flow.rail.yaml"))["status"] == "succeeded"
        assert {run_id: server.api("GET", f"runs/{run_id}") for run_id in history} == history
