"""Order, values, fan-out, conditions and failure."""

import json

import pexpect
import pytest
from support.notebooks import parameters, printed, read_notebook
from support.project import NBRAIL, is_gone

RETURN = "import json, os\ndef give(**values): json.dump(values, open(os.environ['NBRAIL_RETURNS'], 'w'))\n"


@pytest.fixture(autouse=True)
def scripts(project):
    project.write("ok.sh", "")
    project.write("bad.sh", "exit 1")
    project.write("echo.py", RETURN + "give(value=json.loads(os.environ['value'] or 'null'))")


def test_the_weather_pipeline(either_kernel):
    project = either_kernel
    project.notebook(
        parameters("city = ''"),
        "import numpy, os\nos.makedirs('data')\nopen('data/raw.csv', 'w').write(city)\nrows = numpy.int64(3)",
        name="load.ipynb",
    )
    project.notebook(parameters("year = rows = 0"), "score = year + rows / 10", name="train.ipynb")
    project.notebook(
        parameters("scores = []; city = ''"), "import os; print(os.environ['TITLE'], city, scores)", name="report.ipynb"
    )
    path = project.pipeline("""
        name: weather
        params: {city: Seattle, years: [2013, 2014]}
        steps:
          load: {run: load.ipynb, outputs: [data/raw.csv], returns: [rows]}
          train:
            run: train.ipynb
            needs: [load]
            inputs: [data/raw.csv]
            for_each: {year: "{{ params.years }}"}
            params: {rows: "{{ steps.load.rows }}"}
            returns: [score]
          report:
            run: report.ipynb
            needs: [train]
            if: "{{ steps.load.rows > 0 }}"
            params: {scores: "{{ steps.train.score }}"}
            env: {TITLE: Weather}
    """)
    run = project.run(path, "-p", "city", "{{ 7*7 }}", "-o", "out/{step}.ipynb")
    assert run.statuses == dict.fromkeys(["load", "train[2013]", "train[2014]", "report"], "succeeded")
    assert printed(read_notebook(project / "out/report.ipynb")) == "Weather {{ 7*7 }} [2013.3, 2014.3]\n"
    assert (run["name"], run["completed_cells"], run["total_cells"], run["notices"]) == ("weather", 8, 8, [])
    assert (run.named("load")["writes"], run.named("train[2014]")["reads"]) == (["data/raw.csv"], ["data/raw.csv"])
    assert project.show(run["id"]) == run


def test_ready_steps_run_side_by_side(project):
    project.write("meet.sh", 'touch "$me"; until [ -e a ] && [ -e b ] && [ -e c ]; do sleep 0.01; done')
    path = project.pipeline("steps: {meet: {run: meet.sh, for_each: {me: [a, b, c]}, timeout: 60}}")
    assert project.run(path, "--workers", "3")["status"] == "succeeded"


def test_limits_keep_steps_apart(project):
    project.env["NBRAIL_WORKERS"] = "4"
    project.write("alone.sh", "set -e; mkdir lock; sleep 0.1; rmdir lock")
    for limit in ["concurrency: 1", "cpu: 4", "memory: 1000TB", "workers"]:
        setting, arguments = ("cpu: 1", ["--workers", "1"]) if limit == "workers" else (limit, [])
        text = f"steps: {{alone: {{run: alone.sh, for_each: {{n: [1, 2, 3]}}, {setting}}}}}"
        path = project.pipeline(text, name=f"{limit[:3]}.rail.yaml")  # Earlier durations would decide the order.
        assert project.run(path, *arguments).ran == ["alone[1]", "alone[2]", "alone[3]"]


def test_the_longest_path_goes_first(project):
    path = project.pipeline("""
        steps:
          short: {run: ok.sh}
          long: {run: ok.sh}
          longer: {run: ok.sh, needs: [long]}
          longest: {run: ok.sh, needs: [longer]}
    """)
    assert project.run(path, "--workers", "1").ran[:2] == ["long", "longer"]


def test_a_failure_skips_what_depends_on_it_and_clean_up_still_runs(project):
    path = project.pipeline("""
        steps:
          bad: {run: bad.sh}
          next: {run: ok.sh, needs: [bad]}
          clean: {run: ok.sh, needs: [next], always: true}
          last: {run: ok.sh, needs: [clean]}
          other: {run: ok.sh}
    """)
    result = project.cli("run", path, exit_code=1)
    assert "bad (bad.sh) failed" in result.stderr
    run = project.show(project.json("runs", "list")[0]["id"])
    assert f"nbrail runs resume {run['id']}" in result.stdout
    assert list(run.statuses.values()) == ["failed", "skipped", "succeeded", "skipped", "succeeded"]
    assert (run.named("last")["reason"], run.named("last")["log"]) == ("bad failed.", None)
    assert (run["completed_steps"], run["total_steps"]) == (2, 5)
    assert project.run(path, "--to", "next", exit_code=1)["total_steps"] == 2


