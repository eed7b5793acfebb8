import json
from pathlib import Path

import nbformat
import pytest
from support.notebooks import code, markdown, parameters, printed, read_notebook
from support.project import TRACES, Record, is_gone, wait_for

EXPENSIVE = "import os, helpers\nopen('count', 'a').write('x'); data = open('in.txt').read(); print('loaded')"
START = [parameters("n = 1"), EXPENSIVE, "total = 2"]


@pytest.fixture
def failed(project):
    def fail(*arguments):
        project.write("helpers.py", "")
        project.write("in.txt", "one")
        project.notebook(*START, "open('pid', 'w').write(str(os.getpid())); 1 / 0", "print('end')")
        return project.run("job.ipynb", "--hold", *arguments, exit_code=1)

    return fail


def resume(project, run, **options):
    # Without the tracer, shell steps and data jobs are unobserved.
    trust = [] if TRACES else ["--trust-unobserved"]
    return Record(project.json("runs", "resume", run["id"], *trust, **options))


def test_it_goes_on_from_the_failed_cell_in_the_kernel_that_failed(either_kernel, failed):
    project = either_kernel
    first = failed("-p", "n", "5")
    kernel = (project / "pid").read_text()
    project.notebook(markdown("New words"), *START, "print(n, data, total, os.getpid())", "print('end')")
    run = resume(project, first)
    assert run.printed == f"loaded\n5 one 2 {kernel}\nend\n"
    assert (project / "count").read_text() == "x"
    assert (run["resumed_from"], run.step["resumed"], run["completed_cells"], run["total_cells"]) == (
        first["id"],
        True,
        5,
        5,
    )
    assert [time["cell"] for time in run.step["cell_times"]] == [2, 3, 4, 5, 6]
    assert run.notebook["cells"][5]["source"].startswith("**Resumed here**")
    nbformat.validate(run.notebook)
    assert is_gone(kernel)
    assert project.show(first["id"]) == {**first, "holds": []}
    assert "was resumed" in project.run("job.ipynb", "-p", "n", "5", "--changed").step["reason"]
    assert "nothing to resume" in project.refusal("runs", "resume", run["id"])


def test_a_resume_that_fails_can_be_resumed(project, failed):
    first = failed()
    project.notebook(*START, "total += 1", "{}[0]")
    second = resume(project, first, exit_code=1)
    project.notebook(*START, "total += 1", "print(total)")
    run = resume(project, second)
    assert (run.printed, (project / "count").read_text()) == ("loaded\n3\n", "x")
    assert [cell["cell_type"][0] for cell in run.notebook["cells"]] == list("cccmcmc")


def test_stale_state_makes_it_start_from_the_top_and_say_why(project, failed):
    cases = [
        ([*START[:2], "total = 3"], {}, "cell 3 was edited after it had run"),
        ([START[0], "0", *START[1:]], {}, "a cell was added before cell 2"),
        ([START[0], START[2], START[1]], {}, "cell 2 was moved"),
        ([*START[:2], code(START[2], "skip-execution")], {}, "cell 3 was removed after it had run"),
        ([parameters("n = 2"), *START[1:]], {}, "cell 1 was edited after it had run"),
        (START, {"helpers.py": "a = 1"}, "the input helpers.py changed"),
        (START, {"in.txt": "two"}, "the input in.txt changed"),
        (START, None, "its kernel is gone"),
    ]
    for cells, files, cause in cases:
        (project / "count").unlink(missing_ok=True)
        first = failed()
        project.notebook(*cells, "print('fixed')")
        for name, text in (files or {}).items():
            project.write(name, text)
        if files is None:
            project.cli("runs", "release", first["id"])
        run = resume(project, first)
        assert run["notices"] == [f"job: It starts from its top, since {cause}."]
        assert (run.step["resumed"], run.step["restarted"], (project / "count").read_text()) == (False, True, "xx")
        wait_for(lambda: is_gone((project / "pid").read_text()))


def test_the_held_kernel_stays_until_the_new_attempt_has_passed_its_cell(project, failed):
    first = failed()
    project.notebook(*START[:2], "total = 3", "raise OSError")
    second = resume(project, first, exit_code=1)
    assert [len(project.show(run["id"])["holds"]) for run in (first, second)] == [1, 1]


