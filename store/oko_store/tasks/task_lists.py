"""Tasks as people and programs read them, each with its quotes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from oko.labels import TASK_STATES, UNFINISHED, UNPROVEN
from oko_store.database import Connection, column, rows, value
from oko_store.judging import judgments
from oko_store.judging.judgments import Evidence
from oko_store.judging.subjects import PENDING_CAUSE
from oko_store.judging.triage import LOOKED_AT
from oko_store.scope import (
    ALWAYS_MESSAGE_IN_SCOPE,
    BY_SMALL_LOCAL_JUDGE,
    PAGE,
    PRODUCT_ID,
    WITH_SESSION,
    Scope,
    in_period,
)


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
    title: str | None
    """Null until a judge has given one."""
    part_of: str | None
    """The request that it only continues, whose verdict it shows."""
    stale: bool
    """Its verdict stands until it has been asked about again."""


@dataclass(frozen=True)
class TaskFilter:
    bases: Sequence[str] = ()
    part_of: str | None = None
    title: str = ""
    """Words that must all be in the title, or in the request where that is shown instead."""
    with_mechanisms: bool = True
    ids: Sequence[str] = ()
    only_new: bool = False
    """Nobody has looked at it."""

    def values(self) -> dict[str, object]:
        return {
            "bases": [*self.bases],
            "part_of": self.part_of,
            "words": self.title.split(),
            "ids": [*self.ids],
        }


ANY_TASK = TaskFilter()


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


def _claimed_or(outcome: str) -> str:
    """SQL for `claimed` while a claimed task is open, and otherwise for the outcome."""
    is_open = f"{outcome} IN ('ready', '{UNFINISHED}', '{UNPROVEN}')"
    return f"CASE WHEN t.claimed AND {is_open} THEN 'claimed' ELSE {outcome} END"


_VERDICT_KEY = "coalesce(substr(t.part_of, length('task-') + 1), t.key)"
_TASKS = f"""
    tasks t LEFT JOIN messages m ON m.id = t.message_id {WITH_SESSION}
    LEFT JOIN standing_marks k ON k.task_id = coalesce(t.part_of, t.id)
    LEFT JOIN subjects q ON q.key = {_VERDICT_KEY} AND q.question = 'verdict'
                        AND q.judgment_id IS NOT NULL
    WHERE t.message_id IS NOT NULL AND NOT t.withdrawn AND {ALWAYS_MESSAGE_IN_SCOPE}
"""
REQUESTS = f"{_TASKS} AND t.part_of IS NULL"
DECIDED = f"coalesce(replace(k.state, 'not_done', '{UNFINISHED}'), q.outcome, 'ready')"
"""Of `REQUESTS`: the state, with `not_done` in its two halves."""

_MECHANISMS = f"""
    mechanisms k JOIN tasks t ON t.id = k.task_id JOIN shapes h ON h.id = k.shape_id
    WHERE num_nonnulls(%(message_id)s::text, %(runtime)s::text, %(agent_model)s::text) = 0
      AND (%(session_key)s::text IS NULL OR t.owner = %(session_key)s)
      AND (%(product)s::text IS NULL OR h.product_id = {PRODUCT_ID})
      AND {in_period("k.opened_at")}
"""
_IS_NAMED = "(%(id)s::text IS NULL OR t.id = %(id)s)"
# Two forms of one filter. Rare outcomes are looked up by index; the rest by scanning in date order.
_RARE = {UNFINISHED, "dropped"}
_MAY_HAVE_OUTCOME = """t.id IN (
    SELECT task_id FROM task_marks UNION ALL SELECT id FROM tasks WHERE key = ANY(ARRAY(
        SELECT key FROM subjects WHERE question = 'verdict' AND judgment_id IS NOT NULL
                                          AND outcome = ANY(%(outcomes)s))))
"""
_HAS_RARE_OUTCOME = f"{_claimed_or(DECIDED)} = ANY(%(outcomes)s) AND {_MAY_HAVE_OUTCOME}"
_UNFINISHED = f"{REQUESTS} AND {DECIDED} = ANY(%(outcomes)s) AND {_MAY_HAVE_OUTCOME}"
_HAS_OUTCOME = f"array_position(%(outcomes)s::text[], {_claimed_or(DECIDED)}) > 0"


_BASIS = "(SELECT details ->> 'basis' FROM judgments WHERE id = q.judgment_id AND k.id IS NULL)"
_SHOWN_TITLE = f"""coalesce(
    (SELECT details ->> 'title' FROM judgments j
     WHERE id = q.judgment_id AND NOT {BY_SMALL_LOCAL_JUDGE}),
    (SELECT text FROM events WHERE id = m.event_id))
