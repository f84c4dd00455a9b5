"""Reaching the registers, for operations that start no pass and so need no Redis."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from queue import SimpleQueue
from typing import Any, Concatenate, ParamSpec, TypeVar

from psycopg.errors import DeadlockDetected

from oko.lake.naming import session_named
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_api.filters import Filters
from oko_store.database import Connection, Database, Lock, connect, lock
from oko_store.migrate import migrate
from oko_store.scope import Scope
from oko_store.sessions import exclusions, forgetting, messages, products, sessions
from oko_workers.services.embedded import Services

P = ParamSpec("P")
T = TypeVar("T")

_DEADLOCK_RETRIES = 5
# More than the cores gain nothing, and a new connection is slow until it has loaded the catalogue.
_READERS = min(4, os.cpu_count() or 1)


@contextmanager
def registers(settings: Settings) -> Iterator[Connection]:
    with connect(Services(settings).url("postgres")) as connection:
        migrate(connection)
        yield connection


class Readers:
    """Runs reads at the same time. `run` lends each one a connection."""

    def __init__(self, threads: ThreadPoolExecutor, run: Callable[..., Any]) -> None:
        self._threads, self._run = threads, run

    def start(
        self, read: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        return self._threads.submit(self._run, lambda connection: read(connection, *args, **kwargs))


@contextmanager
def readers(settings: Settings) -> Iterator[Readers]:
    """For a report whose reads are independent, and each go through much of the store."""
    free: SimpleQueue[Connection] = SimpleQueue()

    def run(read: Callable[[Connection], T]) -> T:
        connection = free.get()
        try:
            return read(connection)
        finally:
            free.put(connection)

    with ExitStack() as opened:
        for _ in range(_READERS):
            free.put(opened.enter_context(registers(settings)))
        yield Readers(opened.enter_context(ThreadPoolExecutor(_READERS)), run)


@contextmanager
def readers_of(database: Database) -> Iterator[Readers]:
    """`readers` on a pass's own connections, which outlast a restart of Postgres."""
    with ThreadPoolExecutor(database.size) as threads:
        yield Readers(threads, database.run)


@contextmanager
def changing(settings: Settings, held: Lock = Lock.DEFECTS) -> Iterator[Connection]:
    """Opens one transaction that holds the lock, so that nobody else changes that register."""
    with registers(settings) as connection, connection.transaction():
        lock(connection, held)
        yield connection


def retry_on_deadlock(function: Callable[P, T]) -> Callable[P, T]:
    """Runs the function again if Postgres rolls it back to break a deadlock with a worker.

    All that the function changes must be in one transaction.
    """

    @wraps(function)
    def retrying(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(_DEADLOCK_RETRIES):
            with suppress(DeadlockDetected):
                return function(*args, **kwargs)
        return function(*args, **kwargs)

    return retrying


def scope_of(connection: Connection, filters: Filters) -> Scope:
    """Resolves the filters. An unknown name is refused, lest a typo look like a clean record."""
    if filters.product is not None:
        product_named(connection, filters.product)
    if filters.runtime is not None:
        _require_known("agent", filters.runtime, sessions.runtimes(connection))
    if filters.model is not None:
        _require_known("model", filters.model, messages.models(connection))
    return Scope(
        session_key=None
        if filters.session is None
        else stored_session(connection, filters.session),
        product=filters.product,
        since=filters.since,
        until=filters.until,
        runtime=filters.runtime,
        agent_model=filters.model,
        skip=filters.offset,
    )


def stored_session(connection: Connection, name: str) -> str:
    return session_among(connection, name, ())


def session_among(connection: Connection, name: str, unindexed: Iterable[str]) -> str:
    """An excluded session that is not stored is found only among `unindexed`."""
    forgotten, unindexed = forgetting.keys(connection), set(unindexed)
    stored, left_out = (
        sessions.keys_like(connection, name),
        exclusions.keys_left_out(connection, name),
    )
    key = session_named(name, {*unindexed, *forgotten, *left_out, *stored})
    if key in left_out and key not in unindexed and (rule := exclusions.covering(connection, key)):
        raise Refusal(exclusions.why_left_out(key, rule))
    if key in forgotten:
        raise Refusal(f"{key} was forgotten; `oko sessions forget --undo {key}` lets it back in")
    return key


def product_named(connection: Connection, name: str) -> tuple[int, str]:
    """Returns the id and name of the product, or of the one that it was merged into."""
    if found := products.find(connection, name):
        return found
    raise _unknown("repository", name, products.names(connection))


def _require_known(kind: str, name: str, known: list[str]) -> None:
    if name not in known:
        raise _unknown(kind, name, known)


def _unknown(kind: str, name: str, known: list[str]) -> NotFound:
    listed = ", ".join(known[:20]) or "none yet; `oko run` indexes your sessions"
    return NotFound(f"no {kind} is named {name}; Oko knows {listed}")
