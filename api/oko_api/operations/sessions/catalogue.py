"""Reading what has been indexed, and forgetting a session."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from oko.lake.naming import session_named
from oko.refusals import NotFound
from oko.settings import Settings
from oko_actors.registers.mechanisms import refresh_mechanism
from oko_api.filters import Filters
from oko_api.operations.connection import registers, retry_on_deadlock, scope_of, stored_session
from oko_api.operations.declaration import Count, Id, ListFilters, Words, operation
from oko_api.operations.lessons.in_force import rewrites_guards
from oko_store.database import Connection
from oko_store.defects import reflections, shapes
from oko_store.defects.reflections import ReflectionEntry
from oko_store.scope import Scope
from oko_store.sessions import events, forgetting, messages, products, sessions, sources, turns
from oko_store.sessions.events import Focus, PassageEvent, ShownEvent
from oko_store.sessions.forgetting import Forgotten
from oko_store.sessions.messages import Message
from oko_store.sessions.sessions import Session
from oko_store.sessions.sources import Source


@dataclass(frozen=True)
class SessionDetail(Session):
    sources: list[Source]
    transcript: list[ShownEvent]


@dataclass(frozen=True)
class FilterChoices:
    products: list[str]
    runtimes: list[str]
    models: list[str]


@operation("filters")
def filter_choices(settings: Settings) -> FilterChoices:
    """The products, runtimes and models that lists can be filtered by."""
    with registers(settings) as connection:
        return FilterChoices(
            products.names(connection), sessions.runtimes(connection), messages.models(connection)
        )


@operation("sessions.list")
def list_sessions(
    settings: Settings,
    filters: ListFilters,
    limit: Count | None = None,
    search: Words | None = None,
) -> list[Session]:
    """List sessions, newest first."""
    with registers(settings) as connection:
        return sessions.newest_first(connection, scope_of(connection, filters), limit, search)


@operation("sessions.show")
def show_session(settings: Settings, id: Id) -> SessionDetail:
    """A session with its whole stored transcript."""
    with registers(settings) as connection:
        [session] = sessions.newest_first(connection, scope_of(connection, Filters(session=id)))
        return SessionDetail(
            **vars(session),
            sources=sources.of_session(connection, session.session_key),
            transcript=events.of_session(connection, session.session_key),
        )


_SAID_AROUND = 2


def near(session: SessionDetail, event_id: int) -> SessionDetail:
    """Keeps of the transcript that event, and what was said and done just before and after it."""
    transcript = session.transcript
    at = next((n for n, event in enumerate(transcript) if event.id == event_id), None)
    if at is None:
        raise NotFound(
            f"{session.session_key} has no event numbered {event_id}; `oko search` gives the number"
        )
    before, after = _nearest(transcript[:at][::-1]), _nearest(transcript[at + 1 :])
    return replace(session, transcript=transcript[at - before : at + 1 + after])


def _nearest(outwards: list[ShownEvent]) -> int:
    """Counts the events as far as the second message or answer, within a passage's reach."""
    reach = outwards[:_EVENTS_AROUND]
    said = [
        count
        for count, event in enumerate(reach, 1)
        if event.sender == "operator" or (event.type == "assistant" and not event.sidechain)
    ]
    return said[_SAID_AROUND - 1] if len(said) >= _SAID_AROUND else len(reach)


@operation("messages.list")
def list_messages(
    settings: Settings,
    filters: ListFilters,
    search: Words | None = None,
    limit: Count | None = None,
) -> list[Message]:
    """List what the operator typed, oldest first. A limit and an offset count from the newest."""
    with registers(settings) as connection:
        return messages.oldest_first(connection, scope_of(connection, filters), search, limit)


@operation("reflection.list")
def list_reflections(
    settings: Settings, filters: ListFilters, pending: bool = False, limit: Count | None = None
) -> list[ReflectionEntry]:
    """List each message with its judgment, its defect, or why it is pending."""
    with registers(settings) as connection:
        return reflections.entries(connection, scope_of(connection, filters), pending, limit)


