"""What scorecards are made of: credits, verdicts of instructions, and rates by model."""

from dataclasses import dataclass
from datetime import datetime

from oko.labels import UNFINISHED
from oko_store.database import Connection, first_row, rows
from oko_store.judging.subjects import PENDING_CAUSE
from oko_store.reports.rates import FAULTS, JUDGED_MESSAGES
from oko_store.scope import Scope, quoted_model
from oko_store.sessions.turns import IS_WORK
from oko_store.tasks.task_lists import DECIDED, REQUESTS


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
    runtime: str | None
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
    """Lists the repairs that earn credit: those released, and never reopened."""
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
               (SELECT e.model FROM events turn JOIN current_events e USING (session_id)
                WHERE turn.id = (q.about ->> 'event')::bigint AND e.position > turn.position
                  AND e.model IS NOT NULL ORDER BY e.position LIMIT 1) AS model
        FROM subjects q JOIN sessions s ON s.id = q.session_id
        LEFT JOIN judgments j ON j.id = q.judgment_id
        WHERE q.question = 'instruction' AND NOT q.retired
        UNION ALL SELECT id, session, 'pending', 'its turn has not been indexed', NULL FROM sends
        WHERE defect_id IS NOT NULL AND event_id IS NULL
    """
    return rows(connection, JudgedTurn, query)


def counts_by_model(connection: Connection, scope: Scope) -> list[Counts]:
    """Counts by runtime and model: messages and verdicts as answered, defects as quoted."""
    query = f"""
        SELECT runtime, model, sum(messages)::int AS messages, sum(defects)::int AS defects,
               sum(verdicts)::int AS verdicts, sum(not_done)::int AS not_done
        FROM (
            SELECT s.runtime, m.model, count(*), 0, 0, 0 FROM {JUDGED_MESSAGES} GROUP BY 1, 2
            UNION ALL SELECT s.runtime, {quoted_model("i.judgment_id")}, 0, 1, 0, 0 FROM {FAULTS}
            UNION ALL SELECT s.runtime, m.model, 0, 0, count(*),
                             count(*) FILTER (WHERE {DECIDED} = '{UNFINISHED}')
            FROM {REQUESTS} AND {DECIDED} IN ('done', '{UNFINISHED}')
              AND (k.id IS NOT NULL OR q.outcome = 'done' OR NOT EXISTS (
                  SELECT FROM judgments
                  WHERE id = q.judgment_id AND details ->> 'basis' = 'waiting'))
            GROUP BY 1, 2
        ) counted (runtime, model, messages, defects, verdicts, not_done) GROUP BY 1, 2
    """
    return rows(connection, Counts, query, scope.values())


def call_before(connection: Connection, message_id: str) -> ModelCall | None:
    """Finds the agent's last answer or tool call before the message."""
    query = f"""
        SELECT coalesce(call_id, 'on line ' || line) AS call, at, model FROM current_events
        JOIN (SELECT e.session_id, e.position AS said
              FROM messages m JOIN events e ON e.id = m.event_id
              WHERE m.id = %(id)s) message USING (session_id)
        WHERE position < said AND sender = 'agent' AND {IS_WORK}
        ORDER BY position DESC LIMIT 1
    """
    return first_row(connection, ModelCall, query, {"id": message_id})
