"""`--changed` must give what a full run gives, and do no more than that takes."""

import json
import os
import random
import shutil

import pytest
from support.notebooks import code, markdown, parameters

LOAD = """
import glob, os, helpers
text = [open('in.txt').read(), helpers.value, n, os.environ.get('MOOD'), glob.glob('drop/*'), os.path.exists('flag')]
open('out.txt', 'w').write(str(text))
open('run.log', 'a').write('load')
"""


@pytest.fixture
def flow(project):
    project.write("in.txt", "one")
    project.write("helpers.py", "value = 1")
    project.write("drop/a", "")
    project.notebook(parameters("n = 0"), LOAD, name="load.ipynb")
    project.notebook(
        "import pandas", "print(open('out.txt').read()); open('run.log', 'a').write('use')", name="use.ipynb"
    )
    project.notebook("1", name="other.ipynb")
    path = project.pipeline("""
        params: {n: 1}
        steps:
          load: {run: load.ipynb, env: {TITLE: a}}
          use: {run: use.ipynb, needs: [load]}
          other: {run: other.ipynb}
    """)
    return path


def test_each_change_reruns_the_step_and_what_follows_and_says_why(either_kernel, flow):
    project, arguments = either_kernel, []
    project.run(flow)
    edits = {
        "The input in.txt changed.": lambda: project.write("in.txt", "two"),
        "The input helpers.py changed.": lambda: project.write("helpers.py", "value = 2"),
        "The parameter n changed.": lambda: arguments.extend(["-p", "n", "2"]),
        "The variable MOOD changed.": lambda: project.env.update(MOOD="good"),
        "The variable TITLE changed.": lambda: flow.write_text(flow.read_text().replace("TITLE: a", "TITLE: b")),
        "The directory drop changed.": lambda: project.write("drop/b", ""),
        "flag changed.": lambda: project.write("flag", ""),
        "The output out.txt was deleted.": (project / "out.txt").unlink,
        "The output out.txt changed.": lambda: project.write("out.txt", "edited"),
        "The code changed.": lambda: project.notebook(parameters("n = 0"), LOAD, "1", name="load.ipynb"),
    }
    for reason, edit in edits.items() if project.env.get("NBRAIL_WARM") != "0" else list(edits.items())[:2]:
        edit()
        run = project.run(flow, "--changed", *arguments)
        assert (run.ran, run.named("load")["reason"]) == (["load", "use"], reason)
        assert run.named("use")["reason"] == "The result of load changed."
    assert (project / "out.txt").read_text().startswith("['two', 2,")


def test_what_cannot_affect_a_result_reruns_nothing(project, flow):
    first = project.run(flow)
    stale = {**code("1"), "outputs": [{"output_type": "stream", "name": "stdout", "text": "saved"}]}
    project.notebook(markdown("New words"), stale, name="other.ipynb")
    project.write("in.txt", "one")
    project.write("unrelated.py", "")
    project.env["UNREAD"] = "1"
    project.cli("service", "stop")
    run = project.run(flow, "--changed")
    assert set(run.statuses.values()) == {"cached"}
    for name in run.statuses:
        assert run.named(name)["cached_from"] == first["id"]
        assert os.path.samefile(run.named(name)["log"], first.named(name)["log"])
    assert len(project.run(flow).ran) == 3


def test_a_dry_run_shows_the_plan_and_runs_nothing(project, flow):
    project.run(flow)
    project.write("in.txt", "two")
    lines = project.cli("run", flow, "--changed", "--dry-run").stdout.splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        "run load The input in.txt changed.",
        "run use The result of load changed.",
        "reuse other",
    ]
    assert "one" in (project / "out.txt").read_text()
    assert len(project.json("runs", "list")) == 1


def test_the_usual_libraries_do_not_stand_in_the_way_of_reuse(project):
    project.cli("demo", ".", "--no-lab")
    assert project.run("wine.ipynb", "--changed").ran == []


def test_steps_that_are_never_reused(project):
    project.write("count", "0")
    project.write("count.py", "n = int(open('count').read()); open('count', 'w').write(str(n + 1))")
    project.write("plain.py", "")
    path = project.pipeline("steps: {a: {run: count.py}, b: {run: plain.py, reuse: false}}")
    for _ in range(3):
        assert sorted(project.run(path, "--changed").ran) == ["a", "b"]


def test_a_failed_try_withdraws_the_earlier_success(project):
    project.write("job.py", "import os; assert os.environ['n'] == '1'")
    path = project.pipeline("params: {n: 1}\nsteps: {job: {run: job.py}}")
    project.run(path)
    project.run(path, "-p", "n", "2", exit_code=1)
    assert project.run(path, "--changed").ran == ["job"]


