"""Requests as a judge is shown them: each with a verdict, and the quotes that it rests on."""

from collections.abc import Sequence

from oko.evidence import Span
from oko.questions.outcomes import Quote, Request
from oko.steps import Step
from oko_store.database import Connection, any_word_of, column, value
from oko_store.judging import judgments
from oko_store.judging.windows import StoredWindow
from oko_store.scope import may_be_sent
from oko_store.sessions import exclusions, steps
from oko_store.tasks.verdicts import LATEST_FOUND, latest

_QUOTES = 2
_MOST_CARRIED, _LATEST = 40, 2
# Of the last sessions' open requests: the newest, and those most like what is now being asked.
_EARLIER_SESSIONS, _MOST_OF_OTHERS, _MOST_ALIKE = 200, 8, 4
_STEPS_OF_TURN, _LATER_MESSAGES = 150, 20

# Where no review has said what a task's messages are, they are those that it carries.
_TIES = """
    SELECT message_id FROM continuations WHERE task_id = t.id
    UNION SELECT message_id FROM links WHERE task_id = t.id
    UNION SELECT message_id FROM carriage WHERE task_id = t.id AND t.opened_in IS NULL
"""


def load(connection: Connection, verdicts: Sequence[tuple[str, int | None]]) -> list[Request]:
    """Loads the tasks with these keys, each as this judgment has it, or as it is marked."""
    query = f"""
        SELECT t.key, m.event_id, j.id, j.details ->> 'title',
               coalesce(k.state, j.details ->> 'basis', j.label),
               coalesce(to_jsonb(k.missing), j.details -> 'missing', '[]'), ARRAY(
                   SELECT said.event_id FROM ({_TIES}) tie
                   JOIN messages said ON said.id = tie.message_id
                   JOIN subjects r ON r.key = said.id AND r.question = 'reading'
                   WHERE r.outcome = 'correction' AND said.id <> m.id
                     AND {may_be_sent("said.session_id")})
        FROM unnest(%s::text[], %s::bigint[]) WITH ORDINALITY given (key, judgment_id, number)
        JOIN tasks t USING (key) JOIN messages m ON m.id = t.message_id
        LEFT JOIN judgments j ON j.id = given.judgment_id
        LEFT JOIN standing_marks k ON k.task_id = t.id
        WHERE {may_be_sent("m.session_id")} ORDER BY number
    """
    values = [key for key, _ in verdicts], [judgment for _, judgment in verdicts]
    found = connection.execute(query, values).fetchall()
    cited = judgments.evidence(connection, [row[2] for row in found if row[2]])
    # A verdict can rest on another session's words, and is then not shown at all.
    withheld = exclusions.withheld_events(
        connection, [q.event_id for own in cited.values() for q in own]
    )
    hidden = {j for j, own in cited.items() if any(q.event_id in withheld for q in own)}
    found = [
        (*row[:2], None, None, None, [], row[-1]) if row[2] in hidden else row for row in found
    ]
    named = [event for row in found for event in (row[1], *row[-1])]
    loaded = steps.by_id(connection, named + [q.event_id for own in cited.values() for q in own])

    def request(
        key: str, said: int, judgment: int, title: str, state: str, *lists: list[str]
    ) -> Request:
        evidence, (missing, complaints) = cited.get(judgment, []), lists
        asked = (Span(q.event_id, q.start, q.quote) for q in evidence if q.role == "asked")
        quotes = [Quote(loaded[q.event_id], q.quote) for q in evidence if q.role != "asked"]
        later = [loaded[int(event)] for event in complaints]
        return Request(
            loaded[said], key, next(asked, None), title, state, missing, quotes[-_QUOTES:], later
        )

    return [request(*row) for row in found]


