"""The reflection queue: which messages are asked about, and each one's judgment or cause."""

from dataclasses import dataclass
from datetime import datetime

from oko.fields import Record
from oko_store.database import Connection, rows, value
from oko_store.judging.subjects import IN_SCOPE, PENDING_CAUSE
from oko_store.judging.windows import IS_UNREVIEWED, WINDOWS
from oko_store.scope import MESSAGE_IN_SCOPE, PAGE, Scope

_IS_COMPLAINT = """EXISTS (
    SELECT FROM subjects r JOIN judgments reading ON reading.id = r.judgment_id
    WHERE r.key = q.key AND r.question = 'reading'
      AND (reading.label = 'correction' OR reading.details @> '{"frustrated": true}'))
"""
IS_NOT_FOR_REVIEW = f"""{_IS_COMPLAINT} OR q.judgment_id IS NULL AND NOT EXISTS (
    SELECT FROM subjects w WHERE w.session_id = q.session_id AND w.question = 'review'
      AND {IS_UNREVIEWED})
"""
"""A condition on `subjects q`: it is a complaint, or no review is left to settle it."""
WAS_SETTLED_BY_REVIEW = """
    EXISTS (SELECT FROM judgments WHERE id = q.judgment_id AND found_in IS NOT NULL)
"""


@dataclass(frozen=True)
class Reviewed:
    subject_id: int
    event_id: int
    answer_id: int
    has_defect: bool


def reviewed_and_calm(connection: Connection, session_id: int) -> list[Reviewed]:
    """Lists the messages that were read as no complaint, and whose turns are reviewed.

    Only those that are pending, or that have gained or lost a defect since a review settled them.
    """
    has_defect = """EXISTS (
        SELECT FROM subjects own JOIN defect_evidence v ON v.subject_id = own.id
        WHERE own.message_id = q.key AND v.stands)
    """
    query = f"""
        WITH w AS MATERIALIZED (
            SELECT * FROM {WINDOWS} w WHERE session_id = %(session)s AND NOT retired
        ), turn AS (
            SELECT m.id, m.event_id, e.position, lead(e.position) OVER (ORDER BY e.position) AS next
            FROM messages m JOIN events e ON e.id = m.event_id WHERE m.session_id = %(session)s)
        SELECT q.id AS subject_id, turn.event_id, max(w.settled_id) AS answer_id,
               {has_defect} AS has_defect
        FROM turn JOIN subjects q ON q.key = turn.id AND q.question = 'reflection'
        JOIN subjects r ON r.key = turn.id AND r.question = 'reading'
        JOIN w ON w.through >= turn.position AND (w.after + 1 < turn.next OR turn.next IS NULL)
        WHERE (q.judgment_id IS NULL
               OR (q.outcome = 'divergence') <> {has_defect} AND {WAS_SETTLED_BY_REVIEW})
          AND (r.judgment_id IS NOT NULL OR r.failures > 0) AND NOT {_IS_COMPLAINT}
        GROUP BY q.id, turn.event_id HAVING NOT bool_or({IS_UNREVIEWED}) ORDER BY q.id
    """
    return rows(connection, Reviewed, query, {"session": session_id})


def reopen_complaints(connection: Connection, session_id: int) -> None:
    """Makes pending the messages that a review settled, and that now read as complaints."""
    query = f"""
        UPDATE subjects q SET judgment_id = NULL WHERE session_id = %s AND question = 'reflection'
          AND {WAS_SETTLED_BY_REVIEW} AND {_IS_COMPLAINT}
    """
    connection.execute(query, (session_id,))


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
               coalesce(j.label, 'pending') AS state, coalesce(d.defect_id, (
                   SELECT min(defect_id) FROM subjects f JOIN defect_evidence ON subject_id = f.id
                   WHERE f.message_id = m.id AND stands AND j.label = 'divergence')) AS defect,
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


def count_judged_since(connection: Connection, scope: Scope, since: datetime) -> int:
    query = f"""
        SELECT count(*) FROM {IN_SCOPE} AND q.question = 'reflection'
          AND q.judgment_id IN (SELECT id FROM judgments WHERE judged_at >= %(judged)s)
    """
    return int(value(connection, query, scope.values(judged=since)))


def message_at(connection: Connection, event_id: int) -> str | None:
    found: str | None = value(
        connection, "SELECT id FROM messages WHERE event_id = %s", (event_id,)
    )
    return found
