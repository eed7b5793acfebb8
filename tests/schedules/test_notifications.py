import email
import email.policy
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller
from nbrail.model.run import StepRun
from nbrail.scheduling.notifications import Message, send
from support.clock import ticks_of
from support.notebooks import write_notebook
from support.project import wait_for

pytestmark = pytest.mark.medium

FAIL_ON_DEMAND = "import os\nif os.path.exists('fail'): raise KeyError('<b>age</b>')"


@pytest.fixture
def webhook():
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            is_too_large = "small" in self.path and received[-1].get("attachments")
            self.send_response(500 if "broken" in self.path else 413 if is_too_large else 200)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"json://127.0.0.1:{server.server_port}", received
        server.shutdown()


@pytest.fixture
def smtp():
    received = []

    class Inbox:
        async def handle_DATA(self, server, session, envelope):
            received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(Inbox(), hostname="127.0.0.1", port=port, server_hostname="localhost")
    server.start()
    yield f"mailto://127.0.0.1:{port}?from=nbrail@example.org", received
    server.stop()


def test_failure_recovery_and_a_slow_run(project, webhook):
    url, received = webhook
    project.notebook("1", FAIL_ON_DEMAND, "import time\nwhile os.path.exists('slow'): time.sleep(0.01)")
    assert "hunter2" not in project.refusal(
        "schedule", "add", "job.ipynb", "--cron", "@yearly", "--notify", "no://hunter2"
    )
    options = ("--cron", "@yearly", "--notify", f"{url}/hunter2")
    assert "hunter2" not in project.cli("schedule", "add", "job.ipynb", *options, "--json").stdout
    assert not any(b"hunter2" in path.read_bytes() for path in project.home.glob("store.*"))
    project.cli("schedule", "run", "job")
    project.write("fail", "")
    project.cli("schedule", "run", "job", exit_code=1)
    wait_for(lambda: received)
    (project / "fail").unlink()
    for _ in range(2):
        project.cli("schedule", "run", "job")
    wait_for(lambda: len(received) == 2)
    project.cli("schedule", "notify", "job")
    assert [each["title"] for each in received] == ["job failed", "job succeeded again", "A test of job"]
    assert "Step job, cell 2\nKeyError: '<b>age</b>'" in received[0]["message"]

    project.write("slow", "")
    project.cli("schedule", "add", "job.ipynb", *options, "--name", "slow", "--slow-after", "1", "--on", "success")
    project.cli("schedule", "run", "slow", "--detach")
    assert wait_for(lambda: received[3:])[0]["title"] == "slow has been running for over 1 s"
    (project / "slow").unlink()
    assert wait_for(lambda: received[4:])[0]["title"] == "slow succeeded"

    project.cli(
        "schedule",
        "add",
        "job.ipynb",
        "--cron",
        "@yearly",
        "--name",
        "b",
        "--notify",
        f"{url}/broken",
        "--on",
        "success",
    )
    run_id = project.json("schedule", "run", "b")["id"]
    run = project.wait(run_id, lambda run: run["notices"])
    assert (run["status"], "500" in run["notices"][0]) == ("succeeded", True)
    assert ticks_of(project, "b", 1)[0]["notes"] == run["notices"]


def test_mail_to_contacts_with_the_report(project, smtp):
    url, received = smtp
    contacts = (
        "notified_on_job_failure_user_error = a@example.org; b+x@example.org\nnotified_on_job_deploy = c@example.org"
    )
    project.write("job/config.ini", f"[contacts]\n{contacts}")
    project.write("job/10.py", "print('all was well')\nraise KeyError('<b>age</b>')")
    project.cli("schedule", "add", "job", "--cron", "@yearly", "--attach-report")
    project.cli("deploy", "job")  # Mail is not configured yet.
    with project.write("url", url).open() as stdin:
        project.cli("schedule", "mail", stdin=stdin)
    project.cli("deploy", "job", "-m", "Because")
    project.cli("schedule", "run", "job", exit_code=1)
    wait_for(lambda: len(received) == 3)
    assert [(each["To"], each["Subject"]) for each in received] == [
        ("c@example.org", "job was deployed as version 2"),
        ("a@example.org", "job failed"),
        ("b+x@example.org", "job failed"),
    ]
    assert received[1].get_body(("html",)) is None
    assert "KeyError: '<b>age</b>'" in received[1].get_body().get_content()
    (report,) = received[1].iter_attachments()
    assert b"all was well" in report.get_payload(decode=True)


def test_a_message_gets_through_whatever_becomes_of_its_report_or_its_length(webhook, tmp_path):
    url, received = webhook
    path = tmp_path / "job.ipynb"
    step = StepRun(name="job", file=str(path), notebook=str(path))
    message = Message("failure", "job failed", "KeyError" + "x" * 50_000, step)
    assert "The report could not be made" in send([url], message, {})[0]
    write_notebook(path, "1")
    (problem,) = send([f"{url}/small/hunter2"], message, {})
    assert ("413" in problem, "without the report" in problem, "hunter2" in problem) == (True, True, False)
    assert [(len(each["message"]), len(each["attachments"])) for each in received] == [(32768, n) for n in (0, 1, 0)]
