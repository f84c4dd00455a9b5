"""Lists as CSV, with the columns of their JSON."""

import csv
import io
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass
from functools import reduce
from types import UnionType
from typing import get_args, get_type_hints

from oko.documents import document, keys_of
from oko.fields import fields_of
from oko.text import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_csv(record: type, found: Sequence[object]) -> str:
    columns, text = [*_columns(record)], io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(".".join(keys) for keys in columns)
    for row in map(document, found):
        writer.writerow(_cell(reduce(_inside, keys, row)) for keys in columns)
    return text.getvalue()


def _columns(record: type) -> Iterator[tuple[str, ...]]:
    """A record within it has columns of its own. A key in snake case only repeats another."""
    hints = get_type_hints(record)
    for name, key in keys_of(record):
        kind = get_args(hints[name])[0] if isinstance(hints[name], UnionType) else hints[name]
        if isinstance(kind, type) and is_dataclass(kind):
            yield from ((key, *keys) for keys in _columns(kind))
        elif "_" not in key:
            yield (key,)


def _inside(value: object, key: str) -> object:
    return fields_of(value).get(key)


def _cell(value: object) -> str:
    """An apostrophe goes before any text that a spreadsheet would run."""
    text = printable(_flat(value))
    start = unicodedata.normalize("NFKC", text.lstrip()[:1])
    is_formula = start in _FORMULA_STARTS or text[:1] in ("\t", "\n")
    return f"'{text}" if is_formula and not isinstance(value, int | float) else text


def _flat(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(map(_flat, value))
    if isinstance(value, dict):
        pairs = (f"{key}: {_flat(item)}" for key, item in value.items())
        return _flat(value["quote"]) if "quote" in value else "; ".join(pairs)
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
