"""Hands out kernels: a fork where it is sure to behave as a fresh kernel would, an ordinary kernel otherwise."""

import asyncio
import itertools
import json
import logging
import os
import re
import sys
import time
from functools import partial
from pathlib import Path

from nbrail.runtime.file_state import list_importable_names

from .forked import ForkedKernel
from .kernel import Kernel
from .ordinary import OrdinaryKernel
from .preloading import has_global_lazy_imports, leading_imports
from .specs import Launch
from .templates import Refused, Template, template_command

MAX_TEMPLATES = 8
TEMPLATE_MEGABYTES = 1500
_REFUSAL_SECONDS = 60

# Variables that change from one command to the next, and that no library reads at import.
NOISE = re.compile(
    r"(_|PWD|OLDPWD|SHLVL|PYTEST_CURRENT_TEST|HYPERFINE_\w+|NBRAIL_(RUN_ID|STEP|RETURNS|CATALOG)|ELYRA_RUN_NAME|JPY_\w+)$"
)
# What the interpreter, the C library and the native code of the preloaded libraries read, unseen by Python.
_READ_NATIVELY = re.compile(
    r"_|(ARROW|AWS|BLIS|CUDA|DUCC|FREETYPE|FT2|GCONV|GLIBC|GOMP|GOTO|HOME|IPY|JE_|JUPYTER|KMP|LANG|LC_|LD_|LOCPATH|MALLOC"
    r"|MIMALLOC|MKL|MPL|NPY|NUMPY|NVPL|OMP|OPENBLAS|OPENSSL|PATH|PYDEVD|PYTHON|SCIPY|SQLITE|SSL|TZ|VECLIB|ZMQ)"
)
# Variables that hold paths and are read at start-up. A relative entry ties a template to one folder.
_PATH_LISTS = (
    *("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONPYCACHEPREFIX", "LD_LIBRARY_PATH"),
    *("IPYTHONDIR", "MPLCONFIGDIR", "MATPLOTLIBRC", "TMPDIR", "HOME"),
)
_USUAL_ARGUMENTS = {"kernel", "script", "-f", "{connection_file}", "--HistoryManager.hist_file=:memory:"}

log = logging.getLogger(__name__)


class _Family:
    """The templates of one interpreter and environment. All descend from one that preloads nothing."""

    def __init__(self) -> None:
        self.templates: dict[frozenset[str], Template] = {}
        self.lock = asyncio.Lock()
        self.users = 0
        self.refused_until = 0.0

    def close(self) -> None:
        while self.templates:
            self.templates.popitem()[1].close()


