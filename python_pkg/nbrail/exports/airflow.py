"""Writes a pipeline as a DAG file for Airflow 3. The users' text enters it only as Python literals."""

import hashlib
import keyword
import math
from dataclasses import dataclass
from typing import Any

from nbrail.errors import BadInput
from nbrail.model.parameter_values import to_json_value
from nbrail.portable.bundle import boot_code
from nbrail.portable.entry import BLOCKED, BUNDLE_PARAM, SKIPPED
from nbrail.portable.runner import secret_variable
from nbrail.portable.tasks import VERDICT, Task, last_of

from .consignment import Consignment, scalars_in
from .literals import Code, call, literal
from .pods import cluster_of, manifest_of

_JSON_TYPES = {"string": "string", "integer": "integer", "number": "number", "boolean": "boolean", "list": "array"}
# The names that a step's variable must not hide: the file's own, and the built-in ones that it uses.
_TAKEN = {
    *("dag", "get_current_context", "items", "json", "literal", "os", "pod", "runner", "step", "subprocess", "sys"),
    *("task", "tempfile", "timedelta", "dict", "isinstance", "print", *keyword.kwlist),
}

_ON_WORKERS = '''
def runner(verb, name, item=None, secrets=None):
    """Starts nbrail's runner in a process of its own, and gives its answer."""
    context = get_current_context()
    conf = context["dag_run"].conf or {}
    run = {"id": context["run_id"], "params": {**context["params"], **conf}, "item": item}
    found = {variable: Variable.get(secret, default=None) for variable, secret in (secrets or {}).items()}
    env = {**os.environ, **{variable: value for variable, value in found.items() if value is not None}}
    with tempfile.NamedTemporaryFile("r") as answer:
        command = [PYTHON, "-c", BOOT, json.dumps(PLACE), verb, name, json.dumps(run), answer.name]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
        with subprocess.Popen(command, env=env, **output) as process:
            try:
                for line in process.stdout:
                    print(line, end="")
            except BaseException:
                process.terminate()
                raise
        result = json.loads(answer.read() or "null")
    message = result["message"] if isinstance(result, dict) else "The runner failed. The log above says why."
    if process.returncode == %(skipped)d:  # Its condition is false.
        raise AirflowSkipException(message)
    if process.returncode == %(blocked)d:  # A step before it has failed, so another try is of no use.
        raise AirflowFailException(message)
    if process.returncode:
        raise RuntimeError(message)
    return result


def step(name, each=None, secrets=None, **options):
    """A task that runs a step, or one for `each` of its items. What the step returns is its XCom."""

    @task(task_id=name, multiple_outputs=False, **options)
    def run(item=None):
        get_current_context()["item"] = item
        return runner("run", name, item, secrets)["returns"]

    return run() if each is None else run.override(map_index_template="{{ item }}").expand(item=each)


def items(name, **options):
    """A task that lists the items of a step."""
    return task(task_id=f"{name}.items", **options)(lambda: runner("items", name))()
'''

_IN_PODS = '''
def pod(verb, name, answer, spec):
    """The arguments of a pod that starts nbrail's runner. Kubernetes would expand a `$` in them."""
    run = '{"id": run_id, "params": dict(params, **(dag_run.conf or {}))}'
    run = "{{ " + run + ' | tojson | replace("$", "\\\\\\\\u0024") }}'
    return {
        "namespace": NAMESPACE,
        "cmds": [PYTHON, "-c", literal(BOOT), literal(json.dumps(PLACE).replace("$", "\\\\u0024"))],
        "arguments": [verb, name, run, answer],
        "pod_template_dict": literal(spec),
        # Airflow's two minutes are too few to add a node or to pull a large image.
        "startup_timeout_seconds": GRACE.seconds,
    }


def step(name, spec, each=None, **options):
    """A pod that runs a step, or one for `each` of its items."""
    options |= pod("run", name, "", spec) | {"task_id": name, "skip_on_exit_code": %(skipped)d}
    if each is None:
        return KubernetesPodOperator(**options)
    # Airflow would take braces in an item for a template.
    escapes = {ord("$"): "\\\\u0024", ord("{"): "\\\\u007b"}
    variables = each.map(lambda item: {"NBRAIL_ITEM": json.dumps(item).translate(escapes)})
    return KubernetesPodOperator.partial(**options).expand(env_vars=variables)


def items(name, spec, **options):
    """A pod that lists the items of a step."""
    options |= pod("items", name, "/airflow/xcom/return.json", spec)
    return KubernetesPodOperator(task_id=f"{name}.items", do_xcom_push=True, **options).output
'''


