"""Events: written once by intake, then read in stretches of bounded size."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime

from psycopg.rows import TupleRow, class_row

from oko.events import (
    IMPORTED_KEY,
    SCRIPTED_KEY,
    SEND_KEY,
    Event,
    EventType,
    Sender,
    StoredEvent,
    stored_text,
)
from oko.lake.timeline import KnownEvents, Placement, digest
from oko_store.database import Connection, rows, streamed, value
from oko_store.sessions.sessions import Claimed

STORED_COLUMNS = "e.id, e.type, e.sender, e.text, e.tool_name, e.call_id, e.is_error"

SAME_CALL = "same_call AS (PARTITION BY e.call_id, e.sidechain)"
# Where calls or results share an id, nothing says which result is whose.
IS_PAIRED = """(e.call_id IS NOT NULL AND count(*) OVER same_call = 2
                AND count(*) FILTER (WHERE e.type = 'tool_result') OVER same_call = 1)"""
_OUTCOME = f"""
    CASE WHEN e.type <> 'tool_call' THEN NULL WHEN NOT {IS_PAIRED} THEN 'unrecorded'
         WHEN bool_or(e.is_error) OVER same_call THEN 'refused' ELSE 'ran' END
"""
_MORE_CONTENT = f"""
    sidechain::int, copied::int, (extra -> '{SCRIPTED_KEY}')::bool::int, extra ->> '{IMPORTED_KEY}',
    replay_key, tool_name, md5(text)
"""
_COPY = """
    COPY events (session_id, source_id, key, at, position, line, type, sender, sidechain, is_error,
                 replay_key, copied, tool_name, call_id, model, extra, text)
    FROM STDIN (FORMAT binary)
"""
_COPY_TYPES = (
    *("int8", "int8", "int8", "timestamptz", "int4", "int4", "text", "text", "bool", "bool"),
    *("int8", "bool", "text", "text", "text", "jsonb", "text"),
)


@dataclass(frozen=True)
class ShownEvent:
    id: int
    at: datetime | None
    type: str
    sender: str
    sidechain: bool
    message_id: str | None
    ordinal: int | None
    tool_name: str | None
    call_id: str | None
    is_error: bool | None
    outcome: str | None
    """Of a call: `ran`, `refused` or `unrecorded`."""
    model: str | None
    extra: dict[str, str | bool]
    source: dict[str, str | int]
    text: str


@contextmanager
def known(
    connection: Connection, session: Claimed, start: int, *, by_text: bool
) -> Iterator[KnownEvents]:
    """Indexes the session's events from a position on. Their content is as `content_of` has it."""
    stored = f"""
        SELECT row_number() OVER (ORDER BY e.position), e.id, e.key, e.position,
               date_part('epoch', e.at), e.type, f.origin,
               coalesce(e.extra @> '{{"steering": true}}', false), e.source_id, e.line,
               (SELECT count(*) FROM event_aliases WHERE event_id = e.id),
               concat_ws(' ', e.sender, is_error::int, {_MORE_CONTENT if by_text else "NULL"})
        FROM current_events e JOIN sources f ON f.id = e.source_id
        WHERE e.session_id = %s AND e.position >= %s
    """
    aliases = """
        SELECT a.key, e.id FROM event_aliases a JOIN current_events e ON e.id = a.event_id
        WHERE e.session_id = %s AND e.position >= %s
    """
    with closing(KnownEvents()) as found:
        if session.events:
            values = (session.id, start)
            found.load(*(streamed(connection, each, values) for each in (stored, aliases)))
        yield found


def content_of(event: Event, *, by_text: bool) -> str:
    """Sums up what two reads can disagree on. Only other rules store the same words differently."""
    parts: list[object] = [event.sender.value, event.is_error]
    if by_text:
        text = hashlib.md5(stored_text(event).encode(), usedforsecurity=False).hexdigest()
        parts += [
            event.sidechain,
            event.copied,
            *map(event.extra.get, (SCRIPTED_KEY, IMPORTED_KEY)),
        ]
        parts += [_replay_key(event), event.tool_name, text]
    return " ".join(str(int(p) if isinstance(p, bool) else p) for p in parts if p is not None)


