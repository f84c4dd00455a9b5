"""Defects against the messages that were judged, by week and model."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from oko_store.database import Connection, column, rows
from oko_store.scope import (
    ALWAYS_MESSAGE_IN_SCOPE,
    WITH_SESSION,
    Scope,
    fault_in_scope,
    may_be_recent,
    quoted_model,
)
from oko_store.sessions.messages import IS_REFLECTED_ON


@dataclass(frozen=True)
class WeekRate:
    week: datetime
    """Its Monday, in UTC."""
    model: str | None
    judged_messages: int
    defects: int


_WEEK = "date_bin('7 days', m.dated, '2001-01-01Z')"

JUDGED_MESSAGES = f"""
    messages m {WITH_SESSION} WHERE {IS_REFLECTED_ON} AND {ALWAYS_MESSAGE_IN_SCOPE}
"""
# Joined from the first evidence, which is few rows, whatever the planner thinks of the filters.
FAULTS = f"""
    instances i JOIN LATERAL (SELECT * FROM messages WHERE id = i.message_id OFFSET 0) m ON true
    {WITH_SESSION} WHERE i.is_judged AND {fault_in_scope("i.judgment_id")}
"""
"""The defects that a judged message showed first."""


def last_weeks(connection: Connection, scope: Scope, count: int) -> list[datetime]:
    """Lists the latest weeks that have a message, oldest first."""
    newest_before = f"""(
        SELECT {_WEEK} FROM messages m {WITH_SESSION}
        WHERE {ALWAYS_MESSAGE_IN_SCOPE} AND m.dated < week ORDER BY m.dated DESC LIMIT 1)
    """
    query = f"""
        WITH RECURSIVE found (week, number) AS (
            SELECT 'infinity'::timestamptz, 0 UNION ALL SELECT {newest_before}, number + 1
            FROM found WHERE week IS NOT NULL AND number < %(count)s)
        SELECT week FROM found WHERE isfinite(week) ORDER BY 1
    """
    return column(connection, query, scope.values(count=count))


def by_week(connection: Connection, scope: Scope) -> list[WeekRate]:
    """Counts by week and model: messages for the one that answered, defects for the one quoted."""
    query = f"""
        SELECT week, model, sum(judged)::int AS judged_messages, sum(defects)::int AS defects FROM (
            SELECT {_WEEK} AS week, m.model, count(*) AS judged, 0 AS defects
            FROM {JUDGED_MESSAGES} GROUP BY 1, 2
            UNION ALL SELECT {_WEEK}, {quoted_model("i.judgment_id")}, 0, 1
            FROM {FAULTS} AND {may_be_recent(scope, "i.id")}
        ) counted GROUP BY 1, 2 ORDER BY 1, 2
    """
    return rows(connection, WeekRate, query, scope.values())


def by_shape(connection: Connection, scope: Scope) -> Counter[str | None]:
    query = (
        f"SELECT i.shape_id, count(*) FROM {FAULTS} AND {may_be_recent(scope, 'i.id')} GROUP BY 1"
    )
    return Counter(dict(connection.execute(query, scope.values(), prepare=False).fetchall()))
