"""Making a pass's jobs, and dropping those that no pass wants. Hold `Lock.PLANNING` for both.

A job that is already waiting for another pass is shared, never made twice.
"""

import json
from typing import Any

from oko.fields import Record
from oko.lake.discovery import Unread
from oko_store.database import Connection, column
from oko_store.defects.mechanisms import NOT_RECONCILED
from oko_store.fleet.jobs import IS_WANTED, LINKAGE_ROUTE, SETTLEMENT_ROUTE, Job
from oko_store.fleet.passes import Pass, PassRequest
from oko_store.judging import subjects
from oko_store.scope import ACTIVE_IN_SCOPE, PRODUCT_ID
from oko_store.tasks import linkage

INTAKE, SURVEY, DERIVE, SETTLEMENT = "intake", "survey", "derive", "settlement"
RECONCILE, ASSIGNMENT = "reconcile", "assignment"
DISCOVERY, PRESENCE, SIGNALS, PRUNE = "discovery", "presence", "signals", "prune"
DISPATCH = "dispatch"

_MANY_JOBS = 100
_OLDEST_FIRST = "m.at NULLS LAST, s.key, m.ordinal, q.id"
_NEWEST_SESSION_FIRST = "s.active_at DESC, s.key, m.ordinal, q.id"
# A complaint can repeat an earlier one, and the judge can only say so once that one is recorded.
# So a session's likely complaints take turns, while its other messages are judged side by side.
_REFLECTION_LANE = """(
    SELECT CASE WHEN reading.id IS NULL OR reading.label = 'correction'
                  OR reading.details @> '{"frustrated": true}' THEN s.id END
    FROM subjects r LEFT JOIN judgments reading ON reading.id = r.judgment_id
    WHERE r.message_id = m.id AND r.question = 'reading')
"""
# So do a product's shapes and observations, and the choices of its least busy executor.
_PRODUCT_LANE = "-{}.product_id"
_LANES = {
    "reflection": _REFLECTION_LANE,
    "observation": _PRODUCT_LANE.format("s"),
    "shape": f"(SELECT {_PRODUCT_LANE.format('d')} FROM defects d WHERE d.id = q.key)",
}


def plan_intake(connection: Connection, work: Pass, route: str, inputs: dict[str, str]) -> None:
    """`inputs` holds each file's reader and state, by its path."""
    wanted = """
        SELECT subject, input, NULL::bigint AS lane
        FROM unnest(%(paths)s::text[], %(inputs)s::text[]) AS file (subject, input)
    """
    values = {"paths": list(inputs), "inputs": list(inputs.values())}
    _plan(connection, work, INTAKE, route, wanted, values)


def plan_chore(connection: Connection, work: Pass, kind: str, route: str, subject: str) -> None:
    """A single job, about a host or about the whole store."""
    wanted = "SELECT %(subject)s AS subject, '' AS input, NULL::bigint AS lane"
    _plan(connection, work, kind, route, wanted, {"subject": subject})


def fail_queued(connection: Connection, route: str, cause: str) -> None:
    query = """
        UPDATE jobs SET state = 'failed', cause = subject || ' ' || %s, ended_at = now()
        WHERE state = 'queued' AND route = %s
    """
    connection.execute(query, (cause, route))


def record_unread(connection: Connection, work: Pass, route: str, unread: list[Unread]) -> None:
    """What could not even be opened is a failed job from the start."""
    connection.execute(
        """
        WITH failed AS (
            INSERT INTO jobs (kind, route, subject, input, state, cause, ended_at)
            SELECT %s, %s, path, '', 'failed', path || ' cannot be read: ' || cause, now()
            FROM unnest(%s::text[], %s::text[]) AS file (path, cause) RETURNING id)
        INSERT INTO pass_jobs SELECT %s, id FROM failed
        """,
        (INTAKE, route, [file.path for file in unread], [file.cause for file in unread], work.id),
    )


def plan_question(
    connection: Connection, work: Pass, question: str, version: int, route: str
) -> None:
    wanted = f"""
        SELECT q.key AS subject, {subjects.JOB_INPUT} AS input,
               {_LANES.get(question, "NULL::bigint")} AS lane
        FROM {_in_order(work)}
    """
    planned = _plan(connection, work, question, route, wanted, _values(work, question, version))
    # Fresh rows have no statistics, and a plan for an empty table is hopeless for a full one.
    if planned >= _MANY_JOBS:
        connection.execute("ANALYZE (SKIP_LOCKED) jobs, pass_jobs")
    open_lanes(connection)


def would_ask(
    connection: Connection, work: Pass | PassRequest, question: str, version: int
) -> list[str]:
    """The subjects that such a pass would plan."""
    query = f"SELECT q.key FROM {_in_order(work)}"
    return column(connection, query, _values(work, question, version))


def _in_order(work: Pass | PassRequest) -> str:
    """Subjects that failed before go last, so that they cannot starve the rest."""
    order = _NEWEST_SESSION_FIRST if work.command == "run" or work.routine else _OLDEST_FIRST
    rested = f"AND {subjects.HAS_RESTED}" if work.unattended else ""
    return f"{subjects.to_ask(work.rejudge)} {rested} ORDER BY q.failures, {order} LIMIT %(limit)s"


def _values(work: Pass | PassRequest, question: str, version: int) -> dict[str, Any]:
    return work.scope.values(kind=question, limit=work.job_limit, model=work.model, version=version)


