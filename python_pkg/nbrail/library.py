"""`nbrail.run()`: a run from Python."""

import os
from collections.abc import Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePosixPath
from typing import Any

from .errors import BadInput, NbrailError
from .model.parameter_values import encode_value, to_json_value
from .model.run import Run
from .process.caller import this_caller
from .service.client import Client

StrPath = str | os.PathLike[str]


class RunFailed(NbrailError):
    """The run did not succeed. `run` has its whole record."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.run = run

    def __str__(self) -> str:
        causes = [
            f"{step.name}{f', cell {error.cell}' if error.cell else ''}: {error.name}: {error.message}"
            for step in self.run.steps
            if (error := step.error)
        ]
        return "\n".join([f"Run {self.run.id} {self.run.status}.", *causes, *filter(None, [self.run.error])])


def run(
    target: StrPath,
    params: Mapping[str, Any] | None = None,
    *,
    arguments: Mapping[str, Any] | None = None,
    each: Mapping[str, Sequence[Any]] | None = None,
    only: Sequence[str] = (),
    from_steps: Sequence[str] = (),
    to_steps: Sequence[str] = (),
    changed: bool = False,
    hold: bool = False,
    workers: int | None = None,
    engine: str | None = None,
    output: StrPath | Sequence[StrPath] | None = None,
    kernel: str | None = None,
    cwd: StrPath | None = None,
    name: str | None = None,
    timeout: float | None = None,
    cell_timeout: float | None = None,
    hide_code: bool = False,
    in_place: bool = False,
    check: bool = True,
) -> Run:
    """Runs a target, and returns its record when it ends. The options are those of `nbrail run`.

    Raises BadInput if nothing ran, and RunFailed unless the run succeeds or `check` is false.
    A KeyboardInterrupt stops the run.
    """
    request = {
        "target": os.fspath(target),
        "params": _encode_parameters(params),
        "arguments": {name: to_json_value(_to_builtin(value, name)) for name, value in (arguments or {}).items()},
        "each": _encode_parameters(
            {name: items if isinstance(items, str) else [*items] for name, items in (each or {}).items()}
        ),
        "only": only,
        "from_steps": from_steps,
        "to_steps": to_steps,
        "changed": changed,
        "hold": hold,
        "workers": workers,
        "engine": engine,
        "output": output
        and [os.fspath(path) for path in ([output] if isinstance(output, str | os.PathLike) else output)],
        "cwd": cwd and os.fspath(cwd),
        "kernel": kernel,
        "name": name,
        "timeout": timeout,
        "cell_timeout": cell_timeout,
        "hide_code": hide_code,
        "in_place": in_place,
    }
    with Client() as client:
        run_id = client.call("start_run", request=request, caller=this_caller())["id"]
        try:
            record = Run.model_validate(client.wait(run_id))
        except KeyboardInterrupt:
            client.call("change_run", id=run_id, change={"status": "stopped"})
            raise
    if check and record.status != "succeeded":
        raise RunFailed(record)
    return record


def _encode_parameters(values: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: encode_value(_to_builtin(value, name)) for name, value in (values or {}).items()}


def _to_builtin(value: Any, name: str) -> Any:
    """Return `value` with the standard library's classes for numpy values, enums and subclasses. Raises BadInput."""
    if getattr(getattr(value, "dtype", None), "kind", None) in ("M", "m") and "[ns" in str(value.dtype):
        value = value.astype(str(value.dtype).replace("[ns", "[us"))  # `tolist` would give nanosecond counts.
    match value:
        case Enum():
            return _to_builtin(value.value, name)
        case _ if hasattr(value, "tolist"):
            return _to_builtin(value.tolist(), name)
        case None | str() | int() | float() | Decimal() | timedelta():
            return value
        case date() | time() if value == value:  # pandas.NaT is a datetime, and is not equal to itself.
            return value.to_pydatetime() if hasattr(value, "to_pydatetime") else value
        case os.PathLike():
            return PurePosixPath(value) if "://" not in str(value) else str(value)
        case Mapping():
            return {_to_builtin(key, name): _to_builtin(item, name) for key, item in value.items()}
        case list() | range() | tuple() | set() | frozenset():
            cls = next((cls for cls in (tuple, set, frozenset) if isinstance(value, cls)), list)
            return cls(_to_builtin(item, name) for item in value)
    raise BadInput(
        f"Parameter {name!r}: a {type(value).__name__} cannot be a parameter. "
        "Pass text, numbers, paths, dates, enums or collections of them, or save the value to a file and pass its path."
    )
