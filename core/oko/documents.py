"""Records as the JSON that programs read.

Field names become camelCase, unless a field's metadata gives an `alias`. The keys of a mapping
are data, and stay as they are.
"""

import json
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, RootModel, create_model
from pydantic.alias_generators import to_camel

from oko.times import rfc3339


class _Document(RootModel[Any]):
    model_config = ConfigDict(
        alias_generator=to_camel, json_schema_serialization_defaults_required=True
    )


def as_json(value: object, indent: int | None = None) -> str:
    """Writes the value as JSON in ASCII, so that no control character is written raw."""
    return json.dumps(value, indent=indent, default=_encodable)


def document(value: object) -> Any:
    """Returns the value's JSON as plain lists and dicts."""
    return json.loads(as_json(value))


@cache
def json_model(kind: Any, name: str = "Document") -> type[RootModel[Any]]:
    """Returns the model that serialises the type and gives its JSON Schema."""
    return create_model(name, __base__=_Document, root=(kind, ...))


def _encodable(value: Any) -> object:
    if isinstance(value, datetime):
        return rfc3339(value)
    if isinstance(value, Path):
        return str(value)
    # Pydantic's own JSON would give times in microseconds, and refuse a lone surrogate.
    return json_model(value.__class__).model_construct(value).model_dump(by_alias=True)
