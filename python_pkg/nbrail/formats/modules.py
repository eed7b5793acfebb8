"""Finds the project's own code that some code uses, without running it."""

import ast
import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from .python_code import plain_python


def code_used_by(
    sources: list[tuple[str, Path]],
    folders: Iterable[Path],
    find: Callable[[str, Path], Iterable[Path]],
    read: Callable[[Path], str],
    *,
    absolute: bool = True,
) -> set[Path]:
    """The files that the sources use, and those that these use in turn. Each source is a text and its folder.

    `find` gives the files in a folder that a text uses. It is asked about the text's own folder, `folders`, and those
    that any of the texts adds to `sys.path`: by an absolute path too, if `absolute` is set.
    """
    searched = dict.fromkeys(folders)
    first = next(iter(searched))
    known, new = list(sources), sources
    asked: set[tuple[str, Path]] = set()
    found: set[Path] = set()
    while new:
        for text, own in new:
            searched |= dict.fromkeys(_added_folders(text, [first, own], absolute))
        questions = {(text, folder) for text, own in known for folder in (own, *searched)} - asked
        files = {file for question in questions for file in find(*question)} - found
        asked, found = asked | questions, found | files
        known += (new := [(read(file), file.parent) for file in files])
    return found


def local_modules(sources: list[str], folders: list[Path]) -> set[Path]:
    """The real paths of the modules that the sources import, and that those do in turn. A package comes whole."""
    real = [folder.resolve() for folder in folders]
    names_in, files_of = functools.cache(imported_names), functools.cache(_files_of)
    return code_used_by(
        [(source, real[0]) for source in sources],
        real,
        lambda text, folder: (file for name in names_in(text) for file in files_of(folder, name)),
        lambda file: file.read_text("utf-8-sig", "replace"),
    )


def imported_names(source: str, *, by_calls: bool = True) -> set[str]:
    """Of top-level modules. `by_calls` adds what any function with "import" in its name is given."""
    modules: list[str] = []
    for node in _nodes(source):
        match node:
            case ast.Import():
                modules += [alias.name for alias in node.names]
            case ast.ImportFrom(module=str(module), level=0):
                modules.append(module)
            case ast.Call(args=[ast.Constant(value=str(module)), *_]) if by_calls:
                modules += [module] * ("import" in ast.unparse(node.func))
    return {name for module in modules if (name := module.partition(".")[0]).isidentifier()}


def python_files(folder: Path) -> Iterator[Path]:
    """Less hidden folders and environments."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name.isidentifier() and not Path(parent, name, "pyvenv.cfg").exists()]
        yield from (path for name in names if name.endswith(".py") and (path := Path(parent, name)).is_file())


def _files_of(folder: Path, name: str) -> list[Path]:
    file = (folder := folder.resolve()) / f"{name}.py"
    return [*[file] * os.path.isfile(file), *python_files(folder / name)]


def _nodes(source: str) -> Iterator[ast.AST]:
    """Those under a cell magic such as `%%time` too."""
    with contextlib.suppress(SyntaxError):
        for node in ast.walk(plain_python(source)[1]):
            yield node
            match node:
                case ast.Call(func=ast.Attribute(attr="run_cell_magic"), args=[_, _, ast.Constant(value=str(body))]):
                    yield from _nodes(body)


def _added_folders(source: str, bases: list[Path], absolute: bool) -> Iterator[Path]:
    """What `sys.path.append` and the like may add. Names and `.parent` in the call tell where."""
    for node in (node for part in _parts_with("sys.path", source) for node in _nodes(part)):
        if isinstance(node, ast.Call | ast.AugAssign) and (code := ast.unparse(node)).startswith("sys.path"):
            texts = [each for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str)]
            parts = [str(each.value) for each in sorted(texts, key=lambda each: (each.lineno, each.col_offset))]
            for base in bases if absolute or not any(map(os.path.isabs, parts)) else ():
                for up in range(code.count("parent") + code.count("dirname") + 1):
                    if os.path.isdir(folder := os.path.normpath(os.path.join(base, *[".."] * up, *parts))):
                        yield Path(folder)


def _parts_with(word: str, source: str) -> list[str]:
    """The source, and each line that has the word: a notebook's cells, once joined, need not be valid Python."""
    lines = [line.strip() for line in source.splitlines() if word in line]
    return [source, *lines] if lines else []
