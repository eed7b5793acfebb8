"""`nbrail export`."""

import argparse
import os
import sys
from pathlib import Path

from nbrail.errors import BadInput
from nbrail.process.caller import this_caller
from nbrail.service.client import Client
lazy from nbrail.formats.export_checksum import find_overwrite_conflict
lazy from nbrail.formats.output_names import reject_output_url

from . import dataiku
from .arguments import handle, subcommands
from .output import confirmed, print_json, print_notice, print_out, short_path
from .request import add_request_arguments, request_from
from .runtimes import add_settings, settings_in
from .saving import save_text

_FOR_BOTH = ("storage", "storage_endpoint", "storage_secret", "image", "secret")
_KINDS = {
    "airflow": ("write a DAG file for Airflow 3", (*_FOR_BOTH, "python", "pods", "namespace")),
    "kubeflow": ("compile YAML for Kubeflow Pipelines 2", (*_FOR_BOTH, "install")),
    "dockerfile": ("write a recipe for an image in which the steps can run", ()),
}


def define(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser)
    for kind, (summary, settings) in _KINDS.items():
        command = handle(add(kind, help=summary, description=summary), "export.export")
        command.set_defaults(to=kind, runtime=None, cron=None, timezone=None)
        add_request_arguments(command)
        command.add_argument("-o", "--output", metavar="FILE", help="a file or folder, or - for stdout")
        command.add_argument("--force", action="store_true", help="replace a file that was edited, without asking")
        add_settings(command, settings)
        if kind == "dockerfile":
            command.add_argument("--image", metavar="IMAGE", help="the image to build on (default: python, as here)")
        else:
            command.add_argument("--runtime", metavar="NAME", help="start from the settings of this runtime")
        if kind == "airflow":
            command.add_argument("--cron", metavar="EXPR", help="the DAG's schedule, or none (default: the target's)")
            command.add_argument("--timezone", metavar="TZ", help="the schedule's time zone")
    dataiku.define_export(add("dataiku", help="make a Dataiku flow of a Kedro project or a pipeline"))


def export(arguments: argparse.Namespace) -> int:
    request = {name: getattr(arguments, name) for name in ("to", "cron", "timezone")}
    request |= {"run": request_from(arguments), "settings": settings_in(arguments)}
    reject_output_url(arguments.output or "")
    with Client() as client:
        exported = client.call(
            "export", request=request | {"runtime": arguments.runtime or arguments.engine}, caller=this_caller()
        )
    print_notice(*exported["notices"])
    path = None
    if arguments.output != "-":
        path = _save_export(exported["text"], exported["file_name"], arguments.output, force=arguments.force)
    if arguments.json:
        print_json(exported | {"file": path, "conflict": None})
    elif path:
        print_out(
            f"Wrote {short_path(path)}"
            + (f". The steps' files are in {exported['storage']}" if exported["storage"] else "")
        )
    else:
        sys.stdout.write(exported["text"])
    return 0


def _save_export(text: str, file_name: str, output: str | None, *, force: bool) -> str:
    is_file_name = bool(output) and not os.path.isdir(str(output)) and not str(output).endswith("/")
    path = Path(os.path.realpath(str(output) if is_file_name else os.path.join(output or "", file_name)))
    if not force and (conflict := find_overwrite_conflict(path)):
        message = f"{short_path(str(path))} {conflict}."
        if not confirmed(f"{message} Replace it?"):
            raise BadInput(f"{message} Use --force to replace it, or -o to write another file.")
    save_text(path, text)
    return str(path)
