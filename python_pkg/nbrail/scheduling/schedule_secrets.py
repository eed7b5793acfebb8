"""Keeps the secrets among a schedule's variables and parameters in a private file. The store and replies get a mask."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nbrail.engine.redaction import build_run_masker
from nbrail.errors import BadInput
from nbrail.files import write_atomically
from nbrail.model.parameter_values import decode_value, encode_value
from nbrail.model.schedule import Schedule
from nbrail.steps.masking.masker import MASK

from .environment import folder_of

_PARAMETER_FIELDS = ("params", "text_params", "arguments", "each")


class ScheduleSecrets:
    """Its methods block."""

    def __init__(self, home: Path, schedule_id: str) -> None:
        self._home = home
        self._path = home / "schedules" / schedule_id / "secrets.json"

    def hide(self, schedule: Schedule) -> Schedule:
        """Save the values of `schedule` that contain a secret, and return a copy with `MASK` in their place."""
        literal_variables = {name: value for name, value in schedule.env.items() if "{{" not in value}
        masker = build_run_masker([folder_of(schedule.request.target)], literal_variables, self._home)
        secrets: dict[str, Any] = {}

        def hide_value(key: str, value: Any) -> Any:
            encoded_value = encode_value(value)
            is_variable = key.startswith("variable")
            is_secret = masker.mask(value) != value if is_variable else masker.contains_secret(encoded_value)
            if is_secret and "{{ secrets." not in str(value):
                secrets[key] = encoded_value
            return MASK if key in secrets else value

        masked_schedule = _map_values(schedule, hide_value)
        if secrets:
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            write_atomically(self._path, json.dumps(secrets).encode())
        else:
            self.delete()
        return masked_schedule

    def reveal(self, schedule: Schedule) -> Schedule:
        """Return a copy of `schedule` with the saved value in place of each `MASK`. Raises BadInput."""
        secrets = json.loads(self._path.read_bytes()) if self._path.exists() else {}

        def reveal_value(key: str, value: Any) -> Any:
            if value == MASK and key not in secrets:
                raise BadInput(
                    f"The {key} of the schedule {schedule.name} is {MASK}, and {self._home} holds no value for it. "
                    "Set the real value in the schedule, or start a new run."
                )
            return decode_value(secrets[key]) if value == MASK else value

        return _map_values(schedule, reveal_value)

    def delete(self) -> None:
        shutil.rmtree(self._path.parent, ignore_errors=True)


def _map_values(schedule: Schedule, convert: Callable[[str, Any], Any]) -> Schedule:
    def convert_all(kind: str, values: dict[str, Any]) -> dict[str, Any]:
        return {name: convert(f"{kind} {name}", value) for name, value in values.items()}

    parameters = {field: convert_all("parameter", getattr(schedule.request, field)) for field in _PARAMETER_FIELDS}
    request = schedule.request.model_copy(update=parameters)
    return schedule.model_copy(update={"env": convert_all("variable", schedule.env), "request": request})
