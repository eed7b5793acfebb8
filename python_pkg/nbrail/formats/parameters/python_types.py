"""Infers a parameter's type from the syntax of its Python default or annotation."""

import ast
from dataclasses import replace

from .value_types import ANY, Kind, ValueType, build_map_type, build_sequence_type, get_kind, infer_value_type

_CLASS_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("Path", "PosixPath"), "path"),
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "list",
    "tuple": "tuple",
    "set": "set",
    "frozenset": "frozenset",
    "dict": "map",
    "date": "date",
    "datetime": "datetime",
    "time": "time",
    "timedelta": "duration",
    "Decimal": "decimal",
}
_ANNOTATION_KINDS: dict[str, Kind] = {
    **_CLASS_KINDS,
    **dict.fromkeys(("List", "Sequence", "MutableSequence", "Iterable", "Collection"), "list"),
    **dict.fromkeys(("Set", "AbstractSet", "MutableSet"), "set"),
    **dict.fromkeys(("Dict", "Mapping", "MutableMapping"), "map"),
    **dict.fromkeys(("Any", "object"), "any"),
    **dict.fromkeys(("PathLike", "PurePath"), "path"),
    "Tuple": "tuple",
    "FrozenSet": "frozenset",
}
# Other modules have classes and functions of the same names, such as pendulum.datetime and time.time.
_STANDARD_MODULES = ("", "datetime", "dt", "pathlib", "decimal", "os", "typing", "t", "abc", "collections.abc")
_FUNCTION_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("format", "getenv", "isoformat", "lower", "strftime", "strip", "upper"), "string"),
    "sorted": "list",
    "len": "integer",
}
_ALTERNATIVE_CONSTRUCTORS = ("today", "now", "utcnow", "fromisoformat", "strptime", "fromtimestamp", "cwd", "home")
_SEQUENCE_NODES: dict[type, Kind] = {ast.List: "list", ast.Tuple: "tuple", ast.Set: "set"}


def infer_default_type(node: ast.expr, known_types: dict[str, ValueType]) -> ValueType:
    """Return the type of the expression `node`. Its kind is "runtime" if the syntax does not determine it."""
    match node:
        case ast.Constant():
            return infer_value_type(node.value)
        case ast.JoinedStr():
            return ValueType("string")
        case ast.List() | ast.Tuple() | ast.Set():
            item_types = [_infer_item_type(item, known_types) for item in node.elts]
            return build_sequence_type(_SEQUENCE_NODES[type(node)], item_types)
        case ast.Dict():
            pairs = [(key, item) for key, item in zip(node.keys, node.values, strict=True) if key]
            item_types_by_key = {
                key.value if isinstance(key, ast.Constant) else key: _infer_item_type(item, known_types)
                for key, item in pairs
            }
            return build_map_type([_infer_item_type(key, known_types) for key, _ in pairs], item_types_by_key)
        case ast.ListComp():
            return ValueType("list")
        case ast.DictComp():
            return ValueType("map")
        case ast.Compare() | ast.UnaryOp(op=ast.Not()):
            return ValueType("boolean")
        case ast.Name(id=name) if name in known_types:
            return replace(known_types[name], is_annotated=False)
        case ast.IfExp(body=operand) | ast.UnaryOp(operand=operand):
            return infer_default_type(operand, known_types)
        case ast.Call():
            return ValueType(_infer_call_kind(node))
        case ast.BinOp():
            return _infer_operation_type(node, known_types)
    return ValueType("runtime")


def _infer_item_type(node: ast.expr, known_types: dict[str, ValueType]) -> ValueType:
    item_type = infer_default_type(node, known_types)
    if item_type.kind != "runtime":
        return item_type
    # Only a dotted name, such as Color.RED, can be evaluated again without side effects.
    is_dotted_name = all(isinstance(part, ast.Name | ast.Attribute | ast.Load) for part in ast.walk(node))
    return ValueType("runtime", class_source=f"{ast.unparse(node)}.__class__") if is_dotted_name else ANY


