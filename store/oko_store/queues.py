"""The depth of each queue, from Postgres: Redis holds only the next few jobs."""

from dataclasses import dataclass

from oko_store.database import Connection

QUEUES = ("intake", "judge", "linkage", "settlement")


@dataclass(frozen=True)
class Depth:
    pending: int = 0
    running: int = 0
    oldest_age: float | None = None
    """Seconds since the oldest unfinished item was queued."""


def depths(connection: Connection) -> dict[str, Depth]:
    """The judge's depth is every pending judgment, whether or not a pass has asked for it yet."""
    found = connection.execute(
        """
        SELECT queue, greatest(sum(waiting), 0)::bigint, sum(running),
               round(extract(epoch FROM now() - min(since)), 1)::float
        FROM (
            SELECT split_part(route, '.', 1) AS queue, created_at AS since,
                   (state = 'running')::int AS running,
                   (NOT starts_with(route, 'judge'))::int - (state = 'running')::int AS waiting
            FROM jobs WHERE ended_at IS NULL
            UNION ALL
            SELECT 'judge', changed_at, 0, 1 FROM subjects
            WHERE judgment_id IS NULL AND NOT retired
        ) item GROUP BY queue
        """
    )
    return dict.fromkeys(QUEUES, Depth()) | {row[0]: Depth(*row[1:]) for row in found}
