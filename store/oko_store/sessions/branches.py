"""The branches that git named in a session's tool results."""

from oko.commits import COMMIT_LINE
from oko_store.database import Connection, column


def last_committed_on(connection: Connection, event_id: int) -> str | None:
    """Returns the branch of the session's last commit up to that event."""
    query = r"""
        SELECT reported[1] FROM events until
        JOIN current_events e ON e.session_id = until.session_id AND e.position <= until.position,
        regexp_match(e.text, %(line)s || '\n \d+ files? changed', 'n') reported
        WHERE until.id = %(event)s AND e.type = 'tool_result' AND NOT e.sidechain
          AND e.text LIKE '%% changed%%' AND reported[1] <> 'detached HEAD'
        ORDER BY e.position DESC LIMIT 1
    """
    return next(iter(column(connection, query, {"line": COMMIT_LINE, "event": event_id})), None)
