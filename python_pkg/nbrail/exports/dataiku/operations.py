"""All that the command line and JupyterLab can ask. Each call blocks, and raises NbrailError."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from nbrail.errors import BadInput, NbrailError, NotFound, did_you_mean
from nbrail.files import is_inside
from nbrail.formats.kedro import is_project
from nbrail.formats.targets import check_exists
from nbrail.model.dataiku import (
    DataikuChange,
    DataikuChoices,
    DataikuCleaning,
    DataikuExport,
    DataikuInstance,
    DataikuObject,
    DataikuProject,
    DataikuPull,
    DataikuReport,
    DataikuSelection,
    DataikuStage,
)
from nbrail.model.request import Caller

from . import cleaning, library
from .flow import Flow
from .git_source import check_out
from .instances import KEY_VARIABLE, choose_instance, known_instances
from .remote import Change, Library, Remote, export_names, open_project
from .sync import Sync
lazy from .kedro_flow import read_kedro
lazy from .native_flow import read_native

OnChange = Callable[[DataikuChange], object]

_REMEMBERED = ("connection", "folder_connection", "format", "code_env")


def _quietly(_: DataikuChange) -> None:
    pass


def choices(name: str | None, caller: Caller) -> DataikuChoices:
    found = DataikuChoices(instances=[], instance=None)
    try:
        found.instances = [DataikuInstance(name=each.name, url=each.url) for each in known_instances(caller.env)]
        instance = choose_instance(name, caller.env)
        found.instance = instance.name
        with instance.client(caller) as client:
            found.projects = sorted(client.list_project_keys())
            found.connections = sorted(client.list_connections_names("all"))
    except NbrailError as error:
        found.problem = str(error)
    return found


def export(request: DataikuExport, caller: Caller, home: Path, on_change: OnChange = _quietly) -> DataikuReport:
    stages = set(request.stages or set(get_args(DataikuStage)) - {"data"})
    stages |= {"data"} if request.upload else set()
    with _opened(request, caller) as (project, files), tempfile.TemporaryDirectory(prefix="nbrail-") as scratch:
        flow = _read(request.model_copy(update={"upload": "data" in stages}), caller, home, Path(scratch))
        remote = Remote(project, files, flow.name)
        given = {name: value for name in _REMEMBERED if (value := getattr(request, name))}
        remote.ledger = remote.ledger.model_copy(update={**given, "target": flow.target})
        _check_connections(project, [request.connection, request.folder_connection])
        sync = Sync(remote, flow, request.force)
        changes = sync.plan(stages)
        return _carried_out(remote, changes, request.dry_run, on_change, flow.notices + sync.notices)


def listing(selection: DataikuSelection, caller: Caller) -> list[DataikuObject]:
    with _opened(selection, caller) as (project, files):
        names = [_one_export(files, selection.name)] if selection.name else export_names(files)
        return cleaning.listing([Remote(project, files, each) for each in names], selection)


def clear(request: DataikuCleaning, caller: Caller, on_change: OnChange = _quietly) -> DataikuReport:
    return _change_export(request, caller, on_change, lambda remote: cleaning.clearing(remote, request))


def delete(request: DataikuCleaning, caller: Caller, on_change: OnChange = _quietly) -> DataikuReport:
    return _change_export(request, caller, on_change, lambda remote: cleaning.deleting(remote, request))


def pull(request: DataikuPull, caller: Caller, on_change: OnChange = _quietly) -> DataikuReport:
    def plan(remote: Remote) -> list[Change]:
        target = Path(os.path.abspath(Path(caller.cwd, request.target)))
        root = library.source_root(remote, target)
        if caller.root and not is_inside(root, caller.root):
            raise BadInput(f"The source of '{remote.name}' begins outside the Jupyter server's root folder.")
        return library.pull(remote, root, request.force, caller.limits.umask)

    return _change_export(request, caller, on_change, plan)


def _change_export(
    request: DataikuCleaning | DataikuPull,
    caller: Caller,
    on_change: OnChange,
    plan: Callable[[Remote], Iterable[Change]],
) -> DataikuReport:
    with _opened(request, caller) as (project, files):
        remote = Remote(project, files, _one_export(files, request.name))
        return _carried_out(remote, list(plan(remote)), request.dry_run, on_change, [])


@contextmanager
def _opened(where: DataikuProject, caller: Caller) -> Iterator[tuple[Any, Library]]:
    with choose_instance(where.instance, caller.env).client(caller) as client:
        yield open_project(client, where.project)


def _one_export(files: Library, name: str | None) -> str:
    known = export_names(files)
    if name and name not in known:
        raise NotFound(f"The project has no export '{name}'.{did_you_mean(name, known)}")
    if not known:
        raise NotFound("nbrail has exported nothing to this project.")
    if not name and len(known) > 1:
        raise BadInput(f"The project has several exports. Choose one with --name: {', '.join(known)}.")
    return name or known[0]


def _check_connections(project: Any, given: list[str | None]) -> None:
    known = project.client.list_connections_names("all") if any(given) else []
    for name in filter(None, given):
        if name not in known:
            raise BadInput(f"DSS has no connection '{name}'.{did_you_mean(name, known)}")


def _read(request: DataikuExport, caller: Caller, home: Path, scratch: Path) -> Flow:
    # The project's code runs here, and has no business with the key.
    env = {name: value for name, value in caller.env.items() if name != KEY_VARIABLE}
    caller = caller.model_copy(update={"env": env})
    if request.git:
        clone = Path(os.path.realpath(scratch), "repository")
        check_out(request.git, request.ref, clone, env, caller.cwd, allow_local=not caller.root)
        caller = caller.model_copy(update={"cwd": str(clone), "root": str(clone)})
        if not is_inside(clone / request.target, str(clone)) or not (clone / request.target).exists():
            raise NotFound(f"The repository has no {request.target}.")
    elif request.ref:
        raise BadInput("--ref names a branch, tag or commit of --git, which is missing.")
    target = Path(caller.cwd, request.target)
    check_exists(target)
    if is_project(target):
        return read_kedro(target.resolve(), request, caller, scratch)
    return read_native(request, caller, home, scratch)


def _carried_out(
    remote: Remote, changes: list[Change], dry_run: bool, on_change: OnChange, notices: list[str]
) -> DataikuReport:
    if dry_run:
        for change in changes:
            on_change(change.told())
    else:
        remote.apply(changes, on_change)
    url = f"{remote.project.client.host}/projects/{remote.project.project_key}/flow/"
    told = [change.told() for change in changes]
    return DataikuReport(name=remote.name, url=url, dry_run=dry_run, changes=told, notices=notices)