class KernelPool:
    def __init__(self, sockets_folder: Path, *, keep_spares: bool, megabytes: float = TEMPLATE_MEGABYTES) -> None:
        self._budget = megabytes * 1e6
        self.sockets_folder = sockets_folder
        self._keep_spares = keep_spares
        self._families: dict[str, _Family] = {}

    @property
    def template_count(self) -> int:
        return sum(len(family.templates) for family in self._families.values())

    @property
    def template_memory(self) -> int:
        return sum(each.memory for family in self._families.values() for each in family.templates.values())

    async def acquire(self, launch: Launch, cells: list[str], *, traces_syscalls: bool) -> Kernel:
        """`cells` is the code that the kernel will run."""
        keeps_history = any("%notebook" in cell for cell in cells)
        template = None if keeps_history else await self.template_for(launch, cells)
        if template is None:
            return OrdinaryKernel(self.sockets_folder, launch, traces_syscalls=traces_syscalls)
        kernel = template.take(partial(ForkedKernel, self.sockets_folder, template.fork, template.preloaded))
        kernel.cwd, kernel.variables = launch.cwd, template.variables_for(launch)
        return kernel

    async def template_for(self, launch: Launch, code: list[str]) -> Template | None:
        return await self.template_with(launch, leading_imports(code))

    async def template_with(self, launch: Launch, imports: list[str]) -> Template | None:
        """Use it at once, since it may be evicted later."""
        if sys.platform != "linux" or not launch.is_python or launch.env.get("NBRAIL_WARM") == "0":
            return None
        if has_global_lazy_imports(launch.argv, launch.env | launch.run_env):
            return None  # A template depends on its own imports having been executed.
        # Steps differ in their own variables. They can share a template that has never looked at those.
        late = {name for name in launch.own_variables if not _READ_NATIVELY.match(name)}
        template = await self._template_without(late, launch, imports)
        if template and late & template.variables_read:
            template = await self._template_without(set(), launch, imports)
        if template:
            template.last_used, template.keeps_spare = time.monotonic(), self._keep_spares
        self._evict(sparing=template)
        return template

    def close(self) -> None:
        while self._families:
            self._families.popitem()[1].close()

    async def _template_without(self, late: set[str], launch: Launch, imports: list[str]) -> Template | None:
        env = {name: value for name, value in launch.env.items() if name not in late and not NOISE.match(name)}
        cwd = launch.cwd if _depends_on_folder(launch) else "/"
        key = json.dumps([template_command(launch), sorted(env.items()), cwd, launch.limits.model_dump()])
        family = self._families.setdefault(key, _Family())
        family.users += 1
        try:
            return await self._choose(family, launch, env, cwd, imports)
        finally:
            family.users -= 1

    async def _choose(
        self, family: _Family, launch: Launch, env: dict[str, str], cwd: str, imports: list[str]
    ) -> Template | None:
        folders = {launch.cwd, launch.module_folder or launch.cwd} if imports else ()
        local_names = {name for folder in folders for name in list_importable_names(folder)}
        run_id = launch.run_env["NBRAIL_RUN_ID"]
        ready = family.templates.get(frozenset(imports))
        if ready and not ready.is_shadowed_by(local_names) and ready.is_current(run_id):
            return ready
        async with family.lock:
            if time.monotonic() < family.refused_until:
                return None
            if not all(template.is_current(run_id) for template in family.templates.values()):
                family.close()
            if frozenset() not in family.templates:
                try:
                    family.templates[frozenset()] = await Template.start(launch, env, cwd)
                except Refused as refusal:
                    log.info("%s is not forked: %s", launch.argv[0], refusal)
                    family.refused_until = time.monotonic() + _REFUSAL_SECONDS
                    return None
            return await _with_imports(family, imports, local_names)

    def _evict(self, sparing: Template | None) -> None:
        """Closes the least recently used templates, each family's first one last."""
        for key, family in list(self._families.items()):
            if not family.templates and not family.users and time.monotonic() > family.refused_until:
                del self._families[key]
        while self.template_count > MAX_TEMPLATES or self.template_memory > self._budget:
            candidates = [
                (template.last_used, preloaded, family)
                for family in self._families.values()
                for preloaded, template in family.templates.items()
                if template is not sparing and not family.users and (preloaded or len(family.templates) == 1)
            ]
            if not candidates:
                return
            _, preloaded, family = min(candidates, key=lambda candidate: candidate[0])
            family.templates.pop(preloaded).close()


async def _with_imports(family: _Family, imports: list[str], local_names: set[str]) -> Template:
    """The template that holds the most of `imports` and nothing else, made now if need be."""
    bare = family.templates[frozenset()]
    if bare.has_startup_code:  # It runs before the first cell, and may affect any import.
        return bare
    while True:
        wanted = list(itertools.takewhile(lambda module: module not in bare.unfit, imports))
        usable = [
            template
            for preloaded, template in family.templates.items()
            if preloaded.issubset(wanted) and not template.is_shadowed_by(local_names)
        ]
        best = max(usable, key=lambda template: len(template.preloaded))
        if frozenset(wanted) in family.templates:
            return best
        missing = [module for module in wanted if module not in best.preloaded]
        try:
            family.templates[frozenset(wanted)] = await best.extend(missing)
        except Refused as refusal:
            log.info("Not preloaded: %s", refusal)
            bare.unfit.add(refusal.module or missing[0])


def _depends_on_folder(launch: Launch) -> bool:
    if not _USUAL_ARGUMENTS.issuperset(template_command(launch)[1]):
        return True
    values = filter(None, map(launch.env.get, _PATH_LISTS))
    return any(not os.path.isabs(entry) for value in values for entry in value.split(os.pathsep))
