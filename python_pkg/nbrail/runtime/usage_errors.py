"""Reports a magic's UsageError in the execute reply.

IPython only prints it, so it would otherwise be lost under a magic that runs a nested cell, such as `%%capture`.
"""

from __future__ import annotations

import builtins
from typing import Any

ERROR_PAYLOAD_SOURCE = "nbrail-error"


def report_usage_error(result: Any) -> None:
    """A callback for IPython's `post_run_cell` event."""
    error = result and result.error_in_exec
    if any(cls.__name__ == "UsageError" for cls in type(error).__mro__):
        payload = {"source": ERROR_PAYLOAD_SOURCE, "ename": "UsageError", "evalue": str(error)}
        vars(builtins)["get_ipython"]().payload_manager.write_payload(payload)