def test_skipped_steps_read_as_null_and_the_run_succeeds(project):
    path = project.pipeline("""
        steps:
          off: {run: echo.py, disabled: true, returns: [value]}
          unwanted: {run: echo.py, if: "{{ 1 > 2 }}", for_each: {value: [1]}, returns: [value]}
          after: {run: bad.sh, needs: [off, unwanted]}
          none: {run: echo.py, for_each: {value: []}, returns: [value]}
          some: {run: echo.py, for_each: {value: [1, 2, 3]}, if: "{{ value != 2 }}", returns: [value]}
          join:
            run: echo.py
            needs: [after, none, some]
            params: {value: "{{ [steps.off.value, steps.unwanted.value, steps.none.value, steps.some.value] }}"}
    """)
    run = project.run(path)
    assert run.named("join")["returns"] == {"value": [None, None, [], [1, None, 3]]}
    assert [name for name, status in run.statuses.items() if status == "skipped"] == [
        "off",
        "unwanted[1]",
        "after",
        "some[2]",
    ]
    assert (run["completed_steps"], run["total_steps"]) == (4, 4)


def test_a_grid_over_a_list_that_a_step_returned(project):
    path = project.pipeline("""
        steps:
          last: {run: echo.py, needs: [grid], params: {value: "{{ steps.grid.value }}"}}
          grid:
            run: echo.py
            needs: [list]
            for_each: {a: "{{ steps.list.value }}", b: [x, y]}
            params: {value: "{{ [a, b] }}"}
          list: {run: echo.py, params: {value: [2, 2]}}
    """)
    run = project.run(path)
    assert list(run.statuses) == ["last", "grid[2,x]", "grid[2,y]", "grid[2,x]#2", "grid[2,y]#2", "list"]
    assert run.named("last")["returns"]["value"] == [[2, "x"], [2, "y"]] * 2
    assert project.show(run["id"]) == run


def test_a_returned_value_that_cannot_be_fanned_out_fails_the_step(project):
    cases = [("5", "needs a list for 'n'"), ("'{{ range(10001) }}'", "10,001 items")]
    for value, message in cases:
        path = project.pipeline(f"""
            steps:
              list: {{run: echo.py, params: {{value: {value}}}}}
              each: {{run: ok.sh, needs: [list], for_each: {{n: "{{{{ steps.list.value }}}}"}}}}
        """)
        assert message in project.run(path, exit_code=1).named("each")["error"]["message"]


def test_a_pipeline_as_a_step(project):
    project.write("sub/echo.py", (project / "echo.py").read_text())
    project.pipeline(
        """
        params: {n: 0, factor: 1}
        steps:
          first: {run: echo.py, params: {value: "{{ params.n * params.factor }}"}}
          second: {run: echo.py, needs: [first], params: {value: "{{ steps.first.value + 1 }}"}}
        """,
        name="sub/inner.rail.yaml",
    )
    path = project.pipeline("""
        params: {factor: 10}
        steps:
          many: {run: sub/inner.rail.yaml, for_each: {n: [1, 2]}}
          once: {run: sub/inner.rail.yaml, needs: [many], params: {n: "{{ steps.many.second.value | sum }}"}}
          end: {run: echo.py, needs: [once], params: {value: "{{ steps.once.second.value }}"}}
    """)
    run = project.run(path)
    inner = [f"{outer}/{name}" for outer in ("many[1]", "many[2]", "once") for name in ("first", "second")]
    assert list(run.statuses) == [*inner, "end"]
    assert run.named("end")["returns"] == {"value": 321}
    assert project.run(path, "--changed").ran == []
    assert project.run(path, "--only", "once/second").ran == ["once/second"]


def test_retries(project):
    project.notebook("import os\nprint('try')\nos.mkdir(str(len(os.listdir('.'))))\nassert len(os.listdir('.')) > 7")
    path = project.pipeline("""
        defaults: {retry_delay: 0.01}
        steps:
          flaky: {run: job.ipynb, retries: 5}
          hopeless: {run: bad.sh, retries: 1}
    """)
    run = project.run(path, exit_code=1)
    assert [(step["status"], step["attempt"]) for step in run["steps"]] == [("succeeded", 3), ("failed", 2)]
    assert (run.step["error"], run.printed, run.log.count("try\n"), run.step["completed_cells"]) == (
        None,
        "try\n",
        3,
        1,
    )


def test_partial_runs(project):
    path = project.pipeline("""
        params: {start: 1}
        steps:
          a: {run: echo.py, params: {value: "{{ params.start }}"}}
          b: {run: echo.py, needs: [a], for_each: {n: [1, 2]}, params: {value: "{{ steps.a.value + n }}"}}
          c: {run: echo.py, needs: [b], params: {value: "{{ steps.b.value }}"}}
          d: {run: ok.sh, label: The last}
    """)
    assert "a, which has no earlier success" in project.refusal("run", path, "--from", "b")
    assert "Did you mean 'b[" in project.refusal("run", path, "--only", "b[3]")
    assert "No step lies between" in project.refusal("run", path, "--from", "c", "--to", "a")
    first = project.run(path, "--to", "b", "-p", "start", "10")
    assert sorted(first.ran) == ["a", "b[1]", "b[2]"]
    assert (first["completed_steps"], first["total_steps"]) == (3, 3)
    run = project.run(path, "--from", "b[2]")
    assert (run.ran, run.named("c")["returns"]) == (["b[2]", "c"], {"value": [11, 12]})
    assert run["notices"] == [f"b uses the values that a returned in run {first['id']}."]
    assert sorted(project.run(path, "--only", "The last", "--only", "a").ran) == ["a", "d"]


