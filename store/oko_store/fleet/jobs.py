"""A job's life: leased by one worker, renewed while it works, and ended under that lease."""

from collections import defaultdict
from dataclasses import dataclass

from psycopg.types.json import Jsonb

from oko.fields import Record
from oko_store.database import Connection, as_columns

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


def lease(connection: Connection, claims: list[tuple[int, str]]) -> list[Job | None]:
    """Takes pairs of a job and a worker. None if it is ended or taken: a doubled message."""
    found = connection.execute(
        f"""
        UPDATE jobs SET state = 'running', lease = lease + 1, worker_id = claim.worker,
                        leased_until = now() + interval '{LEASE_SECONDS} seconds'
        FROM unnest(%s::bigint[], %s::text[]) claim (job, worker)
        WHERE id = claim.job AND state = 'queued'
        RETURNING id, kind, route, subject, input, urgent, lane, lease, lapses
        """,
        as_columns(claims),
    )
    leased = {row[0]: Job(*row) for row in found.fetchall()}
    return [leased.pop(job_id, None) for job_id, _ in claims]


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


def end_answered(connection: Connection, labels: dict[Job, str]) -> set[Job]:
    """As `end`, for many. Returns those whose leases still held."""
    query = """
        UPDATE jobs SET state = 'done', ended_at = clock_timestamp(),
                        result = jsonb_build_object('label', label)
        FROM unnest(%s::bigint[], %s::int[], %s::text[]) answered (job, held, label)
        WHERE id = job AND lease = held AND state = 'running' RETURNING id, lease
    """
    values = as_columns([(job.id, job.lease, label) for job, label in labels.items()])
    ended = set(connection.execute(query, values).fetchall())
    return {job for job in labels if (job.id, job.lease) in ended}


def give_back(connection: Connection, job: Job) -> None:
    connection.execute(
        "UPDATE jobs SET state = 'queued', sent_at = NULL"
        " WHERE id = %s AND lease = %s AND state = 'running'",
        (job.id, job.lease),
    )


def wanted_by(connection: Connection, held: list[Job]) -> list[list[Wanter]]:
    """The running passes that want each job. There are none once its lease is lost."""
    query = """
        SELECT j.id, j.lease, p.id, p.max_tokens IS NOT NULL, p.unattended
        FROM jobs j JOIN pass_jobs ON job_id = j.id JOIN passes p ON p.id = pass_id
        WHERE j.id = ANY(%(ids)s::bigint[]) AND job_id = ANY(%(ids)s::bigint[])
          AND j.state = 'running' AND p.state = 'running'
    """
    wanting = defaultdict(list)
    for job_id, lease, *wanter in connection.execute(query, {"ids": [job.id for job in held]}):
        wanting[job_id, lease].append(Wanter(*wanter))
    return [wanting[job.id, job.lease] for job in held]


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
