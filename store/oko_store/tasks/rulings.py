"""Rulings: operator messages that are recorded as decisions on a subject."""

from dataclasses import dataclass, field
from datetime import datetime

from oko_store.database import Connection, rows, value
from oko_store.scope import MESSAGE_IN_SCOPE, Scope


@dataclass(frozen=True)
class Ruling:
    id: str
    subjects: list[str]
    session: str
    ordinal: int
    message_id: str
    said: str
    said_at: datetime | None
    recorded_in: str
    recorded_at: datetime
    superseded_by: str | None
    superseded_by_snake_case: str | None = field(metadata={"alias": "superseded_by"})


def add(connection: Connection, subjects: list[str], message_id: str, recorded_in: str) -> str:
    """Records a ruling and returns its id. The same message and subjects give the same one."""
    query = """
        INSERT INTO rulings (subjects, message_id, recorded_in) VALUES (%s, %s, %s)
        ON CONFLICT (message_id, subjects) DO UPDATE SET subjects = excluded.subjects RETURNING id
    """
    return str(value(connection, query, (subjects, message_id, recorded_in)))


def oldest_first(
    connection: Connection, scope: Scope, ruling_id: str | None = None
) -> list[Ruling]:
    query = f"""
        SELECT r.id, r.subjects, s.key AS session, m.ordinal, r.message_id, e.text AS said,
               m.at AS said_at, r.recorded_in, r.recorded_at, r.superseded_by,
               r.superseded_by AS superseded_by_snake_case
        FROM rulings r
        JOIN messages m ON m.id = r.message_id
        JOIN sessions s ON s.id = m.session_id
        JOIN events e ON e.id = m.event_id
        WHERE {MESSAGE_IN_SCOPE} AND (%(id)s::text IS NULL OR r.id = %(id)s)
        ORDER BY coalesce(m.at, r.recorded_at), r.number
    """
    return rows(connection, Ruling, query, scope.values(id=ruling_id))


def supersede(connection: Connection, ruling_id: str, later_id: str) -> None:
    connection.execute("UPDATE rulings SET superseded_by = %s WHERE id = %s", (later_id, ruling_id))


def lock_all(connection: Connection) -> None:
    """Locks the table, so that two rulings cannot supersede each other at once."""
    connection.execute("LOCK TABLE rulings IN SHARE ROW EXCLUSIVE MODE")
