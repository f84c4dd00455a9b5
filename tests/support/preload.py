"""What the fork server does once, so that no command forked from it has to."""

import dataclasses
import gc
import pkgutil
from contextlib import suppress
from importlib import import_module

from pydantic import PydanticUserError

import oko_api
from oko.documents import json_model
from oko.model import transport
from oko.questions.schema import Answer, strict_schema
from oko_api import serving
from oko_api.web.templating import TEMPLATES

# A child imports the main script anew, and that is usually pytest's. Oko imports the others late.
_MODULES = ("support.warm", "pytest", "httpx", "httpcore", "h11", "importlib.readers")

gc.disable()
_own = [module.name for module in pkgutil.walk_packages(oko_api.__path__, "oko_api.")]
_classes = {
    value
    for module in map(import_module, (*_MODULES, *_own))
    for value in vars(module).values()
    if isinstance(value, type) and value.__module__.startswith("oko") and value.__name__[0] != "_"
}
for _record in filter(dataclasses.is_dataclass, _classes):
    with suppress(PydanticUserError):  # it is never printed
        json_model(_record)
for _answer in Answer.__subclasses__():
    strict_schema(_answer)
transport._ssl_context()
# Neither depends on a setting, and together they are most of a server's start.
_routes = serving.api_routes()
serving.api_routes = lambda: _routes
for _name in TEMPLATES.list_templates():
    TEMPLATES.get_template(_name)
gc.freeze()
gc.enable()
