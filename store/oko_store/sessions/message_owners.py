"""Giving an operator's words one message, however many sessions hold a copy of them."""

from collections import defaultdict
from dataclasses import dataclass

from oko_store.database import Connection, Lock, column, lock, rows, value
from oko_store.sessions import imported_turns

# By an event's `copied`. Of two duplicates, the higher is taken for the original.
_ORIGINALITY = {True: 0, None: 1, False: 2}


def same_words(one: str, other: str) -> str:
    """Returns a condition that two events are copies, as they read now or were first read."""
    keys = f"ARRAY[{other}.replay_key, {other}.first_replay_key]"
    return f"({one}.replay_key = ANY({keys}) OR {one}.first_replay_key = ANY({keys}))"


@dataclass(frozen=True)
class _Duplicate:
    """An event with no message, and the same words counted in another session."""

    event_id: int
    copied: bool | None
    message_id: str
    holder: int
    holder_copied: bool | None


@dataclass(frozen=True)
class Assigned:
    changed: set[int]
    """The sessions whose messages may have changed."""
    surplus: list[str]
    """The messages to withdraw: imported turns that another session accounts for."""


def assign(connection: Connection, session_id: int, *, is_new: bool = False) -> Assigned:
    """Gives the session's operator events their messages.

    The outcome does not depend on which file was read first: a message moves, with its id and
    judgments, to the session that said it when that one is read.
    """
    lock(connection, Lock.MESSAGES)
    by_holder: dict[int, list[_Duplicate]] = defaultdict(list)
    for duplicate in _duplicates(connection, session_id):
        by_holder[duplicate.holder].append(duplicate)
    changed, copies = {session_id}, []
    if not is_new:  # no send is tied to a new session's events yet
        changed.update(_drop_copies_of_sends(connection, session_id))
    for holder, duplicates in by_holder.items():
        is_earlier = _is_original(connection, session_id, holder)
        for duplicate in duplicates:
            ours, theirs = _ORIGINALITY[duplicate.copied], _ORIGINALITY[duplicate.holder_copied]
            if ours > theirs or (ours == theirs and is_earlier):
                _move(connection, duplicate.message_id, duplicate.event_id)
                changed.add(holder)
            copies.append(duplicate.event_id)
    imports = imported_turns.settle(connection, session_id)
    for turn, event_id in imports.moves:
        if turn.message_id and event_id not in copies:
            _move(connection, turn.message_id, event_id)
            changed.add(turn.session_id)
    copies += imports.withheld
    connection.execute(
        f"""
        INSERT INTO messages (id, event_id, session_id, at)
        SELECT left(encode(sha256(convert_to(s.key || ' ' || e.key, 'UTF8')), 'hex'), 16),
               e.id, s.id, e.at
        FROM current_events e JOIN sessions s ON s.id = e.session_id
        WHERE s.id = %s AND e.sender = 'operator' AND e.id <> ALL(%s::bigint[])
          AND (e.copied IS false
               OR NOT EXISTS (SELECT FROM forgotten_messages
                              WHERE replay_key IN (e.replay_key, e.first_replay_key))
                  AND NOT EXISTS (SELECT FROM current_events sent
                                  WHERE {same_words("sent", "e")} AND sent.sender = 'agent'))
        ON CONFLICT DO NOTHING
        """,
        (session_id, copies),
    )
    for changed_id in changed:
        _locate_messages(connection, changed_id)
    if imports.has_imports:  # their messages have changed
        imports = imported_turns.settle(connection, session_id)
    return Assigned(changed, imports.surplus)


def _drop_copies_of_sends(connection: Connection, session_id: int) -> list[int]:
    """Deletes the messages that forks made of this session's sent turns. Returns those forks."""
    query = """
        DELETE FROM messages m USING sends n, events sent, events copy
        WHERE sent.session_id = %s AND n.event_id = sent.id AND copy.replay_key = sent.replay_key
          AND copy.session_id <> sent.session_id AND copy.copied IS NOT false
          AND m.event_id = copy.id
          AND NOT EXISTS (SELECT FROM subjects q JOIN defect_evidence v ON v.subject_id = q.id
                          WHERE q.message_id = m.id)
        RETURNING m.session_id
    """
    return column(connection, query, (session_id,))


def _duplicates(connection: Connection, session_id: int) -> list[_Duplicate]:
    query = f"""
        SELECT DISTINCT ON (ours.id) ours.id AS event_id, ours.copied, m.id AS message_id,
               m.session_id AS holder, theirs.copied AS holder_copied
        FROM current_events ours
        JOIN current_events theirs ON {same_words("theirs", "ours")}
                          AND theirs.session_id <> ours.session_id
        JOIN messages m ON m.event_id = theirs.id
        WHERE ours.session_id = %s AND ours.sender = 'operator'
          AND (ours.copied IS NOT false OR theirs.copied IS NOT false)
          AND NOT EXISTS (SELECT FROM messages WHERE event_id = ours.id)
        ORDER BY ours.id, theirs.copied DESC, m.id
    """
    return rows(connection, _Duplicate, query, (session_id,))


def _is_original(connection: Connection, session_id: int, other_id: int) -> bool:
    """Whether this session is the original of the two: the first to end or to diverge."""
    query = """
        SELECT s.id FROM sessions s WHERE s.id IN (%(one)s, %(other)s)
        ORDER BY (SELECT min(coalesce(e.at, s.active_at)) FROM current_events e
                  WHERE e.session_id = s.id AND e.sender = 'operator' AND NOT EXISTS (
                      SELECT FROM current_events twin
                      WHERE twin.replay_key = e.replay_key AND twin.session_id <> s.id
                        AND twin.session_id IN (%(one)s, %(other)s))) NULLS FIRST,
                 s.last_at, s.key
        LIMIT 1
    """
    return bool(value(connection, query, {"one": session_id, "other": other_id}) == session_id)


def _move(connection: Connection, message_id: str, event_id: int) -> None:
    connection.execute(
        """
        UPDATE messages SET (event_id, session_id, at) =
            (SELECT id, session_id, at FROM events WHERE id = %s)
        WHERE id = %s
        """,
        (event_id, message_id),
    )


def _locate_messages(connection: Connection, session_id: int) -> None:
    connection.execute(
        """
        WITH now AS MATERIALIZED (
            SELECT m.id, row_number() OVER (ORDER BY e.position) AS ordinal,
                   model_near(e) AS model, coalesce(m.at, s.active_at) AS dated
            FROM messages m JOIN events e ON e.id = m.event_id
            JOIN sessions s ON s.id = m.session_id WHERE m.session_id = %s)
        UPDATE messages m SET (ordinal, model, dated) = (now.ordinal, now.model, now.dated) FROM now
        WHERE m.id = now.id
          AND (m.ordinal, m.model, m.dated) IS DISTINCT FROM (now.ordinal, now.model, now.dated)
        """,
        (session_id,),
    )
