"""Tasks as people and programs read them, each with its quotes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from oko.labels import TASK_STATES
from oko_store import judgments
from oko_store.database import Connection, column, rows
from oko_store.judgments import Evidence
from oko_store.scope import MESSAGE_IN_SCOPE, PRODUCT_ID, Scope
from oko_store.subjects import PENDING_CAUSE


@dataclass(frozen=True)
class Task:
    id: str
    kind: str
    """`request`, or `mechanism`, which has no message and whose session is its owner."""
    session_key: str | None
    product: str | None
    message_id: str | None
    ordinal: int | None
    at: datetime | None
    request: str
    state: str
    basis: str | None
    reason: str | None
    missing: list[str]
    owner: str | None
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


def _state(otherwise: str) -> str:
    """A claim shows while the task is open."""
    is_open = f"{otherwise} IN ('ready', 'not_done')"
    return f"CASE WHEN t.claimed AND {is_open} THEN 'claimed' ELSE {otherwise} END"


_REQUESTS = f"""
    SELECT t.id, 'request' AS kind, s.key AS session_key, s.product_id, m.id AS message_id,
           m.ordinal, m.at, coalesce(m.at, s.active_at) AS dated, m.event_id, NULL AS wanted,
           {_state("coalesce(k.state, j.label, 'ready')")} AS state, j.details ->> 'basis' AS basis,
           coalesce(k.reason, j.details ->> 'reason') AS reason,
           coalesce(to_jsonb(k.missing), j.details -> 'missing', '[]') AS missing, t.owner,
           coalesce(k.marked_by, j.author) AS judged_by, k.id IS NOT NULL AS marked,
           coalesce(j.service = 'embedded', false) AS small_local_judge,
           CASE WHEN k.id IS NULL THEN {PENDING_CAUSE} END AS pending_cause, j.id AS judgment_id
    FROM tasks t
    JOIN messages m ON m.id = t.message_id
    JOIN sessions s ON s.id = m.session_id
    LEFT JOIN standing_marks k ON k.task_id = t.id
    LEFT JOIN subjects q ON q.message_id = m.id AND q.question = 'verdict'
    LEFT JOIN judgments j ON j.id = q.judgment_id AND k.id IS NULL
    WHERE NOT t.withdrawn AND {MESSAGE_IN_SCOPE}
"""
_MECHANISMS = f"""
    SELECT t.id, 'mechanism', t.owner, h.product_id, NULL, NULL, k.opened_at, k.opened_at, NULL,
           'Build a mechanism that prevents: ' || h.name, {_state("k.state")}, NULL, NULL,
           to_jsonb(k.missing), t.owner, k.dropped_by, k.dropped_by IS NOT NULL, false,
           k.pending_cause,
           coalesce(k.journey_id, (SELECT max(judgment_id) FROM instances WHERE shape_id = h.id))
    FROM mechanisms k JOIN tasks t ON t.id = k.task_id JOIN shapes h ON h.id = k.shape_id
    WHERE %(message_id)s::text IS NULL
      AND (%(session_key)s::text IS NULL OR t.owner = %(session_key)s)
      AND (%(product)s::text IS NULL OR h.product_id = {PRODUCT_ID})
      AND (%(since)s::timestamptz IS NULL OR k.opened_at >= %(since)s)
"""


def newest_first(
    connection: Connection,
    scope: Scope,
    states: Sequence[str] = (),
    limit: int | None = None,
    task_id: str | None = None,
) -> list[Task]:
    query = f"""
        SELECT id, kind, session_key, message_id, ordinal, at, state, basis, reason, missing, owner,
               judged_by, marked, small_local_judge, pending_cause, ARRAY[]::text[] AS evidence,
               (SELECT name FROM products WHERE id = product_id) AS product,
               coalesce(wanted, (SELECT text FROM events WHERE id = event_id)) AS request,
               coalesce(judgment_id, (SELECT r.judgment_id FROM subjects r
                                      WHERE r.message_id = task.message_id
                                        AND r.question = 'reading')) AS judgment_id
        FROM ({_REQUESTS} UNION ALL {_MECHANISMS}) task
        WHERE state = ANY(%(states)s) AND (%(id)s::text IS NULL OR id = %(id)s)
        ORDER BY dated DESC, session_key, ordinal DESC, id LIMIT %(limit)s
    """
    values = scope.values(states=list(states or TASK_STATES), limit=limit, id=task_id)
    found = rows(connection, Task, query, values)
    cited = judgments.evidence(connection, [task.judgment_id for task in found if task.judgment_id])
    return [replace(task, evidence=cited.get(task.judgment_id or 0, [])) for task in found]


def count_by_state(connection: Connection, scope: Scope) -> dict[str, int]:
    """Of the operator's requests."""
    query = f"SELECT state, count(*) FROM ({_REQUESTS}) task GROUP BY 1"
    counted = connection.execute(query, scope.values(), prepare=False).fetchall()
    return dict.fromkeys(TASK_STATES, 0) | dict(counted)


def ids_starting(connection: Connection, prefix: str) -> list[str]:
    """The first two, of which an exact match is the first."""
    query = """
        SELECT id FROM tasks WHERE NOT withdrawn AND starts_with(id, %s) ORDER BY length(id) LIMIT 2
    """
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
        UNION ALL SELECT at, change, note, changed_by FROM task_history WHERE task_id = %s
        ORDER BY at
    """
    return rows(connection, TaskChange, query, (task.message_id, task.id, task.id))
