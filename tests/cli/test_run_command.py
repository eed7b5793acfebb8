import json
import re
import stat
from datetime import date

import pexpect
from support.notebooks import parameters, printed, read_notebook
from support.project import NBRAIL


def test_a_pipe_gets_plain_lines(project):
    result = project.cli("run", project.notebook("1", "print('hello')"), "--log-output")
    assert re.findall(r"job: (\d/2 cell \d)", result.stderr) == ["1/2 cell 1", "2/2 cell 2"]
    assert "\nhello\n" in result.stderr
    assert re.match(r"✓ job succeeded in [\d.]+ s: 2 of 2 cells, run \w+\n  .*executed.ipynb\n", result.stdout)
    assert not re.search("[\x1b\r]", result.stdout + result.stderr)

    with project.popen("run", project.notebook("1", "1 / 0"), "--json") as unheard:
        unheard.stdout.close()
        unheard.stderr.close()
    assert unheard.returncode == 1


def test_a_terminal_gets_a_bar_with_the_cell_and_an_estimate(project):
    path = project.notebook("import time", "time.sleep(3)  # The slow one")
    project.run(path)
    terminal = pexpect.spawn(
        NBRAIL, ["run", str(path)], env=project.env | {"TERM": "xterm"}, encoding="utf-8", dimensions=(24, 120)
    )
    terminal.expect(r"━{10}.*1/2  00:0\d  about \d+ s left  cell 2: time.sleep\(3\)")
    terminal.sendintr()
    terminal.expect("stopped")
    assert terminal.wait() == 130


def test_a_failure_shows_the_cell_its_source_and_the_traceback(project):
    result = project.cli("run", project.notebook("ages = {}", "total = 0\nages['Ada']"), exit_code=1)
    assert "job.ipynb failed at cell 2\n   1 │ total = 0\n   2 │ ages['Ada']\n" in result.stderr
    assert "Traceback (most recent call last)" in result.stderr
    assert "KeyError: 'Ada'" in result.stderr
    assert "\x1b" not in result.stderr


def test_output_names_hold_parameters_and_the_date(project):
    path = project.notebook(parameters("city = 'Oslo'; year = 2020"), "print(city)")
    run = project.run(path, "-p", "city", "../up", "-o", "out/{date}/{city}-{year}.ipynb", umask=0o027)
    written = project / f"out/{date.today()}/.._up-2020.ipynb"
    assert (run["output"], printed(read_notebook(written))) == (str(written), "../up\n")
    assert [stat.S_IMODE(each.stat().st_mode) for each in (written, written.parent)] == [0o640, 0o750]


def test_the_output_is_written_after_a_failure_too(project):
    project.run(project.notebook("print('kept')", "1 / 0"), "-o", "out.ipynb", exit_code=1)
    assert printed(read_notebook(project / "out.ipynb")) == "kept\n"


def test_html_with_and_without_code(project):
    path = project.notebook("secret_name = 6 * 7", "print(f'<b>{secret_name}')")
    project.run(path, "-o", "all.html")
    project.run(path, "-o", "report.HTML", "--hide-code")
    assert "secret_name" in (project / "all.html").read_text()
    report = (project / "report.HTML").read_text()
    assert "&lt;b&gt;42" in report
    assert "secret_name" not in report


def test_in_place_writes_back_unless_the_source_was_edited(project):
    path = project.notebook("print('out')")
    project.run(path, "--in-place")
    assert printed(read_notebook(path)) == "out\n"

    path = project.notebook("print(' ', file=open('job.ipynb', 'a'), flush=True)")
    assert "edited during the run" in project.run(path, "--in-place", exit_code=1)["error"]
    assert path.read_text().endswith(" \n")


def test_bad_input_is_refused_before_anything_runs(project):
    cases = [
        (["jbo.ipynb"], "Did you mean 'job.ipynb'"),
        (["."], "is not a data job"),
        (["notes.txt"], "must end in .ipynb"),
        (["job.ipynb", "-o", "job.ipynb"], "would overwrite the source"),
        (["job.ipynb", "-o", "out.pdf"], ".ipynb or .html"),
        (["job.ipynb", "-o", "{dat}.ipynb"], "Did you mean 'date'"),
        (["job.ipynb", "-o", "notes.txt/out.ipynb"], "cannot be written"),
        (["job.ipynb", "--cwd", "nowhere"], "no folder"),
        (["job.ipynb", "--timeout", "soon"], "not a duration"),
        (["job.ipynb", "--timeout", "0"], "timeout: Input should be greater than 0"),
        (["job.ipynb", "--workers", "0"], "workers"),
    ]
    project.notebook("open('ran', 'w')")
    project.write("notes.txt", "")
    for arguments, message in cases:
        assert message in project.refusal("run", *arguments)
        assert not (project / "ran").exists()


def test_a_refusal_is_json_too(project):
    assert "does not exist" in project.json("run", "missing.ipynb", exit_code=2)["error"]["message"]


def test_a_step_runs_in_its_files_folder_unless_told_otherwise(project):
    path = project.notebook("import os; print(os.getcwd(), os.environ['PWD'])", name="sub dir/é.IPYNB")
    assert project.run(path).printed == f"{path.parent} {path.parent}\n"
    assert project.run(path, "--cwd", ".").printed == f"{project.folder} {project.folder}\n"


def test_describe_runs_nothing(project):
    path = project.notebook(
        parameters("a = 1  # First\nb = open('ran', 'w')"), "1", kernel={"name": "j", "language": "julia"}
    )
    assert project.json("describe", path)["steps"][0]["kernel"] is None
    path = project.notebook(parameters("a = 1  # First\nb = open('ran', 'w')"), "1")
    description = project.json("describe", path)
    assert (description["name"], description["params"], description["comments"]) == ("job", {"a": 1, "b": None}, [])
    assert description["steps"][0] | {"name": "job", "file": "job.ipynb", "needs": []} == description["steps"][0]
    assert re.search(r"a +integer +1 +First", project.cli("describe", path).stdout)
    assert "ready to run" in project.cli("validate", path).stdout
    assert not (project / "ran").exists()


def test_the_command_imports_nothing_heavy(project):
    project.notebook("1")
    script = "import atexit, sys\natexit.register(lambda: print(*sys.modules))\nfrom nbrail.cli.main import main\n"
    loaded = project.python(script + "sys.argv[1:] = ['run', 'job.ipynb']; main()").split()
    assert "nbrail.cli.run" in loaded
    assert not {"asyncio", "pydantic", "sqlalchemy", "jupyter_core", "typing"} & set(loaded)


def test_the_demo_runs_and_keeps_the_users_edits(project):
    assert "succeeded" in project.cli("demo", "sample", "--no-lab").stdout
    runs = {run["name"]: project.show(run["id"]) for run in project.json("runs", "list")}
    assert runs["compare"].named("report")["returns"]["best"] in ("forest", "logistic", "neighbours")
    assert "Cultivar 0: 59 wines" in project.cli("runs", "logs", runs["cellar"]["id"]).stdout
    run = runs["wine"]
    assert (json.dumps(run.notebook).count('"image/png"'), run["notices"]) == (2, [])
    project.write("sample/README.md", "mine")
    project.notebook("my_own_mistake", name="sample/wine.ipynb")
    assert "my_own_mistake" in project.cli("demo", "sample", "--no-lab", exit_code=1).stderr
    assert (project / "sample/README.md").read_text() == "mine"