"""
_MECHANISM_TITLE = "concat('Build a mechanism that prevents: ', h.name)"


def _has_words(text: str) -> str:
    return (
        f"(SELECT bool_and(strpos(lower({text}), lower(w)) > 0) FROM unnest(%(words)s::text[]) w)"
    )


def _request_matches(only: TaskFilter) -> str:
    """Returns SQL for the conditions that were given, so that the others cost nothing."""
    conditions = {
        f"{_BASIS} = ANY(%(bases)s)": only.bases,
        "t.part_of = %(part_of)s": only.part_of,
        "t.id = ANY(%(ids)s)": only.ids,
        f"t.id NOT IN {LOOKED_AT}": only.only_new,
        _has_words(_SHOWN_TITLE): only.title.split(),
    }
    return " AND ".join(sql for sql, given in conditions.items() if given) or "true"


def _mechanism_matches(only: TaskFilter) -> str:
    if only.bases or only.part_of or only.ids or not only.with_mechanisms:
        return "false"
    return _has_words(_MECHANISM_TITLE) if only.title.split() else "true"


def _page(outcomes: list[str], only: TaskFilter, first: str) -> str:
    is_wanted = _HAS_RARE_OUTCOME if _RARE.issuperset(outcomes) else _HAS_OUTCOME
    return f"""
        (SELECT t.id, m.dated, m.session_id, m.ordinal, {_claimed_or(DECIDED)} AS outcome,
                false AS is_mechanism
         FROM {_TASKS} AND m.id IS NOT NULL AND {_IS_NAMED} AND {is_wanted}
           AND (t.part_of IS NULL OR %(with_parts)s) AND {_request_matches(only)}
         ORDER BY dated DESC, session_id, ordinal DESC, t.id LIMIT %(limit)s::bigint + %(skip)s)
        UNION ALL SELECT t.id, k.opened_at, NULL, NULL, {_claimed_or("k.state")}, true
        FROM {_MECHANISMS} AND {_IS_NAMED} AND {_claimed_or("k.state")} = ANY(%(outcomes)s)
          AND {_mechanism_matches(only)}
        ORDER BY {first} dated DESC, session_id, ordinal DESC, id {PAGE}
    """


_CAUSE_OF_WINDOW = f"""(
    SELECT {PENDING_CAUSE} FROM subjects q WHERE q.session_id = s.id AND q.question = 'review'
      AND q.judgment_id IS NULL AND NOT q.retired ORDER BY q.id LIMIT 1)
"""
_OF_REQUEST = f"""
    SELECT 'request' AS kind, s.key AS session_key, s.product_id, m.ordinal, m.at,
           (SELECT text FROM events WHERE id = m.event_id) AS request,
           -- A marked task does not say that a small judge wrote its title, so it has none.
           (SELECT details ->> 'title' FROM judgments j WHERE id = q.judgment_id
              AND (k.id IS NULL OR NOT {BY_SMALL_LOCAL_JUDGE})) AS title,
           j.details ->> 'basis' AS basis, coalesce(k.reason, j.details ->> 'reason') AS reason,
           coalesce(to_jsonb(nullif(k.missing, '{{}}')), j.details -> 'missing', (
               SELECT details -> 'missing' FROM judgments j
               WHERE id = agreed.id AND NOT {BY_SMALL_LOCAL_JUDGE}), '[]') AS missing,
           coalesce(k.marked_by, j.author) AS judged_by, k.id IS NOT NULL AS marked,
           coalesce(q.stale AND k.id IS NULL, false) AS stale,
           {BY_SMALL_LOCAL_JUDGE} AS small_local_judge,
           CASE WHEN k.id IS NOT NULL THEN NULL
                WHEN q.stale THEN q.pending_cause
                WHEN q.judgment_id IS NULL AND q.waits_for IS NOT NULL
                    THEN coalesce({_CAUSE_OF_WINDOW}, q.waits_for)
                ELSE {PENDING_CAUSE} END AS pending_cause,
           coalesce(j.id, agreed.id, (SELECT judgment_id FROM subjects
                                      WHERE key = m.id AND question = 'reading')) AS judgment_id
    FROM messages m JOIN sessions s ON s.id = m.session_id
    LEFT JOIN standing_marks k ON k.task_id = coalesce(t.part_of, t.id)
    LEFT JOIN subjects q ON q.key = {_VERDICT_KEY} AND q.question = 'verdict'
    LEFT JOIN judgments j ON j.id = q.judgment_id AND k.id IS NULL
    -- A mark that agrees with `not_done` keeps the verdict's quotes, and what it found missing.
    LEFT JOIN judgments agreed ON agreed.id = q.judgment_id AND agreed.label = 'not_done'
                              AND k.state = 'not_done'
    WHERE m.id = t.message_id
