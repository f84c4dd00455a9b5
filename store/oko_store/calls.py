"""What was sent to a model and answered, and the tokens that it cost."""

import json
from dataclasses import dataclass
from datetime import datetime

from oko.lake.timeline import digest
from oko.model.exchange import Call
from oko_store.database import Connection, rows
from oko_store.jobs import Job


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


def add(
    connection: Connection, job: Job, judgment_id: int | None, made: list[Call], instructions: str
) -> None:
    """Stores nothing if the subject has been forgotten meanwhile."""
    fixed = json.dumps(instructions, ensure_ascii=False)
    for call in made:
        before, found, after = call.sent.partition(fixed)
        input_tokens, output_tokens = call.tokens
        connection.execute(
            """
            WITH shared AS (
                INSERT INTO instructions SELECT %(digest)s, %(fixed)s
                WHERE %(digest)s::bigint IS NOT NULL ON CONFLICT DO NOTHING)
            INSERT INTO calls (subject_id, judgment_id, job_id, question, url, sent_before,
                               instructions, sent_after, status, answered, input_tokens,
                               output_tokens, estimated)
            SELECT id, %(judgment)s, %(job)s, question, %(url)s, %(before)s, %(digest)s, %(after)s,
                   %(status)s, %(answered)s, %(input)s, %(output)s, %(estimated)s
            FROM subjects WHERE question = %(question)s AND key = %(subject)s FOR KEY SHARE
            """,
            vars(call)
            | {"job": job.id, "question": job.kind, "subject": job.subject, "judgment": judgment_id}
            | {"before": before, "fixed": found, "after": after}
            | {"digest": digest(found) if found else None, "estimated": call.is_estimated}
            | {"input": input_tokens, "output": output_tokens},
        )


def of_subjects(connection: Connection, key: str) -> list[StoredCall]:
    """Without the pruned ones."""
    query = """
        SELECT at, question, judgment_id, url,
               sent_before || coalesce(i.text, '') || sent_after AS sent,
               status, answered, input_tokens, output_tokens, estimated
        FROM calls c LEFT JOIN instructions i ON i.digest = c.instructions
        WHERE subject_id IN (SELECT id FROM subjects WHERE key = %s) AND sent_before <> ''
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
