"""Subjects: what each question has yet to be asked about, and why it has not been."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from psycopg.types.json import Jsonb

from oko.fields import Record, fields_of
from oko.subjects import NewSubject
from oko_store.database import Connection, as_columns, first_row, rows, value
from oko_store.fleet.passes import NewPass, Pass
from oko_store.fleet.planning import IN_SESSIONS, Wanted
from oko_store.scope import MESSAGE_IN_SCOPE, Scope, may_be_sent

QUIET_MINUTES = 10
OF_EACH_MESSAGE = ("reading", "reflection")
"""The questions that every message has exactly one subject of."""

_COLUMNS = "id, key, fingerprint, judgment_id, settled_id"
_REFRESHED = (
    "session_id",
    "message_id",
    "about",
    "fingerprint",
    "waits_for",
    "retired",
    "closes_at",
)

_ANY_IN_SCOPE = f"""
    subjects q LEFT JOIN sessions s ON s.id = q.session_id
    LEFT JOIN messages m ON m.id = q.message_id WHERE {MESSAGE_IN_SCOPE}
"""
IN_SCOPE = f"{_ANY_IN_SCOPE} AND NOT q.retired"
_MAY_BE_SENT = may_be_sent("q.session_id")
# A subject that no answer could prove is asked only once, and then keeps its cause.
_IS_CLOSED = """
    q.waits_for IS NULL AND (q.closes_at IS NULL OR q.closes_at <= now() OR %(named)s)
    AND (q.failures = 0 OR NOT coalesce(q.about ? 'unprovable', false))
"""
# With the judgment that it is to replace, so that a job never overwrites a later one.
_JOB_INPUT = "q.fingerprint || coalesce(' ' || q.judgment_id, '')"
# What a person recorded has no service, and is never asked again.
_IS_OUTDATED = """
    EXISTS (SELECT FROM judgments j WHERE j.id = q.judgment_id AND j.service IS NOT NULL
            AND (j.asked IS DISTINCT FROM %(model)s OR j.version < %(version)s))
"""
_PREDATES_PASS = """
    NOT EXISTS (SELECT FROM judgments j JOIN passes p ON p.id = %(pass_id)s
                WHERE j.id = q.judgment_id AND j.judged_at >= p.started_at)
"""
# An hour after its first failure, four times as long after each next, and at once if it changes.
_HAS_RESTED = """
    (q.failures = 0 OR q.failed_at IS NULL OR q.changed_at > q.failed_at
     OR q.failed_at < now() - interval '1 hour' * 4 ^ least(q.failures - 1, 4))
"""
_FAILED_IN_PASS = """
    (q.question, q.key) IN (SELECT j.kind, j.subject FROM pass_jobs JOIN jobs j ON j.id = job_id
                            WHERE pass_id = %(pass_id)s AND j.state = 'failed')
"""
# By question: why the last pass of the routine that asks it ended early.
_ROUTINE_CAUSES = """(
    SELECT jsonb_object_agg(stage, not_asked ORDER BY ended_at) FROM routines, LATERAL (
        SELECT stages, not_asked, ended_at FROM passes WHERE routine = name AND ended_at IS NOT NULL
        ORDER BY number DESC LIMIT 1) last, unnest(stages) stage WHERE not_asked IS NOT NULL)
"""
_IS_ACTIVE = f"'its session was active in the last {QUIET_MINUTES} minutes'"
# By session: what holds up its review, for which its calm messages wait.
_REVIEW_CAUSES = f"""(
    SELECT jsonb_object_agg(session_id, coalesce(pending_cause, {_IS_ACTIVE}) ORDER BY id DESC)
    FROM subjects WHERE question = 'review' AND judgment_id IS NULL AND NOT retired
      AND (pending_cause IS NOT NULL OR closes_at > now()))
"""
PENDING_CAUSE = f"""
    CASE WHEN q.judgment_id IS NOT NULL THEN NULL
         WHEN NOT {_MAY_BE_SENT} THEN 'its folder or repository is excluded'
         WHEN q.waits_for IS NOT NULL THEN q.waits_for
         WHEN q.pending_cause IS NOT NULL THEN q.pending_cause
         WHEN q.closes_at > now() THEN {_IS_ACTIVE}
         WHEN q.question = 'reflection' AND {_REVIEW_CAUSES} ? q.session_id::text
             THEN {_REVIEW_CAUSES} ->> q.session_id::text
         ELSE coalesce({_ROUTINE_CAUSES} ->> q.question, 'not asked yet') END
