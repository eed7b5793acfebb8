"""`nbrail export dataiku` and `nbrail dataiku`. They need no service, so Ctrl+C stops them where they are."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from nbrail.errors import BadInput
from nbrail.exports.dataiku import operations
from nbrail.formats.kedro_options import kedro_options_from
from nbrail.model.dataiku import (
    DataikuChange,
    DataikuCleaning,
    DataikuExport,
    DataikuProject,
    DataikuPull,
    DataikuReport,
    DataikuSelection,
)
from nbrail.model.request import Caller
from nbrail.process.caller import this_caller
from nbrail.process.location import home

from .output import print_json, print_notice, print_out, print_table, styled


def export(arguments: Namespace) -> int:
    request = _request(
        DataikuExport,
        arguments,
        folders=arguments.folder,
        tables=arguments.table,
        zones=arguments.zone,
        stages=arguments.stage,
        text_params=dict(arguments.parameter),
        kedro=kedro_options_from(arguments),
    )
    report = operations.export(request, _caller(), Path(home()), _printer(arguments))
    _conclude(report, arguments)
    if not arguments.json and not report.dry_run:
        print_out(report.url)
    return 0


def list_export(arguments: Namespace) -> int:
    selection = _request(DataikuSelection, arguments, kinds=arguments.kind)
    found = [each.model_dump() for each in operations.listing(selection, _caller())]
    if arguments.json:
        print_json(found)
    elif found:
        print_table(
            [[styled(title, "dim") for title in ("EXPORT", "KIND", "NAME")], *(list(row.values()) for row in found)]
        )
    else:
        print_out(f"nbrail has made nothing{' of that kind' * bool(arguments.kind)} in {arguments.project}.")
    return 0


def clear_export(arguments: Namespace) -> int:
    return _change(operations.clear, _request(DataikuCleaning, arguments, kinds=arguments.kind), arguments)


def delete_export(arguments: Namespace) -> int:
    return _change(operations.delete, _request(DataikuCleaning, arguments, kinds=arguments.kind), arguments)


def pull_export(arguments: Namespace) -> int:
    return _change(operations.pull, _request(DataikuPull, arguments), arguments)


def _change[Request: DataikuProject](
    operation: Callable[[Request, Caller, operations.OnChange], DataikuReport], request: Request, arguments: Namespace
) -> int:
    _conclude(operation(request, _caller(), _printer(arguments)), arguments)
    return 0


def _request[Request: DataikuProject](kind: type[Request], arguments: Namespace, **fields: object) -> Request:
    given = {name: value for name, value in vars(arguments).items() if name in kind.model_fields}
    try:
        return kind.model_validate(given | fields)
    except ValidationError as error:
        raise BadInput("\n".join(f"{each['loc'][0]}: {each['msg']}." for each in error.errors())) from None


def _caller() -> Caller:
    return Caller.model_validate(this_caller())


def _printer(arguments: Namespace) -> operations.OnChange:
    def show(change: DataikuChange) -> None:
        # A new library file is no news, and there are many.
        if not arguments.json and change.action != "unchanged" and (change.action, change.kind) != ("create", "file"):
            action = styled(change.action.ljust(7), "yellow" if change.action == "keep" else "green")
            detail = f"  {styled(change.detail, 'dim')}" if change.detail else ""
            print_out(f"{action}  {change.kind:7}  {change.name}{detail}")

    return show


def _conclude(report: DataikuReport, arguments: Namespace) -> None:
    if arguments.json:
        print_json(report.model_dump())
        return
    for notice in report.notices:
        print_notice(notice)
    made = [change for change in report.changes if change.action not in ("unchanged", "keep")]
    counts = Counter(kind for kind, _ in dict.fromkeys((change.kind, change.name) for change in made))
    what = ", ".join(f"{count} {kind}{'s' * (count > 1)}" for kind, count in counts.items())
    verb = made[0].action if len({change.action for change in made}) == 1 else "change"
    said = f"Would {verb}" if report.dry_run else f"{verb.title().removesuffix('e')}ed"
    print_out(f"{said} {what}." if made else "Nothing to change.")
