"""Which Dask workers may run a step, going by its `cpu`, `memory` and `gpu`."""

from dataclasses import dataclass, field

from nbrail.errors import BadInput

from .dask_cluster import WorkerFacts


@dataclass
class Placement:
    # Dask's own resources, under the names that the workers give them.
    resources: dict[str, float] = field(default_factory=dict)
    # None for any.
    workers: list[str] | None = None
    notice: str | None = None


def place(name: str, needs: dict[str, float | None], workers: list[WorkerFacts]) -> Placement:
    """Raises BadInput if no worker has a resource that the step asks for."""
    placement = Placement()
    spellings = {resource.lower(): resource for worker in workers for resource in worker.resources}
    for kind, amount in needs.items():
        if amount and (kind in spellings or kind == "gpu"):
            placement.resources[spellings.get(kind, "GPU")] = amount
    able = [
        worker
        for worker in workers
        if all(worker.resources.get(resource, 0) >= amount for resource, amount in placement.resources.items())
    ]
    if not able:
        wanted = " ".join(f"{resource}={amount:g}" for resource, amount in placement.resources.items())
        raise BadInput(f"Step '{name}' needs {wanted}, which no worker has. Start one with --resources \"{wanted}\".")

    cpu, memory = (0 if kind in spellings else needs[kind] or 0 for kind in ("cpu", "memory"))
    large = [worker for worker in able if worker.threads >= cpu and worker.memory >= memory]
    if not large:
        largest = max((min(worker.memory, memory), worker.threads) for worker in able)
        large = [worker for worker in able if (min(worker.memory, memory), worker.threads) == largest]
        placement.notice = f"{name} asks for more cores or memory than any worker has, so it runs alone on the largest."
    if len(large) < len(able):
        placement.workers = [worker.address for worker in large]
    return placement
