"""Runs a command, and turns errors into messages and exit codes."""

import gc
import importlib
import os
import sys

from nbrail.errors import NbrailError
from nbrail.process.startup import skip_iri_grammar

from .arguments import build_parser
lazy from .output import print_error, print_json

INTERRUPTED = 130


def main() -> None:
    parser = build_parser(sys.argv[1:2])
    arguments = parser.parse_args()
    skip_iri_grammar()
    module, _, function = arguments.handler.partition(".")
    try:
        code = getattr(importlib.import_module(f"nbrail.cli.{module}"), function)(arguments)
        sys.stdout.flush()
    except NbrailError as error:
        print_error(str(error))
        if getattr(arguments, "json", False):
            print_json({"error": {"name": type(error).__name__, "message": str(error)}})
        code = error.exit_code
    except KeyboardInterrupt:
        code = INTERRUPTED
    except BrokenPipeError:  # As under `| head`. Python would otherwise complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0
    gc.freeze()  # Python would look through every object once more.
    sys.exit(code)
