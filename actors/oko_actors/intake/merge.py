"""Streams a transcript's events into its session, holding only a batch of them at a time."""

from oko.events import Sender
from oko.lake.transcript import Transcript
from oko_store import events
from oko_store.database import Connection

_BATCH_EVENTS = 1000
_BATCH_CHARACTERS = 4_000_000


def merge(
    connection: Connection, transcript: Transcript, origin: str, session_id: int, source_id: int
) -> int:
    """Returns how many events were new."""
    timeline = events.timeline(connection, session_id, origin)
    batch: list[tuple[object, ...]] = []
    aliases: dict[int, int] = {}
    lines: dict[int, int] = {}
    added = characters = 0
    for event in transcript.events():
        placement = timeline.place(event)
        if placement is None:
            continue
        if placement.known is None:
            batch.append(events.row_for(event, placement))
            added, characters = added + 1, characters + len(event.text)
        elif placement.is_new_alias:
            aliases[placement.known.id] = placement.key
        elif event.sender is Sender.OPERATOR and placement.known.origin == origin:
            lines[placement.known.id] = event.line
        if len(batch) >= _BATCH_EVENTS or characters >= _BATCH_CHARACTERS:
            events.add(connection, session_id, source_id, batch)
            batch, characters = [], 0
    if batch:
        events.add(connection, session_id, source_id, batch)
    if aliases:
        events.add_aliases(connection, aliases)
    if lines:
        events.relocate(connection, source_id, lines)
    if timeline.needs_renumbering:
        events.renumber(connection, session_id)
    return added
