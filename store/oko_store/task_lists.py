"""Tasks as people and programs read them, each with its quotes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from oko.labels import TASK_STATES
from oko_store import judgments
from oko_store.database import Connection, column, rows
from oko_store.judgments import Evidence
from oko_store.scope import MESSAGE_IN_SCOPE, Scope
from oko_store.subjects import PENDING_CAUSE


@dataclass(frozen=True)
class Task:
    id: str
    session_key: str
    product: str | None
    message_id: str
    ordinal: int
    at: datetime | None
    request: str
    state: str
    basis: str | None
    reason: str | None
    missing: list[str]
    judged_by: str | None
    """The model, or whoever marked it."""
    marked: bool
    small_local_judge: bool
    pending_cause: str | None
    judgment_id: int | None
    """The verdict, or else the reading that made it a task."""
    evidence: list[Evidence]


@dataclass(frozen=True)
class TaskMessage:
    message_id: str
    session_key: str
    ordinal: int
    at: datetime | None
    relation: str
    """`request`, `carried` or `linked`."""
    kind: str | None
    text: str


@dataclass(frozen=True)
class TaskChange:
    at: datetime
    state: str
    reason: str | None
    by: str


_STATE = "coalesce(k.state, j.label, 'ready')"
_TASKS = f"""
    tasks t
    JOIN messages m ON m.id = t.message_id
    JOIN sessions s ON s.id = m.session_id
    LEFT JOIN standing_marks k ON k.task_id = t.id
    LEFT JOIN subjects q ON q.message_id = m.id AND q.question = 'verdict'
    LEFT JOIN judgments j ON j.id = q.judgment_id AND k.id IS NULL
    WHERE NOT t.withdrawn AND {MESSAGE_IN_SCOPE}
"""


def newest_first(
    connection: Connection, scope: Scope, states: Sequence[str] = (), limit: int | None = None
) -> list[Task]:
    query = f"""
        SELECT t.id, s.key AS session_key, m.id AS message_id, m.ordinal, m.at,
               (SELECT name FROM products WHERE id = s.product_id) AS product,
               (SELECT text FROM events WHERE id = m.event_id) AS request,
               {_STATE} AS state, j.details ->> 'basis' AS basis,
               coalesce(k.reason, j.details ->> 'reason') AS reason,
               coalesce(to_jsonb(k.missing), j.details -> 'missing', '[]') AS missing,
               coalesce(k.marked_by, j.author) AS judged_by, k.id IS NOT NULL AS marked,
               coalesce(j.service = 'embedded', false) AS small_local_judge,
               CASE WHEN k.id IS NULL THEN {PENDING_CAUSE} END AS pending_cause,
               coalesce(j.id, (SELECT judgment_id FROM subjects
                               WHERE message_id = m.id AND question = 'reading')) AS judgment_id,
               ARRAY[]::text[] AS evidence
        FROM {_TASKS} AND {_STATE} = ANY(%(states)s)
        ORDER BY coalesce(m.at, s.active_at) DESC, s.key, m.ordinal DESC LIMIT %(limit)s
    """
    values = scope.values(states=list(states or TASK_STATES), limit=limit)
    found = rows(connection, Task, query, values)
    cited = judgments.evidence(connection, [task.judgment_id for task in found if task.judgment_id])
    return [replace(task, evidence=cited.get(task.judgment_id or 0, [])) for task in found]


def count_by_state(connection: Connection, scope: Scope) -> dict[str, int]:
    query = f"SELECT {_STATE}, count(*) FROM {_TASKS} GROUP BY 1"
    counted = connection.execute(query, scope.values(), prepare=False).fetchall()
    return dict.fromkeys(TASK_STATES, 0) | dict(counted)


def requests_starting(connection: Connection, prefix: str) -> list[str]:
    query = "SELECT message_id FROM tasks WHERE NOT withdrawn AND starts_with(id, %s) LIMIT 2"
    return column(connection, query, (prefix,))


def messages_of(connection: Connection, task: Task) -> list[TaskMessage]:
    query = """
        SELECT m.id AS message_id, s.key AS session_key, m.ordinal, m.at, j.label AS kind, e.text,
               CASE WHEN m.id = %(request)s THEN 'request' ELSE tie.relation END AS relation
        FROM (SELECT message_id, min(relation) AS relation FROM (
                  SELECT message_id, 'carried' AS relation FROM carriage WHERE task_id = %(task)s
                  UNION ALL SELECT message_id, 'linked' FROM links WHERE task_id = %(task)s
              ) ties GROUP BY 1) tie
        JOIN messages m ON m.id = tie.message_id
        JOIN sessions s ON s.id = m.session_id
        JOIN events e ON e.id = m.event_id
        LEFT JOIN subjects r ON r.message_id = m.id AND r.question = 'reading'
        LEFT JOIN judgments j ON j.id = r.judgment_id
        ORDER BY s.key <> %(session)s, s.first_at, s.key, m.ordinal
    """
    values = {"task": task.id, "request": task.message_id, "session": task.session_key}
    return rows(connection, TaskMessage, query, values)


def history(connection: Connection, task: Task) -> list[TaskChange]:
    query = """
        SELECT j.judged_at AS at, j.label AS state, j.details ->> 'reason' AS reason, j.author AS by
        FROM judgments j JOIN subjects q ON q.id = j.subject_id
        WHERE q.message_id = %s AND q.question = 'verdict'
        UNION ALL SELECT at, state, reason, marked_by FROM task_marks WHERE task_id = %s
        ORDER BY at
    """
    return rows(connection, TaskChange, query, (task.message_id, task.id))
