"""Locates the older Python interpreters that kernels and workers may use."""

import functools
import shutil
import subprocess
from pathlib import Path

import pytest


@functools.cache
def _locate_python(version):
    for command, suffix in (
        (["uv", "python", "find", "--no-project", "--no-config", "--system", version], ""),
        (["pyenv", "prefix", version], "bin/python"),
    ):
        if shutil.which(command[0]):
            result = subprocess.run(command, capture_output=True, text=True, cwd="/")
            if result.returncode == 0:
                return Path(result.stdout.strip(), suffix)
    return None


def find_python(version):
    """Return the path of an interpreter of `version`, such as "3.9". Skip the test if none is installed."""
    return _locate_python(version) or pytest.skip(f"Python {version} is not installed: uv python install {version}")
