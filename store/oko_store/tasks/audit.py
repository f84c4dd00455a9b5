"""What covers each operator message, and which messages have no reading."""

from dataclasses import dataclass
from datetime import datetime

from oko_store.database import Connection, rows
from oko_store.judging import health
from oko_store.judging.subjects import IN_SCOPE
from oko_store.scope import SESSION_IN_SCOPE, Scope


@dataclass(frozen=True)
class MessageStart:
    message_id: str
    session_key: str
    ordinal: int
    at: datetime | None
    kind: str | None
    text: str
    """Only its start."""


@dataclass(frozen=True)
class Audited(MessageStart):
    is_tied: bool
    """Carried by a task, or linked to a task or a registered defect."""
    reflected: str | None
    """The defect that its current reflection recorded."""
    lost_defect: str | None
    """One that it is linked to, and that is no longer registered."""
    likeness: str | None
    """Equal for messages with the same time and words."""
    is_in_lake: bool

    @property
    def is_covered(self) -> bool:
        return self.is_tied or self.reflected is not None


def messages_in(connection: Connection, scope: Scope) -> list[Audited]:
    """Lists messages with what covers each."""
    registered = "SELECT id FROM defects WHERE state <> 'withdrawn'"
    query = f"""
        SELECT m.id AS message_id, s.key AS session_key, m.ordinal, m.at, j.label AS kind,
               left(e.text, 300) AS text, m.at || md5(e.text) AS likeness,
               EXISTS (SELECT FROM carriage WHERE message_id = m.id) OR EXISTS (
                   SELECT FROM links WHERE message_id = m.id
                     AND (task_id IS NOT NULL OR defect_id IN ({registered}))) AS is_tied,
               (SELECT min(v.defect_id) FROM subjects q
                JOIN defect_evidence v ON v.subject_id = q.id
                WHERE q.message_id = m.id AND q.judgment_id IS NOT NULL AND v.stands
                  AND v.defect_id IN ({registered})) AS reflected,
               (SELECT min(defect_id) FROM links
                WHERE message_id = m.id AND defect_id NOT IN ({registered})) AS lost_defect,
               f.origin = 'lake'
                   OR EXISTS (SELECT FROM event_aliases WHERE event_id = e.id) AS is_in_lake
        FROM messages m
        JOIN sessions s ON s.id = m.session_id
        JOIN events e ON e.id = m.event_id
        JOIN sources f ON f.id = e.source_id
        LEFT JOIN subjects r ON r.message_id = m.id AND r.question = 'reading'
        LEFT JOIN judgments j ON j.id = r.judgment_id
        WHERE {SESSION_IN_SCOPE}
        ORDER BY s.active_at, s.key, m.ordinal
    """
    return rows(connection, Audited, query, scope.values())


@dataclass(frozen=True)
class ReadingCoverage:
    remaining: int
    oldest_at: datetime | None
    undated: int
    refusal: str | None
    """The judge's last, while any remain."""


def unread_in(connection: Connection, scope: Scope) -> ReadingCoverage:
    query = f"""
        SELECT count(*), min(m.at), count(*) - count(m.at),
               min(q.pending_cause) FILTER (WHERE q.failures > 0)
        FROM {IN_SCOPE} AND q.question = 'reading' AND q.judgment_id IS NULL
    """
    [(remaining, oldest_at, undated, own)] = connection.execute(
        query, scope.values(), prepare=False
    )
    observed = health.latest(connection) if remaining else None
    # A message's own cause outlives the service that gave it, so any observation overrules it.
    return ReadingCoverage(remaining, oldest_at, undated, observed.refusal if observed else own)
