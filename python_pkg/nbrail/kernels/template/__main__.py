"""Started by path, in place of `-m ipykernel_launcher`."""

import importlib
import importlib.util
import os
import sys

# A name of its own, so that `import nbrail` in a notebook finds whatever the kernel's environment holds.
PACKAGE = "_nbrail_template"

if __name__ == "__main__":
    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    spec = importlib.util.spec_from_file_location(PACKAGE, os.path.join(folder, "__init__.py"))
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{PACKAGE}.boot").main()
