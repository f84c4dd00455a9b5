"""Changes to the task ledger, and the entries that it is derived from."""

from collections import defaultdict
from dataclasses import dataclass

from oko.ledger import Entry, task_id
from oko_store.database import Connection, column, insert_into, rows
from oko_store.scope import ACTIVE_IN_SCOPE, Scope


@dataclass(frozen=True)
class NewMark:
    state: str
    reason: str | None
    missing: list[str]
    marked_by: str


_ENTRIES = """
    SELECT m.id AS message_id, s.key AS session_key, m.ordinal, m.at, j.label AS kind,
           coalesce(NOT t.withdrawn, false) AS has_task,
           k.id IS NOT NULL OR t.owner IS NOT NULL
               OR EXISTS (SELECT FROM links WHERE task_id = t.id) AS is_held,
           k.id IS NOT NULL AS is_marked,
           EXISTS (SELECT FROM links WHERE message_id = m.id) AS is_linked,
           j.id IS NULL AND r.failures > 0 AS has_failed
    FROM messages m
    JOIN sessions s ON s.id = m.session_id
    LEFT JOIN subjects r ON r.message_id = m.id AND r.question = 'reading'
    LEFT JOIN judgments j ON j.id = r.judgment_id
    LEFT JOIN tasks t ON t.message_id = m.id
    LEFT JOIN standing_marks k ON k.task_id = t.id
"""
_IN_SESSION = "message_id IN (SELECT id FROM messages WHERE session_id = %(session)s)"


def entries(connection: Connection, session_id: int) -> list[Entry]:
    return rows(connection, Entry, f"{_ENTRIES} WHERE s.id = %s ORDER BY m.ordinal", (session_id,))


def entries_in(connection: Connection, scope: Scope) -> list[Entry]:
    query = f"{_ENTRIES} WHERE {ACTIVE_IN_SCOPE} ORDER BY s.active_at, s.key, m.ordinal"
    return rows(connection, Entry, query, scope.values())


def store(
    connection: Connection, session_id: int, requests_by_message: dict[str, str]
) -> list[str]:
    """Stores a session's tasks from each message's request, and returns those that it withdrew
    or restored. Links, marks and verdicts stay."""
    requests = sorted(set(requests_by_message.values()))
    values = {
        "session": session_id,
        "requests": requests,
        "ids": [*map(task_id, requests)],
        "messages": [*requests_by_message],
        "carriers": [*map(task_id, requests_by_message.values())],
    }
    for statement in (
        """INSERT INTO tasks (id, message_id)
           SELECT * FROM unnest(%(ids)s::text[], %(requests)s::text[]) ON CONFLICT DO NOTHING""",
        f"DELETE FROM carriage WHERE {_IN_SESSION}",
        "INSERT INTO carriage SELECT * FROM unnest(%(messages)s::text[], %(carriers)s::text[])",
    ):
        connection.execute(statement, values)
    query = f"""
        UPDATE tasks SET withdrawn = NOT withdrawn
        WHERE {_IN_SESSION} AND withdrawn = (id = ANY(%(ids)s::text[])) RETURNING id
    """
    return column(connection, query, values)


def dependent_sessions(connection: Connection, session_id: int) -> list[int]:
    """Lists the sessions with a task whose request or linked message is in this session."""
    query = f"""
        SELECT DISTINCT m.session_id FROM tasks t JOIN messages m ON m.id = t.message_id
        WHERE t.id IN (SELECT id FROM tasks WHERE {_IN_SESSION}
                       UNION ALL SELECT task_id FROM links WHERE {_IN_SESSION})
        ORDER BY 1
    """
    return column(connection, query, {"session": session_id})


def links_to_tasks_of(connection: Connection, session_id: int) -> list[tuple[str, str, int]]:
    """Lists links to the session's tasks, oldest first: request, message, message's session."""
    query = """
        SELECT t.message_id, m.id, m.session_id
        FROM messages request JOIN tasks t ON t.message_id = request.id
        JOIN links l ON l.task_id = t.id JOIN messages m ON m.id = l.message_id
        WHERE request.session_id = %s ORDER BY m.at, m.session_id, m.ordinal
    """
    return connection.execute(query, (session_id,)).fetchall()


def one_offs_by_message(
    connection: Connection, session_id: int
) -> dict[str, list[tuple[int, str]]]:
    """Each finding's call and category, under the message that the call followed."""
    query = """
        SELECT (SELECT m.id FROM events said JOIN messages m ON m.event_id = said.id
                WHERE said.session_id = e.session_id AND said.sender = 'operator'
                  AND said.position < e.position ORDER BY said.position DESC LIMIT 1),
               f.call, f.category
        FROM one_offs f JOIN events e ON e.id = f.call WHERE f.session_id = %s ORDER BY e.position
    """
    found = defaultdict(list)
    for message_id, call, category in connection.execute(query, (session_id,)):
        found[message_id].append((call, category))
    return found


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
