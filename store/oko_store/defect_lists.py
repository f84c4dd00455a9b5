"""Defects as people and programs read them, each with its quotes."""

from dataclasses import dataclass, replace
from datetime import datetime

from oko_store import judgments
from oko_store.database import Connection, rows
from oko_store.judgments import Evidence
from oko_store.scope import MESSAGE_IN_SCOPE, Scope


@dataclass(frozen=True)
class Defect:
    id: str
    product: str | None
    title: str
    state: str
    priority: str
    shape: str | None
    label: str
    session_key: str
    message_id: str
    ordinal: int
    at: datetime | None
    model: str | None
    """The model whose act drew the operator's words."""
    judged_by: str
    small_local_judge: bool
    pending: bool
    """Its evidence has changed since it was judged, so totals leave it out."""
    recorded_at: datetime
    judgment_ids: list[int]
    evidence: list[Evidence]


@dataclass(frozen=True)
class Change:
    at: datetime
    change: str
    note: str | None
    changed_by: str | None


def newest_first(
    connection: Connection,
    scope: Scope,
    states: list[str] | None = None,
    defect_id: str | None = None,
    limit: int | None = None,
) -> list[Defect]:
    """A defect is in scope if any of its messages is, and is described by its first."""
    query = f"""
        WITH shown AS (
            SELECT v.defect_id, v.judgment_id, v.stands, q.judgment_id IS NULL AS pending,
                   m.id AS message_id, m.ordinal, m.at, s.key AS session_key, s.product_id,
                   coalesce(m.at, s.active_at) AS dated, ({MESSAGE_IN_SCOPE}) AS in_scope,
                   bool_or(v.stands) OVER (PARTITION BY v.defect_id) AS any_stands
            FROM defect_evidence v
            JOIN subjects q ON q.id = v.subject_id
            JOIN messages m ON m.id = q.message_id
            JOIN sessions s ON s.id = m.session_id
            WHERE %(defect)s::text IS NULL OR v.defect_id = %(defect)s
        ), summary AS (
            SELECT defect_id, array_agg(judgment_id ORDER BY ordinal) AS judgment_ids,
                   bool_and(pending) AS pending, max(dated) AS dated
            FROM shown WHERE stands OR NOT any_stands GROUP BY defect_id HAVING bool_or(in_scope)
        )
        SELECT d.id, p.name AS product, d.title, d.state, d.priority, NULL AS shape, j.label,
               first.session_key, first.message_id, first.ordinal, first.at,
               (SELECT e.model FROM citations c JOIN events e ON e.id = c.event_id
                WHERE c.judgment_id = j.id AND e.sender = 'agent' LIMIT 1) AS model,
               j.author AS judged_by, j.service = 'embedded' AS small_local_judge,
               summary.pending, d.recorded_at, summary.judgment_ids,
               ARRAY[]::text[] AS evidence
        FROM summary
        JOIN defects d ON d.id = summary.defect_id
        JOIN shown first ON first.judgment_id = summary.judgment_ids[1]
        JOIN judgments j ON j.id = first.judgment_id
        LEFT JOIN products p ON p.id = first.product_id
        WHERE %(states)s::text[] IS NULL OR d.state = ANY(%(states)s)
        ORDER BY summary.dated DESC, first.session_key, first.ordinal DESC LIMIT %(limit)s
    """
    found = rows(
        connection, Defect, query, scope.values(states=states, defect=defect_id, limit=limit)
    )
    cited = judgments.evidence(connection, [j for defect in found for j in defect.judgment_ids])
    return [
        replace(defect, evidence=[quote for j in defect.judgment_ids for quote in cited[j]])
        for defect in found
    ]


def history(connection: Connection, defect_id: str) -> list[Change]:
    query = (
        "SELECT at, change, note, changed_by FROM defect_history WHERE defect_id = %s ORDER BY id"
    )
    return rows(connection, Change, query, (defect_id,))
