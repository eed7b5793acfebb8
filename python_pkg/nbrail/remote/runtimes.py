"""The named runtimes, which are one file in the home."""

import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from nbrail.errors import BadInput, NbrailError, NotFound, did_you_mean
from nbrail.files import write_atomically
from nbrail.model.engines import Runtime
from nbrail.model.request import Caller

LOCAL = "local"


def runtime_of(fields: dict[str, Any]) -> Runtime:
    try:
        return Runtime.model_validate(fields)
    except ValidationError as error:
        problems = (": ".join([*map(str, each["loc"]), each["msg"]]) + "." for each in error.errors())
        raise BadInput("\n".join(problems)) from None


def credential(runtime: Runtime, variable: str, caller: Caller) -> str:
    if not (value := caller.env.get(variable, "").strip("\r\n")):
        raise BadInput(
            f"The runtime '{runtime.name}' takes its credentials from the variable {variable}, which is not set."
        )
    return value


class Runtimes:
    def __init__(self, home: Path) -> None:
        self._path = home / "runtimes.json"

    def all(self) -> list[Runtime]:
        try:
            return TypeAdapter(list[Runtime]).validate_json(self._path.read_text("utf-8-sig"))
        except FileNotFoundError:
            return []
        except ValueError:
            raise NbrailError(f"{self._path} is damaged. Correct it, or remove it.") from None

    def named(self, name: str) -> Runtime:
        known = {runtime.name: runtime for runtime in self.all()}
        if name not in known:
            offer = did_you_mean(name, [*known, LOCAL]) or " Add one with `nbrail runtimes add`."
            raise NotFound(f"There is no runtime '{name}'.{offer}")
        return known[name]

    def find(self, engine: str) -> Runtime:
        """For what `--engine` takes: a name, or the address of a Dask scheduler."""
        return (
            runtime_of({"name": "dask", "engine": "dask", "address": engine}) if "://" in engine else self.named(engine)
        )

    def put(self, runtime: Runtime) -> None:
        if runtime.name.lower() == LOCAL:
            raise BadInput(f"'{LOCAL}' means this machine. Give the runtime another name.")
        self._write([*(each for each in self.all() if each.name != runtime.name), runtime])

    def remove(self, name: str) -> Runtime:
        runtime = self.named(name)
        self._write([each for each in self.all() if each != runtime])
        return runtime

    def _write(self, runtimes: list[Runtime]) -> None:
        documents = [each.model_dump(exclude_defaults=True) for each in sorted(runtimes, key=lambda each: each.name)]
        write_atomically(self._path, json.dumps(documents, indent=2).encode())
