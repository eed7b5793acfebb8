"""What a deployment holds: code and configuration, without outputs, secrets or data. All of it blocks."""

import hashlib
import json
import os
import secrets
import shutil
import subprocess
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from pydantic_core import to_json

from nbrail.engine.checks import file_of, pipelines_in
from nbrail.engine.deployed_code import CodeManifest
from nbrail.engine.plan import Refusal, confine
from nbrail.errors import BadInput, NbrailError
from nbrail.formats.kedro import read_settings
from nbrail.formats.modules import local_modules, python_files
from nbrail.formats.notebook import Notebook, NotebookReader
from nbrail.formats.pipelines.source import kind_of
from nbrail.formats.targets import read_target
from nbrail.model.deployment import Version
from nbrail.model.pipeline import Pipeline, Step
from nbrail.model.request import Caller
from nbrail.runtime import frozen
from nbrail.runtime.credentials import is_credential_file
from nbrail.runtime.frozen import MANIFEST_NAME, R_PROFILE, SHELL_SUFFIX, copy_folder
from nbrail.runtime.jobs.config import without_secrets
from nbrail.runtime.jobs.errors import JobError
from nbrail.runtime.jobs.state import JobState

from .environment import folder_of, read_dotenv
from .includes import find_started_scripts, includes_in, modules_run_in, runnable_shell

_BESIDE_THE_TARGET = ("requirements.txt", "catalog.yml", "catalog.yaml", "globals.yml")
# A shorter secret, such as "prod", turns up in code by chance.
_SHORTEST_SECRET = 8


@dataclass
class Contents:
    # By path in the project.
    files: dict[str, bytes] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    # Of those files: the shell scripts, and the ones that code opens by their paths.
    scripts: set[str] = field(default_factory=set)
    included: set[str] = field(default_factory=set)
    # Steps that are credential files. The snapshot links to their working files.
    linked_files: set[str] = field(default_factory=set)
    started_scripts: dict[str, list[str]] = field(default_factory=dict)
    code_manifest: CodeManifest | None = None

    @property
    def digests(self) -> dict[str, str]:
        return {path: hashlib.sha256(content).hexdigest()[:16] for path, content in sorted(self.files.items())}


def gather(target: str, caller: Caller, home: Path) -> Contents:
    """Raises BadInput."""
    notebooks, contents = NotebookReader(), Contents()
    top = read_target(Path(target), notebooks, lambda path: confine(path, caller))
    if top.problems:
        raise Refusal(top.problems)
    search_path = read_dotenv(folder_of(target), caller.root, {}).get("PYTHONPATH", "").split(":")
    try:
        for pipeline in pipelines_in(top):
            _add_own_files(contents, pipeline)
            for step in pipeline.steps:
                _add_step(contents, pipeline, step, notebooks, search_path)
    except OSError as error:
        raise BadInput(f"Cannot read {error.filename}: {error.strerror}.") from None
    for path in contents.files:
        confine(path, caller)
    _exclude_credential_files(contents, top)
    _refuse_secrets(contents, [JobState(home, each.folder) for each in pipelines_in(top)])
    contents.notices = list(dict.fromkeys(contents.notices))
    return contents


def _add_own_files(contents: Contents, pipeline: Pipeline) -> None:
    folder = Path(pipeline.folder)
    paths = [Path(pipeline.file), *(folder / name for name in _BESIDE_THE_TARGET)]
    if pipeline.is_job:
        paths += python_files(folder)
    elif pipeline.kedro:
        settings = (path for path in folder.glob("conf/**/*") if "/." not in str(path.relative_to(folder)))
        paths += [folder / "pyproject.toml", *python_files(read_settings(folder).source), *settings]
    contents.files |= {str(path): path.read_bytes() for path in paths if path.is_file()}


def _exclude_credential_files(contents: Contents, target: Pipeline) -> None:
    """The deployed code reads them from the project, as it does `.env`."""
    step_files = {str(file_of(pipeline, step)) for pipeline in pipelines_in(target) for step in pipeline.steps}
    pipeline_files = {pipeline.file for pipeline in pipelines_in(target)}
    for path in sorted(contents.files.keys() - pipeline_files):
        if is_credential_file(path, target.folder):
            del contents.files[path]
            contents.included.discard(path)
            if path in contents.scripts and path in step_files:
                raise BadInput(f"The step {path} holds a credential. Pass it as a secret in the step's `env`.")
            contents.scripts.discard(path)
            if path in step_files:
                contents.linked_files.add(path)
            if not (target.kedro and path.startswith(f"{target.folder}/conf/")):
                name = os.path.relpath(path, target.folder)
                contents.notices.append(
                    f"{name} is a credential file, so runs read the working file, not a frozen one."
                )


