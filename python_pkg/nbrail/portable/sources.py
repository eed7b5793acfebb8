"""Which of the project's files travel with a step: its code, the modules that it names, and its inputs."""

import contextlib
import functools
import glob
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from nbrail.engine.checks import file_of, pipelines_in
from nbrail.engine.declared import files_of, may_overlap
from nbrail.engine.expressions import references
from nbrail.engine.plan import Plan
from nbrail.errors import BadInput
from nbrail.formats.modules import code_used_by
from nbrail.model.parameter_values import to_text
from nbrail.model.pipeline import Pipeline, Step
from nbrail.runtime.credentials import is_credential_file
from nbrail.runtime.frozen import working_path
from nbrail.runtime.jobs.config import is_secret, read_config
from nbrail.runtime.jobs.state import JobState

from .stripped_notebooks import StrippedNotebooks
from .tasks import Lineage
from .workspace import state_files

_MODULE_ENDINGS = (".py", ".r", ".sh", ".sql")
_CODE_ENDINGS = (*_MODULE_ENDINGS, ".ipynb")
_CATALOG_FILES = ("catalog.yml", "globals.yml")
_NO_DATA = (*_CODE_ENDINGS, *_CATALOG_FILES, ".pipeline", ".rail.yaml", ".rail.yml", ".md")
_HIDDEN_PATH = re.compile(r"(^|/)\.[^./]")
# A relative path or glob whose last part has an ending: in quotes, or as a word of a shell script.
_QUOTED_PATH = re.compile(r"""(?<=["'])[^"'/\n\0{}][^"'\n\0{}]{0,200}\.[A-Za-z]\w{0,9}(?=["'])""")
_BARE_PATH = re.compile(r"(?<![^\s<>=])[\w.*][\w.*/-]{0,200}\.[A-Za-z]\w{0,9}\b")
_USES_JOB_INPUT = re.compile(r"job_input|%(rail|vdk)?sql|VDK")
_FOLDERS_MIRRORED = 200


