import contextlib
import json
import shutil
import sqlite3
from datetime import date
from pathlib import Path

import pytest
from nbrail.errors import BadInput
from nbrail.formats.output_names import expand_placeholders, reject_output_url
from nbrail.model.run import RunSummary
from support.notebooks import markdown, parameters, printed, read_notebook

VALUES = {"n": 42, "rate": 0.5, "city": "a/b", "date": "2027-01-31", "day": date(2027, 2, 1)}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{n:03d}-{rate:.2f}-{rate:.0%}", "042-0.50-50%"),
        ("{date:%Y/%m}/{day:%d}-{day}", "2027/01/01-2027-02-01"),
        ("{city}{city:_>4}{{n}}", "a_b_a_b{n}"),
    ],
)
def test_output_name_applies_formats(template, expected):
    assert expand_placeholders(template, VALUES) == expected


@pytest.mark.parametrize("template", ["{city:03d}", "{n:999999999d}", "{city:%Y}", "{missing:d}"])
def test_output_name_rejects_invalid_placeholder(template):
    with pytest.raises(BadInput, match=template[1:].partition(":")[0]):
        expand_placeholders(template, VALUES)


@pytest.mark.parametrize("name", ["s3://b/a.html", "s3:/b/a.html", "file:///a.html", "simplecache::gs://b/a.html"])
def test_output_url_is_rejected(name):
    with pytest.raises(BadInput, match="only local paths"):
        reject_output_url(name)


def test_outputs_of_a_released_run_default_to_its_output():
    stored = {"id": "a", "name": "a", "target": "/a.ipynb", "created_at": "2027-01-01T00:00:00Z", "output": "/a.html"}
    assert RunSummary.model_validate(stored).outputs == ["/a.html"]


def test_repeated_output_option_writes_each_copy(project):
    path = project.notebook(parameters("n = 1"), "print(n)")
    run = project.run(path, "-p", "n", "7", "-o", "09:00/a-{n:02d}.ipynb", "-o", "b.ipynb")
    assert run["outputs"] == [str(project / "09:00/a-07.ipynb"), str(project / "b.ipynb")]
    assert run["output"] == run["outputs"][0]
    assert [printed(read_notebook(output)) for output in run["outputs"]] == ["7\n", "7\n"]
    for command in (["run"], ["schedule", "add", "--cron", "0 6 * * *", "-o", "c.html"], ["export", "airflow"]):
        assert "is a URL (s3:/" in project.refusal(*command, path, "-o", "s3://bucket/a.ipynb")
    assert not (project / "s3:").exists()


def test_reused_step_has_current_markdown_and_outlives_the_reused_run(project):
    first = project.run(project.notebook(markdown("Fell"), "print(1)"))
    path = project.notebook(markdown("Title"), markdown("Rose"), "print(1)")
    second = project.run(path, "--changed", "--in-place")
    assert second.step["cached_from"] == first["id"]
    assert [cell["source"] for cell in second.notebook["cells"]] == ["Title", "Rose", "print(1)"]
    assert [(time["cell"], time["id"]) for time in second.step["cell_times"]] == [(3, "c3")]
    assert (first.notebook["cells"][0]["source"], printed(read_notebook(path))) == ("Fell", "1\n")

    # nbrail 0.1 stored the reused run's paths.
    released = project.run(path, "--changed")
    shutil.rmtree(Path(released.step["log"]).parents[1])
    record = json.dumps(released.step | {key: first.step[key] for key in ("notebook", "log")}, separators=(",", ":"))
    with contextlib.closing(sqlite3.connect(project.home / "store.sqlite")) as database, database:
        database.execute("UPDATE nbrail_steps SET record = ? WHERE run_id = ?", (record, released["id"]))

    project.cli("runs", "delete", first["id"])
    for run in (project.show(second["id"]), project.show(released["id"])):
        assert (run.printed, run.log.splitlines()[-1]) == ("1\n", "1")
