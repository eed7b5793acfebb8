"""Finds the source behind a node's callable, and puts an edited version in its place."""

from __future__ import annotations
import __future__

import ast
import copy
import functools
import inspect
import linecache
import re
import textwrap
import types
from dataclasses import dataclass
from typing import Any, Union

Definition = Union[ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda]
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_CACHED = type(functools.cache(len))


@dataclass(frozen=True)
class Source:
    function: types.FunctionType
    file: str
    line: int
    # Without decorators, which stay as they were applied.
    text: str
    tree: Definition


def layers_of(target: Any) -> list[Any]:
    """The callable, and each that it passes the call on to."""
    layers = [target]
    while len(layers) < 50:
        if isinstance(target, functools.partial):
            target = target.func
        elif inspect.ismethod(target):
            target = target.__func__
        elif isinstance(target, (types.FunctionType, _CACHED)) and hasattr(target, "__wrapped__"):
            target = target.__wrapped__
        elif inspect.isfunction(type(target).__call__) and not inspect.isclass(target):
            target = type(target).__call__
        else:
            break
        layers.append(target)
    return layers


def text_of_file(file: str) -> str:
    linecache.checkcache(file)
    return "".join(linecache.getlines(file))


@functools.cache
def parse(text: str) -> ast.Module:
    return ast.parse(text)


@functools.cache
def _definitions_by_line(text: str) -> dict[int, list[Definition]]:
    """A decorated function's code starts at its first decorator."""
    found: dict[int, list[Definition]] = {}
    for tree in ast.walk(parse(text)):
        if isinstance(tree, _DEFINITIONS):
            found.setdefault(min(each.lineno for each in (tree, *getattr(tree, "decorator_list", ()))), []).append(tree)
    return found


def source_of(target: Any) -> Source | None:
    """None for what is built in, compiled or generated."""
    function = layers_of(target)[-1]
    if not isinstance(function, types.FunctionType):
        return None
    code = vars(function).get("_nbrail_original", (function.__code__,))[0]
    text = text_of_file(code.co_filename)
    found = [each for each in _definitions_by_line(text).get(code.co_firstlineno, ()) if _compiles_to(each, code)]
    if not found or (len(found) > 1 and not hasattr(code, "co_positions")):
        return None
    tree = found[-1]  # Of lambdas within each other, the innermost.
    return Source(function, code.co_filename, tree.lineno, _text_of(tree, text), tree)


def _compiles_to(tree: Definition, code: types.CodeType) -> bool:
    if not isinstance(tree, ast.Lambda) or code.co_name != "<lambda>":
        return getattr(tree, "name", None) == code.co_name
    # Several may share a line. Its instructions come from within its own body.
    body = tree.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    spans = [span for span in getattr(code, "co_positions", tuple)() if span[3]]
    names = [each.arg for each in (*tree.args.posonlyargs, *tree.args.args)]
    return names == list(code.co_varnames[: code.co_argcount]) and all(
        start <= (line, column) and (end_line, end_column) <= end for line, end_line, column, end_column in spans
    )


@functools.cache
def _text_of(tree: Definition, module_text: str) -> str:
    bare = copy.copy(tree)
    if isinstance(bare, ast.Lambda):
        text = ast.get_source_segment(module_text, tree) or ""
    else:
        bare.decorator_list = []
        text = textwrap.dedent("\n".join(module_text.split("\n")[tree.lineno - 1 : tree.end_lineno]))
    # Removing the indentation may have changed a string of several lines.
    try:
        is_faithful = _meaning(ast.parse(text)) == _meaning(bare)
    except SyntaxError:
        is_faithful = False
    return text if is_faithful else ast.unparse(bare)


def _meaning(tree: ast.AST) -> str:
    tree = ast.parse(ast.unparse(tree))
    for each in ast.walk(tree):
        if isinstance(each, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)) and ast.get_docstring(each):
            del each.body[0]
    return ast.dump(tree)


