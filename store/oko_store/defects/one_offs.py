"""One-off repairs, and the sessions that are pending."""

from dataclasses import dataclass
from datetime import datetime

from oko_store.database import Connection, rows
from oko_store.judging.subjects import PENDING_CAUSE
from oko_store.scope import ACTIVE_IN_SCOPE, BY_SMALL_LOCAL_JUDGE, Scope, in_period, of_model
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
