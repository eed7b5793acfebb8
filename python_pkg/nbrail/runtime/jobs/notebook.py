"""Joins `job_input` to an IPython shell. Every notebook run does this, so the magics' code is loaded on use."""

from __future__ import annotations

from .errors import JobError, SkipRemainingStepsException

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .context import Context
    from .job_input import JobInput

_SQL_HELP = """Runs SQL on the job's database, and shows the rows of the last statement as a DataFrame.

    %%railsql [VARIABLE <<] [--database NAME]

`:name` is bound to a variable of the notebook, or else an argument or property of the job.
`{name}` is replaced by the text of an argument or property.
"""
_MAGICS = (
    ("railsql", "cell", _SQL_HELP),
    ("vdksql", "cell", _SQL_HELP),
    ("vdkingest", "cell", "Copies files and queries to tables, as TOML with sources, destinations and flows says."),
    ("reload_VDK", "line", "Defines VDK. In a live notebook it takes --path DIR, --name NAME and --arguments JSON."),
)
_EXTENSION_METHODS = ("load_extension", "reload_extension")


class Notebook:
    def __init__(self, shell: Any, context: Context, job_input: JobInput, live: bool) -> None:
        self.shell = shell
        self.context = context
        self.job_input = job_input
        self.live = live
        self.expose()
        shell.events.register("post_run_cell", self._end_cell)
        if not shell.custom_exceptions:
            shell.set_custom_exc((SkipRemainingStepsException,), _show_quietly)
        # The kernel's environment may hold no nbrail, or another copy with a job_input of its own.
        for name in _EXTENSION_METHODS:
            setattr(shell.extension_manager, name, self._answering(getattr(shell.extension_manager, name)))

    def load(self, project: str | None = None) -> None:
        """What `%load_ext nbrail` does. Unlike the rest, a Kedro project is not loaded unasked."""
        from ..kedro.notebooks import attach

        self.expose()
        attach(self.shell, project or self.context.folder)

    def expose(self) -> None:
        self.shell.push({"job_input": self.job_input}, interactive=False)
        for name, kind, description in _MAGICS:
            self.shell.register_magic_function(self._magic(name, description), kind, name)

    def detach(self) -> None:
        self.shell.events.unregister("post_run_cell", self._end_cell)
        for name in _EXTENSION_METHODS:
            vars(self.shell.extension_manager).pop(name, None)

    def _magic(self, name: str, description: str) -> Callable[..., Any]:
        def magic(*text: str) -> Any:
            from . import magics

            try:
                return getattr(magics, name.lower())(self, *text)
            except JobError as error:
                # IPython shows this in place of frames, none of which would be the user's.
                line = f"{type(error).__name__}: {error}"
                vars(error)["_render_traceback_"] = lambda: [line]
                raise

        magic.__doc__ = description
        # Or IPython would evaluate the braces of JSON and of {param} as Python.
        vars(magic)["_ipython_magic_no_var_expand"] = True
        return magic

    def _answering(self, load: Callable[[str], Any]) -> Callable[[str], Any]:
        return lambda module: self.load() if module == "nbrail" else load(module)

    def _end_cell(self, result: Any) -> None:
        """Stores the rows that the cell sent, and fails the cell if they are refused."""
        if job := self.context.job_if_used:
            try:
                job.end_cell()
            except JobError as error:
                earlier = getattr(result, "error_in_exec", None)
                if error is not earlier:
                    self.shell.showtraceback((type(error), error.with_traceback(None), None), exception_only=True)
                if result is not None and (earlier is None or isinstance(earlier, SkipRemainingStepsException)):
                    result.error_in_exec = error


def _show_quietly(shell: Any, kind: type, error: SkipRemainingStepsException, *_: object, **__: object) -> None:
    print(*error._render_traceback_())
