"""Errors that are shown to users as they are. Each knows its exit code and HTTP status."""

from __future__ import annotations


class NbrailError(Exception):
    """nbrail could not do what was asked, through no fault of the input."""

    exit_code = 1
    http_status = 500


class BadInput(NbrailError):
    """The request was refused, and nothing ran."""

    exit_code = 2
    http_status = 400


class NotFound(BadInput):
    """A file, run or step does not exist."""

    http_status = 404


class Conflict(BadInput):
    """The request does not suit the present state, such as deleting a run that is under way."""

    http_status = 409


class ServiceUnavailable(NbrailError):
    """The service did not start, or went away."""

    http_status = 503


ERRORS_BY_NAME = {error.__name__: error for error in (NbrailError, BadInput, NotFound, Conflict, ServiceUnavailable)}


def did_you_mean(word: str, known: list[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known word. Empty if none is near."""
    import difflib

    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""
