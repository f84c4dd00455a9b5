"""The sessions that were judged before sessions were reviewed, and have not been since."""

from oko_store.database import Connection, value
from oko_store.scope import ACTIVE_IN_SCOPE, Scope


def count(connection: Connection, scope: Scope) -> int:
    query = f"""
        SELECT count(*) FROM sessions s WHERE {ACTIVE_IN_SCOPE} AND s.id IN (
            SELECT session_id FROM subjects WHERE question = 'review' AND about ? 'earlier')
    """
    return int(value(connection, query, scope.values()))
