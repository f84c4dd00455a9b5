"""What was sent to a model and answered, and what it cost."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from psycopg.types.json import Json

from oko.fields import Record
from oko.lake.timeline import digest
from oko.model.bills import Bill
from oko.model.prices import PricedCall
from oko_store.database import Connection, rows, value
from oko_store.scope import PRODUCT_ID, Scope, in_period

_PARTS = ("cache_read_tokens", "cache_write_tokens", "reasoning_tokens")
_TOKENS = ("input_tokens", "output_tokens", *_PARTS)
_PRICING = (*_PARTS, "on_plan", "asked", "expected_output_tokens")
_RECENT_CALLS = 50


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
    cache_read_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int
    cost: float | None
    """US dollars, or None if that is unknown. On a plan, the list price."""
    on_plan: bool


@dataclass(frozen=True)
class Usage(Bill):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    """This and the next are parts of the input."""
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    """A part of the output."""


@dataclass(frozen=True)
class Paid:
    """One job's calls."""

    job_id: int
    subject_id: int
    calls: list[PricedCall]
    instructions: str
    judgment_id: int | None = None
    shared_with: Sequence[int] = ()
    """The other subjects that the calls asked about."""


def add(connection: Connection, paid: list[Paid]) -> None:
    """Stores nothing of a subject that has been forgotten meanwhile."""
    query = f"""
        WITH shared AS (
            INSERT INTO instructions SELECT key::bigint, value FROM json_each_text(%s)
            ON CONFLICT DO NOTHING)
        INSERT INTO calls (subject_id, judgment_id, job_id, question, url, sent_before,
                           instructions, sent_after, status, answered, input_tokens, output_tokens,
                           estimated, cost, shared_with, {", ".join(_PRICING)})
        SELECT subject_id, judgment_id, job_id, q.question, url, sent_before, instructions,
               sent_after, status, answered, input_tokens, output_tokens, estimated, cost,
               shared_with, {", ".join(_PRICING)}
        FROM json_populate_recordset(NULL::calls, %s) WITH ORDINALITY call,
             LATERAL (SELECT question FROM subjects WHERE id = subject_id FOR KEY SHARE) q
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
                | {"cost": None if call.cost is None else str(call.cost)}
                | {name: getattr(call, name) for name in _PRICING}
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
               status, answered, input_tokens, output_tokens, estimated, cache_read_tokens,
               cache_write_tokens, reasoning_tokens, cost::float8, on_plan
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
    of_pass = "job_id IN (SELECT job_id FROM pass_jobs WHERE pass_id = %(pass)s)"
    return _usage(connection, of_pass if pass_id else "true", {"pass": pass_id})


def usage_in(connection: Connection, scope: Scope) -> Usage:
    """Of the calls that were made in the scope's period, about its product."""
    of_product = f"""subject_id IN (SELECT q.id FROM subjects q JOIN sessions s ON s.id = session_id
                                    WHERE s.product_id = {PRODUCT_ID})"""
    condition = f"{in_period('at')} AND {of_product if scope.product else 'true'}"
    return Usage.total(_usage(connection, condition, scope.values()).values())


def usage_of(made: list[PricedCall]) -> Usage:
    """Of calls that are not stored."""
    return Usage.total(
        Usage.of(
            1,
            call.cost,
            on_plan=call.on_plan,
            input_tokens=call.tokens[0],
            output_tokens=call.tokens[1],
            **{name: getattr(call, name) for name in _PARTS},
        )
        for call in made
    )


def output_ratio(connection: Connection, asked: str, question: str) -> float | None:
    """Returns how many times the expected tokens the model lately wrote, if it was ever asked."""
    query = f"""
        SELECT sum(output_tokens)::float8 / sum(expected_output_tokens) FROM (
            SELECT output_tokens, expected_output_tokens FROM calls
            WHERE asked = %s AND question = %s AND NOT estimated AND expected_output_tokens > 0
            ORDER BY id DESC LIMIT {_RECENT_CALLS}) recent
    """
    ratio: float | None = value(connection, query, (asked, question))
    return ratio


def _usage(connection: Connection, condition: str, values: Record) -> dict[str, Usage]:
    query = f"""
        SELECT question, on_plan, count(*), sum(cost), {", ".join(f"sum({n})" for n in _TOKENS)}
        FROM calls WHERE {condition} GROUP BY 1, 2, cost IS NULL ORDER BY 1
    """
    parts = defaultdict(list)
    for question, on_plan, count, cost, *sums in connection.execute(query, values, prepare=False):
        tokens = dict(zip(_TOKENS, sums, strict=True))
        parts[question].append(Usage.of(count, cost, on_plan=on_plan, **tokens))
    return {question: Usage.total(own) for question, own in parts.items()}
