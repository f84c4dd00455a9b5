"""JSON Lines in bounded memory, with every line that yields no record accounted for."""

import json
import re
import sys
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from oko.fields import Record
from oko.refusals import Refusal
from oko.text import one_line, storable

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_LINE_BYTES = 64 * 2**20
MAX_DEPTH = 200
_NAMED_AT_MOST = 100
_SALVAGE_TRIES = 4
# An object that opens where JSON would put no value.
_RECORD_START = re.compile(r'\{"(?<![:,\[]\{")(?<![:,] \{")')

_decode = json.JSONDecoder(strict=False).decode


class MalformedRecord(Exception):
    """One line cannot be used. The message says why, and holds none of its contents."""


@dataclass
class Tally:
    """Counts of the lines that a read skipped: malformed, unfinished or of an unknown type."""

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


def read_records(
    path: Path, tally: Tally, offset: int = 0
) -> Generator[tuple[int, Record], None, None]:
    """Yields each record with its line number, counted from 1 at the offset."""
    with _opened(path) as file:
        file.seek(offset)
        for number, line in enumerate(_lines(file), 1):
            if line is None:
                tally.reject(number, f"the line is longer than {MAX_LINE_BYTES >> 20} MiB")
                continue
            try:
                records = [parse_record(line)] if line and not line.isspace() else []
            except MalformedRecord as error:
                records = _salvaged(line)
                if not line.endswith("\n"):
                    tally.pending += 1
                else:
                    tally.reject(number, str(error))
            del line  # it can be large, and the consumer may hold a record for a while
            for record in records:
                yield number, record


def count_lines(path: Path) -> int:
    with _opened(path) as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(2**20), b""))


def read_sidecar(path: Path) -> Record:
    """Reads a small JSON file beside a transcript. Empty if it is missing or unreadable."""
    try:
        if path.is_file() and path.stat().st_size <= MAX_LINE_BYTES:
            return parse_record(path.read_bytes().decode("utf-8-sig", "replace"))
    except (OSError, MalformedRecord):
        pass
    return {}


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO | zstd.ZstdFile]:
    try:
        with zstd.open(path) if path.suffix == ".zst" else path.open("rb", 2**18) as file:
            yield file
    except (zstd.ZstdError, EOFError) as error:
        raise Refusal(f"it does not decompress ({error}); restore or remove it") from None


def _lines(file: BinaryIO | zstd.ZstdFile) -> Iterator[str | None]:
    """Splits on the newline byte alone. None stands for a line past the limit."""
    while line := file.readline(MAX_LINE_BYTES + 1):
        if len(line) > MAX_LINE_BYTES and not line.endswith(b"\n"):
            while line and not line.endswith(b"\n"):
                line = file.readline(2**20)
            yield None
        else:
            text, line = line.decode("utf-8", "replace").removeprefix("\ufeff"), b""
            yield text


def _salvaged(line: str) -> list[Record]:
    """Recovers the whole records on a line that a crashed writer left half written."""
    for start in islice(_RECORD_START.finditer(line, 1), _SALVAGE_TRIES):
        try:
            last = parse_record(line[start.start() :])
        except MalformedRecord:
            continue
        with suppress(MalformedRecord):
            return [parse_record(line[: start.start()]), last]
        return [last]
    return []


def parse_record(line: str) -> Record:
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
