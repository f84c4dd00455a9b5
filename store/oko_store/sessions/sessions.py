"""The catalogue of sessions."""

from dataclasses import dataclass
from datetime import datetime

from oko_store.database import Connection, column, rows, value
from oko_store.scope import ACTIVE_IN_SCOPE, IS_TRANSCRIPT, PAGE, Scope
from oko_store.sessions.full_text import SAYING, terms_of
from oko_store.sessions.messages import CONTAINING


@dataclass(frozen=True)
class Session:
    session_key: str
    runtime: str
    session_id: str
    product: str | None
    product_reason: str | None
    directory: str | None
    first_at: datetime | None
    last_at: datetime | None
    events: int
    messages: int
    opening: str | None
    """The start of its first operator message."""


@dataclass(frozen=True)
class Claimed:
    id: int
    directory: str | None
    has_product: bool
    events: int


@dataclass(frozen=True)
class Catalogue:
    sessions: int
    messages: int
    events: int


def catalogue(connection: Connection) -> Catalogue:
    query = """
        SELECT count(*) AS sessions, (SELECT count(*) FROM messages) AS messages,
               coalesce(sum(events), 0) AS events FROM sessions
    """
    return rows(connection, Catalogue, query)[0]


def claim(connection: Connection, key: str, runtime: str) -> Claimed:
    """Creates or finds the session's row, and locks it until the transaction ends."""
    query = """
        INSERT INTO sessions (key, runtime) VALUES (%s, %s)
        ON CONFLICT (key) DO UPDATE SET runtime = excluded.runtime
        RETURNING id, directory, product_id IS NOT NULL AS has_product, events
    """
    return rows(connection, Claimed, query, (key, runtime))[0]


def discard(connection: Connection, session_id: int) -> None:
    """Undoes `claim` for a session that turned out to have no events."""
    connection.execute("DELETE FROM sessions WHERE id = %s", (session_id,))


def place(
    connection: Connection, session_id: int, directory: str | None, product_id: int, reason: str
) -> None:
    connection.execute(
        "UPDATE sessions SET directory = %s, product_id = %s, product_reason = %s WHERE id = %s",
        (directory, product_id, reason, session_id),
    )


def recount(
    connection: Connection, session_id: int, file_modified: datetime, first_position: int
) -> None:
    """Sums up the session's events, of which none before that position has changed."""
    connection.execute(
        """
        UPDATE sessions s SET (events, first_at, last_at, active_at) = (
            SELECT events, first_at, last_at,
                   -- A clock that ran ahead must not keep the session open for ever.
                   CASE WHEN last_at <= clock_timestamp() THEN last_at
                        ELSE least(%(modified)s, clock_timestamp()) END
            FROM (SELECT coalesce(max(position), 0) AS events,
                         least(min(at), s.first_at) AS first_at,
                         greatest(max(at), s.last_at) AS last_at
                  FROM current_events WHERE session_id = %(id)s AND position >= %(first)s) changed)
        WHERE id = %(id)s
        """,
        {"id": session_id, "modified": file_modified, "first": first_position},
    )


def key_of(connection: Connection, session_id: int) -> str:
    return str(value(connection, "SELECT key FROM sessions WHERE id = %s", (session_id,)))


def keys_like(connection: Connection, name: str) -> list[str]:
    return column(connection, "SELECT key FROM sessions WHERE strpos(key, %s) > 0", (name,))


def last_model(connection: Connection, key: str) -> str | None:
    query = """
        SELECT e.model FROM sessions s JOIN current_events e ON e.session_id = s.id
        WHERE s.key = %s AND e.model IS NOT NULL AND NOT e.sidechain
        ORDER BY e.position DESC LIMIT 1
    """
    found: str | None = value(connection, query, (key,))
    return found


def placed(connection: Connection) -> list[tuple[int, str, str]]:
    """Lists each session that has a directory: its id, that, and the reason for its product."""
    query = "SELECT id, directory, product_reason FROM sessions WHERE directory IS NOT NULL"
    return connection.execute(query).fetchall()


def count(connection: Connection, scope: Scope) -> int:
    query = f"SELECT count(*) FROM sessions s WHERE {ACTIVE_IN_SCOPE}"
    return int(value(connection, query, scope.values()))


def count_and_newest(connection: Connection, scope: Scope) -> tuple[int, datetime | None]:
    query = f"SELECT count(*), max(active_at) FROM sessions s WHERE {ACTIVE_IN_SCOPE}"
    [(sessions, newest)] = connection.execute(query, scope.values()).fetchall()
    return sessions, newest


def runtimes(connection: Connection) -> list[str]:
    query = f"SELECT DISTINCT runtime FROM sessions s WHERE {IS_TRANSCRIPT} ORDER BY 1"
    return column(connection, query)


def newest_first(
    connection: Connection, scope: Scope, limit: int | None = None, search: str | None = None
) -> list[Session]:
    """Lists sessions. `search` is looked for in their keys and in the conversation."""
    query = f"""
        SELECT s.key AS session_key, s.runtime, substr(s.key, length(s.runtime) + 2) AS session_id,
               p.name AS product, s.product_reason, s.directory, s.first_at, s.last_at, s.events,
               (SELECT count(*) FROM messages WHERE session_id = s.id) AS messages,
               (SELECT left(e.text, 200) FROM messages m JOIN events e ON e.id = m.event_id
                WHERE m.session_id = s.id AND m.ordinal = 1) AS opening
        FROM sessions s LEFT JOIN products p ON p.id = s.product_id
        WHERE {ACTIVE_IN_SCOPE} AND (%(search)s::text IS NULL OR strpos(s.key, %(search)s) > 0
                                     OR s.id IN (SELECT session_id FROM {SAYING})
                                     OR s.id IN (SELECT session_id FROM {CONTAINING}))
        ORDER BY s.active_at DESC, s.key {PAGE}
    """
    values = scope.values(limit=limit, search=search, **terms_of(search))
    return rows(connection, Session, query, values)


def runtime_of(connection: Connection, session_id: int) -> str:
    return key_of(connection, session_id).partition(":")[0]
