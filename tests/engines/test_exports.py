import ast
import contextlib
import json
import os
import re
import subprocess

import pytest
import yaml
from fixtures.conformance import script
from nbrail.portable import entry
from support.engines import Airflow, Kubeflow, thorough

pytestmark = pytest.mark.timeout(900)

HOSTILE = "x\"\"\"'''\\ {{ 7 * 7 }} $(HOME) %s\nraise SystemExit"
FOR_A_CLUSTER = """
    name: train-model
    params: {note: %s, sizes: [1, 2]}
    steps:
      "class":
        run: fit.py
        label: %s
        for_each: {size: "{{ params.sizes }}"}
        env: {TOKEN: "{{ secrets.token }}"}
        image: team/fit:1
        cpu: 0.5
        memory: 2
        gpu: 1
        retries: 2
        retry_delay: 30s
        timeout: 10m
        kubernetes:
          cpu_limit: 2
          memory_limit: 512Mi
          gpu_vendor: amd.com/gpu
          mounted_volumes: [{path: /data, pvc_name: lake, sub_path: raw, read_only: false}]
          kubernetes_secrets: [{env_var: DB, name: database, key: url}]
          kubernetes_tolerations: [{key: gpu, operator: Exists, value: "", effect: NoSchedule}]
          kubernetes_pod_labels: [{key: team, value: ml}]
          kubernetes_pod_annotations: [{key: note, value: "{{ kept }}"}]
          kubernetes_shared_mem_size: {size: 1}
""" % ((json.dumps(HOSTILE),) * 2)


@pytest.fixture
def for_a_cluster(project):
    script(
        project,
        "fit.py",
        "print(os.environ['TOKEN'], 'credentials.json')",
        "{'score': int(os.environ['size']) / 2, 'note': os.environ['note']}",
    )
    project.write(".env", "KEY=hidden-value")
    project.write("credentials.json", "hidden-value")
    project.write("unrelated.csv", "unrelated-value")
    project.pipeline(FOR_A_CLUSTER)
    project.cli("secrets", "set", ".", "token", stdin=project.write("../value", "secret-value").open())
    return project.scratch / "storage"


def stored(folder):
    return {path: path.stat().st_ino for path in folder.rglob("*") if path.is_file()}


