"""Reads a Kedro project for an export, in the project's own interpreter.

It is read with only the configuration that DSS will get, so what works here has what it needs there.
"""

from __future__ import annotations

import copy
import os
import re
import shutil
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from ..credentials import is_credential_file
from ..kedro.callables import source_of
from ..kedro.datasets import base_name, is_parameter
from ..kedro.inspection import answering
from ..kedro.project import DEFAULT_PIPELINE, Project, is_own
from . import kedro_entries as entries
from .paths import files_in

_PRIVATE_ENV = "local"
_PASSWORD_IN_URL = re.compile(r"://[^/@\s:]*:[^/@\s$]+@")


class Refused(Exception):
    pass


@answering
def survey(project: Project, options: dict[str, Any], **question: Any) -> dict[str, Any]:
    try:
        return _survey(project, options, **question)
    except Refused as refusal:
        return {"error": str(refusal)}


def _survey(
    project: Project, options: dict[str, Any], scratch: str, folders: list[str], tables: list[str], upload: bool
) -> dict[str, Any]:
    as_in_dss = copy.copy(project)
    as_in_dss.conf_source = os.path.join(scratch, "conf")
    shipped, withheld = _configuration(project, Path(as_in_dss.conf_source))
    context = as_in_dss.new_session().load_context()
    entries.declare_credentials(context.config_loader)
    registered, wanted = dict(project.pipelines), options["pipeline"] or DEFAULT_PIPELINE
    if wanted not in registered:
        raise Refused(f"There is no pipeline '{wanted}'. The project has: {', '.join(registered)}.")
    nodes, catalog = registered[wanted].nodes, context.catalog
    names = [name for node in nodes for name in (*node.inputs, *node.outputs)]
    for name in filter(is_parameter, names):
        if name not in catalog:
            raise Refused(f"'{name}' is not set in the configuration that DSS gets, which is without conf/local.")
    found = entries.entries_of(context.config_loader, [name for name in names if not is_parameter(name)])
    datasets = _datasets(found, {name for node in nodes for name in node.outputs}, catalog, folders, tables)
    if upload:
        real = project.new_session().load_context()
        entries.declare_credentials(real.config_loader)
        for number, (base, dataset) in enumerate(datasets.items()):
            if dataset["is_raw"] and dataset["place"] != "catalog":
                dataset.update(_stage(base, dataset, real, options["load_versions"], Path(scratch, str(number))))
    return {
        "env": project.env,
        "configuration": shipped,
        "withheld": withheld,
        "nodes": [_node(node, project.root) for node in nodes],
        "pipelines": {name: [node.name for node in each.nodes] for name, each in registered.items()},
        "datasets": datasets,
    }


def _configuration(project: Project, destination: Path) -> tuple[list[str], list[str]]:
    """The files that DSS gets, which are copied, and those of conf/local that would have had an effect."""
    import yaml

    conf, loader = Path(os.path.normpath(project.conf_source)), project.config_loader()
    if not conf.is_dir() or not conf.is_relative_to(project.root):
        raise Refused(f"The configuration must be a folder in the project, which {project.conf_source} is not.")
    patterns = getattr(loader, "config_patterns", {}).get("credentials", ())
    private = (conf / _PRIVATE_ENV).resolve()
    shipped, withheld = [], []
    for name in entries.environments_of(loader):
        if name == project.env and not (conf / name).is_dir():
            raise Refused(f"There is no environment '{name}' in {os.path.relpath(conf, project.root)}.")
        (destination / name).mkdir(parents=True, exist_ok=True)
        for path in files_in(conf / name):
            file, shown = conf / name / path, os.path.relpath(conf / name / path, project.root)
            spellings = [path.lower(), f"./{path}".lower(), file.resolve().name.lower()]
            is_secret = any(fnmatch(each, pattern.lower()) for each in spellings for pattern in patterns)
            if is_secret or any(part.startswith(".") for part in path.split("/")):
                continue
            if file.resolve().is_relative_to(private) or is_credential_file(file, conf):
                withheld += [shown] if file.stat().st_size else []
                continue
            is_data = file.suffix.lower() in (".yml", ".yaml", ".json")
            if is_data and _holds_credentials(yaml.load(file.read_bytes(), yaml.BaseLoader)):
                raise Refused(f"{shown} holds credentials, which are never uploaded. Move them to a credentials.yml.")
            (destination / name / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, destination / name / path)
            shipped.append(shown)
    return shipped, withheld


