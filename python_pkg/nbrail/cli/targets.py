"""`nbrail describe` and `nbrail validate`."""

import json
from argparse import Namespace
from typing import Any

from nbrail.process.caller import this_caller
from nbrail.service.client import Client

from .output import answer, print_json, print_notice, print_out, print_table, short_path, status_mark, styled
from .request import request_from


def describe(arguments: Namespace) -> int:
    with Client() as client:
        description = client.call("describe", request={"target": arguments.target}, caller=this_caller())
    if arguments.json:
        print_json(description)
        return 0
    print_out(styled(description["name"], "bold"))
    if parameters := description["parameters"]:
        print_out("\nParameters")
        defaults = [each["expression"] or json.dumps(each["default"], ensure_ascii=False) for each in parameters]
        rows = zip(parameters, defaults, strict=True)
        print_table(
            [[each["name"], each["type"], default, styled(each["help"], "dim")] for each, default in rows], "  "
        )
    print_out("\nSteps")
    print_table([_step_row(step) for step in description["steps"]], "  ")
    for problem in description["problems"]:
        line = f", line {problem['line']}" if problem["line"] else ""
        print_notice(f"{short_path(problem['file'])}{line}: {problem['message']}")
    print_notice(*description["notices"])
    return 0


def _step_row(step: Any) -> list[str]:
    cells = f"{step['selected_cells']} of {step['code_cells']} cells" if step["kind"] == "notebook" else step["kind"]
    needs = f"needs {', '.join(step['needs'])}" if step["needs"] else ""
    return [step["name"], step["file"], cells, step["kernel"] or "", needs]


def validate(arguments: Namespace) -> int:
    with Client() as client:
        notices = client.call("validate", request=request_from(arguments), caller=this_caller())
    print_notice(*notices)
    return answer(arguments, {"notices": notices}, f"{status_mark('succeeded')} {arguments.target} is ready to run")