def plan_linkage(connection: Connection, work: Pass, stage: str, rules: str) -> None:
    """One job for each session that has changed since this stage last saw it under these rules."""
    progress = linkage.SURVEYED if stage == SURVEY else linkage.DERIVED
    wanted = f"""
        SELECT s.key AS subject, {progress.now} AS input, NULL::bigint AS lane FROM sessions s
        WHERE {ACTIVE_IN_SCOPE} AND {progress.is_behind} ORDER BY s.active_at DESC
    """
    _plan(connection, work, stage, LINKAGE_ROUTE, wanted, work.scope.values(rules=rules))


def plan_settlements(connection: Connection, work: Pass) -> None:
    """Whatever was judged and never reached the registers, in this pass or an earlier one."""
    wanted = """
        SELECT key AS subject, '' AS input, NULL::bigint AS lane FROM subjects
        WHERE question = ANY(%(questions)s) AND judgment_id IS NOT NULL
          AND judgment_id IS DISTINCT FROM settled_id
    """
    values = {"questions": subjects.SETTLED_QUESTIONS}
    _plan(connection, work, SETTLEMENT, SETTLEMENT_ROUTE, wanted, values)


def plan_reconciliation(connection: Connection, work: Pass) -> None:
    """One job for each shape that has a mechanism task, or may need one.

    Until a session is adopted, a task that is known to have no owner has nothing to wait for.
    """
    wanted = f"""
        SELECT h.id AS subject, '' AS input, {_PRODUCT_LANE.format("h")} AS lane
        FROM shapes h LEFT JOIN mechanisms k ON k.shape_id = h.id
        LEFT JOIN tasks t ON t.id = k.task_id
        WHERE (%(product)s::text IS NULL OR product_id = {PRODUCT_ID}) AND CASE
            WHEN t.id IS NULL THEN (SELECT count(DISTINCT session_id) > 1
                                           AND bool_or(state <> 'closed')
                                    FROM instances WHERE shape_id = h.id)
            ELSE k.state = 'ready' AND (
                t.owner IS NOT NULL OR k.pending_cause IS NULL OR k.pending_cause = %(new)s
                OR EXISTS (SELECT FROM roles)) END
        ORDER BY number
    """
    _plan(connection, work, RECONCILE, LINKAGE_ROUTE, wanted, work.scope.values(new=NOT_RECONCILED))
    open_lanes(connection)


def follow_with_settlement(
    connection: Connection, job: Job, kind: str = SETTLEMENT, decision: Record | None = None
) -> None:
    """Queues the settlement of a job's answer, in its lane and for its passes."""
    connection.execute(
        """
        WITH settlement AS (
            INSERT INTO jobs (kind, route, subject, input, lane)
            VALUES (%(kind)s, %(route)s, %(subject)s, %(input)s, %(lane)s) RETURNING id)
        INSERT INTO pass_jobs
        SELECT pass_id, settlement.id FROM pass_jobs, settlement WHERE job_id = %(id)s::bigint
        """,
        vars(job)
        | {
            "kind": kind,
            "route": SETTLEMENT_ROUTE,
            "input": json.dumps({"of": job.id, **(decision or {})}),
        },
    )


def open_lanes(connection: Connection, lane: int | None = None) -> None:
    """Queues the next job of this lane, or of every lane, if none of its jobs is under way."""
    connection.execute(
        f"""
        UPDATE jobs SET state = 'queued' WHERE state = 'held' AND id IN (
            SELECT min(id) FROM jobs
            WHERE ended_at IS NULL AND lane {"IS NOT NULL" if lane is None else "= %(lane)s"}
            GROUP BY lane HAVING bool_and(state = 'held'))
        """,
        {"lane": lane},
    )


def drop_known_failures(connection: Connection, work: Pass, question: str) -> None:
    """Takes out of the pass the subjects that have failed before. They keep their causes."""
    connection.execute(
        """
        DELETE FROM pass_jobs USING jobs j, subjects q
        WHERE pass_id = %s AND j.id = job_id AND j.kind = %s AND j.ended_at IS NULL
          AND q.question = j.kind AND q.key = j.subject AND q.failures > 0
        """,
        (work.id, question),
    )
    cancel_unwanted(connection)
    open_lanes(connection)


def cancel_unwanted(connection: Connection, job_id: int | None = None) -> None:
    connection.execute(
        f"""
        UPDATE jobs j SET state = 'cancelled', ended_at = now()
        WHERE ended_at IS NULL AND state <> 'running' AND NOT {IS_WANTED}
          {"" if job_id is None else "AND id = %(id)s"}
        """,
        {"id": job_id},
    )


def _plan(
    connection: Connection, work: Pass, kind: str, route: str, wanted: str, values: dict[str, Any]
) -> int:
    return connection.execute(
        f"""
        WITH planned AS (
            INSERT INTO jobs AS j (kind, route, urgent, subject, input, lane, state)
            SELECT %(kind)s, %(route)s, %(urgent)s, subject, input, lane,
                   CASE WHEN lane IS NULL THEN 'queued' ELSE 'held' END
            FROM ({wanted}) wanted
            ON CONFLICT (kind, subject, input, route) WHERE ended_at IS NULL DO UPDATE SET
                urgent = j.urgent OR excluded.urgent,
                sent_at = CASE WHEN j.urgent OR NOT excluded.urgent THEN j.sent_at END
            RETURNING id)
        INSERT INTO pass_jobs SELECT %(pass_id)s, id FROM planned ON CONFLICT DO NOTHING
        """,
        values
        | {
            "kind": kind,
            "route": route,
            "pass_id": work.id,
            "urgent": work.scope.is_named and route != SETTLEMENT_ROUTE,
        },
        prepare=False,
    ).rowcount
