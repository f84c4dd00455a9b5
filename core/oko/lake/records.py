"""JSON Lines in bounded memory, with every line that yields no record accounted for."""

import json
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from oko.fields import Record
from oko.text import one_line, storable

MAX_LINE_BYTES = 64 * 2**20
MAX_DEPTH = 200
_NAMED_AT_MOST = 100

_decode = json.JSONDecoder(strict=False).decode


class MalformedRecord(Exception):
    """One line cannot be used. The message says why, and holds none of its contents."""


@dataclass
class Tally:
    """What a read set aside."""

    rejected: int = 0
    rejections: list[tuple[int, str]] = field(default_factory=list)
    """Line and cause of the first ones."""
    pending: int = 0
    unknown_types: Counter[str] = field(default_factory=Counter)

    def reject(self, line: int, cause: str) -> None:
        self.rejected += 1
        if len(self.rejections) < _NAMED_AT_MOST:
            self.rejections.append((line, cause))

    def unknown(self, record_type: object) -> None:
        name = one_line(storable(record_type), 80) if isinstance(record_type, str) else "(none)"
        full = len(self.unknown_types) >= _NAMED_AT_MOST and name not in self.unknown_types
        self.unknown_types["(others)" if full else name] += 1


def read_records(path: Path, tally: Tally) -> Generator[tuple[int, Record], None, None]:
    """Yields each record with its line number, counted from 1."""
    with path.open("rb", buffering=2**18) as file:
        for number, line in enumerate(_lines(file), 1):
            if line is None:
                tally.reject(number, f"the line is longer than {MAX_LINE_BYTES >> 20} MiB")
                continue
            finished = line.endswith("\n")
            try:
                record = _parse(line) if line and not line.isspace() else None
            except MalformedRecord as error:
                if finished:
                    tally.reject(number, str(error))
                else:
                    tally.pending += 1
                continue
            del line  # it can be large, and the consumer may hold this record for a while
            if record is not None:
                yield number, record


def _lines(file: BinaryIO) -> Iterator[str | None]:
    """Splits on the newline byte alone. None stands for a line past the limit."""
    while line := file.readline(MAX_LINE_BYTES + 1):
        if len(line) > MAX_LINE_BYTES and not line.endswith(b"\n"):
            while line and not line.endswith(b"\n"):
                line = file.readline(2**20)
            yield None
        else:
            text, line = line.decode("utf-8-sig", "replace"), b""
            yield text


def _parse(line: str) -> Record:
    try:
        record = _decode(line)
        too_deep = line.count("{") + line.count("[") > MAX_DEPTH and _too_deep(record)
    except RecursionError:
        too_deep = True
    except ValueError:
        raise MalformedRecord("the line is not valid JSON") from None
    if too_deep:
        raise MalformedRecord(f"the record is nested deeper than {MAX_DEPTH} levels")
    if not isinstance(record, dict):
        raise MalformedRecord("the line is not a JSON object")
    return record


def _too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


def required_object(record: Record, key: str) -> Record:
    value = record.get(key)
    if not isinstance(value, dict):
        raise MalformedRecord(f"the record's `{key}` is not an object")
    return value
