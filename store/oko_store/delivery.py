"""Which queued jobs have a message on its way to a worker."""

from dataclasses import dataclass
from datetime import timedelta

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
