"""Who may do what, and how refusals are reported."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any, cast

from jupyter_server.auth.decorator import authorized
from tornado import web

from nbrail.errors import NbrailError

# nbrail opens no door that the authorizer keeps shut elsewhere: runs are files, and running is a kernel.
_ALSO_NEEDS = {"read": "contents", "write": "contents", "execute": "kernels"}


def permits[Method: Callable[..., Awaitable[None]]](action: str) -> Callable[[Method], Method]:
    """For a user who is logged in, and whom the authorizer allows `action`. Turns nbrail's errors into statuses."""

    def decorate(method: Method) -> Method:
        @functools.wraps(method)
        async def reporting(handler: Any, *args: Any, **kwargs: Any) -> None:
            try:
                await method(handler, *args, **kwargs)
            except NbrailError as error:
                handler.set_status(error.http_status)
                handler.finish({"message": handler.settings["nbrail_gateway"].without_root(str(error)), "reason": None})

        guarded: Any = reporting
        for resource in (_ALSO_NEEDS[action], "nbrail"):
            guarded = authorized(action, resource)(guarded)

        @functools.wraps(method)
        async def authenticated(handler: Any, *args: Any, **kwargs: Any) -> None:
            if handler.current_user is None:
                raise web.HTTPError(403)
            await guarded(handler, *args, **kwargs)

        vars(authenticated)["action"] = action  # For the reference.
        return cast("Method", authenticated)

    return decorate
