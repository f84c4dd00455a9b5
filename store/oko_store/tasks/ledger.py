"""Changes to the task ledger, and the entries that it is derived from."""

from dataclasses import dataclass

from psycopg.types.json import Jsonb

from oko.evidence import Span
from oko.ledger import Entry, task_id
from oko_store.database import Connection, column, insert_into, rows
from oko_store.scope import ACTIVE_IN_SCOPE, Scope


@dataclass(frozen=True)
class NewMark:
    state: str
    reason: str | None
    missing: list[str]
    marked_by: str


_IS_HELD = """(
    t.owner IS NOT NULL OR EXISTS (SELECT FROM standing_marks WHERE task_id = t.id)
    OR EXISTS (SELECT FROM links WHERE task_id = t.id))
"""
_ENTRIES = f"""
    SELECT m.id AS message_id, s.key AS session_key, m.ordinal, m.at, j.label AS kind,
           {_IS_HELD} AS is_held, EXISTS (SELECT FROM links WHERE message_id = m.id) AS is_linked,
           j.id IS NOT NULL AND j.service IS NULL AS is_read_by_hand,
           t.opened_in IS NOT NULL AS is_request,
           (SELECT coalesce((SELECT min(task_id) FROM links l JOIN tasks own ON own.id = l.task_id
                             WHERE l.message_id = m.id AND own.message_id IS NOT NULL), c.task_id)
            FROM continuations c JOIN tasks about ON about.id = c.task_id
            JOIN messages asked ON asked.id = about.message_id
            WHERE c.message_id = m.id AND (asked.session_id = s.id OR NOT about.withdrawn)
            ORDER BY asked.dated DESC, asked.ordinal DESC, c.task_id LIMIT 1) AS continues
    FROM messages m
    JOIN sessions s ON s.id = m.session_id
    LEFT JOIN subjects r ON r.message_id = m.id AND r.question = 'reading'
    LEFT JOIN judgments j ON j.id = r.judgment_id
    LEFT JOIN tasks t ON t.key = m.id
"""
_IN_SESSION = "message_id IN (SELECT id FROM messages WHERE session_id = %(session)s)"


def entries(connection: Connection, session_id: int) -> list[Entry]:
    return rows(connection, Entry, f"{_ENTRIES} WHERE s.id = %s ORDER BY m.ordinal", (session_id,))


def entries_in(connection: Connection, scope: Scope) -> list[Entry]:
    query = f"{_ENTRIES} WHERE {ACTIVE_IN_SCOPE} ORDER BY s.active_at, s.key, m.ordinal"
    return rows(connection, Entry, query, scope.values())


def store(
    connection: Connection, session_id: int, session: list[Entry], carried: dict[str, str]
) -> list[str]:
    """Stores a session's tasks, and the one that carries each message. Returns the tasks that it
    withdrew, restored or folded. Links, marks and verdicts stay."""
    with_task = [entry for entry in session if entry.has_task]
    folded = {e.message_id: carried.get(e.message_id) for e in with_task if not e.opens_task}
    values = {
        "session": session_id,
        "requests": [entry.message_id for entry in with_task],
        "ids": [task_id(entry.message_id) for entry in with_task],
        "folded": Jsonb(folded),
        "messages": [*carried],
        "carriers": [*carried.values()],
    }
    for statement in (
        """INSERT INTO tasks (id, message_id)
           SELECT * FROM unnest(%(ids)s::text[], %(requests)s::text[]) ON CONFLICT DO NOTHING""",
        f"DELETE FROM carriage WHERE {_IN_SESSION}",
        "INSERT INTO carriage SELECT * FROM unnest(%(messages)s::text[], %(carriers)s::text[])",
    ):
        connection.execute(statement, values)
    query = f"""
        UPDATE tasks own SET (withdrawn, part_of) = (now.withdrawn, now.part_of) FROM (
            SELECT id, %(folded)s::jsonb ->> key AS part_of, NOT (
                       message_id = ANY(%(requests)s::text[])
                       AND (key = message_id OR opened_in IS NOT NULL) OR {_IS_HELD}) AS withdrawn
            FROM tasks t WHERE {_IN_SESSION}) now
        WHERE own.id = now.id
          AND (own.withdrawn, own.part_of) IS DISTINCT FROM (now.withdrawn, now.part_of)
        RETURNING own.id
    """
    return column(connection, query, values)


