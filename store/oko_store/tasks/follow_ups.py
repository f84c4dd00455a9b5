"""Follow-ups: what a session left, beside later sessions that were reviewed without seeing it."""

from collections import defaultdict

from oko.questions.follow_up import FollowUp, Sequel
from oko.subjects import NewSubject
from oko_store.database import Connection, any_word_of, column
from oko_store.judging import subjects
from oko_store.lessons import preferences
from oko_store.scope import ACTIVE_IN_SCOPE, Scope, may_be_sent
from oko_store.tasks import requests

_LATER_SESSIONS = 10
_FINDINGS_A_CALL = 12

# The verdicts, in the next few sessions of the product, that are later than `judgments j`.
_LATER = f"""
    (SELECT id FROM sessions next
     WHERE product_id = s.product_id AND id <> s.id AND {may_be_sent("id")}
       AND active_at > to_timestamp((j.details ->> 'asOf')::float)
     ORDER BY active_at LIMIT {_LATER_SESSIONS}) next
    JOIN subjects v ON v.session_id = next.id AND v.question = 'verdict' AND NOT v.retired
    JOIN judgments later ON later.id = v.judgment_id
    WHERE coalesce((later.details ->> 'asOf')::float > (j.details ->> 'asOf')::float, true)
      AND NOT EXISTS (SELECT FROM subjects w JOIN judgments answer ON answer.id = w.settled_id
                      WHERE w.session_id = next.id AND w.question = 'review'
                        AND answer.details -> 'shown' ? q.key)
"""


def refresh(connection: Connection, scope: Scope) -> None:
    """Makes a subject of what each session in scope has left, and nothing has followed up."""
    is_new = f"""NOT EXISTS (
        SELECT FROM subjects f WHERE f.session_id = s.id AND f.question = '{FollowUp.name}'
          AND f.judgment_id IS NOT NULL
          AND (f.about -> 'findings' @> to_jsonb(j.id) OR f.judgment_id = j.found_in))
    """
    query = f"""
        WITH unasked AS MATERIALIZED (
            SELECT q.judgment_id, q.session_id FROM subjects q
            JOIN sessions s ON s.id = q.session_id
            WHERE q.question = 'verdict' AND q.judgment_id IS NOT NULL AND NOT q.retired
              AND q.outcome IN ('unfinished', 'unproven') AND {ACTIVE_IN_SCOPE}
            EXCEPT SELECT jsonb_array_elements(about -> 'findings')::bigint, session_id
            FROM subjects WHERE question = '{FollowUp.name}' AND judgment_id IS NOT NULL
        ), open AS MATERIALIZED (
            SELECT j.id FROM unasked JOIN judgments j ON j.id = judgment_id
            JOIN sessions s ON s.id = session_id
            WHERE (j.details ->> 'asOf')::float > 0 AND {is_new})
        SELECT s.id, j.id FROM open JOIN judgments j USING (id)
        JOIN subjects q ON q.id = j.subject_id JOIN sessions s ON s.id = q.session_id
        WHERE EXISTS (SELECT FROM {_LATER})
        UNION ALL SELECT s.id, j.id FROM stated_preferences p
        JOIN judgments j ON j.id = p.judgment_id JOIN sessions s ON s.id = p.session_id
        WHERE p.replaced_by IS NULL AND {ACTIVE_IN_SCOPE} AND {is_new} AND EXISTS (
            SELECT FROM stated_preferences
            WHERE product_id = p.product_id AND session_id <> s.id AND dated > p.dated)
        UNION ALL SELECT s.id, NULL FROM subjects q JOIN sessions s ON s.id = q.session_id
        WHERE q.question = '{FollowUp.name}' AND q.judgment_id IS NULL AND NOT q.retired
          AND {ACTIVE_IN_SCOPE}
        ORDER BY 1, 2
    """
    left: dict[int, list[int]] = defaultdict(list)
    for session_id, judgment_id in connection.execute(query, scope.values(), prepare=False):
        left[session_id] += [judgment_id] if judgment_id else []
    for session_id, found in left.items():
        parts = (found[n : n + _FINDINGS_A_CALL] for n in range(0, len(found), _FINDINGS_A_CALL))
        new = [
            NewSubject(f"later-{part[0]}-{part[-1]}", str(part), about={"findings": part})
            for part in parts
        ]
        subjects.retire_unanswered(connection, FollowUp.name, [s.key for s in new], session_id)
        subjects.refresh(connection, FollowUp.name, session_id, new, are_all=False)


def load(connection: Connection, findings: list[int]) -> Sequel:
    query = """
        SELECT q.key, j.id FROM judgments j JOIN subjects q ON q.id = j.subject_id
        WHERE j.id = ANY(%s::bigint[]) AND q.question = 'verdict' ORDER BY j.id
    """
    owed = connection.execute(query, (findings,)).fetchall()
    likeness = f"""ts_rank(to_tsvector('english', coalesce(later.details ->> 'title', '')),
                           {any_word_of("coalesce(j.details ->> 'title', '')")})"""
    query = f"""
        SELECT key, id FROM (
            SELECT found.* FROM judgments j JOIN subjects q ON q.id = j.subject_id
            JOIN sessions s ON s.id = q.session_id, LATERAL (
                SELECT v.key, later.id, {likeness} AS likeness, later.details -> 'asOf' AS as_of
                FROM {_LATER}) found
            WHERE j.id = ANY(%s::bigint[]) AND q.question = 'verdict') alike
        GROUP BY key, id, as_of ORDER BY max(likeness) DESC, as_of, key
    """
    later = connection.execute(query, (findings,)).fetchall()
    query = "SELECT id FROM preferences WHERE judgment_id = ANY(%s::bigint[])"
    stated = column(connection, query, (findings,))
    return Sequel(
        requests.load(connection, owed),
        requests.load(connection, later),
        preferences.as_known(connection, stated),
        preferences.as_known(connection, preferences.later_than(connection, stated)),
    )
