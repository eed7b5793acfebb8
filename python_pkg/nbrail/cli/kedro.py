"""`nbrail load-node` and `nbrail kedro`."""

import argparse
from pathlib import Path
from typing import Any

from nbrail.errors import BadInput
from nbrail.formats.kedro_options import add_kedro_options, kedro_options_from
from nbrail.process.caller import this_caller
from nbrail.service.client import Client
lazy from nbrail.formats.output_names import reject_output_url
lazy from nbrail.service.kedro_files import free_path, register_kernel, write_notebook

from .arguments import handle, subcommands
from .output import answer, print_notice, short_path
lazy from .request import parameters_in

_KERNEL_HELP = "use this kernel's interpreter, not that of the project's kernel or .venv"


def define_load_node(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("project", metavar="PROJECT", help="the project's folder")
    parser.add_argument("node", metavar="NODE", help="the name of a node, or of its function")
    parser.add_argument("-o", "--output", metavar="OUT.ipynb", help="default: a new file in the project's notebooks")
    parser.add_argument("-k", "--kernel", help=_KERNEL_HELP)
    parser.add_argument("-y", "--yaml", default="", help="runtime parameters, as YAML text")
    add_kedro_options(parser, for_run=False)
    handle(parser, "kedro.load_node")


def define_kedro(parser: argparse.ArgumentParser) -> None:
    text = "register a kernel that starts with the project's catalog, context, pipelines and session"
    kernel = subcommands(parser)("kernel", help=text, description=text)
    kernel.add_argument("project", metavar="PROJECT", nargs="?", default=".", help="the project's folder")
    kernel.add_argument("-k", "--kernel", help=_KERNEL_HELP)
    handle(kernel, "kedro.kernel")


def load_node(arguments: argparse.Namespace) -> int:
    reject_output_url(arguments.output or "")
    if arguments.output and not arguments.output.lower().endswith(".ipynb"):
        raise BadInput(f"The name of the notebook must end in .ipynb, and {arguments.output} does not.")
    question = {"target": arguments.project, "name": arguments.node, "kernel": arguments.kernel}
    question |= {"kedro": kedro_options_from(arguments), "params": parameters_in(arguments.yaml, "-y")}
    with Client() as client:
        notebook = client.call("node_notebook", question=question, caller=this_caller())
    path = save_node(notebook, arguments.output)
    return answer(arguments, {"node": notebook["node"], "notebook": str(path)}, short_path(str(path)))


def save_node(notebook: dict[str, Any], output: str | None = None) -> Path:
    path = Path(output).absolute() if output else free_path(notebook)
    write_notebook(notebook, path, overwrite=bool(output))
    if kernel := notebook["kernel"]:
        print_notice(f"It runs on the project's own interpreter, which is now the kernel '{kernel['name']}'.")
    return path


def kernel(arguments: argparse.Namespace) -> int:
    with Client() as client:
        question = {"target": arguments.project, "kernel": arguments.kernel}
        spec = client.call("kedro_kernel", question=question, caller=this_caller())
    folder = register_kernel(spec)
    text = f"Registered the kernel '{spec['name']}', which JupyterLab lists as {spec['display_name']}."
    return answer(arguments, {"name": spec["name"], "folder": folder}, text)
