"""What a task asks of Kubernetes: its image, its resources, and Elyra's fields for a cluster."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from nbrail.errors import BadInput
from nbrail.formats.pipelines.units import size_in_bytes
from nbrail.model.engines import Runtime
from nbrail.portable.bundle import Kit
from nbrail.portable.runner import secret_variable
from nbrail.portable.tasks import Task

# Where the runtime names no Kubernetes secret for the pipelines' secrets.
DEFAULT_SECRET = "nbrail-secrets"
DEFAULT_IMAGE = "python:3.15-slim"
_S3_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")


class _Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


def _given(value: Any) -> Any:
    """Elyra saves a field that was left alone as null or as empty text."""
    return {key: each for key, each in value.items() if each not in (None, "")} if isinstance(value, dict) else value


class Volume(_Shape):
    path: str
    pvc_name: str
    sub_path: str | None = None
    read_only: bool = False


class Secret(_Shape):
    env_var: str
    name: str
    key: str


class Toleration(_Shape):
    key: str | None = None
    operator: Literal["Equal", "Exists"] = "Equal"
    value: str | None = None
    effect: Literal["NoExecute", "NoSchedule", "PreferNoSchedule"] | None = None


class Pair(_Shape):
    key: str
    value: str = ""


class SharedMemory(_Shape):
    size: float | None = None
    units: str = "G"


_GIVEN = BeforeValidator(_given)


class Cluster(_Shape):
    cpu_limit: Annotated[float, Field(gt=0)] | None = None
    memory_limit: float | str | None = None
    gpu_vendor: str = "nvidia.com/gpu"
    mounted_volumes: list[Annotated[Volume, _GIVEN]] = []
    kubernetes_secrets: list[Annotated[Secret, _GIVEN]] = []
    kubernetes_tolerations: list[Annotated[Toleration, _GIVEN]] = []
    kubernetes_pod_annotations: list[Annotated[Pair, _GIVEN]] = []
    kubernetes_pod_labels: list[Annotated[Pair, _GIVEN]] = []
    kubernetes_shared_mem_size: Annotated[SharedMemory, _GIVEN] = SharedMemory()
    cos_object_prefix: str | None = None


@dataclass(frozen=True)
class Pod:
    image: str
    # By Kubernetes' names for them.
    requests: dict[str, str]
    limits: dict[str, str]
    # Each with whether the pod may start without it.
    secrets: list[tuple[Secret, bool]]
    volumes: list[Volume]
    tolerations: list[dict[str, str]]
    labels: dict[str, str]
    annotations: dict[str, str]
    shared_memory: str | None

    def reaches(self, folder: str) -> bool:
        return any(PurePosixPath(folder).is_relative_to(volume.path) for volume in self.volumes)


def cluster_of(task: Task) -> Cluster:
    try:
        return Cluster.model_validate(_given(task.setting("kubernetes")))
    except ValidationError as error:
        problems = (f"kubernetes.{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors())
        raise BadInput("\n".join(f"Step '{task.name}': {problem}" for problem in problems)) from None


def plain_pod(runtime: Runtime) -> Pod:
    """For a task that only looks into the storage."""
    keys = [(Secret(env_var=key, name=name, key=key), False) for key in _S3_KEYS if (name := runtime.storage_secret)]
    return Pod(runtime.image or DEFAULT_IMAGE, {}, {}, keys, [], [], {}, {}, None)


def pod_of(task: Task, kit: Kit, runtime: Runtime) -> Pod:
    cluster, plain = cluster_of(task), plain_pod(runtime)
    memory_limit = size_in_bytes(cluster.memory_limit) if cluster.memory_limit else None
    if cluster.memory_limit and memory_limit is None:
        raise BadInput(f"Step '{task.name}': kubernetes.memory_limit is not a size, such as 2 or 512Mi.")
    limits = _amounts(cluster.cpu_limit, memory_limit)
    limits |= {cluster.gpu_vendor: str(gpu)} if (gpu := task.setting("gpu")) else {}
    names = sorted({name for each in kit.secrets.values() for name in each})
    own = [Secret(env_var=secret_variable(name), name=runtime.secret or DEFAULT_SECRET, key=name) for name in names]
    shared = cluster.kubernetes_shared_mem_size
    return Pod(
        image=task.setting("image") or plain.image,
        requests=_amounts(task.setting("cpu"), task.setting("memory")),
        limits=limits,
        # The runner says which of the pipeline's secrets is missing, where Kubernetes would only keep waiting.
        secrets=[
            *plain.secrets,
            *((each, False) for each in cluster.kubernetes_secrets),
            *((each, True) for each in own),
        ],
        volumes=cluster.mounted_volumes,
        tolerations=[each.model_dump(exclude_none=True) for each in cluster.kubernetes_tolerations],
        labels={each.key: each.value for each in cluster.kubernetes_pod_labels},
        annotations={each.key: each.value for each in cluster.kubernetes_pod_annotations},
        shared_memory=f"{shared.size:g}{shared.units}" if shared.size else None,
    )


def _amounts(cpu: float | None, memory: int | None) -> dict[str, str]:
    amounts = {"cpu": f"{cpu:g}"} if cpu else {}
    if memory:
        units = (("Gi", 1 << 30), ("G", 10**9), ("Mi", 1 << 20), ("M", 10**6), ("", 1))
        amounts["memory"] = next(f"{memory // size}{unit}" for unit, size in units if memory % size == 0)
    return amounts


def manifest_of(pod: Pod) -> dict[str, Any]:
    """As Kubernetes takes it, less the command."""
    claims = list(dict.fromkeys(volume.pvc_name for volume in pod.volumes))
    volumes: list[Any] = [
        {"name": f"volume-{at}", "persistentVolumeClaim": {"claimName": name}} for at, name in enumerate(claims)
    ]
    mounts = [
        {
            "name": f"volume-{claims.index(each.pvc_name)}",
            "mountPath": each.path,
            "subPath": each.sub_path,
            "readOnly": each.read_only,
        }
        for each in pod.volumes
    ]
    if pod.shared_memory:
        volumes.append({"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": pod.shared_memory}})
        mounts.append({"name": "shm", "mountPath": "/dev/shm"})
    env = [
        {
            "name": each.env_var,
            "valueFrom": {"secretKeyRef": {"name": each.name, "key": each.key, "optional": optional}},
        }
        for each, optional in pod.secrets
    ]
    container: dict[str, Any] = {"name": "base", "image": pod.image, "env": env, "volumeMounts": mounts}
    container["resources"] = {"requests": pod.requests, "limits": pod.limits}
    spec = {"containers": [container], "volumes": volumes, "tolerations": pod.tolerations}
    metadata = {"labels": _Kept(pod.labels), "annotations": _Kept(pod.annotations)}
    return dict(_without_blanks({"metadata": metadata, "spec": spec}))


class _Kept(dict[str, str]):
    """Its empty values mean something."""


def _without_blanks(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_blanks(item) for item in value]
    if isinstance(value, dict) and not isinstance(value, _Kept):
        return {key: kept for key, item in value.items() if (kept := _without_blanks(item))}
    return value
