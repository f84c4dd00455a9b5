"""The routines' schedules, the limits that they share, and pruning of old work."""

from dataclasses import dataclass
from datetime import date, datetime

from oko.model.spending import Spend
from oko_store.database import Connection, column, rows, value

_DUE_AT = "counted_from + every_seconds * interval '1 second'"
_IS_DUE = f"""
    NOT paused AND {_DUE_AT} <= now()
    AND NOT EXISTS (SELECT FROM passes WHERE routine = name AND ended_at IS NULL)
"""


@dataclass(frozen=True)
class Schedule:
    name: str
    every_seconds: int
    paused: bool
    due_at: datetime | None
    """None while it is paused, and until a fleet has run."""


@dataclass(frozen=True)
class Limits:
    daily_tokens: int
    spent_today: int
    keep_days: int
    daily_cost: float | None
    """US dollars, or None for no limit."""
    cost_today: float | None
    """With a plan's calls at their list price. None if no token has a known price."""
    unpriced_tokens_today: int


def schedules(connection: Connection) -> list[Schedule]:
    query = f"""
        SELECT name, every_seconds, paused, CASE WHEN NOT paused THEN {_DUE_AT} END AS due_at
        FROM routines ORDER BY name
    """
    return rows(connection, Schedule, query)


def change(connection: Connection, name: str, every: int | None, paused: bool | None) -> None:
    query = """
        UPDATE routines
        SET every_seconds = coalesce(%s, every_seconds), paused = coalesce(%s, paused)
        WHERE name = %s
    """
    connection.execute(query, (every, paused, name))


def due(connection: Connection) -> list[str]:
    connection.execute("UPDATE routines SET counted_from = now() WHERE counted_from IS NULL")
    return column(connection, f"SELECT name FROM routines WHERE {_IS_DUE}")


def claim_tick(connection: Connection, name: str) -> bool:
    """True for one caller. The next tick counts from now, so missed ones collapse into this."""
    query = f"UPDATE routines SET counted_from = now() WHERE name = %s AND {_IS_DUE}"
    return bool(connection.execute(query, (name,)).rowcount)


def limits(connection: Connection) -> Limits:
    query = """
        SELECT daily_tokens, keep_days, coalesce(tokens, 0) AS spent_today, daily_cost,
               CASE WHEN unpriced_tokens = tokens AND tokens > 0 THEN NULL
                    ELSE coalesce(cost, 0)::float8 END AS cost_today,
               coalesce(unpriced_tokens, 0) AS unpriced_tokens_today
        FROM store LEFT JOIN unattended_spending ON day = (now() AT TIME ZONE 'UTC')::date
    """
    return rows(connection, Limits, query)[0]


def set_limits(connection: Connection, daily_tokens: int | None, keep_days: int | None) -> None:
    query = """
        UPDATE store SET daily_tokens = coalesce(%s, daily_tokens),
                         keep_days = coalesce(%s, keep_days)
    """
    connection.execute(query, (daily_tokens, keep_days))


def set_daily_cost(connection: Connection, cost: float | None) -> None:
    connection.execute("UPDATE store SET daily_cost = %s", (cost,))


def charge(connection: Connection, spend: Spend, day: date | None = None) -> date:
    """Adds to what ticks spent on that day, or else today. Returns the day."""
    query = """
        INSERT INTO unattended_spending AS spent (day, tokens, cost, unpriced_tokens)
        VALUES (coalesce(%(day)s, (now() AT TIME ZONE 'UTC')::date),
                %(tokens)s, %(cost)s, %(unpriced_tokens)s)
        ON CONFLICT (day) DO UPDATE
        SET tokens = spent.tokens + excluded.tokens, cost = spent.cost + excluded.cost,
            unpriced_tokens = spent.unpriced_tokens + excluded.unpriced_tokens
        RETURNING day
    """
    charged: date = value(connection, query, vars(spend) | {"day": day})
    return charged


_HORIZON = "(SELECT now() - keep_days * interval '1 day' FROM store)"
_STEPS = {
    "passes": f"""
        DELETE FROM passes p WHERE ended_at < {_HORIZON}
          AND (routine IS NULL
               OR EXISTS (SELECT FROM passes WHERE routine = p.routine AND number > p.number))
    """,
    "jobs": """
        DELETE FROM jobs j
        WHERE ended_at IS NOT NULL AND NOT EXISTS (SELECT FROM pass_jobs WHERE job_id = j.id)
    """,
    "prompts": f"""
        UPDATE calls SET sent_before = '', instructions = NULL, sent_after = '', answered = ''
        WHERE at < {_HORIZON} AND sent_before <> ''
    """,
    "healthObservations": f"""
        DELETE FROM oko_judge_health
        WHERE observed_at < {_HORIZON} AND id < (SELECT max(id) FROM oko_judge_health)
    """,
}


def prune(connection: Connection) -> dict[str, int]:
    return {name: connection.execute(statement).rowcount for name, statement in _STEPS.items()}
