"""Compiles a pipeline for Kubeflow Pipelines 2, with Kubeflow's own SDK."""

import inspect
import json
import keyword
import math
import re
import runpy
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from google.protobuf.json_format import MessageToDict
from kfp import dsl, kubernetes

from nbrail.errors import BadInput
from nbrail.portable.bundle import boot_code
from nbrail.portable.entry import SKIPPED
from nbrail.portable.tasks import VERDICT, Task, identifier, last_of

from .consignment import Consignment, scalars_in
from .pods import Pod

# On a cluster, `backoff_max_duration` is no cap on the delay but a deadline for all attempts, which ends a running one.
_NO_DEADLINE = "8760h"
# The SDK keeps the pipeline under construction in a global.
_compiling = threading.Lock()

# Kubeflow takes a component as the source of a function, whose arguments are its inputs.
_COMPONENTS = """
from kfp.dsl import Metrics, Output

def run(nbrail_task: str, nbrail_run: str, metrics: Output[Metrics], nbrail_item: str, %(inputs)s) -> str:
%(start)s
    for name, value in answer["returns"].items():
        if type(value) in (int, float):
            metrics.log_metric(name, value)
    return answer["status"]

def items(nbrail_task: str, nbrail_run: str, nbrail_item: str, %(inputs)s) -> list:
%(start_listing)s
    return answer

def check(nbrail_task: str, nbrail_run: str, nbrail_item: str, %(inputs)s) -> str:
%(start_listing)s
    return "run" if answer else "skip"
"""

_START = """\
    import json, subprocess, sys, tempfile

    boot = %(boot)r
    defers = %(defers)r and nbrail_task != %(verdict)r
    run = {"id": nbrail_run, "item": nbrail_item or None, "repeats": defers}
    run = json.dumps({**run, "params": %(params)s, "as_json": %(as_json)r})
    with tempfile.NamedTemporaryFile("r") as file:
        code = subprocess.call([sys.executable, "-c", boot, %(place)r, %(verb)r, nbrail_task, run, file.name])
        answer = json.loads(file.read() or "null")
    if code not in (0, %(skipped)d) and (answer is None or not defers):
        sys.exit(1)"""


def compile_pipeline(consignment: Consignment) -> str:
    with _compiling, tempfile.TemporaryDirectory() as folder:
        pipeline = _Builder(consignment, Path(folder)).pipeline()
    # Not by the SDK's own writer, which quotes the defaults in a comment, so that a line break in one breaks the file.
    specs = [pipeline.pipeline_spec, *([pipeline.platform_spec] if pipeline.platform_spec.platforms else [])]
    text = yaml.safe_dump_all(map(MessageToDict, specs))
    return f"# Exported by nbrail. To change it, edit the pipeline and export it again.\n{text}"


def _plain_name(name: str) -> str:
    return identifier(name, 100).replace("_", "-").lower()


