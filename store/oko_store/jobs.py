"""A job's life: leased by one worker, renewed while it works, and ended under that lease."""

from dataclasses import dataclass

from psycopg.types.json import Jsonb

from oko.fields import Record
from oko_store.database import Connection

LEASE_SECONDS = 15
MOST_LAPSES = 5

LINKAGE_ROUTE, SETTLEMENT_ROUTE = "linkage", "settlement"

IS_WANTED = f"""
    (j.route = '{SETTLEMENT_ROUTE}' OR EXISTS (
        SELECT FROM pass_jobs JOIN passes p ON p.id = pass_id
        WHERE job_id = j.id AND p.state = 'running'))
"""
"""A condition on `jobs j`. An answer that was paid for is settled whatever became of its pass."""


class LeaseLost(Exception):
    """The job is now another worker's, so nothing that this one did may be kept."""


@dataclass(frozen=True)
class Job:
    id: int
    kind: str
    route: str
    subject: str
    input: str
    urgent: bool
    lane: int | None
    lease: int
    lapses: int


@dataclass(frozen=True)
class Wanter:
    pass_id: str
    has_limit: bool
    unattended: bool


def lease(connection: Connection, job_id: int, worker_id: str) -> Job | None:
    """None if the job is ended or taken, which makes a doubled message harmless."""
    row = connection.execute(
        f"""
        UPDATE jobs SET state = 'running', lease = lease + 1, worker_id = %s,
                        leased_until = now() + interval '{LEASE_SECONDS} seconds'
        WHERE id = %s AND state = 'queued'
        RETURNING id, kind, route, subject, input, urgent, lane, lease, lapses
        """,
        (worker_id, job_id),
    ).fetchone()
    return Job(*row) if row else None


def renew(connection: Connection, held: list[Job]) -> None:
    connection.execute(
        f"""
        UPDATE jobs SET leased_until = now() + interval '{LEASE_SECONDS} seconds'
        WHERE id IN (
            SELECT id FROM jobs
            JOIN unnest(%s::bigint[], %s::int[]) held (id, lease) USING (id, lease)
            WHERE state = 'running' FOR NO KEY UPDATE OF jobs SKIP LOCKED)
        """,
        ([job.id for job in held], [job.lease for job in held]),
    )


def end(
    connection: Connection, job: Job, result: Record | None = None, cause: str | None = None
) -> None:
    """Call it in the transaction that stores the job's effects, so that they land once."""
    ended = connection.execute(
        """
        UPDATE jobs SET state = %s, result = %s, cause = %s, ended_at = clock_timestamp()
        WHERE id = %s AND lease = %s AND state = 'running'
        """,
        ("failed" if cause else "done", result and Jsonb(result), cause, job.id, job.lease),
    )
    if not ended.rowcount:
        raise LeaseLost


def give_back(connection: Connection, job: Job) -> None:
    connection.execute(
        "UPDATE jobs SET state = 'queued', sent_at = NULL"
        " WHERE id = %s AND lease = %s AND state = 'running'",
        (job.id, job.lease),
    )


def wanted_by(connection: Connection, job: Job) -> list[Wanter]:
    """The running passes that want the job. Empty once the lease is lost."""
    query = """
        SELECT p.id, p.max_tokens IS NOT NULL, p.unattended
        FROM jobs j JOIN pass_jobs ON job_id = j.id JOIN passes p ON p.id = pass_id
        WHERE j.id = %s AND lease = %s AND j.state = 'running' AND p.state = 'running'
    """
    return [Wanter(*row) for row in connection.execute(query, (job.id, job.lease))]


def take_back(connection: Connection, worker_ids: list[str], *, lapsed: bool) -> int:
    """Queues again the jobs of these workers, and every job whose lease has run out."""
    return connection.execute(
        """
        UPDATE jobs SET state = 'queued', sent_at = NULL, lapses = lapses + %s
        WHERE id IN (SELECT id FROM jobs
                     WHERE state = 'running' AND (leased_until < now() OR worker_id = ANY(%s))
                     FOR NO KEY UPDATE SKIP LOCKED)
        """,
        (int(lapsed), worker_ids),
    ).rowcount
