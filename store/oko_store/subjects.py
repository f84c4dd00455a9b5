"""Subjects: what each question has yet to be asked about, and why it has not been."""

from dataclasses import dataclass
from datetime import datetime

from oko_store.database import Connection, rows, value
from oko_store.scope import MESSAGE_IN_SCOPE, Scope

QUIET_MINUTES = 10

IN_SCOPE = f"""
    subjects q JOIN messages m ON m.id = q.message_id JOIN sessions s ON s.id = m.session_id
    WHERE {MESSAGE_IN_SCOPE}
"""
IS_CLOSED = "(q.closes_at IS NULL OR q.closes_at <= now() OR %(named)s)"
# With the judgment that it is to replace, so that a job never overwrites a later one.
JOB_INPUT = "q.fingerprint || coalesce(' ' || q.judgment_id, '')"
# What a person recorded has no service, and is never asked again.
_IS_STALE = """
    EXISTS (SELECT FROM judgments j WHERE j.id = q.judgment_id AND j.service IS NOT NULL
            AND (j.asked IS DISTINCT FROM %(model)s OR j.version < %(version)s))
"""
PENDING_CAUSE = f"""
    CASE WHEN q.judgment_id IS NOT NULL THEN NULL
         WHEN q.pending_cause IS NOT NULL THEN q.pending_cause
         WHEN q.closes_at > now()
             THEN 'its session was active in the last {QUIET_MINUTES} minutes'
         ELSE 'not asked yet' END
"""


@dataclass(frozen=True)
class Subject:
    id: int
    message_id: str
    fingerprint: str
    judgment_id: int | None
    settled_id: int | None

    @property
    def job_input(self) -> str:
        """As `JOB_INPUT` has it."""
        return self.fingerprint + (f" {self.judgment_id}" if self.judgment_id else "")


@dataclass(frozen=True)
class CauseCount:
    question: str
    cause: str | None
    """None for the judged ones."""
    subjects: int


def to_ask(rejudge: bool) -> str:
    """A FROM clause. Besides a scope's values it takes `kind`, and `model` and `version`."""
    wanted = f"(q.judgment_id IS NULL OR {_IS_STALE})" if rejudge else "q.judgment_id IS NULL"
    return f"{IN_SCOPE} AND q.question = %(kind)s AND {IS_CLOSED} AND {wanted}"


def refresh(
    connection: Connection,
    question: str,
    session_id: int,
    fingerprints: dict[str, str],
    open_message: str | None,
) -> None:
    """Records each message's evidence as it now stands. Changed evidence makes it pending."""
    connection.execute(
        f"""
        INSERT INTO subjects AS q (question, message_id, fingerprint, closes_at)
        SELECT %(question)s, message_id, fingerprint,
               CASE WHEN message_id = %(open)s THEN (
                   SELECT active_at + interval '{QUIET_MINUTES} minutes'
                   FROM sessions WHERE id = %(session)s) END
        FROM unnest(%(ids)s::text[], %(fingerprints)s::text[]) AS now (message_id, fingerprint)
        ON CONFLICT (message_id, question) DO UPDATE SET
            fingerprint = excluded.fingerprint,
            closes_at = excluded.closes_at,
            changed_at = now(),
            judgment_id = CASE WHEN q.fingerprint = excluded.fingerprint THEN q.judgment_id END,
            pending_cause = CASE WHEN q.fingerprint = excluded.fingerprint THEN q.pending_cause END
        WHERE (q.fingerprint, q.closes_at)
            IS DISTINCT FROM (excluded.fingerprint, excluded.closes_at)
        """,
        {
            "question": question,
            "session": session_id,
            "open": open_message,
            "ids": list(fingerprints),
            "fingerprints": list(fingerprints.values()),
        },
    )


def find(
    connection: Connection, question: str, message_id: str, *, for_update: bool = False
) -> Subject | None:
    row = connection.execute(
        "SELECT id, message_id, fingerprint, judgment_id, settled_id FROM subjects"
        " WHERE question = %s AND message_id = %s" + (" FOR UPDATE" if for_update else ""),
        (question, message_id),
    ).fetchone()
    return Subject(*row) if row else None


def record_failure(
    connection: Connection, question: str, message_id: str, cause: str, *, its_own: bool
) -> int:
    """Returns how many failures were the subject's own. Those send it to the back."""
    query = """
        UPDATE subjects SET pending_cause = %s, failures = failures + %s
        WHERE question = %s AND message_id = %s AND judgment_id IS NULL RETURNING failures
    """
    return int(value(connection, query, (cause, int(its_own), question, message_id)) or 0)


def record_not_asked(
    connection: Connection, pass_id: str, questions: list[str], scope: Scope, cause: str
) -> None:
    """Gives the cause to whatever the pass would have asked, and did not."""
    connection.execute(
        f"""
        UPDATE subjects SET pending_cause = %(cause)s WHERE judgment_id IS NULL AND id IN (
            SELECT q.id FROM {IN_SCOPE}
              AND q.question = ANY(%(questions)s) AND q.judgment_id IS NULL AND {IS_CLOSED}
              AND (q.question, q.message_id) NOT IN (
                  SELECT j.kind, j.subject FROM pass_jobs JOIN jobs j ON j.id = job_id
                  WHERE pass_id = %(pass_id)s AND j.state = 'failed'))
        """,
        scope.values(cause=cause, questions=questions, pass_id=pass_id),
    )


def mark_settled(connection: Connection, subject: Subject) -> None:
    query = "UPDATE subjects SET settled_id = %s WHERE id = %s"
    connection.execute(query, (subject.judgment_id, subject.id))


def oldest_pending(
    connection: Connection, question: str, scope: Scope
) -> tuple[datetime | None, int]:
    """The time of the oldest dated message that is pending, and how many are undated."""
    query = f"""
        SELECT min(m.at), count(*) - count(m.at) FROM {IN_SCOPE}
          AND q.question = %(question)s AND q.judgment_id IS NULL
    """
    [(oldest_at, undated)] = connection.execute(query, scope.values(question=question))
    return oldest_at, undated


def count_by_cause(connection: Connection, scope: Scope) -> list[CauseCount]:
    query = f"""
        SELECT q.question, {PENDING_CAUSE} AS cause, count(*) AS subjects FROM {IN_SCOPE}
        GROUP BY 1, 2 ORDER BY 1, 3 DESC, 2
    """
    return rows(connection, CauseCount, query, scope.values())
