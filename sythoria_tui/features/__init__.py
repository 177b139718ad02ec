"""A folder for each feature. Its `plugin.py` may list PLUGINS, and its `commands.py` COMMANDS."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from typing import Any


@cache
def gathered(module: str, name: str) -> tuple[Any, ...]:
    """What the features list under this name, in their modules of that name."""
    modules = (f"{__name__}.{folder.name}.{module}" for folder in iter_modules(__path__) if folder.ispkg)
    return tuple(item for each in modules if find_spec(each) for item in getattr(import_module(each), name, ()))
