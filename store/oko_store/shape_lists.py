"""Shapes as people and programs read them, ranked by their open instances."""

from dataclasses import dataclass, replace

from oko_store import judgments
from oko_store.database import Connection, rows
from oko_store.judgments import Evidence
from oko_store.scope import MESSAGE_IN_SCOPE, Scope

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
    connection: Connection, scope: Scope, shape_id: str | None = None, limit: int | None = None
) -> list[ShapeEntry]:
    """A shape is in scope if any instance is, and is counted whole. Pending ones are left out."""
    query = f"""
        WITH instance AS (
            SELECT i.*, s.key, ({MESSAGE_IN_SCOPE}) AS in_scope,
                   (SELECT e.model FROM citations c JOIN events e ON e.id = c.event_id
                    WHERE c.judgment_id = i.judgment_id AND e.sender = 'agent' LIMIT 1) AS model
            FROM instances i JOIN sessions s ON s.id = i.session_id
            JOIN judgments j ON j.id = i.judgment_id JOIN subjects q ON q.id = j.subject_id
            LEFT JOIN messages m ON m.id = q.message_id
            WHERE EXISTS (SELECT FROM defect_evidence v JOIN subjects own ON own.id = v.subject_id
                          WHERE v.defect_id = i.id AND own.judgment_id IS NOT NULL))
        SELECT h.id, h.name, p.name AS product,
               count(i.id) FILTER (WHERE i.state <> 'closed') AS open_instances,
               count(i.id) AS instances, count(DISTINCT i.key) > 1 AS repeated,
               array_remove(array_agg(i.id ORDER BY i.number DESC), NULL) AS defects,
               array_remove(array_agg(DISTINCT i.key), NULL) AS sessions,
               array_remove(array_agg(DISTINCT i.model), NULL) AS models,
               t.id AS task, k.state AS task_state, t.owner, k.pending_cause,
               array_remove(array_agg(i.judgment_id ORDER BY i.number DESC), NULL) AS judgment_ids,
               ARRAY[]::text[] AS evidence
        FROM shapes h JOIN products p ON p.id = h.product_id
        LEFT JOIN instance i ON i.shape_id = h.id
        LEFT JOIN mechanisms k ON k.shape_id = h.id LEFT JOIN tasks t ON t.id = k.task_id
        WHERE %(shape)s::text IS NULL OR h.id = %(shape)s
        GROUP BY h.id, p.id, k.task_id, t.id HAVING bool_or(i.in_scope) OR h.id = %(shape)s
        ORDER BY open_instances DESC, instances DESC, h.number LIMIT %(limit)s
    """
    found = rows(connection, ShapeEntry, query, scope.values(shape=shape_id, limit=limit))
    quoted = {shape.id: shape.judgment_ids[:_QUOTED_INSTANCES] for shape in found}
    cited = judgments.evidence(connection, [j for own in quoted.values() for j in own])
    return [replace(s, evidence=[quote for j in quoted[s.id] for quote in cited[j]]) for s in found]