def _infer_call_kind(call: ast.Call) -> Kind:
    function = ast.unparse(call.func)
    owner, _, name = function.rpartition(".")
    if function.endswith(("environ.get", "os.path.join", "'.join")):
        return "string"
    if name in _FUNCTION_KINDS:
        return _FUNCTION_KINDS[name]
    if name in _ALTERNATIVE_CONSTRUCTORS:
        owner, _, name = owner.rpartition(".")
    if owner not in _STANDARD_MODULES or (name == "time" and not call.args):
        return "runtime"
    return _CLASS_KINDS.get(name, "runtime")


def _infer_operation_type(node: ast.BinOp, known_types: dict[str, ValueType]) -> ValueType:
    left, right = (infer_default_type(operand, known_types) for operand in (node.left, node.right))
    kinds, is_division = {left.kind, right.kind}, isinstance(node.op, ast.Div)
    if kinds <= {"integer", "number"}:
        return ValueType("number" if "number" in kinds or is_division or isinstance(node.op, ast.Pow) else "integer")
    if is_division:
        return ValueType("path" if left.kind == "path" else "runtime")
    if left.kind in ("date", "datetime") and right.kind == "duration":
        return ValueType(left.kind)
    return ValueType("string" if "string" in kinds else "list" if "list" in kinds else "runtime")


def read_annotation(node: ast.expr) -> ValueType:
    """Return the type that the annotation `node` declares."""
    match node:
        case ast.Constant(value=None):
            return ValueType("null", is_annotated=True)
        case ast.Constant(value=str(source)):
            try:
                return read_annotation(ast.parse(source.strip(), mode="eval").body)
            except (SyntaxError, ValueError):
                return ValueType("runtime")
        case ast.BinOp(op=ast.BitOr()):
            return _build_union([node.left, node.right])
        case ast.Subscript():
            return _read_generic(node)
        case ast.Name() | ast.Attribute():
            module, _, name = ast.unparse(node).rpartition(".")
            if module in _STANDARD_MODULES and name in _ANNOTATION_KINDS:
                return ValueType(_ANNOTATION_KINDS[name], is_annotated=True)
            return ValueType("runtime", class_source="" if name == "Final" else ast.unparse(node))
    return ValueType("runtime")


def _read_generic(node: ast.Subscript) -> ValueType:
    name = ast.unparse(node.value).rpartition(".")[2]
    arguments = (node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]) or [ast.Constant(...)]
    if name in ("Annotated", "Final"):
        return read_annotation(arguments[0])
    if name in ("Union", "Optional"):
        return _build_union(arguments if name == "Union" else [*arguments, ast.Constant(None)])
    if name == "Literal":
        try:
            choices = tuple(map(ast.literal_eval, arguments))
        except (ValueError, TypeError):
            return ValueType("runtime")
        members = tuple(ValueType(get_kind(choice), is_annotated=True) for choice in choices)
        return ValueType("choice", is_annotated=True, choices=choices, members=members)
    origin, argument_types = read_annotation(node.value), [read_annotation(argument) for argument in arguments]
    if origin.kind == "runtime":
        return ValueType("runtime")
    if origin.kind == "map":
        return replace(origin, key_type=argument_types[0], item_type=argument_types[-1])
    if origin.kind == "tuple" and ast.unparse(arguments[-1]) != "...":
        return replace(origin, field_types=dict(enumerate(argument_types)))
    return replace(origin, item_type=argument_types[0])


def _build_union(nodes: list[ast.expr]) -> ValueType:
    members = [member for part in map(read_annotation, nodes) for member in _list_members(part)]
    return ValueType("union", is_annotated=True, members=tuple(members))


def _list_members(value_type: ValueType) -> tuple[ValueType, ...]:
    return value_type.members if value_type.kind == "union" else (value_type,)
