"""Making a pass's jobs, and dropping those that no pass wants. Hold `Lock.PLANNING` for both.

A job that is already waiting for another pass is shared, never made twice.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from oko.fields import Record
from oko_store.database import Connection, value
from oko_store.fleet.jobs import IS_WANTED, SETTLEMENT, Job
from oko_store.fleet.passes import Pass

_MANY_JOBS = 100

IN_SESSIONS = "(%(sessions)s::bigint[] IS NULL OR s.id = ANY(%(sessions)s::bigint[]))"
"""A condition on `sessions s`, for a `Wanted` that can be planned a few sessions at a time."""


@dataclass(frozen=True)
class Wanted:
    """The jobs that a stage needs, as a query of `subject`, `input`, `lane` and `session_id`.

    Jobs of one lane run one after another.
    """

    query: str
    values: dict[str, Any] = field(default_factory=dict)


def listed(inputs: dict[str, str]) -> Wanted:
    """One job for each of these subjects, with its input."""
    query = """
        SELECT *, NULL::bigint AS lane, NULL::bigint AS session_id
        FROM unnest(%(subjects)s::text[], %(inputs)s::text[]) AS job (subject, input)
    """
    return Wanted(query, {"subjects": list(inputs), "inputs": list(inputs.values())})


def subjects_of(connection: Connection, wanted: Wanted) -> list[str]:
    """Returns the subjects of the jobs, without making them."""
    query = f"SELECT subject FROM ({wanted.query}) wanted"
    found = connection.execute(query, {"sessions": None} | wanted.values, prepare=False)
    return [subject for (subject,) in found]


def count_sessions(connection: Connection, wanted: Wanted) -> int:
    query = f"SELECT count(DISTINCT session_id) FROM ({wanted.query}) wanted"
    return int(value(connection, query, {"sessions": None} | wanted.values))


def add_jobs(
    connection: Connection,
    work: Pass,
    kind: str,
    route: str,
    wanted: Wanted,
    sessions: list[int] | None = None,
) -> set[int]:
    """Adds the jobs to the pass, in the query's order, and returns the sessions that got any.

    With `sessions`, only theirs are made, each at its session's priority.
    """
    priority = (
        """(SELECT priority FROM pass_sessions
            WHERE pass_id = %(pass_id)s AND session_id = wanted.session_id)"""
        if sessions
        else "(SELECT nextval('job_priorities'))"
    )
    query = f"""
        WITH planned AS (
            INSERT INTO jobs AS j (kind, route, urgent, subject, input, lane, state, session_id,
                                   priority)
            SELECT %(kind)s, %(route)s, %(urgent)s, subject, input, lane,
                   CASE WHEN lane IS NULL THEN 'queued' ELSE 'held' END, session_id, {priority}
            FROM ({wanted.query}) wanted
            ON CONFLICT (kind, subject, input, route) WHERE ended_at IS NULL DO UPDATE SET
                urgent = j.urgent OR excluded.urgent, session_id = excluded.session_id
            RETURNING id, session_id
        ), joined AS (
            INSERT INTO pass_jobs SELECT %(pass_id)s, id FROM planned ON CONFLICT DO NOTHING)
        SELECT session_id, count(*) FROM planned GROUP BY 1
    """
    values = {
        "kind": kind,
        "route": route,
        "urgent": work.scope.is_named,
        "pass_id": work.id,
        "sessions": sessions,
    }
    planned: dict[int, int] = dict(
        connection.execute(query, wanted.values | values, prepare=False).fetchall()
    )
    # Fresh rows have no statistics, and a plan for an empty table is hopeless for a full one.
    if sum(planned.values()) >= _MANY_JOBS and not sessions:
        connection.execute("ANALYZE (SKIP_LOCKED) jobs, pass_jobs")
    return set(planned)


def add_failed(
    connection: Connection, work: Pass, kind: str, route: str, causes: dict[str, str]
) -> None:
    """Adds a job that has failed from the start for each of these subjects."""
    connection.execute(
        """
        WITH failed AS (
            INSERT INTO jobs (kind, route, subject, input, state, cause, ended_at)
            SELECT %s, %s, subject, '', 'failed', cause, now()
            FROM unnest(%s::text[], %s::text[]) AS job (subject, cause) RETURNING id)
        INSERT INTO pass_jobs SELECT %s, id FROM failed
        """,
        (kind, route, list(causes), list(causes.values()), work.id),
    )


def add_settlement(
    connection: Connection, job: Job, kind: str = SETTLEMENT, decision: Record | None = None
) -> None:
    """Queues the settlement of a job's result, in its lane and for its passes."""
    connection.execute(
        f"""
        WITH settlement AS (
            INSERT INTO jobs (kind, route, subject, input, lane, session_id, priority)
            SELECT %(kind)s, '{SETTLEMENT}', subject, %(input)s, lane, session_id, priority
            FROM jobs WHERE id = %(id)s RETURNING id)
        INSERT INTO pass_jobs
        SELECT pass_id, settlement.id FROM pass_jobs, settlement WHERE job_id = %(id)s::bigint
        """,
        {"id": job.id, "kind": kind, "input": json.dumps({"of": job.id, **(decision or {})})},
    )


def open_lanes(connection: Connection) -> None:
    """Queues the next job of every lane that has none under way."""
    connection.execute(
        """
        UPDATE jobs SET state = 'queued' WHERE state = 'held' AND id IN (
            SELECT min(id) FROM jobs WHERE ended_at IS NULL AND lane IS NOT NULL
            GROUP BY lane HAVING bool_and(state = 'held'))
        """
    )


def fail_queued(connection: Connection, route: str, cause: str) -> None:
    query = """
        UPDATE jobs SET state = 'failed', cause = subject || ' ' || %s, ended_at = now()
        WHERE state = 'queued' AND route = %s
    """
    connection.execute(query, (cause, route))


def drop_unasked(
    connection: Connection, work: Pass, *, failed_before: str = "", session_id: int | None = None
) -> None:
    """Takes judge jobs out of the pass: all, a session's, or a question's that failed before.

    A job that was ever started stays, so that the pass reports its calls.
    """
    connection.execute(
        """
        DELETE FROM pass_jobs USING jobs j, subjects q
        WHERE pass_id = %(pass)s AND j.id = job_id AND j.ended_at IS NULL AND j.lease = 0
          AND q.question = j.kind AND q.key = j.subject
          AND (%(kind)s = '' OR j.kind = %(kind)s AND q.failures > 0)
          AND q.session_id = coalesce(%(session)s, q.session_id)
        """,
        {"pass": work.id, "kind": failed_before, "session": session_id},
    )
    cancel_unwanted(connection)


def cancel_unwanted(connection: Connection, job_id: int | None = None) -> None:
    """Cancels this job, or every job, that has not started and that no running pass wants."""
    connection.execute(
        f"""
        UPDATE jobs j SET state = 'cancelled', ended_at = now()
        WHERE ended_at IS NULL AND state <> 'running' AND NOT {IS_WANTED}
          {"" if job_id is None else "AND id = %(id)s"}
        """,
        {"id": job_id},
    )
