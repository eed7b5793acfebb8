"""Reads a Python parameters cell without running it."""

import ast
import io
import math
import tokenize
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from nbrail.formats.python_code import global_names, plain_python
from nbrail.model.pipeline import Parameter

from .python_types import infer_default_type, read_annotation
from .statements import Statement
from .value_types import ANY, TypedParameter, ValueType

_NESTED_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


def parse_parameters(source: str) -> list[Parameter]:
    code, tree = plain_python(source)
    comments = _read_comments(code)
    parameters: dict[str, Parameter] = {}
    types: dict[str, ValueType] = {}
    annotations: dict[str, ValueType] = {}
    for name, value, annotation, line in _find_assignments(tree):
        parameter = TypedParameter(name=name, help=comments.get(line, ""))
        try:
            parameter.default = _to_json_literal(ast.literal_eval(value) if value else None)
            parameter.nullable = parameter.default is None
        except (ValueError, TypeError):
            assert value is not None
            parameter.expression = ast.unparse(value)
        value_type = infer_default_type(value, types) if value else ANY
        if value_type.kind == "runtime":
            value_type = replace(value_type, class_source=f'globals().get("{name}").__class__')
        if annotation:
            annotations[name] = read_annotation(annotation)
        # An unknown annotation may be an alias, or be imported only for type checkers, so a default's type wins.
        if name in annotations and (annotations[name].kind != "runtime" or value_type.kind == "any"):
            value_type = annotations[name]
        parameter.nullable |= any(member.kind == "null" for member in value_type.members)
        parameter.type, parameter.value_type = value_type.parameter_type, value_type
        parameters[name], types[name] = parameter, value_type
    return list(parameters.values())


def parse_statements(source: str) -> list[Statement]:
    code, tree = plain_python(source)
    statements = []
    for node in tree.body:
        decorators = "".join(f"@{ast.unparse(decorator)}\n" for decorator in getattr(node, "decorator_list", ()))
        text = decorators + (ast.get_source_segment(code, node) or "")
        reads, assigns = global_names(text)
        statements.append(Statement(text, reads, assigns, set(_find_mutated_names(node))))
    return statements


def _find_assignments(block: ast.AST) -> Iterator[tuple[str, ast.expr | None, ast.expr | None, int]]:
    """Yield the name, value, annotation and last line of each assignment, including those under `if` and `try`."""
    for node in ast.iter_child_nodes(block):
        match node:
            case ast.AnnAssign(target=ast.Name(id=name)):
                yield name, node.value, node.annotation, node.end_lineno or 0
            case ast.Assign():
                for target in node.targets:
                    for name, value in _unpack_targets(target, node.value):
                        yield name, value, None, node.end_lineno or 0
            case ast.stmt() | ast.ExceptHandler() | ast.match_case() if not isinstance(node, _NESTED_SCOPES):
                yield from _find_assignments(node)


def _unpack_targets(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Tuple | ast.List):
        paired = isinstance(value, ast.Tuple | ast.List) and len(value.elts) == len(target.elts)
        for index, part in enumerate(target.elts):
            item = value.elts[index] if paired else ast.Subscript(value, ast.Constant(index))  # type: ignore[attr-defined]
            yield from _unpack_targets(part, item)


def _find_mutated_names(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Expr(value=ast.Call(func=ast.Attribute() as target)):
                pass
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                target = node  # type: ignore[assignment]
            case _:
                continue
        root: ast.expr = target
        while isinstance(root, ast.Attribute | ast.Subscript):
            root = root.value
        if isinstance(root, ast.Name):
            yield root.id


def _to_json_literal(value: Any) -> Any:
    """Return the literal `value` with lists for tuples. Raises ValueError if JSON cannot represent it."""
    if isinstance(value, list | tuple):
        return [_to_json_literal(item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _to_json_literal(item) for key, item in value.items()}
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise ValueError


def _read_comments(code: str) -> dict[int, str]:
    tokens = tokenize.generate_tokens(io.StringIO(code).readline)
    return {token.start[0]: token.string.lstrip("# ").strip() for token in tokens if token.type == tokenize.COMMENT}