class Sources:
    """Paths are those of the working folder. A deployed version's code is read from its copy. Every method blocks."""

    def __init__(self, plan: Plan, home: Path) -> None:
        self._plan = plan
        self._home = home
        self._frozen = plan.pipeline.file.removesuffix(working_path(plan.pipeline.file))
        self._code: dict[str, list[str]] = {}
        self._named: dict[tuple[str, str], list[str]] = {}
        self._texts: dict[str, str] = {}
        self._listings: dict[str, list[str]] = {}
        steps = [(each, step) for each in pipelines_in(plan.pipeline) for step in each.steps if not step.disabled]
        self._step_files = {working_path(file_of(pipeline, step)) for pipeline, step in steps}
        self._stripped_notebooks = StrippedNotebooks()
        if any(each.kedro for each in pipelines_in(plan.pipeline)):
            raise BadInput(f"{plan.pipeline.name} is or includes a Kedro project, which runs on this machine only.")
        folders = {working_path(plan.pipeline.folder), *filter(None, [plan.request.cwd])}
        for pipeline, step in steps:
            folder = self.folder_of(pipeline, step)
            relative = [path for path in (*(step.inputs or ()), *step.outputs) if not os.path.isabs(path)]
            folders |= {folder, *(_fixed_folder(path, folder) for path in relative)}
            folders |= set(
                filter(os.path.isdir, (_fixed_folder(path, folder) for path in self._paths_in(pipeline, step)))
            )
            if step.process:
                _refuse_credentials(pipeline)
        # All that the pipeline names by a relative path is below this.
        self.root = os.path.commonpath(list(folders))
        self._is_credential_file = functools.cache(functools.partial(is_credential_file, root=self.root))
        for pipeline, step in steps:
            self._reject_required_credential_files(pipeline, step)

    def _reject_required_credential_files(self, pipeline: Pipeline, step: Step) -> None:
        """Raise BadInput if `step` is a credential file, sources one, or has an input that matches only those."""
        file, directory = working_path(file_of(pipeline, step)), self.folder_of(pipeline, step)
        scripts = [name for name in self._paths_in(pipeline, step) if name.lower().endswith((".sh", ".r"))]
        for pattern in (glob.escape(file), *scripts, *(step.inputs or ())):
            if not self.holds(os.path.normpath(os.path.join(directory, pattern))):
                continue
            paths = [path for path in files_of(pattern, directory) or () if os.path.isfile(path)]
            if paths and all(self._is_credential_file(path) and not self._is_output(path) for path in paths):
                raise BadInput(
                    f"Step {step.name!r} needs {paths[0]}, which is a credential file, and those are never uploaded. "
                    "Pass its content as a secret, or rename the file if it holds no credentials."
                )

    def _is_output(self, path: str) -> bool:
        return any(may_overlap(glob.escape(path), output) for output in self._plan.outputs)

    def folder_of(self, pipeline: Pipeline, step: Step) -> str:
        file = file_of(pipeline, step)
        return working_path(file if step.kind == "job" else file.parent)

    def holds(self, path: str) -> bool:
        return Path(path).is_relative_to(self.root)

    def source_of(self, path: str) -> str:
        is_code = path.lower().endswith((*_CODE_ENDINGS, "/config.ini", *_CATALOG_FILES))
        return self._frozen + path if is_code and os.path.isfile(self._frozen + path) else path

    def strip_notebooks(self, files: dict[str, str], data_paths: Collection[str]) -> dict[str, str]:
        """Return `files` with notebooks replaced by copies without outputs, except `data_paths` that are not steps."""
        return {
            path: source
            if path in data_paths and path not in self._step_files
            else self._stripped_notebooks.get_upload_source(source)
            for path, source in files.items()
        }

    def code(self, lineage: Lineage) -> dict[str, str]:
        """The files to read, by path. A data job is its whole folder."""
        pipeline, step = lineage[-1]
        file = working_path(pipeline.folder if step.process else file_of(pipeline, step))
        if file not in self._code:
            first = list(self._below(file)) if step.process else [file]
            folders = [self.folder_of(pipeline, step), working_path(pipeline.folder), self._plan.request.cwd]
            files = self._with_modules(first, list(dict.fromkeys(filter(None, folders))))
            self._code[file] = [path for path in files if not self._is_credential_file(path)]
        settings = (f"{working_path(each.folder)}/{name}" for each, _ in lineage for name in _CATALOG_FILES)
        paths = [*self._code[file], *(path for path in settings if os.path.isfile(self.source_of(path)))]
        return {path: self.source_of(path) for path in paths}

    def inputs(self, patterns: list[str], folder: str) -> dict[str, str]:
        """An absolute path outside the project is taken to be on the workers too."""
        return {
            path: self.source_of(path)
            for pattern in patterns
            if not os.path.isabs(pattern) or self.holds(os.path.normpath(pattern))
            for path in files_of(pattern, folder) or ()
            if os.path.isfile(path) and not self._is_credential_file(path)
        }

    def named_files(self, lineage: Lineage, folder: str) -> dict[str, str]:
        """For a step that declares no inputs: the files that its code or parameters spell out, less all outputs."""
        if any(step.inputs is not None for _, step in lineage):
            return {}
        return {
            path: source
            for path, source in self.inputs(self._paths_in(*lineage[-1]), folder).items()
            if not _HIDDEN_PATH.search(os.path.relpath(path, folder)) and not self._is_output(path)
        }

    def _paths_in(self, pipeline: Pipeline, step: Step) -> list[str]:
        if (key := (pipeline.file, step.name)) not in self._named:
            file = working_path(file_of(pipeline, step))
            values = [self._plan.graph.root.params, self._plan.sweep, step.params, step.args, step.env, step.for_each]
            found = _QUOTED_PATH.findall(f"{self.text(file)}\n{to_text(values)}")
            found += _BARE_PATH.findall(self.text(file)) if step.kind == "shell" else []
            self._named[key] = list(dict.fromkeys(found))
        return self._named[key]

    def folders(self, pipeline: Pipeline, step: Step, folder: str) -> list[str]:
        """Those that the step may write into without making them."""
        beside = [f"{folder}/{name}" for name in self._listing(folder) if "." not in name][:_FOLDERS_MIRRORED]
        named = [
            _fixed_folder(path, folder)
            for path in (*step.outputs, *self._paths_in(pipeline, step))
            if not os.path.isabs(path)
        ]
        inputs = [os.path.normpath(os.path.join(folder, path)) for path in step.inputs or () if not os.path.isabs(path)]
        return [path for path in dict.fromkeys(beside + named + inputs) if os.path.isdir(path)]

    def state(self, pipeline: Pipeline, step: Step) -> dict[str, str]:
        folder = self.folder_of(pipeline, step)
        return state_files(self._home, folder, folder) if self.uses_state(pipeline, step) else {}

    def uses_state(self, pipeline: Pipeline, step: Step) -> bool:
        """Whether it may use its folder's properties, secrets and default database."""
        if step.process or step.kind == "sql":
            return True
        return step.kind == "notebook" and bool(
            _USES_JOB_INPUT.search(self.text(working_path(file_of(pipeline, step))))
        )

    def secrets(self, lineage: Lineage) -> dict[str, list[str]]:
        """The names of those that the step may use, by folder."""
        names: dict[str, set[str]] = {}
        for pipeline, step in lineage:
            folder = working_path(pipeline.folder)
            for found in () if pipeline.from_elyra else references(step.env):
                if found.root == "secrets":
                    names.setdefault(folder, set()).update(found.path[:1] or JobState(self._home, folder).secrets())
        if self.uses_state(*lineage[-1]):
            folder = self.folder_of(*lineage[-1])
            code = "\n".join(map(self.text, self.code(lineage)))
            asked = re.findall(r"""get_secret\(\s*["']([^\s"']+)["']""", code)
            names.setdefault(folder, set()).update(JobState(self._home, folder).secrets(), asked)
        return {folder: sorted(found) for folder, found in names.items() if found}

    def data_near(self, folder: str) -> Iterator[str]:
        return (path for path in self._below(folder) if not path.lower().endswith(_NO_DATA))

    def _with_modules(self, first: list[str], folders: list[str]) -> list[str]:
        """By the words in the code rather than its imports, which would miss `%run`, `source()` and `python -m`."""

        def named_in(text: str, folder: Path) -> Iterator[Path]:
            words = set(re.findall(r"\w+", text))
            looks_above = str(folder) == folders[0] and ("sys.path" in text or "../" in text)
            for parent in map(str, (folder, folder.parent) if looks_above else (folder,)):
                for name in self._listing(parent):
                    if name.removesuffix(".py") in words or (name.lower().endswith(_CODE_ENDINGS) and name in text):
                        yield from map(Path, self._modules_in(os.path.join(parent, name)))

        sources = [(self.text(path), Path(path).parent) for path in first]
        # As with inputs, what is named by an absolute path is taken to be on the workers too.
        used = code_used_by(sources, map(Path, folders), named_in, lambda file: self.text(str(file)), absolute=False)
        return list(dict.fromkeys([*first, *sorted(map(str, used))]))

    def _modules_in(self, path: str) -> list[str]:
        if os.path.isfile(self.source_of(path)):
            return [path] if path.lower().endswith(_CODE_ENDINGS) else []
        return [each for each in self._below(path) if each.lower().endswith(_MODULE_ENDINGS)]

    def _below(self, folder: str, depth: int = 0) -> Iterator[str]:
        names = self._listing(folder)
        if "pyvenv.cfg" in names or "conda-meta" in names or depth > 16:
            return
        for path in (f"{folder}/{name}" for name in names if name != "node_modules"):
            if os.path.isfile(self.source_of(path)):
                yield path
            else:
                yield from self._below(path, depth + 1)

    def _listing(self, folder: str) -> list[str]:
        """Less hidden files."""
        if folder not in self._listings:
            names: set[str] = set()
            for each in {folder, self._frozen + folder}:
                with contextlib.suppress(OSError):
                    names.update(os.listdir(each))
            self._listings[folder] = sorted(name for name in names if name[0] != "." and name != "__pycache__")
        return self._listings[folder]

    def cells(self, path: str) -> list[str]:
        """A notebook's code cells, or a script as one."""
        source = Path(self.source_of(path))
        with contextlib.suppress(BadInput, OSError):
            if path.lower().endswith(".ipynb"):
                return [cell.source for cell in self._plan.notebooks.read(source).cells if cell.kind == "code"]
            if path.lower().endswith(_MODULE_ENDINGS):
                return [source.read_text("utf-8-sig", "replace")]
        return []

    def text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = "\n".join(self.cells(path))
        return self._texts[path]


def _fixed_folder(pattern: str, folder: str) -> str:
    """The deepest folder that holds all that the pattern can match."""
    return os.path.normpath(os.path.join(folder, os.path.dirname(re.split(r"[*?]|\{\{", pattern)[0])))


def _refuse_credentials(job: Pipeline) -> None:
    for settings in read_config(job.folder).sections.values():
        if key := next((key for key, value in settings.items() if is_secret(key, value)), None):
            raise BadInput(
                f"{working_path(job.folder)}/config.ini holds {key}, and secrets do not travel. "
                f"Take it out, and set it with `nbrail secrets set`."
            )
