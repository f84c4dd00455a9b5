"""Merging one read of a file into its session's events."""

from dataclasses import dataclass, field
from functools import partial

from oko.events import Event
from oko.lake.checkpoints import Checkpoints
from oko.lake.discovery import SourceFile
from oko.lake.timeline import LAKE, Known, Placement, Timeline
from oko.lake.transcript import Transcript
from oko.sends import attributed
from oko_store.database import Connection, Lock, lock
from oko_store.sessions import corrections, events
from oko_store.sessions.corrections import Outdated
from oko_store.sessions.sessions import Claimed
from oko_store.supervision import sends

_BATCH_EVENTS = 2000
_BATCH_CHARACTERS = 4_000_000


@dataclass(frozen=True)
class Read:
    file: SourceFile
    transcript: Transcript
    source_id: int
    checkpoint: bytes | None = None
    """Where it begins, if not at the file's start."""
    is_appended: bool = False
    """The bytes that were read before are unchanged."""
    is_correcting: bool = False
    """They were read by other rules."""


@dataclass
class Merged:
    checkpoint: bytes | None = None
    first_position: int = 0
    """No event before it has changed."""
    added: int = 0
    edited: int = 0
    """How many stored events were superseded because their records were edited."""
    lost: int = 0
    """How many stored events have no record in the file any more. They are all kept."""
    unsaid: list[str] = field(default_factory=list)
    """The messages that turned out not to be the operator's."""


@dataclass
class _Batch:
    new: list[tuple[object, ...]] = field(default_factory=list)
    aliases: dict[int, int] = field(default_factory=dict)
    lines: dict[int, int] = field(default_factory=dict)
    characters: int = 0

    def is_full(self) -> bool:
        changes = len(self.new) + len(self.aliases) + len(self.lines)
        return changes >= _BATCH_EVENTS or self.characters >= _BATCH_CHARACTERS

    def write(self, connection: Connection, session_id: int, source_id: int) -> None:
        if self.new:
            events.add(connection, session_id, source_id, self.new)
        if self.aliases:
            events.add_aliases(connection, self.aliases)
        if self.lines:
            events.relocate(connection, source_id, self.lines)


def merge(connection: Connection, session: Claimed, read: Read) -> Merged:
    """Streams a transcript's events into its session, holding only a batch of them at a time."""
    transcript, origin, source_id = read.transcript, read.file.origin, read.source_id
    checkpoints, merged, batch = Checkpoints(transcript, read.checkpoint), Merged(), _Batch()
    start, since = events.last_through(connection, session.id, source_id, transcript.reached.line)
    newest_id = events.newest_id(connection) if session.events else 0
    sent = sends.awaited_in(connection, transcript.session_key, since)
    relocates, changed, has_moved = not transcript.is_spare_copy(), [], False
    with events.known(connection, session, start, by_text=read.is_correcting) as stored:
        timeline = Timeline(origin, stored, partial(events.load, connection), checkpoints.repeats)
        if read.is_appended:
            timeline.append_to(source_id, is_resumed=start > 0)
        given = transcript.events(checkpoints.records())
        for event in attributed(given, sent, str(transcript.path)):
            if (placement := timeline.place(event)) is None:
                continue
            known = placement.known
            if known and _reads_differently(read, placement, known, event):
                changed.append(known.id)
                known = None
            if known is None:
                batch.new.append(events.row_for(event, placement))
                batch.characters += len(event.text)
                merged.added += 1
            else:
                if placement.is_new_alias:
                    batch.aliases[known.id] = placement.key
                is_elsewhere = (known.source_id, known.line) != (source_id, event.line)
                if is_elsewhere and relocates and known.origin == origin:
                    batch.lines[known.id] = event.line
                    has_moved |= known.line != event.line
            if batch.is_full():
                batch.write(connection, session.id, source_id)
                batch = _Batch()
        batch.write(connection, session.id, source_id)
        unmatched = stored.unmatched_of(source_id, origin)
    if read.is_appended:  # which says nothing of the lines of another file
        unmatched = {event_id: file for event_id, file in unmatched.items() if file == source_id}
    repeated = events.drop_repeats(connection, session.id, start, newest_id) if start else 0
    merged.added -= repeated
    if outdated := [*changed, *unmatched]:
        found = corrections.with_successors(connection, list(outdated), session.id, newest_id)
        superseded = _still_in_file(read, found, has_moved=has_moved)
        lock(connection, Lock.MESSAGES)
        merged.unsaid = corrections.supersede(connection, superseded)
        merged.added -= sum(each.successor is not None for each in superseded)
        lost = unmatched.keys() - {each.id for each in superseded}
        merged.lost = sum(unmatched[event_id] == source_id for event_id in lost)
        if not (read.is_appended or read.is_correcting):
            merged.edited = sum(not each.only_grew for each in superseded)
    if timeline.needs_renumbering or outdated or repeated:
        events.renumber(connection, session.id, start)
    merged.checkpoint, merged.first_position = checkpoints.last, start
    return merged


def _reads_differently(read: Read, placement: Placement, known: Known, event: Event) -> bool:
    """Two files of one session can disagree for good, so only its own corrects an event."""
    if known.key != placement.key or not (read.is_correcting or known.source_id == read.source_id):
        return False
    content = events.content_of(event, by_text=read.is_correcting)
    return placement.has_moved or known.content != content


def _still_in_file(read: Read, outdated: list[Outdated], *, has_moved: bool) -> list[Outdated]:
    """Returns the events whose records the file still holds. It has lost the others'."""
    times = {each.at for each in outdated if each.successor is None and each.at is not None}
    # The Lake leaves out rows as it sees fit, and gives many of them one time.
    if times and (read.is_correcting or read.file.origin != LAKE):
        again = read.file.open()
        again.end = read.transcript.end
        Checkpoints(again, read.checkpoint)
        times = {at for at in again.record_times() if at in times}
    else:
        times = set()
    has_lines = (read.is_appended or read.is_correcting) and not has_moved
    last_line = read.transcript.reached.line + 1 if has_lines else 0
    return [
        each
        for each in outdated
        if each.successor or each.at in times or (each.at is None and each.line <= last_line)
    ]
