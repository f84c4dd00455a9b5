"""The turns that another session gave an executor, as subjects of the instruction question."""

from oko.events import SEND_KEY, SENDER_KEY
from oko.topics import Topic
from oko_store.database import Connection, value
from oko_store.turns import IS_WORK

TURN_PREFIX = "turn-"

_IDLE = "the executor has done nothing since it was sent"


def is_supervised(connection: Connection, session_key: str) -> bool:
    query = """
        SELECT EXISTS (SELECT FROM roles WHERE session = %(key)s)
            OR EXISTS (SELECT FROM sends WHERE session = %(key)s)
    """
    return bool(value(connection, query, {"key": session_key}))


def topics(connection: Connection, session_id: int) -> list[Topic]:
    """Also ties each send to its turn, whose work lasts until the first prompt after it began."""
    connection.execute(
        f"""
        UPDATE sends n SET event_id = e.id FROM events e
        WHERE e.session_id = %s AND e.extra ->> '{SEND_KEY}' = n.id AND n.event_id IS NULL
        """,
        (session_id,),
    )
    query = f"""
        SELECT coalesce(n.id, '{TURN_PREFIX}' || t.id), t.id, t.extra, role.supervisor,
               f.path || ':' || t.line, next.position, work.*
        FROM events t JOIN sessions s ON s.id = t.session_id JOIN sources f ON f.id = t.source_id
        LEFT JOIN sends n ON n.event_id = t.id
        LEFT JOIN roles role ON role.session = s.key AND role.role = 'executor'
             AND tstzrange(role.since, role.until) @> coalesce(n.sent_at, t.at),
        LATERAL (
            SELECT min(position) AS position FROM events
            WHERE session_id = s.id AND type = 'user' AND sender IN ('operator', 'agent')
              AND NOT sidechain AND position > (
                  SELECT min(position) FROM events e
                  WHERE session_id = s.id AND position > t.position AND {IS_WORK})) next,
        LATERAL (
            SELECT count(*), sum(id), (array_agg(type ORDER BY position DESC))[1] FROM events e
            WHERE session_id = s.id AND position > t.position AND {IS_WORK}
              AND position < coalesce(next.position, 2147483647)) work
        WHERE s.id = %s AND t.type = 'user' AND t.sender = 'agent' AND NOT t.sidechain
          AND (n.defect_id IS NOT NULL
               OR role.id IS NOT NULL AND (n.id IS NULL OR n.sender IS NOT NULL))
          AND (n.id IS NOT NULL OR NOT coalesce(t.extra ? '{SEND_KEY}', false))
    """
    found = []
    for key, event, extra, supervisor, source, end, steps, total, last in connection.execute(
        query, (session_id,)
    ):
        about = {
            "event": event,
            "end": end,
            "extra": extra or {},
            "supervisor": supervisor,
            "source": source,
        }
        found.append(
            Topic(
                key,
                fingerprint=f"{event} {steps}:{total} {supervisor}",
                about=about | ({} if SENDER_KEY in (extra or {}) else {"unprovable": True}),
                is_open=end is None and last != "assistant",
                waits_for=None if steps else _IDLE,
            )
        )
    return found