def replace_code(target: Any, text: str, file_name: str) -> None:
    """Gives the real function the body in `text`. Its module, closure, decorators and bound values stay its own.

    Other statements, such as imports and helpers, run in its module.
    """
    source = source_of(target)
    if not source:
        raise ValueError("This node has no source that could be edited.")
    function, statements = source.function, ast.parse(text, file_name).body
    original = vars(function).setdefault(
        "_nbrail_original", (function.__code__, function.__defaults__, function.__kwdefaults__)
    )
    name = getattr(source.tree, "name", None)
    found = [each for each in statements if _defined_by(each) and getattr(_defined_by(each), "name", None) == name]
    if not found or not (edited := _defined_by(found[-1])):
        raise ValueError(f"The cell must define {name or 'a lambda'}, which is what the node calls.")
    if getattr(edited, "decorator_list", None):
        raise ValueError("The function keeps the decorators that it has in its module. Change them there.")
    flags = original[0].co_flags & __future__.annotations.compiler_flag
    others = ast.Module([each for each in statements if each is not found[-1]], [])
    exec(compile(others, file_name, "exec", flags, dont_inherit=True), function.__globals__)
    defaults = _defaults(edited, source, original, file_name)
    function.__code__ = _compile_in_place(edited, function, file_name, flags)
    function.__defaults__, function.__kwdefaults__ = defaults
    for layer in layers_of(target):
        if isinstance(layer, _CACHED):
            layer.cache_clear()


def _defined_by(statement: ast.stmt) -> Definition | None:
    found = statement.value if isinstance(statement, ast.Expr) else statement
    return found if isinstance(found, _DEFINITIONS) else None


def _default_trees(arguments: ast.arguments) -> tuple[dict[str, ast.expr], dict[str, ast.expr]]:
    names = [each.arg for each in (*arguments.posonlyargs, *arguments.args)]
    positional = dict(zip(names[len(names) - len(arguments.defaults) :], arguments.defaults))
    return positional, {each.arg: tree for each, tree in zip(arguments.kwonlyargs, arguments.kw_defaults) if tree}


def _defaults(edited: Definition, source: Source, original: Any, file_name: str) -> tuple[Any, Any]:
    """One that is not edited keeps its value. It may have come from a loop that is long over."""
    positional, keyword = _default_trees(source.tree.args)
    values = {**dict(zip(positional, original[1] or ())), **(original[2] or {})}
    written = {name: ast.dump(tree) for name, tree in {**positional, **keyword}.items()}

    def value_of(name: str, tree: ast.expr) -> Any:
        if written.get(name) == ast.dump(tree):
            return values[name]
        return eval(compile(ast.Expression(tree), file_name, "eval"), source.function.__globals__)

    positional, keyword = _default_trees(edited.args)
    return (
        tuple(value_of(*each) for each in positional.items()) or None,
        {name: value_of(name, tree) for name, tree in keyword.items()} or None,
    )


def _compile_in_place(edited: Definition, function: types.FunctionType, file_name: str, flags: int) -> types.CodeType:
    """Within scopes like the original's, so that its closure fits and private names are mangled alike."""
    free = function.__code__.co_freevars
    # It must mention each variable of the closure, even one that the edit has dropped.
    mention: Any = ast.parse(f"0 if True else ({''.join(f'{name}, ' for name in free)})").body[0]
    edited = copy.copy(edited)
    if isinstance(edited, ast.Lambda):
        mention.value.body, edited.body = edited.body, mention.value
        statement: ast.stmt = ast.copy_location(ast.Expr(edited), edited)
    else:
        edited.body = [*edited.body, mention]
        statement = edited
    name = getattr(edited, "name", "<lambda>")
    classes = re.findall(r"(\w+)\.(?!<locals>)", function.__qualname__)
    owner = classes[-1] if classes else "_"
    # Or the class would be a variable of our scope, where the function means the one in its module.
    unbound = "".join(f"global {each}; " for each in {owner} - set(free))
    module: Any = ast.parse(f"def scope({', '.join(free)}):\n {unbound}pass\n class {owner}: pass")
    module.body[0].body[-1].body = [statement]
    code: types.CodeType = compile(module, file_name, "exec", flags, dont_inherit=True)
    for wanted in ("scope", owner, name):
        code = _inner_code(code, wanted)
    return code


def _inner_code(code: types.CodeType, name: str) -> types.CodeType:
    """The last, since lambdas in its defaults come before it. A generic function lies one level deeper."""
    inner = [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return next((each for each in reversed(inner) if each.co_name == name), None) or _inner_code(inner[-1], name)
