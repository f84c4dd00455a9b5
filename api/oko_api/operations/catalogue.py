"""Reading what has been indexed: sessions, operator messages and their reflections."""

from dataclasses import dataclass

from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations.connection import registers, scope_of
from oko_store import events, messages, products, reflections, sessions, sources
from oko_store.events import ShownEvent
from oko_store.messages import Message
from oko_store.reflections import ReflectionEntry
from oko_store.sessions import Session
from oko_store.sources import Source


@dataclass(frozen=True)
class SessionDetail(Session):
    sources: list[Source]
    transcript: list[ShownEvent]


@dataclass(frozen=True)
class FilterChoices:
    products: list[str]
    runtimes: list[str]
    models: list[str]


def filter_choices(settings: Settings) -> FilterChoices:
    with registers(settings) as connection:
        return FilterChoices(
            products.names(connection), sessions.runtimes(connection), messages.models(connection)
        )


def list_sessions(
    settings: Settings, filters: Filters, limit: int | None, search: str | None = None
) -> list[Session]:
    with registers(settings) as connection:
        return sessions.newest_first(connection, scope_of(connection, filters), limit, search)


def show_session(settings: Settings, name: str) -> SessionDetail:
    with registers(settings) as connection:
        [session] = sessions.newest_first(connection, scope_of(connection, Filters(session=name)))
        return SessionDetail(
            **vars(session),
            sources=sources.of_session(connection, session.session_key),
            transcript=events.of_session(connection, session.session_key),
        )


def list_messages(
    settings: Settings, filters: Filters, search: str | None, limit: int | None
) -> list[Message]:
    with registers(settings) as connection:
        return messages.oldest_first(connection, scope_of(connection, filters), search, limit)


def list_reflections(
    settings: Settings, filters: Filters, only_pending: bool, limit: int | None
) -> list[ReflectionEntry]:
    with registers(settings) as connection:
        return reflections.entries(connection, scope_of(connection, filters), only_pending, limit)
