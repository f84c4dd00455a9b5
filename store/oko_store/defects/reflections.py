"""The reflection queue as people read it: each message, its judgment or why it has none."""

from dataclasses import dataclass
from datetime import datetime

from oko.fields import Record
from oko_store.database import Connection, rows
from oko_store.judging.subjects import PENDING_CAUSE
from oko_store.scope import MESSAGE_IN_SCOPE, PAGE, Scope

SESSION_OF_LIKELY_COMPLAINT = """(
    SELECT CASE WHEN reading.id IS NULL OR reading.label = 'correction'
                  OR reading.details @> '{"frustrated": true}' THEN s.id END
    FROM subjects r LEFT JOIN judgments reading ON reading.id = r.judgment_id
    WHERE r.message_id = m.id AND r.question = 'reading')
"""
"""An expression on `messages m` and `sessions s`. Null for a message that was read as calm."""


@dataclass(frozen=True)
class ReflectionEntry:
    id: str
    """The message's id, the observation's, or that of a turn that another session sent."""
    session_key: str
    ordinal: int | None
    at: datetime | None
    """The message's original time. An observation has none."""
    observation: Record | None
    quote: str
    source: dict[str, str | int]
    context: str | None
    """The end of the answer that the message follows."""
    state: str
    """`pending`, or the judgment's label."""
    defect: str | None
    judged_by: str | None
    pending_cause: str | None


def entries(
    connection: Connection, scope: Scope, only_pending: bool, limit: int | None
) -> list[ReflectionEntry]:
    query = f"""
        SELECT q.key AS id, s.key AS session_key, m.ordinal, e.text AS quote,
               CASE WHEN q.question <> 'observation' THEN e.at END AS at,
               q.about -> 'fields' AS observation,
               json_build_object('path', f.path, 'line', e.line) AS source,
               (SELECT right(text, 300) FROM current_events
                WHERE session_id = s.id AND position < e.position AND type = 'assistant'
                  AND sender = 'agent' AND NOT sidechain
                ORDER BY position DESC LIMIT 1) AS context,
               coalesce(j.label, 'pending') AS state, d.defect_id AS defect,
               j.author AS judged_by, {PENDING_CAUSE} AS pending_cause
        FROM subjects q
        JOIN sessions s ON s.id = q.session_id
        LEFT JOIN messages m ON m.id = q.message_id
        JOIN events e ON e.id = coalesce(m.event_id, (q.about ->> 'event')::bigint)
        JOIN sources f ON f.id = e.source_id
        LEFT JOIN judgments j ON j.id = q.judgment_id
        LEFT JOIN defect_evidence d ON d.subject_id = q.id AND d.stands
        WHERE q.question IN ('reflection', 'observation', 'instruction') AND NOT q.retired
          AND {MESSAGE_IN_SCOPE} AND (q.judgment_id IS NULL OR NOT %(only_pending)s)
        ORDER BY s.active_at DESC, s.key, m.ordinal, q.id {PAGE}
    """
    values = scope.values(only_pending=only_pending, limit=limit)
    return rows(connection, ReflectionEntry, query, values)
