"""Every key of the native format. Its reader, its writer, the checks and the JSON Schema all go by these tables."""

from dataclasses import dataclass
from typing import Literal

from nbrail.model.document import DocumentStep

Shape = Literal[
    "text", "texts", "words", "env", "map", "flag", "count", "number", "duration", "size", "condition", "section"
]


@dataclass(frozen=True)
class Key:
    name: str
    shape: Shape
    help: str
    # Numbers must be at least `minimum`, or more than zero if `positive`.
    minimum: int | None = None
    positive: bool = False

    @property
    def field(self) -> str:
        """Its name in the document."""
        return "condition" if self.name == "if" else self.name


def _table(*keys: Key) -> dict[str, Key]:
    return {key.name: key for key in keys}


TOP_KEYS = _table(
    Key("name", "text", "The pipeline's name. Default: the file's."),
    Key("description", "text", "What the pipeline is for."),
    Key("params", "section", "Parameters and their defaults. A comment after one is its help."),
    Key("defaults", "section", "Settings for each step that does not give its own."),
    Key("parallel", "flag", "If false, steps run one at a time, and the first failure ends the run."),
    Key("steps", "section", "The steps, by name."),
    Key("layout", "section", "Positions, comments and groups on the canvas. It has no effect on a run."),
)
STEP_KEYS = _table(
    Key("run", "text", "A notebook, script, data job folder or pipeline, from this file's folder."),
    Key("label", "text", "Shown instead of the name."),
    Key("needs", "texts", "Steps that must end first."),
    Key("params", "map", "Values for the step's parameters."),
    Key("args", "words", "A script's arguments."),
    Key("env", "env", "Environment variables."),
    Key("env_params", "texts", "Pipeline parameters that the step gets as environment variables."),
    Key("inputs", "texts", "Files, folders and globs that it reads, from its own folder."),
    Key("include_subfolders", "flag", "Whether the globs among its inputs also match in subfolders."),
    Key("outputs", "texts", "Files, folders and globs that it must write, from its own folder."),
    Key("returns", "texts", "Values that later steps may use."),
    Key("for_each", "map", "Runs the step once for each value of a list. Several names make a grid."),
    Key("concurrency", "count", "How many items of for_each may run at once.", minimum=1),
    Key("if", "condition", "The step is skipped if this is false."),
    Key("always", "flag", "Runs even if a step that it needs has failed or was skipped."),
    Key("retries", "count", "How often to try again after a failure.", minimum=0),
    Key("retry_delay", "duration", "The wait before the first retry. It doubles each time.", minimum=0),
    Key("timeout", "duration", "Fails the step if it takes longer.", positive=True),
    Key("cell_timeout", "duration", "Fails the step if one cell takes longer.", positive=True),
    Key("cpu", "number", "Cores that it needs.", positive=True),
    Key("memory", "size", "Memory that it needs. A bare number is gigabytes.", positive=True),
    Key("gpu", "count", "GPUs that it needs.", minimum=0),
    Key("image", "text", "The container image, on a cluster."),
    Key("kernel", "text", "The kernel, instead of the notebook's own."),
    Key("disabled", "flag", "Skips the step."),
    Key("reuse", "flag", "If false, --changed always runs the step."),
    Key("kubernetes", "map", "Elyra's fields for a cluster, by Elyra's names."),
)
# What each field of a step holds if its key is absent.
NOT_SET = {name: field.default for name, field in DocumentStep.model_fields.items()}
_STEP_ONLY = ("run", "needs", "params", "args", "env_params", "for_each", "concurrency", "if", "always")
DEFAULT_KEYS = {name: key for name, key in STEP_KEYS.items() if name not in _STEP_ONLY}

_PLACE = (
    Key("x", "number", "From the left of the canvas."),
    Key("y", "number", "From the top of the canvas."),
    Key("group", "text", "The id of the group that holds it."),
)
LAYOUT_KEYS = _table(
    Key("steps", "section", "Where each step is, by name."),
    Key("comments", "section", "Comments, by id."),
    Key("groups", "section", "Groups, by id."),
)
LAYOUT_ENTRY_KEYS = {
    "steps": _table(*_PLACE),
    "comments": _table(
        Key("text", "text", "What the comment says."),
        *_PLACE,
        Key("width", "number", "Its width."),
        Key("height", "number", "Its height."),
        Key("attached_to", "texts", "Names of steps and ids of groups."),
    ),
    "groups": _table(
        Key("label", "text", "The group's title."), *_PLACE, Key("collapsed", "flag", "Shows it as one box.")
    ),
}

# What `kubernetes` may hold.
KUBERNETES_KEYS = (
    "cpu_limit",
    "memory_limit",
    "gpu_vendor",
    "mounted_volumes",
    "kubernetes_secrets",
    "kubernetes_tolerations",
    "kubernetes_pod_annotations",
    "kubernetes_pod_labels",
    "kubernetes_shared_mem_size",
    "cos_object_prefix",
)
EXPECTED: dict[Shape, str] = {
    "text": "text",
    "texts": "a list of names, such as [a, b]",
    "words": "a list, such as [--rows, 10]",
    "env": "a map of names to text, such as {TITLE: Weather}",
    "map": "a map, such as {name: value}",
    "section": "a map, with an entry such as 'name: value' on each line",
    "flag": "true or false",
    "count": "a whole number",
    "number": "a number",
    "duration": "a duration, such as 90, 90s, 10m or 2h",
    "size": "a size, such as 2GB or 512Mi",
    "condition": 'true, false or an expression, such as "{{ params.full }}"',
}
