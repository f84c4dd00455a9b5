"""What scorecards are made of: credits, verdicts of instructions, and rates by model."""

from dataclasses import dataclass
from datetime import datetime

from oko_store.database import Connection, rows
from oko_store.subjects import PENDING_CAUSE

_MODEL_CALL = "sender = 'agent' AND type <> 'user' AND NOT sidechain"


@dataclass(frozen=True)
class EarnedRepair:
    defect: str
    priority: str
    revision: str
    session: str
    model: str | None


@dataclass(frozen=True)
class JudgedTurn:
    id: str
    session: str
    model: str | None
    state: str
    pending_cause: str | None


@dataclass(frozen=True)
class Counts:
    session: str
    model: str | None
    messages: int
    defects: int
    verdicts: int
    not_done: int


@dataclass(frozen=True)
class ModelCall:
    call: str
    at: datetime | None
    model: str | None


def earned_repairs(connection: Connection) -> list[EarnedRepair]:
    """Released, and never reopened."""
    query = """
        SELECT d.id AS defect, d.priority, r.repository || '@' || r.commit AS revision,
               r.repaired_by AS session, r.model
        FROM repairs r JOIN defects d ON d.id = r.defect_id
        WHERE r.released_in IS NOT NULL AND r.reopened_at IS NULL AND r.repaired_by IS NOT NULL
        ORDER BY r.id
    """
    return rows(connection, EarnedRepair, query)


def judged_turns(connection: Connection) -> list[JudgedTurn]:
    """Each turn that was sent to an executor, and each instruction that has no turn yet."""
    query = f"""
        SELECT q.key AS id, s.key AS session, coalesce(j.label, 'pending') AS state,
               {PENDING_CAUSE} AS pending_cause,
               (SELECT e.model FROM events turn JOIN events e USING (session_id)
                WHERE turn.id = (q.about ->> 'event')::bigint AND e.position > turn.position
                  AND e.model IS NOT NULL ORDER BY e.position LIMIT 1) AS model
        FROM subjects q JOIN sessions s ON s.id = q.session_id
        LEFT JOIN judgments j ON j.id = q.judgment_id
        WHERE q.question = 'instruction' AND NOT q.retired
        UNION ALL SELECT id, session, 'pending', 'its turn has not been indexed', NULL FROM sends
        WHERE defect_id IS NOT NULL AND event_id IS NULL
    """
    return rows(connection, JudgedTurn, query)


def counts(connection: Connection, session: str | None) -> list[Counts]:
    """A message counts for the model that answered it; a defect, for the one that it quotes."""
    query = f"""
        WITH message AS (
            SELECT m.id, s.key, coalesce(
                (SELECT model FROM events WHERE session_id = s.id AND position > e.position
                   AND {_MODEL_CALL} ORDER BY position LIMIT 1),
                (SELECT model FROM events WHERE session_id = s.id AND position < e.position
                   AND {_MODEL_CALL} ORDER BY position DESC LIMIT 1)) AS model
            FROM messages m JOIN events e ON e.id = m.event_id
            JOIN sessions s ON s.id = m.session_id
            WHERE s.key = coalesce(%(session)s, s.key))
        SELECT key AS session, model, count(*) FILTER (WHERE what = 'message') AS messages,
               count(*) FILTER (WHERE what = 'defect') AS defects,
               count(*) FILTER (WHERE what IN ('verdict', 'not done')) AS verdicts,
               count(*) FILTER (WHERE what = 'not done') AS not_done
        FROM (
            SELECT m.key, m.model, 'message' AS what FROM message m
            JOIN subjects q ON q.message_id = m.id AND q.question = 'reflection'
            WHERE q.judgment_id IS NOT NULL
            UNION ALL SELECT m.key, (
                SELECT e.model FROM citations c JOIN events e ON e.id = c.event_id
                WHERE c.judgment_id = i.judgment_id AND e.sender = 'agent' LIMIT 1), 'defect'
            FROM instances i JOIN subjects q ON q.judgment_id = i.judgment_id
            JOIN message m ON m.id = q.message_id
            UNION ALL SELECT m.key, m.model,
                CASE coalesce(k.state, j.label) WHEN 'not_done' THEN 'not done' ELSE 'verdict' END
            FROM message m JOIN tasks t ON t.message_id = m.id AND NOT t.withdrawn
            LEFT JOIN standing_marks k ON k.task_id = t.id
            LEFT JOIN subjects q ON q.message_id = m.id AND q.question = 'verdict'
            LEFT JOIN judgments j ON j.id = q.judgment_id AND k.id IS NULL
            WHERE coalesce(k.state, j.label) IN ('done', 'not_done')
              AND j.details ->> 'basis' IS DISTINCT FROM 'unproven'
        ) counted GROUP BY 1, 2
    """
    return rows(connection, Counts, query, {"session": session})


def call_before(connection: Connection, message_id: str) -> ModelCall | None:
    query = f"""
        SELECT coalesce(call_id, 'on line ' || line) AS call, at, model FROM events
        JOIN (SELECT e.session_id, e.position AS said
              FROM messages m JOIN events e ON e.id = m.event_id
              WHERE m.id = %(id)s) message USING (session_id)
        WHERE position < said AND {_MODEL_CALL}
        ORDER BY position DESC LIMIT 1
    """
    return next(iter(rows(connection, ModelCall, query, {"id": message_id})), None)
