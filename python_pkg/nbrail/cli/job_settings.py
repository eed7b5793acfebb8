"""`nbrail secrets` and `nbrail properties`."""

import json
import os
from argparse import Namespace
from typing import Any

from nbrail.errors import BadInput, NotFound, did_you_mean
from nbrail.service.client import Client

from .output import print_json, print_out, print_table, read_secret


def list_settings(arguments: Namespace) -> int:
    return _report(arguments, _call(arguments, {}))


def set_setting(arguments: Namespace) -> int:
    if arguments.kind == "secrets":
        value = read_secret(arguments.name)
        if not value:
            raise BadInput("The secret is empty. Type it at the prompt, or pipe it in.")
    else:
        try:
            value = json.loads(arguments.value) if arguments.typed else arguments.value
        except ValueError as error:
            raise BadInput(f"The value is not valid JSON: {error}.") from None
    return _report(arguments, _call(arguments, {arguments.name: value}))


def delete_setting(arguments: Namespace) -> int:
    if arguments.name not in (known := list(_call(arguments, {}))):
        raise NotFound(f"'{arguments.name}' is not set.{did_you_mean(arguments.name, known)}")
    return _report(arguments, _call(arguments, {arguments.name: None}))


def _call(arguments: Namespace, values: dict[str, object]) -> Any:
    with Client() as client:
        settings = client.call(
            "job_settings", folder=os.path.abspath(arguments.folder), change={arguments.kind: values}
        )
    return settings["secret_names" if arguments.kind == "secrets" else "properties"]


def _report(arguments: Namespace, found: Any) -> int:
    if arguments.json:
        print_json(found)
    elif not found:
        print_out(f"{arguments.folder} has no {arguments.kind}.")
    else:
        print_table(
            [
                [name, json.dumps(found[name], ensure_ascii=False) if isinstance(found, dict) else "****"]
                for name in found
            ]
        )
    return 0
