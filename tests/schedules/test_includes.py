import shutil
import subprocess
from pathlib import Path

import pytest
from nbrail.scheduling.includes import includes_in, runnable_shell
from support.notebooks import code
from support.project import Record

MAIN = """#!/bin/{shell}
set -eu
here=$(dirname "$0")
if true; then . "$here/lib/first.sh"; fi  # Don't source lib/unused.sh
. ./secrets.sh
cat <<END
source lib/unused.sh
END
echo "$FIRST $SECOND $TOKEN $1"
"""


def test_what_is_run_or_sourced_by_its_path_is_frozen(project):
    def write_code(version):
        reader = "import pathlib, sibling, sys\nbeside = (pathlib.Path(__file__).parent / 'beside.txt').read_text()"
        project.write("lib/script.py", f"{reader}\nprint('script{version}', sibling.VERSION, beside, sys.argv[1])")
        project.write("lib/sibling.py", f"VERSION = 'sibling{version}'")
        project.write("module.py", f"print('module{version}')")
        project.notebook(code("1", "job"), f"print('notebook{version}')\n%run lib/script one", name="my setup.ipynb")
        project.write("lib/first.sh", f"FIRST=first{version}\ncd lib\n. ./../second.sh || exit\ncd ..\n. ./second.sh")
        project.write("second.sh", f"SECOND=second{version}")
        project.write("lib/scoped.sh", f'declare KEPT=kept{version}\nBESIDE=$(cat "${{BASH_SOURCE%/*}}/beside.txt")')
        project.write("lib/tools.R", f"tool <- paste('r{version}', readChar('beside.txt', 5))")
        project.write("secrets.sh", f"TOKEN=token{version}")
        project.write("lib/beside.txt", f"data{version}")

    write_code(1)
    project.write("lib/unused.sh", "")
    project.notebook('%run "my setup.ipynb"', "%run -m module\nname = 'module'\n%run {name}.py", name="a.ipynb")
    project.write("b.sh", MAIN.format(shell="sh"))
    project.write("c.sh", 'source "$(dirname "${BASH_SOURCE[0]}")"/lib/scoped.sh\necho $KEPT $BESIDE')
    project.write(".Rprofile", "own <- 'profile'")
    project.write("d.R", "f <- function() { source('lib/tools.R', local = TRUE, chdir = TRUE); tool }\ncat(f(), own)")
    steps = "a: a.ipynb, b: {run: b.sh, args: [word]}, c: c.sh" + (", d: d.R" if shutil.which("Rscript") else "")
    flow = project.pipeline(f"steps: {{{steps}}}")
    version = project.json("deploy", flow)
    assert [notice.split()[2] for notice in version["notices"]] == ["{name}.py", "./secrets.sh", "lib/unused.sh"]
    assert not any(Path(path).name in ("secrets.sh", "unused.sh") for path in version["files"])

    write_code(2)
    (project / "my setup.ipynb").unlink()
    project.cli("schedule", "add", flow, "--cron", "@yearly", "--deployed")
    run = Record(project.json("schedule", "run", "flow"))
    assert run.printed == "notebook1\nscript1 sibling1 data2 one\nmodule1\nmodule1\n"
    expected = ["source lib/unused.sh\nfirst1 second1 token2 word\n", "kept1 data2\n", "r1 data2 profile"]
    logs = [Path(step["log"]).read_text() for step in run["steps"][1:]]
    assert logs == expected[: len(logs)]


@pytest.mark.parametrize(
    ("language", "source", "expected"),
    [
        ("python", "  %run -i -t x.py a.py", {"x.py": True}),
        ("python", "# %run x.py\n!python x.py\n%run /x.py", {"/x.py": False, "x.py": False}),
        (
            "r",
            "# source('y.R')\nsource(file = 'x.R')\nsource(file.path(top, 'x.R'))",
            {"x.R": True, "file.path(top": False},
        ),
        ("shell", "case a in a) source x.sh;; esac\n. venv/bin/activate", {"x.sh": True, "venv/bin/activate": False}),
        ("shell", "find \\\n  . -name x.sh\necho '\nsource y'\nbash x.sh", {"x.sh": False}),
    ],
)
def test_which_names_are_literal(tmp_path, language, source, expected):
    for ending in ("py", "R", "sh"):
        (tmp_path / f"x.{ending}").touch()
    assert {each.name: bool(each.file) for each in includes_in(source, language, tmp_path, tmp_path)} == expected


def test_a_scripts_text_and_line_numbers_stay():
    script = b"echo $LINENO '\xff\n. x.sh' \"\nsource x.sh\"\ncat <<-'A'\n\t. x.sh\n\tA\necho $LINENO"
    plain, frozen = (
        subprocess.run(["bash", "-c", text], capture_output=True, check=True).stdout
        for text in (script, runnable_shell(script, "/it's.sh", 0))
    )
    assert frozen == plain
