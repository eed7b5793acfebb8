"""Environments for the contestants, and the clock."""

import contextlib
import importlib.metadata
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import psutil

REPOSITORY = Path(__file__).parent.parent
_ENVIRONMENTS = Path(__file__).parent / ".peers"
# Every contestant's kernel gets the versions that are installed here.
_SHARED_PACKAGES = ("ipykernel", "ipython", "matplotlib", "numpy", "pandas", "scikit-learn", "scipy")
_NO_TELEMETRY = {"DO_NOT_TRACK": "1", "PLOOMBER_STATS_ENABLED": "false", "PLOOMBER_VERSION_CHECK_DISABLED": "true"}

Command = Sequence[str | Path]


def environment(name: str, *packages: str, shared: Sequence[str] = _SHARED_PACKAGES) -> Path:
    """The bin folder of an environment that holds `packages`, with bytecode compiled."""
    folder = _ENVIRONMENTS / name
    pins = [f"{package}=={importlib.metadata.version(package)}" for package in shared]
    subprocess.run(["uv", "venv", "--quiet", "--allow-existing", folder], check=True)
    install = ["uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", str(folder)]
    # Elyra asks for an older psutil than this IPython does.
    (folder / "overrides.txt").write_text("psutil>=7")
    install += ["--overrides", str(folder / "overrides.txt")]
    subprocess.run([*install, "--reinstall-package", "nbrail", *packages, *pins], check=True)
    return folder / "bin"


@contextlib.contextmanager
def workspace(nbrail: Path) -> Iterator[Path]:
    """An empty folder, with a store and a service of its own."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(_NO_TELEMETRY, NBRAIL_HOME=f"{folder}/home", IPYTHONDIR=f"{folder}/ipython")
        try:
            yield Path(folder)
        finally:
            stop_service(nbrail)


def stop_service(nbrail: Path) -> None:
    subprocess.run([nbrail, "service", "stop", "--force"], check=True, capture_output=True)


def service_of(nbrail: Path) -> psutil.Process:
    return psutil.Process(json.loads(subprocess.check_output([nbrail, "service", "status", "--json"]))["pid"])


def seconds(command: Command, folder: Path) -> float:
    started = time.perf_counter()
    _output_of(command, folder)
    return time.perf_counter() - started


def printed_number(command: Command, folder: Path) -> float:
    """For a program that times itself."""
    return float(_output_of(command, folder).split()[-1])


def _output_of(command: Command, folder: Path) -> str:
    path = f"{Path(command[0]).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(command, cwd=folder, env={**os.environ, "PATH": path}, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(f"{command} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def median(measure: Callable[[], float], repeats: int) -> float:
    """After one run that is not counted."""
    measure()
    return statistics.median(measure() for _ in range(repeats))


def print_row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def print_heading(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))
