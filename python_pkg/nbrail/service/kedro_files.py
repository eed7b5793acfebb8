"""What clients write for a Kedro project. They do it themselves, so that it lands among their own kernels and files."""

import itertools
import json
import re
import tempfile
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager

from nbrail.errors import BadInput


def register_kernel(spec: dict[str, Any]) -> str:
    """Gives its folder."""
    with tempfile.TemporaryDirectory() as folder:
        fields = {name: value for name, value in spec.items() if name not in ("name", "resource_dir")}
        Path(folder, "kernel.json").write_text(json.dumps(fields, indent=1))
        return KernelSpecManager().install_kernel_spec(folder, spec["name"], user=True)


def free_path(notebook: dict[str, Any]) -> Path:
    """For a NodeNotebook, in its project. One that is there already may hold the user's work."""
    stem = re.sub(r"[^\w.-]+", "_", notebook["node"]).strip("._")[:200] or "node"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(
        path for name in names if not (path := Path(notebook["project"], "notebooks", f"{name}.ipynb")).exists()
    )


def write_notebook(notebook: dict[str, Any], path: Path, *, overwrite: bool = False) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w" if overwrite else "x", encoding="utf-8") as file:
            file.write(notebook["text"])
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None
    if notebook["kernel"]:
        register_kernel(notebook["kernel"])
