"""Each operation's request, and its way into `oko_api.operations`."""

from importlib import import_module
from pkgutil import iter_modules


def register_all() -> None:
    for module in iter_modules(__path__, f"{__name__}."):
        import_module(module.name)
