"""One JSON request to an engine's API, with errors in words."""

import contextlib
import json
import urllib.error
import urllib.request
from http.client import HTTPException
from typing import Any

from nbrail.errors import BadInput, NbrailError, NotFound
from nbrail.model.engines import TITLES, Runtime

_ANSWER_SECONDS = 30


class Unauthorized(BadInput):
    pass


class Unfamiliar(NbrailError):
    """Such as a proxy's own page, which may pass."""


def ask(runtime: Runtime, method: str, path: str, token: str | None, body: object = None, *, quote: bool = True) -> Any:
    """Call it in a `NetworkProcess`. Without `quote`, an error omits the response, which may repeat `body`."""
    server = f"{TITLES[runtime.engine]} at {runtime.address}"
    url, content = f"{str(runtime.address).rstrip('/')}/{path}", None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, content, {"Content-Type": "application/json"}, method=method)
    if token:
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    try:
        with urllib.request.urlopen(request, timeout=_ANSWER_SECONDS) as reply:
            content = reply.read()
    except urllib.error.HTTPError as error:
        if error.code in (401, 403):
            raise Unauthorized(f"{server} refuses the credentials ({error.code}).") from None
        words = " ".join(error.read(300).decode(errors="replace").split()) * quote
        raise (NotFound if error.code == 404 else NbrailError)(f"{server} answers {error.code}. {words}") from None
    except (OSError, HTTPException) as error:
        raise NbrailError(f"{server} does not answer: {getattr(error, 'reason', error)}.") from None
    except ValueError:  # Its words would quote the token.
        raise BadInput(f"The token for {server} holds characters that a header cannot.") from None
    with contextlib.suppress(ValueError):
        if isinstance(answer := json.loads(content), dict):
            return answer
    raise Unfamiliar(f"{runtime.address} does not answer as {TITLES[runtime.engine]} does.")
