import json
import os
import shutil
import socket
import sys
from pathlib import Path

import pytest
from jupyter_client.blocking.client import BlockingKernelClient
from nbrail.runtime.kedro.channel import Receiver
from nbrail.service.client import Client
from support.project import Record, is_gone, tracing

NODES = ["tidy", "count", "pricing.scale", "pricing.total", "describe"]
SALES = "src/shop/pipelines/sales.py"


def log_of(run, name):
    return Path(run.named(name)["log"]).read_text()


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "/data/" not in str(path)}


def test_a_run_is_as_kedro_runs_it_with_a_step_for_each_node(shop):
    before = files_in(shop.folder)
    steps = shop.json("describe", ".")["steps"]
    assert {step["name"]: step["needs"] for step in steps} == {
        "tidy": [],
        # One writes items@pandas, and the other reads items@text.
        "count": ["tidy"],
        "pricing.scale": ["tidy"],
        "pricing.total": ["pricing.scale"],
        "describe": ["pricing.scale", "pricing.total"],
    }
    run = shop.run(".")
    assert (run.ran, run["name"], shop.report()) == (NODES, "Shop", "Sales: 20 for 3")
    assert files_in(shop.folder) == before

    diary = shop.take_diary()
    env = shop.env | {"KEDRO_DISABLE_TELEMETRY": "true", "PYTHONDONTWRITEBYTECODE": "1"}
    shop.cli("run", program=str(Path(sys.executable).with_name("kedro")), env=env)
    assert diary == shop.take_diary()

    tidy = run.named("tidy")
    assert [phase["name"] for phase in tidy["phases"]] == ["Loading orders", "Running", "Saving items@pandas"]
    assert tidy["started_at"] <= tidy["phases"][0]["started_at"] < tidy["phases"][-1]["ended_at"] == tidy["ended_at"]
    assert (tidy["completed_cells"], tidy["total_cells"]) == (3, 3)
    assert (tidy["reads"], tidy["writes"]) == (["data/orders.json"], ["data/items.csv", "../diary"])
    assert " INFO Loading data from orders (JSONDataset)...\n" in log_of(run, "tidy")
    assert {"kedro.io", "pandas"} <= set(tidy["preloaded"])
    assert run.named("pricing.scale")["params"] == {"pricing.rate": 2}

    for runner, start in (
        ("SequentialRunner", ""),
        ("ThreadRunner", ""),
        ("ParallelRunner", "fork"),
        ("ParallelRunner", "spawn"),
    ):
        shop.env["KEDRO_MP_CONTEXT"] = start
        run = shop.run(".", "--runner", runner, "-p", "title", runner + start)
        assert (sorted(run.ran), shop.report()) == (sorted(NODES), f"{runner}{start}: 20 for 3")
        said = {name: [word for word in ("tidying", "counting") if word in log_of(run, name)] for name in NODES}
        assert {name: words for name, words in said.items() if words} == {"tidy": ["tidying"], "count": ["counting"]}


