"""Which packages a kernel or script has, found without starting it."""

import functools
import importlib.metadata
import os
import subprocess
import zlib

from packaging.requirements import Requirement

from .specs import Launch
from .template.fingerprint import fingerprint

# Each prints the language's version, and then the folders that hold its packages, a line each.
_PYTHON_PROBE = ("-c", "import sys; print('.'.join(map(str, sys.version_info[:3])), *sys.path[1:], sep='\\n')")
_R_PROBE = ("--slave", "-e", "writeLines(c(R.version.string, .libPaths()))")
_PATH_VARIABLES = (
    *("HOME", "PATH", "PYTHONHOME", "PYTHONNOUSERSITE", "PYTHONPATH", "PYTHONUSERBASE"),
    *("R_LIBS", "R_LIBS_SITE", "R_LIBS_USER"),
)


def unmet_requirements(requirements: list[Requirement], launch: Launch) -> list[str]:
    """Empty also where the kernel's packages cannot be told."""
    if not launch.is_python or not (answer := _probe_for(launch)):
        return []
    python, folders = answer[0], answer[1:]
    state = tuple(map(fingerprint, folders))
    markers = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
    unmet = []
    for requirement in requirements:
        if requirement.marker and not requirement.marker.evaluate(markers):
            continue
        version = _installed_version(requirement.name, folders, state)
        if version is None:
            unmet.append(requirement.name)
        elif requirement.specifier and not requirement.specifier.contains(version, prereleases=True):
            unmet.append(f"{requirement.name}{requirement.specifier} (it has {version})")
    return unmet


def installation_digest(launch: Launch) -> list[int]:
    """Changes when the program does, or for Python and R, any of its packages."""
    folders = _probe_for(launch)[1:]
    if not launch.is_python:
        return [fingerprint(path) for path in (launch.argv[0], *folders)]
    return [fingerprint(launch.argv[0]), *map(digest_site_directory, folders)]


def digest_site_directory(directory: str) -> int:
    """Return a number that changes when a package in `directory` is installed, upgraded or removed."""
    return _distributions(directory, fingerprint(directory))


def _probe_for(launch: Launch) -> tuple[str, ...]:
    program = launch.argv[0]
    if not launch.is_python and os.path.basename(program) not in ("R", "Rscript"):
        return ()
    variables = tuple((name, launch.env[name]) for name in _PATH_VARIABLES if name in launch.env)
    return _probe((program, *(_PYTHON_PROBE if launch.is_python else _R_PROBE)), variables, launch.cwd)


@functools.lru_cache(maxsize=256)
def _probe(command: tuple[str, ...], variables: tuple[tuple[str, str], ...], cwd: str) -> tuple[str, ...]:
    try:
        answer = subprocess.run(command, env=dict(variables), cwd=cwd, capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return ()
    return tuple(os.fsdecode(answer.stdout).splitlines())


@functools.lru_cache(maxsize=256)
def _distributions(folder: str, _state: int) -> int:
    """Their folders are named by version, and are made anew by a reinstall."""
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    found = [(name, fingerprint(f"{folder}/{name}")) for name in names if name.endswith((".dist-info", ".egg-info"))]
    return zlib.crc32(ascii(found).encode())


@functools.lru_cache(maxsize=4096)
def _installed_version(name: str, folders: tuple[str, ...], _state: tuple[int, ...]) -> str | None:
    return next((found.version for found in importlib.metadata.distributions(name=name, path=list(folders))), None)


def installed_versions(launch: Launch) -> dict[str, str]:
    """Of a Python environment's packages, told from the names of their folders."""
    if not launch.is_python or not (answer := _probe_for(launch)):
        return {}
    versions = {"python": answer[0]}
    for folder in reversed(answer[1:]):
        versions |= _versions_in(folder, fingerprint(folder))
    return versions


@functools.lru_cache(maxsize=256)
def _versions_in(folder: str, _state: int) -> dict[str, str]:
    names = (
        [name.removesuffix(".dist-info") for name in os.listdir(folder) if name.endswith(".dist-info")]
        if os.path.isdir(folder)
        else []
    )
    return {
        package.lower().replace("_", "-"): version for package, _, version in (name.partition("-") for name in names)
    }
