"""Each task's verdict: which judgment is current, and when it is to be asked again.

Hold `Lock.MESSAGES` to change them.
"""

from oko_store.database import Connection, column
from oko_store.judging.windows import IS_UNREVIEWED, WINDOWS

VERDICT = "verdict"
UNREVIEWED = "its turns have not been reviewed yet"

_LINK, _UNLINKED = "link ", "unlinked"
_AS_OF = "(details ->> 'asOf')::float DESC NULLS LAST, id DESC"
LATEST_FOUND = f"""(
    SELECT id FROM standing_findings WHERE subject_id = q.id ORDER BY {_AS_OF} LIMIT 1)
"""
"""Of `subjects q`: the verdict with the latest evidence, among those of reviews and follow-ups."""
IS_NOT_FOR_REVIEW = """
    q.judgment_id IS NULL OR q.stale OR NOT EXISTS (
        SELECT FROM subjects w LEFT JOIN judgments answer ON answer.id = w.judgment_id
        WHERE w.session_id = q.session_id AND w.question = 'review'
          AND (w.about ? 'earlier' OR NOT w.retired AND answer.asked <> %(model)s))
"""
"""Of `subjects q`: `--rejudge` has no window left to ask about that would replace its verdict."""


def latest(condition: str = "true") -> str:
    """Returns SQL for the verdict of `subjects q` with the latest evidence.

    The condition is on its standing findings. One from before sessions were reviewed comes last.
    """
    return f"""(
        SELECT id FROM (
            SELECT id, details FROM standing_findings WHERE subject_id = q.id AND {condition}
            UNION ALL SELECT id, details FROM judgments
            WHERE id = q.judgment_id AND found_in IS NULL) verdict
        ORDER BY {_AS_OF} LIMIT 1)
    """


def refresh(connection: Connection, session_id: int) -> None:
    """Gives each task of the session its subject, which waits for the review of its turns."""
    query = f"""
        INSERT INTO subjects AS q (question, key, session_id, message_id, fingerprint, retired,
                                   waits_for)
        SELECT '{VERDICT}', t.key, m.session_id, m.id, '',
               t.withdrawn OR t.part_of IS NOT NULL
                   OR EXISTS (SELECT FROM standing_marks WHERE task_id = t.id),
               CASE WHEN e.position <= (SELECT max(through) FROM {WINDOWS} w
                                        WHERE w.session_id = %(session)s AND {IS_UNREVIEWED})
                    THEN '{UNREVIEWED}' END
        FROM messages m JOIN tasks t ON t.message_id = m.id JOIN events e ON e.id = m.event_id
        WHERE m.session_id = %(session)s ORDER BY m.ordinal, t.key
        ON CONFLICT (key, question) DO UPDATE
        SET (session_id, message_id, retired, waits_for) =
            (excluded.session_id, excluded.message_id, excluded.retired, excluded.waits_for)
        WHERE (q.session_id, q.message_id, q.retired, q.waits_for) IS DISTINCT FROM
              (excluded.session_id, excluded.message_id, excluded.retired, excluded.waits_for)
    """
    connection.execute(query, {"session": session_id})
    query = f"""
        SELECT id FROM subjects WHERE session_id = %s AND question = '{VERDICT}'
          AND judgment_id IS NULL AND outcome IS NOT NULL
    """
    if lost := column(connection, query, (session_id,)):  # with a session that was forgotten
        choose(connection, lost)
    query = f"""
        SELECT t.id FROM subjects r JOIN links l ON l.message_id = r.message_id
        JOIN tasks t ON t.id = l.task_id JOIN subjects q ON q.key = t.key
        WHERE r.session_id = %s AND r.question = 'reading' AND r.outcome = 'correction'
          AND q.question = '{VERDICT}' AND q.judgment_id < r.judgment_id AND NOT q.stale
    """
    # A linked message that was read as a complaint only after the task's verdict.
    if contested := column(connection, query, (session_id,)):
        record_change(connection, contested, "complaint", "absent", "present")


def choose(connection: Connection, subject_ids: list[int]) -> None:
    """Makes current, for each subject, the verdict with the latest evidence.

    A review has not seen what the operator linked to a task, so that task is asked about again.
    """
    query = f"""
        UPDATE subjects own SET judgment_id = j.id, outcome = outcome_of(j.label, j.details),
               pending_cause = NULL, failures = 0, stale = j.id IS NOT NULL AND EXISTS (
                   SELECT FROM links WHERE task_id = 'task-' || own.key),
               about = jsonb_build_object('seen', (
                   SELECT coalesce(jsonb_object_agg('{_LINK}' || message_id, '{_UNLINKED}'::text),
                                   '{{}}') FROM links WHERE task_id = 'task-' || own.key))
        FROM subjects q LEFT JOIN judgments j ON j.id = {latest()}
        WHERE q.id = ANY(%s::bigint[]) AND own.id = q.id
          AND (j.id IS NULL OR j.id IS DISTINCT FROM q.judgment_id)
    """
    connection.execute(query, (subject_ids,))


def found_in(connection: Connection, judgment_id: int | None) -> list[int]:
    """Lists the subjects that this answer gave a verdict."""
    query = f"""
        SELECT q.id FROM judgments j JOIN subjects q ON q.id = j.subject_id
        WHERE j.found_in = %s AND q.question = '{VERDICT}'
    """
    return column(connection, query, (judgment_id,))


def record_link(connection: Connection, task_id: str, message_id: str, *, is_linked: bool) -> None:
    before, after = (_UNLINKED, "linked") if is_linked else ("linked", _UNLINKED)
    record_change(connection, [task_id], _LINK + message_id, before, after)


def record_change(
    connection: Connection, task_ids: list[str], what: str, before: str, after: str
) -> None:
    """Has these tasks asked about again, unless the change puts back all that their verdicts saw.

    `about.seen` holds what the verdict saw of each thing that has changed since. An answer that is
    on its way will not do.
    """
    query = f"""
        UPDATE subjects q SET fingerprint = gen_random_uuid(), (about, stale, pending_cause) = (
            SELECT jsonb_build_object('seen', seen), q.judgment_id IS NOT NULL AND seen <> '{{}}',
                   CASE WHEN q.judgment_id IS NULL OR seen <> '{{}}' THEN q.pending_cause END
            FROM (SELECT CASE WHEN q.stale THEN coalesce(q.about -> 'seen', '{{"unknown": ""}}')
                              ELSE '{{}}' END AS earlier) so_far,
            LATERAL (SELECT CASE WHEN earlier ->> %(what)s::text = %(after)s
                                 THEN earlier - %(what)s::text
                                 ELSE jsonb_build_object(%(what)s::text, %(before)s::text)
                                      || earlier END AS seen) now)
        WHERE question = '{VERDICT}' AND key IN (
            SELECT key FROM tasks WHERE id IN (
                SELECT coalesce(part_of, id) FROM tasks WHERE id = ANY(%(tasks)s::text[])))
    """
    connection.execute(query, {"tasks": task_ids, "what": what, "before": before, "after": after})
