import json
import shutil

import pytest
from fixtures.pipeline_files import chain
from support.jupyter import Server, jupyter_server
from support.notebooks import parameters
from support.project import Project


@pytest.fixture(scope="module")
def _site(tmp_path_factory):
    """One server for all, since these routes change nothing."""
    project = Project(tmp_path_factory.mktemp("documents").resolve())
    project.write("flows/load.py", "import os\nos.environ['ROWS']\n")
    project.notebook(parameters("city = 'Oslo'  # Where"), "import os; os.getenv('TITLE')", name="flows/report.ipynb")
    project.write("flows/all.rail.yaml", "params: {n: 1}\nsteps: {a: load.py, b: report.ipynb, c: ../../private.py}")
    project.write(".hidden/inner.rail.yaml", "confidential: 1")
    (project.scratch / "private.py").write_text("os.environ['CONFIDENTIAL']")
    (project.scratch / "private.rail.yaml").write_text("confidential: 1")
    (project / "link.rail.yaml").symlink_to(project.scratch / "private.rail.yaml")
    with jupyter_server(project) as server:
        yield project, server


@pytest.fixture
def site(_site):
    """Each test starts without a home, and these routes must not make one."""
    project, _ = _site
    yield _site
    made_home = project.home.exists()
    if made_home:
        project.stop_service()
        shutil.rmtree(project.home)
    assert not made_home


def read(server, text, path="flows/new.rail.yaml"):
    return server.api("POST", "pipelines/read", {"path": path, "text": text})


def test_unsaved_text_is_read_with_all_its_problems(site):
    reading = read(site[1], "steps:\n  a: load.py\n  b: {run: lode.py, needs: [c]}\n")
    assert [step["name"] for step in reading["document"]["steps"]] == ["a", "b"]
    assert [(each["file"], each["line"], each["step"]) for each in reading["problems"]] == [
        ("flows/new.rail.yaml", 3, "b")
    ] * 2
    assert read(site[1], "steps: [")["document"] is None


@pytest.mark.parametrize("path", ["flows/new.rail.yaml", "flows/new.pipeline"])
def test_a_pipeline_is_built_from_nothing_and_no_file_is_touched(site, path):
    project, server = site
    reading = read(server, "", path)
    assert (reading["document"]["steps"], reading["problems"]) == ([], [])
    steps = [
        {"id": "1", "name": "load", "run": "load.py"},
        {"id": "2", "name": "report", "run": "report.ipynb", "needs": ["1"]},
    ]
    written = server.api(
        "POST", "pipelines/write", {"path": path, "text": "", "document": {**reading["document"], "steps": steps}}
    )
    first, second = written["document"]["steps"]
    assert (second["needs"], written["problems"]) == ([first["id"]], [])
    assert first["id"] == ("1" if path.endswith(".pipeline") else "load")
    assert read(server, written["text"], path) == written
    assert not (project / path).exists()


@pytest.mark.parametrize(
    ("path", "text"), [("p.rail.yaml", "params: {a: .inf}\nsteps: {a: {params: {b: .nan}}}"), ("p.pipeline", chain())]
)
def test_a_document_that_comes_back_unchanged_gives_the_same_text(site, path, text):
    document = read(site[1], text, path)["document"]
    json.dumps(document, allow_nan=False)
    assert site[1].api("POST", "pipelines/write", {"path": path, "text": text, "document": document})["text"] == text


def test_inspect_tells_parameters_and_variables(site):
    facts = site[1].api("GET", "pipelines/inspect", path="flows/report.ipynb")
    assert [(each["name"], each["default"], each["help"]) for each in facts["parameters"]] == [
        ("city", "Oslo", "Where")
    ]
    assert facts["env_names"] == ["TITLE"]
    assert site[1].api("GET", "pipelines/inspect", path="flows/load.py") == {"parameters": [], "env_names": ["ROWS"]}
    assert site[1].api("GET", "pipelines/inspect", path="flows/all.rail.yaml")["env_names"] == ["ROWS", "TITLE"]
    assert "load.py" in site[1].api("GET", "pipelines/inspect", status=404, path="flows/lode.py")["message"]