@dataclass(frozen=True)
class Dag:
    id: str
    text: str


def write_dag(
    consignment: Consignment, schedule: tuple[str, str] | None = None, *, for_submission: bool = False
) -> Dag:
    """`schedule` is a cron expression and its time zone.

    A DAG for submission gets its bundle with each run. So it changes, and Airflow reads it anew, only with the
    pipeline's shape, which its id then tells.
    """
    if not consignment.has_pods:
        _check_fit_for_workers(consignment)
    name = consignment.name if consignment.name.replace("-", "_") == consignment.stem else consignment.stem
    text = _text(consignment, name, schedule, for_submission)
    if for_submission:
        name = f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
        text = _text(consignment, name, schedule, for_submission)
    return Dag(name, text)


def _check_fit_for_workers(consignment: Consignment) -> None:
    refused, unheeded = [], set()
    for task in consignment.tasks:
        needs_pod = sorted(cluster_of(task).model_fields_set - {"cos_object_prefix", "gpu_vendor"})
        if task.members and (needs_pod := ["gpu"] * bool(task.setting("gpu")) + needs_pod):
            refused.append(f"Step '{task.name}' sets {', '.join(needs_pod)}, which only a pod can give.")
        unheeded |= {name for name in ("image", "cpu", "memory") if task.setting(name)}
    if refused:
        raise BadInput("\n".join([*refused, "Have the steps run in pods: `--pods`, or that setting of the runtime."]))
    if unheeded:
        notice = f"Steps run on Airflow's own workers, so their {', '.join(sorted(unheeded))} count only with `--pods`."
        consignment.notices.append(notice)


def _text(consignment: Consignment, dag_id: str, schedule: tuple[str, str] | None, for_submission: bool) -> str:
    runtime, pods = consignment.runtime, consignment.has_pods
    options: dict[str, Any] = {"dag_id": dag_id, "dag_display_name": consignment.name}
    timetable = schedule and Code(f"CronTriggerTimetable({schedule[0]!r}, timezone={schedule[1]!r})")
    options |= {"schedule": timetable, "catchup": False, "tags": ["nbrail"]}
    options |= {"max_active_runs": 1} if schedule else {}
    options |= {"is_paused_upon_creation": False} if for_submission else {"params": _params(consignment)}
    # Airflow would take a text that ends with ".md" for the name of a file.
    options |= {"doc_md": f"{text}\n"} if (text := "\n\n".join(consignment.bundle.pipeline.comments)) else {}
    names = ["DAG", "Param", *(["literal"] if pods else ["Variable", "get_current_context", "task"])]
    imports = [
        *(f"import {module}" for module in (["json"] if pods else ["json", "os", "subprocess", "sys", "tempfile"])),
        "from datetime import timedelta",
        "",
        *["from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator"] * pods,
        f"from airflow.sdk import {', '.join(names)}",
        *["from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException"] * (not pods),
        *["from airflow.timetables.trigger import CronTriggerTimetable"] * bool(schedule),
    ]
    python = runtime.python or ("python" if pods else Code("sys.executable"))
    lines = [
        '"""Exported by nbrail. To change it, edit the pipeline and export it again."""',
        "",
        *imports,
        "",
        "# Where the steps' files are, and the runner that they travel with.",
        f"PLACE = {literal(consignment.place(with_bundle=not for_submission), 0)}",
        f"# It needs {', '.join(consignment.libraries)}, and what the steps import.",
        f"PYTHON = {literal(python, 0)}",
        *[f"NAMESPACE = {runtime.namespace!r}"] * pods,
        "# The runner holds a step's time limit. Airflow's is this much longer, for starting and moving files.",
        f"GRACE = timedelta(minutes={30 if pods else 10})",
        f'BOOT = """\n{boot_code()}"""',
        "",
        (_IN_PODS if pods else _ON_WORKERS) % {"skipped": SKIPPED, "blocked": BLOCKED},
        "",
        f"with {call('DAG', [], options, 0)} as dag:",
        *(f"    {line}" if line else "" for line in _body(consignment)),
    ]
    return "\n".join(lines) + "\n"


