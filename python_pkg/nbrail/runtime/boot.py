"""Run by path. It loads this folder as the package `_nbrail_runtime` and, as the main program, runs a script step."""

import importlib.machinery
import os
import sys
import types

PACKAGE = "_nbrail_runtime"

if PACKAGE not in sys.modules:
    package = sys.modules[PACKAGE] = types.ModuleType(PACKAGE)
    package.__path__ = [os.path.dirname(os.path.realpath(__file__))]
    package.__spec__ = importlib.machinery.ModuleSpec(PACKAGE, None, is_package=True)
    # With `-X lazy_imports=all`, an import that is resolved inside the file tracer would deadlock or recurse.
    if sys.version_info >= (3, 15) and sys.get_lazy_imports() == "all":
        user_filter = sys.get_lazy_imports_filter() or (lambda *_: True)
        sys.set_lazy_imports_filter(
            lambda importer, *details: not str(importer).startswith(PACKAGE) and user_filter(importer, *details)
        )

if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if entry not in sys.modules[PACKAGE].__path__]
    importlib.import_module(f"{PACKAGE}.script").run(*sys.argv[1:])
