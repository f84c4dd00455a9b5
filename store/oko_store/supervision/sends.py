"""Messages sent to sessions: where each one is, and the turn that it became."""

from dataclasses import dataclass, replace
from datetime import datetime

from oko.events import SEND_KEY, SENDER_KEY
from oko.sends import Sent
from oko.subjects import NewSubject
from oko_store.database import Connection, column, first_row, insert_into, rows, value
from oko_store.judging import judgments
from oko_store.judging.judgments import Evidence
from oko_store.judging.subjects import PENDING_CAUSE
from oko_store.sessions.turns import IS_WORK


@dataclass(frozen=True)
class NewSend:
    session: str
    sender: str | None
    kind: str
    defect_id: str | None
    text: str
    channel: str
    note: str | None
    path: str | None
    position: int


@dataclass(frozen=True)
class Post:
    id: str
    session: str
    sender: str | None
    kind: str
    defect: str | None
    text: str
    sent_at: datetime
    delivered_at: datetime | None
    where: str
    """`inbox`, `read` from it, `queued`, `typed`, `unconfirmed`, or seen in the `transcript`."""
    note: str | None


@dataclass(frozen=True)
class Instruction(Post):
    state: str
    """`sent` until it is judged."""
    pending_cause: str | None
    reason: str | None
    charged_at: datetime | None
    judged_by: str | None
    judgment_id: int | None
    evidence: list[Evidence]


_POST = """
    n.id, n.session, n.sender, n.kind, n.defect_id AS defect, n.text, n.sent_at, n.delivered_at,
    CASE WHEN n.event_id IS NOT NULL THEN 'transcript'
         WHEN n.channel <> 'inbox' AND n.delivered_at IS NULL THEN 'unconfirmed'
         WHEN n.channel = 'queue' THEN 'queued' WHEN n.channel = 'pane' THEN 'typed'
         WHEN n.delivered_at IS NULL THEN 'inbox' ELSE 'read' END AS "where", n.note
"""


def add(connection: Connection, new: NewSend) -> str:
    query = insert_into("sends", vars(new)) + " RETURNING id"
    return str(value(connection, query, vars(new)))


def set_channel(
    connection: Connection,
    send_id: str,
    channel: str,
    note: str | None,
    *,
    is_delivered: bool = False,
) -> None:
    query = """
        UPDATE sends SET channel = %s, note = %s, delivered_at = CASE WHEN %s THEN now() END
        WHERE id = %s
    """
    connection.execute(query, (channel, note, is_delivered, send_id))


def awaited_in(
    connection: Connection, session: str, unless_seen_before: datetime | None = None
) -> list[Sent]:
    query = f"""
        SELECT {", ".join(Sent.__dataclass_fields__)} FROM sends WHERE session = %s
          AND NOT EXISTS (SELECT FROM events WHERE id = event_id AND at < %s) ORDER BY number
    """
    return rows(connection, Sent, query, (session, unless_seen_before))


def posts(connection: Connection, session: str | None, since: datetime | None) -> list[Post]:
    """Lists the sends to or from the session, oldest first."""
    query = f"""
        SELECT {_POST} FROM sends n
        WHERE (%(session)s::text IS NULL OR %(session)s IN (n.session, n.sender))
          AND (%(since)s::timestamptz IS NULL OR n.sent_at >= %(since)s) ORDER BY n.number
    """
    return rows(connection, Post, query, {"session": session, "since": since})


def post(connection: Connection, send_id: str) -> Post:
    return rows(connection, Post, f"SELECT {_POST} FROM sends n WHERE id = %s", (send_id,))[0]


def take_inbox(connection: Connection, session: str) -> list[Post]:
    """Returns the session's unread messages and marks them read, so each is given once."""
    query = f"""
        WITH reader AS (
            INSERT INTO inbox_readers VALUES (%(session)s, now())
            ON CONFLICT (session) DO UPDATE SET read_at = now()
        ), n AS (
            UPDATE sends SET delivered_at = now()
            WHERE session = %(session)s AND channel = 'inbox' AND delivered_at IS NULL RETURNING *)
        SELECT {_POST} FROM n ORDER BY number
    """
    return rows(connection, Post, query, {"session": session})


def inbox_read_at(connection: Connection, session: str) -> datetime | None:
    found: datetime | None = value(
        connection, "SELECT read_at FROM inbox_readers WHERE session = %s", (session,)
    )
    return found


