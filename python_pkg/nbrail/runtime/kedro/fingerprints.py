"""Tells which of the project's code a node can reach, so that an edit elsewhere does not make it run again."""

from __future__ import annotations

import ast
import functools
import hashlib
import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import Any

from .. import frozen
from .callables import layers_of, parse, source_of, text_of_file
from .datasets import plain
from .project import is_own

# With these, code can call a function that it does not name.
_REFLECTIVE = {"globals", "vars", "eval", "exec", "modules", "__dict__"}
_DYNAMIC_IMPORTS = {"import_module", "__import__", "load_obj"}
_DATA = (str, int, float, bool, dict, list, tuple, set, frozenset)
_dump = functools.cache(ast.dump)


def digest(value: Any) -> str:
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=12).hexdigest()


class Fingerprints:
    def __init__(self, root: str, source_folder: str) -> None:
        self._root = root
        self._source_folder = frozen.code_path(source_folder)
        self.of_module = functools.cache(self._of_module)
        self._file_of = functools.cache(self._find_file)
        self._tree = functools.cache(_read)

    def of_callable(self, target: Any) -> str:
        source, layers = source_of(target), layers_of(target)
        module = sys.modules.get(source.function.__globals__.get("__name__", "")) if source else None
        is_plain = source and module and self._file_of(module.__name__) and source.tree in self._body(module.__name__)
        if not (source and module and is_plain and vars(module).get(source.function.__name__) is target):
            # A lambda, partial, closure or object: any of the project's code may have shaped it.
            return digest([self._everything, source and source.text, [_state_of(layer) for layer in layers]])
        statements = _reachable(self._body(module.__name__), source.tree)
        words = {word for statement in statements for word in _words(statement)}
        # Another module may have filled these in.
        values = {name: plain(each) for name, each in vars(module).items() if name in words and type(each) in _DATA}
        values.pop("__file__", None)
        imported = [self.of_module(name) for name in sorted(self._imports(module.__name__, statements))]
        everything = self._everything if words & _DYNAMIC_IMPORTS else None
        code = [_dump(statement) for statement in statements]
        return digest([source.function.__name__, code, values, imported, everything, _variables(words)])

    def _of_module(self, name: str) -> str:
        """Of it and all that it imports from the project. An installed module has none."""
        reached = [name] if self._file_of(name) else []
        for each in reached:
            reached += sorted(self._imports(each, self._body(each)).difference(reached))
        statements = [statement for each in reached for statement in self._body(each)]
        words = {word for statement in statements for word in _words(statement)}
        everything = self._everything if words & _DYNAMIC_IMPORTS else None
        return digest([[_dump(statement) for statement in statements], everything, _variables(words)])

    @functools.cached_property
    def _everything(self) -> str:
        files = sorted(Path(self._source_folder).rglob("*.py"))
        return digest([hashlib.sha256(path.read_bytes()).hexdigest() for path in files if path.is_file()])

    def _body(self, module: str) -> list[ast.stmt]:
        return self._tree(self._file_of(module) or "").body

    def _find_file(self, module: str) -> str | None:
        """Without importing it: a function may import it only when it is called."""
        parts = module.split(".")
        folders = [frozen.code_path(each) for each in sys.path if is_own(f"{each}/", self._root)]
        stems = [os.path.join(folder, *parts) for folder in folders]
        loaded = getattr(sys.modules.get(module), "__file__", None) or ""
        # An editable install is the user's code too.
        editable = (
            [loaded] if not loaded.startswith((sys.prefix, sys.base_prefix)) and "-packages/" not in loaded else []
        )
        files = [*(f"{stem}/__init__.py" for stem in stems), *(f"{stem}.py" for stem in stems), *editable]
        return next((file for file in files if file.endswith(".py") and os.path.isfile(file)), None)

    def _imports(self, module: str, statements: list[ast.stmt]) -> set[str]:
        package = module if (self._file_of(module) or "").endswith("/__init__.py") else module.rpartition(".")[0]
        names: set[str] = set()
        for each in (found for statement in statements for found in ast.walk(statement)):
            if isinstance(each, ast.Import):
                names.update(alias.name for alias in each.names)
            elif isinstance(each, ast.ImportFrom) and each.level <= len(package.split(".")) * bool(package):
                base = importlib.util.resolve_name("." * each.level + (each.module or ""), package)
                # `from . import tools` needs nothing else of the package, which often imports its whole pipeline.
                parts = [f"{base}.{alias.name}" for alias in each.names]
                names.update(part if self._file_of(part) else base for part in parts)
        return {name for name in names if self._file_of(name)}


def _read(file: str) -> ast.Module:
    text = text_of_file(file)
    try:
        return parse(text)
    except SyntaxError:  # The node that imports it will say so.
        return ast.Module([ast.Expr(ast.Constant(text))], [])


def _reachable(body: list[ast.stmt], start: ast.AST) -> list[ast.stmt]:
    """The module, less the plain functions that nothing else in it names."""
    unnamed = {each for each in body if isinstance(each, ast.FunctionDef) and not each.decorator_list} - {start}
    reached = [each for each in body if each not in unnamed]
    while reached:
        words = {word for statement in reached for word in _words(statement)}
        reached = [each for each in unnamed if each.name in words or words & _REFLECTIVE]
        unnamed.difference_update(reached)
    return [each for each in body if each not in unnamed]


@functools.cache
def _words(statement: ast.stmt) -> set[str]:
    parts = (getattr(each, field, None) for each in ast.walk(statement) for field in ("id", "attr", "value"))
    return {part for part in parts if isinstance(part, str)}


def _variables(words: set[str]) -> dict[str, str]:
    """Those that the code names. It may have read them at import, before any node was watched."""
    return {name: os.environ[name] for name in sorted(words.intersection(os.environ)) if name != "_"}


def _state_of(layer: Any) -> Any:
    if isinstance(layer, functools.partial):
        return plain([layer.args, layer.keywords])
    cells = [
        plain(cell.cell_contents)
        for cell in getattr(layer, "__closure__", None) or ()
        if "empty" not in repr(cell)[-8:]
    ]
    owner = getattr(layer, "__self__", layer)
    held = {} if isinstance(owner, (type, type(sys))) else getattr(owner, "__dict__", {})
    return [getattr(layer, "__qualname__", None), cells, plain(getattr(layer, "__defaults__", None)), plain(held)]