def test_kubeflows_file_holds_all_settings_and_no_secret(project, for_a_cluster, capsys):
    options = ("export", "kubeflow", "flow.rail.yaml", "--storage", for_a_cluster, "--image", "team/base:1")
    exported = project.json(*options, "--storage-secret", "s3-keys")
    assert exported["file"] == str(project / "train_model.kubeflow.yaml")
    pipeline, platform = yaml.safe_load_all(exported["text"])
    assert pipeline["pipelineInfo"]["name"] == "train-model"
    assert pipeline["root"]["inputDefinitions"]["parameters"]["note"]["defaultValue"] == HOSTILE
    container = pipeline["deploymentSpec"]["executors"]["exec-class"]["container"]
    resources = container["resources"]
    assert container["image"] == "team/fit:1"
    assert [resources[f"resource{kind}"] for kind in ("CpuRequest", "CpuLimit", "MemoryRequest", "MemoryLimit")] == [
        "0.5",
        "2",
        "2G",
        "512Mi",
    ]
    assert (resources["accelerator"]["resourceType"], resources["accelerator"]["resourceCount"]) == ("amd.com/gpu", "1")
    assert "pip install" not in exported["text"]
    assert "only if a volume is mounted there" in exported["notices"][0]
    pod = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]["exec-class"]
    assert pod["podMetadata"] == {"labels": {"team": "ml"}, "annotations": {"note": "{{ kept }}"}}
    assert pod["tolerations"] == [{"key": "gpu", "operator": "Exists", "effect": "NoSchedule"}]
    assert [pod["pvcMount"][0][key] for key in ("constant", "mountPath", "subPath")] == ["lake", "/data", "raw"]
    assert pod["emptyDirMounts"][0]["sizeLimit"] == "1G"
    variables = {each["envVar"]: secret["secretName"] for secret in pod["secretAsEnv"] for each in secret["keyToEnv"]}
    assert (
        variables.items()
        >= {"DB": "database", "NBRAIL_SECRET_TOKEN": "nbrail-secrets", "AWS_ACCESS_KEY_ID": "s3-keys"}.items()
    )
    loop = next(
        each["dag"]["tasks"]["class"]
        for each in pipeline["components"].values()
        if "class" in each.get("dag", {}).get("tasks", ())
    )
    assert (loop["retryPolicy"]["maxRetryCount"], loop["retryPolicy"]["backoffDuration"]) == (2, "30s")
    assert loop["retryPolicy"]["backoffMaxDuration"] == f"{8760 * 3600}s"  # It is a deadline for all attempts.
    assert not loop["cachingOptions"].get("enableCache")

    before = stored(for_a_cluster)
    everything = exported["text"].encode() + b"".join(path.read_bytes() for path in before)
    assert not [text for text in (b"secret-value", b"hidden-value", b"unrelated-value") if text in everything]
    project.cli(*options)
    assert before.items() <= stored(for_a_cluster).items()  # Nothing was uploaded again.
    assert len(stored(for_a_cluster / "blobs")) <= sum(path.parent.name == "blobs" for path in before) + 1

    project.write(
        "flow.rail.yaml", (project / "flow.rail.yaml").read_text().replace("read_only: false", "read_only: true")
    )
    assert "cannot mount lake with read_only" in project.refusal(*options)

    project.pipeline("""
        params: {big: [9007199254740993], most: .inf, gap: [null], fits: [9007199254740992]}
        steps: {10_load: fit.py, 10_load_driver: fit.py, tidy: {run: fit.py, needs: 10_load, always: true}}
    """)
    exported = project.json(*options)
    root = (pipeline := next(yaml.safe_load_all(exported["text"])))["root"]
    assert root["dag"]["tasks"].keys() == {"step-10-load", "step-10-load-driver-step", "tidy", "verdict"}
    assert not [task for task in root["dag"]["tasks"].values() if "triggerPolicy" in task]
    defaults = {name: each["defaultValue"] for name, each in root["inputDefinitions"]["parameters"].items()}
    assert defaults == {"big": "[9007199254740993]", "most": "Infinity", "gap": "[null]", "fits": [2**53]}
    assert "give big, most, gap there as JSON text" in exported["notices"][-1]
    place = json.loads(
        re.search(r'{"engine".*?"}', pipeline["deploymentSpec"]["executors"]["exec-tidy"]["container"]["command"][-1])[
            0
        ]
    )
    for run_id, told in (("{{$.pipeline_job_uuid}}", "2.5 or later"), ("one", "'big' takes JSON")):
        run = json.dumps({"id": run_id, "params": {"big": "text"}, "as_json": ["big"]})
        assert entry.main(place, "run", "tidy", run, "") == 1
        assert told in capsys.readouterr().out


def test_what_an_engine_cannot_express_is_refused_by_name(project, for_a_cluster):
    def refusal(*arguments):
        return project.refusal("export", *arguments, "--storage", for_a_cluster)

    assert "Step 'class' sets gpu, cpu_limit, kubernetes_pod_annotations" in refusal("airflow", "flow.rail.yaml")
    assert "cannot take --only" in refusal("kubeflow", "flow.rail.yaml", "--only", "class")
    assert "is for Dask" in (
        project.cli("runtimes", "add", "d", "--engine", "dask", "--address", "dask://127.0.0.1:1")
        and refusal("airflow", "fit.py", "--runtime", "d")
    )
    assert "must hold no credentials" in project.refusal(
        "export", "airflow", "fit.py", "--storage", "s3://key:secret@bucket"
    )
    assert "cannot be used" in project.refusal("export", "airflow", "fit.py", "--storage", "nowhere://bucket")
    project.pipeline("steps: {all: {run: flow.rail.yaml, for_each: {note: [a]}, concurrency: 1}}", "outer.rail.yaml")
    assert "Step 'all' runs a whole pipeline" in refusal("kubeflow", "outer.rail.yaml")
    for name in ("_hidden", "self"):
        assert f"cannot name a parameter '{name}'" in refusal("kubeflow", "fit.py", "-p", name, "1")
    project.write("job/10_step.sql", "SELECT 1")
    project.write("job/config.ini", "[job]\nschedule_cron = 5 4 * * *\n[vdk]\npostgres_password = hunter2")
    assert "config.ini holds postgres_password" in refusal("airflow", "job")
    project.write("fit_dag.py", "mine")
    assert not for_a_cluster.exists()
    assert "is not from nbrail" in refusal("airflow", "fit.py")

    def dag(*arguments):
        return project.cli("export", "airflow", *arguments, "-o", "-").stdout

    project.write("job/config.ini", "[job]\nschedule_cron = 5 4 * * *")
    assert "CronTriggerTimetable('5 4 * * *', timezone='UTC')" in dag("job")
    project.cli("schedule", "add", "fit.py", "--cron", "0 6 * * 1", "--timezone", "Europe/Oslo")
    assert "CronTriggerTimetable('0 6 * * 1', timezone='Europe/Oslo')" in dag("fit.py")
    project.cli("schedule", "add", "fit.py", "--cron", "0 7 * * 2", "--name", "second")
    assert "'second'" in refusal("airflow", "fit.py")
    ids = {re.search("dag_id='(.*)'", dag(project.write(f"{name}.py", "")))[1] for name in ("東京 2", "大阪 2", "é 2")}
    assert (len(ids), "e_2" in ids) == (3, True)
    assert "schedule=None" in dag("fit.py", "--cron", "none")
    texts = [
        node.value for node in ast.walk(ast.parse(dag("flow.rail.yaml", "--pods"))) if isinstance(node, ast.Constant)
    ]
    assert texts.count(HOSTILE) == 2


