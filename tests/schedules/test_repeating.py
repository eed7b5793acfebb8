from support.clock import ticks_of
from support.project import Record, wait_for

SCRIPT = """
set -eu
cd "$(dirname "${BASH_SOURCE[0]}")"
[[ "${BASH_SOURCE[0]}" == "$0" ]] && echo "$FROM_FILE $OWN $(cat beside.txt)" >> seen.txt
"""


def test_a_deployed_run_is_resumed_and_run_again_as_its_schedule_would(project):
    project.write(".env", "FROM_FILE=file")
    project.write("beside.txt", "data")
    project.write("a.sh", f"{SCRIPT}bash other.sh")
    project.write("other.sh", "exit 3")
    project.write("first.sh", "echo once >> first.txt")
    flow = project.pipeline("steps:\n  first: {run: first.sh}\n  a: {run: a.sh, needs: [first]}")
    assert "opens other.sh by its path" in project.cli("deploy", flow).stderr
    project.cli("schedule", "add", flow, "--cron", "@yearly", "--deployed", "-e", "OWN", "{{ tick.time }}")
    failed = Record(project.json("schedule", "run", "flow", exit_code=1))
    assert "must be deployed" in project.cli("runs", "show").stdout

    project.write("a.sh", SCRIPT)
    project.cli("deploy", flow)
    project.env |= {"FROM_FILE": "shell", "OWN": "shell"}
    resumed = project.json("runs", "resume", failed["id"])
    assert resumed["origin"]["version"] == 2
    assert [(tick["status"], tick["run"]) for tick in ticks_of(project, "flow", 1)] == [("succeeded", resumed["id"])]
    assert (project / "first.txt").read_text() == "once\n"
    call = f"Client().call('run_again', id='{failed['id']}', hold=False, caller=this_caller())['id']"
    imports = "from nbrail.process.caller import this_caller\nfrom nbrail.service.client import Client"
    assert project.wait(project.python(f"{imports}\nprint({call})").strip())["origin"]["version"] == 1
    first, *later = (project / "seen.txt").read_text().splitlines()
    assert (first.split()[::2], later) == (["file", "data"], [first, first])

    # The tick stays green, though version 1 has failed again. All three attempts are the schedule's to delete.
    assert [tick["run"] for tick in ticks_of(project, "flow", 1)] == [resumed["id"]]
    project.cli("schedule", "edit", "flow", "--keep-runs", "1")
    last = project.json("schedule", "run", "flow")["id"]
    wait_for(lambda: [run["id"] for run in project.json("runs", "list")] == [last])
    assert [tick["run"] for tick in ticks_of(project, "flow", 1)] == [last]

    project.cli("schedule", "remove", "flow")
    project.wait(project.python(f"{imports}\nprint({call.replace(failed['id'], last)})").strip())
    *_, scheduled, repeated = (project / "seen.txt").read_text().splitlines()
    assert repeated == scheduled
