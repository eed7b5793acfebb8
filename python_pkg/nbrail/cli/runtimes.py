"""`nbrail runtimes`."""

import argparse
lazy from collections.abc import Iterable
lazy from typing import Any

from nbrail.process.caller import this_caller
from nbrail.service.client import Client

from .arguments import handle, subcommands
from .output import answer, confirmed, print_json, print_notice, print_out, print_table, status_mark

# Each setting's placeholder, which a switch lacks, and its help.
SETTINGS = {
    "address": ("URL", "dask://HOST:PORT, or the URL of Airflow or Kubeflow Pipelines"),
    "storage": ("URL", "a folder or fsspec URL, such as s3://BUCKET/PATH, that the workers can reach too"),
    "storage_endpoint": ("URL", "the address of an S3 service other than Amazon's"),
    "storage_secret": ("NAME", "a Kubernetes secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, for pods"),
    "image": ("IMAGE", "the image of steps that name none"),
    "secret": ("NAME", "the Kubernetes secret that holds the pipeline's secrets (default: nbrail-secrets)"),
    "namespace": ("NAME", "the Kubernetes namespace"),
    "token_variable": ("NAME", "the environment variable that holds a bearer token"),
    "username": ("NAME", "Airflow: the user to sign in as"),
    "password_variable": ("NAME", "Airflow: the environment variable that holds that user's password"),
    "dags": ("FOLDER", "Airflow: its DAG folder, as a path or fsspec URL"),
    "python": ("PATH", "Airflow: the interpreter that runs the steps (default: Airflow's own)"),
    "pods": (None, "Airflow: run each step in a pod, with its image"),
    "experiment": ("NAME", "Kubeflow: the experiment that runs belong to"),
    "install": (None, "Kubeflow: install the runner's libraries with pip as each pod starts"),
}


def add_settings(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    for name in names:
        placeholder, summary = SETTINGS[name]
        kind: dict[str, Any] = {"metavar": placeholder} if placeholder else {"action": argparse.BooleanOptionalAction}
        parser.add_argument(f"--{name.replace('_', '-')}", help=summary, **kind)


def settings_in(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in SETTINGS if (value := getattr(arguments, name, None)) is not None}


def define(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser)
    handle(add("list", help="list the runtimes"), "runtimes.list_runtimes")
    adding = handle(add("add", help="add a runtime, to use as `--engine NAME`"), "runtimes.add")
    setting = handle(add("set", help="change a runtime; an empty value removes a setting"), "runtimes.change")
    testing = handle(add("test", help="test the connection to a runtime, and its storage"), "runtimes.test")
    pruning = handle(add("prune", help="delete old runs' files from a runtime's storage"), "runtimes.prune")
    for command in (
        adding,
        setting,
        testing,
        pruning,
        handle(add("remove", help="remove a runtime"), "runtimes.remove"),
    ):
        command.add_argument("name", metavar="NAME", help="the runtime's name")
    adding.add_argument("--engine", required=True, choices=("dask", "airflow", "kubeflow"), help="the kind of engine")
    pruning.add_argument("--keep-days", required=True, type=float, metavar="N", help="keep those of the last N days")
    pruning.add_argument("-y", "--yes", action="store_true", help="delete without asking")
    for command in (adding, setting):
        add_settings(command, SETTINGS)


def list_runtimes(arguments: argparse.Namespace) -> int:
    with Client() as client:
        runtimes = client.call("list_runtimes")
    if arguments.json:
        print_json(runtimes)
    elif runtimes:
        print_table([[each[column] or "" for column in ("name", "engine", "address", "storage")] for each in runtimes])
    else:
        print_out("There are no runtimes. Add one with `nbrail runtimes add`.")
    return 0


def add(arguments: argparse.Namespace) -> int:
    with Client() as client:
        return _put(client, {"name": arguments.name, "engine": arguments.engine}, arguments, is_new=True)


def change(arguments: argparse.Namespace) -> int:
    with Client() as client:
        return _put(client, client.call("get_runtime", name=arguments.name), arguments, is_new=False)


def remove(arguments: argparse.Namespace) -> int:
    with Client() as client:
        return answer(arguments, client.call("remove_runtime", name=arguments.name), f"Removed {arguments.name}.")


def test(arguments: argparse.Namespace) -> int:
    with Client() as client:
        fields = client.call("get_runtime", name=arguments.name)
        findings = client.call("test_runtime", fields=fields, caller=this_caller())
    if arguments.json:
        print_json(findings)
    else:
        marks = {True: status_mark("succeeded"), False: status_mark("failed")}
        print_table([[f"{marks[each['passed']]} {each['subject']}", each["message"]] for each in findings])
    return int(not all(each["passed"] for each in findings))


def prune(arguments: argparse.Namespace) -> int:
    def amount(found: Any) -> str:
        counts = {"run": len(found["runs"]), "shared file": found["shared_files"]}
        what = " and ".join(f"{count:,} {kind}{'s' * (count != 1)}" for kind, count in counts.items())
        return f"{what} in {found['storage']}, {found['bytes'] / 1e6:,.1f} MB"

    rule = {"name": arguments.name, "keep_days": arguments.keep_days, "caller": this_caller()}
    with Client() as client:
        found = client.call("prune_storage", deletes=arguments.yes, **rule)
        is_any = bool(found["runs"] or found["shared_files"])
        if is_any and not arguments.yes and confirmed(f"Delete {amount(found)}?"):
            found = client.call("prune_storage", deletes=True, **rule)
    if found["is_in_use"]:
        print_notice("A run on Dask is using the storage, so all shared files stay.")
    if not is_any:
        return answer(arguments, found, "There is nothing to delete.")
    told = "Deleted {}." if found["deleted"] else "That is {}. Nothing was deleted; --yes does it."
    return answer(arguments, found, told.format(amount(found)))


def _put(client: Client, fields: dict[str, Any], arguments: argparse.Namespace, *, is_new: bool) -> int:
    fields = {name: value for name, value in (fields | settings_in(arguments)).items() if value != ""}
    runtime = client.call("put_runtime", fields=fields, is_new=is_new, caller=this_caller())
    return answer(
        arguments, runtime, f"Saved {runtime['name']}. Test it with `nbrail runtimes test {runtime['name']}`."
    )
