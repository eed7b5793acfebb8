"""Chooses the kernel or interpreter of a step."""

import dataclasses
import functools
import os
import shlex
import shutil
from pathlib import Path

from nbrail.errors import BadInput
from nbrail.formats.notebook import NotebookReader
from nbrail.kernels.specs import Launch, choose_kernel, installed_kernels, plan_launch
from nbrail.model.pipeline import Pipeline, Step
from nbrail.model.request import Caller, KernelSpec, RunRequest
from nbrail.runtime.frozen import SNAPSHOT_VARIABLE, shell_arguments, working_path
from nbrail.steps.kedro.launching import project_launch

from .checks import file_of

_INTERPRETERS = {"r": "Rscript", "shell": "bash"}
_SHELLS = frozenset({"bash", "sh", "dash", "ksh", "zsh"})


class Launcher:
    def __init__(self, request: RunRequest, caller: Caller, target: Pipeline, notebooks: NotebookReader) -> None:
        self._request = request
        # A run that a deployed step starts must not import that step's snapshot.
        self._caller = caller.model_copy(
            update={"env": {name: value for name, value in caller.env.items() if name != SNAPSHOT_VARIABLE}}
        )
        self._target = target
        self._notebooks = notebooks
        self._of_kernels: dict[tuple[str, str], Launch] = {}
        self._of_projects: dict[tuple[str, str | None], Launch] = {}

    def folder(self, pipeline: Pipeline, file: Path) -> str:
        """Where a step of `pipeline` runs."""
        if pipeline.kedro:
            return working_path(pipeline.folder)
        # As in VDK. From JupyterLab, whose folder is of no interest, it is the job's own.
        keeps_callers = pipeline is self._target and pipeline.is_job and not self._caller.root
        return self._request.cwd or (self._caller.cwd if keeps_callers else working_path(file.parent))

    def launch(self, pipeline: Pipeline, step: Step, kernel: str | None) -> tuple[Launch, list[str]]:
        """Before any of the step's values are known. Also gives notices. Raises BadInput."""
        if step.kind == "node":
            return self.for_kedro(pipeline, kernel), []
        file = file_of(pipeline, step)
        folder = self.folder(pipeline, file)
        if step.process or step.kind == "sql":
            return dataclasses.replace(self._for_data_job(pipeline, kernel, folder), module_folder=str(file.parent)), []
        if step.kind == "notebook":
            notebook = self._notebooks.read(file)
            asked = self._asked(kernel, notebook.language)
            spec, notice = choose_kernel(self._kernels, asked, notebook.kernel_name, notebook.language)
            return dataclasses.replace(self._of_kernel(spec, folder), module_folder=str(file.parent)), [
                notice
            ] if notice else []
        if step.kind == "python":
            launch = self._python(kernel, "python3", folder)
            modules = os.path.dirname(os.path.realpath(file))
            return dataclasses.replace(
                launch, argv=[launch.argv[0], str(file)], is_python_script=True, module_folder=modules
            ), []
        if step.kind not in _INTERPRETERS:
            raise BadInput(f"{file.name} cannot run as a step.")
        argv = _script_command(self._interpreter(step, file), str(file))
        return Launch(None, argv, self._caller.env, folder, self._caller.limits), []

    def for_kedro(self, project: Pipeline, kernel: str | None) -> Launch:
        if (key := (project.folder, kernel)) not in self._of_projects:
            self._of_projects[key] = project_launch(project.folder, self._caller, self._asked(kernel, "python"))
        return self._of_projects[key]

    @functools.cached_property
    def _kernels(self) -> dict[str, KernelSpec]:
        return installed_kernels(self._caller)

    def _for_data_job(self, pipeline: Pipeline, kernel: str | None, folder: str) -> Launch:
        """All of its steps use the kernel of its first notebook."""
        notebooks = (
            self._notebooks.read(file_of(pipeline, step))
            for step in pipeline.steps
            if step.process and step.kind == "notebook"
        )
        named = next((notebook.kernel_name for notebook in notebooks if notebook.language == "python"), None)
        return self._python(kernel, named or "python3", folder)

    def _python(self, kernel: str | None, named: str, folder: str) -> Launch:
        spec, _ = choose_kernel(self._kernels, self._asked(kernel, "python"), named, "python")
        if not (launch := self._of_kernel(spec, folder)).is_python:
            raise BadInput(
                f"The kernel '{spec.name}' does not start as `python -m ipykernel_launcher`. Choose one that does."
            )
        return launch

    def _asked(self, own: str | None, language: str) -> str | None:
        """In a pipeline, `-k` is for the steps of that kernel's language."""
        asked = self._request.kernel
        spec = self._kernels.get((asked or "").lower())
        return (
            asked
            if asked and (is_lone(self._target) or self._target.kedro or not spec or spec.language.lower() == language)
            else own
        )

    def _of_kernel(self, spec: KernelSpec, folder: str) -> Launch:
        if (key := (spec.name, folder)) not in self._of_kernels:
            self._of_kernels[key] = plan_launch(spec, self._caller, folder)
        return self._of_kernels[key]

    def _interpreter(self, step: Step, file: Path) -> list[str]:
        command = [_INTERPRETERS[step.kind]]
        if step.kind == "shell":
            with file.open("rb") as script:
                first_line = script.readline(4096)
            if first_line.endswith(b"\r\n") or first_line.startswith(b"\xef\xbb\xbf"):
                raise BadInput(
                    f"{file.name} has Windows line endings or a BOM, which a shell takes as part of its commands."
                )
            if first_line.startswith(b"#!"):
                command = shlex.split(os.fsdecode(first_line[2:])) or command
        if not (program := shutil.which(command[0], path=self._caller.env.get("PATH"))):
            raise BadInput(f"{file.name} needs {command[0]}, which is not installed.")
        return [program, *command[1:]]


def _script_command(interpreter: list[str], file: str) -> list[str]:
    is_shell = not _SHELLS.isdisjoint(map(os.path.basename, interpreter))
    return [*interpreter, *(shell_arguments(file) if is_shell else [file])]


def is_lone(pipeline: Pipeline) -> bool:
    """Whether the target is a notebook or script, rather than a file or folder that holds steps."""
    return any(
        step.kind not in ("pipeline", "kedro") and file_of(pipeline, step) == Path(pipeline.file)
        for step in pipeline.steps[:1]
    )
