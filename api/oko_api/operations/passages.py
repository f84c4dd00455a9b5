"""Reading a stored transcript a stretch at a time."""

from dataclasses import dataclass

from oko.refusals import NotFound
from oko.settings import Settings
from oko_api.operations.connection import registers, stored_session
from oko_store import passages, sessions
from oko_store.database import Connection
from oko_store.passages import Focus, PassageEvent
from oko_store.scope import Scope
from oko_store.sessions import Session

PASSAGE_EVENTS = 200
_EVENTS_AROUND = 30


@dataclass(frozen=True)
class Passage:
    session: Session
    events: list[PassageEvent]


def read_passage(settings: Settings, name: str, first: int) -> Passage:
    """`first` is a position, counted from 1."""
    with registers(settings) as connection:
        key = stored_session(connection, name)
        return _passage(connection, key, first, first + PASSAGE_EVENTS - 1, None)


def passage_around(connection: Connection, focus: Focus) -> Passage:
    if (place := passages.place_of(connection, focus.event_id)) is None:
        raise _no_event(focus.event_id)
    key, position = place
    return _passage(connection, key, position - _EVENTS_AROUND, position + _EVENTS_AROUND, focus)


def event_text(settings: Settings, event_id: int) -> str:
    with registers(settings) as connection:
        if (text := passages.whole_text(connection, event_id)) is None:
            raise _no_event(event_id)
        return text


def _passage(
    connection: Connection, key: str, first: int, last: int, focus: Focus | None
) -> Passage:
    [session] = sessions.newest_first(connection, Scope(key))
    return Passage(session, passages.between(connection, key, first, last, focus))


def _no_event(event_id: int) -> NotFound:
    return NotFound(f"no event is numbered {event_id}; its session may have been forgotten")
