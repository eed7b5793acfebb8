"""`nbrail export`: a target as a file for Airflow, Kubeflow or Docker."""

from pathlib import Path

from nbrail.engine.plan import Plan
from nbrail.errors import BadInput
from nbrail.exports.airflow import write_dag
from nbrail.exports.consignment import Consignment
from nbrail.exports.dockerfile import write_dockerfile
from nbrail.formats.export_checksum import add_checksum, find_overwrite_conflict
from nbrail.model.engines import TITLES, Export, ExportRequest, Runtime
from nbrail.model.request import Caller

from .runtimes import Runtimes, runtime_of


def export(request: ExportRequest, schedule: tuple[str, str] | None, caller: Caller, home: Path) -> Export:
    """`schedule` is a cron expression and its time zone. It blocks. Nothing is stored for an export that is refused."""
    plan = Plan("", request.run.model_copy(update={"engine": request.to}), caller, home)
    if request.to == "dockerfile":
        base = request.settings.get("image")
        text, notices = write_dockerfile(plan, home, str(base) if base else None)
        return _build_export(plan, "Dockerfile", text, None, notices)

    consignment = Consignment(plan, _runtime(request, home), home)
    if request.to == "airflow":
        file_name, text = f"{consignment.stem}_dag.py", write_dag(consignment, schedule).text
    else:
        try:
            from nbrail.exports.kubeflow import compile_pipeline
        except ImportError:
            raise BadInput("This needs Kubeflow's SDK. Install nbrail with its extra `kubeflow`.") from None
        file_name, text = f"{consignment.stem}.kubeflow.yaml", compile_pipeline(consignment)
        if schedule:
            consignment.notices.append(
                f"Kubeflow's file cannot hold the schedule {schedule[0]}. Make a recurring run there."
            )
    consignment.upload()
    return _build_export(plan, file_name, text, consignment.storage.url, consignment.notices)


def _build_export(plan: Plan, file_name: str, text: str, storage_url: str | None, notices: list[str]) -> Export:
    conflict = find_overwrite_conflict(Path(plan.request.target).with_name(file_name))
    return Export(file_name=file_name, text=add_checksum(text), storage=storage_url, notices=notices, conflict=conflict)


def _runtime(request: ExportRequest, home: Path) -> Runtime:
    named = Runtimes(home).named(request.runtime) if request.runtime else None
    if named and named.engine != request.to:
        raise BadInput(f"The runtime '{named.name}' is for {TITLES[named.engine]}, not for {TITLES[request.to]}.")
    return runtime_of(
        (named.model_dump() if named else {}) | request.settings | {"name": "export", "engine": request.to}
    )
