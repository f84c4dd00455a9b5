"""One-off repairs, and the windows of calls that they are looked for in."""

from dataclasses import dataclass
from datetime import datetime

from oko.one_offs import Policy
from oko.questions.one_off import Step
from oko.subjects import NewSubject
from oko_store.database import Connection, rows
from oko_store.judging.subjects import PENDING_CAUSE
from oko_store.scope import ACTIVE_IN_SCOPE, BY_SMALL_LOCAL_JUDGE, Scope, in_period, of_model
from oko_store.sessions import events
from oko_store.tasks.linkage import SURVEYED


@dataclass(frozen=True)
class OneOffFinding:
    id: str
    session_key: str
    product: str | None
    at: datetime | None
    key: str | None
    """The runtime's id for the call."""
    tool: str | None
    category: str
    summary: str
    quote: str
    command: str
    source: dict[str, str | int]
    outcome: str
    followed_by_commit: bool
    model: str | None
    judged_by: str
    small_local_judge: bool
    judgment_id: int


@dataclass(frozen=True)
class PendingSession:
    session_key: str
    cause: str


_WINDOWS_PENDING = "subjects q WHERE question = 'oneoff' AND NOT retired AND judgment_id IS NULL"
_IS_PENDING = f"({SURVEYED.is_behind} OR s.id IN (SELECT session_id FROM {_WINDOWS_PENDING}))"
_CAUSE = f"""
    CASE WHEN {SURVEYED.is_behind} THEN 'it, or the detector, has changed since the last sync'
         ELSE (SELECT {PENDING_CAUSE} FROM {_WINDOWS_PENDING} AND q.session_id = s.id
               ORDER BY q.failures DESC, q.id LIMIT 1) END
"""


def newest_first(connection: Connection, scope: Scope, detector: str) -> list[OneOffFinding]:
    query = f"""
        WITH last_commit AS MATERIALIZED (
            SELECT c.session_id, max(e.position) AS position
            FROM commits c JOIN events e ON e.id = c.call GROUP BY 1)
        SELECT 'oneoff-' || e.id AS id, s.key AS session_key, p.name AS product, e.at,
               e.call_id AS key, e.tool_name AS tool, f.category, f.summary, c.quote,
               e.text AS command, json_build_object('path', file.path, 'line', e.line) AS source,
               f.outcome, coalesce(last_commit.position > e.position, false) AS followed_by_commit,
               e.model, j.author AS judged_by, {BY_SMALL_LOCAL_JUDGE} AS small_local_judge,
               f.judgment_id
        FROM one_offs f
        JOIN sessions s ON s.id = f.session_id
        JOIN events e ON e.id = f.call
        JOIN sources file ON file.id = e.source_id
        JOIN judgments j ON j.id = f.judgment_id
        JOIN citations c ON (c.judgment_id, c.event_id, c.start) = (f.judgment_id, f.call, f.start)
        LEFT JOIN products p ON p.id = s.product_id
        LEFT JOIN last_commit ON last_commit.session_id = s.id
        WHERE {ACTIVE_IN_SCOPE} AND NOT {_IS_PENDING}
          AND {in_period("coalesce(e.at, s.active_at)")} AND {of_model("e.model")}
        ORDER BY coalesce(e.at, s.active_at) DESC, s.key, e.position DESC
    """
    return rows(connection, OneOffFinding, query, scope.values(rules=detector))


def pending_sessions(connection: Connection, scope: Scope, detector: str) -> list[PendingSession]:
    query = f"""
        SELECT s.key AS session_key, {_CAUSE} AS cause FROM sessions s
        WHERE {ACTIVE_IN_SCOPE} AND {_IS_PENDING} ORDER BY s.active_at DESC, s.key
    """
    return rows(connection, PendingSession, query, scope.values(rules=detector))


# Sized so that a window takes about 6,000 tokens, and holds at most 75 calls.
_WINDOW_BYTES = 19_500
_MOST_BYTES_OF_CALL = 400
_BYTES_AROUND_CALL = 260


def of_session(connection: Connection, session_id: int, policy: Policy) -> list[NewSubject]:
    """Cuts the session's calls into windows.

    Calls are taken in the order that they were stored, so new ones change only the last window.
    """
    found = connection.execute(
        f"""
        WITH placed AS (
            SELECT e.id, e.type, e.tool_name, e.position, octet_length(e.text) AS size,
                   (max(ARRAY[e.position, e.id]) FILTER (WHERE e.sender = 'operator')
                        OVER (ORDER BY e.position))[2] AS request,
                   e.position > coalesce(max(e.position) FILTER (WHERE e.sender = 'operator')
                                             OVER (), -1) AS is_open,
                   CASE WHEN {events.IS_PAIRED}
                        THEN max(e.id) FILTER (WHERE e.type = 'tool_result') OVER same_call
                   END AS result
            FROM current_events e WHERE e.session_id = %(session)s WINDOW {events.SAME_CALL}
        ), call AS (
            SELECT *, sum(least(size, {_MOST_BYTES_OF_CALL}) + {_BYTES_AROUND_CALL})
                          OVER (ORDER BY id) / {_WINDOW_BYTES} AS part
            FROM placed
            WHERE type = 'tool_call' AND size > 0
              AND lower(coalesce(tool_name, '')) <> ALL(%(read_only)s::text[])
              -- What follows a fork's copy of a message is a copy too.
              AND (request IS NULL OR EXISTS (SELECT FROM messages WHERE event_id = request))
        ), part AS (
            SELECT part, bool_or(is_open) AS is_open,
                   jsonb_agg(jsonb_build_array(request, id, result) ORDER BY position) AS steps
            FROM call GROUP BY part)
        SELECT part, md5(steps::text), steps, is_open FROM part ORDER BY part
        """,
        {"session": session_id, "read_only": policy.read_only_tools},
        prepare=False,
    )
    return [
        NewSubject(
            f"calls-{session_id}-{part}",
            f"{policy.detector} {digest}",
            None,
            {"steps": steps},
            is_open,
        )
        for part, digest, steps, is_open in found
    ]


def load(connection: Connection, steps: list[list[int]]) -> list[Step]:
    loaded = events.by_id(connection, [event_id for step in steps for event_id in step])
    return [
        Step(loaded.get(request), loaded[call], loaded.get(result))
        for request, call, result in steps
    ]