def recipients(connection: Connection) -> list[str]:
    return column(connection, "SELECT DISTINCT session FROM sends")


def instructions(
    connection: Connection, session: str | None = None, defect: str | None = None
) -> list[Instruction]:
    """The sends that are bound to a defect, oldest first."""
    query = f"""
        SELECT {_POST}, coalesce(j.label, 'sent') AS state, j.details ->> 'reason' AS reason,
               n.charged_at, j.author AS judged_by, j.id AS judgment_id,
               ARRAY[]::text[] AS evidence,
               CASE WHEN q.id IS NOT NULL THEN {PENDING_CAUSE}
                    WHEN n.delivered_at IS NOT NULL THEN format(
                        'no turn with its text has been indexed after line %%s of %%s',
                        n.position, coalesce(n.path, 'its transcript'))
                    WHEN n.channel = 'inbox' THEN 'it is in an inbox that has not been read'
                    ELSE coalesce(n.note, 'it was not typed') END AS pending_cause
        FROM sends n LEFT JOIN subjects q ON q.key = n.id AND q.question = 'instruction'
        LEFT JOIN judgments j ON j.id = q.judgment_id
        WHERE n.defect_id = coalesce(%(defect)s, n.defect_id)
          AND n.session = coalesce(%(session)s, n.session) ORDER BY n.number
    """
    found = rows(connection, Instruction, query, {"session": session, "defect": defect})
    cited = judgments.evidence(connection, [each.judgment_id for each in found if each.judgment_id])
    return [replace(each, evidence=cited.get(each.judgment_id or 0, [])) for each in found]


def set_charged(connection: Connection, send_id: str, is_charged: bool) -> Post | None:
    """Charges an instruction or lifts its charge. Returns it if that changed anything."""
    query = f"""
        UPDATE sends n SET charged_at = CASE WHEN %(charged)s THEN now() END
        WHERE id = %(id)s AND defect_id IS NOT NULL AND (charged_at IS NOT NULL) <> %(charged)s
        RETURNING {_POST}
    """
    return first_row(connection, Post, query, {"id": send_id, "charged": is_charged})


TURN_PREFIX = "turn-"

_IDLE = "the executor has done nothing since it was sent"


def is_supervised(connection: Connection, session_key: str) -> bool:
    query = """
        SELECT EXISTS (SELECT FROM roles WHERE session = %(key)s)
            OR EXISTS (SELECT FROM sends WHERE session = %(key)s)
    """
    return bool(value(connection, query, {"key": session_key}))


def sent_turns(connection: Connection, session_id: int) -> list[NewSubject]:
    """Ties each send to its turn, and lists the sent turns to judge.

    A turn's work lasts until the first prompt after that work began.
    """
    connection.execute(
        f"""
        UPDATE sends n SET event_id = e.id FROM current_events e
        WHERE e.session_id = %s AND e.extra ->> '{SEND_KEY}' = n.id AND n.event_id IS NULL
        """,
        (session_id,),
    )
    query = f"""
        SELECT coalesce(n.id, '{TURN_PREFIX}' || t.id), t.id, t.extra, role.supervisor,
               f.path || ':' || t.line, next.position, work.*
        FROM current_events t JOIN sessions s ON s.id = t.session_id
        JOIN sources f ON f.id = t.source_id
        LEFT JOIN sends n ON n.event_id = t.id
        LEFT JOIN roles role ON role.session = s.key AND role.role = 'executor'
             AND tstzrange(role.since, role.until) @> coalesce(n.sent_at, t.at),
        LATERAL (
            SELECT min(position) AS position FROM current_events
            WHERE session_id = s.id AND type = 'user' AND sender IN ('operator', 'agent')
              AND NOT sidechain AND position > (
                  SELECT min(position) FROM current_events e
                  WHERE session_id = s.id AND position > t.position AND {IS_WORK})) next,
        LATERAL (
            SELECT count(*), sum(id), (array_agg(type ORDER BY position DESC))[1]
            FROM current_events e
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
            NewSubject(
                key,
                fingerprint=f"{event} {steps}:{total} {supervisor}",
                about=about | ({} if SENDER_KEY in (extra or {}) else {"unprovable": True}),
                is_open=end is None and last != "assistant",
                waits_for=None if steps else _IDLE,
            )
        )
    return found
