"""Other places to run: their addresses, and what an export asks and gives."""

import re
from typing import Annotated, Literal, Self

from pydantic import StringConstraints, model_validator
from pydantic_core import PydanticCustomError

from .base import Value
from .request import RunRequest, Text

EngineKind = Literal["dask", "airflow", "kubeflow"]
Variable = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]

TITLES = {"dask": "Dask", "airflow": "Airflow", "kubeflow": "Kubeflow Pipelines"}
_HOST = r"://([\w.-]+|\[[0-9A-Fa-f:]+\])"
_ADDRESSES = {
    "dask": (rf"(dask|tcp|tls){_HOST}:\d{{1,5}}/?", "dask://HOST:PORT"),
    **dict.fromkeys(("airflow", "kubeflow"), (rf"https?{_HOST}(:\d{{1,5}})?(/[!-~]*)?", "https://HOST:PORT/PATH")),
}
_ONLY_FOR = {
    **dict.fromkeys(("dags", "python", "pods", "username", "password_variable"), ("airflow",)),
    **dict.fromkeys(("image", "namespace", "secret", "storage_secret", "token_variable"), ("airflow", "kubeflow")),
    **dict.fromkeys(("experiment", "install"), ("kubeflow",)),
}


class Runtime(Value):
    """It holds no credential, only the names of the variables and Kubernetes secrets that do."""

    name: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$")]
    engine: EngineKind
    # Without one, it serves for exports only.
    address: Text | None = None
    # A folder or fsspec URL that this machine and the workers can both reach.
    storage: Text | None = None
    storage_endpoint: Text | None = None
    # For steps that name none.
    image: Text | None = None
    namespace: Text | None = None
    # Kubernetes secrets: one with the pipelines' secrets, and one with the keys to S3.
    secret: Text | None = None
    storage_secret: Text | None = None
    username: Text | None = None
    password_variable: Variable | None = None
    token_variable: Variable | None = None
    # Airflow's folder of DAGs, the interpreter of its workers' steps, and whether steps run in pods instead.
    dags: Text | None = None
    python: Text | None = None
    pods: bool = False
    experiment: Text | None = None
    # Whether a pod installs the runner's libraries as it starts.
    install: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        for field, engines in _ONLY_FOR.items():
            if getattr(self, field) and self.engine not in engines:
                raise _wrong(f"{TITLES[self.engine]} takes no {field.replace('_', ' ')}")
        for field in ("address", "storage", "storage_endpoint", "dags"):
            if re.search(r"://[^/]*:[^/]*@|://.*\?.*=", getattr(self, field) or ""):
                raise _wrong(f"The {field.replace('_', ' ')} must hold no credentials. Keep those in variables")
        form, example = _ADDRESSES[self.engine]
        if (self.address or self.engine == "dask") and not re.fullmatch(form, self.address or ""):
            raise _wrong(f"The address of {TITLES[self.engine]} must be like {example}")
        if bool(self.username) != bool(self.password_variable):
            raise _wrong("A user name and a password variable go together")
        return self


def _wrong(message: str) -> PydanticCustomError:
    return PydanticCustomError("runtime", message)


class Finding(Value):
    """One part of a test of a runtime."""

    subject: str
    passed: bool
    message: str


class ExportRequest(Value):
    run: RunRequest
    to: Literal["airflow", "kubeflow", "dockerfile"]
    # The name of a runtime whose settings it starts from, and the settings that differ.
    runtime: Text | None = None
    settings: dict[str, str | bool] = {}
    cron: Text | None = None
    timezone: Text | None = None


class Export(Value):
    file_name: str
    text: str
    storage: str | None = None
    notices: list[str] = []
    # Why the file of that name beside the target must not be replaced without asking.
    conflict: str | None = None


class Pruning(Value):
    """What has gone from a runtime's storage, or would go."""

    storage: str
    # As PIPELINE/RUN.
    runs: list[str]
    shared_files: int
    bytes: int
    # A run on Dask is under way, so all shared files stay.
    is_in_use: bool
    deleted: bool
