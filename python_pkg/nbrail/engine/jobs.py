"""Turns a step into a job, with its values filled in."""

import dataclasses
import functools
import hashlib
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nbrail.errors import BadInput
from nbrail.formats.data_job import as_notebook
from nbrail.formats.notebook import Notebook, NotebookReader
from nbrail.formats.parameters.injection import inject_parameters
from nbrail.formats.parameters.resolution import convert_values
from nbrail.kernels.specs import Launch
from nbrail.model.parameter_values import to_json_value, to_text
from nbrail.model.request import RunRequest
from nbrail.runtime.frozen import r_variables, working_path
from nbrail.runtime.jobs.state import JobState
from nbrail.runtime.kedro.catalogs import FILE_NAME as CATALOG_FILE
from nbrail.runtime.kedro.project import NO_TELEMETRY
from nbrail.steps.context import Job
from nbrail.steps.in_kernel import DataJob
from nbrail.steps.map_keys import encode_map_keys
from nbrail.steps.notebook import NotebookJob

from .declared import Declared
from .expressions import ExpressionError, Named
from .graph import Item, Node, runs_in_kernel
from .kedro_projects import KedroProjects
from .launches import Launcher, is_lone
from .selection import Selection


class JobMaker:
    """Its methods block, and raise BadInput or ExpressionError."""

    def __init__(
        self,
        run_id: str,
        request: RunRequest,
        launcher: Launcher,
        notebooks: NotebookReader,
        selection: Selection,
        home: Path,
        kedro: KedroProjects,
    ) -> None:
        self._run_id = run_id
        self._request = request
        self._launcher = launcher
        self._notebooks = notebooks
        self._selection = selection
        self._home = str(home)
        self._kedro = kedro
        # What stands for a secret that is not set here. A step that runs elsewhere finds its secrets there.
        self.absent_secret: Callable[[str], Any] | None = None
        self._started = time.strftime("%m%d%H%M%S")
        self._state_of = functools.cache(functools.partial(JobState, home))

    def job(self, item: Item, returns_path: Path) -> tuple[Job, list[str]]:
        """Also gives notices for the user."""
        node, step, pipeline = item.node, item.node.step, item.node.scope.pipeline
        launch, notices = self._launcher.launch(pipeline, step, item.setting("kernel"))
        timeout = self._request.timeout or item.setting("timeout")
        if step.kind == "node":
            return self._kedro.job(item, self._with_variables(launch, item, {}, returns_path), timeout), notices
        offered = {} if pipeline.from_elyra else node.scope.params
        own = item.evaluate(step.params)
        if not runs_in_kernel(step):
            params = offered | item.variables | own
            argv = [*launch.argv, *map(to_text, item.evaluate(step.args))]
            launch = self._with_variables(dataclasses.replace(launch, argv=argv), item, params, returns_path)
            code = node.file.read_bytes().decode("utf-8-sig", "surrogateescape")
            return Job(node.file, [code], to_json_value(params), step.returns, launch, timeout), notices

        notebook = self._notebook(node)
        defined = {parameter.name for parameter in notebook.parameters}
        arguments = self._request.arguments | (
            offered | item.variables | own if step.process or step.kind == "sql" else {}
        )
        if step.process or step.kind == "sql":
            params = {name: value for name, value in arguments.items() if name in defined}
        else:
            params = {name: value for name, value in offered.items() if is_lone(pipeline) or name in defined}
            params |= {name: value for name, value in item.variables.items() if not defined or name in defined} | own
        assert launch.spec
        language = launch.spec.language.lower() or notebook.language
        params = convert_values(notebook.parameters, params)
        cells, injection_notices = inject_parameters(notebook, params, language, self._request.code_params)
        code_cells = [cell.source for cell in cells if notebook.runs(cell)]
        later = (
            [each for each in node.scope.sequence[node.position + 1 :] if self._is_selected(each)]
            if step.process
            else []
        )
        return NotebookJob(
            file=node.file,
            code=code_cells,
            params=to_json_value(params),
            returns=step.returns,
            launch=self._with_variables(launch, item, {}, returns_path),
            timeout=timeout,
            notebook=notebook,
            cells=cells,
            language=language,
            cell_timeout=self._request.cell_timeout or item.setting("cell_timeout"),
            data_job=DataJob(
                str(node.folder),
                encode_map_keys(arguments),
                self._home,
                self._run_id,
                self._get_retry_journal_path(item),
            ),
            shares_kernel=bool(later),
            foreseen_code=code_cells if step.kind == "notebook" else self._foresee([node, *later]),
        ), notices + injection_notices

    def declared(self, item: Item) -> Declared:
        """A step also has the inputs of the steps that include it, and a data job's last step has the job's outputs."""
        # A node's datasets are its inputs. The process tells which files those are.
        is_fed = item.node.step.kind == "node" and bool(self._kedro.datasets_read(item))
        inputs: list[str] | None = [] if is_fed else None
        for part in item.lineage():
            if (patterns := part.node.step.inputs) is not None:
                inputs = [*(inputs or ()), *self._paths(part, patterns, absolute=part is not item)]
        scope = item.node.scope
        ends_job = scope.owner and scope.pipeline.is_job and item.node is scope.sequence[-1]
        has_outputs = any("outputs" in part.node.step.model_fields_set for part in item.lineage())
        return Declared(inputs, self.declared_outputs(scope.owner if scope.owner and ends_job else item), has_outputs)

    def declared_outputs(self, item: Item) -> list[str]:
        return self._paths(item, item.node.step.outputs, absolute=False)

    def folder(self, item: Item) -> str:
        """Where its declared paths start. A data job, which is a folder, runs in itself."""
        node = item.node
        return self._launcher.folder(
            node.scope.pipeline, node.file / "step" if node.step.kind in ("job", "kedro") else node.file
        )

    def states_of(self, item: Item) -> list[JobState]:
        """Those whose secrets the step can come by."""
        folders = [str(item.node.folder), *(part.node.scope.pipeline.folder for part in item.lineage())]
        return [self._state_of(folder) for folder in dict.fromkeys(folders)]

    def _get_retry_journal_path(self, item: Item) -> str | None:
        if not item.setting("retries"):
            return None
        step_digest = hashlib.sha256(os.fsencode(item.name)).hexdigest()[:16]
        return os.path.join(self._home, "runs", self._run_id, f"retry-{step_digest}.jsonl")

    def _notebook(self, node: Node) -> Notebook:
        return (
            self._notebooks.read(node.file) if node.step.kind == "notebook" else as_notebook(node.file, node.step.kind)
        )

    def _is_selected(self, node: Node) -> bool:
        return any(map(self._selection.includes, node.leaves()))

    def _foresee(self, nodes: list[Node]) -> list[str]:
        """SQL affects no import, so the libraries of the first Python step after it can be preloaded."""
        notebook = next((self._notebook(node) for node in nodes if node.step.kind != "sql"), None)
        return [cell.source for cell in notebook.cells if notebook.runs(cell)] if notebook else []

    def _paths(self, item: Item, patterns: list[str], *, absolute: bool) -> list[str]:
        """An expression may give one path, a list of them, or null for none."""
        values = to_json_value(item.evaluate(patterns))
        paths = [
            path for value in values for path in (value if isinstance(value, list) else [value]) if path is not None
        ]
        if wrong := [path for path in paths if not isinstance(path, str) or not path or "\0" in path]:
            raise ExpressionError(f"{json.dumps(wrong[0])[:80]} is not a path.")
        return [os.path.join(self.folder(item), path) for path in paths] if absolute else paths

    def _with_variables(self, launch: Launch, item: Item, params: dict[str, Any], returns_path: Path) -> Launch:
        scope, step = item.node.scope, item.node.step
        # The environment wins over a parameter's default, but not over a value that the run was given.
        defaults = {parameter.name: parameter.default for parameter in scope.pipeline.parameters}
        values = {
            name: scope.params[name]
            for name in step.env_params
            if name in scope.params and (name not in launch.env or scope.params[name] != defaults.get(name))
        }
        values |= params
        for part in item.lineage():
            if part.node.step.env:
                secrets = Named(
                    "secrets", self._state_of(part.node.scope.pipeline.folder).secrets(), self.absent_secret
                )
                values |= part.evaluate(part.node.step.env, secrets=secrets)
        own = {name: to_text(value) for name, value in values.items()}
        for name, value in own.items():
            if not name or "=" in name or "\0" in name + value:
                raise BadInput(f"{name!r} cannot be passed as an environment variable.")
        run_env = {"NBRAIL_RUN_ID": self._run_id, "NBRAIL_STEP": item.name, "NBRAIL_RETURNS": str(returns_path)}
        run_env["PWD"] = launch.cwd
        if step.kind == "notebook":
            run_env["JPY_SESSION_NAME"] = working_path(item.node.file)
        run_env |= NO_TELEMETRY | r_variables(str(item.node.file), launch.env)
        # A run that a step starts must not inherit that step's.
        if (catalog := _catalog_of(item)) or "NBRAIL_CATALOG" in launch.env:
            run_env["NBRAIL_CATALOG"] = os.path.relpath(working_path(catalog), launch.cwd) if catalog else ""
        if scope.pipeline.from_elyra:
            own["ELYRA_RUNTIME_ENV"], run_env["ELYRA_RUN_NAME"] = "local", f"{scope.pipeline.name}-{self._started}"
        return dataclasses.replace(launch, env=launch.env | own, run_env=run_env, own_variables=frozenset(own))


def _catalog_of(item: Item) -> str | None:
    """The one beside its pipeline, or else beside a pipeline that includes that."""
    folders = (part.node.scope.pipeline.folder for part in reversed(item.lineage()))
    return next(filter(os.path.isfile, (os.path.join(folder, CATALOG_FILE) for folder in folders)), None)
