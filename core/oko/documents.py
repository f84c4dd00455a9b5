"""Records as the JSON that programs read."""

import dataclasses
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from pathlib import Path

from oko.times import rfc3339


def document(value: object) -> object:
    """Field names become camelCase; the keys of a mapping are data, and stay as they are."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {key: document(getattr(value, name)) for name, key in keys_of(value.__class__)}
    if isinstance(value, Mapping):
        return {key: document(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [document(item) for item in value]
    if isinstance(value, datetime):
        return rfc3339(value)
    return str(value) if isinstance(value, Path) else value


@cache
def keys_of(record: type) -> list[tuple[str, str]]:
    """Each field's name, with its key."""
    return [
        (field.name, field.metadata.get("key") or _camel(field.name))
        for field in dataclasses.fields(record)
    ]


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)
