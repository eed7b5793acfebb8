import json
from pathlib import Path

import pytest
from support.notebooks import code, parameters, printed

SHOW = "import json; print(json.dumps({name: globals()[name] for name in %r}))"


def values_in_run(project, defaults, names, *arguments):
    path = project.notebook(parameters(defaults), SHOW % names)
    return json.loads(project.run(path, *arguments).printed)


def test_text_defaults_keep_text(project):
    given = {"day": "2019-01-01", "zip": "007", "version": "1.10", "odd": "'\"\n\\ {{ 7*7 }} 日本語", "low": "-1e-3"}
    arguments = [part for pair in given.items() for part in ("-p", *pair)]
    assert values_in_run(project, "day = zip = version = odd = low = ''", list(given), *arguments) == given


def test_a_derived_default_follows(project):
    assert values_in_run(project, "a = 1; b = a * 2", ["b"], "-p", "a", "5") == {"b": 10}


def test_every_way_to_give_a_parameter(project):
    (project / "values.yaml").write_bytes(
        b"\xef\xbb\xbfa: {x: [1, no]}\r\n\r\nb: file\r\nc: file\r\nday: 2020-01-02\r\n"
    )
    arguments = ["-p", "c", "3", "-r", "d", "4", "-y", "b: yaml", "-f", "values.yaml"]
    found = values_in_run(project, "a = b = c = d = day = None", ["a", "b", "c", "d", "day"], *arguments)
    assert found == {"a": {"x": [1, "no"]}, "b": "yaml", "c": 3, "d": "4", "day": "2020-01-02"}


def test_the_injected_cell_is_papermills(project):
    run = project.run(project.notebook(parameters("a = 1"), "print(a)"), "-p", "a", "2")
    injected = run.notebook["cells"][1]
    assert (injected["source"], injected["metadata"]["tags"]) == ("# Parameters\na = 2\n", ["injected-parameters"])
    assert run.notebook["metadata"]["papermill"]["parameters"] == run["params"] == {"a": 2}

    again = project.run(run.step["notebook"], "-p", "a", "3")
    assert (again.printed, len(again.notebook["cells"])) == ("3\n", 3)
    with_defaults = project.run(run.step["notebook"])
    assert with_defaults.printed == "1\n"
    assert "parameters of an earlier run" in with_defaults["notices"][0]


def test_without_a_parameters_cell_they_go_on_top(project):
    run = project.run(project.notebook("'scratch'", code("print(repr(a))", "job")), "-p", "a", "2")
    assert (run.printed, run["total_cells"]) == ("2\n", 1)
    assert "no cell tagged 'parameters'" in run["notices"][0]


def test_bad_parameters_are_all_named_and_nothing_runs(project):
    path = project.notebook(parameters("alpha = 1; count = 2"), "open('ran', 'w')")
    message = project.refusal("run", path, "-p", "alhpa", "1", "-p", "count", "many")
    assert "Did you mean 'alpha'" in message
    assert "'count' takes a whole number" in message
    assert "line 1" in project.refusal("run", path, "-y", "a: b: c")
    assert "must map names" in project.refusal("run", path, "-y", "[1]")
    assert "missing.yaml" in project.refusal("run", path, "-f", "missing.yaml")
    assert project.json("runs", "list") == []
    assert not (project / "ran").exists()


def test_parameters_cells_each_get_their_overrides(project):
    cells = [parameters("a = 1"), parameters("a = 2\nb = 3\nc = a + b"), parameters("# Empty"), "print(a, b, c)"]
    assert project.run(project.notebook(*cells), "-p", "a", "10", "-p", "b", "20").printed == "10 20 30\n"
    assert project.run(project.notebook(parameters("# Empty"), "print(repr(a))"), "-p", "a", "3").printed == "3\n"


def test_pipeline_values_arrive_with_each_steps_types(project):
    defaults = "from datetime import date\nday = date.today()\nzip = 'a'\nverbose = True\nweights = limit = None"
    project.notebook(parameters(defaults), "print(repr([day, zip, verbose, weights, limit]))")
    project.write("source.sh", """echo '{"day": "2024-02-01"}' > $NBRAIL_RETURNS; echo $zip $version > seen""")
    path = project.pipeline(
        """
        params: {zip: 007, version: 1.10, verbose: no, weights: {0: 1.0}, limit: 1.0}
        steps:
          source: {run: source.sh, returns: [day]}
          job: {run: job.ipynb, needs: source, params: {day: "{{ steps.source.day }}", weights: "{{ params.weights }}"}}
          guarded: {run: source.sh, needs: job, if: "{{ params.verbose }}"}
        """
    )
    run = project.run(path, "-y", "{weights: {0: 2, 1: 5}, limit: .nan}", exit_code=1)
    executed_text = Path(run.named("job")["notebook"]).read_text()
    executed = json.loads(executed_text, parse_constant=pytest.fail)
    assert printed(executed) == "[datetime.date(2024, 2, 1), '007', False, {0: 2.0, 1: 5.0}, nan]\n"
    assert (project / "seen").read_text() == "007 1.10\n"
    assert "the text 'no', which would count as true" in run.named("guarded")["error"]["message"]

    project.pipeline("steps: {job: {run: job.ipynb, params: {day: tomorrow}}}")
    assert "Parameter 'day' takes a date, such as 2027-01-31, not 'tomorrow'" in project.refusal("run", path)


def test_names_that_only_unselected_cells_define_are_pointed_out(project):
    path = project.notebook(
        "import pandas as pd\nframe = rate = local = unused = 1",
        code("rate = 2\ndef f(local): return pd, rate, local", "job"),
        code("%time 1\nframe = frame + 1", "job"),
    )
    assert project.json("validate", path)["notices"] == [
        "Cell 2 uses 'pd', which only cell 1 defines, and that cell will not run.",
        "Cell 3 uses 'frame', which only cell 1 defines, and that cell will not run.",
    ]


def test_packages_that_the_kernel_lacks_are_named(project):
    lines = ["\ufeffPandas>=1", "", "# Comment", "-r more.txt", "numpy<1", "pywin32; os_name == 'nt'", "-e ."]
    project.write("requirements.txt", "\r\n".join(lines))
    project.write("more.txt", "scikit_learn\nnot-installed-anywhere\n-r requirements.txt")
    [notice] = project.run(project.notebook("1"))["notices"]
    assert notice.startswith(
        "The kernel 'python3' lacks these from requirements.txt: not-installed-anywhere, numpy<1 (it"
    )
    assert "pywin32" not in notice
    (project / "more.txt").write_text("numpy", "utf-16")
    assert "more.txt is not saved as UTF-8" in project.json("validate", "job.ipynb")["notices"][0]
