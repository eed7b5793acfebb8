"""Masks the records of a run before they are stored or sent to a client."""

from collections.abc import Mapping
from pathlib import Path

from nbrail.model.base import Value
from nbrail.model.run import Run, StepRun
from nbrail.runtime.frozen import working_path
from nbrail.runtime.jobs.state import JobState
from nbrail.steps.masking.discovery import find_secret_settings, find_secrets_in_files
from nbrail.steps.masking.masker import Masker


def build_run_masker(directories: list[str], env: Mapping[str, str], home: Path) -> Masker:
    """Return a masker for the secrets of `directories` and of the environment `env`. It reads files."""
    directories = list(dict.fromkeys(map(working_path, directories)))
    secrets = find_secret_settings(env).union(*map(find_secrets_in_files, directories))
    return Masker([JobState(home, directory) for directory in directories], secrets)


def mask_run(run: Run, masker: Masker) -> None:
    """Mask the fields of `run` that hold the user's values. Its steps are left to `mask_step`."""
    _mask_fields(run, ("params", "notices", "error"), masker)
    # A path stays usable if it matches a short secret by chance.
    run.outputs = [masker.mask(path) if masker.contains_secret(path) else path for path in run.outputs]
    run.output = next(iter(run.outputs), None)
    for link in run.missing_links:
        _mask_fields(link, ("file",), masker)


def mask_step(record: StepRun, masker: Masker) -> None:
    _mask_fields(record, ("item", "params", "reason", "reads", "writes", "left_over"), masker)
    for cell_files in record.cell_files:
        _mask_fields(cell_files, ("reads", "writes"), masker)
    if record.error:
        _mask_fields(record.error, ("message", "traceback"), masker)


def _mask_fields(record: Value, names: tuple[str, ...], masker: Masker) -> None:
    values = [getattr(record, name) for name in names]
    for name, value, masked_value in zip(names, values, masker.mask(values), strict=True):
        if masked_value != value:
            setattr(record, name, masked_value)