"""


@dataclass(frozen=True)
class Subject:
    id: int
    key: str
    fingerprint: str
    judgment_id: int | None
    settled_id: int | None

    @property
    def job_input(self) -> str:
        """As `_JOB_INPUT` has it."""
        return self.fingerprint + (f" {self.judgment_id}" if self.judgment_id else "")


@dataclass(frozen=True)
class CauseCount:
    question: str
    cause: str | None
    """None for the judged ones."""
    subjects: int


@dataclass(frozen=True)
class Asking:
    """Which of a question's subjects are asked: SQL on `subjects q`, `sessions s`, `messages m`."""

    lane: str = "NULL::bigint"
    """Equal values take turns."""
    only: str = "true"
    """Which pending ones are asked when no message is named."""
    again: str = "false"
    """Which are asked although they have a judgment."""
    when_named: str = "false"
    """Which others are, once, when their message is named."""
    rejudged: str = "false"
    """Which `--rejudge` asks, besides those that another model or version judged."""


def to_ask(
    work: Pass | NewPass, question: str, version: int, asking: Asking, *, with_failed: bool
) -> Wanted:
    """Selects the subjects that the pass should ask about, oldest first.

    Those that failed lately are left out unless `with_failed`, and come last, so that they cannot
    starve the rest.
    """
    pending = f"q.judgment_id IS NULL OR {asking.again}"
    pending += f" OR {_IS_OUTDATED}" if work.rejudge else ""
    if work.scope.message_id:
        pending += f" OR ({asking.when_named}) AND {_PREDATES_PASS}"
    else:
        pending = f"({pending}) AND ({asking.only})"
    pending = f"NOT q.retired AND ({pending})"
    if work.rejudge:
        pending += f" OR ({asking.rejudged}) AND {_PREDATES_PASS}"
    due = f"NOT {_FAILED_IN_PASS}" if with_failed else _HAS_RESTED
    query = f"""
        SELECT q.key AS subject, {_JOB_INPUT} AS input, {asking.lane} AS lane, q.session_id
        FROM {_ANY_IN_SCOPE} AND {IN_SESSIONS} AND q.question = %(question)s AND {_IS_CLOSED}
          AND ({pending}) AND {due} AND {_MAY_BE_SENT}
        ORDER BY q.failures, m.at NULLS LAST, s.key, m.ordinal, q.id LIMIT %(limit)s
    """
    values = work.scope.values(question=question, version=version, model=work.model)
    pass_id = work.id if isinstance(work, Pass) else None
    return Wanted(query, values | {"limit": work.job_limit, "pass_id": pass_id})


def to_settle(questions: list[str]) -> Wanted:
    """Selects the subjects whose judgments have not reached the registers."""
    query = f"""
        SELECT q.key AS subject, '' AS input, NULL::bigint AS lane, min(s.id) AS session_id
        FROM subjects q JOIN sessions s ON s.id = q.session_id
        WHERE question = ANY(%(questions)s::text[]) AND judgment_id IS NOT NULL
          AND judgment_id IS DISTINCT FROM settled_id AND {IN_SESSIONS} GROUP BY q.key
    """
    return Wanted(query, {"questions": questions})


