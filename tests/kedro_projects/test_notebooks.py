import json
import sys
from pathlib import Path

import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from support.interpreters import find_python
from support.jupyter import jupyter_server
from support.notebooks import read_notebook

# What each node returns.
AWKWARD = {
    "module": 1116,
    "lambda": 6,
    "second_lambda": 33,
    "looped": 12,
    "partial": 34,
    "wrapped_partial": 6,
    "decorated": 8,
    "cached": 10,
    "closure": 19,
    "method": 21,
    "class_method": 9,
    "object": 18,
    "seed": 3,
    "skipping": 37,
    "keyword_only": -4,
    "star": 17,
    "keywords": 29,
    "reserved": 31,
    "inner": 4,
    "after": 12,
}
WITHOUT_SOURCE = {"builtin": -3, "generated": 43}

# Runs the cells that %load_node adds, and then again with 1000 added to what the source returns.
OPEN_ALL = """
import json, re
shell, found = get_ipython(), {}
for name in %r:
    shell.run_line_magic("load_node", name)
    cells = [each["text"] for each in shell.payload_manager.read_payload()]
    shell.payload_manager.clear_payload()
    edited = [re.sub(r"(return |^lambda.*?: )", r"\\g<1>1000 + ", cell, flags=re.M) for cell in cells[1:]]
    for each in (cells, edited):
        for cell in each:
            shell.run_cell(cell, silent=True).raise_error()
        found.setdefault(name, []).append(result)
    shell.run_cell(cells[1], silent=True).raise_error()
json.dump(found, open("found.json", "w"))
"""


def test_every_kind_of_node_opens_with_its_value_and_editable_source(shop):
    names = [*AWKWARD, *WITHOUT_SOURCE]
    truth = """
    outputs = session.run(pipeline_names=["awkward"])
    print({name: dataset.load() for name, dataset in sorted(outputs.items())})
    """
    run = shop.run(shop.notebook("%load_ext nbrail", OPEN_ALL % names, "%reload_kedro", truth))
    edited = {
        name: [value, value + (2000 if name in ("decorated", "cached") else 1000)] for name, value in AWKWARD.items()
    }
    assert json.loads((shop / "found.json").read_text()) == edited | {
        name: [x, x] for name, x in WITHOUT_SOURCE.items()
    }
    by_kedro = eval(run.printed.splitlines()[-1])
    assert len(by_kedro) > 15
    assert by_kedro.items() <= {f"{name}_out": value for name, value in (AWKWARD | WITHOUT_SOURCE).items()}.items()

    # From the shell, to a notebook outside the project. What is missing is computed, and nothing is saved.
    path = shop.scratch / "node.ipynb"
    shop.cli("load-node", ".", "describe", "-o", path, "--env", "prod", "-y", "pricing: {rate: 3}")
    sources = [cell["source"] for cell in read_notebook(path)["cells"]]
    assert sources[2].startswith("%%node_source describe\ndef describe(prices, total, title, limit):\n    excess")
    assert sources[3] == "result = node.func(prices, total, title, limit)\nresult"
    assert "'Live sales: 30 for 3'" in shop.run(path).log
    assert [each.name for each in (shop / "data").iterdir()] == ["orders.json"]
    assert "Did you mean 'describe'?" in shop.refusal("load-node", ".", "descibe")


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="Kedro 1.0 refuses this Python.")
def test_a_live_project_kernel(shop, make_environment):
    """Its environment has the oldest Kedro that we support, and no nbrail."""
    python = make_environment("kedro==1.0.0", "kedro-datasets", "pandas", "ipykernel", python=find_python("3.11"))
    (shop / ".venv").symlink_to(python.parents[1])
    run = shop.run(".")
    assert (run.step["kernel"], shop.report()) == (None, "Sales: 20 for 3")
    assert shop.json("kedro", "kernel")["name"] == "nbrail_shop"

    specs = KernelSpecManager(kernel_dirs=[str(shop.scratch / "jupyter/kernels")])
    manager = KernelManager(kernel_name="nbrail_shop", kernel_spec_manager=specs)
    (shop / "notebooks/deep").mkdir(parents=True)
    manager.start_kernel(cwd=shop / "notebooks/deep", env=shop.env)
    client = manager.blocking_client()
    client.start_channels()

    def execute(code, typed=()):
        messages, answers = [], iter(typed)
        hooks = {"output_hook": messages.append, "stdin_hook": lambda _: client.input(next(answers))}
        reply = client.execute_interactive(code, timeout=100, allow_stdin=True, **hooks)["content"]
        shown = {each["msg_type"]: each["content"] for each in messages}
        printed = "".join(each["content"].get("text", "") for each in messages)
        return reply | {
            "value": shown.get("execute_result", {}).get("data", {}).get("text/plain"),
            "shown": shown,
            "printed": printed,
        }

    try:
        client.wait_for_ready(100)
        assert execute("catalog.list('REPORT$'), len(pipelines)")["value"] == "(['count_report', 'sales_report'], 3)"
        assert execute("%load_ext nbrail")["status"] == "ok"
        execute("%reload_kedro --env prod --params 'pricing.rate=5,title=Big, big sales'")
        shop.edit("src/shop/pipelines/words.py", ": ", "! ")
        execute("%reload_kedro")
        assert execute("session.run(); session.run(); context.env")["value"] == "'prod'"
        assert shop.report() == "Big, big sales! 50 for 3"

        execute("%reload_kedro ../.. --params limit=8")
        failure = execute("session.run()")
        assert (failure["ename"], failure["shown"]["error"]["evalue"]) == ("ValueError", "12 over the limit")
        assert (
            "\n12\n" in "\n" + execute("%debug", ["p excess", "q"])["printed"].rpartition("limit")[2].partition("\n")[2]
        )
        execute("%pdb on")
        assert "1212" in execute("session.run()", ["p excess * 101", "q"])["printed"]

        canvas = {"source": "nbrail_kedro_canvas", "path": "../..", "pipeline": None, "env": "prod"}
        assert execute("%run_viz")["payload"] == [canvas]
        assert "is not in a Kedro project" in execute("%reload_kedro /")["evalue"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)

    job = shop.notebook("print(catalog.load('params:title'))", name="notebooks/job.ipynb")
    assert shop.run(job, "-k", "nbrail_shop").printed.endswith("Sales\n")


