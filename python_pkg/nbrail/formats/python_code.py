"""What a Python cell reads and defines, told from its text alone."""

import ast
import functools
import symtable
import warnings


@functools.lru_cache(maxsize=256)
def plain_python(source: str) -> tuple[str, ast.Module]:
    """The cell with magics turned into calls, and its syntax tree. Raises SyntaxError."""
    try:
        return source, _parse(source)
    except SyntaxError:
        from IPython.core.inputtransformer2 import TransformerManager

        transformed = TransformerManager().transform_cell(source)
        return transformed, _parse(transformed)


def _parse(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from None


def global_names(code: str) -> tuple[set[str], set[str]]:
    """The global names that the code reads, inside its functions too, and those that it defines."""
    reads: set[str] = set()
    defines: set[str] = set()
    with warnings.catch_warnings(action="ignore"):
        top = symtable.symtable(code, "<cell>", "exec")
    scopes = [top]
    for scope in scopes:
        scopes.extend(scope.get_children())
        for symbol in scope.get_symbols():
            if scope is top or symbol.is_global():
                if symbol.is_referenced():
                    reads.add(symbol.get_name())
                if symbol.is_assigned() or symbol.is_imported():
                    defines.add(symbol.get_name())
    for node in ast.walk(_parse(code)):
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name) and node.target.id in defines:
            reads.add(node.target.id)
    return reads, defines
