"""The windows of calls that one-off repairs are looked for in."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from oko.one_offs import ONE_OFF, Policy
from oko.questions.one_off import Step
from oko.subjects import NewSubject
from oko_store.database import Connection, rows
from oko_store.sessions import events

# Sized so that a window takes about 6,000 tokens, and holds at most 75 calls.
_WINDOW_BYTES = 19_500
_MOST_BYTES_OF_CALL = 400
_BYTES_AROUND_CALL = 260


@dataclass(frozen=True)
class _Call:
    request: int | None
    id: int
    result: int | None
    position: int
    is_open: bool
    tool_name: str | None
    text: str
    directory: str | None


@dataclass(frozen=True)
class _Asked:
    key: str
    fingerprint: str
    steps: list[list[int]]


def of_session(connection: Connection, session_id: int, policy: Policy) -> list[NewSubject]:
    """Returns the session's windows: those that were asked about, then new ones for other calls.

    A window that was asked about takes no more calls, so its fingerprint changes only with its own
    steps or with the detector.
    """

    def shown(calls: list[_Call]) -> list[_Call]:
        return [c for c in calls if not policy.harmless.includes(c.tool_name, c.text, c.directory)]

    free = {call.id: call for call in _calls(connection, session_id, policy)}
    asked, windows = _asked(connection, session_id), {}
    for window in asked:
        own = [free.pop(call) for _, call, _ in window.steps if call in free]
        is_same = _subject(window.key, own, policy).fingerprint == window.fingerprint
        windows[window.key] = own if is_same else shown(own)
    keys = (key for number in count() if (key := f"calls-{session_id}-{number}") not in windows)
    for calls in _cut(shown([*free.values()])):
        windows[next(keys)] = calls
    return [_subject(key, calls, policy) for key, calls in windows.items() if calls]


def load(connection: Connection, key: str) -> list[Step]:
    query = """
        SELECT q.about -> 'steps', s.directory FROM subjects q
        JOIN sessions s ON s.id = q.session_id WHERE q.question = %s AND q.key = %s
    """
    steps, directory = connection.execute(query, (ONE_OFF, key)).fetchone() or ([], None)
    loaded = events.by_id(connection, [event_id for step in steps for event_id in step])
    return [
        Step(loaded.get(request), loaded[call], loaded.get(result), directory)
        for request, call, result in steps
    ]


def _calls(connection: Connection, session_id: int, policy: Policy) -> list[_Call]:
    """Returns the session's own calls to tools that are not read-only, as they were stored."""
    query = f"""
        WITH placed AS (
            SELECT e.id, e.type, e.tool_name, e.position,
                   (max(ARRAY[e.position, e.id]) FILTER (WHERE e.sender = 'operator')
                        OVER (ORDER BY e.position))[2] AS request,
                   e.position > coalesce(max(e.position) FILTER (WHERE e.sender = 'operator')
                                             OVER (), -1) AS is_open,
                   CASE WHEN {events.IS_PAIRED}
                        THEN max(e.id) FILTER (WHERE e.type = 'tool_result') OVER same_call
                   END AS result
            FROM current_events e WHERE e.session_id = %(session)s WINDOW {events.SAME_CALL})
        SELECT request, id, result, position, is_open, tool_name,
               (SELECT text FROM events WHERE id = placed.id) AS text,
               (SELECT directory FROM sessions WHERE id = %(session)s) AS directory
        FROM placed
        WHERE type = 'tool_call' AND lower(coalesce(tool_name, '')) <> ALL(%(read_only)s::text[])
          -- What follows a fork's copy of a message is a copy too.
          AND (request IS NULL OR EXISTS (SELECT FROM messages WHERE event_id = request))
        ORDER BY id
    """
    values = {"session": session_id, "read_only": policy.read_only_tools}
    found = (_Call(*row) for row in connection.execute(query, values, prepare=False))
    return [call for call in found if call.text]


def _asked(connection: Connection, session_id: int) -> list[_Asked]:
    """Returns the windows that were ever answered, or that the judge is being asked about now."""
    query = """
        SELECT key, fingerprint, about -> 'steps' AS steps FROM subjects q
        WHERE session_id = %s AND question = %s
          AND (coalesce(judgment_id, settled_id) IS NOT NULL OR EXISTS (
              SELECT FROM jobs j WHERE j.kind = q.question AND j.subject = q.key
                AND j.ended_at IS NULL AND j.state = 'running'))
        ORDER BY retired, id
    """
    return rows(connection, _Asked, query, (session_id, ONE_OFF))


def _cut(calls: list[_Call]) -> Iterator[list[_Call]]:
    window: list[_Call] = []
    size = 0
    for call in calls:
        own = min(len(call.text.encode()), _MOST_BYTES_OF_CALL) + _BYTES_AROUND_CALL
        if size + own > _WINDOW_BYTES:
            yield window
            window, size = [], 0
        window.append(call)
        size += own
    if window:
        yield window


def _subject(key: str, calls: list[_Call], policy: Policy) -> NewSubject:
    steps = [[c.request, c.id, c.result] for c in sorted(calls, key=lambda call: call.position)]
    # Stored fingerprints are digests of exactly this text, which is also how Postgres prints it.
    digest = hashlib.md5(json.dumps(steps).encode(), usedforsecurity=False).hexdigest()
    is_open = any(call.is_open for call in calls)
    return NewSubject(key, f"{policy.detector} {digest}", None, {"steps": steps}, is_open)