def _add_step(
    contents: Contents, pipeline: Pipeline, step: Step, notebooks: NotebookReader, search_path: list[str]
) -> None:
    file = file_of(pipeline, step)
    if os.path.isabs(step.file):
        raise BadInput(f"Step '{step.name}' names {step.file} by an absolute path. Give it from the pipeline's folder.")
    if step.pipeline or not file.is_file():
        return
    language, sources = _add_code(contents, file, step.kind, notebooks)
    if (config := file.with_name("config.ini")).is_file():
        try:
            contents.files[str(config)] = without_secrets(config.parent).encode()
        except JobError as error:
            if pipeline.is_job:
                raise BadInput(str(error)) from None
            contents.notices.append(f"The config.ini beside it is not a data job's, and is not frozen. {error}")
    if step.kind == "r" and "--file=" in sources[0]:
        contents.notices.append(f"{file.name} looks for its own path, and will find its frozen copy. Use getwd().")
    folders = [file.parent, file.resolve().parent, *(file.parent / each for each in search_path if each)]
    pending, seen = [(file, language, sources)], {file}
    for path, language, sources in pending:
        for include in (each for code in sources for each in includes_in(code, language, path.parent, file.parent)):
            if not include.file:
                notice = (
                    f"{path.name} opens {include.name} by its path, and so gets the working file, not a frozen one."
                )
                contents.notices.append(notice)
            elif include.file not in seen:
                seen.add(include.file)
                contents.included.add(str(include.file))
                folders.append(include.file.parent)
                kind = "notebook" if kind_of(include.file.name) == "notebook" else language
                pending.append((include.file, *_add_code(contents, include.file, kind, notebooks, whole=True)))
    if scripts := find_started_scripts("\n".join(code for _, _, sources in pending for code in sources), file.parent):
        contents.started_scripts[str(file)] = scripts
    if python := [code for _, language, sources in pending if language == "python" for code in sources]:
        python += [f"import {name}" for code in python for name in modules_run_in(code)]
        contents.files |= {str(path): path.read_bytes() for path in local_modules(python, folders) if path != file}


def _add_code(
    contents: Contents, file: Path, kind: str, notebooks: NotebookReader, *, whole: bool = False
) -> tuple[str, list[str]]:
    """Gives its language, and the code that runs. `%run` takes a notebook `whole`, whatever its tags."""
    if kind == "notebook":
        notebook = notebooks.read(file)
        contents.files[str(file)] = _without_outputs(notebook)
        cells = (cell for cell in notebook.cells if (cell.has_code if whole else notebook.runs(cell)))
        return notebook.language, [cell.source for cell in cells]
    contents.files[str(file)] = file.read_bytes()
    contents.scripts.update([str(file)] if kind == "shell" else [])
    return kind, [contents.files[str(file)].decode("utf-8-sig", "replace")]


def _without_outputs(notebook: Notebook) -> bytes:
    """Nor anything else that running it in JupyterLab changes."""
    cells = [
        cell.blank() | {"metadata": {"tags": cell.metadata["tags"]} if cell.tags else {}} for cell in notebook.cells
    ]
    metadata = {"language_info": {"name": notebook.language}}
    metadata |= {name: value for name, value in notebook.metadata.items() if name == "kernelspec"}
    return to_json({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}, indent=1)


def _refuse_secrets(contents: Contents, states: list[JobState]) -> None:
    for name, value in (item for state in states for item in state.secrets().items()):
        for path, content in contents.files.items():
            if isinstance(value, str) and len(value) >= _SHORTEST_SECRET and value.encode() in content:
                raise BadInput(
                    f"{path} holds the value of the secret {name}. Read it with job_input.get_secret instead."
                )


def new_copy_id() -> str:
    return secrets.token_hex(8)


def freeze(contents: Contents, home: Path) -> str:
    """Gives the copy's id."""
    copy = copy_folder(home, copy_id := new_copy_id())
    try:
        for path, content in (contents.files | _aids(contents)).items():
            os.makedirs(os.path.dirname(copy + path), 0o700, exist_ok=True)
            Path(copy + path).write_bytes(content)
        for path in contents.linked_files:
            os.makedirs(os.path.dirname(copy + path), 0o700, exist_ok=True)
            os.symlink(path, copy + path)
    except OSError as error:
        shutil.rmtree(copy, ignore_errors=True)
        raise NbrailError(f"Cannot keep the version in {home}: {error.strerror}.") from None
    return copy_id


def _aids(contents: Contents) -> dict[str, bytes]:
    """What a copy holds besides the project's files."""
    aids = {
        path + SHELL_SUFFIX: runnable_shell(contents.files[path], path, number)
        for number, path in enumerate(sorted(contents.scripts))
    }
    if contents.code_manifest:
        aids[f"/{MANIFEST_NAME}"] = json.dumps(contents.code_manifest.model_dump()).encode()
    if contents.included:
        # A resumed run compares it, and so notices a change in a notebook or script that is no step.
        aids["/included.json"] = json.dumps([contents.digests[path] for path in sorted(contents.included)]).encode()
    if any(kind_of(path) == "r" for path in contents.included):
        aids[f"/{R_PROFILE}"] = Path(frozen.__file__).with_name("frozen_profile.R").read_bytes()
    return aids


def git_state(paths: list[str], folder: str, env: dict[str, str]) -> tuple[str | None, bool]:
    """The commit, if there is one, and whether any of `paths` differs from it."""

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=", *arguments]
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, check=True).stdout.decode(
            errors="replace"
        )

    try:
        top, commit = git("rev-parse", "--show-toplevel", "HEAD").splitlines()
        changed = git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all").split("\0")
    except OSError, subprocess.CalledProcessError:
        return None, False
    return commit, not {os.path.join(top, line[3:]) for line in changed}.isdisjoint(paths)


def write_archive(version: Version, home: Path, destination: str) -> None:
    """A zip of one folder, which holds the files as they stood to each other."""
    top = os.path.commonpath([os.path.dirname(path) for path in version.files])
    name = f"{Path(version.target).name.partition('.')[0]}-v{version.number}"
    with zipfile.ZipFile(destination, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in version.files:
            archive.write(copy_folder(home, version.frozen) + path, f"{name}/{os.path.relpath(path, top)}")