def test_a_catalog_beside_a_pipeline_gives_its_notebooks_datasets_and_lineage(project):
    project.write(
        "catalog.yml",
        """
        "{name}_table": {type: pandas.ParquetDataset, filepath: "data/{name}.parquet"}
        stock: {type: pandas.SQLTableDataset, table_name: stock, credentials: db, save_args: {if_exists: replace}}
        """,
    )
    project.write("credentials.yml", f"db: {{con: 'sqlite:///{project.scratch}/shop.db'}}")
    saving = "import pandas\nfor name in ('raw_table', 'stock'): catalog.save(name, pandas.DataFrame({'n': [1, 2]}))"
    project.notebook(saving, name="steps/make.ipynb")
    project.notebook(
        "print(catalog.load('raw_table').n.sum(), len(catalog.load('stock')), catalog.list('^st'))", name="use.ipynb"
    )
    flow = project.pipeline("steps: {make: {run: steps/make.ipynb}, use: {run: use.ipynb, needs: [make]}}")
    run = project.run(flow)
    assert "3 2 ['stock']" in Path(run.named("use")["log"]).read_text()
    assert {"../data/raw.parquet", "../catalog.yml#stock"} <= set(run.named("make")["writes"])
    assert {"data/raw.parquet", "catalog.yml#stock"} <= set(run.named("use")["reads"])

    live = "get_ipython().run_line_magic('load_ext', 'nbrail'); print(len(catalog.load('raw_table')))"
    assert project.cli("-m", "IPython", "-c", live, program=sys.executable, cwd=project / "steps").stdout.endswith(
        "2\n"
    )


def test_the_server_runs_a_projects_code_only_when_asked_to_and_keeps_its_credentials(shop):
    shop.write("src/shop/__init__.py", f"open({str(shop.scratch / 'imported')!r}, 'a').write('x')")
    imports = (shop.scratch / "imported").read_text
    shop.edit("conf/base/catalog.yml", "data/total.json", "https://me:hunter22@127.0.0.1/total.json?key=hunter22")
    with jupyter_server(shop) as server:
        assert server.api("GET", "describe", target="/")["steps"] == []
        server.api("POST", "plan", {"target": "/"}, 200)
        assert not (shop.scratch / "imported").exists()

        found = server.api("POST", "kedro/inspect", {"target": "/"}, 200)
        assert "opensesame42" not in json.dumps(found)
        datasets = {each["name"]: each for each in found["datasets"]}
        assert datasets["total"]["location"] == "https://127.0.0.1/total.json"
        assert (datasets["sales_report"]["layer"], datasets["prices"]["in_memory"]) == ("reporting", True)
        assert server.api("POST", "kedro/inspect", {"target": "/"}, 200) == found
        assert len(server.api("GET", "describe", target="/")["steps"]) == 5
        assert imports() == "x"

        shop.write("data/items.csv", "item,note\ntea,opensesame42\n")
        table = server.api("POST", "kedro/preview", {"target": "/", "name": "items@pandas"}, 200)
        assert (table["columns"], table["rows"]) == (["item", "note"], [["tea", "****"]])
        assert server.api("POST", "kedro/node", {"target": "/", "name": "tidy"}, 201) == {
            "path": "notebooks/tidy.ipynb"
        }
        assert server.api("POST", "kedro/node", {"target": "/", "name": "tidy"}, 201) == {
            "path": "notebooks/tidy-2.ipynb"
        }
        for question in ({"target": ".."}, {"target": "/", "kedro": {"conf_source": "../.."}}, {"target": "data"}):
            server.api("POST", "kedro/inspect", question, 400)
