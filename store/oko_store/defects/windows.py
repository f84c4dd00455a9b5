"""A session's calls, cut into windows that each fit one one-off question."""

from oko.one_offs import Policy
from oko.questions.one_off import Step
from oko.topics import Topic
from oko_store.database import Connection
from oko_store.sessions import events

# Sized so that a window takes about 6,000 tokens, and holds at most 75 calls.
_WINDOW_BYTES = 19_500
_MOST_BYTES_OF_CALL = 400
_BYTES_AROUND_CALL = 260


def of_session(connection: Connection, session_id: int, policy: Policy) -> list[Topic]:
    """Cuts the session's calls into windows.

    Calls are taken in the order that they were stored, so new ones change only the last window.
    """
    found = connection.execute(
        f"""
        WITH placed AS (
            SELECT e.id, e.type, e.tool_name, e.position, octet_length(e.text) AS size,
                   (max(ARRAY[e.position, e.id]) FILTER (WHERE e.sender = 'operator')
                        OVER (ORDER BY e.position))[2] AS request,
                   e.position > coalesce(max(e.position) FILTER (WHERE e.sender = 'operator')
                                             OVER (), -1) AS is_open,
                   CASE WHEN {events.IS_PAIRED}
                        THEN max(e.id) FILTER (WHERE e.type = 'tool_result') OVER same_call
                   END AS result
            FROM events e WHERE e.session_id = %(session)s WINDOW {events.SAME_CALL}
        ), call AS (
            SELECT *, sum(least(size, {_MOST_BYTES_OF_CALL}) + {_BYTES_AROUND_CALL})
                          OVER (ORDER BY id) / {_WINDOW_BYTES} AS part
            FROM placed
            WHERE type = 'tool_call' AND size > 0
              AND lower(coalesce(tool_name, '')) <> ALL(%(read_only)s::text[])
              -- What follows a fork's copy of a message is a copy too.
              AND (request IS NULL OR EXISTS (SELECT FROM messages WHERE event_id = request))
        ), part AS (
            SELECT part, bool_or(is_open) AS is_open,
                   jsonb_agg(jsonb_build_array(request, id, result) ORDER BY position) AS steps
            FROM call GROUP BY part)
        SELECT part, md5(steps::text), steps, is_open FROM part ORDER BY part
        """,
        {"session": session_id, "read_only": policy.read_only_tools},
        prepare=False,
    )
    return [
        Topic(
            f"calls-{session_id}-{part}",
            f"{policy.detector} {digest}",
            None,
            {"steps": steps},
            is_open,
        )
        for part, digest, steps, is_open in found
    ]


def load(connection: Connection, steps: list[list[int]]) -> list[Step]:
    loaded = events.by_id(connection, [event_id for step in steps for event_id in step])
    return [
        Step(loaded.get(request), loaded[call], loaded.get(result))
        for request, call, result in steps
    ]