def test_stopping_a_pipeline(project):
    project.write("wait.sh", "sleep 600 & echo $! > pid-$n; wait")
    path = project.pipeline("""
        steps:
          wait: {run: wait.sh, for_each: {n: [1, 2, 3]}}
          clean: {run: ok.sh, needs: [wait], always: true}
    """)
    run_id = project.start(path, "--workers", "2")
    pids = [project.read_when_written(f"pid-{n}") for n in (1, 2)]
    stopped = project.json("runs", "stop", run_id)
    assert [step["status"] for step in stopped["steps"]] == ["stopped", "stopped", "stopped", "skipped"]
    assert (stopped["status"], stopped["completed_steps"], stopped["total_steps"]) == ("stopped", 0, 4)
    assert all(map(is_gone, pids))


def test_sweeping_a_lone_notebook(project):
    path = project.notebook(parameters("zip = ''; n = 0"), "print(repr(zip), n)")
    run = project.run(path, "--each", "zip", '007, "a, b"', "--each", "n", "[1]", "-o", "{zip}.ipynb")
    assert list(run.statuses) == ["job[007,1]", "job[a, b,1]"]
    assert printed(read_notebook(project / "007.ipynb")) == "'007' 1\n"
    assert "would both be saved" in project.refusal("run", path, "--each", "n", "1,2", "-o", "out.ipynb")
    assert "whole number" in project.refusal("run", path, "--each", "n", "1,two")


def test_a_terminal_shows_a_live_line_for_each_step(project):
    project.notebook("import time", "time.sleep(600)")
    path = project.pipeline("steps: {done: {run: ok.sh}, slow: {run: job.ipynb, needs: [done], for_each: {n: [1, 2]}}}")
    command = ["run", str(path), "--workers", "2"]
    terminal = pexpect.spawn(NBRAIL, command, env=project.env | {"TERM": "xterm"}, encoding="utf-8", timeout=60)
    terminal.expect(r"succeeded.* done")
    terminal.expect(r"1/2  slow\[1\] [^\n]* cell 2: time.sleep[^\n]*\n[^\n]*1/2  slow\[2\][^\n]*\n[^\n]*1/3  steps")
    terminal.sendintr()
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 130


def test_all_that_is_wrong_is_said_before_anything_runs(project):
    project.notebook(parameters("alpha = 1"))
    project.write("ran.sh", "touch ran")
    path = project.pipeline("""
        params: {years: [1]}
        steps:
          first: {run: ran.sh}
          load: {run: job.ipynb, returns: [rows], params: {alhpa: 1}}
          a: {run: ok.sh, needs: [load], env: {A: "{{ steps.load.rowz }}"}}
          b: {run: ok.sh, args: ["{{ steps.load.rows }}"]}
          c: {run: ok.sh, for_each: {y: "{{ params.yeers }}"}}
          d: {run: ok.sh, if: "{{ 1 }} and {{ 0 }}"}
          e: {run: ok.sh, params: {x: "{{ years }}", y: "{{ 1 | lenght }}"}}
          f: {run: job.ipynb, kernel: pyhton3}
          g: {run: gone.sh, needs: [frist]}
    """)
    lines = project.refusal("run", path).splitlines()
    expected = [
        (4, "Did you mean 'alpha'"),
        (5, "Did you mean 'rows'"),
        (6, "Add 'load' to its `needs`"),
        (7, "Did you mean 'years'"),
        (8, "one expression"),
        (9, "Did you mean 'length'"),
        (10, "Did you mean 'python3'"),
        (11, "gone.sh"),
        (11, "Did you mean 'first'"),
    ]
    for number, text in expected:
        assert any(f"flow.rail.yaml, line {number}:" in line and text in line for line in lines), (text, lines)
    assert not (project / "ran").exists()
    description = project.json("describe", path)
    assert (len(description["steps"]), len(description["problems"])) == (9, len(lines))


def test_an_empty_pipeline_and_a_long_chain(project):
    assert project.json("describe", project.pipeline("steps: {}"))["steps"] == []
    assert "no steps" in project.refusal("run", "flow.rail.yaml")
    chain = {f"s{n}": {"run": "ok.sh", "needs": [f"s{n - 1}"]} for n in range(1, 3000)}
    path = project.pipeline(json.dumps({"steps": {"s0": {"run": "ok.sh", "disabled": True}, **chain}}))
    assert set(project.run(path).statuses.values()) == {"skipped"}
