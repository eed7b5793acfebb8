"""A pipeline as a flow: a recipe for each step, and a folder for what the step leaves."""

import glob
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from nbrail.engine.checks import file_of, pipelines_in
from nbrail.engine.declared import may_overlap
from nbrail.engine.plan import Plan, confine
from nbrail.errors import BadInput
from nbrail.formats.pipelines.source import kind_of
from nbrail.model.dataiku import DataikuExport
from nbrail.model.kedro import KedroOptions
from nbrail.model.parameter_values import encode_value
from nbrail.model.request import Caller, RunRequest
from nbrail.portable.bundle import Packer, runner_archive
from nbrail.portable.runner import secret_variable
from nbrail.runtime.credentials import is_credential_file

from .flow import Flow, Recipe, Store, legal_name, legal_names, recipe_code, runtime_files

_NAMES_SHOWN = 5


def read_native(request: DataikuExport, caller: Caller, home: Path, scratch: Path) -> Flow:
    if request.folders or request.tables or request.zones or request.kernel or request.kedro != KedroOptions():
        raise BadInput(f"{request.target} is not a Kedro project, so it takes none of Kedro's options.")
    run = RunRequest(target=request.target, params=request.params, text_params=request.text_params)
    plan = Plan("export", run, caller, home)
    packer = Packer(plan, home)
    if always_steps := [task.name for task in packer.tasks if task.step.always and task.needs]:
        raise BadInput(
            f"DSS ends a build at its first failure, so it cannot honour `always` on {', '.join(always_steps)}. "
            "Remove `always`, and run such a step from a DSS scenario."
        )
    code, data = _files(plan, packer)
    for path in (*code, *data):
        confine(path, caller)
    root = os.path.commonpath([packer.sources.root, *map(os.path.dirname, (*code, *data))])
    name, target = request.prefix + legal_name(plan.pipeline.name), os.path.relpath(plan.pipeline.file, root)

    # An id has no dot, so no step is called so.
    raw_name = f"{plan.pipeline.name}.inputs"
    names = legal_names([*(task.id for task in packer.tasks), raw_name], request.prefix)
    staged = _staged(data, root, scratch / "inputs") if request.upload else None
    raw = [Store("folder", names[raw_name], "raw inputs", is_raw=True, upload=staged)] if data else []
    folders = {task.id: Store("folder", names[task.id], "what the step leaves") for task in packer.tasks}

    ancestors: dict[str, set[str]] = {}
    zones: dict[str, list[Recipe]] = {}
    recipes = []
    for task in packer.tasks:
        ancestors[task.id] = {each for need in task.needs for each in (need, *ancestors[need])}
        earlier = [folder for id, folder in folders.items() if id in ancestors[task.id]]
        empty = [entry.path for entry in packer.bundle.kits[task.id].files if not entry.has_content]
        arguments = {
            "target": target,
            "params": encode_value(plan.params),
            "make_folders": sorted({os.path.relpath(path, root) for path in empty} - {"."}),
            "raw": raw[0] if raw else None,
            "earlier": earlier,
            "output": folders[task.id],
        }
        file = os.path.relpath(file_of(*task.lineage[-1]), root)
        script = recipe_code(name, "step", "run_step", file, task.id, arguments)
        kind = request.recipe_type or "python"
        recipes.append(Recipe(names[task.id], file, kind, script, [*raw, *earlier], [folders[task.id]]))
        zone = task.path[0] if len(task.path) > 1 else plan.pipeline.name
        zones.setdefault(request.prefix + zone, []).append(recipes[-1])
    return Flow(
        name=name,
        target=target,
        source={os.path.relpath(path, root): Path(path).read_bytes() for path in code},
        runtime=runtime_files("step") | {"runner.zip": runner_archive()},
        stores=[*raw, *folders.values()],
        recipes=recipes,
        zones=zones,
        notices=list(_notices(plan, packer, {*code, *data}, root)),
    )


def _files(plan: Plan, packer: Packer) -> tuple[list[str], list[str]]:
    """The source, and the data that steps declare or name, and none writes."""
    kits, pipelines = packer.bundle.kits.values(), list(pipelines_in(plan.pipeline))
    code = {path for task in packer.tasks for lineage in task.members for path in packer.sources.code(lineage)}
    # A recipe reads the pipeline anew, so that it too can be edited in DSS.
    code |= {each.file for each in pipelines} | {str(file_of(each, step)) for each in pipelines for step in each.steps}
    sent = {entry.path for kit in kits for entry in kit.files + kit.inputs if entry.has_content}
    inputs = {path for path in sent if not _is_output(path, plan)}
    code |= {path for path in inputs if kind_of(path)}
    return sorted(filter(os.path.isfile, code)), sorted(inputs - code)


def _is_output(path: str, plan: Plan) -> bool:
    return any(may_overlap(glob.escape(os.path.realpath(path)), output) for output in plan.outputs)


def _staged(files: list[str], root: str, folder: Path) -> Path:
    for path in files:
        copy = folder / os.path.relpath(path, root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    return folder


def _notices(plan: Plan, packer: Packer, sent: set[str], root: str) -> Iterator[str]:
    for task in packer.tasks:
        kit = packer.bundle.kits[task.id]
        if variables := [secret_variable(name) for names in kit.secrets.values() for name in names]:
            yield f"Secrets are never uploaded. In DSS, {task.name} reads its own from {', '.join(variables)}."
        if kit.state:
            yield f"{task.name} starts without the properties of its folder here, and keeps its own in DSS."
    left = [
        path
        for path in packer.bundle.left_out
        if path not in sent and not _is_output(path, plan) and not is_credential_file(path, root)
    ]
    if left:
        shown = ", ".join(os.path.relpath(path, root) for path in left[:_NAMES_SHOWN])
        more = " and more" * (len(left) > _NAMES_SHOWN)
        yield f"No step has these among its `inputs`, so DSS does not get them: {shown}{more}."
