"""Detects that a remote step missed a project file which was not uploaded."""

import os
from collections.abc import Callable

from nbrail.model.run import StepError
from nbrail.runtime.credentials import is_credential_file

from .order import Report

_MAX_NAMES = 3


def check_missed_files(
    report: Report,
    directory: str,
    uploaded_paths: set[str],
    list_project_files: Callable[[str], list[str]],
    *,
    declares_inputs: bool,
) -> None:
    """Fail a step without `inputs` that missed a file, since its result may be wrong. Other steps get a notice.

    `list_project_files` returns the project's files at or below a path.
    """
    record = report.record
    available_paths = uploaded_paths | {entry.path for entry in report.changes if entry.path not in report.missed}
    missed_paths = {file for path in report.missed for file in list_project_files(path)}
    if report.trace and not declares_inputs:
        for path in report.trace.listed.keys() - report.trace.elsewhere:
            files = (file for file in list_project_files(path) if os.path.dirname(file) == path)
            missed_paths.update(file for file in files if not is_credential_file(file, directory))
    paths = sorted(path for path in missed_paths - available_paths if "/." not in path.removeprefix(directory))
    if not paths:
        return
    names = ", ".join(os.path.relpath(path, directory) for path in paths[:_MAX_NAMES])
    if len(paths) > _MAX_NAMES:
        names += " and more"
    hint = "Add what it needs to its `inputs`."
    if all(is_credential_file(path, directory) for path in paths):
        hint = "Credential files are never uploaded, so pass their content as secrets."
    message = f"Step {record.name!r} looked for {names}, which the project has, but which was not sent. {hint}"
    if record.status == "succeeded" and not declares_inputs:
        record.status, record.error = "failed", StepError(name="UndeclaredInput", message=message)
    else:
        report.notices.append(message)
