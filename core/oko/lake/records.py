"""JSON Lines in bounded memory, with every line that yields no record accounted for."""

import json
import re
import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import msgspec

from oko.fields import Record
from oko.refusals import Refusal
from oko.text import one_line, storable

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_LINE_BYTES = 64 * 2**20
MAX_DEPTH = 200
# A longer line is mostly text, so walking its record costs less than counting its brackets.
_LONG_LINE = 2**16
_NAMED_AT_MOST = 100
_SALVAGE_TRIES = 4
# An object that opens where JSON would put no value.
_RECORD_START = re.compile(r'\{"(?<![:,\[]\{")(?<![:,] \{")')

_decode = msgspec.json.Decoder().decode
_decode_loosely = json.JSONDecoder(strict=False).decode


class MalformedRecord(Exception):
    """One line cannot be used. The message says why, and holds none of its contents."""


@dataclass
class Tally:
    """Counts of the lines that a read skipped: malformed, unfinished or of an unknown type."""

    rejected: int = 0
    rejections: list[tuple[int, str]] = field(default_factory=list)
    """Line and cause of the first ones."""
    pending: int = 0
    unknown_types: dict[str, int] = field(default_factory=dict)

    def reject(self, line: int, cause: str) -> None:
        self.rejected += 1
        if len(self.rejections) < _NAMED_AT_MOST:
            self.rejections.append((line, cause))

    def unknown(self, record_type: object) -> None:
        name = one_line(storable(record_type), 80) if isinstance(record_type, str) else "(none)"
        full = len(self.unknown_types) >= _NAMED_AT_MOST and name not in self.unknown_types
        name = "(others)" if full else name
        self.unknown_types[name] = self.unknown_types.get(name, 0) + 1


@dataclass
class Position:
    """How far a read has come: to the end of a whole line."""

    offset: int = 0
    line: int = 0


def read_records(
    path: Path, tally: Tally, reached: Position | None = None, end: int | None = None
) -> Generator[tuple[int, Record], None, None]:
    """Yields each record with its line number, from `reached` to the offset `end`.

    `reached` moves past a line once all of its records have been taken.
    """
    reached = reached or Position()
    with _opened(path) as file:
        file.seek(reached.offset)
        for line, size in _lines(file, sys.maxsize if end is None else end - reached.offset):
            number, is_whole = reached.line + 1, line is None or line.endswith(b"\n")
            records = _records_on(line, number, tally)
            del line  # it can be large, and the consumer may hold a record for a while
            for record in records:
                yield number, record
            if is_whole:
                reached.offset, reached.line = reached.offset + size, number


def _records_on(line: bytes | None, number: int, tally: Tally) -> list[Record]:
    if line is None:
        tally.reject(number, f"the line is longer than {MAX_LINE_BYTES >> 20} MiB")
        return []
    try:
        return [parse_record(line)]
    except MalformedRecord as error:
        if not (text := line.decode("utf-8-sig", "replace")).strip():
            return []
        if text.endswith("\n"):
            tally.reject(number, str(error))
        else:
            tally.pending += 1
        return _salvaged(text)


def count_lines(path: Path) -> int:
    with _opened(path) as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(2**20), b""))


def read_sidecar(path: Path) -> Record:
    """Reads a small JSON file beside a transcript. Empty if it is missing or unreadable."""
    try:
        if path.is_file() and path.stat().st_size <= MAX_LINE_BYTES:
            return parse_record(path.read_bytes())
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


def _lines(file: BinaryIO | zstd.ZstdFile, most: int) -> Iterator[tuple[bytes | None, int]]:
    """Splits `most` bytes on the newline byte alone, and gives each line with its size.

    None stands for a line past the limit.
    """
    while line := file.readline(min(most, MAX_LINE_BYTES + 1)):
        size = len(line)
        if size > MAX_LINE_BYTES and not line.endswith(b"\n"):
            while line and not line.endswith(b"\n"):
                size += len(line := file.readline(min(most - size, 2**20)))
            yield None, size
        else:
            yield line, size
        most -= size


def _salvaged(line: str) -> list[Record]:
    """Recovers the whole records on a line that a crashed writer left half written."""
    for start in islice(_RECORD_START.finditer(line, 1), _SALVAGE_TRIES):
        try:
            last = parse_record(line[start.start() :].encode())
        except MalformedRecord:
            continue
        with suppress(MalformedRecord):
            return [parse_record(line[: start.start()].encode()), last]
        return [last]
    return []


def parse_record(line: bytes) -> Record:
    try:
        try:
            record = _decode(line)
        except ValueError:
            # Agents write what is not quite JSON: half a surrogate pair, a raw control character.
            record = _decode_loosely(line.decode("utf-8-sig", "replace"))
        may_be_deep = len(line) > _LONG_LINE or line.count(b"{") + line.count(b"[") > MAX_DEPTH
        too_deep = may_be_deep and _too_deep(record)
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
