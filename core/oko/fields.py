"""Reading JSON that another program wrote, where no field's type can be taken on trust."""

import json
from typing import Any

from oko.text import storable

Record = dict[str, Any]


def fields_of(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def text_of(value: object) -> str:
    return value if isinstance(value, str) else ""


def name_of(value: object) -> str | None:
    """The value as a storable id, path or other short name. None unless it is non-empty text."""
    return storable(value[:1000]) if isinstance(value, str) and value else None


def decoded_object(text: str) -> Record | None:
    """The object that a string holds as JSON, if it does."""
    if not text.startswith("{"):
        return None
    try:
        decoded: Record = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return decoded
