"""The base of every reader: one file, the session it belongs to, and its events in order."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import closing
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from msgspec.structs import replace

from oko.events import SCRIPTED_KEY, Event, EventType, Sender
from oko.fields import Record, fields_of, name_of, text_of
from oko.lake.content import input_text
from oko.lake.envelopes import Part
from oko.lake.records import MalformedRecord, Position, Tally, read_records
from oko.settings import Settings
from oko.times import recorded_time

_HEADER_WITHIN_RECORDS = 50


class Progress(msgspec.Struct):
    """All that a read needs of the lines before a position. It holds none of their text."""

    reached: Position
    tally: Tally
    directories: dict[str, int]
    state: msgspec.Raw


class Transcript(ABC):
    """A single read of a file. Its facts and tally are complete once `events` has ended."""

    runtime: str
    is_subagent = False
    state: Any = None
    """A struct of what the reader carries from one record to the next. It is stored unmasked, so
    it may hold ids, counts and digests, and never a transcript's text."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tally = Tally()
        self.directories: Counter[str] = Counter()
        self._subagent_directories: set[str] = set()
        self.remote: str | None = None
        self.forgotten: Container[str] = ()
        """Sessions whose events are to be left out, where this file also holds theirs."""
        self.scripts_count = False
        """Whether the prompts of a run that a program started are the operator's."""
        self.reached = Position()
        self.end: int | None = None
        """The offset to stop at, if not the file's end."""
        self.session_id = self.identify()

    @property
    def session_key(self) -> str:
        return f"{self.runtime}:{self.session_id}"

    @abstractmethod
    def identify(self) -> str:
        """The runtime's id for the session."""

    @abstractmethod
    def read(self, line: int, record: Record) -> Iterable[Event]:
        """The events that this record completes."""

    def finish(self) -> Iterable[Event]:
        """The events still held back when the file ends."""
        return ()

    def can_resume(self) -> bool:
        """Whether a new reader, given `state`, would read the rest as this one will.

        It cannot while events are held back.
        """
        return False

    def progress(self) -> Progress:
        state = msgspec.Raw(msgspec.json.encode(self.state))
        return Progress(self.reached, self.tally, self.directories, state)

    def resume(self, progress: Progress) -> None:
        self.reached, self.tally = progress.reached, progress.tally
        self.directories = Counter(progress.directories)
        self.state = msgspec.json.decode(progress.state, type=type(self.state))

    def records(self) -> Iterable[tuple[int, Record]]:
        return read_records(self.path, self.tally, self.reached, self.end)

    def events(self, records: Iterable[tuple[int, Record]] | None = None) -> Iterator[Event]:
        """Yields the events of the rest of the file, or of the given records of it."""
        for event in self._events(self.records() if records is None else records):
            if event.scripted and event.sender is Sender.OPERATOR:
                event.sender = Sender.OPERATOR if self.scripts_count else Sender.HARNESS
                event.extra = event.extra | {SCRIPTED_KEY: True}
            yield event

    def _events(self, records: Iterable[tuple[int, Record]]) -> Iterator[Event]:
        for line, record in records:
            try:
                yield from self.read(line, record)
            except MalformedRecord as error:
                self.tally.reject(line, str(error))
        yield from self.finish()

    def record_times(self) -> Iterator[float]:
        """Yields the time of each of the file's records that has one, in epoch seconds."""
        return (at.timestamp() for _, record in self.records() if (at := time_of(record)))

    def header(self, is_header: Callable[[Record], object]) -> Record:
        """Finds the first record near the file's start that passes the test. Empty if none."""
        with closing(read_records(self.path, Tally())) as records:
            first = (record for _, record in islice(records, _HEADER_WITHIN_RECORDS))
            return next(filter(is_header, first), {})

    def replay_key(self, at: datetime | None) -> str | None:
        """The key that an event shares with its copies, where those keep the original's time."""
        return f"{self.runtime} {at.isoformat()}" if at else None

    def is_spare_copy(self) -> bool:
        """Whether a better file to point a reader at holds the same events."""
        return self.path.suffix == ".zst" and self.path.with_suffix("").is_file()

    def worked_in(self, directory: object) -> None:
        if name := name_of(directory):
            self.directories[name] += 1

    def subagent_worked_in(self, directory: object) -> None:
        """Notes a directory that has no say in the session's product."""
        if name := name_of(directory):
            self._subagent_directories.add(name)

    def every_directory(self) -> list[str]:
        return [*self.directories, *sorted(self._subagent_directories)]

    def parent_file(self) -> Path | None:
        """Where the session's own file would be, if this is a subagent's."""
        return None


class NativeTranscript(Transcript):
    """A file that a runtime wrote itself."""

    patterns: ClassVar[tuple[str, ...]]
    """The runtime's files, as globs from a root, where `*` also crosses folders."""

    @classmethod
    @abstractmethod
    def roots(cls, settings: Settings) -> list[Path]:
        """The folders where the runtime may keep transcripts."""


def time_of(record: Record) -> datetime | None:
    message = fields_of(record.get("message"))
    times = (*map(record.get, ("timestamp", "time", "ts")), message.get("timestamp"))
    return next(filter(None, map(recorded_time, times)), None)


def user_events(base: Event, parts: Iterable[Part]) -> Iterator[Event]:
    for sender, text in parts:
        yield replace(base, type=EventType.USER, sender=sender, text=text)


def answer_event(base: Event, text: object, model: str | None) -> Iterator[Event]:
    if words := text_of(text).strip():
        yield replace(base, type=EventType.ASSISTANT, sender=Sender.AGENT, text=words, model=model)


def reply_events(base: Event, blocks: Iterable[Record], model: str | None) -> Iterator[Event]:
    for block in blocks:
        if block.get("type") in ("tool_use", "toolCall"):
            arguments = block.get("input", block.get("arguments"))
            yield call_event(base, block.get("name"), block.get("id"), arguments, model)
        else:
            yield from answer_event(base, block.get("text"), model)


def call_event(
    base: Event, name: object, call_id: object, arguments: object, model: str | None
) -> Event:
    return replace(
        base,
        type=EventType.TOOL_CALL,
        sender=Sender.AGENT,
        text=input_text(arguments),
        tool_name=name_of(name),
        call_id=name_of(call_id),
        model=model,
    )


def result_event(base: Event, call_id: object, text: str, is_error: bool | None) -> Event:
    return replace(
        base,
        type=EventType.TOOL_RESULT,
        sender=Sender.TOOL,
        text=text,
        call_id=name_of(call_id),
        is_error=is_error,
    )
