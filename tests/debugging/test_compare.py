import json

from support.notebooks import markdown, parameters, read_notebook


def without_ids(path):
    document = read_notebook(path)
    for cell in document["cells"]:
        del cell["id"]
    path.write_text(json.dumps(document))


def test_two_runs_side_by_side(project):
    packages = project.scratch / "packages"
    (packages / "model_zoo-1.0.dist-info").mkdir(parents=True)
    project.env["PYTHONPATH"] = str(packages)
    project.write("script.py", "print(1)")
    path = project.pipeline(
        "params: {n: 1}\nsteps: {job: {run: job.ipynb, returns: [score]}, script: {run: script.py}}"
    )
    same = ["import matplotlib.pyplot as plt", "plt.plot([0, n]);"]
    project.notebook(parameters("n = 0"), *same, "score = n * 2\nunchanged = 'a long line that stays'\nscore", "'gone'")
    without_ids(project / "job.ipynb")
    first = project.run(path)

    (packages / "model_zoo-1.0.dist-info").rename(packages / "model_zoo-2.0.dist-info")
    project.write("script.py", "print(2)\n1 / 0")
    cells = [parameters("n = 0"), *same, "score = n * 3\nunchanged = 'a long line that stays'\nscore"]
    project.notebook(markdown("Words"), "new = True", *cells)
    without_ids(project / "job.ipynb")
    second = project.run(path, "-p", "n", "2", exit_code=1)

    found = project.json("runs", "diff", first["id"], second["id"])
    assert found == project.json("runs", "diff", second["id"])
    assert found["params"] == [{"name": "n", "first": "1", "second": "2"}]
    assert found["packages"] == [{"name": "model-zoo", "first": '"1.0"', "second": '"2.0"'}]
    job, script = found["steps"]
    assert job["returns"] == [{"name": "score", "first": "2", "second": "6"}]
    assert [(cell["first"], cell["second"]) for cell in job["cells"]] == [
        (None, 2),
        (1, 3),
        (2, 4),
        (3, 5),
        (4, 6),
        (5, 7),
        (6, None),
    ]
    plot, score = job["cells"][4:6]
    assert plot["code_diff"] == []
    assert plot["first_outputs"][0]["data"]["image/png"] != plot["second_outputs"][0]["data"]["image/png"]
    assert plot["first_seconds"] > 0 < plot["second_seconds"]
    assert score["code_diff"][1:3] == ["-score = n * 2", "+score = n * 3"]
    assert (script["first_status"], script["second_status"], script["code_diff"][1]) == (
        "succeeded",
        "failed",
        "-print(1)",
    )

    text = project.cli("runs", "diff", first["id"], second["id"]).stdout
    for part in (
        'model-zoo  "1.0" → "2.0"',
        "score  2 → 6",
        "+score = n * 3",
        "-2\n    +6",
        "succeeded → failed",
        "A picture",
    ):
        assert part in text
    assert "had not succeeded before" in project.refusal("runs", "diff", first["id"])
