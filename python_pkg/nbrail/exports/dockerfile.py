"""A recipe for an image in which a target's steps can run. Their code is not in it: that travels with each export."""

import importlib.metadata
import json
import os
import re
import sys
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nbrail.engine.checks import file_of, pipelines_in
from nbrail.engine.plan import Plan
from nbrail.formats.modules import imported_names
from nbrail.formats.requirements import read_requirements
from nbrail.portable.bundle import LIBRARIES, Packer

# nbrail gives these to a step itself.
_PROVIDED = {"nbrail", "vdk"}


def write_dockerfile(plan: Plan, home: Path, base: str | None) -> tuple[str, list[str]]:
    """Also gives notices. It blocks."""
    packer = Packer(plan, home)
    steps = [(each, step) for each in pipelines_in(plan.pipeline) for step in each.steps if not step.disabled]
    folders = dict.fromkeys([plan.pipeline.folder, *(packer.sources.folder_of(*each) for each in steps)])
    files = [path for folder in folders if (path := Path(folder, "requirements.txt")).is_file()]
    asked = [requirement for path in files for requirement in read_requirements(path)]
    notices = [
        f"{each.name} is left out, since its address holds credentials."
        for each in asked
        if each.url and re.search(r"://[^/]*:[^/]*@", each.url)
    ]
    wanted = {
        canonicalize_name(each.name): str(each) for each in asked if not re.search(r"://[^/]*:[^/]*@", each.url or "")
    }

    local = {
        part.removesuffix(".py")
        for path in packer.files
        for part in os.path.relpath(path, packer.sources.root).split("/")
    }
    python = (
        code for path in packer.files if path.lower().endswith((".py", ".ipynb")) for code in packer.sources.cells(path)
    )
    modules = {name for code in python for name in imported_names(code, by_calls=False)}
    installed, unknown = importlib.metadata.packages_distributions(), []
    for module in sorted(modules - local - sys.stdlib_module_names - _PROVIDED):
        unknown += [module] * (module not in installed and canonicalize_name(module) not in wanted)
        for name in installed.get(module, ()):
            wanted.setdefault(canonicalize_name(name), f"{name}=={importlib.metadata.version(name)}")
    if unknown:
        notices.append(
            f"The steps import {', '.join(unknown)}, whose packages are unknown here. List them in requirements.txt."
        )
    wanted = {name: text for name, text in wanted.items() if name != "nbrail"}

    uses_jobs = any(packer.sources.uses_state(*each) for each in steps)
    own = [*LIBRARIES, *["sqlalchemy>=2"] * uses_jobs, "s3fs", "kfp>=2.17,<3"]
    own = [each for each in own if canonicalize_name(Requirement(each).name) not in wanted]
    notebooks = [plan.notebooks.read(file_of(*each)) for each in steps if each[1].kind == "notebook"]
    uses_r = any(step.kind == "r" for _, step in steps) or any(each.language == "r" for each in notebooks)
    if others := sorted({each.language for each in notebooks} - {"python", "r"}):
        notices.append(f"Add a kernel for {', '.join(others)} to the image.")
    if uses_r:
        notices.append("Add the R packages that the steps use to the image.")

    image = base or f"python:{sys.version_info.major}.{sys.version_info.minor}-slim"
    lines = [
        "# Exported by nbrail. The steps' code and nbrail's runner are fetched from the storage, and are not in here."
    ]
    lines += [f"FROM {''.join(image.split())}", ""]
    if uses_r:
        lines += [
            "RUN apt-get update && apt-get install -y --no-install-recommends r-base-core r-cran-irkernel \\",
            "    && rm -rf /var/lib/apt/lists/*",
            "",
        ]
    lines += ["# For the runner, then for S3 and Kubeflow, and then for the steps."]
    # As JSON, so that no shell reads a requirement.
    command = ",  \\\n    ".join(map(json.dumps, [*own, *sorted(wanted.values())])).replace(",  \\", ", \\")
    lines += [f'RUN ["python", "-m", "pip", "install", "--no-cache-dir", \\\n    {command}]']
    lines += ["""RUN ["Rscript", "-e", "IRkernel::installspec(user = FALSE)"]"""] * uses_r
    return "\n".join(lines) + "\n", notices