def last_through(
    connection: Connection, session_id: int, source_id: int, line: int
) -> tuple[int, datetime | None]:
    """Returns the position of the file's last event up to this line, and the moment after it."""
    query = """
        SELECT position, at + interval '1 microsecond' FROM current_events
        WHERE session_id = %s AND source_id = %s AND line <= %s ORDER BY position DESC LIMIT 1
    """
    found = line and connection.execute(query, (session_id, source_id, line)).fetchone()
    return found or (0, None)


def newest_id(connection: Connection) -> int:
    return int(value(connection, "SELECT coalesce(max(id), 0) FROM events"))


def drop_repeats(connection: Connection, session_id: int, start: int, added_after: int) -> int:
    """Deletes the events just added that the session already has before this position."""
    query = """
        WITH added AS MATERIALIZED (
            SELECT id, key FROM events
            WHERE session_id = %(session)s AND position >= %(start)s AND id > %(after)s)
        DELETE FROM events WHERE id IN (
            SELECT added.id FROM added JOIN current_events earlier USING (key)
            WHERE earlier.session_id = %(session)s AND earlier.position < %(start)s)
    """
    values = {"session": session_id, "start": start, "after": added_after}
    return connection.execute(query, values, prepare=False).rowcount


def load(connection: Connection, event_id: int) -> StoredEvent:
    query = f"SELECT {STORED_COLUMNS} FROM events e WHERE id = %s"
    return as_stored(connection.execute(query, (event_id,)))[0]


def by_id(connection: Connection, event_ids: list[int]) -> dict[int, StoredEvent]:
    query = f"SELECT {STORED_COLUMNS} FROM events e WHERE id = ANY(%s::bigint[])"
    return {event.id: event for event in as_stored(connection.execute(query, (event_ids,)))}


def as_stored(found: Iterable[TupleRow]) -> list[StoredEvent]:
    return [StoredEvent(row[0], EventType(row[1]), Sender(row[2]), *row[3:]) for row in found]


def row_for(event: Event, placement: Placement) -> tuple[object, ...]:
    """The event, masked, as `add` takes it."""
    return (
        placement.key,
        event.at,
        placement.position,
        event.line,
        event.type.value,
        event.sender.value,
        event.sidechain,
        event.is_error,
        _replay_key(event),
        event.copied,
        event.tool_name,
        event.call_id,
        event.model,
        event.extra or None,
        stored_text(event),
    )


def _replay_key(event: Event) -> int | None:
    is_said = event.sender is Sender.OPERATOR or SEND_KEY in event.extra
    return digest(event.replay_key, event.text) if is_said and event.replay_key else None


def add(
    connection: Connection, session_id: int, source_id: int, new: list[tuple[object, ...]]
) -> None:
    with connection.cursor() as cursor, cursor.copy(_COPY) as copy:
        copy.set_types(_COPY_TYPES)
        for row in new:
            copy.write_row((session_id, source_id, *row))


def add_aliases(connection: Connection, keys_by_event: dict[int, int]) -> None:
    connection.execute(
        "INSERT INTO event_aliases SELECT * FROM unnest(%s::bigint[], %s::bigint[])",
        (list(keys_by_event), list(keys_by_event.values())),
    )


def relocate(connection: Connection, source_id: int, lines_by_event: dict[int, int]) -> None:
    """Updates events' files and lines, after a file is rewritten, moved or compressed."""
    connection.execute(
        """
        UPDATE events e SET source_id = %(source)s, line = now.line
        FROM unnest(%(ids)s::bigint[], %(lines)s::int[]) AS now (id, line)
        WHERE e.id = now.id AND (e.source_id, e.line) <> (%(source)s, now.line)
        """,
        {"source": source_id, "ids": list(lines_by_event), "lines": list(lines_by_event.values())},
    )


def renumber(connection: Connection, session_id: int, start: int) -> None:
    """Closes the gaps and ties in the session's positions, from this one on."""
    connection.execute(
        """
        UPDATE events e SET position = ordered.position
        FROM (SELECT id, greatest(%(start)s, 1) - 1 + superseded::int
                         + count(*) FILTER (WHERE NOT superseded) OVER (ORDER BY position, id)
                         AS position
              FROM events WHERE session_id = %(session)s AND position >= %(start)s) ordered
        WHERE e.id = ordered.id AND e.position <> ordered.position
        """,
        {"session": session_id, "start": start},
    )


