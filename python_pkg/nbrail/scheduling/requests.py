"""What a tick asks the engine to run."""

import os
from pathlib import Path
from typing import Any

from nbrail.engine.expressions import ExpressionError, Named, evaluate, references
from nbrail.errors import BadInput
from nbrail.formats.parameters.field_text import format_typed_text
from nbrail.model.deployment import Version
from nbrail.model.request import Caller, Origin, RunRequest
from nbrail.model.schedule import Schedule, Tick
from nbrail.runtime.jobs.errors import JobError
from nbrail.runtime.jobs.state import JobState
from nbrail.store.schedules import Record

from .cron import read_cron, zone_named
from .environment import build_base_env, folder_of, scheduled_caller
from .schedule_secrets import ScheduleSecrets


def request_for(record: Record, tick: Tick, version: Version | None, home: Path) -> tuple[RunRequest, Caller]:
    """It blocks, and raises BadInput."""
    schedule = ScheduleSecrets(home, record.schedule.id).reveal(record.schedule)
    request = schedule.request
    if schedule.deployed and not version:
        raise BadInput(f"{Path(request.target).name} has no deployed version. Deploy it first.")
    context = {"tick": _values_of(schedule, tick)}
    try:
        changes = {
            "params": _filled(request.params, context),
            "arguments": _filled(request.arguments, context),
            "each": _filled(request.each, context),
            "text_params": _as_texts(_filled(request.text_params, context)),
        }
    except ExpressionError as error:
        raise BadInput(str(error)) from None
    origin = Origin(schedule=schedule.id, tick=tick.time)
    if schedule.deployed and version:
        origin.version, origin.frozen = version.number, version.frozen
    request = request.model_copy(update={**changes, "name": request.name or schedule.name, "origin": origin})
    return request, caller_for(record, tick, request.target, version if schedule.deployed else None, home)


def caller_for(record: Record, tick: Tick, target: str, version: Version | None, home: Path) -> Caller:
    """It blocks, and raises BadInput."""
    if version and not os.path.isdir(folder := os.path.dirname(target) if target in version.files else target):
        raise BadInput(
            f"The folder {folder} is gone, and version {version.number} runs there, on its data. "
            "If it has moved, deploy it from its new place and give the schedule that target."
        )
    values = _values_of(record.schedule, tick)
    schedule = ScheduleSecrets(home, record.schedule.id).reveal(record.schedule)
    secrets = Named("secrets", JobState(home, folder_of(target)).secrets())
    try:
        variables = _as_texts(_filled(schedule.env, {"tick": values, "secrets": secrets}))
    except ExpressionError as error:
        raise BadInput(str(error)) from None
    return scheduled_caller(record.circumstances, target, variables, values["date"])


def build_schedule_env(record: Record, tick: Tick, home: Path) -> dict[str, str]:
    """Return the environment of the schedule's runs, whose proxies and CA bundle its notifications use. It blocks."""
    try:
        return caller_for(record, tick, record.schedule.request.target, None, home).env
    except BadInput, JobError:  # The tick fails for the same reason, and that must be reported.
        return build_base_env(record.circumstances)


def _values_of(schedule: Schedule, tick: Tick) -> Named:
    time = tick.time.astimezone(zone_named(schedule.timezone))
    values: dict[str, Any] = {"time": time.isoformat(timespec="seconds"), "date": time.date().isoformat()}
    values |= {name: getattr(time, name) for name in ("year", "month", "day", "hour", "minute")}
    if schedule.cron:
        cron = read_cron(schedule.cron, schedule.timezone)
        # "Run now" stands in for the day's tick, so a job that loads yesterday does not load today.
        is_for_the_day = tick.cause == "hand" and cron.is_once_a_day
        previous = next(
            cron.before(time.replace(hour=0, minute=0, second=0, microsecond=0) if is_for_the_day else time)
        )
        values |= {"previous_time": previous.isoformat(), "previous_date": previous.date().isoformat()}
    if schedule.files:
        values["files"] = tick.files
    if schedule.after:
        values["run"] = tick.after_run
    return Named("tick", values)


def _filled(value: Any, context: dict[str, Any]) -> Any:
    """Only text that reads `context` is an expression. Other text with braces arrives as it is."""
    if isinstance(value, dict):
        return {name: _filled(item, context) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, context) for item in value]
    if not isinstance(value, str) or not any(name in value for name in context):
        return value
    return evaluate(value, context) if any(found.root in context for found in references(value)) else value


def _as_texts(values: dict[str, Any]) -> dict[str, str]:
    return {name: format_typed_text(value) for name, value in values.items()}
