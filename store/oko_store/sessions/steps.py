"""Events in their places, as the review and the verdict read them."""

from collections.abc import Iterator

from oko.events import REPORT_KEY, Sender
from oko.steps import Step
from oko_store.database import Connection, column, value
from oko_store.sessions import events

END = 2**31 - 1
"""A position after any event."""

_BATCH = 500
# A result is rarely further than this from its call.
_REACH = 200


def by_id(connection: Connection, event_ids: list[int]) -> dict[int, Step]:
    query = f"""
        SELECT e.id, e.session_id, e.position, date_part('epoch', e.at), m.id, r.outcome,
               coalesce(e.extra ? '{REPORT_KEY}', false), CASE WHEN e.type = 'tool_result' THEN (
                   SELECT id FROM current_events
                   WHERE session_id = e.session_id AND type = 'tool_call' AND NOT sidechain
                     AND position BETWEEN e.position - {_REACH} AND e.position
                     AND call_id IS NOT DISTINCT FROM e.call_id ORDER BY position DESC LIMIT 1) END
        FROM events e LEFT JOIN messages m ON m.event_id = e.id
        LEFT JOIN subjects r ON r.key = m.id AND r.question = 'reading'
                            AND r.judgment_id IS NOT NULL
        WHERE e.id = ANY(%s::bigint[])
    """
    found = connection.execute(query, (event_ids,)).fetchall()
    loaded = events.by_id(connection, [*{*event_ids, *(row[-1] for row in found if row[-1])}])
    return {
        own: Step(loaded[own], session, position, at, message, kind, loaded.get(call), is_report)
        for own, session, position, at, message, kind, is_report, call in found
    }


def in_order(connection: Connection, event_ids: list[int]) -> list[Step]:
    loaded = by_id(connection, event_ids)
    return [loaded[event_id] for event_id in event_ids if event_id in loaded]


def between(connection: Connection, session_id: int, after: int, through: int) -> Iterator[Step]:
    """Yields the session's own steps: none of a subagent's, and no turn that a fork copied."""
    turn = message_before(connection, session_id, after)
    is_own = turn is None or turn.message_id is not None
    query = f"""
        SELECT id FROM current_events
        WHERE session_id = %s AND position > %s AND position <= %s AND NOT sidechain
        ORDER BY position LIMIT {_BATCH}
    """
    while batch := in_order(connection, column(connection, query, (session_id, after, through))):
        for step in batch:
            if step.event.sender is Sender.OPERATOR:
                is_own = step.message_id is not None
            if is_own:
                yield step
        after = batch[-1].position


def message_before(connection: Connection, session_id: int, through: int) -> Step | None:
    """The operator's last words up to this position."""
    query = """
        SELECT id FROM current_events
        WHERE session_id = %s AND sender = 'operator' AND position <= %s
        ORDER BY position DESC LIMIT 1
    """
    event_id = value(connection, query, (session_id, through))
    return by_id(connection, [event_id])[event_id] if event_id else None


def turn_ending(connection: Connection, message: Step, through: int, most: int) -> list[Step]:
    """The last steps of the message's turn, up to a position."""
    query = """
        SELECT id FROM current_events
        WHERE session_id = %(session)s AND position > %(said)s AND NOT sidechain
          AND position <= least(%(through)s, (
              SELECT min(position) - 1 FROM current_events
              WHERE session_id = %(session)s AND sender = 'operator' AND position > %(said)s))
        ORDER BY position DESC LIMIT %(most)s
    """
    values = {"session": message.session_id, "said": message.position}
    found = column(connection, query, values | {"through": through, "most": most})
    return in_order(connection, found[::-1])


def has_messages(connection: Connection, session_id: int) -> bool:
    query = "SELECT EXISTS (SELECT FROM messages WHERE session_id = %s)"
    return bool(value(connection, query, (session_id,)))
