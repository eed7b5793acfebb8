import json
import shutil

from support.notebooks import printed, read_notebook


def elyra_file(project, *nodes, **properties):
    """Each node is a file, the files that it needs, and its properties."""
    flow = {"id": "primary", "app_data": {"version": 8, "properties": {"name": "old", **properties}}, "nodes": []}
    for file, needs, settings in nodes:
        links = [{"id": f"{need}-{file}", "node_id_ref": need, "port_id_ref": "outPort"} for need in needs]
        flow["nodes"].append(
            {
                "id": file,
                "type": "execution_node",
                "op": "execute-notebook-node" if file.endswith(".ipynb") else "execute-python-node",
                "app_data": {"component_parameters": {"filename": file, **settings}, "ui_data": {}},
                "inputs": [{"id": "inPort", "links": links}],
                "outputs": [{"id": "outPort"}],
            }
        )
    document = {"doc_type": "pipeline", "version": "3.0", "primary_pipeline": "primary", "pipelines": [flow]}
    return project.write("old.pipeline", json.dumps(document))


def test_nodes_run_one_at_a_time_in_elyras_order_which_counts_as_a_link(project):
    for name in "abcd":
        project.write(
            f"{name}.py", f"import os\nseen = open('trail').read()\nopen('trail', 'w').write(seen + '{name}')"
        )
    project.write("trail", "")
    path = elyra_file(project, ("c.py", ["d.py"], {}), ("a.py", [], {}), ("d.py", [], {}), ("b.py", [], {}))
    assert project.run(path, "--workers", "4")["error"] is None
    assert (project / "trail").read_text() == "dcab"

    project.write("c.py", "raise SystemExit(1)")
    assert project.run(path, exit_code=1).statuses == {"c": "failed", "a": "skipped", "d": "succeeded", "b": "skipped"}


def test_variables_parameters_dependencies_and_writing_back(project):
    project.write("make.py", "open('made.csv', 'w').close()")
    names = ["ELYRA_RUNTIME_ENV", "ELYRA_RUN_NAME", "TEXT", "SHARED", "rows"]
    notebook = project.notebook(f"import os; print(*(os.environ[name] for name in {names}), sep='|')")
    settings = {"dependencies": ["made.csv"], "env_vars": [{"env_var": "TEXT", "value": "{{ 7*7 }}"}]}
    path = elyra_file(
        project,
        ("make.py", [], {"outputs": ["made.csv"]}),
        ("job.ipynb", ["make.py"], {**settings, "pipeline_parameters": ["rows"]}),
        pipeline_defaults={"env_vars": [{"env_var": "SHARED", "value": "yes"}]},
        pipeline_parameters=[{"name": "rows", "default_value": {"type": "Integer", "value": 1}}],
    )
    before = notebook.read_bytes()
    project.run(path)
    assert notebook.read_bytes() == before
    project.env["rows"] = "from the environment"
    project.run(path, "-p", "rows", "5", "--in-place")
    runtime, run_name, *rest = printed(read_notebook(notebook)).strip().split("|")
    assert (runtime, run_name[:4], len(run_name), rest) == ("local", "old-", 14, ["{{ 7*7 }}", "yes", "5"])


def test_a_supernode_made_in_elyras_editor(project, shared):
    shutil.copytree(shared / "cases/elyra-supernode", project.folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    project.folder.chmod(0o755)
    project.run("sup.pipeline")
    assert next(project.folder.rglob("report.txt")).read_text().strip() == "total: 285"
