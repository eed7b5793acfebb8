import contextlib
import hashlib
import importlib.metadata
import os
import re
import signal
from pathlib import Path

from fixtures.conformance import chain, script
from nbrail.store.journal import read_notebook_so_far
from support.engines import Dask, cached_environment, free_port, s3_bucket, thorough
from support.notebooks import parameters, printed, read_notebook
from support.project import FORKS, is_gone, wait_for


def waiting(project, name):
    """Code that tells its pid, and stays. An absolute path is the same file on a worker."""
    mark = project.scratch / name
    code = f"import os, time\nopen('{mark}', 'a').write(f'{{os.getpid()}} ')\ntime.sleep(600)"
    return code, lambda count=1: wait_for(
        lambda: mark.exists() and (pids := mark.read_text().split())[count - 1 :] and pids[-1]
    )


def test_a_run_is_followed_stopped_and_reused_as_a_local_one(project, dask):
    project.cli("runtimes", "add", "cluster", "--engine", "dask", "--address", dask.address)
    assert "Workers: 2" in project.cli("runtimes", "test", "cluster").stdout
    code, started = waiting(project, "cell")
    project.notebook("print('first')", f"print('second', flush=True)\n{code}", "print('third')")
    run_id = project.start("job.ipynb", "--engine", "cluster")
    run = project.wait(run_id, lambda run: run.step["completed_cells"] == 1 and "second" in run.log)
    assert (run["engine"], run.step["status"], run.step["current_cell"]["cell"]) == ("cluster", "running", 2)
    wait_for(lambda: b"second\\n" in read_notebook_so_far(Path(run.step["notebook"])))
    project.cli("runs", "stop", run_id)
    run = project.show(run_id)
    assert (run["status"], run.printed, run.step["warm"]) == ("stopped", "first\nsecond\n", FORKS)
    assert run.log.count("first") == 1
    assert is_gone(started())

    chain(project)
    options = ("flow.rail.yaml", "--changed", "--engine", "cluster")
    assert project.run(*options).named("c")["reads"] == ["a.txt", "sub/b.txt"]
    assert set(project.run(*options).statuses.values()) == {"cached"}
    script(project, "c.py", "", "{'again': open('sub/b.txt').read()}")
    assert (run := project.run(*options)).ran == ["c"]
    assert run.named("c")["returns"] == {"again": "60\n"}
    project.write("tools/maths.py", "def double(n): return n + n + 1")
    assert project.run(*options).named("a")["reason"] == "The input tools/maths.py changed."
    assert project.run("flow.rail.yaml", "--only", "c", "--engine", "cluster").named("c")["returns"] == {
        "again": "70\n"
    }
    script(project, "c.py", "1 / 0")
    failed = project.run("flow.rail.yaml", "--engine", "cluster", exit_code=1)
    script(project, "c.py", "open('a.txt')")
    assert [step["status"] for step in project.json("runs", "resume", failed["id"])["steps"]] == [
        "cached",
        "cached",
        "succeeded",
    ]
    assert "The engine" in project.run("flow.rail.yaml", "--changed").named("a")["reason"]

    project.cli("deploy", "flow.rail.yaml")
    project.write("tools/maths.py", "raise SystemExit('not deployed')")
    project.write("seed.txt", "10")
    schedule = project.json(
        "schedule", "add", "flow.rail.yaml", "--cron", "0 0 1 1 *", "--engine", "cluster", "--deployed"
    )
    run = project.json("schedule", "run", schedule["id"])
    assert (run["status"], run["engine"], (project / "a.txt").read_text()) == ("succeeded", "cluster", "21")


