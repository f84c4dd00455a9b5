"""The end of a runtime's own transcript, at a cost that follows the window and not the file."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from oko.events import Event, Sender
from oko.fields import Record, fields_of, name_of
from oko.lake.native.cursor import CursorTranscript
from oko.lake.records import MAX_LINE_BYTES, MalformedRecord, Position, parse_record, read_records
from oko.lake.transcript import Transcript, time_of
from oko.lake.whole import WholeTranscript
from oko.refusals import Refusal

# Times are not quite in order, and a result or a prompt's twin needs the records before it.
LEAD_IN_RECORDS = 100
# Inside the window only one record in so many is parsed, which can only lengthen the lead-in.
_STRIDE = 25
_BLOCK_BYTES = 2**18


@dataclass(frozen=True)
class Mark:
    """A record's own id, time and directory."""

    id: str | None
    at: datetime | None
    directory: str | None


@dataclass
class Tail:
    """Reads the end of a transcript. `events` fills `marks`, by line from the read's start."""

    transcript: Transcript
    since: datetime
    lead_in: int = LEAD_IN_RECORDS
    with_copies: bool = False
    """Whether to yield the history that a branch or a fork took over, too."""
    marks: dict[int, Mark] = field(default_factory=dict)

    def events(self) -> Iterator[Event]:
        """Yields the session's own events, once each, from somewhat before `since`."""
        seen = set()
        try:
            for event in self.transcript.events(self._records()):
                identity = (event.type, event.at, event.record_id, event.call_id, hash(event.text))
                is_left_out = event.copied and not self.with_copies
                is_replay = is_left_out or (event.record_id and identity in seen)
                seen.add(identity)
                if not is_replay and (event.sender is Sender.OPERATOR or not event.sidechain):
                    yield event
        except (OSError, Refusal) as error:
            raise unreadable(self.transcript.path, error) from None

    def _records(self) -> Iterator[tuple[int, Record]]:
        transcript = self.transcript
        if isinstance(transcript, CursorTranscript):
            raise Refusal("Cursor records no time for an agent's steps; use `oko sessions show`")
        if isinstance(transcript, WholeTranscript):
            records = transcript.records()
        else:
            # A fork is told from its copied history by its first line.
            if offset := self._offset(transcript.path):
                yield 0, transcript.header(bool)
            records = read_records(transcript.path, transcript.tally, Position(offset))
        for line, record in records:
            own_id = name_of(record.get("uuid") or record.get("id"))
            directory = name_of(record.get("cwd") or fields_of(record.get("payload")).get("cwd"))
            self.marks[line] = Mark(own_id, time_of(record), directory)
            yield line, record

    def _offset(self, path: Path) -> int:
        if path.suffix == ".zst" or not path.stat().st_size:  # it cannot be read backwards
            return 0
        older = unchecked = 0
        with path.open("rb") as file:
            for start, line in _lines_backwards(file):
                if unchecked:
                    unchecked -= 1
                    continue
                with suppress(MalformedRecord):
                    if at := time_of(parse_record(line)):
                        older = older + 1 if at < self.since else 0
                        unchecked = 0 if older else _STRIDE
                if older >= self.lead_in:
                    return start
        return 0


def last_time(path: Path) -> datetime | None:
    """Returns the time of the last record that has one, if that is near the end."""
    with path.open("rb") as file:
        for _, line in islice(_lines_backwards(file), _STRIDE):
            with suppress(MalformedRecord):
                if at := time_of(parse_record(line)):
                    return at
    return None


def unreadable(path: Path, error: Exception) -> Refusal:
    cause = error.strerror if isinstance(error, OSError) else error
    return Refusal(f"the end of the transcript {path} cannot be read: {cause}")


def _lines_backwards(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Yields each line with its offset, last first. One past the limit is given as empty."""
    end = position = file.seek(0, os.SEEK_END)
    while position:
        size = min(position, _BLOCK_BYTES)
        position -= size
        block, cut = os.pread(file.fileno(), size, position), size
        while (cut := block.rfind(b"\n", 0, cut)) >= 0:
            start = position + cut + 1
            yield (
                start,
                os.pread(file.fileno(), end - start, start)
                if end - start <= MAX_LINE_BYTES
                else b"",
            )
            end = start - 1