def _holds_credentials(content: Any) -> bool:
    is_inline = any(not isinstance(each, str) for each in entries.credentials_in(content))
    return is_inline or bool(_PASSWORD_IN_URL.search(repr(content)))


def _node(node: Any, root: str) -> dict[str, Any]:
    source = source_of(node.func)
    file = os.path.relpath(source.file, root) if source and is_own(source.file, root) else None
    return {"name": node.name, "inputs": node.inputs, "outputs": node.outputs, "file": file}


def _datasets(
    found: dict[str, entries.Entry], written: set[str], catalog: Any, folders: list[str], tables: list[str]
) -> dict[str, dict[str, Any]]:
    """By their names without `@`, since `x@pandas` and `x@spark` are the same data."""
    spellings: dict[str, list[str]] = {}
    for name in found:
        spellings.setdefault(base_name(name), []).append(name)
    datasets = {}
    for base, names in spellings.items():
        own = [found[name] for name in names]
        is_raw = not written.intersection(names)
        if is_raw and names[0] not in catalog:
            raise Refused(f"No node writes '{names[0]}', and the catalog that DSS gets does not have it.")
        is_spark = any(map(entries.is_spark, own))
        # Entries that share a file may each read it in their own way, so they get the file.
        is_table = all(map(entries.is_table, own)) and (len(own) == 1 or is_spark)
        is_file = all(map(entries.location, own))
        if base in tables or (is_table and base not in folders):
            place = "dataset"
        else:
            place = "folder" if is_file or is_table or not is_raw else "catalog"
        datasets[base] = {
            "names": names,
            "place": place,
            "type": str(own[0]["type"]),
            "is_raw": is_raw,
            "is_file": is_file,
            "is_memory": entries.is_memory(own[0]),
            "is_versioned": bool(own[0].get("versioned")),
            "spark_names": [name for name in names if entries.is_spark(found[name])],
        }
    return datasets


def _stage(base: str, dataset: dict[str, Any], context: Any, versions: dict[str, str], folder: Path) -> dict[str, Any]:
    """Writes what is to be uploaded. It is loaded as `kedro run` would, with conf/local and the credentials."""
    name = min(dataset["names"], key=lambda each: each in dataset["spark_names"])
    entry = entries.entries_of(context.config_loader, [name])[name]
    catalog, version = context.catalog, versions.get(name)
    folder.mkdir(parents=True)
    if dataset["place"] == "dataset":
        from .tables import NotATable, flatten

        value = catalog.load(name, version)
        try:
            flat, layout = flatten(base, value.toPandas() if entries.is_spark(entry) else value)
        except NotATable as error:
            raise Refused(str(error)) from None
        flat.to_csv(folder / "data.csv", index=False, header=False, lineterminator="\r\n")
        return {"upload": str(folder), "layout": layout}
    if not dataset["is_file"]:
        entries.write_pickle(name, catalog.load(name, version), folder)
    elif (source := Path(entries.location(entry) or "")).exists():
        part = (version or catalog[name].resolve_load_version()) if entry.get("versioned") else ""
        (shutil.copytree if source.is_dir() else shutil.copyfile)(
            source / part, folder / entries.file_name(entry) / part
        )
    else:
        from kedro.io import AbstractDataset

        config = {key: value for key, value in entries.moved(entry, folder).items() if key != "validator"}
        # A fixed version, so that the same data is not taken for new.
        local = AbstractDataset.from_config(name, config, save_version="1970-01-01T00.00.00.000Z")
        local.save(catalog.load(name, version))
    return {"upload": str(folder)}