PASSAGE_EVENTS = 200
_EVENTS_AROUND = 30
_EVENTS_BEFORE = 5


@dataclass(frozen=True)
class Passage:
    session: Session
    events: list[PassageEvent]


@operation("sessions.passage")
def read_passage(settings: Settings, id: Id, first: Count = 1) -> Passage:
    """Two hundred events of a session, from a position.

    Positions count from 1.
    """
    with registers(settings) as connection:
        key = stored_session(connection, id)
        return _passage(connection, key, first, first + PASSAGE_EVENTS - 1, None)


def passage_at(settings: Settings, name: str, focus: Focus) -> Passage:
    """Returns two hundred events of the session, from just before the one in focus."""
    with registers(settings) as connection:
        key, place = stored_session(connection, name), events.place_of(connection, focus.event_id)
        if place is None or place[0] != key:
            raise NotFound(f"{key} has no event numbered {focus.event_id}")
        first = max(1, place[1] - _EVENTS_BEFORE)
        return _passage(connection, key, first, first + PASSAGE_EVENTS - 1, focus)


def event_of_message(settings: Settings, name: str, ordinal: int) -> int:
    with registers(settings) as connection:
        key = stored_session(connection, name)
        if (message_id := messages.id_at(connection, key, ordinal)) is None:
            raise NotFound(f"{key} has no message #{ordinal}")
        return turns.position_of(connection, message_id).event_id


def event_at(settings: Settings, name: str, moment: datetime, call: str | None) -> int:
    with registers(settings) as connection:
        key = stored_session(connection, name)
        if (event_id := events.first_since(connection, key, moment, call)) is None:
            raise NotFound(f"that part of {key} is not indexed yet; the next run reads it")
        return event_id


def passage_around(connection: Connection, focus: Focus) -> Passage:
    if (place := events.place_of(connection, focus.event_id)) is None:
        raise _no_event(focus.event_id)
    key, position = place
    return _passage(connection, key, position - _EVENTS_AROUND, position + _EVENTS_AROUND, focus)


def event_text(settings: Settings, event_id: int) -> str:
    with registers(settings) as connection:
        if (text := events.whole_text(connection, event_id)) is None:
            raise _no_event(event_id)
        return text


def _passage(
    connection: Connection, key: str, first: int, last: int, focus: Focus | None
) -> Passage:
    [session] = sessions.newest_first(connection, Scope(key))
    return Passage(session, events.between(connection, key, first, last, focus))


def _no_event(event_id: int) -> NotFound:
    return NotFound(f"no event is numbered {event_id}; its session may have been forgotten")


@dataclass(frozen=True)
class Allowed:
    session_key: str


def session_key(settings: Settings, name: str) -> str:
    with registers(settings) as connection:
        return stored_session(connection, name)


@operation("sessions.forget")
@rewrites_guards
@retry_on_deadlock
def forget_session(settings: Settings, id: Id, confirm: Literal[True]) -> Forgotten:
    """Remove a session with its judgments, and keep it out."""
    with registers(settings) as connection, connection.transaction():
        forgotten = forgetting.forget(connection, stored_session(connection, id))
        for shape_id in shapes.drop_unused(connection):
            refresh_mechanism(connection, shape_id)
        return forgotten


@retry_on_deadlock
def allow_session(settings: Settings, name: str) -> Allowed:
    """Lets a forgotten session be indexed again by the next run."""
    with registers(settings) as connection, connection.transaction():
        key = session_named(name, forgetting.keys(connection))
        forgetting.allow_again(connection, key)
    return Allowed(key)


@dataclass(frozen=True)
class Scripted:
    counted: bool
    """Whether the prompts of a run that a program started are the operator's messages."""


@operation("sessions.scripted")
def scripted_prompts(settings: Settings, counted: bool | None = None) -> Scripted:
    """Show or set whether the prompts of scripted runs count as yours."""
    with registers(settings) as connection:
        if counted is not None:
            sources.count_scripts(connection, counted=counted)
        return Scripted(sources.scripts_count(connection))