def test_a_deleted_run_is_not_reused(project):
    path = project.notebook("1")
    project.cli("runs", "delete", project.run(path)["id"])
    assert project.run(path, "--changed").ran == ["job"]


def test_a_new_package_or_a_new_local_module_reruns_the_step(project):
    packages = project.scratch / "packages"
    packages.mkdir()
    project.env["PYTHONPATH"] = str(packages)
    path = project.notebook("import pandas", "try: import optional\nexcept ImportError: pass")
    project.run(path)
    (packages / "new-1.0.dist-info").mkdir()
    assert project.run(path, "--changed").step["reason"] == "An installed package changed."
    project.write("optional.py", "")
    assert project.run(path, "--changed").step["reason"] == "The local module optional changed."
    project.write("pandas.py", "")
    assert project.run(path, "--changed").step["reason"] == "The local module pandas changed."


def test_a_large_file_is_hashed_only_when_its_size_or_time_changes(project):
    with open(project / "large", "wb") as large:
        large.truncate(200 << 20)
    path = project.write("job.py", "open('large').close()")

    def megabytes_read():
        with open(f"/proc/{project.service_pid()}/io") as counters:
            before = int(counters.readline().split()[1])
            assert project.run(path, "--changed").ran == []
            counters.seek(0)
            return (int(counters.readline().split()[1]) - before) >> 20

    project.run(path, "--changed")
    assert megabytes_read() < 10
    os.utime(project / "large")
    assert megabytes_read() >= 200
    project.cli("service", "stop")
    project.cli("runs", "list")
    assert megabytes_read() < 10


STEP = """
import glob, json, os, shared
names = [*json.loads(os.environ['reads']), *sorted(glob.glob(os.environ['me'] + '/*'))]
read = {name: open(name).read() for name in names}
text = f"%s {shared.value if os.environ['uses'] == 'true' else ''} {os.environ['given']} {read}"
digest = __import__('zlib').crc32(text.encode())
open(os.environ['me'] + '.out', 'w').write(str(digest))
json.dump({'digest': digest}, open(os.environ['NBRAIL_RETURNS'], 'w'))
"""


@pytest.mark.parametrize("seed", range(3))
def test_on_random_graphs_order_holds_and_changed_gives_what_a_full_run_gives(project, seed):
    chance, steps = random.Random(seed), {}
    names = [f"s{number}" for number in range(8)]

    def define(name):
        earlier = names[: names.index(name)]
        needs = chance.sample(earlier, min(len(earlier), chance.randrange(3)))
        given = f"{{{{ steps.{needs[0]}.digest }}}}" if needs and chance.random() < 0.5 else chance.randrange(3)
        params = {"me": name, "reads": [f"{need}.out" for need in needs], "given": given, "uses": chance.random() < 0.3}
        steps[name] = {"run": f"{name}.py", "needs": needs, "params": params}

    edits = [
        define,
        lambda name: project.write(f"{name}.py", STEP % chance.randrange(10)),
        lambda name: project.write(f"{name}/{chance.choice('ab')}", str(chance.randrange(10))),
        lambda name: shutil.rmtree(project / name, ignore_errors=True),
        lambda name: project.write(f"{name}.out", "tampered"),
        lambda name: (project / f"{name}.out").unlink(missing_ok=True),
        lambda _: project.write("shared.py", f"value = {chance.randrange(10)}"),
    ]

    def outcome(folder, *arguments):
        run = project.run(folder / "flow.rail.yaml", *arguments)
        for step in run["steps"]:
            for need in steps[step["name"]]["needs"] if step["started_at"] else ():
                assert (run.named(need)["ended_at"] or "") <= step["started_at"]
        return {step["name"]: (step["returns"], (folder / f"{step['name']}.out").read_text()) for step in run["steps"]}

    for name in names:
        for edit in (edits[0], edits[1], edits[-1]):
            edit(name)
    for turn in range(10):
        for _ in range(chance.randrange(1, 3)):
            chance.choice(edits)(chance.choice(names))
        project.pipeline(json.dumps({"steps": dict(chance.sample(list(steps.items()), len(steps)))}))
        copy = shutil.copytree(
            project.folder, project.scratch / f"copy{turn}", ignore=shutil.ignore_patterns("*.out", "__pycache__")
        )
        assert outcome(project.folder, "--changed") == outcome(copy)
    assert project.run("flow.rail.yaml", "--changed").ran == []