def test_runtimes_are_kept_and_checked(project):
    add = ("runtimes", "add", "air", "--engine", "airflow", "--address", "http://127.0.0.1:1")
    assert project.json(*add, "--storage", "shared", "--pods")["storage"] == str(project / "shared")
    assert "already" in project.refusal(*add)
    changed = project.json("runtimes", "set", "air", "--no-pods", "--storage", "", "--token-variable", "AIR_TOKEN")
    assert project.json("runtimes", "list") == [changed]
    assert (changed["pods"], changed["storage"], changed["address"]) == (False, None, "http://127.0.0.1:1")
    findings = project.json("runtimes", "test", "air", exit_code=1)
    assert [each["passed"] for each in findings] == [False] * 3
    assert "AIR_TOKEN, which is not set" in findings[0]["message"]
    assert "go together" in project.refusal("runtimes", "set", "air", "--username", "me")
    assert "takes no experiment" in project.refusal("runtimes", "set", "air", "--experiment", "x")
    assert "must hold no credentials" in project.refusal("runtimes", "set", "air", "--address", "https://me:pw@host")
    assert "means this machine" in project.refusal("runtimes", "add", "local", "--engine", "airflow")
    prune = "runtimes", "prune", "air", "--keep-days"
    assert "has no storage" in project.refusal(*prune, "1")
    project.cli("runtimes", "set", "air", "--storage", "shared")
    assert "must be above 0" in project.refusal(*prune, "0")
    os.utime(project.write(f"shared/blobs/{'0' * 64}", "old"), (0, 0))
    assert "Nothing was deleted" in project.cli(*prune, "1").stdout
    assert "Deleted 0 runs and 1 shared file in" in project.cli(*prune, "1", "--yes").stdout
    assert "nothing to delete" in project.cli(*prune, "1").stdout
    project.cli("runtimes", "remove", "air")
    assert "There is no runtime 'air'" in project.refusal("runtimes", "remove", "air")

    project.notebook(
        "import os, numpy as np\n%matplotlib inline\nfrom sklearn import (\nsvm)",
        "%%time\nimport helper, not_installed",
    )
    project.write("helper.py", "\ufeffimport yaml, pandas")
    project.write("requirements.txt", "\ufeffpandas>=2; python_version > '3'\r\nnbrail\r\n")
    result = project.cli("export", "dockerfile", "job.ipynb")
    assert "not_installed" in result.stderr
    text = (project / "Dockerfile").read_text()
    asked = json.loads(text.partition("RUN ")[2].replace("\\\n", "").splitlines()[0])[5:]
    names = {re.match(r"[\w-]+", each)[0].lower() for each in asked}
    assert names >= {"numpy", "scikit-learn", "pyyaml", "ipykernel", "kfp"}
    assert not names & {"nbrail", "helper", "os"}
    assert 'pandas>=2; python_version > "3"' in asked


