"""The arguments that say what to run, and the request that they make."""

import re
lazy import contextlib
lazy import json
lazy from argparse import ArgumentParser, Namespace

from nbrail.errors import BadInput
from nbrail.formats.kedro_options import add_kedro_options, kedro_options_from
lazy from nbrail.formats.yaml_text import read_yaml
lazy from nbrail.model.parameter_values import RawText, encode_value


def add_request_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "target", metavar="TARGET", help="a notebook, a script, a .sql file, a pipeline, a data job or a Kedro project"
    )
    # An argument such as `-1e-3` or `-5d` is a value here, since no option starts with a digit.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    add = parser.add_argument_group("parameters", "-p and -r win over the others.").add_argument
    pair = {"nargs": 2, "action": "append", "default": []}
    add("-p", "--parameter", metavar=("NAME", "VALUE"), help="takes the type of the default", **pair)  # type: ignore[arg-type]
    add("-r", "--raw", metavar=("NAME", "TEXT"), help="stays text", **pair)  # type: ignore[arg-type]
    add("-f", "--file", action="append", default=[], help="a YAML or JSON file of parameters")
    add("-y", "--yaml", action="append", default=[], help="parameters as YAML text")
    add("--arguments", metavar="JSON", help="an object, for job_input.get_arguments()")
    add("--each", metavar=("NAME", "LIST"), help="run a notebook once for each value, as in 1,2,3", **pair)  # type: ignore[arg-type]
    add = parser.add_argument_group("steps", "Each may be repeated.").add_argument
    add("--only", metavar="STEP", action="append", default=[], help="run this step alone")
    add("--from", metavar="STEP", action="append", default=[], dest="from_steps", help="run it and what follows it")
    add("--to", metavar="STEP", action="append", default=[], dest="to_steps", help="run it and what leads to it")
    parser.add_argument("-k", "--kernel", help="run on this kernel, not the notebook's own")
    parser.add_argument("--cwd", metavar="DIR", help="run in this folder, not the notebook's own")
    parser.add_argument("--engine", help="local, dask://HOST:PORT or the name of a runtime")
    add_kedro_options(parser)


def request_from(arguments: Namespace) -> dict[str, object]:
    params: dict[str, object] = {}
    for path in arguments.file:
        params |= parameters_in(_read(path), path)
    for text in arguments.yaml:
        params |= parameters_in(text, "-y")
    raw = {name: encode_value(RawText(text)) for name, text in arguments.raw}
    return {
        "target": arguments.target,
        "params": params | raw,
        "text_params": {name: text for name, text in arguments.parameter if name not in raw},
        "arguments": _arguments(arguments.arguments),
        "each": dict(arguments.each),
        **{name: getattr(arguments, name) for name in ("only", "from_steps", "to_steps")},
        "kernel": arguments.kernel,
        "cwd": arguments.cwd,
        "engine": arguments.engine,
        "kedro": kedro_options_from(arguments) or None,
    }


def _arguments(text: str | None) -> object:
    try:
        values = json.loads(text or "{}")
    except ValueError as error:
        raise BadInput(f"--arguments is not valid JSON: {error}.") from None
    if not isinstance(values, dict):
        raise BadInput('--arguments must be a JSON object, as in {"day": "2027-01-01"}.')
    return values


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except OSError as error:
        raise BadInput(f"Cannot read the parameters file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadInput(f"The parameters file {path} is not saved as UTF-8.") from None


def parameters_in(text: str, origin: str) -> dict[str, object]:
    """Return the parameters in the YAML or JSON `text`, encoded for a request."""
    values = read_yaml(text, origin, lambda root: root.to_parameters() if root.kind == "map" else root.value())
    if "NaN" in text or "Infinity" in text:  # Numbers as Python writes JSON, but text in YAML.
        with contextlib.suppress(ValueError):
            values = json.loads(text)
    if not isinstance(values, dict | None):
        raise BadInput(f"{origin} must map names to values, as in `city: Oslo`.")
    return {name: encode_value(value) for name, value in (values or {}).items()}
