"""A job's life: sent to a queue, leased by one worker, renewed, and ended under that lease."""

from collections import defaultdict
from dataclasses import dataclass

from psycopg.types.json import Jsonb

from oko.fields import Record
from oko_store.database import Connection, as_columns, column, value
from oko_store.scope import may_be_sent

LEASE_SECONDS = 15
MOST_LAPSES = 5

INTAKE, JUDGE, LINKAGE, SETTLEMENT = "intake", "judge", "linkage", "settlement"
"""The queues."""

_WANTS = f"p.state = 'running' AND (p.not_asked IS NULL OR j.route NOT LIKE '{JUDGE}.%%')"
IS_WANTED = f"""
    (j.route = '{SETTLEMENT}' OR EXISTS (
        SELECT FROM pass_jobs JOIN passes p ON p.id = pass_id WHERE job_id = j.id AND {_WANTS}))
"""
"""A condition on `jobs j`. An answer that was paid for is settled whatever became of its pass."""

_LEAST_GRACE_SECONDS = 10
_LEASED = f"""
    state = 'running', lease = lease + 1, is_renewable = true, has_reservation = false,
    leased_until = now() + interval '{LEASE_SECONDS} seconds'
"""
_HELD = "unnest(%s::bigint[], %s::int[]) held (id, lease)"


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
    priority: int
    lease: int
    lapses: int


@dataclass(frozen=True)
class Payer:
    """A running pass that wants a job."""

    pass_id: str
    has_limit: bool
    unattended: bool


def lease(connection: Connection, claims: list[tuple[int, str]]) -> list[Job | None]:
    """Leases each job to its worker. None for one that is ended or taken: a doubled message."""
    found = connection.execute(
        f"""
        UPDATE jobs SET {_LEASED}, worker_id = claim.worker
        FROM unnest(%s::bigint[], %s::text[]) claim (job, worker)
        WHERE id = claim.job AND state = 'queued'
        RETURNING {", ".join(Job.__dataclass_fields__)}
        """,
        as_columns(claims),
    )
    leased = {row[0]: Job(*row) for row in found.fetchall()}
    return [leased.pop(job_id, None) for job_id, _ in claims]


def lease_behind(connection: Connection, first: Job, most: int) -> list[Job]:
    """Leases the jobs that wait behind this one to ask its question about its session.

    They have the same passes, which pay for the call together, and have never failed.
    """
    passes = "ARRAY(SELECT pass_id FROM pass_jobs WHERE job_id = {}.id ORDER BY 1)"
    query = f"""
        WITH behind AS (
            SELECT j.id AS job, first.worker_id AS worker FROM jobs first
            JOIN jobs j USING (lane, kind, route, session_id)
            JOIN subjects q ON q.key = j.subject AND q.question = j.kind AND q.failures = 0
            WHERE first.id = %s AND j.state IN ('held', 'queued') AND j.ended_at IS NULL
              AND {passes.format("j")} = {passes.format("first")}
            ORDER BY j.id LIMIT %s FOR NO KEY UPDATE OF j SKIP LOCKED)
        UPDATE jobs SET {_LEASED}, worker_id = worker, sent_at = now() FROM behind WHERE id = job
        RETURNING {", ".join(Job.__dataclass_fields__)}
    """
    found = [Job(*row) for row in connection.execute(query, (first.id, most))]
    return sorted(found, key=lambda job: job.id)


def hold_again(connection: Connection, batch: list[Job]) -> None:
    """Puts back in their lane those of a batch's jobs that have not ended."""
    query = f"""
        UPDATE jobs SET state = 'held', sent_at = NULL FROM {_HELD}
        WHERE (jobs.id, jobs.lease) = (held.id, held.lease) AND state = 'running'
    """
    connection.execute(query, ([job.id for job in batch], [job.lease for job in batch]))


def renew(connection: Connection, held: list[Job]) -> list[Job]:
    """Extends the leases, and returns the jobs whose leases no longer stand."""
    query = f"""
        WITH renewed AS (
            UPDATE jobs SET leased_until = now() + interval '{LEASE_SECONDS} seconds'
            WHERE id IN (SELECT id FROM jobs JOIN {_HELD} USING (id, lease)
                         WHERE state = 'running' AND is_renewable
                         FOR NO KEY UPDATE OF jobs SKIP LOCKED))
        SELECT id, lease FROM jobs JOIN {_HELD} USING (id, lease) WHERE state = 'running'
    """
    leases = [job.id for job in held], [job.lease for job in held]
    running = set(connection.execute(query, leases * 2).fetchall())
    return [job for job in held if (job.id, job.lease) not in running]


