"""The depth of each queue, from Postgres: Redis holds only the next few jobs."""

from dataclasses import dataclass

from oko.labels import QUEUES
from oko_store.database import Connection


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