def forget_window(connection: Connection, window_id: int) -> None:
    """Drops what a window's review said about which messages are requests."""
    connection.execute("DELETE FROM continuations WHERE window_id = %s", (window_id,))
    connection.execute("UPDATE tasks SET opened_in = NULL WHERE opened_in = %s", (window_id,))


def opened_by(connection: Connection, message_id: str) -> list[str]:
    """Lists the keys of the requests that its own session's review found in the message."""
    query = """
        SELECT t.key FROM tasks t JOIN messages m ON m.id = t.message_id
        JOIN subjects w ON w.id = t.opened_in AND w.session_id = m.session_id WHERE m.id = %s
    """
    return column(connection, query, (message_id,))


def asked_in(connection: Connection, message_id: str) -> dict[str, Span]:
    """Returns, by key, the words that last stood for each request that a review found in it."""
    query = """
        SELECT DISTINCT ON (q.key) q.key, c.event_id, c.start, c.quote
        FROM subjects q JOIN judgments j ON j.subject_id = q.id AND j.found_in IS NOT NULL
        JOIN citations c ON c.judgment_id = j.id AND c.role = 'asked'
        WHERE q.message_id = %s AND q.question = 'verdict' ORDER BY q.key, j.id DESC
    """
    return {key: Span(*span) for key, *span in connection.execute(query, (message_id,))}


def open_task(connection: Connection, task: str, message_id: str, window_id: int) -> None:
    query = """
        INSERT INTO tasks (id, message_id, opened_in) VALUES (%s, %s, %s)
        ON CONFLICT (id) DO UPDATE SET opened_in = excluded.opened_in
    """
    connection.execute(query, (task, message_id, window_id))


def continue_task(
    connection: Connection, task: str, message_ids: list[str], window_id: int
) -> None:
    query = """
        INSERT INTO continuations SELECT m.id, t.id, %s FROM tasks t, messages m
        WHERE t.id = %s AND m.id = ANY(%s::text[]) ON CONFLICT DO NOTHING
    """
    connection.execute(query, (window_id, task, message_ids))


def tasks_of(connection: Connection, message_id: str) -> list[str]:
    """Lists the tasks that the message opens, continues or is linked to."""
    query = """
        SELECT task_id FROM carriage WHERE message_id = %(id)s
        UNION SELECT task_id FROM continuations WHERE message_id = %(id)s
        UNION SELECT task_id FROM links WHERE message_id = %(id)s AND task_id IS NOT NULL
    """
    return column(connection, query, {"id": message_id})


def calls_for(connection: Connection, task: str) -> list[int]:
    """Lists the one-off repairs' calls that were made in the turns of the task's messages."""
    query = """
        SELECT f.call FROM one_offs f JOIN events e ON e.id = f.call
        WHERE f.session_id IN (SELECT session_id FROM carriage JOIN messages ON id = message_id
                               WHERE task_id = %(task)s)
          AND (SELECT m.id FROM events said JOIN messages m ON m.event_id = said.id
               WHERE said.session_id = e.session_id AND said.sender = 'operator'
                 AND said.position < e.position ORDER BY said.position DESC LIMIT 1)
              IN (SELECT message_id FROM carriage WHERE task_id = %(task)s)
    """
    return column(connection, query, {"task": task})


def link(connection: Connection, message_id: str, target: str, by: str) -> bool:
    """Links a message to a task or a defect. Returns whether the link is new."""
    end = "task_id" if target.startswith("task-") else "defect_id"
    query = f"""
        INSERT INTO links (message_id, {end}, linked_by) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING
    """
    return bool(connection.execute(query, (message_id, target, by)).rowcount)


def unlink(connection: Connection, message_id: str, target: str) -> bool:
    query = "DELETE FROM links WHERE message_id = %s AND target = %s"
    return bool(connection.execute(query, (message_id, target)).rowcount)


def mark(connection: Connection, task: str, new: NewMark) -> None:
    values = vars(new) | {"task_id": task}
    connection.execute(insert_into("task_marks", values), values)
