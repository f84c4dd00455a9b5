"""What was sent to a model and answered, and the tokens that it cost."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from psycopg.types.json import Json

from oko.lake.timeline import digest
from oko.model.exchange import Call
from oko_store.database import Connection, rows


@dataclass(frozen=True)
class StoredCall:
    at: datetime
    question: str
    judgment_id: int | None
    """None for a call that no judgment came of."""
    url: str
    sent: str
    status: int | None
    answered: str
    input_tokens: int
    output_tokens: int
    estimated: bool


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True)
class Paid:
    """One job's calls."""

    job_id: int
    subject_id: int
    calls: list[Call]
    instructions: str
    judgment_id: int | None = None
    shared_with: Sequence[int] = ()
    """The other subjects that the calls asked about."""


def add(connection: Connection, paid: list[Paid]) -> None:
    """Stores nothing of a subject that has been forgotten meanwhile."""
    query = """
        WITH shared AS (
            INSERT INTO instructions SELECT key::bigint, value FROM json_each_text(%s)
            ON CONFLICT DO NOTHING)
        INSERT INTO calls (subject_id, judgment_id, job_id, question, url, sent_before,
                           instructions, sent_after, status, answered, input_tokens, output_tokens,
                           estimated, shared_with)
        SELECT subject_id, judgment_id, job_id, asked, url, sent_before, instructions,
               sent_after, status, answered, input_tokens, output_tokens, estimated, shared_with
        FROM json_populate_recordset(NULL::calls, %s) WITH ORDINALITY call,
             LATERAL (SELECT question AS asked FROM subjects WHERE id = subject_id FOR KEY SHARE) q
        ORDER BY ordinality
    """
    records, shared = [], {}
    for each in paid:
        fixed, key = _as_sent(each.instructions)
        shared[key] = fixed
        for call in each.calls:
            before, found, after = call.sent.partition(fixed)
            input_tokens, output_tokens = call.tokens
            records.append(
                {
                    "job_id": each.job_id,
                    "subject_id": each.subject_id,
                    "shared_with": each.shared_with,
                }
                | {"judgment_id": each.judgment_id, "url": call.url, "status": call.status}
                | {"sent_before": before, "instructions": key if found else None}
                | {"sent_after": after, "answered": call.answered, "estimated": call.is_estimated}
                | {"input_tokens": input_tokens, "output_tokens": output_tokens}
            )
    connection.execute(query, (Json(shared), Json(records)))


@lru_cache(maxsize=32)
def _as_sent(instructions: str) -> tuple[str, int]:
    fixed = json.dumps(instructions, ensure_ascii=False)
    return fixed, digest(fixed)


def of_subjects(connection: Connection, key: str) -> list[StoredCall]:
    """Without the pruned ones."""
    query = """
        SELECT at, question, judgment_id, url,
               sent_before || coalesce(i.text, '') || sent_after AS sent,
               status, answered, input_tokens, output_tokens, estimated
        FROM calls c LEFT JOIN instructions i ON i.digest = c.instructions
        WHERE sent_before <> '' AND c.id IN (
            SELECT made.id FROM subjects q JOIN subjects first USING (session_id, question)
            JOIN calls made ON made.subject_id = first.id
            WHERE q.key = %s AND (q.id = first.id OR q.id = ANY(shared_with)))
        ORDER BY id
    """
    return rows(connection, StoredCall, query, (key,))


def usage(connection: Connection, pass_id: str | None = None) -> dict[str, Usage]:
    """By question: of one pass, or of all time."""
    of_pass = "WHERE job_id IN (SELECT job_id FROM pass_jobs WHERE pass_id = %(pass)s)"
    query = f"""
        SELECT question, count(*), sum(input_tokens), sum(output_tokens) FROM calls
        {of_pass if pass_id else ""} GROUP BY 1 ORDER BY 1
    """
    return {row[0]: Usage(*row[1:]) for row in connection.execute(query, {"pass": pass_id})}
