"""`%%vdkingest`: TOML that copies files and the results of queries to tables."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from ..databases.base import import_driver
from ..errors import UserCodeError, VdkConfigurationError
from ..results import count_rows
from .csv_files import read_csv

if TYPE_CHECKING:
    from ..job import Job

Options = dict[str, Any]
Source = Iterator[tuple[Any, Any]]  # Gives rows and their column names once, and holds what they need open meanwhile.

_QUERY_SOURCES = ("query", "sql", "database")


class _Flow(NamedTuple):
    source: str
    read: Callable[[Job, _Flow], Source]
    options: Options
    table: str
    method: str | None
    target: str | None


def run_flows(job: Job, text: str) -> None:
    """Checks all of them before it copies anything."""
    document = _parse(text)
    listed = document.get("flows")
    if not listed or not isinstance(listed, list):
        raise UserCodeError('There is nothing to copy. Add [[flows]] with from = "SOURCE" and to = "DESTINATION".')
    for flow in [_read_flow(job, document, each) for each in listed]:
        with contextlib.contextmanager(flow.read)(job, flow) as (rows, names):
            count = job.ingester.send_rows(rows, names, flow.table, flow.method, flow.target)
        print(f"Copied {count_rows(count)} from {flow.source} to {flow.table}.")


def _parse(text: str) -> Options:
    for module in ("tomllib", "tomli"):
        with contextlib.suppress(ImportError):
            toml = importlib.import_module(module)
            try:
                return dict(toml.loads(text))
            except toml.TOMLDecodeError as error:
                raise UserCodeError(f"The cell is not valid TOML: {error}") from None
    raise VdkConfigurationError("%%vdkingest needs Python 3.11 or later, or else: pip install tomli")


def _read_flow(job: Job, document: Options, flow: Any) -> _Flow:
    source, destination = _end(document, flow, "from", "sources"), _end(document, flow, "to", "destinations")
    label, name, options = flow["from"], str(source.get("name", "")).lower(), source.get("config", {})
    if name not in (*_QUERY_SOURCES, "file", *_FILE_READERS):
        raise UserCodeError(
            f"The source '{label}' is named '{name}', which needs a VDK plugin. "
            f"nbrail has these: query, file, {', '.join(_FILE_READERS)}."
        )
    needed = "query" if name in _QUERY_SOURCES else "path"
    if not isinstance(options, dict) or not isinstance(options.get(needed), str):
        raise UserCodeError(f"The source '{label}' needs config = {{ {needed} = \"...\" }}.")
    if unknown := sorted({*flow} - {"from", "to", "table"}):
        raise UserCodeError(f"A flow takes from, to and table, but not {unknown[0]}.")
    read = _read_query
    if needed == "path":
        path = os.path.join(job.context.folder, os.path.expanduser(job.fill(options["path"])))
        kind = os.path.splitext(path)[1][1:].lower() if name == "file" else name
        if kind not in _FILE_READERS:
            raise UserCodeError(
                f"Cannot tell the format of {path}. Name the source one of: {', '.join(_FILE_READERS)}."
            )
        if not os.path.isfile(path):
            raise UserCodeError(f"The source '{label}' names {path}, which is not a file.")
        read, options = _FILE_READERS[kind], {**({"delimiter": "\t"} if kind == "tsv" else {}), **options, "path": path}
    job.databases.get(destination.get("method"))
    table = job.fill(str(flow.get("table") or destination.get("table") or label))
    return _Flow(label, read, options, table, destination.get("method"), destination.get("target"))


def _end(document: Options, flow: Any, key: str, section: str) -> Options:
    name = flow.get(key) if isinstance(flow, dict) else None
    known = document.get(section)
    found = known.get(name) if isinstance(known, dict) and isinstance(name, str) else None
    if not isinstance(found, dict):
        raise UserCodeError(f"A flow has {key} = {name!r}, but there is no [{section}.{name}].")
    return found


def _read_query(job: Job, flow: _Flow) -> Source:
    with job.stream(flow.options["query"], flow.options.get("database")) as cursor:
        yield cursor, None


def _read_csv(job: Job, flow: _Flow) -> Source:
    yield read_csv(flow.options, job.ingester.list_columns(flow.table, flow.method, flow.target))


def _read_json(job: Job, flow: _Flow) -> Source:
    path = flow.options["path"]
    with open(path, "rb") as file:
        document = _loads(file.read(), path)
    yield document if isinstance(document, list) else [document], None


def _read_json_lines(job: Job, flow: _Flow) -> Source:
    path = flow.options["path"]
    with open(path, "rb") as file:
        yield (_loads(line, f"{path}, line {number}") for number, line in enumerate(file, 1) if line.strip()), None


def _loads(content: bytes, place: str) -> Any:
    try:
        return json.loads(content)
    except ValueError as error:
        raise UserCodeError(f"{place} is not valid JSON: {error}") from None


def _read_parquet(job: Job, flow: _Flow) -> Source:
    with import_driver("pyarrow.parquet", "pyarrow", "Parquet").ParquetFile(flow.options["path"]) as file:
        yield (
            importlib.import_module("pyarrow").RecordBatchReader.from_batches(file.schema_arrow, file.iter_batches()),
            None,
        )


_FILE_READERS = {
    "csv": _read_csv,
    "tsv": _read_csv,
    "json": _read_json,
    "jsonl": _read_json_lines,
    "parquet": _read_parquet,
}
