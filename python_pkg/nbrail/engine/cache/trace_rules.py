"""Refines a trace with what the step's code and declarations say about files whose use is ambiguous."""

import re

from nbrail.model.trace import Trace

from ..declared import Declared
from .step_source import StepSource

# Experiment trackers read and extend these stores in order to log a run.
_TRACKING_STORE = re.compile(r".*/(?:(?:mlruns|mlartifacts|wandb|lightning_logs|catboost_info)(?=/|$)|mlflow\.db)")
_TRACKING_QUERY = re.compile(r"search_(runs|logged_models|registered_models)|load_model|get_run\b|get_metric_history")
_TRACKED_ARTIFACT = re.compile(r"/(artifacts|checkpoints)/")
_REWIND = re.compile(r"seek|rewind")


def apply_code_rules(trace: Trace, inputs: dict[str, int], source: StepSource, declared: Declared) -> Trace:
    """Return a refined copy of `trace`, and update `inputs`, which holds the version of each file at its first read."""
    trace = trace.model_copy(update={"written": dict(trace.written), "listed": dict(trace.listed)})
    if declared.inputs is not None:  # A database that is not among them is only an output.
        for path in trace.updated:
            inputs.pop(path, None)
    # A file opened with "a+" is a log, unless the step can read its start.
    if trace.readable_appended and (source.starts_complex_program or _REWIND.search(source.text)):
        inputs |= trace.readable_appended
    # Arrow's core is loaded whenever pandas is, so only the code tells audit hooks whether it opens files.
    if not trace.has_syscalls and "pyarrow" in source.text:
        trace.unobserved = trace.unobserved or "reads or writes through Arrow"
    stores = tuple({match[0] for path in trace.written if (match := _TRACKING_STORE.match(path))})
    if stores and not _TRACKING_QUERY.search(source.text):
        _treat_as_logs(trace, inputs, stores)
    return trace


def _treat_as_logs(trace: Trace, inputs: dict[str, int], stores: tuple[str, ...]) -> None:
    """Like a log, a store that the step only adds to need only exist."""
    for path in [path for path in inputs if path.startswith(stores) and not _TRACKED_ARTIFACT.search(path)]:
        del inputs[path]
    trace.written = {path: is_appended for path, is_appended in trace.written.items() if not path.startswith(stores)}
    trace.written |= dict.fromkeys(stores, True)
    trace.directories = [path for path in trace.directories if not path.startswith(stores)]
    trace.listed = {path: state for path, state in trace.listed.items() if not path.startswith(stores)}
    trace.tested = {path: state for path, state in trace.tested.items() if not path.startswith(stores)}
