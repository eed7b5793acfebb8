import gc
import inspect
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from nbrail.process.startup import skip_iri_grammar

pytest.register_assert_rewrite("support")

from support.project import FORKS, Project  # noqa: E402
from support.shared_service import SharedService  # noqa: E402

# A test whose source matches this inspects the service or its directories, so it implies the mark `private_service`.
_SERVICE_REFERENCE = re.compile(r'service|\.home\b|scratch / "(home|ipython|jupyter)')
# With another value of one of these, a command connects to another service.
_SOCKET_VARIABLES = ("NBRAIL_HOME", "NBRAIL_STORE_URL", "PYTHONPATH", "SLURM_JOB_ID")
# The fixtures that imply each size, from the largest size down.
_FIXTURES_BY_SIZE = {
    "large": {"make_environment", "kernel_python", "dask", "dss"},
    "medium": {"project", "postgres", "mariadb", "sqlalchemy", "trino"},
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark each test that has no size mark with the size that its fixtures imply."""
    for item in items:
        if not any(map(item.get_closest_marker, ("small", "medium", "large"))):
            # The parameter `kind` names a database, whose fixture is requested at run time.
            database_kind = item.callspec.params.get("kind") if hasattr(item, "callspec") else None
            fixture_names = {*item.fixturenames, str(database_kind)}
            sizes = (size for size, names in _FIXTURES_BY_SIZE.items() if names & fixture_names)
            item.add_marker(next(sizes, "small"))


def pytest_configure():
    skip_iri_grammar()


def pytest_collection_finish():
    # The test modules import large libraries, which every full garbage collection would scan again.
    gc.freeze()


@pytest.fixture(scope="session")
def idle_services(tmp_path_factory):
    """The shared service that the next test may use, as a list of at most one."""
    services = []
    yield services
    for service in services:
        Project(tmp_path_factory.mktemp("teardown"), service).stop_service()


@pytest.fixture
def project(request, tmp_path, tmp_path_factory, idle_services):
    service = None
    if not _needs_private_service(request):
        service = idle_services.pop() if idle_services else SharedService(tmp_path_factory.mktemp("shared").resolve())
    project = Project(tmp_path.resolve(), service)
    initial_env = dict(project.env)
    failure_count = request.session.testsfailed
    yield project
    is_reusable = service and request.session.testsfailed == failure_count and not project.has_custom_process_options
    if any(project.env.get(name) != initial_env.get(name) for name in _SOCKET_VARIABLES):
        project.stop_service()
    if is_reusable and service.reset() and "Traceback" not in project.service_log():
        idle_services.append(service)
    else:
        project.stop_service(initial_env)
    assert "Traceback" not in project.service_log(), project.service_log()


def _needs_private_service(request):
    is_marked = request.node.get_closest_marker("private_service")
    return is_marked or _SERVICE_REFERENCE.search(inspect.getsource(request.function))


@pytest.fixture(params=["warm", "ordinary"] if FORKS else ["ordinary"])
def either_kernel(request, project):
    """The same test on a forked kernel and on one that is started from its kernelspec."""
    if request.param == "ordinary":
        project.env["NBRAIL_WARM"] = "0"
    return project


@pytest.fixture
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("The shared cases are not beside this checkout.")
    return folder


@pytest.fixture
def make_environment(tmp_path):
    """A Python environment without nbrail. Gives its interpreter."""

    def make(*packages, python=sys.executable):
        folder = tmp_path / "environment"
        subprocess.run(["uv", "venv", "--quiet", "--python", python, folder], check=True)
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", folder, *packages], check=True, cwd=tmp_path)
        return folder / "bin" / "python"

    if not shutil.which("uv"):
        pytest.skip("uv is not on PATH.")
    return make