"""
_OF_MECHANISM = f"""
    SELECT 'mechanism', t.owner, h.product_id, NULL, k.opened_at, asked, asked, NULL, NULL,
           to_jsonb(k.missing), k.dropped_by, k.dropped_by IS NOT NULL, false, false,
           k.pending_cause,
           coalesce(k.journey_id, (SELECT max(judgment_id) FROM instances WHERE shape_id = h.id))
    FROM mechanisms k JOIN shapes h ON h.id = k.shape_id,
         {_MECHANISM_TITLE} asked WHERE k.task_id = t.id
"""


def newest_first(
    connection: Connection,
    scope: Scope,
    states: Sequence[str] = (),
    limit: int | None = None,
    task_id: str | None = None,
    *,
    with_parts: bool = False,
    only: TaskFilter = ANY_TASK,
    mechanisms_last: bool = False,
) -> list[Task]:
    """Lists tasks. `states` can also name a half of `not_done`: `UNFINISHED` or `UNPROVEN`.

    A folded task is left out, unless it or its request is named, or `with_parts`.
    """
    outcomes = [*(states or TASK_STATES)]
    outcomes += [UNFINISHED, UNPROVEN] if "not_done" in outcomes else []
    first = "is_mechanism," if mechanisms_last else ""
    query = f"""
        SELECT t.id, t.message_id, t.owner, t.part_of, kind, session_key, own.ordinal, at, request,
               title, basis, reason, missing, judged_by, marked, stale, small_local_judge,
               pending_cause, judgment_id,
               CASE WHEN outcome IN ('{UNFINISHED}', '{UNPROVEN}') THEN 'not_done' ELSE outcome
               END AS state, ARRAY[]::text[] AS evidence,
               (SELECT name FROM products WHERE id = product_id) AS product
        FROM ({_page(outcomes, only, first)}) page JOIN tasks t USING (id),
             LATERAL ({_OF_REQUEST} UNION ALL {_OF_MECHANISM}) own
        ORDER BY {first} dated DESC, session_id, page.ordinal DESC, id
    """
    values = scope.values(outcomes=outcomes, limit=limit, id=task_id, **only.values())
    with_parts = with_parts or bool(task_id or only.part_of)
    found = rows(connection, Task, query, values | {"with_parts": with_parts})
    cited = judgments.evidence(connection, [task.judgment_id for task in found if task.judgment_id])
    return [replace(task, evidence=cited.get(task.judgment_id or 0, [])) for task in found]


def by_id(connection: Connection, ids: Sequence[str]) -> dict[str, Task]:
    found = newest_first(connection, Scope(), only=TaskFilter(ids=ids)) if ids else []
    return {task.id: task for task in found}


def unfinished_ids(connection: Connection, scope: Scope) -> list[tuple[str, str | None, bool]]:
    """Lists the unfinished requests, claimed or not, each with its product and whether it waits.

    Those that wait for the operator are first, and then the newest.
    """
    query = f"""
        SELECT t.id, (SELECT name FROM products WHERE id = s.product_id),
               {_BASIS} IS NOT DISTINCT FROM 'waiting' AS waits
        FROM {_UNFINISHED}
        ORDER BY waits DESC, m.dated DESC, m.ordinal DESC, t.id
    """
    return connection.execute(query, scope.values(outcomes=[UNFINISHED]), prepare=False).fetchall()


def count_unfinished(connection: Connection, scope: Scope) -> int:
    query = f"SELECT count(*) FROM {_UNFINISHED}"
    return int(value(connection, query, scope.values(outcomes=[UNFINISHED])))


def count_by_verdict(connection: Connection, scope: Scope) -> Counter[str]:
    """`count_by_outcome`, with each claimed task counted as what it was judged to be."""
    query = f"SELECT {DECIDED}, count(*) FROM {REQUESTS} GROUP BY 1"
    return Counter(dict(connection.execute(query, scope.values(), prepare=False).fetchall()))


def count_by_outcome(
    connection: Connection, scope: Scope, only: TaskFilter = ANY_TASK
) -> Counter[str]:
    """The operator's requests by state, with `not_done` in its two halves."""
    matches, values = _request_matches(only), scope.values(**only.values())
    query = f"SELECT {_claimed_or(DECIDED)}, count(*) FROM {REQUESTS} AND {matches} GROUP BY 1"
    return Counter(dict(connection.execute(query, values, prepare=False).fetchall()))


