"""The messages that have no reading, which every reader of the ledger reports."""

from dataclasses import dataclass
from datetime import datetime

from oko_store.database import Connection
from oko_store.judging import health
from oko_store.judging.subjects import IN_SCOPE
from oko_store.scope import Scope


@dataclass(frozen=True)
class Unread:
    remaining: int
    oldest_at: datetime | None
    undated: int
    refusal: str | None
    """The judge's last, while any remain."""


def unread_in(connection: Connection, scope: Scope) -> Unread:
    query = f"""
        SELECT count(*), min(m.at), count(*) - count(m.at),
               min(q.pending_cause) FILTER (WHERE q.failures > 0)
        FROM {IN_SCOPE} AND q.question = 'reading' AND q.judgment_id IS NULL
    """
    [(remaining, oldest_at, undated, own)] = connection.execute(
        query, scope.values(), prepare=False
    )
    observed = health.latest(connection) if remaining else None
    return Unread(remaining, oldest_at, undated, (observed.refusal if observed else None) or own)
