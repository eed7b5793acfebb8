"""What every HTTP route shares."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jupyter_server.base.handlers import APIHandler

from nbrail.errors import BadInput

from .gateway import Gateway

_CHUNK = 1 << 20
_TYPES = {"ipynb": "application/x-ipynb+json", "html": "text/html; charset=utf-8", "log": "text/plain; charset=utf-8"}


class Handler(APIHandler):
    @property
    def gateway(self) -> Gateway:
        return self.settings["nbrail_gateway"]  # type: ignore[no-any-return]

    def body(self) -> dict[str, Any]:
        try:
            body = json.loads(self.request.body)
        except (ValueError, RecursionError) as error:
            raise BadInput(f"The body is not valid JSON: {error}.") from None
        if not isinstance(body, dict):
            raise BadInput("The body must be a JSON object.")
        return body

    def run_request(self, within: str | None = None) -> dict[str, Any]:
        """The body, or its field `within`, with its paths checked."""
        request = self.body().get(within) if within else self.body()
        if not isinstance(request, dict):
            raise BadInput(f"{within}: Input should be an object with a target.")
        for field in ("target", "cwd"):
            if field == "target" or request.get(field) is not None:
                request[field] = self.gateway.relative(request.get(field), field)
        if isinstance(output := request.get("output"), list):
            request["output"] = [self.gateway.relative(name, "output") for name in output]
        elif output is not None:
            request["output"] = self.gateway.relative(output, "output")
        return request

    def reply(self, document: Any, status: int = 200) -> None:
        self.set_status(status)
        self.finish(json.dumps(document))

    def reply_nothing(self) -> None:
        self.set_status(204)
        self.finish()

    async def reader(self) -> dict[str, object]:
        """The caller of a route that needs only "read", and so must run none of the user's code."""
        return {**await self.gateway.caller(), "may_run_code": False}

    async def start(self, method: str, **arguments: object) -> None:
        run = await self.gateway.call_with_caller(method, **arguments)
        self.set_header("Location", f"{self.base_url}nbrail/api/runs/{run['id']}")
        self.reply(self.gateway.with_paths(run), 201)

    async def download(self, path: Path, name: str) -> None:
        # Outputs are untrusted. Were a browser to show this file, its scripts must not have the server's origin.
        self.set_header("Content-Security-Policy", "sandbox")
        self.set_header("Content-Disposition", f"attachment; filename*=UTF-8''{quote(name, safe='')}")
        content_type = _TYPES.get(name.rpartition(".")[2], "application/octet-stream")
        self.set_header("Content-Type", content_type)
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK):
                self.write(chunk)
                await self.flush()
        self.finish(set_content_type=content_type)