def by_state(outcomes: Counter[str]) -> dict[str, int]:
    not_done = {"not_done": outcomes[UNFINISHED] + outcomes[UNPROVEN]}
    return {state: outcomes[state] for state in TASK_STATES} | not_done


def count_by_state(connection: Connection, scope: Scope) -> dict[str, int]:
    return by_state(count_by_outcome(connection, scope))


def ids_starting(connection: Connection, prefix: str) -> list[str]:
    """Finds up to two task ids with the prefix, an exact match first."""
    query = """
        SELECT id FROM tasks WHERE NOT withdrawn AND starts_with(id, %(prefix)s)
          AND (key = coalesce(message_id, key) OR starts_with(%(prefix)s, 'task-' || message_id))
        ORDER BY length(id) LIMIT 2
    """
    return column(connection, query, {"prefix": prefix})


def messages_of(connection: Connection, task: Task) -> list[TaskMessage]:
    query = """
        SELECT m.id AS message_id, s.key AS session_key, m.ordinal, m.at, j.label AS kind, e.text,
               CASE WHEN m.id = %(request)s THEN 'request' ELSE tie.relation END AS relation
        FROM (SELECT message_id, min(relation) AS relation FROM (
                  SELECT message_id, 'carried' AS relation FROM carriage WHERE task_id = %(task)s
                  UNION ALL SELECT message_id, 'carried' FROM continuations WHERE task_id = %(task)s
                  UNION ALL SELECT message_id, 'carried' FROM tasks WHERE id = %(task)s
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
        WHERE 'task-' || q.key = %s AND q.message_id = %s AND q.question = 'verdict'
        UNION ALL SELECT at, state, reason, marked_by FROM task_marks WHERE task_id = %s
        UNION ALL SELECT at, change, note, changed_by FROM task_history WHERE task_id = %s
        ORDER BY at
    """
    return rows(connection, TaskChange, query, (task.id, task.message_id, task.id, task.id))


def judged_since(connection: Connection, scope: Scope, since: datetime) -> list[str]:
    """Lists the tasks in scope whose verdicts are no older than this."""
    query = f"""
        SELECT t.id FROM {REQUESTS} AND q.key IN (
            SELECT own.key FROM judgments j
            JOIN subjects own ON own.id = j.subject_id AND own.judgment_id = j.id
            WHERE j.judged_at >= %(judged)s AND own.question = 'verdict')
    """
    return column(connection, query, scope.values(judged=since))


def finished_from_before(connection: Connection, scope: Scope) -> list[Task]:
    """Lists the done requests from before the period whose mark, or else last quote, is in it."""
    period = "tstzrange(%(begins)s, %(ends)s)"
    query = f"""
        SELECT t.id FROM {REQUESTS} AND {DECIDED} = 'done' AND t.id IN (
            SELECT task_id FROM standing_marks WHERE at <@ {period}
            UNION ALL (
                SELECT 'task-' || own.key FROM sessions recent
                JOIN events e ON e.session_id = recent.id JOIN citations c ON c.event_id = e.id
                JOIN judgments j ON j.id = c.judgment_id
                JOIN subjects own ON own.id = j.subject_id AND own.judgment_id = j.id
                WHERE recent.active_at >= %(begins)s AND j.label = 'done'
                GROUP BY 1 HAVING max(e.at) <@ {period}
                EXCEPT SELECT task_id FROM standing_marks))
    """
    before = replace(scope, since=None, until=scope.since)
    ids = column(connection, query, before.values(begins=scope.since, ends=scope.until))
    return [*by_id(connection, ids).values()]
