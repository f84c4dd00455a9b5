"""Shapes as people and programs read them, ranked by their open instances."""

from dataclasses import dataclass, replace

from oko_store import judgments
from oko_store.database import Connection, rows
from oko_store.judgments import Evidence
from oko_store.scope import PAGE, Scope, fault_in_scope, quoted_model

_QUOTED_INSTANCES = 3


@dataclass(frozen=True)
class ShapeEntry:
    id: str
    name: str
    product: str
    open_instances: int
    instances: int
    repeated: bool
    defects: list[str]
    sessions: list[str]
    models: list[str]
    task: str | None
    task_state: str | None
    owner: str | None
    pending_cause: str | None
    judgment_ids: list[int]
    evidence: list[Evidence]
    """Of its newest few instances."""


def ranked(
    connection: Connection,
    scope: Scope,
    shape_id: str | None = None,
    limit: int | None = None,
    *,
    only_repeated: bool = False,
) -> list[ShapeEntry]:
    """A shape is in scope if any instance is, and is counted whole. Pending ones are left out."""
    query = f"""
        WITH instance AS (
            SELECT i.*, ({fault_in_scope("i.judgment_id")}) AS in_scope FROM instances i
            LEFT JOIN sessions s ON s.id = i.session_id LEFT JOIN messages m ON m.id = i.message_id
            WHERE (%(shape)s::text IS NULL OR i.shape_id = %(shape)s) AND (i.is_judged OR EXISTS (
                SELECT FROM defect_evidence v JOIN subjects own ON own.id = v.subject_id
                WHERE v.defect_id = i.id AND own.judgment_id IS NOT NULL OFFSET 0))
        ), page AS (
            SELECT h.id, h.name, h.product_id, h.number,
                   count(i.id) FILTER (WHERE i.state <> 'closed') AS open_instances,
                   count(i.id) AS instances, count(DISTINCT i.session_id) > 1 AS repeated,
                   array_remove(array_agg(i.id ORDER BY i.number DESC), NULL) AS defects,
                   array_agg(i.session_id) AS session_ids, array_remove(
                       array_agg(i.judgment_id ORDER BY i.number DESC), NULL) AS judgment_ids
            FROM shapes h LEFT JOIN instance i ON i.shape_id = h.id
            WHERE %(shape)s::text IS NULL OR h.id = %(shape)s GROUP BY h.id
            HAVING (bool_or(i.in_scope) OR h.id = %(shape)s) AND (NOT %(only_repeated)s
                   OR count(DISTINCT i.session_id) > 1 AND bool_or(i.state <> 'closed'))
            ORDER BY open_instances DESC, instances DESC, h.number {PAGE})
        SELECT h.id, h.name, p.name AS product, open_instances, instances, repeated, defects,
               ARRAY(SELECT key FROM sessions WHERE id = ANY(session_ids) ORDER BY 1) AS sessions,
               array_remove(ARRAY(SELECT DISTINCT {quoted_model("own")}
                                  FROM unnest(judgment_ids) own ORDER BY 1), NULL) AS models,
               t.id AS task, k.state AS task_state, t.owner, k.pending_cause, judgment_ids,
               ARRAY[]::text[] AS evidence
        FROM page h JOIN products p ON p.id = h.product_id
        LEFT JOIN mechanisms k ON k.shape_id = h.id LEFT JOIN tasks t ON t.id = k.task_id
        ORDER BY open_instances DESC, instances DESC, h.number
    """
    values = scope.values(shape=shape_id, limit=limit, only_repeated=only_repeated)
    found = rows(connection, ShapeEntry, query, values)
    quoted = {shape.id: shape.judgment_ids[:_QUOTED_INSTANCES] for shape in found}
    cited = judgments.evidence(connection, [j for own in quoted.values() for j in own])
    return [replace(s, evidence=[quote for j in quoted[s.id] for quote in cited[j]]) for s in found]
