"""Pipelines in Dataiku, and how any export treats what it finds in the project."""

import json
import socket
import subprocess

import pytest
from dataiku_stand_in import API_KEY
from dataikuapi import CodeRecipeCreator
from nbrail.exports.dataiku.flow import legal_names
from support.jupyter import jupyter_server
from support.notebooks import parameters

LIBRARY = "python/nbrail_sums"
TWO_STEPS = """
name: sums
steps:
  load: {run: load.py, inputs: [raw.txt], outputs: [numbers.txt]}
  add: {run: add.py, needs: [load]}
"""


@pytest.fixture
def sums(project):
    project.write("raw.txt", "1 2 3")
    project.write("load.py", "open('numbers.txt', 'w').write(open('raw.txt').read())")
    project.write("add.py", "print(sum(map(int, open('numbers.txt').read().split())))")
    return project.pipeline(TWO_STEPS)


def add_recipe(flow, name, source):
    flow.api.new_managed_dataset(name).with_store_into("lake").create()
    CodeRecipeCreator(name, "python", flow.api).with_input(source).with_output(name).with_script("").create()


def test_files_and_values_pass_from_recipe_to_recipe(project, dss, flow):
    """Data that a step only names is a raw input too, and stays out of the library."""
    awkward = "it's ${city}\"\n"
    project.write("data/raw.txt", "1 2 3")
    project.write("helper.py", "def read(path):\n    return [int(word) for word in open(path).read().split()]")
    project.notebook(
        parameters("note = ''"),
        "import helper, json\nnumbers = helper.read('data/raw.txt')\njson.dump(numbers, open('out/n.json', 'w'))",
        "factors = numbers[1:]",
        name="load.ipynb",
    )
    (project / "out").mkdir()
    project.write("scale.sh", 'echo "{\\"total\\": $((6 * FACTOR))}" > "$NBRAIL_RETURNS"')
    project.write("tell.sh", 'echo "told $(cat out/n.json) $TOTALS $NOTE"')
    pipeline = project.pipeline("""
        name: sums
        params: {note: ''}
        steps:
          load: {run: load.ipynb, outputs: [out/n.json], returns: [factors, note]}
          scale: {run: scale.sh, needs: [load], for_each: {f: '{{ steps.load.factors }}'}, env: {FACTOR: '{{ f }}'}}
          tell:
            run: tell.sh
            needs: [scale]
            env: {TOTALS: '{{ steps.scale.total }}', NOTE: '{{ steps.load.note }}'}
    """)
    flow.export(pipeline, "-p", "note", awkward)
    assert "fill them in DSS: sums_inputs" in flow.notices
    assert "sums_inputs is empty" in flow.build("load", state="FAILED")
    assert flow.export(pipeline, "--stage", "data") == {("folder", "sums_inputs"): "upload"}
    assert f"told [1, 2, 3] [12, 18] {awkward}" in flow.build("tell")
    assert flow.files("load").keys() >= {"load/executed.ipynb", "load/files/out/n.json"}

    (dss.projects["FLIGHTS"].library / LIBRARY / "source/tell.sh").write_text("echo edited; exit 3")
    assert "The step failed" in flow.build("tell", alone=True, state="FAILED")
    assert b"edited" in flow.files("tell")["tell/step.log"]


def test_export_rejects_always(project, flow, sums):
    project.pipeline(TWO_STEPS.replace("needs: [load]", "needs: [load], always: true"))
    assert "cannot honour `always` on add" in flow.refusal("export", "dataiku", sums)


def test_library_gets_notebook_without_outputs(project, dss, flow):
    project.notebook("1 + 1")
    document = json.loads((project / "job.ipynb").read_text())
    document["cells"][0]["outputs"] = [{"output_type": "stream", "name": "stdout", "text": "private row"}]
    project.write("job.ipynb", json.dumps(document))
    flow.export("job.ipynb")
    (uploaded,) = dss.projects["FLIGHTS"].library.rglob("job.ipynb")
    assert json.loads(uploaded.read_text())["cells"][0]["outputs"] == []
    assert flow.call("dataiku", "pull", "job.ipynb") == {}

    uploaded.write_text(uploaded.read_text().replace("1 + 1", "2 + 2"))
    assert flow.call("dataiku", "pull", "job.ipynb") == {("file", "job.ipynb"): "pull"}


