"""Lists as CSV, with the columns of their JSON."""

import csv
import io
import unicodedata
from collections.abc import Iterator, Sequence
from functools import reduce

from oko.fields import Record, fields_of
from oko.text import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_csv(record: type, found: Sequence[object]) -> str:
    from oko.documents import document, json_model

    schema = json_model(record).model_json_schema(mode="serialization")
    columns, text = [*_columns(schema, schema["$defs"])], io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(".".join(keys) for keys in columns)
    for row in document(found):
        writer.writerow(_cell(reduce(_inside, keys, row)) for keys in columns)
    return text.getvalue()


def _columns(record: Record, definitions: Record) -> Iterator[tuple[str, ...]]:
    """Yields the keys that lead to each column, from the record's JSON Schema."""
    for key, field in definitions[record["$ref"].rpartition("/")[2]]["properties"].items():
        kind = field.get("anyOf", [field])[0]
        if "$ref" in kind:
            yield from ((key, *keys) for keys in _columns(kind, definitions))
        elif "_" not in key:  # a key in snake case only repeats another
            yield (key,)


def _inside(value: object, key: str) -> object:
    return fields_of(value).get(key)


def _cell(value: object) -> str:
    """Returns a cell's text, with an apostrophe before any that a spreadsheet would run."""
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
