"""One suite for all engines. `NBRAIL_TEST_ENGINES=all pytest tests/engines` runs every case on each."""

import contextlib
import json
import re
from pathlib import Path

import fsspec
import pytest
from fixtures.conformance import CASES, chain, directory_links, medley
from support.engines import Airflow, Kubeflow, s3_bucket, thorough

pytestmark = pytest.mark.timeout(900)


def cases(*quick):
    return pytest.mark.parametrize(
        "case", [pytest.param(case, marks=[] if case in quick else thorough) for case in CASES]
    )


def check(expected, records, read):
    """`records` are those of the steps that ran."""
    results = {each["name"]: each["error"]["name"] if each["error"] else each["returns"] for each in records}
    assert results == expected.results, [each["error"] for each in records]
    assert json.dumps(results, sort_keys=True) == json.dumps(expected.results, sort_keys=True)  # 1 is not 1.0.
    assert {each["name"]: each["attempt"] for each in records if each["attempt"] > 1} == expected.attempts
    assert {name: read(name) for name in expected.files} == expected.files


def run_here(project, expected, *options):
    run = project.run(
        expected.target, "-y", json.dumps(expected.params), *options, exit_code=int(not expected.succeeds)
    )
    check(expected, [step for step in run["steps"] if step["started_at"]], lambda name: (project / name).read_text())
    assert [name for name, status in run.statuses.items() if status == "skipped"] == expected.skipped
    return run


def export(project, engine, expected, file, *options):
    project.cli("export", engine, expected.target, "-o", file, *options)
    project.folder.rename(project.scratch / "out-of-reach")
    project.folder.mkdir()


def check_storage(expected, url, **options):
    files, root = fsspec.url_to_fs(url, use_listings_cache=False, **options)
    paths = sorted(files.find(f"{root}/runs"))
    reports = [json.loads(files.cat_file(path)) for path in paths if re.search(r"/\.progress/.*\.json$", path)]
    reports.sort(key=lambda report: report["record"]["attempt"])
    records = {report["record"]["name"]: report["record"] for report in reports}
    check(
        expected,
        records.values(),
        lambda name: files.cat_file(next(p for p in paths if p.endswith(f"/files/{name}"))).decode(),
    )
    for report in reports:
        kept = {paper["path"]: files.cat_file(f"{root}/{paper['name']}") for paper in report["papers"]}
        assert "/step.log" in kept
        if report["record"]["in_kernel"] and (error := report["record"]["error"]):
            assert error["name"] in kept["/executed.ipynb"].decode()


def test_here_and_on_dask(project, dask):
    """In one test, so that all cases share a service."""
    for case in CASES:
        for engine in ("local", dask.address):
            project.folder = project.scratch / f"{case.__name__}-{engine[:4]}"
            project.folder.mkdir()
            run = run_here(project, case(project), "--engine", engine)
            if case is directory_links:
                assert {(project / name).resolve().name for name in ("latest", "absolute")} == {"v2"}
            assert all(bool(step["worker"]) == (engine != "local") for step in run["steps"] if step["started_at"])
            assert not [notice for notice in run["notices"] if not re.search("tried again|both write|Images", notice)]


@cases(medley)
def test_under_airflow(project, case):
    expected, storage = case(project), project.scratch / "storage"
    with contextlib.closing(Airflow(project.scratch)) as airflow:
        export(project, "airflow", expected, airflow.dags / "dag.py", "--storage", storage)
        name = Path(expected.target).name.partition(".")[0]
        result = airflow.cli("dags", "test", name, "--conf", json.dumps(expected.params))
        assert result.returncode == int(not expected.succeeds), result.stdout
        states = airflow.task_states(name)
    try:
        check_storage(expected, str(storage))
    except AssertionError:
        print(result.stdout)
        raise
    for step, outcome in expected.results.items():
        assert states.get(step, "absent") in ("failed" if isinstance(outcome, str) else "success", "absent")
    for step in expected.skipped:
        assert states.get(step, "absent") in ("skipped", "upstream_failed", "absent")
    assert states.keys() & expected.results.keys() or case.__name__ == "nested"


@cases(medley)
def test_on_kubeflows_local_runner(project, case):
    expected, storage, file = case(project), project.scratch / "storage", project.scratch / "flow.yaml"
    export(project, "kubeflow", expected, file, "--storage", storage)
    result = Kubeflow(project.scratch).run(file, expected.params, {})
    print(result.stdout)
    assert result.returncode == int(not expected.succeeds)
    check_storage(expected, str(storage))


@thorough
def test_with_s3_as_the_storage(project):
    expected, file = chain(project), project.scratch / "flow.yaml"
    with s3_bucket() as (address, keys):
        project.env |= keys
        export(project, "kubeflow", expected, file, "--storage", "s3://runs/team", "--storage-endpoint", address)
        assert keys["AWS_SECRET_ACCESS_KEY"] not in file.read_text()
        result = Kubeflow(project.scratch).run(file, {}, keys)
        assert result.returncode == 0, result.stdout
        check_storage(expected, "s3://runs/team", endpoint_url=address, key="any", secret="any")