def test_stages_failures_and_changes(project, dss, flow, sums):
    state = dss.projects["FLIGHTS"]
    planned = flow.export(sums, "--dry-run", "--upload")
    assert "--stage datasets first" in flow.refusal("export", "dataiku", sums, "--stage", "recipes")
    assert dss.writes == []
    made = flow.export(sums, "--stage", "library", "--stage", "datasets")
    dss.failing = "recipes/add"
    told = project.cli("export", "dataiku", sums, "--project", "FLIGHTS", exit_code=1)
    assert "The disk is full" in told.stderr
    assert "create   recipe   load" in told.stdout
    dss.failing = None
    state.recipes.pop("add")  # It could be neither tagged nor taken back.
    assert made | {("recipe", "load"): "create"} | flow.export(sums, "--upload") == planned

    # A renamed step gets a new recipe. Its old folder has data, and stays.
    project.pipeline(TWO_STEPS.replace("  add:", "  total:"))
    assert flow.export(sums, "--recipe-type", "pyspark") == {
        ("file", f"{LIBRARY}/source/flow.rail.yaml"): "update",
        ("recipe", "add"): "delete",
        ("recipe", "load"): "create",
        ("recipe", "total"): "create",
        ("folder", "add"): "keep",
        ("folder", "total"): "create",
        ("zone", "sums"): "update",
    }
    assert {each["recipe"]["type"] for each in state.recipes.values()} == {"pyspark"}

    state.recipes["load"]["payload"] += "# mine"
    (state.library / LIBRARY / "source/add.py").write_text("theirs")
    project.write("add.py", "ours")
    dss.writes.clear()
    told = flow.refusal("export", "dataiku", sums, "--folder-connection", "lake")
    assert all(part in told for part in ("add.py has changed both", "load was edited in DSS", "and lose its data"))
    assert "add.py has changed both" in flow.refusal("dataiku", "pull", sums)
    assert dss.writes == []
    flow.call("dataiku", "pull", project / "copy")
    assert [(project / path).read_text() for path in ("copy/add.py", "add.py")] == ["theirs", "ours"]
    flow.export(sums, "--folder-connection", "lake", "--force")
    assert {each["name"] for each in state.folders.values() if each["params"]["connection"] != "lake"} == {"add"}
    assert (state.library / LIBRARY / "source/add.py").read_text() == "ours"


def test_only_what_nbrail_made_is_cleared_and_deleted(project, dss, flow, sums):
    state = dss.projects["FLIGHTS"]
    theirs = flow.api.create_managed_folder("load")
    theirs.put_file("precious", b"1")
    assert "folder load that this export did not make" in flow.refusal("export", "dataiku", sums)
    flow.export(sums, "--prefix", "a_", "--upload")
    # A copy has the tag of its original.
    state.folders[flow.api.create_managed_folder("a_load_copy").id]["tags"] = ["nbrail:a_sums"]
    add_recipe(flow, "mine", flow.folder("a_load").id)
    flow.folder("a_add").put_file("result", b"6")

    listed = project.json("dataiku", "list", "--project", "FLIGHTS", "--kind", "folder", "--kind", "recipe")
    assert [each["name"] for each in listed] == ["a_add", "a_load", "a_add", "a_load", "a_sums_inputs"]
    assert "Did you mean 'a_sums_inputs'?" in flow.refusal("dataiku", "clear", "--exclude", "a_sum_inputs")
    flow.call("dataiku", "clear", "--exclude", "*_inputs")
    assert [list(flow.files(name)) for name in ("a_add", "a_sums_inputs", "load")] == [[], ["raw.txt"], ["precious"]]

    (state.library / "python/nbrail_a_sums/source/add.py").write_text("edited")
    kept = {item for item, action in flow.call("dataiku", "delete").items() if action == "keep"}
    assert kept == {("folder", "a_load"), ("zone", "a_sums"), ("file", "python/nbrail_a_sums/source/add.py")}
    assert list(state.recipes) == ["mine"]
    flow.api.get_recipe("mine").delete()
    flow.call("dataiku", "delete", "--force")
    assert [each["name"] for each in state.folders.values()] == ["load", "a_load_copy"]
    assert (list(state.datasets), list(state.zones)) == (["mine"], ["default"])
    assert [path.name for path in state.library.rglob("*")] == ["python"]


def test_a_repository_as_the_source(project, dss, flow, sums):
    def git(*arguments):
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.invalid"
        subprocess.run(["git", *identity, *arguments], cwd=project.folder, env=project.env, check=True)

    for command in ("init -q", "add .", "commit -qm first", "tag v1"):
        git(*command.split())
    (project / "add.py").unlink()
    (project / "add.py").symlink_to(project / "load.py")
    git("commit", "-qam", "second")
    options = sums.name, "--git", project.folder.as_uri()
    assert "outside" in flow.refusal("export", "dataiku", *options)
    assert "Cannot fetch" in flow.refusal("export", "dataiku", *options, "--ref", "v9")
    flow.export(*options, "--ref", "v1", "--upload")
    assert "sum(" in (dss.projects["FLIGHTS"].library / LIBRARY / "source/add.py").read_text()


