"""A deployed run does not succeed with working code that has changed since the deployment."""

import os

import pytest
from nbrail.engine.deployed_code import DeployedCode
from nbrail.model.trace import Trace
from nbrail.runtime.frozen import MANIFEST_NAME
from nbrail.scheduling.code_manifest import build_code_manifest
from nbrail.steps.context import StepFailed
from support.project import Record, wait_for

STEPS = {
    "literal.sh": "bash lib/started.sh",
    "computed.py": "import importlib\nimportlib.import_module('plug' + 'in')",
    "generating.py": "import runpy, time\nopen('new.py', 'w').write(f'{time.time()}')\nrunpy.run_path('new.py')",
    "frozen.py": "import helper\nopen('data.csv').read()",
}


def test_deployed_step_fails_only_if_its_working_code_changed(project):
    def write_code(version):
        project.write("lib/started.sh", f"echo {version} > marker.txt")
        for name in ("plugin.py", "helper.py", "data.csv"):
            project.write(name, str(version))

    write_code(1)
    for name, code in STEPS.items():
        project.write(name, code)
    flow = project.pipeline(f"steps: {{{', '.join(f'{name.split(".")[0]}: {name}' for name in STEPS)}}}")
    project.cli("deploy", flow)
    project.cli("schedule", "add", flow, "--cron", "@yearly", "--deployed")
    write_code(1)
    assert project.json("schedule", "run", "flow")["status"] == "succeeded"

    write_code(22)
    run = Record(project.json("schedule", "run", "flow", exit_code=1))
    errors = {step["name"]: step["error"]["message"] for step in run["steps"] if step["error"]}
    assert "since the deployment: lib/started.sh." in errors.pop("literal")
    assert (project / "marker.txt").read_text() == "1\n"
    assert "since the deployment: plugin.py." in errors.pop("computed")
    assert errors == {}


@pytest.mark.parametrize("has_manifest", [True, False], ids=["manifest", "first release"])
def test_trace_check_rejects_changed_code_only(tmp_path, has_manifest):
    root, snapshot = tmp_path.resolve() / "project", tmp_path / "snapshot"
    script = root / "tool.py"
    ignored_paths = [root / name for name in ("env.sh", ".venv/library.py", "dump.sql", "data.csv")]
    (root / ".venv").mkdir(parents=True)
    script.write_text("1")
    snapshot.mkdir()
    if has_manifest:
        (snapshot / MANIFEST_NAME).write_text(build_code_manifest(str(root), {}).model_dump_json())
    deployed_code = DeployedCode(str(snapshot), str(root))
    bytecode_trace = Trace(read={f"{root}/__pycache__/tool.cpython-39.pyc": 1}, has_syscalls=True)
    assert deployed_code.check_trace(bytecode_trace) is None

    wait_for(lambda: script.write_text("2") and os.stat(script).st_ctime > os.stat(snapshot).st_mtime + 0.02)
    for path in ignored_paths:
        path.write_text("2")
    assert deployed_code.check_trace(Trace(read=dict.fromkeys(map(str, ignored_paths), 1), has_syscalls=True)) is None
    with pytest.raises(StepFailed) as failure:
        deployed_code.check_trace(bytecode_trace)
    assert "since the deployment: tool.py." in failure.value.error.message
    if has_manifest:
        assert "tool.py" in deployed_code.check_trace(Trace(unobserved="ran without file tracing"))
