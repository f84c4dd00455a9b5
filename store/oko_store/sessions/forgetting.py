"""Removing a session with everything that rests on it, for good."""

from dataclasses import dataclass

from oko.labels import DISMISSALS_HEADING
from oko_store.database import Connection, Lock, column, lock, value


@dataclass(frozen=True)
class Forgotten:
    session_key: str
    events: int
    messages: int
    judgments: int
    defects: int
    copies_in: list[str]
    """Other sessions whose events repeat some of its messages."""


_MESSAGES = "SELECT id FROM messages WHERE session_id = %(session)s"
# Also the lessons that were shown one of its messages.
_SUBJECTS = """
    subjects WHERE session_id = %(session)s OR question = 'lesson' AND EXISTS (
        SELECT FROM jsonb_to_recordset(about -> 'incidents') AS incident (event bigint)
        JOIN events shown ON shown.id = incident.event WHERE shown.session_id = %(session)s)
"""
_LINKED = f"""
    SELECT q.id FROM links l JOIN tasks t ON t.id = l.task_id
    JOIN subjects q ON q.key = t.key AND q.question = 'verdict' WHERE l.message_id IN ({_MESSAGES})
"""
# Any review in its product may have been shown its words, which were carried into it. So may a
# reflection that was shown dismissals.
_BLANK_CALLS = f"""
    UPDATE calls SET sent_before = '', instructions = NULL, sent_after = '', answered = ''
    WHERE subject_id IN (
        SELECT q.id FROM sessions own JOIN sessions s USING (product_id)
        JOIN subjects q ON q.session_id = s.id AND (
            q.question IN ('review', 'verdict', 'followup')
            OR q.question = 'reflection' AND EXISTS (
                SELECT FROM calls WHERE subject_id = q.id
                  AND strpos(sent_before || sent_after, '{DISMISSALS_HEADING}') > 0))
        WHERE own.id = %(session)s UNION ALL {_LINKED})
      AND (sent_before, sent_after, answered) IS DISTINCT FROM ('', '', '')
"""
_REDERIVE = f"""
    UPDATE sessions SET derived = NULL WHERE id IN (
        SELECT session_id FROM subjects WHERE judgment_id = ANY(%(judgments)s)
        UNION ALL SELECT m.session_id FROM tasks t JOIN carriage c ON c.task_id = t.id
        JOIN messages m ON m.id = c.message_id WHERE t.message_id IN ({_MESSAGES}))
"""
# A message that moved here from a copy, or away to its original, took its judgments along.
_JUDGMENTS = f"""
    SELECT judgment_id FROM citations c JOIN events e ON e.id = c.event_id
    WHERE e.session_id = %(session)s
    UNION SELECT id FROM judgments WHERE subject_id IN (SELECT id FROM {_SUBJECTS})
    UNION SELECT id FROM judgments WHERE subject_id IN ({_LINKED}) AND found_in IS NULL
"""
_DROP_DRAFTS = """
    WITH draft AS (DELETE FROM lessons WHERE judgment_id IS NULL AND source <> 'user'
                                         AND state IN ('proposed', 'ignored') RETURNING id)
    DELETE FROM approvals WHERE subject IN (SELECT id FROM draft)
"""


def keys(connection: Connection) -> list[str]:
    return column(connection, "SELECT key FROM forgotten_sessions")


def forget(connection: Connection, session_key: str) -> Forgotten:
    """Deletes a session and all that rests on it, after any read under way. Needs a transaction."""
    locked = "SELECT id FROM sessions WHERE key = %s FOR UPDATE"
    ids = {"key": session_key, "session": value(connection, locked, (session_key,))}
    lock(connection, Lock.MESSAGES)
    lock(connection, Lock.DEFECTS)
    copies_in = _leave_tombstones(connection, ids)
    _drop_jobs(connection, ids)
    ids["judgments"] = column(connection, _JUDGMENTS, ids)

    def change(statement: str) -> int:
        return connection.execute(statement, ids).rowcount

    change(_BLANK_CALLS)
    change(_REDERIVE)
    change("DELETE FROM defect_evidence WHERE judgment_id = ANY(%(judgments)s)")
    change("UPDATE subjects SET judgment_id = NULL WHERE judgment_id = ANY(%(judgments)s)")
    judgments = change("DELETE FROM judgments WHERE id = ANY(%(judgments)s)")
    change(f"DELETE FROM {_SUBJECTS}")
    messages = change("DELETE FROM messages WHERE session_id = %(session)s")
    defects = change("DELETE FROM defects WHERE id NOT IN (SELECT defect_id FROM defect_evidence)")
    change("DELETE FROM subjects WHERE question = 'shape' AND key NOT IN (SELECT id FROM defects)")
    change(_DROP_DRAFTS)
    change("DELETE FROM blockers WHERE waiting = %(key)s")
    for register in ("sends", "session_readings", "interruptions"):
        change(f"DELETE FROM {register} WHERE session = %(key)s")
    events = change("DELETE FROM events WHERE session_id = %(session)s")
    change("UPDATE sources SET session_id = NULL WHERE session_id = %(session)s")
    change("DELETE FROM sessions WHERE id = %(session)s")
    return Forgotten(session_key, events, messages, judgments, defects, copies_in)


def drop_tombstones(connection: Connection, session_keys: list[str]) -> None:
    connection.execute("DELETE FROM forgotten_sessions WHERE key = ANY(%s)", (session_keys,))


def allow_again(connection: Connection, session_key: str) -> None:
    drop_tombstones(connection, [session_key])
    connection.execute("UPDATE sources SET stamp = NULL WHERE session_id IS NULL")


def _leave_tombstones(connection: Connection, ids: dict[str, object]) -> list[str]:
    connection.execute(
        "INSERT INTO forgotten_sessions VALUES (%(key)s) ON CONFLICT DO NOTHING", ids
    )
    query = """
        WITH tombstone AS (
            INSERT INTO forgotten_messages
            SELECT DISTINCT known_by, %(key)s FROM messages m JOIN events e ON e.id = m.event_id,
                 unnest(ARRAY[e.replay_key, e.first_replay_key]) known_by
            WHERE m.session_id = %(session)s AND known_by IS NOT NULL RETURNING replay_key)
        SELECT DISTINCT s.key FROM tombstone JOIN events e USING (replay_key)
        JOIN sessions s ON s.id = e.session_id
        WHERE s.id <> %(session)s AND e.copied IS NOT false ORDER BY 1
    """
    return column(connection, query, ids)


def _drop_jobs(connection: Connection, ids: dict[str, object]) -> None:
    """Deletes the session's jobs, and erases their failures' causes, which can quote it."""
    connection.execute(
        f"""
        WITH dropped AS (
            DELETE FROM jobs WHERE subject IN (SELECT key FROM {_SUBJECTS}) RETURNING cause
        ), control AS (
            DELETE FROM oko_control_passes WHERE EXISTS (
                SELECT FROM dropped, jsonb_array_elements(failures) failure
                WHERE strpos(failure ->> 'cause', cause) > 0)
        ), health AS (
            UPDATE oko_judge_health SET refusal = %(blank)s
            WHERE EXISTS (SELECT FROM dropped WHERE strpos(refusal, cause) > 0)
        ), others AS (
            UPDATE subjects SET pending_cause = %(blank)s
            WHERE EXISTS (SELECT FROM dropped WHERE strpos(pending_cause, cause) > 0))
        UPDATE passes SET refusal = %(blank)s
        WHERE EXISTS (SELECT FROM dropped WHERE strpos(refusal, cause) > 0)
        """,
        ids | {"blank": "a message of a session that has since been forgotten failed"},
    )
