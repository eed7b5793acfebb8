import json
import shutil
import subprocess
import zipfile

from support.notebooks import code
from support.project import Record


def run_now(project, schedule, **options):
    return Record(project.json("schedule", "run", schedule, **options))


def frozen_text(project):
    return "".join(path.read_text() for path in (project.home / "frozen").rglob("*") if path.is_file())


def test_code_is_frozen_and_data_is_not(project):
    def write_code(version):
        project.write("flows/tools/__init__.py", "from .inner import VERSION")
        project.write("flows/tools/inner.py", f"import sibling\nVERSION = 'tools{version} ' + sibling.VERSION")
        project.write("flows/sibling.py", f"VERSION = 'sibling{version}'")
        reader = "import pathlib\ndata = (pathlib.Path(__file__).parent / 'beside.txt').read_text()"
        project.write("lib/shared.py", f"{reader}\nVERSION = 'shared{version}'")
        with_output = code(
            f"print('notebook{version}', tools.VERSION, shared.VERSION, shared.data, open('in.txt').read())"
        )
        with_output["outputs"] = [{"output_type": "stream", "name": "stdout", "text": "last week's salaries"}]
        project.notebook(
            "import sys; sys.path.append('../lib')\nimport shared, tools", with_output, name="flows/a.ipynb"
        )
        script = f"pathlib.Path(__file__).with_name('out.txt').write_text('script{version} ' + sibling.VERSION)"
        project.write("flows/b.py", f"import pathlib, sibling\n{script}")

    def outcome(data):
        for name in ("flows/in.txt", "lib/beside.txt"):
            project.write(name, data)
        run = run_now(project, "flow")
        assert run.step["file"] == str(project / "flows/a.ipynb")
        return run["origin"]["version"], run.printed.strip(), (project / "flows/out.txt").read_text()

    write_code(1)
    project.write("flows/unused.py", "")
    project.write("flows/config.ini", "not = a job's")
    project.write("flows/.env", "PASSWORD=in-dotenv")
    flow = project.pipeline(
        "steps:\n  a: {run: a.ipynb}\n  b: {run: b.py, needs: [a], outputs: [out.txt]}", "flows/flow.rail.yaml"
    )
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], ["commit", "-m", "First"]):
        subprocess.run([*git, *command], cwd=project.folder, check=True, capture_output=True)
    assert "Deploy it first" in project.refusal("schedule", "add", flow, "--cron", "@daily", "--deployed")
    first = project.json("deploy", flow, "-m", "The first")
    assert (first["number"], len(first["commit"]), first["uncommitted"], len(first["files"])) == (1, 40, False, 7)
    assert "salaries" not in frozen_text(project)
    assert "in-dotenv" not in frozen_text(project)
    project.cli("schedule", "add", flow, "--cron", "@yearly", "--deployed")

    notebook = json.loads((project / "flows/a.ipynb").read_text())
    notebook["cells"][1].update(outputs=[], execution_count=7, metadata={"scrolled": True})
    project.write("flows/a.ipynb", json.dumps(notebook))
    assert project.json("versions", "list", flow)["moved_on"] == []
    write_code(2)
    assert len(project.json("versions", "list", flow)["moved_on"]) == 5
    assert outcome("monday") == (1, "notebook1 tools1 sibling1 shared1 monday monday", "script1 sibling1")
    working = project.run(flow, "--changed")
    assert working.printed.startswith("notebook2 tools2")
    assert working.step["reason"] == "The step last ran from a deployed version."

    second = project.json("deploy", flow, "--test")
    assert (second["number"], second["uncommitted"], project.show(second["test_run"])["status"]) == (
        2,
        True,
        "succeeded",
    )
    assert outcome("tuesday") == (2, "notebook2 tools2 sibling2 shared2 tuesday tuesday", "script2 sibling2")
    project.write("flows/sibling.py", "1 / 0")
    assert "nothing was deployed" in project.cli("deploy", flow, "--test", exit_code=1).stderr

    assert project.json("versions", "rollback", flow)["number"] == 1
    assert "none came before" in project.refusal("versions", "rollback", flow)
    shutil.rmtree(project / "flows/tools")
    (project / "flows/a.ipynb").unlink()
    assert outcome("friday") == (1, "notebook1 tools1 sibling1 shared1 friday friday", "script1 sibling1")
    listed = project.json("versions", "list", flow)
    assert [(each["number"], each["current"]) for each in listed["versions"]] == [(2, False), (1, True)]
    assert "a.ipynb" in listed["problem"]

    project.cli("runs", "prune", "--keep-runs", "0", "--yes")
    assert len(list((project.home / "frozen").iterdir())) == 2
    with zipfile.ZipFile(project.json("versions", "download", flow, "2")["path"]) as archive:
        assert archive.read("flow-v2/flows/sibling.py") == b"VERSION = 'sibling2'"
    assert "File exists" in project.refusal("versions", "download", flow, "2")


def test_a_data_job_keeps_its_state_and_takes_its_cron_from_config(project):
    def write_job(version, cron):
        settings = f"; was: old-password\nflavour = v{version}\ndb_password = pw-{version}"
        project.write("job/config.ini", f"[job]\nschedule_cron = {cron}\n[vdk]\n{settings}")
        project.write("job/10.sql", f"CREATE TABLE IF NOT EXISTS t (v); INSERT INTO t VALUES ({version})")
        project.write("job/20.py", STEP)

    write_job(1, "0 6 * * *")
    with project.write("secret", "top-secret").open() as stdin:
        project.cli("secrets", "set", "job", "key", stdin=stdin)
    project.cli("deploy", "job")
    (schedule,) = project.json("schedule", "list")
    assert [schedule[name] for name in ("cron", "timezone", "deployed", "version")] == ["0 6 * * *", "UTC", True, 1]
    assert not any(secret in frozen_text(project) for secret in ("pw-1", "old-password", "top-secret"))

    write_job(2, "0 7 * * *")
    assert run_now(project, "job").named("20.py")["status"] == "succeeded"
    assert (project / "job/seen").read_text() == "[(1,)] 1 top-secret v1 pw-2"
    project.cli("schedule", "pause", "job")
    project.cli("deploy", "job")
    run_now(project, "job")
    assert (project / "job/seen").read_text() == "[(1,), (2,)] 2 top-secret v2 pw-2"
    assert [(each["cron"], each["paused"]) for each in project.json("schedule", "list")] == [("0 7 * * *", True)]
    assert "is paused" in project.cli("versions", "rollback", "job").stderr
    assert [(each["cron"], each["version"]) for each in project.json("schedule", "list")] == [("0 6 * * *", 1)]

    write_job(3, "every day")
    assert "schedule_cron" in project.refusal("deploy", "job")
    write_job(3, "@daily")
    project.write("job/helper.py", "KEY = 'top-secret'")
    assert "holds the value of the secret key" in project.refusal("deploy", "job")
    assert len(project.json("versions", "list", "job")["versions"]) == 2
    (project / "job").rename(project / "moved")
    assert "is gone" in project.refusal("schedule", "run", "job")


STEP = """
def run(job_input):
    count = job_input.get_property("count", 0) + 1
    job_input.set_all_properties({"count": count})
    settings = job_input._context.job.settings
    seen = [job_input.execute_query("SELECT * FROM t"), count, job_input.get_secret("key")]
    seen += [settings.get("flavour"), settings.get("db_password")]
    (job_input.get_job_directory() / "seen").write_text(" ".join(map(str, seen)))
"""
