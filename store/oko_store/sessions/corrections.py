"""Superseding events that now read differently. Hold the session's row and `Lock.MESSAGES`."""

from dataclasses import dataclass

from oko.events import SEND_KEY
from oko_store.database import Connection, column, rows
from oko_store.sessions.message_owners import same_words


@dataclass(frozen=True)
class Outdated:
    """A stored event that a read did not give as it stands."""

    id: int
    at: float | None
    line: int
    successor: int | None
    """The new event from the same record, if there is one."""
    only_grew: bool
    """Its successor begins with its text."""


_DECIDED_ON = """(
    EXISTS (SELECT FROM links WHERE message_id = m.id)
    OR EXISTS (SELECT FROM rulings WHERE message_id = m.id)
    OR EXISTS (SELECT FROM asks WHERE message_id = m.id)
    OR EXISTS (SELECT FROM subjects q JOIN judgments j ON j.id = q.judgment_id
               WHERE q.message_id = m.id AND j.service IS NULL)
    OR EXISTS (SELECT FROM tasks t WHERE message_id = m.id AND (
        owner IS NOT NULL OR EXISTS (SELECT FROM task_marks WHERE task_id = t.id)
        OR EXISTS (SELECT FROM links WHERE task_id = t.id))))
"""
_PAIRS = "unnest(%(old)s::bigint[], %(new)s::bigint[]) AS pair (old, new)"


def with_successors(
    connection: Connection, event_ids: list[int], session_id: int, added_after: int
) -> list[Outdated]:
    """Pairs each event with the one added for the same record, never by their texts.

    A record is known by its key, else by its time or line, its call and its place among equals.
    """
    query = """
        WITH both_sides AS (
            SELECT id, key, at, line, type, call_id, position, sender = 'operator' AS is_typed,
                   id > %(after)s AS is_new
            FROM events WHERE id = ANY(%(ids)s::bigint[])
               OR id > %(after)s AND session_id = %(session)s
        ), keyed AS (
            SELECT *, CASE WHEN count(*) OVER (PARTITION BY key) > 1 THEN key::text
                           ELSE concat_ws(' ', coalesce(at::text, line::text), type, is_typed,
                                          call_id) END AS record
            FROM both_sides
        ), ranked AS (
            SELECT *, row_number() OVER (PARTITION BY record, is_new ORDER BY position, id) AS rank
            FROM keyed
        ), paired AS (
            SELECT min(id) FILTER (WHERE NOT is_new) AS old, min(id) FILTER (WHERE is_new) AS new
            FROM ranked GROUP BY record, rank)
        SELECT o.id, date_part('epoch', o.at) AS at, o.line, n.id AS successor,
               coalesce(starts_with(n.text, o.text), false) AS only_grew
        FROM paired JOIN events o ON o.id = old LEFT JOIN events n ON n.id = new
    """
    values = {"ids": event_ids, "session": session_id, "after": added_after}
    return rows(connection, Outdated, query, values)


def supersede(connection: Connection, outdated: list[Outdated]) -> list[str]:
    """Hands each event's message or send to its successor. Returns the messages left with none.

    An event stays as it is if the operator's decision, or a send, would be left with nothing.
    """
    pairs = {"old": [each.id for each in outdated], "new": [each.successor for each in outdated]}
    query = f"""
        WITH judged AS (
            SELECT old, new, m.id AS message_id, n.sender = 'operator' AS is_typed,
                   coalesce(o.first_replay_key, o.replay_key) AS first_key,
                   coalesce(m.id IS NOT NULL AND n.sender IS DISTINCT FROM 'operator'
                                AND {_DECIDED_ON}
                            OR o.extra ? '{SEND_KEY}' AND (n.extra ? '{SEND_KEY}') IS NOT TRUE,
                            false) AS stays
            FROM {_PAIRS} JOIN events o ON o.id = old LEFT JOIN events n ON n.id = new
            LEFT JOIN messages m ON m.event_id = old
        ), unwanted AS (
            DELETE FROM events USING judged WHERE id = new AND stays
        ), marked AS (
            UPDATE events SET superseded = true FROM judged WHERE id = old AND NOT stays
        ), keyed AS (
            UPDATE events SET first_replay_key = first_key FROM judged
            WHERE id = new AND replay_key IS NOT NULL AND NOT stays
        ), aliased AS (
            UPDATE event_aliases SET event_id = new FROM judged
            WHERE event_id = old AND new IS NOT NULL AND NOT stays
        ), sent AS (
            UPDATE sends SET event_id = new FROM judged WHERE event_id = old AND NOT stays
        ), moved AS (
            UPDATE messages SET event_id = new FROM judged WHERE event_id = old AND is_typed)
        SELECT message_id FROM judged
        WHERE message_id IS NOT NULL AND is_typed IS NOT TRUE AND NOT stays
    """
    return column(connection, query, pairs)


def counted_twice(connection: Connection, session_id: int) -> list[str]:
    """Lists the messages on copies, here or of this session's words, whose original has one too."""
    query = f"""
        SELECT DISTINCT m.id FROM current_events ours
        JOIN current_events theirs ON {same_words("theirs", "ours")}
                                  AND theirs.session_id <> ours.session_id
                                  AND (ours.copied IS TRUE) <> (theirs.copied IS TRUE)
        JOIN messages original
          ON original.event_id = CASE WHEN ours.copied THEN theirs.id ELSE ours.id END
        JOIN messages m ON m.event_id = CASE WHEN ours.copied THEN ours.id ELSE theirs.id END
        WHERE ours.session_id = %s AND ours.sender = 'operator'
    """
    return column(connection, query, (session_id,))


def withdraw(connection: Connection, message_ids: list[str]) -> list[tuple[int, int]]:
    """Deletes the messages that the operator has not decided on, and retires their subjects.

    Returns the id and session of each subject. They keep their judgments.
    """
    query = f"SELECT id FROM messages m WHERE id = ANY(%s::text[]) AND NOT {_DECIDED_ON}"
    undecided = column(connection, query, (message_ids,))
    query = """
        UPDATE subjects q SET message_id = NULL, retired = true,
                              about = coalesce(about, '{}') || jsonb_build_object('event', event_id)
        FROM messages m WHERE m.id = q.message_id AND m.id = ANY(%s::text[])
        RETURNING q.id, q.session_id
    """
    retired = connection.execute(query, (undecided,)).fetchall()
    connection.execute("DELETE FROM messages WHERE id = ANY(%s::text[])", (undecided,))
    return retired
