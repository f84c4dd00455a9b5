"""Who owns a task. A write names the holding that it read, and fails if that has changed."""

from dataclasses import dataclass

from oko.refusals import Refusal
from oko_store.database import Connection, rows

_HOLDINGS = "SELECT id AS task_id, owner, claimed, version FROM tasks"


class OwnerChanged(Refusal):
    """Another writer got there first, and what it wrote stands."""


@dataclass(frozen=True)
class Holding:
    task_id: str
    owner: str | None
    claimed: bool
    version: int


def holding(connection: Connection, task_id: str, *, for_update: bool = False) -> Holding:
    query = f"{_HOLDINGS} WHERE id = %s {'FOR NO KEY UPDATE' if for_update else ''}"
    return rows(connection, Holding, query, (task_id,))[0]


def in_session(connection: Connection, session_id: int) -> dict[str, Holding]:
    query = f"{_HOLDINGS} WHERE message_id IN (SELECT id FROM messages WHERE session_id = %s)"
    return {read.task_id: read for read in rows(connection, Holding, query, (session_id,))}


def require_unchanged(connection: Connection, read: Holding) -> None:
    swap(connection, read, read.owner, claimed=read.claimed)


def swap(connection: Connection, read: Holding, owner: str | None, *, claimed: bool) -> None:
    """Sets the owner, or raises `OwnerChanged` if the task is no longer as it was read."""
    query = """
        UPDATE tasks SET owner = %(new)s, claimed = %(claims)s,
               version = version + ((owner, claimed) IS DISTINCT FROM (%(new)s, %(claims)s))::int
        WHERE id = %(task_id)s AND version = %(version)s AND owner IS NOT DISTINCT FROM %(owner)s
    """
    if not connection.execute(query, vars(read) | {"new": owner, "claims": claimed}).rowcount:
        now = holding(connection, read.task_id).owner or "nobody"
        raise OwnerChanged(f"the owner of {read.task_id} changed concurrently, and is now {now}")


def note(
    connection: Connection, task_id: str, change: str, text: str | None, by: str = "oko"
) -> None:
    query = "INSERT INTO task_history (task_id, change, note, changed_by) VALUES (%s, %s, %s, %s)"
    connection.execute(query, (task_id, change, text, by))


def open_tasks_by_owner(connection: Connection) -> dict[str, int]:
    query = """
        SELECT owner, count(*) FROM tasks t LEFT JOIN mechanisms k ON k.task_id = t.id
        LEFT JOIN standing_marks mark ON mark.task_id = t.id
        LEFT JOIN subjects q ON q.key = t.key AND q.question = 'verdict'
        LEFT JOIN judgments j ON j.id = q.judgment_id
        WHERE owner IS NOT NULL
          AND coalesce(k.state, mark.state, j.label, 'ready') NOT IN ('done', 'dropped')
        GROUP BY owner
    """
    return dict(connection.execute(query).fetchall())
