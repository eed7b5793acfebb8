"""Code that runs in a user's kernel supports Python 3.9, and code that is sent to workers supports Python 3.11."""

import io
import json
import subprocess
import zipfile
from pathlib import Path

import nbrail
import pytest
from nbrail.portable.bundle import runner_archive
from support.engines import cached_environment, clean_env
from support.interpreters import find_python
from support.notebooks import parameters

PACKAGE_DIRECTORY = Path(nbrail.__file__).parent
# Packages that only the projects which use them have installed.
OPTIONAL_PACKAGES = {"dataiku", "kedro", "pandas", "pyspark"}

# Prints the error of each module that fails to import. The `nbrail` package itself is a bare namespace if requested,
# as a kernel never executes its __init__.py.
IMPORT_MODULES = """
import importlib, json, sys, types
directory, is_namespace, *names = sys.argv[1:]
sys.path.insert(0, directory)
if is_namespace == "True":
    sys.modules["nbrail"] = types.ModuleType("nbrail")
    sys.modules["nbrail"].__path__ = [directory + "/nbrail"]
errors = {}
for name in names:
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        errors[name] = error.name.partition(".")[0]
    except Exception as error:
        errors[name] = repr(error)
print(json.dumps(errors))
"""
COMPILE_FILES = "import sys\nfor path in sys.argv[1:]: compile(open(path, 'rb').read(), path, 'exec')"


def run_python(python, source, arguments, directory):
    command = [python, "-c", source, *map(str, arguments)]
    result = subprocess.run(command, cwd=directory, env=clean_env(directory), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def find_import_errors(python, root, paths, directory, *, is_namespace, optional_packages):
    """Return the error of each module that does not import, unless it only lacks one of `optional_packages`."""
    names = [".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__") for path in paths]
    errors = json.loads(run_python(python, IMPORT_MODULES, [root, is_namespace, *names], directory))
    return {name: error for name, error in errors.items() if error not in optional_packages}


@pytest.fixture(scope="module")
def kernel_python():
    with cached_environment("kernel", "3.9", "ipykernel", runner_libraries=()) as environment:
        return environment / "bin/python"


@pytest.fixture
def kernel_paths():
    paths = [path for name in ("runtime", "kernels/template") for path in (PACKAGE_DIRECTORY / name).rglob("*.py")]
    assert PACKAGE_DIRECTORY / "runtime/boot.py" in paths
    return sorted(paths)


def test_kernel_modules_compile_on_python_3_9(kernel_paths, tmp_path):
    run_python(find_python("3.9"), COMPILE_FILES, [*kernel_paths, PACKAGE_DIRECTORY / "portable/boot.py"], tmp_path)


def test_kernel_modules_import_on_python_3_9(kernel_python, kernel_paths, tmp_path):
    options = {"is_namespace": True, "optional_packages": OPTIONAL_PACKAGES}
    assert find_import_errors(kernel_python, PACKAGE_DIRECTORY.parent, kernel_paths, tmp_path, **options) == {}


def test_notebook_and_script_run_on_python_3_9(project, kernel_python):
    kernel = project.kernelspec("old", [kernel_python, "-m", "ipykernel_launcher", "-f", "{connection_file}"])
    project.notebook(
        parameters("from datetime import date\nday = date(2000, 1, 1)"),
        "import sys\nversion, weekday = list(sys.version_info[:2]), day.isoweekday()",
        "%%vdksql\nCREATE TABLE numbers AS SELECT 7 AS n",
        "total = job_input.execute_query('SELECT sum(n) FROM numbers')[0][0]",
        kernel=kernel,
    )
    project.write("script.py", "import sys\nopen('version.txt', 'w').write('%d.%d' % sys.version_info[:2])")
    path = project.pipeline("""
        steps:
          notebook: {run: job.ipynb, params: {day: '2024-02-29'}, returns: [version, weekday, total]}
          script: {run: script.py, kernel: old}
    """)
    assert project.run(path).named("notebook")["returns"] == {"version": [3, 9], "weekday": 4, "total": 7}
    assert (project / "version.txt").read_text() == "3.9"


@pytest.mark.large
def test_runner_modules_import_on_python_3_11(tmp_path):
    root = tmp_path / "runner"
    zipfile.ZipFile(io.BytesIO(runner_archive())).extractall(root)
    paths = sorted(root.rglob("*.py"))
    assert root / "nbrail/portable/entry.py" in paths
    # Workers never open the store, but its modules are in the archive.
    with cached_environment("runner", "3.11", "alembic", "nbconvert", "python-dotenv") as environment:
        python = environment / "bin/python"
    run_python(python, COMPILE_FILES, paths, tmp_path)
    # These two are programs, which run on import.
    paths = [path for path in paths if not path.match("portable/boot.py") and not path.match("migrations/env.py")]
    options = {"is_namespace": False, "optional_packages": OPTIONAL_PACKAGES}
    assert find_import_errors(python, root, paths, tmp_path, **options) == {}