class _Builder:
    def __init__(self, consignment: Consignment, folder: Path) -> None:
        self._consignment = consignment
        offered = consignment.bundle.offered
        # Kubeflow's `ignore_upstream_failure` makes a task an exit hook of each that it follows: it runs once for each
        # of them, and nothing can follow it. So a failed step passes instead, and the last task fails the run.
        self._defers_failure = any(task.always for task in consignment.tasks)
        as_json = [name for name, value in offered.items() if not all(map(_is_held, scalars_in(value)))]
        self._defaults = {name: json.dumps(value) if name in as_json else value for name, value in offered.items()}
        for name in offered:
            if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or keyword.iskeyword(name) or name == "self":
                raise BadInput(
                    f"Kubeflow cannot name a parameter '{name}'. Use a letter, and then letters, digits and "
                    "underscores, but no word of Python's."
                )
        if as_json:
            consignment.notices.append(
                f"Kubeflow has no null, and no numbers but doubles, so give {', '.join(as_json)} there as JSON text."
            )
        start = {
            "boot": boot_code(),
            "place": json.dumps(consignment.place()),
            "params": "{" + ", ".join(f"{name!r}: param_{name}" for name in offered) + "}",
            "as_json": as_json,
            "skipped": SKIPPED,
            "defers": self._defers_failure,
            "verdict": VERDICT,
        }
        inputs = ", ".join(f"param_{name}: {type(value).__name__}" for name, value in self._defaults.items())
        parts = {"start": _START % (start | {"verb": "run"}), "start_listing": _START % (start | {"verb": "items"})}
        (source := folder / "components.py").write_text(_COMPONENTS % (parts | {"inputs": inputs}))
        self._functions = runpy.run_path(str(source))

    def pipeline(self) -> Any:
        tasks = self._consignment.tasks
        # The SDK builds one pipeline at a time.
        guarded = {task.id: self._guarded(task) for task in tasks if task.is_mapped or task.may_be_skipped}

        def whole(**params: Any) -> None:
            made: dict[str, Any] = {}
            for task in tasks:
                made[task.id] = guarded[task.id](**params) if task.id in guarded else self._step(task, params)
                made[task.id].after(*(made[each] for each in task.needs))
                made[task.id].set_display_name(task.step.label or task.name)
            if self._defers_failure:
                verdict = self._call("run", VERDICT, VERDICT, self._consignment.helper_pod(tasks[0]), params)
                verdict.after(*(made[each] for each in last_of(tasks)))

        name = self._consignment.name
        description = "\n\n".join(self._consignment.bundle.pipeline.comments) or None
        return dsl.pipeline(
            self._with_parameters(whole),
            name=_plain_name(self._consignment.stem),
            display_name=name,
            description=description,
        )

    def _guarded(self, task: Task) -> Any:
        """A pipeline of its own, since Kubeflow lets no task follow one that is inside a condition."""
        helper = self._consignment.helper_pod(task)

        def guarded(**params: Any) -> None:
            if task.is_mapped:
                items = self._call("items", f"{task.id}_items", task.id, helper, params)
                with dsl.ParallelFor(items.output, parallelism=task.concurrency) as item:
                    self._step(task, params, item)
            else:
                verdict = self._call("check", f"{task.id}_check", task.id, helper, params)
                with dsl.If(verdict.output == "run"):
                    self._step(task, params)

        kind = "each" if task.is_mapped else "if"
        return dsl.pipeline(self._with_parameters(guarded), name=self._task_name(f"{task.id}-{kind}"))

    def _step(self, task: Task, params: dict[str, Any], item: Any = "") -> Any:
        made = self._call("run", task.id, task.id, self._consignment.pod(task), params, item)
        if task.retries:
            delay = f"{math.ceil(task.setting('retry_delay'))}s"
            made.set_retry(task.retries, backoff_duration=delay, backoff_factor=2, backoff_max_duration=_NO_DEADLINE)
        return made

    def _call(self, function: str, name: str, task_id: str, pod: Pod, params: dict[str, Any], item: Any = "") -> Any:
        installs = self._consignment.runtime.install
        component = dsl.component(
            self._functions[function],
            base_image=pod.image,
            install_kfp_package=installs,
            packages_to_install=self._consignment.libraries if installs else None,
        )
        component.name = component.component_spec.name = self._task_name(name)
        arguments = {f"param_{key}": value for key, value in params.items()}
        made = component(nbrail_task=task_id, nbrail_run=dsl.PIPELINE_JOB_ID_PLACEHOLDER, nbrail_item=item, **arguments)
        # A step may read a database or the network, so Kubeflow must not reuse its result unasked.
        made.set_caching_options(False)
        _equip(made, pod, name)
        return made

    def _task_name(self, name: str) -> str:
        """Argo, which carries a run out, takes no task that starts with a digit, and gets a NAME-driver for each."""
        name = _plain_name(name)
        # The SDK would take a file whose pipeline is named like one of its components for that component.
        is_taken = name == _plain_name(self._consignment.stem) or name.endswith("-driver")
        return "step-" * name[0].isdigit() + name + "-step" * is_taken

    def _with_parameters(self, function: Callable[..., None]) -> Callable[..., None]:
        """The SDK reads a pipeline's parameters from its function's signature, and passes them by position."""

        def by_position(*values: Any) -> None:
            function(**dict(zip(self._defaults, values, strict=True)))

        parameters = [
            inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=type(value), default=value)
            for name, value in self._defaults.items()
        ]
        by_position.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return by_position


def _is_held(scalar: Any) -> bool:
    """Whether Kubeflow can hold it as it is."""
    if isinstance(scalar, int):
        return abs(scalar) <= 2**53
    return math.isfinite(scalar) if isinstance(scalar, float) else scalar is not None


def _equip(made: Any, pod: Pod, name: str) -> None:
    for amounts, setters in (
        (pod.requests, {"cpu": made.set_cpu_request, "memory": made.set_memory_request}),
        (pod.limits, {"cpu": made.set_cpu_limit, "memory": made.set_memory_limit}),
    ):
        for kind, amount in amounts.items():
            if kind in setters:
                setters[kind](amount)
            else:
                made.set_accelerator_type(kind).set_accelerator_limit(int(amount))
    for secret, optional in pod.secrets:
        kubernetes.use_secret_as_env(made, secret.name, {secret.key: secret.env_var}, optional=optional)
    for volume in pod.volumes:
        if volume.read_only:
            raise BadInput(
                f"Step '{name}': Kubeflow cannot mount {volume.pvc_name} with read_only. Make the claim read-only."
            )
        kubernetes.mount_pvc(made, volume.pvc_name, volume.path, sub_path=volume.sub_path or "")
    for toleration in pod.tolerations:
        kubernetes.add_toleration(made, **toleration)
    for key, value in pod.labels.items():
        kubernetes.add_pod_label(made, key, value)
    for key, value in pod.annotations.items():
        kubernetes.add_pod_annotation(made, key, value)
    if pod.shared_memory:
        kubernetes.empty_dir_mount(made, "shm", "/dev/shm", medium="Memory", size_limit=pod.shared_memory)
