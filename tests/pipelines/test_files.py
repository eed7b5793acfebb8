"""Declared outputs, lineage, and runs that take turns."""

import pytest
from support.project import NBRAIL


def test_globs_folders_and_odd_names_reach_the_next_step(project):
    project.write("steps/make.sh", "mkdir -p data tree/deep; touch data/a.jpg tree/deep/b 'abc,def.csv' 'x[1].txt'")
    project.write("steps/use.sh", "ls data/a.jpg tree/deep/b abc,def.csv")
    path = project.pipeline("""
        steps:
          make: {run: steps/make.sh, outputs: &files [data/*.jpg, tree, "abc,def.csv", "x[1].txt"]}
          use: {run: steps/use.sh, needs: [make], inputs: *files}
    """)
    run = project.run(path)
    assert (
        run.named("make")["writes"]
        == run.named("use")["reads"]
        == ["abc,def.csv", "data/a.jpg", "tree/deep/b", "x[1].txt"]
    )


def test_a_missing_output_fails_and_one_left_over_is_shown(project):
    project.write("idle.sh", "")
    path = project.pipeline("steps: {idle: {run: idle.sh, outputs: [out.csv]}}")
    assert "did not write out.csv" in project.run(path, exit_code=1).step["error"]["message"]
    project.write("out.csv", "old")
    run = project.run(path)
    assert run.step["left_over"] == ["out.csv"]
    assert "left over" in run["notices"][0]


def test_a_missing_input_is_refused_unless_a_step_could_write_it(project):
    project.write("idle.sh", "")
    assert "in.csv does not exist" in project.refusal(
        "run", project.pipeline("steps: {a: {run: idle.sh, inputs: [in.csv]}}")
    )
    path = project.pipeline("steps: {a: {run: idle.sh}, b: {run: idle.sh, needs: [a], inputs: [in.csv]}}")
    assert project.run(path, exit_code=1).named("b")["error"]["name"] == "MissingInput"


def test_items_may_not_declare_the_same_output(project):
    project.write("idle.sh", "")
    path = project.pipeline("steps: {a: {run: idle.sh, for_each: {n: [1, 2]}, outputs: [out.csv]}}")
    assert "a[1] and a[2] both declare the output" in project.refusal("run", path)


@pytest.mark.parametrize("order", ["write read", "read write"])
def test_reading_what_an_unordered_step_writes_fails_the_run(either_kernel, order):
    project = either_kernel
    project.notebook("import pandas; pandas.DataFrame({'a': [1]}).to_csv('raw.csv')", name="write.ipynb")
    project.notebook("import pandas; pandas.read_csv('raw.csv')", name="read.ipynb")
    steps = "".join(f"\n  {name}:\n    run: {name}.ipynb" for name in order.split())
    run = project.run(project.pipeline(f"steps:{steps}"), "--workers", "1", exit_code=1)
    assert run["error"].endswith("nothing orders the two. Add `needs: [write]` to read.")
    assert run["missing_links"] == [{"writer": "write", "reader": "read", "file": "raw.csv"}]
    linked = steps.replace("read.ipynb", "read.ipynb\n    needs: [write]")
    assert project.run(project.pipeline(f"steps:{linked}"))["error"] is None


def test_items_that_share_a_scratch_file_fail_the_run(project):
    project.write("job.py", "open('scratch', 'w').close(); open('scratch').read()")
    run = project.run(project.pipeline("steps: {a: {run: job.py, for_each: {n: [1, 2]}}}"), exit_code=1)
    assert "Give each item a file of its own" in run["error"]


def test_only_a_file_that_two_steps_replace_gets_a_notice(project):
    project.write("helpers.py", "")
    project.write(
        "job.py",
        "import fcntl, helpers, os, tempfile\nopen('best.txt', 'w').write('x')\n"
        "open('run.log', 'a').write('x'); open('both.log', 'a+').write('x'); tempfile.TemporaryFile().close()\n"
        "for name, mode in ('a.lock', 'w'), ('guard', 'a+'), ('flag', 'w'): fcntl.flock(open(name, mode), 2)\n"
        "os.makedirs('mlruns', exist_ok=True); open('mlruns/meta', 'w').close(); open('mlruns/meta').read()",
    )
    run = project.run(project.pipeline("steps: {a: {run: job.py}, b: {run: job.py}}"))
    assert run["notices"] == ["a and b both write best.txt, in no set order."]


@pytest.mark.parametrize("service", ["1", "0"])
def test_runs_that_declare_the_same_output_take_turns(project, service):
    project.env |= {"NBRAIL_SERVICE": service, "NBRAIL_WORKERS": "4"}
    project.write("write.sh", 'echo "$n" > out.txt; sleep 0.5')
    project.write("read.sh", 'sleep 0.5; [ "$(cat out.txt)" = "$n" ]')
    path = project.pipeline("""
        params: {n: 0}
        steps:
          write: {run: write.sh, outputs: [out.txt]}
          read: {run: read.sh, needs: [write]}
    """)
    commands = [project.popen("run", path, "-p", "n", n) for n in range(3)]
    assert sum("waited for run" in command.communicate(timeout=100)[1] for command in commands) >= 1
    assert [command.returncode for command in commands] == [0, 0, 0]


def test_a_nested_run_does_not_wait_for_its_parents_outputs(project):
    project.write("write.sh", "touch out.txt")
    project.write("outer.sh", f"{NBRAIL} run inner.rail.yaml")
    project.pipeline("steps: {write: {run: write.sh, outputs: [out.txt]}}", name="inner.rail.yaml")
    project.run(project.pipeline("steps: {outer: {run: outer.sh, outputs: [out.txt], timeout: 60}}"))
