"""`nbrail deploy` and `nbrail versions`."""

import os
import shutil
import tempfile
lazy from argparse import Namespace
lazy from typing import Any

from nbrail.errors import BadInput, Conflict
from nbrail.process.caller import this_caller
from nbrail.service.client import Client
lazy from nbrail.formats.output_names import reject_output_url

from .output import (
    answer,
    local_time,
    print_error,
    print_json,
    print_notice,
    print_out,
    print_table,
    short_path,
    styled,
)
from .request import request_from
from .run import report, run_to_end


def deploy(arguments: Namespace) -> int:
    request = request_from(arguments)
    if not arguments.test and any(value for name, value in request.items() if name != "target"):
        raise BadInput("Parameters and options belong to a run. Give them with --test, or to a schedule.")
    with Client() as client:
        if arguments.test:
            run = run_to_end(client, "test_deployment", {"request": request, "reason": arguments.reason})
            if run["status"] != "succeeded":
                code = report(run, arguments.json)
                print_error("The test did not succeed, so nothing was deployed.")
                return code
            known = client.call("deployments", target=arguments.target, caller=this_caller())["versions"]
            version = next(each for each in known if each["test_run"] == run["id"]) | {"notices": run["notices"]}
        else:
            version = client.call("deploy", target=arguments.target, reason=arguments.reason, caller=this_caller())
    return _report_current(version, arguments)


def roll_back(arguments: Namespace) -> int:
    with Client() as client:
        version = client.call("roll_back", target=arguments.target, number=arguments.number, caller=this_caller())
    return _report_current(version, arguments)


def list_versions(arguments: Namespace) -> int:
    with Client() as client:
        found = client.call("deployments", target=arguments.target, caller=this_caller())
    if arguments.json:
        print_json(found)
    elif found["versions"]:
        heading = [styled(title, "dim") for title in ("VERSION", "DEPLOYED", "COMMIT", "CRON", "REASON")]
        print_table([heading, *map(_row, found["versions"])])
        changed = ", ".join(map(short_path, found["moved_on"]))
        same = "The working files are those of the current version."
        print_out(found["problem"] or (f"Changed since the current version: {changed}" if changed else same))
    else:
        print_out(f"{arguments.target} has not been deployed.")
    return 0


def download(arguments: Namespace) -> int:
    reject_output_url(arguments.output or "")
    with Client() as client, tempfile.TemporaryDirectory() as folder:
        draft = os.path.join(folder, "version.zip")
        asked = {"target": arguments.target, "number": arguments.number, "path": draft}
        version = client.call("archive_version", **asked, caller=this_caller())
        path = arguments.output or f"{os.path.basename(version['target']).partition('.')[0]}-v{version['number']}.zip"
        try:
            with open(draft, "rb") as source, open(path, "xb") as destination:
                shutil.copyfileobj(source, destination)
        except OSError as error:
            raise Conflict(f"Cannot write {path}: {error.strerror}.") from None
    return answer(arguments, {"path": os.path.abspath(path)}, path)


def _report_current(version: Any, arguments: Namespace) -> int:
    print_notice(*version["notices"])
    if arguments.json:
        print_json(version)
        return 0
    print_out(f"Version {version['number']} of {arguments.target} is current. Files: {len(version['files'])}.")
    if version["cron"]:
        print_out(f"Its config.ini schedules it for '{version['cron']}' in UTC.")
    return 0


def _row(version: Any) -> list[str]:
    number = f"{version['number']}{' current' if version['current'] else ''}"
    commit = f"{(version['commit'] or '')[:8]}{' with changes' if version['uncommitted'] else ''}"
    return [
        number,
        local_time(version["created_at"]),
        commit,
        version["cron"] or "",
        " ".join(version["reason"].split()),
    ]
