"""The queues: how deep each is, and which of its jobs have a message on the way."""

from dataclasses import dataclass
from datetime import timedelta

from oko.labels import QUEUES
from oko_store.database import Connection, column, rows

# A message that was fetched is leased within moments.
_LOST_AFTER = timedelta(seconds=2)


@dataclass(frozen=True)
class Line:
    """Jobs that wait in one Redis queue."""

    route: str
    urgent: bool


def waiting_lines(connection: Connection) -> list[Line]:
    # Skips through the index from one line to the next, instead of reading every queued job.
    query = """
        WITH RECURSIVE line AS (
            (SELECT route, urgent FROM jobs WHERE state = 'queued' ORDER BY 1, 2 LIMIT 1)
            UNION ALL
            SELECT next.* FROM line, LATERAL (
                SELECT route, urgent FROM jobs
                WHERE state = 'queued' AND (route, urgent) > (line.route, line.urgent)
                ORDER BY 1, 2 LIMIT 1) next)
        SELECT * FROM line
    """
    return rows(connection, Line, query)


def take_unsent(connection: Connection, line: Line, most: int, *, lost_too: bool) -> list[int]:
    """Marks the line's next jobs as sent. With `lost_too`, also ones sent and never leased."""
    query = """
        UPDATE jobs SET sent_at = now() WHERE id = ANY(ARRAY(
            SELECT id FROM jobs
            WHERE state = 'queued' AND route = %s AND urgent = %s
              AND (sent_at IS NULL OR (%s AND sent_at < now() - %s))
            ORDER BY id LIMIT %s FOR NO KEY UPDATE SKIP LOCKED))
        RETURNING id
    """
    return sorted(column(connection, query, (line.route, line.urgent, lost_too, _LOST_AFTER, most)))


def take_next_in_lane(connection: Connection, lane: int) -> list[tuple[int, Line]]:
    found = connection.execute(
        """
        UPDATE jobs SET sent_at = now()
        WHERE lane = %s AND ended_at IS NULL AND state = 'queued' AND sent_at IS NULL
        RETURNING id, route, urgent
        """,
        (lane,),
    )
    return [(job_id, Line(route, urgent)) for job_id, route, urgent in found]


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