def test_files_secrets_and_resources(project, dask):
    engine = ("--engine", dask.address)
    (project / "large.bin").write_bytes(content := os.urandom(17 << 20))
    project.write("seen.txt", "not declared")
    project.write("history.txt", "precious\n")
    project.write("trail.log", "earlier\n")
    project.write("doomed.txt", "")
    project.write("scratch/deep/old.txt", "")
    project.write("mixed/unsent.txt", "")
    script(
        project,
        "large.py",
        "open('copy.bin', 'wb').write(open('large.bin', 'rb').read()); os.remove('doomed.txt')\n"
        "import shutil; shutil.rmtree('scratch'); shutil.rmtree('mixed')",
        "{'in': os.getcwd()[:1], 'mine': os.environ.get('MINE')}",
    )
    script(
        project,
        "secret.py",
        "print(os.environ['TOKEN'], [name for name in os.environ if 'SECRET' in name])\n"
        "open('trail.log', 'a').write('later\\n')",
    )
    script(project, "blind.py", "", "{'found': os.path.exists('seen.' + 'txt')}")
    project.write("traced.txt", "earlier\n")
    project.write("traced.sh", "echo later >> $(echo traced).txt\n")
    project.write("shell.sh", "echo more >> $(echo history).txt; pwd\n")
    project.pipeline("""
        steps:
          large: {run: large.py, inputs: [large.bin, doomed.txt, scratch], outputs: [copy.bin], gpu: 1}
          secret: {run: secret.py, gpu: 1, env: {TOKEN: "{{ secrets.token | upper | lower }}"}}
          unset: {run: secret.py, env: {TOKEN: "{{ secrets.other }}"}}
          blind: blind.py
          shell: {run: shell.sh, cpu: 4, env: {NBRAIL_TRACE: "0"}}
          traced: traced.sh
    """)
    project.env["MINE"] = "stays here"
    project.cli("secrets", "set", ".", "other", stdin=project.write("../value", "only-here").open())
    run = project.run("flow.rail.yaml", *engine, exit_code=1)
    assert (project / "copy.bin").read_bytes() == content
    assert run.named("large")["returns"]["mine"] is None
    assert {run.named(name)["worker"].split()[0] for name in ("large", "secret")} == {"strong"}
    assert Path(run.named("secret")["log"]).read_text() == "**** []\n"
    assert "NBRAIL_SECRET_OTHER" in run.named("unset")["error"]["message"]
    assert "Step 'blind' looked for seen.txt" in run.named("blind")["error"]["message"]
    assert Path(run.named("shell")["log"]).read_text().startswith(str(dask.folder))
    assert [(project / name).read_text() for name in ("history.txt", "trail.log")] == ["precious\n", "earlier\nlater\n"]
    assert (project / "traced.txt").read_text() == "earlier\nlater\n"
    assert [(project / name).exists() for name in ("doomed.txt", "scratch", "mixed/unsent.txt")] == [False, False, True]
    assert [notice for notice in run["notices"] if "history.txt" in notice and "kept as" in notice]
    assert [notice for notice in run["notices"] if "runs alone" in notice]

    blob = next((dask.folder / "strong").rglob(hashlib.sha256(content).hexdigest()))
    project.write("doomed.txt", "")
    project.write("scratch/deep/old.txt", "")
    project.write("mixed/unsent.txt", "")
    before = blob.stat().st_ino
    project.run("flow.rail.yaml", "--only", "large", *engine)
    assert blob.stat().st_ino == before

    project.write("data/raw.csv", "named")
    project.write("data/given.csv", " by a parameter")
    project.write("../common/far.py", "from near import END")
    project.write("notebooks/near.py", "END = '.'")
    copy = "open('../data/out.csv', 'w').write(open('../data/raw.csv').read() + open(other).read() + far.END)"
    imports = "import sys\nsys.path.append('../../common')\nimport far"
    project.notebook(parameters("other = ''"), imports, copy, name="notebooks/lone.ipynb")
    project.run("notebooks/lone.ipynb", "-p", "other", "../data/given.csv", *engine)
    assert (project / "data/out.csv").read_text() == "named by a parameter."

    project.write("latin.py", "open(b'caf\\xe9', 'w').write('x')")
    for options in (engine, ()):
        assert project.run("latin.py", *options).step["writes"] == ["caf?"]
        (project / os.fsdecode(b"caf\xe9")).unlink()

    project.pipeline("steps: {big: {run: blind.py, gpu: 2}}")
    assert "'big' needs GPU=2, which no worker has" in project.refusal("run", "flow.rail.yaml", *engine)
    assert "--hold" in project.refusal("run", "blind.py", "--hold", *engine)
    assert "There is no runtime 'locl'. Did you mean 'local'?" in project.refusal("run", "blind.py", "--engine", "locl")
    assert "dask://HOST:PORT" in project.refusal("run", "blind.py", "--engine", "dask://127.0.0.1:port")


