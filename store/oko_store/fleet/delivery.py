"""The queues: how deep each is, and which jobs to send to the workers next."""

from dataclasses import dataclass

from oko.labels import QUEUES
from oko_store.database import Connection, column, value
from oko_store.fleet.jobs import JUDGE
from oko_store.fleet.workers import IS_ALIVE

JOBS_A_QUEUE = 2
"""How many jobs of each queue but the judge's are sent for each worker."""
URGENT_JOBS = 2
"""How many more are sent for a named session, so that it does not wait for a free thread."""

# A message that was sent is leased within moments.
_IS_ON_ITS_WAY = "sent_at > now() - interval '2 seconds'"


def take_next(connection: Connection) -> list[tuple[int, str]]:
    """Marks as sent the first jobs that the live workers have room for, and lost ones again.

    Returns each one's id and route. Redis holds no backlog, so Postgres decides the order.
    """
    query = f"""
        WITH served AS (
            SELECT route, sum(CASE WHEN route LIKE '{JUDGE}.%' THEN judges
                                   ELSE {JOBS_A_QUEUE} END) AS slots
            FROM workers, unnest(routes) route WHERE {IS_ALIVE} GROUP BY 1
        ), room AS MATERIALIZED (
            SELECT route, slots
                - (SELECT count(*) FROM jobs WHERE state = 'running' AND route = served.route)
                - (SELECT count(*) FROM jobs
                   WHERE state = 'queued' AND route = served.route AND {_IS_ON_ITS_WAY}) AS free
            FROM served
        ), next AS (
            SELECT job.id FROM room, LATERAL (
                SELECT id, urgent, row_number() OVER (ORDER BY urgent DESC, priority, id) AS place
                FROM (SELECT id, urgent, priority FROM jobs
                      WHERE state = 'queued' AND route = room.route
                        AND ({_IS_ON_ITS_WAY}) IS NOT TRUE
                      ORDER BY urgent DESC, priority, id LIMIT greatest(free + {URGENT_JOBS}, 0)
                      FOR NO KEY UPDATE SKIP LOCKED) first) job
            WHERE urgent OR place <= free
        ), sent AS (
            UPDATE jobs SET sent_at = now() WHERE id = ANY(ARRAY(SELECT id FROM next))
            RETURNING id, route, urgent, priority)
        SELECT id, route FROM sent ORDER BY urgent DESC, priority, id
    """
    return connection.execute(query).fetchall()


def judge_slots(connection: Connection, route: str) -> int:
    """Returns how many of the route's jobs the live workers take at once."""
    query = f"SELECT coalesce(sum(judges), 0) FROM workers WHERE %s = ANY(routes) AND {IS_ALIVE}"
    return int(value(connection, query, (route,)))


def open_routes(connection: Connection) -> list[str]:
    return column(connection, "SELECT DISTINCT route FROM jobs WHERE ended_at IS NULL")


@dataclass(frozen=True)
class Depth:
    pending: int = 0
    running: int = 0
    oldest_age: float | None = None
    """Seconds since the oldest unfinished item was queued."""
    per_minute: float = 0
    """Jobs ended, over the last minute or as much of it as the queue has worked."""
    seconds_left: float | None = None
    """At that rate, while a pass is working on the queue."""


def depths(connection: Connection) -> dict[str, Depth]:
    """The judge's depth is every pending judgment, whether or not a pass has asked for it yet."""
    found = connection.execute(
        """
        WITH job AS (
            SELECT split_part(route, '.', 1) AS queue,
                   count(*) FILTER (WHERE ended_at IS NULL) AS open,
                   count(*) FILTER (WHERE state = 'running') AS running,
                   min(created_at) FILTER (WHERE ended_at IS NULL) AS since,
                   count(ended_at) / greatest(1, least(60, extract(
                       epoch FROM now() - min(created_at))))::float AS rate
            FROM jobs WHERE ended_at IS NULL
                 OR ended_at > now() - interval '1 minute' AND state <> 'cancelled' GROUP BY 1
        ), judgment AS (
            SELECT 'judge' AS queue, count(*) AS open, min(changed_at) AS since FROM subjects
            WHERE judgment_id IS NULL AND NOT retired)
        SELECT queue, greatest(job.open, judgment.open), coalesce(running, 0), coalesce(rate, 0),
               round(extract(epoch FROM now() - least(job.since, judgment.since)), 1)::float,
               job.open > 0
        FROM job FULL JOIN judgment USING (queue)
        """
    )
    known = dict.fromkeys(QUEUES, Depth())
    for queue, left, running, rate, age, is_worked in found:
        seconds = round(left / rate) if is_worked and rate else None
        known[queue] = Depth(left - running, running, age, round(rate * 60, 1), seconds)
    return known