def test_options_choose_nodes_configuration_and_versions(shop):
    first_version = shop.run(".") and next((shop / "data/total.json").iterdir()).name
    shop.run(".", "--env", "prod", "-p", "pricing.rate", "3", "-p", "reports", "live")
    assert (shop / "data/live/sales.txt").read_text() == "Live sales: 30 for 3"
    shop.take_diary()

    assert shop.run(".", "--tags", "prep").ran == ["tidy", "count"]
    assert "start 2 ['prep'] true" in shop.take_diary()
    assert list(shop.run(".", "--pipeline", "preparation").statuses) == ["tidy", "count"]
    for options, names in {
        ("--namespaces", "pricing"): NODES[2:4],
        ("--to-outputs", "total"): ["tidy", *NODES[2:4]],
        ("--from-inputs", "items@text"): ["count"],
        ("--from", "pricing.scale", "--to", "pricing.total"): NODES[2:4],
    }.items():
        plan = shop.run(".", *options, "--dry-run")
        assert [name for name, status in plan.statuses.items() if status == "pending"] == names

    run = shop.run(".", "--only", "describe")
    assert (run.ran, shop.report()) == (["pricing.scale", "describe"], "Sales: 30 for 3")
    assert run["notices"] == ["pricing.scale runs too, since prices is kept only in memory."]
    shop.run(".", "--only", "describe", "--load-versions", f"total:{first_version}")
    assert shop.report() == "Sales: 20 for 3"

    assert "Did you mean 'title'?" in shop.cli("validate", ".", "-p", "titel", "x").stderr
    for options, message in {
        ("--pipeline", "preperation"): "no pipeline 'preperation'. Did you mean 'preparation'?",
        ("--env", "prd"): "no environment 'prd'. Did you mean 'prod'?",
        ("--tags", "none"): "no nodes",
        ("--only", "tidi"): "Did you mean 'tidy'?",
        ("-p", "limit", "high"): "takes a whole number",
        ("--load-versions", "total"): "DATASET:VERSION",
        ("--runner", "Sprinter"): "no runner 'Sprinter'",
    }.items():
        assert message in shop.refusal("run", ".", *options)
    with socket.create_server(("127.0.0.1", 0)) as cluster:
        refusal = shop.refusal("run", ".", "--engine", f"dask://127.0.0.1:{cluster.getsockname()[1]}")
    assert "Shop is a Kedro project, which runs on this machine only" in refusal
    assert "not a Kedro project" in shop.refusal("run", shop.notebook("1"), "--env", "prod")
    shop.edit(SALES, "import pandas", "import pandsa")
    assert f"{SALES}, line 1: ModuleNotFoundError: No module named 'pandsa'" in shop.refusal("run", ".")


@tracing
def test_changed_sees_files_that_were_read_at_import_or_cached_by_an_earlier_node(shop):
    shop.write("data/suffix.txt", "a")
    shop.write("data/bonus.txt", "0")
    header = (
        "import functools, pathlib, polars\n"
        "TABLE = polars.read_csv('data/suffix.txt')\n"
        "@functools.cache\ndef read_bonus(): return int(pathlib.Path('data/bonus.txt').read_text())\n"
    )
    shop.edit(SALES, "import pandas as pd\n", f"import pandas as pd\n{header}")
    shop.edit(SALES, '1} items"', '1 + read_bonus()} items{TABLE.columns[0]}"')
    shop.edit(SALES, 'print("tidying")', "read_bonus()")
    options = (".", "--changed", "--only", "count")
    shop.run(".", "--to", "count")
    assert shop.run(*options).ran == []
    shop.write("data/bonus.txt", "1")
    assert shop.run(*options).named("count")["reason"] == "The input data/bonus.txt changed."
    shop.write("data/suffix.txt", "b")
    assert shop.run(*options).named("count")["reason"] == "The input data/suffix.txt changed."


def test_changed_runs_only_the_nodes_that_an_edit_reaches(shop):
    def ran(*options):
        return shop.run(".", "--changed", *options).ran

    assert ran() == NODES
    assert ran() == []
    shop.edit(SALES, '1} items"', '1} things"  # A comment alone would change nothing.')
    assert ran() == ["count"]
    # `prices` is in memory, so it is made again, and all that rests on it with it.
    assert ran("-p", "title", "Takings") == NODES[2:]
    assert shop.report() == "Takings: 20 for 3"
    shop.edit("src/shop/pipelines/words.py", ": ", " = ")
    assert "describe" in ran("-p", "title", "Takings")
    assert shop.report() == "Takings = 20 for 3"
    shop.edit("data/orders.json", "5", "6")
    assert (ran(), shop.report()) == (NODES, "Sales = 22 for 3")
    (shop / "data/reports/count.txt").unlink()
    assert ran() == ["count"]

    newer = shop / "data/total.json/2999-01-01T00.00.00.000Z"
    shutil.copytree(max((shop / "data/total.json").iterdir()), newer)
    assert "data/total.json changed" in shop.run(".", "--changed", "--dry-run").named("pricing.total")["reason"]
    shutil.rmtree(newer)

    # A node that ran alone leaves those after it out of date, though what it made was only in memory.
    shop.edit(SALES, "* rate for", "* rate + 1 for")
    assert shop.run(".", "--only", "pricing.scale").ran == ["pricing.scale"]
    assert (ran(), shop.report()) == (NODES[2:], "Sales = 25 for 3")
    shop.edit(SALES, '    print("counting")', '    print(open("note.txt").read())')
    for text in ("one", "two"):
        shop.write("note.txt", text)
        assert ran() == ["count"]