def test_mending_the_file_that_the_failed_cell_reads_needs_no_restart(project):
    project.write("in.txt", "many")
    first = project.run(
        project.notebook("import os", "int(open('in.txt').read())", "import missing"), "--hold", exit_code=1
    )
    project.write("in.txt", "3")
    second = resume(project, first, exit_code=1)
    project.write("missing.py", "")
    assert [run.step["resumed"] for run in (second, resume(project, second))] == [True, True]


def test_a_changed_parameter_starts_the_step_from_its_top(project):
    project.notebook(parameters("n = 0"), "assert n == 2")
    first = project.run(project.pipeline("steps: {job: {run: job.ipynb, params: {n: 1}}}"), "--hold", exit_code=1)
    project.pipeline("steps: {job: {run: job.ipynb, params: {n: 2}}}")
    assert resume(project, first).step["reason"] == "It starts from its top, since the parameter n changed."


def test_finished_steps_stay_finished_after_a_restart_and_only_failed_items_run(project):
    project.write("first.sh", "echo '{\"n\": [1, 2, 3]}' > $NBRAIL_RETURNS")
    project.write("other.py", "")
    project.write("item.py", "import os; assert os.environ['n'] != '2' or os.path.exists('fixed')")
    path = project.pipeline("""
        steps:
          first: {run: first.sh, returns: [n], reuse: false}
          other: {run: other.py}
          item: {run: item.py, needs: [first], for_each: {n: "{{ steps.first.n }}"}}
          last: {run: first.sh, needs: [item]}
    """)
    failed = project.run(path, exit_code=1)
    project.cli("service", "stop")
    project.write("fixed", "")
    project.write("other.py", "# Edited")
    run = resume(project, failed)
    assert sorted(run.ran) == ["item[2]", "last", "other"]
    assert list(run.statuses) == list(failed.statuses)
    assert run.named("first")["cached_from"] == failed["id"]
    assert Path(run.named("first")["log"]).samefile(failed.named("first")["log"])


@pytest.mark.parametrize("held", [True, False])
def test_a_data_job_goes_on_without_sending_its_rows_again(project, held):
    project.write(
        "job/1.py",
        "def run(job_input):\n    job_input.send_object_for_ingestion({'a': 1}, 't')\n"
        "    job_input.set_all_properties({'n': job_input.get_property('n', 0) + 1})",
    )
    project.notebook(
        code("job_input.set_all_properties({}); kept = 1", "job"), code("1 / 0", "job"), name="job/2.ipynb"
    )
    project.write("job/3.py", "def run(job_input): print(job_input.execute_query('SELECT COUNT(*) FROM t'))")
    first = project.run("job", *["--hold"] * held, exit_code=1)
    project.notebook(
        code("job_input.set_all_properties({}); kept = 1", "job"), code("print(kept)", "job"), name="job/2.ipynb"
    )
    run = resume(project, first)
    assert (run.ran, run.named("2.ipynb")["resumed"]) == (["2.ipynb", "3.py"], held)
    assert printed(read_notebook(run.named("3.py")["notebook"])) == "[(1,)]\n"
    assert any("new process" in notice for notice in run["notices"]) != held


def test_reproducing_sets_up_the_run_as_it_was(project):
    setting = project.popen("secrets", "set", ".", "TOKEN", stdin=-1)
    setting.communicate("hunter2")
    project.write("first.sh", "echo '{\"n\": 7}' > $NBRAIL_RETURNS")
    project.notebook(parameters("n = 0"), code("import os; print(n, os.environ['TITLE']); 1 / 0", "job"))
    project.write("script.py", "\ufeffimport os, sys; print(os.environ['n'], sys.argv[1:]); 1 / 0")
    path = project.pipeline("""
        steps:
          first: {run: first.sh, returns: [n]}
          job:
            run: job.ipynb
            needs: [first]
            params: {n: "{{ steps.first.n }}"}
            env: {TITLE: "a'b", TOKEN: "{{ secrets.TOKEN }}"}
          script: {run: script.py, params: {n: 3}, args: [x]}
    """)
    run = project.run(path, exit_code=1)
    project.notebook("'Edited since'")
    for step, expected in (("job", "7 a'b\n"), ("script", "3 ['x']\n")):
        copy = project / project.cli("runs", "debug", run["id"], "--step", step).stdout.split()[-1]
        assert "hunter2" not in copy.read_text()
        assert printed(project.fresh(copy)) == expected
        assert json.loads(Path(copy).read_text())["cells"][0]["source"].startswith("A copy of")
