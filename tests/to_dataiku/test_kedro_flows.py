"""Kedro projects, exported through the vendor's client and built by their recipes."""

import os
import pickle
import secrets
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from dataiku_stand_in import API_KEY
from support.dataiku import Flow, reports_in

SECRET = "hunter2-of-the-warehouse"
NODES = "python/nbrail_shop/source/src/shop/nodes.py"


@pytest.fixture
def shop(project):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures/dataiku_shop", project / "it's a shop")
    with pd.ExcelWriter(folder / "data/sheets.xlsx") as workbook:
        pd.DataFrame({"item": ["nut"], "left": [3]}).to_excel(workbook, sheet_name="2026", index=False)
        pd.DataFrame({"left": ["few", "many"]}).to_excel(workbook, sheet_name="next year", index=False)
    project.write(folder / "conf/local/credentials.yml", f"disk: {{token: {SECRET}}}")
    project.write(folder / "conf/local/parameters.yml", f"password: {SECRET}")
    project.write(folder / "conf/base/team/credentials_sql.yml", f"warehouse: {{con: {SECRET}}}")
    project.write(folder / "src/shop/.env", SECRET)
    (folder / "conf/base/notes.txt").symlink_to(folder / "conf/local/parameters.yml")
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_recipes_give_what_kedro_gives(project, dss, flow, shop):
    state, before = dss.projects["FLIGHTS"], contents(shop)
    options = shop, "--table", "totals", "--connection", "lake", "--format", "parquet", "--code-env", "kedro_env"
    made = flow.export(*options, "--upload", "-p", "factor", "5")
    assert contents(shop) == before
    assert "conf/local/parameters.yml" in flow.notices
    assert not [path for _, path, body in dss.writes if SECRET.encode() in body or API_KEY.encode() in body]
    assert not [name for kind, name in made if kind == "file" and ("conf/local" in name or "/data/" in name)]

    (other,) = set(state.recipes) - {"rates", "price", "report", "say_it"}
    placeholders = [name for name in state.datasets if "_done" in name]
    assert len(placeholders) == 2
    assert {name: each["formatType"] for name, each in state.datasets.items() if name not in placeholders} == {
        **dict.fromkeys(["orders_raw", "sheets"], "csv"),
        **dict.fromkeys(["sales_priced", "stock", "totals"], "parquet"),
    }
    assert {each["params"]["connection"] for each in state.datasets.values()} == {"lake"}
    assert state.datasets["sales_priced"]["readWriteOptions"] == {"preserveOrder": True}
    assert {each["name"] for each in state.folders.values()} == {"rates", "regions", "count", "motto", "report"}
    assert state.recipes[other]["recipe"]["params"]["envSelection"]["envName"] == "kedro_env"
    assert {zone["name"]: len(zone["items"]) for zone in state.zones.values()} == {
        "Default": 0,
        "pricing": 8,
        "reporting": 4,
    }

    log = flow.build(placeholders[0])
    env = {"KEDRO_DISABLE_TELEMETRY": "true", "HOME": str(project.scratch)}
    by_kedro = project.cli("-m", "kedro", "run", "--params=factor=5", program=sys.executable, cwd=shop, env=env).stdout
    assert reports_in(log) == reports_in(by_kedro)[:1]
    assert reports_in(log)[0]["priced"] == {"code": ["007", "NA", "010"], "total": [10, 30, 40]}
    assert "hook saw price" in log

    dss.writes.clear()
    assert flow.export(shop, "--table", "totals", "--upload", "-p", "factor", "5") == {}
    assert dss.writes == []

    # An edit in the library takes effect there, outlives an export, and can be pulled back.
    edited = (state.library / NODES).read_text().replace('"motto": motto', '"motto": motto.upper()')
    (state.library / NODES).write_text(edited)
    flow.build("report", alone=True)
    assert [b"BUY MORE" in version for version in flow.files("report").values()] == [False, True]
    project.write(shop / "data/motto.txt", "Sell more")
    assert flow.export(shop, "--table", "totals", "--upload", "--env", "prod") == {
        ("file", NODES): "keep",
        ("file", "python/nbrail_shop/source/conf/prod/parameters.yml"): "create",
        ("folder", "motto"): "upload",
        **{("recipe", name): "update" for name in state.recipes},
    }
    assert flow.call("dataiku", "pull", shop) == {("file", "src/shop/nodes.py"): "pull"}
    assert (shop / "src/shop/nodes.py").read_text() == edited
    flow.build("stock", alone=True)
    assert "nut,3,10" in (state.place("stock") / "files/out.csv").read_text()