def carried_into(connection: Connection, window: StoredWindow) -> list[Request]:
    """Returns the session's earlier requests, and its product's open ones.

    The latest come first, and then what is owed. Each is as it stood before this window and the
    later ones were reviewed.
    """
    before = "NOT (window_session_id = %(session)s AND window_id >= %(window)s)"
    query = f"""
        WITH said AS MATERIALIZED (
            SELECT {any_word_of("string_agg(left(text, 200), ' ')")} AS words FROM current_events
            WHERE session_id = %(session)s AND sender = 'operator'
              AND position > %(after)s AND position <= %(through)s
        ), left_open AS (
            SELECT m.id, m.at, q.outcome = 'unproven' AS is_unproven,
                   coalesce(ts_rank(to_tsvector('english', j.details ->> 'title'), words), 0)
                       AS likeness
            FROM said, (
                SELECT s.id FROM sessions own JOIN sessions s USING (product_id)
                WHERE own.id = %(session)s AND s.id <> own.id AND s.first_at <= own.active_at
                ORDER BY s.active_at DESC LIMIT {_EARLIER_SESSIONS}) s
            JOIN subjects q ON q.session_id = s.id AND q.question = 'verdict'
            JOIN messages m ON m.id = q.message_id LEFT JOIN judgments j ON j.id = q.judgment_id
            LEFT JOIN standing_marks k ON k.task_id = 'task-' || q.key
            WHERE m.at < (SELECT at FROM events WHERE id = %(last)s)
              AND (k.state = 'not_done' OR NOT q.retired AND j.label = 'not_done')
        ), candidate AS (
            SELECT m.id FROM messages m JOIN events e ON e.id = m.event_id
            WHERE m.session_id = %(session)s AND e.position <= %(after)s
            UNION (SELECT id FROM left_open ORDER BY is_unproven, at DESC LIMIT {_MOST_OF_OTHERS})
            UNION (SELECT id FROM left_open WHERE likeness > 0
                   ORDER BY likeness DESC, at DESC LIMIT {_MOST_ALIKE})
            UNION SELECT q.message_id FROM standing_findings j
            JOIN subjects q ON q.id = j.subject_id
            WHERE j.window_id = %(window)s AND q.session_id <> %(session)s
        ), request AS (
            SELECT t.key, j.id, m.session_id = %(session)s AS is_own, m.dated, m.ordinal,
                   (SELECT max(likeness) FROM left_open WHERE id = m.id) AS likeness,
                   coalesce(k.state, j.label, '') IN ('done', 'dropped') AS is_over,
                   coalesce(k.state, outcome_of(j.label, j.details), '')
                       IN ('not_done', 'unfinished') AS is_owed
            FROM candidate JOIN messages m USING (id) JOIN tasks t ON t.message_id = m.id
            JOIN subjects q ON q.key = t.key AND q.question = 'verdict'
            LEFT JOIN judgments j ON j.id = {latest(before)}
            LEFT JOIN standing_marks k ON k.task_id = t.id
            WHERE NOT t.withdrawn AND t.part_of IS NULL)
        SELECT key, id FROM (
            SELECT *, row_number() OVER (PARTITION BY is_own ORDER BY dated DESC, ordinal DESC, key)
                      AS place FROM request WHERE is_own OR NOT is_over) ranked
        ORDER BY NOT (is_own AND place <= {_LATEST}), NOT is_owed, NOT is_own,
                 likeness DESC NULLS LAST, place
        LIMIT {_MOST_CARRIED}
    """
    values = {"session": window.session_id, "window": window.id}
    values |= {"after": window.after, "through": window.through, "last": window.last_event}
    return load(connection, connection.execute(query, values).fetchall())


def story_of(connection: Connection, request: Request) -> list[Step]:
    """Returns the turns of its messages, what a review cited, and the operator's next words."""
    query = f"""
        SELECT m.event_id FROM tasks t, LATERAL (
            {_TIES} UNION SELECT message_id FROM carriage WHERE task_id = t.id) tie
        JOIN messages m ON m.id = tie.message_id WHERE t.key = %s
    """
    opening = request.message
    tied = steps.in_order(connection, column(connection, query, (request.key,)))
    said = [step for step in tied if step.follows(opening)]
    query = f"""
        SELECT event_id FROM messages WHERE session_id = %s
          AND ordinal > (SELECT ordinal FROM messages WHERE id = %s)
        ORDER BY ordinal LIMIT {_LATER_MESSAGES}
    """
    later = column(connection, query, (opening.session_id, opening.message_id))
    # Not what an earlier verdict cited, which may rest on a link that has since been removed.
    query = f"""
        SELECT ARRAY(SELECT event_id FROM citations WHERE judgment_id = {LATEST_FOUND})
        FROM subjects q WHERE key = %s AND question = 'verdict'
    """
    story = said + steps.in_order(
        connection, later + (value(connection, query, (request.key,)) or [])
    )
    for message in (opening, *said):
        story += steps.turn_ending(connection, message, steps.END, _STEPS_OF_TURN)
    left_out = exclusions.withheld_events(connection, [step.event.id for step in story])
    once = {s.event.id: s for s in story if s.event.id not in (opening.event.id, *left_out)}
    return sorted(
        once.values(),
        key=lambda s: (
            s.session_id != opening.session_id and (s.at or 0),
            s.session_id,
            s.position,
        ),
    )