def ask_held(shop, run, monkeypatch, expression):
    monkeypatch.setenv("NBRAIL_HOME", str(shop.home))
    with Client() as service:
        held = service.call("held_kernel", id=run["id"], step=run["holds"][0]["step"])
    client = BlockingKernelClient(connection_file=held["connection_file"])
    client.load_connection_file()
    client.start_channels()
    try:
        reply = client.execute("import sys, traceback", user_expressions={"it": expression}, reply=True, timeout=60)
    finally:
        client.stop_channels()
    return reply["content"]["user_expressions"]["it"]["data"]["text/plain"]


def test_a_failed_node_is_held_and_resumes_with_what_was_in_memory(shop, monkeypatch):
    failed = shop.run(".", "-p", "limit", "15", "--hold", exit_code=1)
    error = failed.named("describe")["error"]
    assert (error["name"], error["message"]) == ("ValueError", "5 over the limit")
    assert "sales.py" in error["traceback"][1]
    assert shop.take_diary()[-2:] == ["node failed describe", "failed"]
    innermost = "list(traceback.walk_tb(sys.last_traceback))[-1][0].f_locals['excess']"
    assert (
        ask_held(shop, failed, monkeypatch, f"inputs['total'], catalog.load('prices'), {innermost}")
        == "(20, [4, 6, 10], 5)"
    )

    shop.edit(SALES, "excess > 0", "excess > 5")
    resumed = Record(shop.json("runs", "resume", failed["id"]))
    assert (resumed.ran, shop.report()) == (["describe"], "Sales: 20 for 3")
    assert shop.show(failed["id"])["holds"] == []
    assert resumed["notices"] == ["The run takes prices from the process that failed."]
    assert "+    if excess > 5:" in shop.cli("runs", "diff", failed["id"], resumed["id"]).stdout

    failed = shop.run(".", "-p", "limit", "1", exit_code=1)
    assert "describe.ipynb" in shop.cli("runs", "debug", failed["id"]).stdout
    assert "params={'limit': 1}" in (shop / "notebooks/describe.ipynb").read_text()
    shop.edit(SALES, "excess > 5", "excess > 50")
    assert Record(shop.json("runs", "resume", failed["id"])).ran == NODES[2:]


def test_failures_outside_a_function_land_on_a_step_and_hide_credentials(shop):
    shop.write("refuse", "")
    run = shop.run(".", exit_code=1)
    assert run.named("describe")["error"]["message"] == "the hook refuses"
    (shop / "refuse").unlink()

    shop.edit(SALES, 'print("counting")', 'print("opensesame42"); raise OSError("bad token opensesame42")')
    run = shop.run(".", exit_code=1)
    assert list(run.statuses.values()) == ["succeeded", "failed", "skipped", "skipped", "skipped"]
    assert run.named("pricing.scale")["reason"] == "count failed."
    assert "bad token ****" in log_of(run, "count")
    assert "opensesame42" not in json.dumps(run) + log_of(run, "count")

    shop.edit(SALES, 'print("opensesame42")', "import os; os.abort()")
    assert "SIGABRT" in shop.run(".", exit_code=1).named("count")["error"]["message"]

    shop.edit(SALES, "os.abort()", "open('pid', 'w').write(str(os.getpid())); __import__('time').sleep(600)")
    run_id = shop.start(".")
    pid = shop.read_when_written("pid")
    live = shop.wait(run_id, lambda run: len(run.named("count")["phases"]) == 2)
    assert [name for name, status in live.statuses.items() if status == "running"] == ["count"]
    shop.cli("runs", "stop", run_id)
    assert (shop.show(run_id)["status"], is_gone(pid)) == ("stopped", True)
    assert shop.run(".", "--timeout", "0.5", exit_code=1).named("count")["error"]["name"] == "Timeout"

    (shop / "data/orders.json").unlink()
    tidy = shop.run(".", exit_code=1).named("tidy")
    assert (tidy["error"]["name"], tidy["phases"][-1]["name"]) == ("DatasetError", "Loading orders")