def test_the_address_and_the_key(project, dss, flow, sums):
    def told(*arguments, exit_code):
        return project.cli("dataiku", "list", "--project", *arguments, exit_code=exit_code).stderr

    assert "Did you mean 'FLIGHTS'?" in told("flights", exit_code=2)
    project.env["DKU_API_KEY"] = "stale"
    assert "Unknown API key" in told("FLIGHTS", exit_code=1)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        instances = {"design": dss.url + "/", "down": f"http://127.0.0.1:{unheard.getsockname()[1]}"}
        config = {"dss_instances": {name: {"url": url, "api_key": API_KEY} for name, url in instances.items()}}
        project.write(project.scratch / ".dataiku/config.json", "\ufeff" + json.dumps(config))
        assert "Connection refused" in told("FLIGHTS", "--instance", "down", exit_code=1)
    assert told("FLIGHTS", "--instance", "design", exit_code=0) == ""


def test_the_server_keeps_an_export_within_its_root(project, dss, flow, sums):
    project.write("conf/local/parameters.yml", "password: x")
    project.pipeline(TWO_STEPS.replace("[raw.txt]", "[conf]"), name="leaky.rail.yaml")
    with jupyter_server(project) as server:
        for fields, told in (
            ({"target": "../elsewhere"}, "outside the Jupyter server's root"),
            ({"git": str(project.scratch)}, "transport 'file' not allowed"),
            ({"url": dss.url}, "url"),
            ({"target": "leaky.rail.yaml"}, "never uploaded"),
        ):
            request = {"target": sums.name, "project": "FLIGHTS", **fields}
            assert told in server.api("POST", "dataiku", request, 400)["message"]
    assert dss.writes == []


def test_the_server_lists_pulls_clears_and_deletes(project, dss, flow, sums):
    flow.export(sums, "--upload")
    (dss.projects["FLIGHTS"].library / LIBRARY / "source/add.py").write_text("edited")
    with jupyter_server(project) as server:

        def changed(route, **fields):
            report = server.api("POST", f"dataiku/{route}", {"project": "FLIGHTS", **fields})
            return [each["name"] for each in report["changes"] if each["action"] == route]

        made = server.api("GET", "dataiku/objects", project="FLIGHTS")
        assert made[0] == {"export": "sums", "kind": "recipe", "name": "add"}
        assert "project" in server.api("GET", "dataiku/objects", status=400)["message"]
        assert "outside" in server.api("POST", "dataiku/pull", {"project": "FLIGHTS", "target": ".."}, 400)["message"]
        assert (changed("pull", target=sums.name), (project / "add.py").read_text()) == (["add.py"], "edited")
        assert changed("clear", exclude=["add", "load"], dry_run=True) == ["sums_inputs"]
        assert list(flow.files("sums_inputs")) == ["raw.txt"]
        assert changed("delete", kinds=["recipe"]) == ["add", "load"]

        # As if it had been exported from the folder above the server's root.
        ledger = dss.projects["FLIGHTS"].library / "nbrail/sums.json"
        ledger.write_text(json.dumps(json.loads(ledger.read_text()) | {"target": f"{project.folder.name}/{sums.name}"}))
        (project.folder.parent / "add.py").write_text("theirs")
        request = {"project": "FLIGHTS", "target": sums.name, "force": True}
        assert "begins outside" in server.api("POST", "dataiku/pull", request, 400)["message"]
    assert list(dss.projects["FLIGHTS"].recipes) == []


def test_names_that_dss_would_confuse_stay_apart():
    names = legal_names(["a.b", "a_b", "A_B", "météo", "東京", "大阪"], "x_")
    assert (names["a_b"], names["météo"]) == ("x_a_b", "x_meteo")
    assert len({name.lower() for name in names.values()}) == 6
    assert all(name.isidentifier() and name.isascii() for name in names.values())


def test_data_job_keeps_properties_and_database_between_builds(project, flow):
    project.write("job/config.ini", "[job]")
    project.write("job/10.sql", "CREATE TABLE IF NOT EXISTS builds (n); INSERT INTO builds VALUES (1)")
    project.write(
        "job/20.py",
        "def run(job_input):\n"
        "    job_input.set_all_properties({'count': job_input.get_property('count', 0) + 1})\n"
        "    print('COUNTS', job_input.get_property('count'), job_input.execute_query('SELECT count(*) FROM builds'))",
    )
    flow.export("job")
    (folder,) = flow.api.list_managed_folders()
    for count in (1, 2):
        assert f"COUNTS {count} [({count},)]" in flow.build(folder["name"])
