"""Saved outputs do not reach shared storage."""

import json

import pytest
from support.notebooks import read_notebook


def write_executed_notebook(project, name, source, output):
    project.notebook(source, name=name)
    document = json.loads((project / name).read_text())
    document["cells"][0]["outputs"] = [{"output_type": "stream", "name": "stdout", "text": output}]
    document["metadata"]["widgets"] = {"state": output}
    project.write(name, json.dumps(document))


@pytest.mark.parametrize("engine", ["airflow", "dask"])
def test_notebooks_are_uploaded_without_outputs_unless_declared_as_data(project, request, engine):
    write_executed_notebook(project, "job.ipynb", "%run setup.ipynb\nprint(value)", "private row")
    write_executed_notebook(project, "setup.ipynb", "value = 42", "private row")
    write_executed_notebook(project, "report.ipynb", "1", "declared data")
    flow = project.pipeline("steps: {job: {run: job.ipynb, inputs: [job.ipynb, report.ipynb]}}")
    storage = project.scratch / "storage"
    if engine == "dask":
        address = request.getfixturevalue("dask").address
        project.cli("runtimes", "add", "cluster", "--engine", "dask", "--address", address, "--storage", storage)
        assert project.run(flow, "--engine", "cluster").printed == "42\n"
    else:
        project.cli("export", engine, flow, "--storage", storage)
    blobs = b"".join(path.read_bytes() for path in storage.rglob("*") if path.is_file())
    assert [text in blobs for text in (b"private row", b"value = 42", b"declared data")] == [False, True, True]
    assert read_notebook(project / "job.ipynb")["cells"][0]["outputs"]