def _params(consignment: Consignment) -> dict[str, Code]:
    declared = {each.name: each for each in consignment.bundle.pipeline.parameters}
    params = {}
    for name, default in consignment.bundle.offered.items():
        if name == BUNDLE_PARAM or any(
            isinstance(each, float) and not math.isfinite(each) for each in scalars_in(default)
        ):
            raise BadInput(f"Airflow cannot hold the parameter '{name}': its name is taken, or its value is not JSON.")
        parameter, schema = declared.get(name), dict[str, Any]()
        if (
            parameter
            and default is not None
            and (kind := _JSON_TYPES.get(parameter.type))
            and default == to_json_value(parameter.default)
        ):
            schema["type"] = [kind, "null"] if parameter.nullable or default in ("", []) else kind
        schema |= {"description": parameter.help} if parameter and parameter.help else {}
        params[name] = Code(call("Param", [default], schema, 2))
    return params


def _body(consignment: Consignment) -> list[str]:
    tasks, lines, links = consignment.tasks, [], []
    for task in tasks:
        rule = {"trigger_rule": "all_done" if task.always else "none_failed"} if task.needs else {}
        first, options = _variable(task.id), dict[str, Any]()
        if task.is_mapped:
            first = f"{first}__items"
            spec = [manifest_of(consignment.helper_pod(task))] if consignment.has_pods else []
            lines.append(f"{first} = {call('items', [task.id, *spec], rule, 1)}")
            options |= {"each": Code(first)}
            options |= {"max_active_tis_per_dagrun": task.concurrency} if task.concurrency else {}
        secrets = {
            secret_variable(name): name for each in consignment.bundle.kits[task.id].secrets.values() for name in each
        }
        options |= {"secrets": secrets} if secrets and not consignment.has_pods else {}
        options |= _settings(task) | ({} if task.is_mapped else rule)
        spec = [manifest_of(consignment.pod(task))] if consignment.has_pods else []
        lines.append(f"{_variable(task.id)} = {call('step', [task.id, *spec], options, 1)}")
        links += [f"{_joined(task.needs)} >> {first}"] if task.needs else []
    if any(task.always for task in tasks):
        spec = [manifest_of(consignment.helper_pod(tasks[0]))] if consignment.has_pods else []
        lines.append("# Airflow judges a run by its last tasks, and a step that always runs would hide a failure.")
        lines.append(f"{VERDICT} = {call('step', [VERDICT, *spec], {'trigger_rule': 'all_done'}, 1)}")
        links.append(f"{_joined(last_of(tasks))} >> {VERDICT}")
    return [*lines, *([""] if links else []), *links]


def _settings(task: Task) -> dict[str, Any]:
    step, settings = task.step, dict[str, Any]()
    if (label := step.label or task.name) != task.id:
        settings["task_display_name"] = label
    if task.retries:
        delay = Code(f"timedelta(seconds={task.setting('retry_delay'):g})")
        settings |= {"retries": task.retries, "retry_delay": delay, "retry_exponential_backoff": 2}
    else:
        settings["retries"] = 0
    if (seconds := task.setting("timeout")) and not step.pipeline:
        settings["execution_timeout"] = Code(f"timedelta(seconds={seconds:g}) + GRACE")
    facts = {"Runs": step.file, "If": step.condition, "For each": step.for_each or None}
    settings["doc_md"] = " ".join(f"{what} `{value}`." for what, value in facts.items() if value is not None)
    return settings


def _variable(task_id: str) -> str:
    is_free = task_id.isidentifier() and task_id.islower() and task_id not in _TAKEN
    return task_id if is_free else f"_{task_id}"


def _joined(task_ids: list[str]) -> str:
    return _variable(task_ids[0]) if len(task_ids) == 1 else f"[{', '.join(map(_variable, task_ids))}]"
