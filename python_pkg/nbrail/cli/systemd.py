"""`nbrail service install`: a systemd user unit, so that schedules survive a reboot."""

import json
import os
import sys
from argparse import Namespace
from pathlib import Path

from nbrail.errors import NbrailError
from nbrail.files import write_atomically
from nbrail.process import location

from .output import answer

_NAME = "nbrail.service"
_SETTINGS = ("NBRAIL_STORE_URL", "NBRAIL_WORKERS", "NBRAIL_HOLD_SECONDS", "NBRAIL_TEMPLATE_MB")
_UNIT = """\
[Unit]
Description=nbrail: notebook jobs and schedules
StartLimitIntervalSec=0

[Service]
ExecStart={python} -P -m nbrail service serve
{environment}
# It exits with an error after an upgrade, and while a service that a client started is still there.
Restart=on-failure
RestartSec=5
# The service ends its own kernels, after it has recorded their runs.
KillMode=mixed

[Install]
WantedBy=default.target
"""


def install(arguments: Namespace) -> int:
    unit, link = _paths()
    variables = {"NBRAIL_HOME": location.home()} | {name: os.environ[name] for name in _SETTINGS if name in os.environ}
    environment = "\n".join(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items())
    try:
        link.parent.mkdir(parents=True, exist_ok=True)
        # Private, since the store's URL may hold a password.
        write_atomically(unit, _UNIT.format(python=_quoted(sys.executable), environment=environment).encode())
        link.unlink(missing_ok=True)
        link.symlink_to(unit)
    except OSError as error:
        raise NbrailError(f"Cannot write {unit}: {error.strerror}.") from None
    advice = (
        f"Wrote and enabled {unit}\nIt starts when you next log in. To start it now, and with the machine:\n"
        "  nbrail service stop && systemctl --user daemon-reload && systemctl --user start nbrail\n"
        "  loginctl enable-linger"
    )
    return answer(arguments, {"unit": str(unit)}, advice)


def uninstall(arguments: Namespace) -> int:
    for path in (paths := _paths()):
        path.unlink(missing_ok=True)
    return answer(arguments, {"unit": str(paths[0])}, "The service no longer starts by itself.")


def _paths() -> tuple[Path, Path]:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd", "user")
    return folder / _NAME, folder / "default.target.wants" / _NAME


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("%", "%%")
