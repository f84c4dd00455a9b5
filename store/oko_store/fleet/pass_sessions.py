"""How far each session of a running pass has come. Hold `Lock.PLANNING` to change that."""

from dataclasses import dataclass
from datetime import datetime

from oko_store.database import Connection, first_row, rows
from oko_store.fleet.planning import Wanted


@dataclass(frozen=True)
class PassSession:
    session_id: int
    active_at: datetime
    state: str
    is_backlog: bool
    jobs: int
    events: int
    planned: int
    """How many of the pass's stages it has been through, or is in."""


@dataclass(frozen=True)
class StartedSession(PassSession):
    open_jobs: int
    held_jobs: int


@dataclass(frozen=True)
class SessionCounts:
    sessions: int
    finished: int
    waiting_jobs: int


_COLUMNS = ", ".join(f"p.{name}" for name in PassSession.__dataclass_fields__)
_NEWEST_FIRST = "ORDER BY active_at DESC, session_id"


def add(connection: Connection, pass_id: str, wanted: Wanted) -> None:
    """Lists the sessions that have any of these jobs."""
    query = f"""
        INSERT INTO pass_sessions AS p (pass_id, session_id, active_at, is_backlog, jobs, events)
        SELECT %(pass_id)s, s.id, coalesce(active_at, 'epoch'), coalesce(active_at < (
                   SELECT max(active_at) - interval '1 day' FROM sessions WHERE active_at <= now()
               ), false), jobs, events
        FROM (SELECT session_id, count(*) AS jobs FROM ({wanted.query}) wanted GROUP BY 1) counted
        JOIN sessions s ON s.id = session_id
        ON CONFLICT (pass_id, session_id) DO UPDATE SET jobs = p.jobs + excluded.jobs
    """
    connection.execute(query, wanted.values | {"pass_id": pass_id, "sessions": None}, prepare=False)


def waiting(connection: Connection, pass_id: str, limit: int) -> list[PassSession]:
    query = f"""
        SELECT {_COLUMNS} FROM pass_sessions p
        WHERE pass_id = %s AND state = 'waiting' {_NEWEST_FIRST} LIMIT %s
    """
    return rows(connection, PassSession, query, (pass_id, limit))


def started(connection: Connection, pass_id: str) -> list[StartedSession]:
    query = f"""
        SELECT {_COLUMNS}, open.* FROM pass_sessions p, LATERAL (
            SELECT count(*) AS open_jobs, count(*) FILTER (WHERE j.state = 'held') AS held_jobs
            FROM jobs j WHERE j.session_id = p.session_id AND ended_at IS NULL
              AND EXISTS (SELECT FROM pass_jobs WHERE pass_id = p.pass_id AND job_id = j.id
                          OFFSET 0)) open
        WHERE pass_id = %s AND state = 'started' {_NEWEST_FIRST}
    """
    return rows(connection, StartedSession, query, (pass_id,))


def started_unattended(connection: Connection) -> list[PassSession]:
    """Returns the started sessions of all the passes that share the daily budget."""
    query = f"""
        SELECT {_COLUMNS} FROM pass_sessions p JOIN passes ON id = pass_id
        WHERE passes.state = 'running' AND unattended AND p.state = 'started'
    """
    return rows(connection, PassSession, query)


def of_job(connection: Connection, pass_id: str, job_id: int) -> PassSession | None:
    query = f"""
        SELECT {_COLUMNS} FROM pass_sessions p JOIN jobs j USING (session_id)
        JOIN passes ON passes.id = pass_id AND by_session WHERE pass_id = %s AND j.id = %s
    """
    return first_row(connection, PassSession, query, (pass_id, job_id))


def start(connection: Connection, pass_id: str, session_id: int) -> None:
    query = """
        UPDATE pass_sessions SET state = 'started', priority = nextval('job_priorities')
        WHERE pass_id = %s AND session_id = %s
    """
    connection.execute(query, (pass_id, session_id))


def move(connection: Connection, pass_id: str, planned: dict[int, int | None]) -> None:
    """Records how many stages each session has had planned. None finishes it."""
    query = """
        UPDATE pass_sessions p SET planned = coalesce(moved.planned, p.planned),
               state = CASE WHEN moved.planned IS NULL THEN 'finished' ELSE state END
        FROM unnest(%s::bigint[], %s::int[]) moved (session_id, planned)
        WHERE pass_id = %s AND p.session_id = moved.session_id
    """
    connection.execute(query, (list(planned), list(planned.values()), pass_id))


def counts(connection: Connection, pass_id: str) -> SessionCounts:
    query = """
        SELECT count(*) AS sessions, count(*) FILTER (WHERE state = 'finished') AS finished,
               coalesce(sum(jobs) FILTER (WHERE state = 'waiting'), 0) AS waiting_jobs
        FROM pass_sessions WHERE pass_id = %s
    """
    return rows(connection, SessionCounts, query, (pass_id,))[0]


def clear(connection: Connection, pass_id: str) -> None:
    connection.execute("DELETE FROM pass_sessions WHERE pass_id = %s", (pass_id,))
