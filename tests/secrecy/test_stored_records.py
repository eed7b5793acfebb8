import json

import nbformat
from nbrail.runtime.jobs.state import JobState
from support.notebooks import code, markdown, parameters, read_notebook
from support.project import Record

SECRET = "MADEUP-stored-4711"


def find_files_containing(directory, text):
    files = (path for path in directory.rglob("*") if path.is_file() and path.name != "secrets.json")
    return [path.name for path in files if text.encode() in path.read_bytes()]


def test_records_are_masked_and_later_runs_get_real_values(project):
    JobState(project.home, project.folder).set_secrets({"token": SECRET})
    project.write("write.py", "import os\nopen(os.environ['name'] + '.txt', 'w').write(os.environ['token'])")
    project.write("check.py", "import os\nopen('checked', 'w').write(os.environ['token'])\nopen('go')")
    path = project.pipeline("""
        params: {token: x, table: {a: 1}}
        steps:
          write: {run: write.py, for_each: {name: ["{{ params.token }}"]}}
          check: {run: check.py, needs: [write]}
          lookup: {run: check.py, env: {T: "{{ params.table[secrets.token] }}"}}
    """)
    run = project.run(path, "-p", "token", SECRET, exit_code=1)
    assert "MADEUP" not in json.dumps(run)
    assert (run["params"], run.named("write[#1]")["writes"]) == ({"token": "****"}, ["****.txt"])

    JobState(project.home, project.folder).set_secrets({"token": SECRET, "other": "rotated"})
    (project / "checked").unlink()
    project.write("go", "")
    resumed = Record(project.json("runs", "resume", run["id"], exit_code=1))
    assert resumed.statuses == {"write[#1]": "cached", "check": "succeeded", "lookup": "failed"}
    assert (project / "checked").read_text() == SECRET

    (project / f"{SECRET}.txt").unlink()
    assert project.run(path, "-p", "token", SECRET, "--changed", "--only", "write").ran == ["write[#1]"]
    assert "'token' contains a secret" in project.refusal("export", "airflow", path, "-p", "token", SECRET)
    notebook_run = project.run(project.notebook("open(job_input.get_secret('token') + '.json', 'w').close()"))
    assert notebook_run.step["cell_files"][0]["writes"] == ["****.json"]
    assert find_files_containing(project.home, "MADEUP") == []


def test_schedule_masks_its_variables_and_dotenv(project):
    project.write(".env", "API_TOKEN=MADEUP-dotenv\nDEBUG=true\nPORT=8080")
    project.write("config.ini", "[vdk]\npostgres_dsn = postgresql://me:MADEUP-config@db/x")
    project.notebook(
        "import os\nvalues = [os.environ[name] for name in ('API_TOKEN', 'DB_PASSWORD', 'DEBUG', 'PORT')]",
        "print(*values, open('config.ini').read().split()[-1]); open('seen', 'w').write(values[1])",
    )
    project.cli("schedule", "add", "job.ipynb", "--cron", "@yearly", "-e", "DB_PASSWORD", "MADEUP-literal")
    assert project.json("schedule", "edit", "job", "--keep-runs", "3")["env"] == {"DB_PASSWORD": "****"}
    assert Record(project.json("schedule", "run", "job")).printed == "**** **** true 8080 postgresql://me:****@db/x\n"
    assert (project / "seen").read_text() == "MADEUP-literal"
    assert find_files_containing(project.home, "MADEUP") == []


def test_in_place_changes_only_outputs_of_executed_cells(project):
    JobState(project.home, project.folder).set_secrets({"user": "sales", "language": "python", "token": SECRET})
    saved = {"execution_count": 9, "outputs": [{"output_type": "stream", "name": "stdout", "text": "sales 0.93"}]}
    cells = [
        markdown("# The sales report"),
        parameters("token = ''"),
        code("sales = [1, 2]\nprint(sum(sales), token)", "job") | saved,
        code("print('not tagged')") | saved,
        code("1 / 0", "job") | saved,
        code("print('after the failure')", "job") | saved,
    ]
    path = project.notebook(*cells)
    run = project.run(path, "--in-place", "-p", "token", SECRET, exit_code=1)
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert [cell.source for cell in notebook.cells] == [cell["source"] for cell in cells]
    outputs = [output.get("text") or output.ename for cell in notebook.cells[2:] for output in cell.outputs]
    assert outputs == ["3 ****\n", "sales 0.93", "ZeroDivisionError", "sales 0.93"]
    assert (notebook.cells[3].execution_count, notebook.metadata.kernelspec.name) == (9, "python3")

    project.cli("runs", "debug", run["id"])
    (reproduction,) = project.folder.glob("job-run-*.ipynb")
    assert cells[2]["source"] in [cell["source"] for cell in read_notebook(reproduction)["cells"]]

    for value in ("first", "second"):
        project.run(path, "--in-place", "-p", "token", value, exit_code=1)
        injected_cell, printing_cell = nbformat.read(path, 4).cells[2:4]
        assert (value in injected_cell.source, printing_cell.outputs[0].text) == (True, f"3 {value}\n")