def stop_renewing(connection: Connection, pass_id: str) -> bool:
    """Gives a last lease to the pass's calls that no other pass wants. Returns whether it had any.

    That lease is twice as long as the model's last few jobs took, so a slow answer still lands.
    """
    query = f"""
        UPDATE jobs j SET is_renewable = false, leased_until = now() + greatest(
            interval '{_LEAST_GRACE_SECONDS} seconds',
            (SELECT 2 * max(took) FROM (
                SELECT ended_at - sent_at AS took FROM jobs
                WHERE route = j.route AND state = 'done' ORDER BY id DESC LIMIT 10) last))
        WHERE state = 'running' AND is_renewable AND route LIKE '{JUDGE}.%%' AND NOT {IS_WANTED}
          AND id IN (SELECT job_id FROM pass_jobs WHERE pass_id = %s)
    """
    return bool(connection.execute(query, (pass_id,)).rowcount)


def end(
    connection: Connection, job: Job, result: Record | None = None, cause: str | None = None
) -> None:
    """Ends the job, as failed if there is a cause, or raises `LeaseLost`.

    Call it in the transaction that stores the job's effects, so that they land once.
    """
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
    """Ends the jobs that no other worker has leased since, and returns them.

    A lease that only ran out will do, since the answer was paid for.
    """
    query = """
        UPDATE jobs SET state = 'done', ended_at = clock_timestamp(),
                        result = jsonb_build_object('label', label)
        FROM unnest(%s::bigint[], %s::int[], %s::text[]) answered (job, held, label)
        WHERE id = job AND lease = held AND state NOT IN ('done', 'failed') RETURNING id, lease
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


def payers(connection: Connection, held: list[Job]) -> list[list[Payer]]:
    """Returns the running passes that want each job.

    There are none once its lease is lost, or its session is excluded.
    """
    query = f"""
        SELECT j.id, j.lease, p.id, num_nonnulls(p.max_tokens, p.max_cost) > 0, p.unattended
        FROM jobs j JOIN pass_jobs ON job_id = j.id JOIN passes p ON p.id = pass_id
        WHERE j.id = ANY(%(ids)s::bigint[]) AND job_id = ANY(%(ids)s::bigint[])
          AND j.state = 'running' AND {_WANTS} AND {may_be_sent("coalesce(j.session_id, 0)")}
    """
    found = defaultdict(list)
    for job_id, lease, *payer in connection.execute(query, {"ids": [job.id for job in held]}):
        found[job_id, lease].append(Payer(*payer))
    return [found[job.id, job.lease] for job in held]


def has_awaited_calls(connection: Connection, worker_id: str) -> bool:
    """Whether the worker holds a judge job of a pass that was not called off."""
    query = f"""
        SELECT EXISTS (SELECT FROM jobs WHERE state = 'running' AND worker_id = %s
                         AND route LIKE '{JUDGE}.%%' AND is_renewable)
    """
    return bool(value(connection, query, (worker_id,)))


def set_reservation(connection: Connection, job: Job, *, held: bool) -> None:
    query = "UPDATE jobs SET has_reservation = %s WHERE id = %s AND lease = %s"
    connection.execute(query, (held, job.id, job.lease))


def passes_with_reservations(connection: Connection) -> dict[str, bool]:
    """Returns the passes that have a call in flight on a budget, and whether each is unattended."""
    query = """
        SELECT DISTINCT p.id, p.unattended
        FROM jobs j JOIN pass_jobs ON job_id = j.id JOIN passes p ON p.id = pass_id
        WHERE j.state = 'running' AND has_reservation
    """
    return dict(connection.execute(query).fetchall())


def routes_awaited_by(connection: Connection, pass_id: str) -> list[str]:
    """Returns the routes of the pass's open jobs, and of those ahead of them in their lanes."""
    query = """
        WITH own AS (SELECT DISTINCT route, lane FROM pass_jobs JOIN jobs j ON j.id = job_id
                     WHERE pass_id = %s AND ended_at IS NULL)
        SELECT route FROM own
        UNION SELECT route FROM jobs WHERE ended_at IS NULL AND lane IN (SELECT lane FROM own)
    """
    return column(connection, query, (pass_id,))
