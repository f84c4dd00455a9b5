"""Reaching the registers, for operations that start no pass and so need no Redis."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from oko.lake.naming import session_named
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_api.filters import Filters
from oko_store import forgetting, products, sessions
from oko_store.database import Connection, connect
from oko_store.migrate import migrate
from oko_store.scope import Scope
from oko_workers.services.embedded import Services


@contextmanager
def registers(settings: Settings) -> Iterator[Connection]:
    with connect(Services(settings).url("postgres")) as connection:
        migrate(connection)
        yield connection


def scope_of(connection: Connection, filters: Filters) -> Scope:
    """A name that matches nothing is refused, so that a typo does not look like a clean record."""
    if filters.product is not None:
        check_product(connection, filters.product)
    key = None if filters.session is None else stored_session(connection, filters.session)
    return Scope(key, filters.product, filters.since)


def stored_session(connection: Connection, name: str) -> str:
    return session_among(connection, name, ())


def session_among(connection: Connection, name: str, unindexed: Iterable[str]) -> str:
    forgotten = forgetting.keys(connection)
    key = session_named(name, {*unindexed, *forgotten, *sessions.keys_like(connection, name)})
    if key in forgotten:
        raise Refusal(f"{key} was forgotten; `oko sessions forget --undo {key}` lets it back in")
    return key


def check_product(connection: Connection, name: str) -> None:
    known = products.names(connection)
    if name.lower() not in map(str.lower, known):
        listed = ", ".join(known[:20]) or "none yet; `oko run` indexes your sessions"
        raise NotFound(f"no product is named {name}; Oko knows {listed}")
