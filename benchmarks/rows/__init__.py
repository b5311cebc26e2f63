"""Each public function of each file here is one name of `--only`: it takes the `Session` and yields rows."""

from importlib import import_module
from inspect import isfunction
from pkgutil import iter_modules


def find_rows():
    """Each name and its function, file by file, in the order in which they are written."""
    modules = [import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)]
    return {
        name.replace("_", "-"): row
        for module in modules
        for name, row in vars(module).items()
        if isfunction(row) and row.__module__ == module.__name__ and not name.startswith("_")
    }
