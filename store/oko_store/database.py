"""Connections to Postgres, and helpers for queries and locks."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, Self, TypeVar

import psycopg
from psycopg.rows import TupleRow, class_row
from psycopg_pool import ConnectionPool

from oko.refusals import Refusal, Unavailable
from oko.settings import advice_for_unreachable
from oko.text import one_line

Connection = psycopg.Connection[TupleRow]
Parameters = Sequence[Any] | Mapping[str, Any] | None

T = TypeVar("T")

_OUTAGE_SECONDS = 30
# Compiling a plan costs more than any of Oko's queries take to run, and no disk here has to seek.
_SESSION = "SET jit = off; SET random_page_cost = 1.1; SET work_mem = '16MB'; SET TIME ZONE 'UTC'"
_LOCK_SPACE = 0x6F6B6F  # "oko"

_log = logging.getLogger(__name__)
# The driver and its pool warn of every connection that a restart breaks. `Database.run` retries
# those, and raises what it cannot get past.
logging.getLogger("psycopg").setLevel(logging.ERROR)


class Lock(IntEnum):
    MIGRATIONS = 1
    MESSAGES = 2
    """Deciding which session a message belongs to."""
    PLANNING = 3
    """Deciding which jobs are wanted."""
    DEFECTS = 4
    """Changing a defect, a shape or a mechanism task, each of which can change the others."""
    ROLES = 5
    BLOCKERS = 6


class Database:
    def __init__(self, url: str, connections: int = 2) -> None:
        self.size = connections
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            url,
            min_size=1,
            max_size=connections,
            kwargs={"autocommit": True, "client_encoding": "UTF8", "connect_timeout": 10},
            configure=_configure,
            reconnect_timeout=2,
            open=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._pool.connection(timeout=5) as connection, connection.transaction():
            yield connection

    def run(self, work: Callable[[Connection], T], *, atomic: bool = True) -> T:
        """Runs the work in one transaction, again after a deadlock or a restart of the server.

        A single statement needs no transaction around it, and `atomic=False` saves the trips.
        """
        deadline = None
        while True:
            try:
                with self.transaction() if atomic else self._pool.connection(5) as connection:
                    return work(connection)
            except psycopg.OperationalError as error:
                if not is_transient(error) or (deadline and time.monotonic() > deadline):
                    raise
                if deadline is None:
                    deadline = time.monotonic() + _OUTAGE_SECONDS
                    _log.info("retrying a transaction", extra={"cause": type(error).__name__})
                # The pool's own check backs off between dead connections, which takes far longer.
                self._pool.check()
                time.sleep(0.05)


def connect(url: str) -> Connection:
    """Opens one connection in autocommit mode, or refuses with the cause."""
    try:
        made = psycopg.connect(url, autocommit=True, client_encoding="UTF8", connect_timeout=10)
    except psycopg.ProgrammingError:  # its message would repeat the URL, password included
        raise Refusal(
            "OKO_DATABASE_URL is not a Postgres URL such as postgresql://host/db"
        ) from None
    except psycopg.OperationalError as error:
        raise Unavailable(
            f"Postgres cannot be reached: {one_line(str(error), 300)}; "
            + advice_for_unreachable("OKO_DATABASE_URL", url)
        ) from None
    _configure(made)
    return made


def rows(connection: Connection, record: type[T], query: str, values: Parameters = None) -> list[T]:
    """Returns each row as a record.

    A query with named values is not prepared: a plan for one set of filters suits no other.
    """
    prepare = False if isinstance(values, Mapping) else None
    with connection.cursor(row_factory=class_row(record)) as cursor:
        return cursor.execute(query, values, prepare=prepare).fetchall()


def first_row(
    connection: Connection, record: type[T], query: str, values: Parameters = None
) -> T | None:
    return next(iter(rows(connection, record, query, values)), None)


def column(connection: Connection, query: str, values: Parameters = None) -> list[Any]:
    return [row[0] for row in connection.execute(query, values)]


def as_columns(records: Sequence[Sequence[Any]]) -> list[list[Any]]:
    """Turns rows into one list for each column, as `unnest` takes them."""
    return [list(values) for values in zip(*records, strict=True)]


def streamed(connection: Connection, query: str, values: Parameters) -> Iterator[TupleRow]:
    """Yields the rows from a server cursor, a batch at a time. Needs a transaction."""
    with connection.cursor("streamed") as cursor:
        cursor.itersize = 5000
        yield from cursor.execute(query, values)


def value(connection: Connection, query: str, values: Parameters = None) -> Any:
    """Returns the first column of the first row, or None."""
    row = connection.execute(query, values).fetchone()
    return row[0] if row else None


def read_or_explain(
    connection: Connection, read: Callable[[Connection], list[T]]
) -> tuple[list[T], str | None]:
    """Returns what `read` gives, or no rows and the cause if it fails, so a report can go on."""
    try:
        with connection.transaction():
            return read(connection), None
    except (Refusal, psycopg.ProgrammingError, psycopg.DataError) as error:
        return [], one_line(str(error).partition("\n")[0], 400)


def insert_into(table: str, names: Collection[str]) -> str:
    """Returns SQL that inserts one row, with the named value of each column."""
    values = ", ".join(f"%({name})s" for name in names)
    return f"INSERT INTO {table} ({', '.join(names)}) VALUES ({values})"


def any_word_of(expression: str) -> str:
    """Returns SQL for a text search that matches any word of the SQL expression."""
    return f"replace(plainto_tsquery('english', left({expression}, 2000))::text, '&', '|')::tsquery"


def commit_lazily(connection: Connection) -> None:
    """Lets this transaction commit without waiting for the disk. A later commit flushes it."""
    connection.execute("SET LOCAL synchronous_commit = off")


def lock(connection: Connection, name: Lock) -> None:
    """Takes the advisory lock, and holds it until the transaction ends."""
    connection.execute("SELECT pg_advisory_xact_lock(%s, %s)", (_LOCK_SPACE, int(name)))


def _configure(connection: Connection) -> None:
    connection.execute(_SESSION)


def is_transient(error: BaseException) -> bool:
    """Whether it is a lost connection, a shutdown or a deadlock, which trying again can mend."""
    return isinstance(error, psycopg.OperationalError) and (
        error.sqlstate is None or error.sqlstate[:2] in ("08", "40", "57")
    )