@thorough
def test_metrics_and_secrets_on_kubeflows_local_runner(project, for_a_cluster):
    file = project.json("export", "kubeflow", "flow.rail.yaml", "--storage", for_a_cluster)["file"]
    result = Kubeflow(project.scratch).run(file, {}, {"NBRAIL_SECRET_TOKEN": "in-the-pod"})
    assert result.returncode == 0, result.stdout
    outputs = [
        json.loads(path.read_text()) for path in (project.scratch / "pipeline-root").rglob("executor_output.json")
    ]
    metrics = [each["artifacts"]["metrics"]["artifacts"][0]["metadata"] for each in outputs if "artifacts" in each]
    assert sorted(each["score"] for each in metrics) == [0.5, 1]
    assert "****" in result.stdout
    assert "in-the-pod" not in result.stdout + "".join(
        path.read_text() for path in (for_a_cluster / "runs").rglob("*.*") if path.is_file()
    )


@thorough
def test_a_data_jobs_state_and_secrets_under_airflow(project):
    project.write(
        "job/10_count.py",
        "def run(job_input):\n    runs = job_input.get_property('runs') + 1\n"
        "    job_input.set_all_properties({'runs': runs})\n"
        "    print('run', runs, job_input.get_secret('token') == 'from-airflow')",
    )
    project.cli("properties", "set", "job", "runs", "10", "--typed")
    with contextlib.closing(Airflow(project.scratch)) as airflow:
        project.cli("export", "airflow", "job", "-o", airflow.dags, "--cron", "0 6 * * *")
        for count in (11, 12):
            assert (
                f"run {count} True"
                in airflow.cli("dags", "test", "job", env={"AIRFLOW_VAR_TOKEN": "from-airflow"}).stdout
            )


_BUILD_PODS = """
import json, runpy, sys, types
dag = runpy.run_path(sys.argv[1])["dag"]
lister, mapped = dag.task_dict["class.items"], dag.task_dict["class"]
variables = mapped.expand_input.value["env_vars"].callables[0]
step, odd = (mapped.unmap({"env_vars": variables(item)}) for item in ("class[2]", sys.argv[3]))
pods = []
for task in (lister, step, odd):
    task.hook = type("NoCluster", (), {"is_in_cluster": False, "__getattr__": lambda *_: lambda: None})()
    context = {"run_id": "one", "params": dag.params.dump(), "dag_run": types.SimpleNamespace(conf=None)}
    task.render_template_fields(context, dag.get_template_env())
    pods.append(task.build_pod_request_obj().to_dict())
json.dump([pods, step.retries, step.execution_timeout.total_seconds()], open(sys.argv[2], "w"), default=str)
"""


@thorough
def test_airflows_pods_are_built_and_their_command_runs(project, for_a_cluster):
    """There is no cluster here, so this runs the container's command as a process."""
    with contextlib.closing(Airflow(project.scratch, "apache-airflow-providers-cncf-kubernetes")) as airflow:
        file = project.json(
            "export", "airflow", "flow.rail.yaml", "--storage", for_a_cluster, "--pods", "--namespace", "ml"
        )["file"]
        subprocess.run(
            [airflow.bin / "python", "-c", _BUILD_PODS, file, project / "pods.json", HOSTILE],
            env=airflow.env,
            check=True,
        )
    (lister, pod, odd), retries, seconds = json.loads((project / "pods.json").read_text())
    container = pod["spec"]["containers"][0]
    assert (container["image"], pod["metadata"]["namespace"], retries, seconds) == ("team/fit:1", "ml", 2, 2400)
    assert container["resources"]["limits"] == {"cpu": "2", "memory": "512Mi", "amd.com/gpu": "1"}
    assert pod["metadata"]["annotations"]["note"] == "{{ kept }}"
    assert [mount["mount_path"] for mount in container["volume_mounts"]] == ["/data", "/dev/shm"]
    assert {each["name"] for each in container["env"]} == {"DB", "NBRAIL_SECRET_TOKEN", "NBRAIL_ITEM"}
    (item,) = (each["value"] for each in odd["spec"]["containers"][0]["env"] if each["name"] == "NBRAIL_ITEM")
    assert json.loads(item) == HOSTILE
    assert "$" not in "".join([*container["command"], *container["args"], item])
    env = airflow.env | {each["name"]: each["value"] or "from-kubernetes" for each in container["env"]}
    listing = lister["spec"]["containers"][0]
    subprocess.run([*listing["command"], *listing["args"][:-1], project / "xcom.json"], env=airflow.env, check=True)
    assert json.loads((project / "xcom.json").read_text()) == ["class[1]", "class[2]"]
    subprocess.run([*container["command"], *container["args"]], env=env, check=True)
    report = json.loads(next(for_a_cluster.rglob("*.1.json")).read_text())
    assert report["record"]["returns"] == {"score": 1.0, "note": HOSTILE}
