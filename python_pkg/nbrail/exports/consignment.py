"""A pipeline that is on its way to Airflow or Kubeflow: checked first, and then put into the storage."""

import hashlib
import os
from pathlib import Path
from typing import Any

from nbrail.engine.plan import Plan
from nbrail.errors import BadInput
from nbrail.model.engines import TITLES, Runtime
from nbrail.portable import retention
from nbrail.portable.bundle import LIBRARIES, Packer, runner_archive
from nbrail.portable.client_storage import open_client_storage
from nbrail.portable.storage import is_s3
from nbrail.portable.tasks import Task, identifier

from .pods import DEFAULT_IMAGE, Pod, cluster_of, plain_pod, pod_of

_OPTIONS = {
    "only": "--only",
    "from_steps": "--from",
    "to_steps": "--to",
    "changed": "--changed",
    "workers": "--workers",
}


class Consignment:
    """It blocks, and raises BadInput for all that the engine cannot express."""

    def __init__(self, plan: Plan, runtime: Runtime, home: Path) -> None:
        title = TITLES[runtime.engine]
        if options := [option for field, option in _OPTIONS.items() if getattr(plan.request, field)]:
            raise BadInput(f"{title} runs whole pipelines, by its own limits. It cannot take {', '.join(options)}.")
        self.packer = Packer(plan, home)
        self.runtime, self.tasks, self.bundle = runtime, self.packer.tasks, self.packer.bundle
        self.name = plan.pipeline.name
        self.notices: list[str] = []
        self.digest = hashlib.sha256(self.bundle.encode()).hexdigest()
        self.has_pods = runtime.engine == "kubeflow" or runtime.pods

        url = runtime.storage or str(home / "storage")
        url = url if "://" in url else os.path.normpath(os.path.join(plan.caller.cwd, os.path.expanduser(url)))
        if self.has_pods and "://" not in url and not all(self.pod(task).reaches(url) for task in self.tasks):
            self.notices.append(
                f"The steps' files are kept in {url}, which a pod has only if a volume is mounted there. "
                "Name a storage such as S3, or add the volume to each step."
            )
        elif not runtime.storage:
            self.notices.append(
                f"The steps' files are kept in {url}. If the workers cannot reach that, name a storage."
            )
        prefixes = {prefix.strip("/") for task in self.tasks if (prefix := cluster_of(task).cos_object_prefix)}
        if len(prefixes) > 1 or any(".." in prefix.split("/") for prefix in prefixes):
            raise BadInput("cos_object_prefix must be the same for all steps, and stay inside the storage.")
        self.storage = open_client_storage(
            "/".join([url.rstrip("/"), *prefixes]), runtime.storage_endpoint, plan.caller
        )
        if self.has_pods and not runtime.install and any(self.pod(task).image == DEFAULT_IMAGE for task in self.tasks):
            self.notices.append(
                f"Steps without an image run in {DEFAULT_IMAGE}, which lacks the runner's libraries. "
                "Name an image that is built from `nbrail export dockerfile`."
            )

    @property
    def stem(self) -> str:
        """The name in ASCII. Where that loses letters, a digest keeps it from replacing another pipeline."""
        plain = identifier(self.name, 200)
        if plain and all(identifier(letter) for letter in self.name if letter.isalnum()):
            return plain
        return f"{plain or 'pipeline'}_{hashlib.sha256(os.fsencode(self.name)).hexdigest()[:6]}"

    @property
    def libraries(self) -> list[str]:
        return [*LIBRARIES, *(["s3fs"] if is_s3(self.storage.url) else [])]

    def place(self, *, with_bundle: bool = True) -> dict[str, Any]:
        """Tells the runner's first lines where the rest is."""
        endpoint = self.runtime.storage_endpoint
        return {
            "engine": {"kubeflow": "kfp"}.get(self.runtime.engine, self.runtime.engine),
            "storage": self.storage.url,
            "options": {"endpoint_url": endpoint} if endpoint and is_s3(self.storage.url) else {},
            "runner": hashlib.sha256(runner_archive()).hexdigest(),
            "bundle": self.digest if with_bundle else None,
        }

    def pod(self, task: Task) -> Pod:
        return pod_of(task, self.bundle.kits[task.id], self.runtime)

    def helper_pod(self, task: Task) -> Pod:
        """For listing its items. It needs the runner's libraries and the storage, but none of the resources."""
        own = self.pod(task)
        kept = {name: getattr(own, name) for name in ("image", "volumes", "tolerations", "labels", "annotations")}
        return Pod(**vars(plain_pod(self.runtime)) | kept)

    def upload(self, run_id: str | None = None) -> None:
        """For that run, or else for an exported file."""
        digests = [self.digest, self.place()["runner"], *self.packer.entries]
        key = retention.key_of_run(run_id) if run_id else retention.key_of_export(self.name, digests)
        retention.hold(self.storage, key, digests)
        self.storage.keep(runner_archive())
        self.packer.store(self.storage)


def scalars_in(value: Any) -> list[Any]:
    if isinstance(value, list | dict):
        return [each for item in (value.values() if isinstance(value, dict) else value) for each in scalars_in(item)]
    return [value]
