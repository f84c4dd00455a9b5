"""Judgments and their citations. Postgres refuses either without the other."""

from dataclasses import dataclass, field
from datetime import datetime

from psycopg.types.json import Jsonb

from oko.evidence import Span
from oko.fields import Record
from oko_store.database import Connection, rows, value
from oko_store.subjects import Subject


@dataclass(frozen=True)
class NewJudgment:
    version: int
    label: str
    details: Record
    spans: list[Span]
    author: str
    service: str | None = None
    asked: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    left_out: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StoredJudgment:
    id: int
    label: str
    details: Record
    author: str


@dataclass(frozen=True)
class JudgmentRecord:
    id: int
    question: str
    subject: str
    message_id: str | None
    version: int
    label: str
    details: Record
    judged_by: str
    service: str | None
    judged_at: datetime
    left_out: list[str]
    current: bool


@dataclass(frozen=True)
class Evidence:
    judgment_id: int
    quote: str
    session_key: str
    at: datetime | None
    sender: str
    model: str | None
    event_id: int
    start: int
    source: dict[str, str | int]


def add(connection: Connection, subject: Subject, new: NewJudgment) -> int | None:
    """Stores the judgment, and makes it current unless the subject changed since it was read.

    Returns its id if it is now current.
    """
    current: int | None = value(
        connection,
        """
        WITH judgment AS (
            INSERT INTO judgments (subject_id, fingerprint, version, label, details, author,
                                   service, asked, input_tokens, output_tokens, left_out)
            VALUES (%(subject)s, %(fingerprint)s, %(version)s, %(label)s, %(details)s, %(author)s,
                    %(service)s, %(asked)s, %(input_tokens)s, %(output_tokens)s, %(left_out)s)
            RETURNING id
        ), cited AS (
            INSERT INTO citations
            SELECT judgment.id, span.* FROM judgment,
                unnest(%(events)s::bigint[], %(starts)s::int[], %(quotes)s::text[]) span
            ON CONFLICT DO NOTHING
        )
        UPDATE subjects q SET judgment_id = judgment.id, pending_cause = NULL, failures = 0
        FROM judgment
        WHERE q.id = %(subject)s AND q.fingerprint = %(fingerprint)s
          AND q.judgment_id IS NOT DISTINCT FROM %(replaces)s
        RETURNING judgment.id
        """,
        vars(new)
        | {
            "subject": subject.id,
            "fingerprint": subject.fingerprint,
            "replaces": subject.judgment_id,
            "details": Jsonb(new.details),
            "events": [span.event_id for span in new.spans],
            "starts": [span.start for span in new.spans],
            "quotes": [span.quote for span in new.spans],
        },
    )
    return current


def get(connection: Connection, judgment_id: int) -> StoredJudgment:
    query = "SELECT id, label, details, author FROM judgments WHERE id = %s"
    return rows(connection, StoredJudgment, query, (judgment_id,))[0]


def record(connection: Connection, judgment_id: int) -> JudgmentRecord | None:
    return next(iter(_records(connection, "j.id = %s", judgment_id)), None)


def of_message(connection: Connection, message_id: str) -> list[JudgmentRecord]:
    return _records(connection, "q.message_id = %s", message_id)


def of_people(connection: Connection, question: str) -> list[JudgmentRecord]:
    """The current ones that no model gave."""
    condition = "j.id = q.judgment_id AND j.service IS NULL AND q.question = %s"
    return _records(connection, condition, question)


def _records(connection: Connection, condition: str, parameter: object) -> list[JudgmentRecord]:
    query = f"""
        SELECT j.id, q.question, q.key AS subject, q.message_id, j.version, j.label, j.details,
               j.author AS judged_by, j.service, j.judged_at, j.left_out,
               j.id IS NOT DISTINCT FROM q.judgment_id AS current
        FROM judgments j JOIN subjects q ON q.id = j.subject_id WHERE {condition} ORDER BY j.id
    """
    return rows(connection, JudgmentRecord, query, (parameter,))


def evidence(connection: Connection, judgment_ids: list[int]) -> dict[int, list[Evidence]]:
    """Each judgment's citations, the operator's words first."""
    query = """
        SELECT c.judgment_id, c.quote, s.key AS session_key, e.at, e.sender, e.model,
               e.id AS event_id, c.start,
               json_build_object('path', f.path, 'line', e.line) AS source
        FROM citations c
        JOIN events e ON e.id = c.event_id
        JOIN sessions s ON s.id = e.session_id
        JOIN sources f ON f.id = e.source_id
        WHERE c.judgment_id = ANY(%s) ORDER BY e.sender <> 'operator', e.position, c.start
    """
    found: dict[int, list[Evidence]] = {judgment_id: [] for judgment_id in judgment_ids}
    for citation in rows(connection, Evidence, query, (judgment_ids,)):
        found[citation.judgment_id].append(citation)
    return found
