"""`nbrail convert` and `nbrail new`. They only write files, so they need no service."""

import os
import shlex
from argparse import Namespace
from pathlib import Path

from nbrail.errors import BadInput
from nbrail.formats.job_conversion import convert_job
from nbrail.formats.job_sample import create_job
from nbrail.formats.pipelines.conversion import convert as convert_pipeline
from nbrail.formats.pipelines.sample import sample_files
from nbrail.formats.pipelines.source import RAIL_ENDINGS, Source, anywhere, ending_of, located, stem_of
from nbrail.formats.targets import check_exists
from nbrail.process import location

from .output import answer, print_json, print_notice, print_out, short_path, status_mark
from .saving import save_text


def convert(arguments: Namespace) -> int:
    source, destination = located(arguments.source), located(arguments.destination)
    check_exists(source)
    if source.is_dir():
        return _report_job(convert_job(source, destination, anywhere, location.home()), arguments)
    conversion = convert_pipeline(Source(source), Source(destination))
    if os.path.lexists(destination) and not arguments.force:
        raise BadInput(f"{arguments.destination} exists already. Use --force to replace it.")
    save_text(destination, conversion.text)
    if arguments.json:
        files = {"source": str(source), "destination": str(destination)}
        print_json({**files, "lost": conversion.lost, "notices": conversion.notices})
        return 0
    print_out(f"{status_mark('succeeded')} Wrote {arguments.destination}")
    if conversion.lost:
        print_out("\n  ".join(["\nIt does not hold:", *conversion.lost]))
    print_notice(*conversion.notices)
    return 0


def new_pipeline(arguments: Namespace) -> int:
    given = located(arguments.name)
    if os.path.basename(arguments.name).strip() in ("", ".", "..") or not arguments.name.isprintable():
        raise BadInput(f"{arguments.name!r} cannot name a pipeline. Give a name such as 'daily'.")
    if (ending := ending_of(given.name)) and ending not in RAIL_ENDINGS:
        raise BadInput(f"A new pipeline ends in .rail.yaml, not in {ending}. Give its name alone.")
    files = {given.parent / name: text for name, text in sample_files(stem_of(given.name)).items()}
    for path in filter(os.path.lexists, files):
        raise BadInput(f"{short_path(str(path))} exists already. Choose another name.")
    # The pipeline comes last, so that a failure leaves none without its steps.
    for path in reversed(files):
        save_text(path, files[path])
    paths = list(map(str, files))
    return answer(arguments, {"pipeline": paths[0], "files": paths}, _written(paths))


def new_job(arguments: Namespace) -> int:
    return _report_job(create_job(located(arguments.name.rstrip("/")), location.home()), arguments)


def _report_job(notebook: Path, arguments: Namespace) -> int:
    folder = str(notebook.parent)
    return answer(arguments, {"job": folder, "notebook": str(notebook)}, _written([folder]))


def _written(paths: list[str]) -> str:
    """The first is the target."""
    lines = [f"{status_mark('succeeded')} Wrote {short_path(path)}" for path in paths]
    return "\n".join([*lines, "", f"Run it with: nbrail run {shlex.quote(short_path(paths[0]))}"])
