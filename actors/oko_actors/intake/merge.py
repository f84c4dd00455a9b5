"""Streams a transcript's events into its session, holding only a batch of them at a time."""

from dataclasses import dataclass, field
from functools import partial

from oko.lake.timeline import Timeline
from oko.lake.transcript import Transcript
from oko.sends import attributed
from oko_store.database import Connection
from oko_store.sessions import events
from oko_store.sessions.sessions import Claimed
from oko_store.supervision import sends

_BATCH_EVENTS = 1000
_BATCH_CHARACTERS = 4_000_000


@dataclass(frozen=True)
class Merged:
    added: int
    conflicts: bool
    """The file no longer holds every event that it once gave. They are all kept."""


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


def merge(
    connection: Connection, transcript: Transcript, origin: str, session: Claimed, source_id: int
) -> Merged:
    session_id = session.id
    added, batch, relocates = 0, _Batch(), not transcript.is_spare_copy()
    sent = sends.awaited_in(connection, transcript.session_key)
    with events.known(connection, session_id, is_new=not session.events) as stored:
        timeline = Timeline(origin, stored, partial(events.load, connection))
        for event in attributed(transcript.events(), sent, str(transcript.path)):
            placement = timeline.place(event)
            if placement is None:
                continue
            if (known := placement.known) is None:
                batch.new.append(events.row_for(event, placement))
                batch.characters += len(event.text)
                added += 1
            else:
                if placement.is_new_alias:
                    batch.aliases[known.id] = placement.key
                has_moved = (known.source_id, known.line) != (source_id, event.line)
                if has_moved and relocates and known.origin == origin:
                    batch.lines[known.id] = event.line
            if batch.is_full():
                batch.write(connection, session_id, source_id)
                batch = _Batch()
        batch.write(connection, session_id, source_id)
        if timeline.needs_renumbering:
            events.renumber(connection, session_id)
        return Merged(added, stored.has_unmet(source_id))
