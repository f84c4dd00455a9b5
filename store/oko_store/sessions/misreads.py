"""The files whose stored events suggest that their reader did not understand them."""

from dataclasses import dataclass

from oko.events import SCRIPTED_KEY
from oko_store.database import Connection, rows

# Only a session's opening is looked at, so that the cost does not follow its length.
_OPENING_EVENTS = 200
# Fewer are a new kind of bookkeeping in a session where nothing was said.
_LEAST_UNKNOWN = 3
_TIMER = "^(<scheduled.task|<heartbeat|<automation|Automation:)"


@dataclass(frozen=True)
class SuspectFile:
    path: str
    session_key: str | None
    """None if the file gave no event."""


def without_operator(connection: Connection, host: str) -> list[SuspectFile]:
    """Lists the files where an agent works and nobody is seen to have asked it to.

    A subagent, a script, a timer, another session or a command such as `/review` explains the work.
    """
    # OFFSET 0 keeps each test a probe of an index, made only for what passed the one before.
    query = f"""
        SELECT f.path, s.key AS session_key
        FROM (SELECT id, key FROM sessions s
              WHERE NOT EXISTS (SELECT FROM messages WHERE session_id = s.id) OFFSET 0) s,
        LATERAL (
            SELECT position, source_id FROM current_events
            WHERE session_id = s.id AND position <= {_OPENING_EVENTS}
              AND sender = 'agent' AND type <> 'user' AND NOT sidechain
              AND NOT (SELECT sidechain FROM current_events WHERE session_id = s.id
                       ORDER BY position LIMIT 1)
            ORDER BY position LIMIT 1) work
        JOIN sources f ON f.id = work.source_id
        WHERE f.host = %s AND NOT EXISTS (
            SELECT FROM current_events
            WHERE session_id = s.id AND position <= {_OPENING_EVENTS}
              AND type = 'user' AND NOT sidechain
              AND (sender = 'agent' OR extra ? '{SCRIPTED_KEY}' OR text ~ '{_TIMER}'
                   OR sender = 'gesture' AND position < work.position AND text <> '/clear')
            OFFSET 0)
          AND NOT EXISTS (
            SELECT FROM current_events WHERE session_id = s.id AND sender = 'operator' OFFSET 0)
        ORDER BY f.path
    """
    return rows(connection, SuspectFile, query, (host,))


def mostly_unknown(connection: Connection, host: str) -> list[SuspectFile]:
    """Lists the files in which over half of the records are of unknown types."""
    # A file's records are not counted. It has at least as many as its last event's line.
    query = f"""
        SELECT f.path, s.key AS session_key
        FROM sources f LEFT JOIN sessions s ON s.id = f.session_id,
        LATERAL (SELECT sum(value::int) AS records FROM jsonb_each_text(f.unknown_types)) unknown
        WHERE f.host = %s AND f.unknown_types <> '{{}}' AND unknown.records >= {_LEAST_UNKNOWN}
          AND CASE WHEN unknown.records > coalesce(s.events, 0) THEN 2 * unknown.records > coalesce(
              (SELECT line FROM current_events
               WHERE session_id = s.id ORDER BY position DESC LIMIT 1), 0)
          END
        ORDER BY f.path
    """
    return rows(connection, SuspectFile, query, (host,))