def refresh(
    connection: Connection,
    question: str,
    session_id: int,
    new_subjects: list[NewSubject],
    *,
    are_all: bool = True,
) -> None:
    """Records the session's subjects as they now stand. Changed evidence makes one pending."""
    connection.execute(
        f"""
        WITH given AS (
            SELECT * FROM jsonb_to_recordset(%(subjects)s) AS given (
                key text, message_id text, about jsonb, fingerprint text, is_open boolean,
                waits_for text, retired boolean)
        ), gone AS (
            UPDATE subjects SET retired = true
            WHERE session_id = %(session)s AND question = %(question)s AND NOT retired
              AND %(are_all)s AND key NOT IN (SELECT key FROM given))
        INSERT INTO subjects AS q (question, session_id, key, message_id, about, fingerprint,
                                   waits_for, retired, closes_at)
        SELECT %(question)s, %(session)s, key, message_id, about, fingerprint, waits_for, retired,
               CASE WHEN is_open THEN (SELECT active_at + interval '{QUIET_MINUTES} minutes'
                                       FROM sessions WHERE id = %(session)s) END
        FROM given
        ON CONFLICT (key, question) DO UPDATE SET
            ({_columns("", _REFRESHED)}) = ({_columns("excluded.", _REFRESHED)}),
            changed_at = now(),
            judgment_id = CASE WHEN q.fingerprint = excluded.fingerprint THEN q.judgment_id END,
            pending_cause = CASE WHEN q.fingerprint = excluded.fingerprint THEN q.pending_cause END
        WHERE ({_columns("q.", _REFRESHED)}) IS DISTINCT FROM ({_columns("excluded.", _REFRESHED)})
        """,
        {
            "question": question,
            "session": session_id,
            "are_all": are_all,
            "subjects": Jsonb([*map(vars, new_subjects)]),
        },
    )


@contextmanager
def keeping_judgments(connection: Connection, session_ids: list[int]) -> Iterator[None]:
    """Lets the sessions' judgments stand, whatever the block changes of their evidence."""
    query = """
        SELECT id, judgment_id FROM subjects
        WHERE session_id = ANY(%s::bigint[]) AND judgment_id IS NOT NULL
    """
    judged = connection.execute(query, (session_ids,)).fetchall()
    yield
    query = """
        UPDATE subjects q SET judgment_id = was.judgment_id
        FROM unnest(%s::bigint[], %s::bigint[]) was (id, judgment_id)
        WHERE q.id = was.id AND q.judgment_id IS NULL
    """
    if judged:
        connection.execute(query, as_columns(judged))


def _columns(prefix: str, names: tuple[str, ...]) -> str:
    return ", ".join(prefix + name for name in names)


def find(
    connection: Connection, question: str, key: str, *, for_update: bool = False
) -> Subject | None:
    query = f"SELECT {_COLUMNS} FROM subjects WHERE question = %s AND key = %s"
    query += " FOR UPDATE" if for_update else ""
    return first_row(connection, Subject, query, (question, key))


def find_many(connection: Connection, keys: list[str]) -> dict[tuple[str, str], Subject]:
    """By question and key, less any whose session was excluded after its job was made."""
    query = f"""
        SELECT question, {_COLUMNS} FROM subjects q WHERE key = ANY(%s::text[]) AND {_MAY_BE_SENT}
    """
    return {
        (row[0], row[2]): Subject(*row[1:]) for row in connection.execute(query, (keys,)).fetchall()
    }


def name_of(connection: Connection, question: str, key: str) -> str:
    """Says which subject this is, as commands take it: its message and session, or its key."""
    query = """
        SELECT coalesce('message ' || m.id || ', #' || m.ordinal, q.key) || ' of ' || s.key
        FROM subjects q JOIN sessions s ON s.id = q.session_id
        LEFT JOIN messages m ON m.id = q.message_id WHERE question = %s AND q.key = %s
    """
    return str(value(connection, query, (question, key)) or key)


def session_of(connection: Connection, question: str, key: str) -> str | None:
    query = """
        SELECT s.key FROM subjects q JOIN sessions s ON s.id = q.session_id
        WHERE question = %s AND q.key = %s
    """
    found: str | None = value(connection, query, (question, key))
    return found


def event_of(connection: Connection, key: str) -> int | None:
    """The message, observation or sent turn that has this key."""
    query = """
        SELECT coalesce(m.event_id, (q.about ->> 'event')::bigint)
        FROM subjects q LEFT JOIN messages m ON m.id = q.message_id WHERE q.key = %s LIMIT 1
    """
    found: int | None = value(connection, query, (key,))
    return found


def about(connection: Connection, question: str, key: str) -> Record:
    query = "SELECT about FROM subjects WHERE question = %s AND key = %s"
    return fields_of(value(connection, query, (question, key)))


