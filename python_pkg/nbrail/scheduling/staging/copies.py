"""Staged copies, and downloads from them. All of it blocks."""

import os
import re
import shutil
from datetime import datetime
from pathlib import Path

from nbrail.engine.delivery import write_copy
from nbrail.errors import BadInput, NbrailError
from nbrail.files import is_inside, make_folders
from nbrail.formats.notebook import read_notebook
from nbrail.model.run import StepRun
from nbrail.model.staged import StoredJob
from nbrail.runtime.credentials import is_credential_file
from nbrail.runtime.frozen import SUFFIX, copy_folder

from ..freezing import new_copy_id

_LEFT_OUT = (".git", ".ipynb_checkpoints", "__pycache__")
_DOWNLOAD_FOLDER = re.compile(r".*-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DISPLAY_NAMES = {"ipynb": "Notebook", "html": "HTML", "input": "Input", "files": "Files"}


def stage(source: Path, target: str, whole_folder: bool, home: Path, root: str | None = None) -> Path:
    """Copies `source` to where a frozen `target` would be, and gives that path. Links out of `root` stay behind."""
    if source.suffix.lower() != ".ipynb":
        raise BadInput(f"{source.name} is not a notebook.")
    read_notebook(source)
    staged = Path(copy_folder(home, new_copy_id()) + target)

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [
            name
            for name in names
            if name in _LEFT_OUT
            or (path := Path(folder, name)) == home
            or not (path.is_file() or path.is_dir())
            or (path.parent.name == "jobs" and _DOWNLOAD_FOLDER.fullmatch(name))
            # A link to a folder above it would never end.
            or (path.is_symlink() and (is_inside(folder, str(path.resolve())) or (root and not is_inside(path, root))))
        ]

    def copy_or_link(path: str, destination: str) -> None:
        """A credential file is linked, so the job can read it, and no copy or download holds it."""
        if path == str(source):
            return
        if is_credential_file(path, source.parent):
            os.symlink(os.path.realpath(path), destination)
        else:
            shutil.copy2(path, destination)

    try:
        staged.parent.mkdir(0o700, parents=True)
        if whole_folder:
            shutil.copytree(
                source.parent, staged.parent, ignore=left_out, copy_function=copy_or_link, dirs_exist_ok=True
            )
        shutil.copyfile(source, staged)
    except OSError as error:
        discard(str(staged))
        raise NbrailError(f"Cannot stage {source.name}: {error.strerror or error}.") from None
    return staged


def copy_id_of(staged: Path) -> str:
    return str(staged).rpartition(f"{SUFFIX}/")[0].rpartition("/")[2]


def discard(staged: str) -> None:
    shutil.rmtree(staged.rpartition(f"{SUFFIX}/")[0] + SUFFIX, ignore_errors=True)


def files_beside(staged: str) -> list[str]:
    folder = os.path.dirname(staged)
    return sorted(
        os.path.relpath(os.path.join(parent, name), folder) for parent, _, names in os.walk(folder) for name in names
    )


def download_paths(job: StoredJob, created: datetime) -> dict[str, str]:
    """From the server's root, by format."""
    name = job.fields.input_filename or ""
    stem, local = Path(name).stem, created.astimezone()
    folder, time = f"jobs/{stem}-{job.id}", f"{local:%Y-%m-%d-%I-%M-%S}-{'AM' if local.hour < 12 else 'PM'}"
    paths: dict[str, str] = {kind: f"{folder}/{stem}-{time}.{kind}" for kind in job.fields.output_formats or ()}
    return paths | {"input": f"{folder}/{name}"} | ({"files": folder} if job.fields.package_input_folder else {})


def job_files(job: StoredJob, created: datetime, root: str) -> list[dict[str, str | None]]:
    return [
        {
            "display_name": _DISPLAY_NAMES[kind],
            "file_format": kind,
            "file_path": path if os.path.exists(os.path.join(root, path)) else None,
        }
        for kind, path in download_paths(job, created).items()
    ]


def download(job: StoredJob, created: datetime, executed: StepRun | None, root: str, again: bool, umask: int) -> None:
    """Files that are there already stay, unless `again`."""
    paths = {kind: Path(root, path) for kind, path in download_paths(job, created).items()}
    staged, folder = Path(job.notebook), paths["input"].parent
    copies = {folder / name: staged.parent / name for name in files_beside(job.notebook) if "files" in paths}
    # A link that the job has made may lead anywhere.
    copies = {
        path: source
        for path, source in copies.items()
        if not source.is_symlink() and not is_credential_file(source, staged.parent)
    } | {paths["input"]: staged}
    outputs = [paths[kind] for kind in job.fields.output_formats or () if executed]
    if not all(is_inside(path, root) for path in (*copies, *outputs)):
        raise BadInput("The folder jobs leads outside the Jupyter server's root folder.")
    for path in (*copies, *outputs):
        if path.exists() and not again:
            continue
        if path in copies:
            _copy(copies[path], path, umask)
        elif executed:
            write_copy(executed, path, False, umask, os.path.realpath(staged.parent))


def _copy(source: Path, destination: Path, umask: int) -> None:
    try:
        make_folders(destination.parent, umask)
        shutil.copyfile(source, destination)
        destination.chmod(0o666 & ~umask)
    except OSError as error:
        raise NbrailError(f"Cannot write {destination}: {error.strerror}.") from None