def test_a_project_is_a_step_of_a_pipeline(shop):
    shutil.copytree(shop.folder, shop.scratch / "shop")
    shutil.rmtree(shop.folder)
    shutil.copytree(shop.scratch / "shop", shop / "shop")
    flaky = "import os\n    if not os.path.exists('tried'): open('tried', 'w'); raise OSError('flaky')"
    shop.edit(f"shop/{SALES}", 'print("tidying")', flaky)
    shop.notebook("rate = 4", name="choose.ipynb")
    shop.write("show.sh", "cat shop/data/reports/sales.txt")
    flow = shop.pipeline("""
        params: {env: prod}
        steps:
          choose: {run: choose.ipynb, returns: [rate]}
          sales:
            run: shop
            needs: [choose]
            args: [--env, "{{ params.env }}", --to-outputs, sales_report]
            params: {pricing.rate: "{{ steps.choose.rate }}"}
            retries: 1
            retry_delay: 0
          show: {run: show.sh, needs: [sales]}
    """)
    run = shop.run(flow)
    assert run.ran == ["choose", *(f"sales/{name}" for name in NODES if name != "count"), "show"]
    assert log_of(run, "show") == "Live sales: 40 for 3"
    assert run["notices"] == ["sales/tidy failed with OSError, and was tried again."]
    shop.edit("flow.rail.yaml", "--to-outputs", "--to-output")
    assert "line 7: Step 'sales': Its `args` are not options" in shop.refusal("run", flow)


def test_a_schedule_runs_the_deployed_code_on_the_projects_data_and_credentials(shop):
    shop.cli("deploy", ".")
    shop.cli("schedule", "add", ".", "--cron", "@yearly", "--deployed", "--name", "yearly", "--tags", "prep")
    shop.cli("schedule", "add", ".", "--cron", "@yearly", "--deployed", "--name", "whole")
    shop.edit(SALES, "sum(prices)", "0")
    shop.edit("conf/base/parameters.yml", "rate: 2", "rate: 9")
    shop.write("conf/local/parameters.yml", "title: Local sales")
    shop.edit("data/orders.json", "5", "6")
    assert shop.wait(shop.json("schedule", "run", "yearly")["id"]).ran == ["tidy", "count"]
    assert shop.wait(shop.json("schedule", "run", "whole")["id"]).ran == NODES
    assert shop.report() == "Local sales: 22 for 3"


def test_messages_survive_being_cut_anywhere():
    stream = 'a\0b\0nbrail-kedro 1-1 +["n", "te\0c\0nbrail-kedro 2-2 .[null, "x", 1]\0\0nbrail-kedro 1-1 .xt", "é"]\0d'
    for cut in range(len(stream)):
        receiver = Receiver()
        heard = [*receiver.feed(stream[:cut]), *receiver.feed(stream[cut:])]
        assert [each for each in heard if each[:2] != (None, "text")] == [(None, "x", 1), ("n", "text", "é")]
        assert "".join(value for node, kind, value in heard if (node, kind) == (None, "text")) == "a\0bcd"


@pytest.mark.skipif("NBRAIL_TEST_SPACEFLIGHTS" not in os.environ, reason="NBRAIL_TEST_SPACEFLIGHTS names no project.")
def test_kedros_own_starter_gives_its_score(project):
    shutil.copytree(os.environ["NBRAIL_TEST_SPACEFLIGHTS"], project.folder, dirs_exist_ok=True)
    assert "R^2 of 0.387" in log_of(project.run("."), "evaluate_model_node")
    assert project.run(".", "--changed").ran == []
    project.cli("load-node", ".", "evaluate_model_node", "-o", "node.ipynb")
    assert "'r2_score': 0.3869" in project.run("node.ipynb").log