def test_workers_that_are_unfit_or_die(project):
    with contextlib.closing(Dask(project.scratch / "dask")) as dask:
        engine = ("--engine", dask.address)
        code, started = waiting(project, "step")
        project.notebook("print('so far')", code)
        assert "has no workers" in project.refusal("run", "job.ipynb", *engine)
        for name, text in (("bare", "raise ImportError"), ("old", "__version__ = '0.0.1'")):
            project.write(f"../{name}/nbrail.py", text)
            dask.add_workers(name, env={"PYTHONPATH": str(project.scratch / name)})
        refusal = project.refusal("run", "job.ipynb", *engine)
        assert re.search(r"worker bare \(tcp.*\) has no nbrail", refusal)
        assert re.search(r"worker old \(tcp.*\) has nbrail 0.0.1", refusal)
        for name in ("bare", "old"):
            dask.workers[name].kill()

        dask.add_workers("one", "two")
        project.pipeline("steps: {job: {run: job.ipynb, retries: 1, retry_delay: 0}}")
        run_id = project.start("flow.rail.yaml", *engine)
        for attempt in (1, 2):
            pid = started(attempt)
            step = project.wait(
                run_id, lambda run, n=attempt: run.step["attempt"] == n and run.step["completed_cells"]
            ).step
            dask.workers[step["worker"].split()[0]].kill()
            wait_for(lambda pid=pid: is_gone(pid))
        run = project.wait(run_id)
        assert (run["status"], run.step["attempt"], run.step["error"]["name"]) == ("failed", 2, "WorkerLost")
        assert len((project.scratch / "step").read_text().split()) == 2  # Dask's own repeat did not run it.
        assert printed(read_notebook(run.step["notebook"])) == "so far\n"


@thorough
def test_no_loss_leaves_a_run_hanging(project):
    code, started = waiting(project, "step")
    project.write("wait.py", code)
    project.pipeline("steps: {job: {run: wait.py, retries: 1, retry_delay: 0}}")
    assert "No Dask scheduler answers" in project.refusal(
        "run", "wait.py", "--engine", f"dask://127.0.0.1:{free_port()}"
    )
    with contextlib.closing(Dask(project.scratch / "dask")) as dask:
        dask.add_workers("last")
        run_id = project.start("flow.rail.yaml", "--engine", dask.address)
        started(1)
        dask.workers["last"].kill()
        assert "has had no workers" in project.wait(run_id).step["error"]["message"]

        dask.add_workers("orphaned")
        project.start("flow.rail.yaml", "--engine", dask.address)
        pid = started(2)
        os.kill(project.service_pid(), signal.SIGKILL)
        wait_for(lambda: is_gone(pid), 90)

        run_id = project.start("flow.rail.yaml", "--engine", dask.address)
        started(3)
        dask.scheduler.kill()
        assert (
            wait_for(
                lambda: project.show(run_id).step["error"] if project.show(run_id)["status"] == "failed" else None, 150
            )["name"]
            == "WorkerLost"
        )


@thorough
def test_with_storage_and_a_scheduler_without_nbrail(project):
    expected = chain(project)
    with cached_environment("dask", "3.15", f"distributed=={importlib.metadata.version('distributed')}") as bare:
        python = bare / "bin" / "python"
    with s3_bucket() as (address, keys), contextlib.closing(Dask(project.scratch / "dask", python)) as dask:
        dask.add_workers("one", env=keys)
        project.env |= keys
        project.cli(
            "runtimes",
            "add",
            "s3",
            "--engine",
            "dask",
            "--address",
            dask.address,
            "--storage",
            "s3://runs",
            "--storage-endpoint",
            address,
        )
        assert "can be written" in project.cli("runtimes", "test", "s3").stdout
        assert project.run(expected.target, "--engine", "s3").named("c")["returns"] == expected.results["c"]
        assert not list((dask.folder / "one").rglob("blobs/*"))
        found = project.json("runtimes", "prune", "s3", "--keep-days", "1e-9")
        assert (found["is_in_use"], found["deleted"], found["shared_files"] > 0) == (False, False, True)
        dask.add_workers("bare", python=python)
        assert "has no nbrail" in project.refusal("run", expected.target, "--engine", "s3")
