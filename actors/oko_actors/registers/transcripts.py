"""Storing one transcript: its events and messages, what to ask about them, and its product."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from oko.fields import Record
from oko.lake.discovery import SourceFile
from oko.lake.timeline import Timeline
from oko.lake.transcript import Transcript
from oko.products import session_directory
from oko.sends import attributed
from oko.settings import Settings
from oko_actors.engine.stage import ChangedSession, Stage
from oko_store.database import Connection
from oko_store.sessions import (
    events,
    forgetting,
    message_owners,
    products,
    sessions,
    sources,
    turns,
)
from oko_store.sessions.sessions import Claimed
from oko_store.supervision import sends

_BATCH_EVENTS = 1000
_BATCH_CHARACTERS = 4_000_000


@dataclass(frozen=True)
class _Merged:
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


def store(
    connection: Connection,
    settings: Settings,
    stages: Mapping[str, Stage],
    file: SourceFile,
    transcript: Transcript,
) -> Record:
    """Stores the transcript, and returns the intake job's result. Call it in a transaction."""
    key = transcript.session_key
    source_id = sources.claim(connection, settings.host, str(file.path), file.origin)
    session = sessions.claim(connection, key, transcript.runtime)
    merged, transcript.forgotten = None, set(forgetting.keys(connection))
    if key not in transcript.forgotten:
        merged = _merge(connection, transcript, file.origin, session, source_id)
    if merged is None or not (merged.added or session.events):  # or it is all bookkeeping
        sessions.discard(connection, session.id)
        sources.record_read(connection, source_id, None, file.stamp, transcript.tally)
        return {"events": 0}
    sources.record_read(connection, source_id, session.id, file.stamp, transcript.tally)
    sessions.recount(connection, session.id, datetime.fromtimestamp(file.modified, UTC))
    for session_id in message_owners.assign(connection, session.id):
        found = turns.of_session(connection, session_id)
        changed = ChangedSession(session_id, sessions.key_of(connection, session_id), found)
        for stage in stages.values():
            stage.session_changed(connection, changed)
    # Last, because a product's row is shared and stays locked until the commit.
    _place(connection, settings, session, transcript)
    return {"sessionKey": key, "events": merged.added, "conflicts": merged.conflicts}


def _place(
    connection: Connection, settings: Settings, session: sessions.Claimed, transcript: Transcript
) -> None:
    """Gives the session its product. It keeps one while its directory is the same, since the
    checkout may have been deleted since."""
    directory = session_directory(transcript.directories)
    if session.has_product and directory in (None, session.directory):
        return
    product = products.of_directory(connection, directory, transcript.remote, settings.user_home)
    product_id = products.ensure(connection, product.name)
    sessions.place(connection, session.id, directory, product_id, product.reason)


def _merge(
    connection: Connection, transcript: Transcript, origin: str, session: Claimed, source_id: int
) -> _Merged:
    """Streams a transcript's events into its session, holding only a batch of them at a time."""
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
        return _Merged(added, stored.has_unmatched(source_id))
