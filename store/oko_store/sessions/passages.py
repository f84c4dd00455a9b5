"""A stretch of a transcript, of bounded size however long the session and its events are."""

from dataclasses import dataclass
from datetime import datetime

from oko_store.database import Connection, rows, value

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


def between(
    connection: Connection, session_key: str, first: int, last: int, focus: Focus | None
) -> list[PassageEvent]:
    query = f"""
        SELECT e.id, e.position, e.at, e.type, e.sender, e.sidechain, m.id AS message_id, m.ordinal,
               e.tool_name, e.is_error, coalesce(e.model, m.model) AS model, text_start,
               substr(e.text, text_start + 1, CASE e.id WHEN %(event)s THEN {_FOCUS_CHARACTERS}
                                                        ELSE {_EVENT_CHARACTERS} END) AS text,
               length(e.text) AS characters
        FROM events e LEFT JOIN messages m ON m.event_id = e.id, LATERAL (
            SELECT CASE e.id WHEN %(event)s THEN %(start)s::int ELSE 0 END AS text_start) shown
        WHERE e.session_id = (SELECT id FROM sessions WHERE key = %(key)s)
          AND e.position BETWEEN %(first)s AND %(last)s ORDER BY e.position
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
