"""The name of an output file: its placeholders, and the rejection of URLs."""

import re
from collections.abc import Mapping
from datetime import datetime

from nbrail.errors import BadInput, did_you_mean

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")
_EXCESSIVE_WIDTH = re.compile(r"[1-9]\d{4}")
# With one slash too, since pathlib turns `s3://bucket` into `s3:/bucket`.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*:{1,2})+/")


def reject_output_url(name: str) -> None:
    """Raise BadInput if `name` is a URL, which would otherwise create a local directory such as `s3:`."""
    if scheme := _URL.match(name):
        raise BadInput(
            f"The output is a URL ({scheme[0]}/…), but only local paths are supported. "
            "Write to a local path, and upload the file afterwards."
        )


def expand_placeholders(template: str, values: Mapping[str, object]) -> str:
    """Replace each `{name}` and `{name:format}` in `template`. Raises BadInput."""

    def expand(match: re.Match[str]) -> str:
        if (field := match[1]) is None:
            return match[0][0]
        name, _, format_spec = (field, "", "") if field in values else field.partition(":")
        if name not in values:
            hint = did_you_mean(name, list(values)) or f" Known: {', '.join(values)}."
            raise BadInput(f"The output's name uses {{{name}}}, which has no value.{hint}")
        # A value is part of one path component, so it cannot select another directory. A format can: {date:%Y/%m}.
        text = _format_value(name, values[name], format_spec)
        if "/" in format_spec and "%" in format_spec:
            return text
        return re.sub(r"[/\x00]|^\.\.?$", "_", text)

    return _PLACEHOLDER.sub(expand, template)


def _format_value(name: str, value: object, format_spec: str) -> str:
    if not format_spec:
        return str(value)
    try:
        if _EXCESSIVE_WIDTH.search(format_spec):
            raise ValueError("the width is too large")
        return format(_parse_iso_date(value) if "%" in format_spec[:-1] else value, format_spec)
    except (ValueError, TypeError, OverflowError) as error:
        raise BadInput(
            f"The output's name uses {{{name}:{format_spec}}}, which cannot format the {type(value).__name__} "
            f"{value!r}: {error}. Change the format or the value."
        ) from None


def _parse_iso_date(value: object) -> object:
    return datetime.fromisoformat(value) if isinstance(value, str) else value
