"""The committed source, installed outside the checkout."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.jupyter import jupyter_server
from support.project import SLOW, Record

REPOSITORY = Path(__file__).parent.parent
EXTENSION_PATH = "python_pkg/nbrail/labextension"


@pytest.mark.timeout(900)
@pytest.mark.parametrize("source", ["wheel", *["git URL"] * SLOW])
def test_it_runs_a_notebook_and_shows_up_in_jupyterlab(project, make_environment, source):
    if not (REPOSITORY / ".git").exists() or not shutil.which("git"):
        pytest.skip("This is not a git checkout.")
    clone = project.scratch / "clone"
    subprocess.run(["git", "clone", "--quiet", REPOSITORY, clone], check=True)
    if source == "wheel":
        # Installing this checkout has built the extension with the same hook. The git URL form builds it again.
        shutil.copytree(REPOSITORY / EXTENSION_PATH, clone / EXTENSION_PATH)
        build_env = os.environ | {"SKIP_JUPYTER_BUILDER": "1"}
        subprocess.run(["uv", "build", "--quiet", "--wheel"], cwd=clone, env=build_env, check=True)
    python = make_environment(next(clone.glob("dist/*.whl")) if source == "wheel" else f"git+file://{clone}")
    shutil.rmtree(clone)
    project.env["PATH"] = f"{python.parent}{os.pathsep}{os.defpath}"
    nbrail = str(python.with_name("nbrail"))

    try:
        run = project.run(project.notebook("import sys; print(sys.executable)"), program=nbrail)
        assert run.printed == f"{python}\n"
        with jupyter_server(
            project, "--LabApp.extension_manager=readonly", python=python, module="jupyterlab"
        ) as server:
            assert '"name": "nbrail"' in server.request("GET", "lab").text
            assert server.request("GET", "lab/api/settings/nbrail:plugin").ok
            assert Record(server.wait(server.start())).printed == run.printed
    finally:
        project.cli("service", "stop", "--force", program=nbrail)
