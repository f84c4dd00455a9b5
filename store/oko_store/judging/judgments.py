"""Judgments and their citations. Postgres refuses either without the other."""

from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from psycopg.types.json import Json, Jsonb

from oko.evidence import Span
from oko.fields import Record
from oko_store.database import Connection, rows, value
from oko_store.judging.subjects import Subject

if TYPE_CHECKING:  # every list reads evidence, and should not wait for the questions to load
    from oko.questions.outcomes import Finding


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
    is_settled: bool = False
    """It changes no register, and so needs no settlement."""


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
    role: str | None
    """`asked` for a request's own words; `claim`, and the `proof` against it, for a fault."""


def add(connection: Connection, subject: Subject, new: NewJudgment) -> int | None:
    return add_many(connection, [(subject, new)])[0]


def add_many(connection: Connection, judged: list[tuple[Subject, NewJudgment]]) -> list[int | None]:
    """Stores each judgment, and makes it current unless its subject changed since it was read.

    Returns the ids of those that are now current.
    """
    query = """
        WITH new AS MATERIALIZED (
            SELECT nextval('judgments_id_seq') AS id, * FROM json_to_recordset(%s) AS new (
                number int, subject bigint, fingerprint text, replaces bigint, version int,
                label text, details jsonb, spans json, author text, service text, asked text,
                input_tokens int, output_tokens int, left_out text[], is_settled boolean)
        ), judgment AS (
            INSERT INTO judgments (id, subject_id, fingerprint, version, label, details, author,
                                   service, asked, input_tokens, output_tokens, left_out)
            OVERRIDING SYSTEM VALUE
            SELECT id, subject, fingerprint, version, label, details, author, service, asked,
                   input_tokens, output_tokens, left_out FROM new
        ), cited AS (
            INSERT INTO citations SELECT id, span.* FROM new,
                json_to_recordset(spans) AS span (event_id bigint, start int, quote text, role text)
            ON CONFLICT DO NOTHING)
        UPDATE subjects q SET judgment_id = new.id, pending_cause = NULL, failures = 0,
                              stale = false,
                              outcome = outcome_of(new.label, new.details),
                              settled_id = CASE WHEN is_settled THEN new.id ELSE settled_id END
        FROM new WHERE q.id = ANY(%s::bigint[]) AND q.id = new.subject
          AND q.fingerprint = new.fingerprint AND q.judgment_id IS NOT DISTINCT FROM new.replaces
        RETURNING number, new.id
    """
    records = [
        vars(new)
        | {"number": number, "subject": subject.id, "fingerprint": subject.fingerprint}
        | {"replaces": subject.judgment_id, "spans": [*map(asdict, new.spans)]}
        for number, (subject, new) in enumerate(judged)
    ]
    values = (Json(records), [subject.id for subject, _ in judged])
    current: dict[int, int] = dict(connection.execute(query, values).fetchall())
    return [current.get(number) for number in range(len(judged))]


def add_finding(
    connection: Connection, subject_id: int, answer_id: int, found: "Finding", version: int
) -> int:
    """Stores one finding of an answer as a judgment of its own. It does not become current."""
    query = """
        WITH judgment AS (
            INSERT INTO judgments (subject_id, fingerprint, version, label, details, author,
                                   service, asked, left_out, found_in)
            SELECT q.id, q.fingerprint, %s, %s, %s, a.author, a.service, a.asked, a.left_out, a.id
            FROM subjects q, judgments a WHERE q.id = %s AND a.id = %s RETURNING id
        ), cited AS (
            INSERT INTO citations SELECT id, span.* FROM judgment,
                json_to_recordset(%s) AS span (event_id bigint, start int, quote text, role text)
            ON CONFLICT DO NOTHING)
        SELECT id FROM judgment
    """
    details, spans = Jsonb(found.details), Json([*map(asdict, found.spans)])
    values = (version, found.label, details, subject_id, answer_id, spans)
    return int(value(connection, query, values))


def get(connection: Connection, judgment_id: int) -> StoredJudgment:
    query = "SELECT id, label, details, author FROM judgments WHERE id = %s"
    return rows(connection, StoredJudgment, query, (judgment_id,))[0]


def record(connection: Connection, judgment_id: int) -> JudgmentRecord | None:
    return next(iter(_records(connection, "j.id = %s", judgment_id)), None)


def of_message(connection: Connection, message_id: str) -> list[JudgmentRecord]:
    return _records(connection, "q.message_id = %s", message_id)


def current_of(connection: Connection, subject_key: str) -> list[JudgmentRecord]:
    return _records(connection, "j.id = q.judgment_id AND q.key = %s", subject_key)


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
    """Each judgment's citations, the operator's words first, and a request's own last."""
    query = """
        SELECT c.judgment_id, c.quote, s.key AS session_key, e.at, e.sender, e.model,
               e.id AS event_id, c.start, c.role,
               json_build_object('path', f.path, 'line', e.line) AS source
        FROM citations c
        JOIN events e ON e.id = c.event_id
        JOIN sessions s ON s.id = e.session_id
        JOIN sources f ON f.id = e.source_id
        WHERE c.judgment_id = ANY(%s)
        ORDER BY c.role IS NOT DISTINCT FROM 'asked', e.sender <> 'operator', e.position, c.start,
                 e.id
    """
    found: dict[int, list[Evidence]] = {judgment_id: [] for judgment_id in judgment_ids}
    for citation in rows(connection, Evidence, query, (judgment_ids,)):
        found[citation.judgment_id].append(citation)
    return found


@dataclass(frozen=True)
class Breach:
    judgment_id: int | None
    event_id: int | None
    defect: str | None
    cause: str


def count_citations(connection: Connection) -> int:
    return int(value(connection, "SELECT count(*) FROM citations"))


def breaches(connection: Connection) -> list[Breach]:
    query = """
        SELECT c.judgment_id, c.event_id,
               (SELECT defect_id FROM defect_evidence WHERE judgment_id = c.judgment_id) AS defect,
               CASE WHEN e.id IS NULL THEN 'the cited event is gone'
                    ELSE 'the quote is not the text of its event' END AS cause
        FROM citations c LEFT JOIN events e ON e.id = c.event_id
        WHERE substr(e.text, c.start + 1, length(c.quote)) IS DISTINCT FROM c.quote
        UNION ALL
        SELECT id, NULL, NULL, 'the judgment has no citation' FROM judgments j
        WHERE NOT EXISTS (SELECT FROM citations WHERE judgment_id = j.id)
        UNION ALL
        SELECT NULL, NULL, id, 'the defect has no evidence' FROM defects d
        WHERE NOT EXISTS (SELECT FROM defect_evidence WHERE defect_id = d.id)
        ORDER BY 1, 2, 3
    """
    return rows(connection, Breach, query)
