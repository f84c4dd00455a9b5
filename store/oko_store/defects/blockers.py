"""Blockers: records that a defect, a task or a session waits on another."""

from dataclasses import dataclass, field
from datetime import datetime

from oko_store.database import Connection, column, first_row, rows


@dataclass(frozen=True)
class Blocker:
    id: str
    waiting: str
    cause: str = field(metadata={"alias": "on"})
    reason: str | None
    added_by: str
    added_at: datetime
    resolved_at: datetime | None


_COLUMNS = ", ".join(Blocker.__dataclass_fields__)
# UNION drops duplicates, so the query ends even on a cycle that another writer made.
_REACHED = """
    WITH RECURSIVE reached (name) AS (
        SELECT %s::text
        UNION SELECT cause FROM blockers JOIN reached ON waiting = name WHERE resolved_at IS NULL)
"""


def add(connection: Connection, waiting: str, cause: str, reason: str | None, by: str) -> Blocker:
    query = f"""
        INSERT INTO blockers AS b (waiting, cause, reason, added_by) VALUES (%s, %s, %s, %s)
        ON CONFLICT (waiting, cause) WHERE resolved_at IS NULL
        DO UPDATE SET reason = coalesce(excluded.reason, b.reason) RETURNING {_COLUMNS}
    """
    return rows(connection, Blocker, query, (waiting, cause, reason, by))[0]


def get(connection: Connection, blocker_id: str) -> Blocker | None:
    query = f"SELECT {_COLUMNS} FROM blockers WHERE id = %s"
    return first_row(connection, Blocker, query, (blocker_id,))


def resolve(connection: Connection, blocker_id: str) -> Blocker:
    query = f"""
        UPDATE blockers SET resolved_at = coalesce(resolved_at, now()) WHERE id = %s
        RETURNING {_COLUMNS}
    """
    return rows(connection, Blocker, query, (blocker_id,))[0]


def newest_first(connection: Connection, *, only_open: bool) -> list[Blocker]:
    query = (
        f"SELECT {_COLUMNS} FROM blockers WHERE resolved_at IS NULL OR NOT %s ORDER BY number DESC"
    )
    return rows(connection, Blocker, query, (only_open,))


def reached_from(connection: Connection, name: str) -> list[str]:
    """Lists the name itself, and all that it waits on, directly or not."""
    return column(connection, f"{_REACHED} SELECT name FROM reached ORDER BY 1", (name,))
