"""The windows that a session is reviewed in. Each is a subject, which covers a stretch of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from oko.subjects import NewSubject
from oko_store.database import Connection, column, rows, value
from oko_store.judging import subjects

REVIEW = "review"

WINDOWS = """(
    SELECT q.*, coalesce(a.position, 0) AS after, z.position AS through FROM subjects q
    JOIN events z ON z.id = (q.about ->> 'last')::bigint
    LEFT JOIN events a ON a.id = (q.about ->> 'after')::bigint WHERE q.question = 'review')
"""
"""Each subject, with the positions that it begins after and ends at."""
IS_UNREVIEWED = (
    "NOT w.retired AND (w.judgment_id IS NULL OR w.judgment_id <> coalesce(w.settled_id, 0))"
)
"""A condition on `WINDOWS w`."""
_FINGERPRINT = """(
    SELECT concat_ws(' ', count(*), sum(e.id), count(m.id))
    FROM current_events e LEFT JOIN messages m ON m.event_id = e.id
    WHERE e.session_id = w.session_id AND NOT e.sidechain
      AND e.position > w.after AND e.position <= w.through)
"""


@dataclass(frozen=True)
class StoredWindow:
    id: int
    session_id: int
    after: int
    through: int
    last_event: int
    tokens: int
    """The size that it was cut to."""
    was_answered: bool
    is_earlier: bool
    """It was judged before sessions were reviewed, and only `--rejudge` asks about it."""


@dataclass(frozen=True)
class Cut:
    last_event: int
    tokens: int
    is_earlier: bool


_STORED = f"""
    SELECT id, session_id, after, through, (about ->> 'last')::bigint AS last_event,
           (about ->> 'tokens')::int AS tokens, about ? 'earlier' AS is_earlier,
           coalesce(judgment_id, settled_id) IS NOT NULL AS was_answered FROM {WINDOWS} w
"""


def of_session(connection: Connection, session_id: int) -> list[StoredWindow]:
    query = f"{_STORED} WHERE session_id = %s ORDER BY id"
    return rows(connection, StoredWindow, query, (session_id,))


def find(connection: Connection, key: str) -> StoredWindow:
    return rows(connection, StoredWindow, f"{_STORED} WHERE key = %s", (key,))[0]


def is_last(connection: Connection, window: StoredWindow) -> bool:
    query = f"SELECT FROM {WINDOWS} w WHERE session_id = %s AND id > %s"
    return not value(connection, f"SELECT EXISTS ({query})", (window.session_id, window.id))


def judged_through(connection: Connection, session_id: int) -> int:
    """Returns the position up to which the session was judged without a review.

    By time too, since newer readers can find more events in the records that were judged.
    """
    query = """
        SELECT greatest(e.position, (SELECT max(position) FROM current_events
                                     WHERE session_id = s.id AND at <= e.at))
        FROM sessions s JOIN events e ON e.id = s.judged_through WHERE s.id = %s
    """
    return int(value(connection, query, (session_id,)) or 0)


def store(connection: Connection, session_id: int, cuts: Sequence[Cut]) -> None:
    """Records the session's windows. One whose events have changed becomes pending.

    One that is left with no turn of the session's own, as when a fork's parent is found, retires.
    """
    query = f"""
        SELECT {_FINGERPRINT}, (
            SELECT coalesce(bool_or(m.id IS NOT NULL), true)
            FROM current_events e LEFT JOIN messages m ON m.event_id = e.id
            WHERE e.session_id = w.session_id AND e.sender = 'operator'
              AND e.position <= w.through AND e.position >= coalesce((
                  SELECT max(position) FROM current_events WHERE session_id = w.session_id
                    AND sender = 'operator' AND position <= w.after + 1), 0))
        FROM (SELECT session_id, number, position AS through,
                     lag(position, 1, 0) OVER (ORDER BY number) AS after
              FROM unnest(%s::bigint[]) WITH ORDINALITY cut (id, number) JOIN events USING (id)) w
        ORDER BY number
    """
    ends = [cut.last_event for cut in cuts]
    contents = connection.execute(query, (ends,)).fetchall()
    new = [
        NewSubject(
            key=f"window-{session_id}-{number}",
            fingerprint=fingerprint,
            about={"after": after, "last": cut.last_event, "tokens": cut.tokens}
            | ({"earlier": True} if cut.is_earlier else {}),
            is_open=number == len(cuts),
            retired=cut.is_earlier or fingerprint.startswith("0 ") or not is_own,
        )
        for number, (cut, after, (fingerprint, is_own)) in enumerate(
            zip(cuts, [None, *ends], contents, strict=False), 1
        )
    ]
    subjects.refresh(connection, REVIEW, session_id, new)
    query = """
        UPDATE subjects SET about = NULL
        WHERE session_id = %s AND question = %s AND about IS NOT NULL AND key <> ALL(%s::text[])
    """
    connection.execute(query, (session_id, REVIEW, [each.key for each in new]))


def keep_answers(connection: Connection, session_ids: list[int]) -> None:
    """Lets the answered windows stand as their events now are, unless one has gained a message."""
    query = f"""
        UPDATE subjects q SET fingerprint = now.fingerprint FROM (
            SELECT id, {_FINGERPRINT} AS fingerprint FROM {WINDOWS} w
            WHERE session_id = ANY(%s::bigint[]) AND judgment_id IS NOT NULL) now
        WHERE q.id = now.id AND {_messages_in("now")} <= {_messages_in("q")}
    """
    connection.execute(query, (session_ids,))


def _messages_in(window: str) -> str:
    return f"split_part({window}.fingerprint, ' ', -1)::int"


def void_retired(connection: Connection, session_id: int) -> list[int]:
    """Sets aside the answers of the session's retired windows, and returns those windows."""
    query = """
        UPDATE subjects SET settled_id = NULL, judgment_id = NULL
        WHERE session_id = %s AND question = %s AND retired AND settled_id IS NOT NULL RETURNING id
    """
    return column(connection, query, (session_id, REVIEW))


def mark_reviewed(connection: Connection, window_id: int) -> None:
    query = """
        UPDATE subjects SET settled_id = judgment_id, retired = false, about = about - 'earlier'
        WHERE id = %s
    """
    connection.execute(query, (window_id,))


def count_messages(connection: Connection, keys: list[str]) -> int:
    query = f"""
        SELECT count(*) FROM {WINDOWS} w JOIN messages m ON m.session_id = w.session_id
        JOIN events e ON e.id = m.event_id AND e.position > w.after AND e.position <= w.through
        WHERE w.key = ANY(%s::text[])
    """
    return int(value(connection, query, (keys,)))
