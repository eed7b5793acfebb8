"""What nbrail's own processes do to start quickly."""

import sys


def skip_iri_grammar() -> None:
    """Saves over a second. jsonschema compiles this grammar at import, and notebooks never use it.

    For nbrail's own processes only, since it changes what jsonschema can check.
    """
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