def record_failure(
    connection: Connection, question: str, key: str, cause: str, *, its_own: bool
) -> int:
    """Keeps the cause, and returns how many of the subject's failures were its own."""
    query = """
        UPDATE subjects SET pending_cause = %(cause)s, failures = failures + %(own)s::int,
                            failed_at = CASE WHEN %(own)s THEN now() ELSE failed_at END
        WHERE question = %(question)s AND key = %(key)s AND (judgment_id IS NULL OR stale)
        RETURNING failures
    """
    values = {"cause": cause, "own": its_own, "question": question, "key": key}
    return int(value(connection, query, values) or 0)


def failed_another_question(connection: Connection, question: str, key: str) -> bool:
    query = """
        SELECT EXISTS (SELECT FROM subjects WHERE key = %s AND question <> %s AND failures > 0)
    """
    return bool(value(connection, query, (key, question)))


def record_not_asked(
    connection: Connection, pass_id: str, questions: list[str], scope: Scope, cause: str
) -> None:
    """Gives the cause to whatever the pass would have asked, and did not."""
    connection.execute(
        f"""
        UPDATE subjects SET pending_cause = %(cause)s WHERE judgment_id IS NULL AND id IN (
            SELECT q.id FROM {IN_SCOPE}
              AND q.question = ANY(%(questions)s) AND q.judgment_id IS NULL AND {_IS_CLOSED}
              AND NOT {_FAILED_IN_PASS})
        """,
        scope.values(cause=cause, questions=questions, pass_id=pass_id),
    )


def retire_unanswered(
    connection: Connection, question: str, but: list[str], session_id: int | None = None
) -> None:
    """Retires the question's pending subjects, but for these. For one asked only on request."""
    query = """
        UPDATE subjects SET retired = true
        WHERE question = %s AND judgment_id IS NULL AND NOT retired AND key <> ALL(%s::text[])
          AND session_id = coalesce(%s, session_id)
    """
    connection.execute(query, (question, but, session_id))


def for_finding(
    connection: Connection,
    question: str,
    key: str,
    session_id: int,
    message_id: str | None,
    about: Record,
) -> int:
    """Returns the subject that holds a finding. It is retired, since it is never asked."""
    query = """
        INSERT INTO subjects (question, key, session_id, message_id, about, fingerprint, retired)
        VALUES (%s, %s, %s, %s, %s, '', true)
        ON CONFLICT (key, question) DO UPDATE SET about = excluded.about RETURNING id
    """
    return int(value(connection, query, (question, key, session_id, message_id, Jsonb(about))))


def make_current(connection: Connection, subject_id: int, judgment_id: int) -> None:
    """Gives the subject a judgment that needs no settlement."""
    query = """
        UPDATE subjects q SET judgment_id = j.id, settled_id = j.id, outcome = j.label,
                              pending_cause = NULL, failures = 0
        FROM judgments j WHERE j.id = %s AND q.id = %s
    """
    connection.execute(query, (judgment_id, subject_id))


def mark_settled(connection: Connection, subject: Subject) -> None:
    query = "UPDATE subjects SET settled_id = %s WHERE id = %s"
    connection.execute(query, (subject.judgment_id, subject.id))


def count_by_cause(connection: Connection, scope: Scope) -> list[CauseCount]:
    """Counts subjects by question and pending cause, less the judged ones of `OF_EACH_MESSAGE`."""
    query = f"""
        SELECT q.question, {PENDING_CAUSE} AS cause, count(*) AS subjects
        FROM {IN_SCOPE} AND q.judgment_id IS NULL GROUP BY 1, 2
        UNION ALL SELECT q.question, NULL, count(*) FROM {IN_SCOPE}
          AND q.judgment_id IS NOT NULL AND q.question NOT IN {OF_EACH_MESSAGE} GROUP BY 1
        ORDER BY 1, 3 DESC, 2
    """
    return rows(connection, CauseCount, query, scope.values())


def count_partly_judged(connection: Connection, scope: Scope) -> list[CauseCount]:
    """Counts the answers that lack a finding, by why the first such finding was refused."""
    query = f"""
        SELECT q.question, count(*) AS subjects, (
                   SELECT author || ' ' || (details -> 'refused' ->> 0) FROM judgments
                   WHERE id = q.judgment_id) AS cause
        FROM {IN_SCOPE} AND q.outcome = 'partly_reviewed' AND q.judgment_id IS NOT NULL
        GROUP BY 1, 3 ORDER BY 1, 2 DESC, 3
    """
    return rows(connection, CauseCount, query, scope.values())
