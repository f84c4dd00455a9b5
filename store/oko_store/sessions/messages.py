"""Operator messages, as lists show them."""

from dataclasses import dataclass
from datetime import datetime

from oko_store.database import Connection, column, rows, value
from oko_store.scope import ALWAYS_MESSAGE_IN_SCOPE, PAGE, WITH_SESSION, Scope

# Folding only ASCII is several times faster, and is all that an ASCII search needs.
CONTAINING = """
    current_events WHERE sender = 'operator'
    AND CASE WHEN octet_length(%(search)s) = length(%(search)s)
        THEN strpos(lower(text COLLATE "C"), lower(%(search)s))
        ELSE strpos(lower(text), lower(%(search)s)) END > 0
"""


@dataclass(frozen=True)
class Message:
    message_id: str
    session_key: str
    runtime: str
    product: str | None
    ordinal: int
    at: datetime | None
    model: str | None
    """The one that answered it, else the one that it follows."""
    text: str
    source: dict[str, str | int]
    kind: str | None
    frustrated: bool | None
    confidence: float | None
    read_by: str | None
    read_at: datetime | None
    pending_cause: str | None
    records: list[str]
    """The tasks and defects that it belongs to."""
    links: list[str]
    """Those of them that someone linked it to."""


@dataclass(frozen=True)
class ReadMessage:
    message_id: str
    session_key: str
    ordinal: int
    kind: str


@dataclass(frozen=True)
class KindCount:
    kind: str
    messages: int
    frustrated: int


IS_REFLECTED_ON = """
    NOT EXISTS (SELECT FROM subjects WHERE message_id = m.id AND question = 'reflection'
                                       AND judgment_id IS NULL AND NOT retired)
"""
"""Every message has a reflection subject, so it is enough to rule out the few pending ones."""
_READINGS = "subjects r JOIN judgments j ON j.id = r.judgment_id AND r.question = 'reading'"
_IS_FRUSTRATED = """j.details @> '{"frustrated": true}'"""


def count_readings(connection: Connection, scope: Scope) -> list[KindCount]:
    query = f"""
        SELECT j.label AS kind, count(*) AS messages,
               count(*) FILTER (WHERE {_IS_FRUSTRATED}) AS frustrated
        FROM {_READINGS}
        JOIN messages m ON m.id = r.message_id JOIN sessions s ON s.id = m.session_id
        WHERE {ALWAYS_MESSAGE_IN_SCOPE} GROUP BY 1
    """
    return rows(connection, KindCount, query, scope.values())


def read_in(connection: Connection, pass_id: str) -> list[ReadMessage]:
    query = """
        SELECT m.id AS message_id, s.key AS session_key, m.ordinal, j.result ->> 'label' AS kind
        FROM pass_jobs JOIN jobs j ON j.id = job_id
        JOIN messages m ON m.id = j.subject JOIN sessions s ON s.id = m.session_id
        WHERE pass_id = %s AND j.kind = 'reading' AND j.state = 'done' AND j.result IS NOT NULL
        ORDER BY m.at NULLS LAST, s.key, m.ordinal
    """
    return rows(connection, ReadMessage, query, (pass_id,))


def oldest_first(
    connection: Connection,
    scope: Scope,
    search: str | None = None,
    limit: int | None = None,
    *,
    only_frustrated: bool = False,
) -> list[Message]:
    """Lists messages, session by session. A limit keeps the newest."""
    # `IS TRUE` has the texts scanned once, which is quicker than looking each one up.
    has_words = f"(m.event_id IN (SELECT id FROM {CONTAINING})) IS TRUE" if search else "true"
    query = f"""
        SELECT m.id AS message_id, s.key AS session_key, s.runtime, p.name AS product, m.ordinal,
               m.at, m.model, e.text, json_build_object('path', f.path, 'line', e.line) AS source,
               j.label AS kind, j.details -> 'frustrated' AS frustrated,
               j.details -> 'confidence' AS confidence, j.author AS read_by,
               j.judged_at AS read_at, r.pending_cause, ARRAY(
                   SELECT task_id FROM carriage WHERE message_id = m.id
                   UNION SELECT target FROM links WHERE message_id = m.id
                   UNION SELECT defect_id FROM subjects q JOIN defect_evidence ON subject_id = q.id
                         WHERE q.message_id = m.id AND stands ORDER BY 1) AS records,
               ARRAY(SELECT target FROM links WHERE message_id = m.id ORDER BY 1) AS links
        FROM (
            SELECT m.* FROM messages m
            JOIN sessions s ON s.id = m.session_id
            WHERE {ALWAYS_MESSAGE_IN_SCOPE}
              AND {has_words}
              AND (NOT %(only_frustrated)s OR m.id IN (
                  SELECT r.message_id FROM {_READINGS} WHERE {_IS_FRUSTRATED}))
            ORDER BY s.active_at DESC, s.key DESC, m.ordinal DESC {PAGE}
        ) m
        JOIN sessions s ON s.id = m.session_id
        JOIN events e ON e.id = m.event_id
        JOIN sources f ON f.id = e.source_id
        LEFT JOIN products p ON p.id = s.product_id
        LEFT JOIN subjects r ON r.message_id = m.id AND r.question = 'reading'
        LEFT JOIN judgments j ON j.id = r.judgment_id
        ORDER BY s.active_at, s.key, m.ordinal
    """
    values = scope.values(search=search, limit=limit, only_frustrated=only_frustrated)
    return rows(connection, Message, query, values)


def ids_starting(connection: Connection, prefix: str) -> list[str]:
    query = "SELECT id FROM messages WHERE starts_with(id, %s) LIMIT 2"
    return column(connection, query, (prefix,))


def missing_of(connection: Connection, message_ids: list[str | None]) -> list[str]:
    query = (
        "SELECT id FROM unnest(%s::text[]) id WHERE id IS NOT NULL EXCEPT SELECT id FROM messages"
    )
    return column(connection, f"{query} WHERE id = ANY(%s::text[])", (message_ids, message_ids))


def id_at(connection: Connection, session_key: str, ordinal: int) -> str | None:
    query = """
        SELECT m.id FROM messages m JOIN sessions s ON s.id = m.session_id
        WHERE s.key = %s AND m.ordinal = %s
    """
    found: str | None = value(connection, query, (session_key, ordinal))
    return found


def count(connection: Connection, scope: Scope) -> int:
    query = f"SELECT count(*) FROM messages m {WITH_SESSION} WHERE {ALWAYS_MESSAGE_IN_SCOPE}"
    return int(value(connection, query, scope.values()))


def models(connection: Connection) -> list[str]:
    query = """
        WITH RECURSIVE known (model) AS (
            SELECT min(model) FROM messages
            UNION ALL SELECT (SELECT min(model) FROM messages WHERE model > known.model)
            FROM known WHERE model IS NOT NULL)
        SELECT model FROM known WHERE model IS NOT NULL
    """
    return column(connection, query)
