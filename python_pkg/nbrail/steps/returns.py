"""Gathers the values that a step returns, from all the places where it may leave them."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NoReturn

from nbrail.errors import did_you_mean
from nbrail.runtime.file_state import get_file_version

from .context import Job, StepContext, StepFailed

MAX_BYTES = 1_000_000
METRICS_FILE = "mlpipeline-metrics.json"
_GLUED = ("application/scrapbook.scrap.json+json", "application/scrapbook.scrap.text+json")


class Returns:
    """Make it before the step runs, so that an earlier run's metrics are not taken for this one's."""

    def __init__(self, job: Job, context: StepContext) -> None:
        self.variables_path = context.folder / "variables.json"
        self._job = job
        self._context = context
        self._metrics_path = Path(job.launch.cwd, METRICS_FILE)
        self._earlier_metrics = get_file_version(str(self._metrics_path))

    def gather(self, outputs: Iterable[dict[str, Any]] = ()) -> dict[str, Any]:
        """Raises StepFailed. Where two give the same name, the notebook's variable wins."""
        scraps = [output["data"][kind] for output in outputs for kind in _GLUED if kind in output.get("data", ())]
        values = self._metrics() | {each["name"]: each.get("data") for each in scraps if "name" in each}
        values |= _read_object(self._context.returns_path, "$NBRAIL_RETURNS")
        values |= _read_object(self.variables_path, "The returned values")
        for name in self._job.returns:
            if name not in values:
                how = "define it" if self._job.file.suffix.lower() == ".ipynb" else "write it to $NBRAIL_RETURNS"
                _refuse(f"The step is to return '{name}', but did not {how}.{did_you_mean(name, list(values))}")
        for name, value in values.items():
            if self._context.masker.mask(value) != value:
                _refuse(
                    f"'{name}' holds a secret. Returned values are stored and shown, so let each step read it itself."
                )
        sizes = {name: len(json.dumps(value)) for name, value in values.items()}
        if sum(sizes.values()) > MAX_BYTES:
            _refuse_size(f"'{max(sizes, key=lambda name: sizes[name])}'")
        return values

    def _metrics(self) -> dict[str, Any]:
        if get_file_version(str(self._metrics_path)) == self._earlier_metrics or not self._wrote_metrics():
            return {}
        try:
            metrics = _read_object(self._metrics_path, METRICS_FILE)["metrics"]
            return {str(metric["name"]): metric["numberValue"] for metric in metrics}
        except (StepFailed, KeyError, TypeError):
            self._context.notice(
                f"{METRICS_FILE} of {self._context.record.name} is not in Elyra's form, and is ignored."
            )
            return {}

    def _wrote_metrics(self) -> bool:
        """Rather than a step that runs beside it in the same folder."""
        trace = self._context.trace
        if any(os.path.basename(path) == METRICS_FILE for path in trace.written):
            return True
        return bool(trace.unobserved) and METRICS_FILE in "".join(self._job.code)


def _read_object(path: Path, what: str) -> dict[str, Any]:
    if not path.exists():
        return {}
    if path.stat().st_size > 4 * MAX_BYTES:
        _refuse_size(what)
    try:
        values = json.loads(path.read_bytes().strip() or b"{}", parse_constant=_not_a_number)
        json.dumps(values, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        _refuse(f"{what} must hold JSON: {error}.")
    if not isinstance(values, dict) and values != []:  # R writes an empty list so.
        _refuse(f'{what} must hold a JSON object, as in {{"rows": 3}}.')
    return dict(values)


def _not_a_number(word: str) -> NoReturn:
    raise ValueError(f"JSON has no {word}")


def _refuse_size(what: str) -> NoReturn:
    _refuse(f"{what} is too large: a step may return {MAX_BYTES:,} bytes of JSON. Save it to a file in `outputs`.")


def _refuse(message: str) -> NoReturn:
    raise StepFailed("BadReturn", message)
