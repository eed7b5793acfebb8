from support.project import Record

SCRIPT = """
import multiprocessing, os, sys
from concurrent.futures import ProcessPoolExecutor
import helper

def get_versions():
    return "script{version}", helper.get_version(), __file__, getattr(sys, "is_customized", False)

if __name__ == "__main__":
    for method in ("forkserver", "spawn"):
        with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
            print(*pool.submit(get_versions).result())
"""
NOTEBOOK = """
import helper, nbrail
from joblib.externals.loky import ProcessPoolExecutor
with ProcessPoolExecutor(1) as pool:
    print(pool.submit(helper.get_version).result())
print(nbrail.run("nested.py").steps[0].returns["version"])
"""


def test_deployed_workers_import_deployed_code(project):
    def write_code(version):
        project.write("helper.py", f"def get_version(): return 'helper{version}'")
        project.write("pools.py", SCRIPT.format(version=version))

    write_code(1)
    project.notebook(NOTEBOOK)
    returning = "json.dump({'version': helper.get_version()}, open(os.environ['NBRAIL_RETURNS'], 'w'))"
    project.write("nested.py", f"import helper, json, os\n{returning}")
    project.write("site/sitecustomize.py", "import sys\nsys.is_customized = True")
    project.write(".env", f"PYTHONPATH={project / 'site'}")
    path = project.pipeline("steps: {notebook: {run: job.ipynb}, script: {run: pools.py}}")
    project.cli("deploy", path)
    project.cli("schedule", "add", path, "--cron", "@yearly", "--deployed")
    write_code(22)
    run = Record(project.json("schedule", "run", "flow"))
    assert run.printed.split() == ["helper1", "helper22"]
    with open(run.named("script")["log"]) as log:
        assert log.read() == f"script1 helper1 {project / 'pools.py'} True\n" * 2