def test_nothing_outside_the_root_or_hidden_is_read(site):
    project, server = site
    outside = str(project.scratch / "private.rail.yaml")
    for run in (
        "../../private.rail.yaml",
        outside,
        "../link.rail.yaml",
        "../.hidden/inner.rail.yaml",
        "../../privat.py",
    ):
        [problem] = read(server, f"steps: {{a: {run}}}")["problems"]
        assert "is outside" in problem["message"] or "is hidden" in problem["message"]
    for path in ("../private.rail.yaml", "link.rail.yaml", ".hidden/inner.rail.yaml"):
        server.api("GET", "pipelines/inspect", status=400, path=path)
        server.api("POST", "pipelines/read", {"path": path, "text": ""}, 400)


@pytest.mark.parametrize(
    ("route", "body", "message"),
    [
        ("read", [], "JSON object"),
        ("read", {"path": "p.rail.yaml"}, "path, text"),
        ("read", {"path": 1, "text": ""}, "path:"),
        ("read", {"path": "p.rail.yaml", "text": None}, "text:"),
        ("read", {"path": "p.rail.yaml", "text": "\ud800"}, "Unicode"),
        ("read", {"path": "p.txt", "text": ""}, "p.txt is not a pipeline"),
        ("write", {"path": "p.rail.yaml", "text": "", "document": {"steps": [{"id": "a"}]}}, "document.steps.0.name"),
        ("write", {"path": "p.rail.yaml", "text": "a: [", "document": {}}, "p.rail.yaml, line 1"),
    ],
)
def test_bad_bodies_are_refused(site, route, body, message):
    assert message in site[1].api("POST", f"pipelines/{route}", body, 400)["message"]


@pytest.mark.parametrize(("method", "route"), [("POST", "read"), ("POST", "write"), ("GET", "inspect")])
def test_a_token_is_needed(site, method, route):
    without_cookies = Server(site[1].url)
    assert without_cookies.request(method, f"nbrail/api/pipelines/{route}", token=None).status_code == 403


def edit_as_text(server, path, text, edit):
    """Apply `edit` to the document as the canvas does, and return the resulting reading."""
    document = server.api("POST", "pipelines/read?values=text", {"path": path, "text": text})["document"]
    edit(document)
    return server.api("POST", "pipelines/write?values=text", {"path": path, "text": text, "document": document})


def test_text_values_are_parsed_with_their_types(site):
    unchanged = "id: 9007199254740993, code: 007, weights: {0: 1.0}"
    text = f"params: {{version: '1.1', rate: 1.5, count: 2, flag: x, {unchanged}}}\nsteps:\n  a: report.ipynb\n"
    typed = {"a": "False", "b": "None", "c": ".5", "d": "['x', None]", "e": "2.0", "f": "'10001'", "g": "{1: x}"}

    def edit(document):
        for parameter, default in zip(document["parameters"], ["1.20", "2", "2.0", "False"], strict=False):
            parameter["default"] = default
        document["steps"][0]["params"] = {"city": "1.20", **typed}

    reading = edit_as_text(site[1], "flows/new.rail.yaml", text, edit)
    assert f"{{version: '1.20', rate: 2.0, count: 2.0, flag: false, {unchanged}}}" in reading["text"]
    expected = """{city: "1.20", a: false, b: null, c: .5, d: [x, null], e: 2.0, f: "10001", g: {1: x}}"""
    assert expected in reading["text"]

    def paste_step(document):
        document["steps"].append({**document["steps"][0], "id": "b", "name": "b"})

    assert edit_as_text(site[1], "flows/new.rail.yaml", reading["text"], paste_step)["text"].count(expected) == 2

    def add_step(document):
        document["steps"] = [{**reading["document"]["steps"][0], "id": "a"}]
        document["parameters"] = reading["document"]["parameters"]

    elyra_document = edit_as_text(site[1], "flows/new.pipeline", "", add_step)["document"]
    assert elyra_document["steps"][0]["params"] == reading["document"]["steps"][0]["params"]
    assert [parameter["default"] for parameter in elyra_document["parameters"]][:3] == ['"1.20"', "2.0", "2.0"]
