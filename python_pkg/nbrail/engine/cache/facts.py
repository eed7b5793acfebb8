"""The cache key entries of a step that are known before it runs, named "kind" or "kind:name"."""

import hashlib
import json

from nbrail.kernels.packages import installation_digest
from nbrail.model.parameter_values import encode_value
from nbrail.runtime.frozen import working_path
from nbrail.steps.context import Job
from nbrail.steps.kedro.node import NodeJob
from nbrail.steps.notebook import NotebookJob

from ..declared import Declared
from .file_hashes import hash_shared_snapshot_files

CODE, PACKAGES, DECLARATIONS, SNAPSHOT, UPSTREAM = "code", "packages", "declarations", "snapshot", "upstream"

_SUBJECTS = {
    "parameter": "The parameter {}",
    "variable": "The variable {}",
    "arguments": "The job's arguments",
    "command": "The command or kernel",
    "module": "The local module {}",
    CODE: "The code",
    PACKAGES: "An installed package",
    DECLARATIONS: "The list of inputs, outputs or returns",
    SNAPSHOT: "A deployed module or setting",
    UPSTREAM: "The result of {}",
}


def compute_digest(value: object, key: bytes) -> str:
    # Keyed, since variables hold secrets and the store may be shared.
    return hashlib.blake2b(json.dumps(encode_value(value)).encode(), digest_size=12, key=key).hexdigest()


def collect_facts(job: Job, declared: Declared, working_directory: str) -> dict[str, object]:
    launch = job.launch
    facts: dict[str, object] = {f"parameter:{name}": value for name, value in job.params.items()}
    facts |= {f"variable:{name}": launch.env[name] for name in sorted(launch.own_variables)}
    facts["arguments"] = job.data_job.arguments if isinstance(job, NotebookJob) else None
    facts |= job.facts if isinstance(job, NodeJob) else {}
    cells = [cell for _, cell in job.selected] if isinstance(job, NotebookJob) else []
    facts[CODE] = [job.code, ["raises-exception" in cell.tags for cell in cells]]
    snapshot_directory = str(job.file).removesuffix(working_path(job.file))
    argv = [argument.replace(snapshot_directory, "") for argument in launch.argv]
    facts["command"] = [argv, working_directory, launch.spec and launch.spec.env]
    if snapshot_directory:
        facts[SNAPSHOT] = hash_shared_snapshot_files(snapshot_directory)
    facts[PACKAGES] = installation_digest(launch)
    facts[DECLARATIONS] = [declared.inputs, declared.outputs, job.returns]
    return facts


def find_changed_fact(previous: dict[str, str], current: dict[str, str], ignored_kinds: tuple[str, ...]) -> str | None:
    """Return a sentence that names the first fact which differs."""
    for key in current | previous:
        kind, _, name = key.partition(":")
        if current.get(key) != previous.get(key) and kind not in ignored_kinds:
            # Kedro nodes and remote backends name their facts in words.
            return f"{_SUBJECTS[kind].format(name) if kind in _SUBJECTS else key} changed."
    return None
