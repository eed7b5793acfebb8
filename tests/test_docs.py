"""Runs the `nbrail` commands of each page, in order, in a copy of the demo.

Blocks marked `console` need a server of the reader's own, and are only parsed.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import nbrail
import pandas as pd
import pexpect
import pytest
from dataiku_stand_in import API_KEY, StandIn
from nbrail.cli.arguments import COMMANDS, build_parser
from support.notebooks import parameters
from support.project import NBRAIL

pytestmark = pytest.mark.private_service

REPOSITORY = Path(__file__).parent.parent
FIXTURES = REPOSITORY / "tests/fixtures"
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page, language):
    lines = "".join(blocks(page, language)).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith("nbrail ")]


def write_the_readers_files(page, project, servers):
    match page.stem:
        case "debugging":
            project.notebook("import os", "assert os.path.exists('fix') or not open('fix', 'w')", name="train.ipynb")
        case "elyra":
            project.pipeline(json.dumps({"steps": {"split": "models/split.ipynb"}}))
            project.cli("convert", "flow.rail.yaml", "analysis.pipeline")
        case "pipelines":
            project.write("weather.rail.yaml", blocks(page, "yaml")[0])
            project.write("data/raw.csv", "")
            project.notebook(parameters("city = ''"), "rows = 1", name="load.ipynb")
            project.notebook(parameters("year = rows = 0"), "score = 1", name="train.ipynb")
            project.notebook(parameters("scores = []"), name="report.ipynb")
        case "kedro":
            shutil.copytree(FIXTURES / "kedro_project", project / "my-project")
            project.env |= {"SHOP_DIARY": str(project / "diary"), "DO_NOT_TRACK": "1"}
        case "dataiku":
            folder = shutil.copytree(FIXTURES / "dataiku_shop", project / "my-project")
            pd.DataFrame({"left": [3]}).to_excel(folder / "data/sheets.xlsx")
            project.write(folder / "conf/local/credentials.yml", "disk: {}")
            dss = servers.enter_context(StandIn(project.scratch / "dss"))
            project.env |= {"DKU_DSS_URL": dss.url, "DKU_API_KEY": API_KEY, "HOME": str(project.scratch)}


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page, "sh")], ids=lambda page: page.stem)
def test_commands_run(project, page):
    shutil.copytree(Path(nbrail.__file__).with_name("demo"), project.folder, dirs_exist_ok=True)
    project.env["PATH"] = f"{os.path.dirname(NBRAIL)}:{project.env['PATH']}"
    with contextlib.ExitStack() as servers:
        write_the_readers_files(page, project, servers)
        for command in commands(page, "sh"):
            if command.startswith("nbrail runs debug"):
                console = pexpect.spawn("bash", ["-c", command], env=project.env | {"TERM": "dumb"}, timeout=60)
                console.expect_exact("In [")
                console.sendeof()
                console.close()
                continue
            with project.write("typed", "a secret").open() as stdin:
                project.cli("-c", command, program="bash", stdin=stdin, exit_code=int("# fails" in command))


def test_commands_for_other_servers_parse():
    found = [command for page in PAGES for command in commands(page, "console")]
    assert all(build_parser(list(COMMANDS)).parse_args(shlex.split(each)[1:]).handler for each in found)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
