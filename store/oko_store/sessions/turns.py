"""The work on each side of an operator message. A subagent's own steps are no part of it."""

from dataclasses import dataclass

from oko.events import SEND_KEY, StoredEvent
from oko.questions.outline import Excerpt
from oko.subjects import Turn
from oko_store.database import Connection, rows, value
from oko_store.sessions import events

# More than any budget can show.
_EVENTS_LOADED = 200
_IS_SAID = "sender = 'operator'"
IS_WORK = "sender IN ('agent', 'tool') AND type <> 'user' AND NOT sidechain"


@dataclass(frozen=True)
class EventPosition:
    event_id: int
    session_id: int
    position: int


def of_session(connection: Connection, session_id: int, changed_from: int = 0) -> list[Turn]:
    """Lists the session's turns, or those that a change from this position on can affect.

    The count and sum of event ids identify each stretch of work.
    """
    first = start = changed_from and _last_before(connection, session_id, _IS_SAID, changed_from)
    if first:  # a turn rests on the last work before it, so that is read too
        worked = _last_before(connection, session_id, IS_WORK, first)
        start = _last_before(connection, session_id, _IS_SAID, worked)
    found = connection.execute(
        f"""
        SELECT max(m.id) FILTER (WHERE position >= %s), count(*) FILTER (WHERE is_work),
               sum(e.id) FILTER (WHERE is_work)
        FROM (SELECT id, position, {IS_WORK} AS is_work,
                     count(*) FILTER (WHERE sender = 'operator') OVER (ORDER BY position) AS turn
              FROM current_events e WHERE session_id = %s AND position >= %s) e
        LEFT JOIN messages m ON m.event_id = e.id
        GROUP BY turn ORDER BY turn
        """,
        (first, session_id, start),
    ).fetchall()
    turns, before = [], ""
    for number, (message_id, steps, total) in enumerate(found, 1):
        after = f"{steps}:{total}" if steps else ""
        if message_id:
            turns.append(Turn(message_id, before, after, is_last=number == len(found)))
        before = after or before
    return turns


def _last_before(connection: Connection, session_id: int, condition: str, position: int) -> int:
    query = f"""
        SELECT coalesce(max(position), 0) FROM current_events
        WHERE session_id = %s AND position <= %s AND {condition}
    """
    return int(value(connection, query, (session_id, position)))


def position_of(connection: Connection, message_id: str) -> EventPosition:
    query = """
        SELECT e.id AS event_id, e.session_id, e.position
        FROM messages m JOIN events e ON e.id = m.event_id WHERE m.id = %s
    """
    return EventPosition(*connection.execute(query, (message_id,)).fetchall()[0])


def with_previous_answers(
    connection: Connection, message_ids: list[str]
) -> dict[str, tuple[StoredEvent, str | None]]:
    """Each message, with the answer before it: whole, since a cut could split a secret."""
    query = f"""
        SELECT m.id, (SELECT text FROM current_events answer
                      WHERE session_id = m.session_id AND position < e.position
                        AND type = 'assistant' AND {IS_WORK} ORDER BY position DESC LIMIT 1),
               {events.STORED_COLUMNS}
        FROM messages m JOIN events e ON e.id = m.event_id WHERE m.id = ANY(%s::text[])
    """
    found = connection.execute(query, (message_ids,)).fetchall()
    said = events.as_stored(row[2:] for row in found)
    return {row[0]: (event, row[1]) for row, event in zip(found, said, strict=True)}


def before(connection: Connection, position: EventPosition) -> tuple[StoredEvent | None, Excerpt]:
    """The agent's latest work before the message, and the request that led to it."""
    request = connection.execute(
        f"""
        SELECT id, position FROM current_events
        WHERE session_id = %(session)s AND sender = 'operator' AND position < coalesce(
            (SELECT max(position) FROM current_events e
             WHERE session_id = %(session)s AND position < %(position)s AND {IS_WORK}),
            %(position)s)
        ORDER BY position DESC LIMIT 1
        """,
        {"session": position.session_id, "position": position.position},
    ).fetchone()
    work = _between(
        connection, position.session_id, request[1] if request else -1, position.position
    )
    return events.load(connection, request[0]) if request else None, work


def after(connection: Connection, position: EventPosition) -> Excerpt:
    return _between(
        connection, position.session_id, position.position, _next_message(connection, position)
    )


def following(connection: Connection, event_id: int, end: int | None) -> Excerpt:
    """The work after any event, up to a position."""
    query = "SELECT id AS event_id, session_id, position FROM events WHERE id = %s"
    [position] = rows(connection, EventPosition, query, (event_id,))
    return _between(connection, position.session_id, position.position, end or 2**31 - 1)


def _next_message(connection: Connection, position: EventPosition) -> int:
    query = """
        SELECT coalesce(min(position), 2147483647) FROM current_events
        WHERE session_id = %s AND sender = 'operator' AND position > %s
    """
    return int(value(connection, query, (position.session_id, position.position)))


def _between(connection: Connection, session_id: int, start: int, end: int) -> Excerpt:
    """Loads the work between two positions. Past the limit, the operator's words are kept first."""
    found = connection.execute(
        f"""
        SELECT * FROM (
            SELECT {events.STORED_COLUMNS}, position, count(*) OVER () FROM current_events e
            WHERE session_id = %s AND position > %s AND position < %s AND NOT sidechain
              AND (sender IN ('operator', 'gesture') OR {IS_WORK} OR extra ? '{SEND_KEY}')
              AND (type <> 'tool_result' OR is_error)
            ORDER BY sender = 'operator' DESC, position DESC LIMIT {_EVENTS_LOADED}
        ) loaded ORDER BY position
        """,
        (session_id, start, end),
    ).fetchall()
    loaded = events.as_stored(row[:-2] for row in found)
    return Excerpt(loaded, earlier_events=found[0][-1] - len(found) if found else 0)