def test_what_cannot_be_exported_is_refused_before_anything_changes(project, dss, flow, shop):
    assert "Did you mean 'totals'?" in flow.refusal("export", "dataiku", shop, "--folder", "total")
    (shop / "conf/base/parameters.yml").rename(shop / "conf/local/parameters_more.yml")
    project.write(shop / "conf/base/parameters.yml", "other: 1")
    assert "'params:factor' is not set" in flow.refusal("export", "dataiku", shop)
    project.write(shop / "conf/base/catalog_more.yml", f"_db: {{credentials: {{con: {SECRET}}}}}")
    told = flow.refusal("export", "dataiku", shop)
    assert "conf/base/catalog_more.yml holds credentials" in told
    assert SECRET not in told
    assert dss.writes == []


SPARK_PIPELINE = """
import pandas as pd
from kedro.pipeline import Node, Pipeline

def register_pipelines():
    make = Node(lambda: pd.DataFrame({"n": [1, 2, 3]}), None, "numbers@pandas", name="make")
    double = Node(lambda frame: frame.selectExpr("n * 2 AS n"), "numbers@spark", "doubled", name="double")
    show = Node(lambda frame: print("SUM", frame.groupBy().sum().first()[0]), "doubled", None, name="show")
    return {"__default__": Pipeline([make, double, show])}
"""
SPARK_CATALOG = """
numbers@pandas: {type: pandas.ParquetDataset, filepath: data/numbers.parquet}
numbers@spark: {type: spark.SparkDataset, filepath: data/numbers.parquet}
"""


def test_spark_frames_pass_through_datasets(project, dss, flow, shop):
    pytest.importorskip("pyspark")
    project.write(shop / "src/shop/pipeline_registry.py", SPARK_PIPELINE)
    project.write(shop / "conf/base/catalog.yml", SPARK_CATALOG)
    flow.export(shop, "--table", "doubled")
    types = {name: each["recipe"]["type"] for name, each in dss.projects["FLIGHTS"].recipes.items()}
    assert types == {"make": "python", "double": "pyspark", "show": "pyspark"}
    assert "SUM 12" in flow.build("show_done")


@pytest.mark.skipif(not os.environ.get("NBRAIL_TEST_SPACEFLIGHTS"), reason="NBRAIL_TEST_SPACEFLIGHTS names no starter.")
def test_the_spaceflights_starter_gives_its_score(project, flow):
    starter = shutil.copytree(os.environ["NBRAIL_TEST_SPACEFLIGHTS"], project / "spaceflights")
    flow.export(starter, "--upload")
    plots = "dummy_confusion_matrix", "shuttle_passenger_capacity_plot_exp", "shuttle_passenger_capacity_plot_go"
    assert "R^2 of 0.387" in flow.build("metrics", *plots)
    assert pickle.loads(flow.files("metrics")["value.pickle"])["r2_score"] == pytest.approx(0.386983, abs=1e-6)
    assert [content[:4] for name in plots for content in flow.files(name).values()] == [b"\x89PNG", b'{"da', b'{"da']
    assert flow.export(starter, "--upload") == {}


@pytest.mark.skipif(not os.environ.get("NBRAIL_TEST_DSS_PROJECT"), reason="NBRAIL_TEST_DSS_PROJECT names no project.")
@pytest.mark.timeout(1800)
def test_on_a_real_server(project, shop):
    """The project's code environment needs kedro, kedro-datasets, pandas and openpyxl."""
    flow = Flow(project, os.environ["DKU_DSS_URL"], os.environ["DKU_API_KEY"], os.environ["NBRAIL_TEST_DSS_PROJECT"])
    prefix = f"test{secrets.token_hex(3)}_"
    try:
        made = flow.export(shop, "--prefix", prefix, "--upload")
        (report,) = reports_in(flow.build(next(name for _, name in made if "_done" in name)))
        assert report["priced"] == {"code": ["007", "NA", "010"], "total": [2, 6, 8]}
        assert report["stock"]["next year"] == {"left": ["few", "many"], "factor": [1, 1]}
        assert flow.export(shop, "--prefix", prefix, "--upload") == {}
    finally:
        assert set(flow.call("dataiku", "delete", "--name", f"{prefix}shop").values()) == {"delete"}
