"""Finds the libraries that a notebook imports before it does anything that could affect an import."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator

# Each is tested against a fresh kernel. None starts a Python thread or opens a connection at import.
FORK_SAFE = frozenset(
    {
        *("IPython", "PIL", "dateutil", "ipywidgets", "joblib", "matplotlib", "mpl_toolkits", "numpy", "pandas"),
        *("plotly", "pyarrow", "requests", "scipy", "seaborn", "sklearn", "sqlalchemy", "statsmodels", "tqdm"),
    }
)
# Importing these changes what later imports give, or picks a GUI.
_ORDER_MATTERS = re.compile(r"sklearn\.experimental|matplotlib\.backends|.*\.(tests?|conftest|__main__)\b")
_PURE_BUILTINS = {"abs", "bool", "dict", "float", "int", "len", "list", "max", "min", "print", "range", "set", "str"}
_PLAIN_EXPRESSIONS = (
    *(ast.Constant, ast.Name, ast.List, ast.Tuple, ast.Dict, ast.Set, ast.JoinedStr, ast.FormattedValue),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp),
)
_INLINE_PLOTS = re.compile(r"^%matplotlib +inline *(#.*)?$", re.MULTILINE)
_HARMLESS_MAGIC = re.compile(r"^%((re)?load_ext +autoreload|autoreload( +\w+)?) *(#.*)?$", re.MULTILINE)


def leading_imports(cells: Iterable[str]) -> list[str]:
    modules: dict[str, None] = {}
    for statement in _statements(cells):
        if _defers_imports(statement):
            break
        imported = _imported(statement)
        if imported is None and not _is_inert(statement):
            break
        for module in imported or ():
            library = module.partition(".")[0]
            if library in FORK_SAFE and not _ORDER_MATTERS.match(module):
                modules[module] = None
            elif (
                library not in sys.stdlib_module_names
                and module != "vdk.api.job_input"
                and not module.startswith("vdk.api.job_input.")
            ):
                return list(modules)
    return list(modules)


def _statements(cells: Iterable[str]) -> Iterator[ast.stmt]:
    """Up to the first line that is not plain Python."""
    remaining = list(cells)
    # Most notebooks with many cells import nothing heavy, and need not be parsed.
    while remaining and "import" not in remaining[-1] and "%matplotlib" not in remaining[-1]:
        remaining.pop()
    for source in remaining:
        source = _HARMLESS_MAGIC.sub("", _INLINE_PLOTS.sub("import matplotlib.pyplot", source))
        try:
            yield from ast.parse(source).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            before_magic = re.split(r"^[%!]", source, maxsplit=1, flags=re.MULTILINE)[0]
            if before_magic != source:
                yield from _statements([before_magic])
            return


def has_global_lazy_imports(argv: list[str], env: dict[str, str]) -> bool:
    """Whether `-X lazy_imports` in `argv` or PYTHON_LAZY_IMPORTS in `env` makes every import lazy."""
    return env.get("PYTHON_LAZY_IMPORTS") == "all" or any(argument.endswith("lazy_imports=all") for argument in argv)


def _defers_imports(statement: ast.stmt) -> bool:
    """Whether `statement` makes an import lazy. Any later use of a name may then execute that import."""
    if getattr(statement, "is_lazy", False):
        modules = _imported(statement) or [""]
        return any(module.partition(".")[0] not in sys.stdlib_module_names for module in modules)
    return any(isinstance(node, ast.Name) and node.id == "__lazy_modules__" for node in ast.walk(statement))


def _imported(statement: ast.stmt) -> list[str] | None:
    match statement:
        case ast.Import():
            return [alias.name for alias in statement.names]
        case ast.ImportFrom(module=str(module), level=0):
            # Only directly under a library is a lower-case name likely to be a submodule: `from scipy import stats`.
            submodules = [] if "." in module else [alias.name for alias in statement.names if alias.name.islower()]
            return [module, *(f"{module}.{name}" for name in submodules)]
    return None


def _is_inert(statement: ast.stmt) -> bool:
    """Whether it only names or prints plain values."""
    match statement:
        case ast.Assign(targets=targets, value=value):
            return all(map(_is_plain, [*targets, value]))
        case ast.AnnAssign(target=ast.Name(), value=value):
            return value is None or _is_plain(value)
        case ast.Expr(value=value):
            return _is_plain(value)
        case ast.FunctionDef(decorator_list=[], args=arguments):
            return all(_is_plain(default) for default in (*arguments.defaults, *arguments.kw_defaults) if default)
    return isinstance(statement, ast.Pass)


def _is_plain(node: ast.expr) -> bool:
    match node:
        case ast.Call(func=ast.Name(id=name)):
            arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
            return name in _PURE_BUILTINS and all(map(_is_plain, arguments))
        case ast.Attribute(value=ast.Name(), attr="__version__", ctx=ast.Load()):
            return True
    parts = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    return isinstance(node, _PLAIN_EXPRESSIONS) and all(map(_is_plain, parts))
