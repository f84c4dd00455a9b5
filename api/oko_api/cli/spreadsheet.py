"""Lists as CSV, with the columns of their JSON."""

import csv
import io
import unicodedata
from collections.abc import Sequence

from oko.documents import document, keys_of
from oko.text import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_csv(record: type, found: Sequence[object]) -> str:
    # A key in snake case repeats another, for older callers.
    columns = [(name, key) for name, key in keys_of(record) if "_" not in key]
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(key for _, key in columns)
    writer.writerows([_cell(document(getattr(row, name))) for name, _ in columns] for row in found)
    return text.getvalue()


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