def of_session(connection: Connection, session_key: str) -> list[ShownEvent]:
    query = f"""
        SELECT e.id, e.at, e.type, e.sender, e.sidechain, m.id AS message_id, m.ordinal,
               e.tool_name, e.call_id, e.is_error, {_OUTCOME} AS outcome, e.model,
               coalesce(e.extra, '{{}}') AS extra,
               json_build_object('path', f.path, 'line', e.line) AS source, e.text
        FROM current_events e JOIN sources f ON f.id = e.source_id
        LEFT JOIN messages m ON m.event_id = e.id
        WHERE e.session_id = (SELECT id FROM sessions WHERE key = %s)
        WINDOW {SAME_CALL} ORDER BY e.position
    """
    # A server cursor, so that the text is not also held whole in the driver's buffer.
    with (
        connection.transaction(),
        connection.cursor("shown", row_factory=class_row(ShownEvent)) as found,
    ):
        return list(found.execute(query, (session_key,)))


_EVENT_CHARACTERS = 3000
_FOCUS_CHARACTERS = 40_000


@dataclass(frozen=True)
class PassageEvent:
    id: int
    position: int
    at: datetime | None
    type: str
    sender: str
    sidechain: bool
    message_id: str | None
    ordinal: int | None
    tool_name: str | None
    is_error: bool | None
    model: str | None
    text: str
    text_start: int
    """Where `text` begins in the event's whole text."""
    characters: int
    """The length of the whole text."""
    superseded: bool


@dataclass(frozen=True)
class Focus:
    """The place that is shown at length."""

    event_id: int
    start: int = 0


def place_of(connection: Connection, event_id: int) -> tuple[str, int] | None:
    """The event's session key, and its position there."""
    query = """
        SELECT s.key, e.position FROM events e JOIN sessions s ON s.id = e.session_id
        WHERE e.id = %s
    """
    return connection.execute(query, (event_id,)).fetchone()


def first_since(
    connection: Connection, session_key: str, moment: datetime, call_id: str | None
) -> int | None:
    """Finds the first event from that moment on. Of several at one time, that of the call."""
    query = """
        SELECT e.id FROM current_events e JOIN sessions s ON s.id = e.session_id
        WHERE s.key = %s AND (e.at >= %s OR e.at IS NULL)
        ORDER BY e.at, e.call_id IS DISTINCT FROM %s, e.position LIMIT 1
    """
    found = connection.execute(query, (session_key, moment, call_id)).fetchone()
    return found[0] if found else None


def between(
    connection: Connection, session_key: str, first: int, last: int, focus: Focus | None
) -> list[PassageEvent]:
    query = f"""
        SELECT e.id, e.position, e.at, e.type, e.sender, e.sidechain, m.id AS message_id, m.ordinal,
               e.tool_name, e.is_error, coalesce(e.model, m.model) AS model, text_start,
               substr(e.text, text_start + 1, CASE e.id WHEN %(event)s THEN {_FOCUS_CHARACTERS}
                                                        ELSE {_EVENT_CHARACTERS} END) AS text,
               length(e.text) AS characters, superseded
        FROM events e LEFT JOIN messages m ON m.event_id = e.id, LATERAL (
            SELECT CASE e.id WHEN %(event)s THEN %(start)s::int ELSE 0 END AS text_start) shown
        WHERE e.session_id = (SELECT id FROM sessions WHERE key = %(key)s)
          AND (e.position BETWEEN %(first)s AND %(last)s AND NOT superseded OR e.id = %(event)s)
        ORDER BY e.position, NOT superseded
    """
    values = {
        "key": session_key,
        "first": first,
        "last": last,
        "event": focus.event_id if focus else 0,
        "start": max(0, focus.start - _FOCUS_CHARACTERS // 2) if focus else 0,
    }
    return rows(connection, PassageEvent, query, values)


def whole_text(connection: Connection, event_id: int) -> str | None:
    found: str | None = value(connection, "SELECT text FROM events WHERE id = %s", (event_id,))
    return found
