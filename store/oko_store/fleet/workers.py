"""The worker processes that are alive, and what each can take."""

from dataclasses import dataclass
from datetime import datetime

from oko.processes import Process
from oko_store.database import Connection, column, rows
from oko_store.fleet.jobs import LEASE_SECONDS

IS_ALIVE = f"seen_at > now() - interval '{LEASE_SECONDS} seconds'"


@dataclass(frozen=True)
class Worker:
    id: str
    host: str
    pid: int
    threads: int
    standing: bool
    routes: list[str]
    service: str | None
    started_at: datetime
    seen_at: datetime


@dataclass(frozen=True)
class Heartbeat:
    id: str
    host: str
    process: Process
    threads: int
    standing: bool
    routes: list[str]
    service: str | None
    judges: int


def beat(connection: Connection, heartbeat: Heartbeat) -> None:
    connection.execute(
        """
        INSERT INTO workers (id, host, pid, process_started, threads, standing, routes, service,
                             judges)
        VALUES (%(id)s, %(host)s, %(pid)s, %(started)s, %(threads)s, %(standing)s, %(routes)s,
                %(service)s, %(judges)s)
        ON CONFLICT (id) DO UPDATE
            SET seen_at = now(), routes = excluded.routes, service = excluded.service,
                judges = excluded.judges
        """,
        vars(heartbeat) | vars(heartbeat.process),
    )


def alive(connection: Connection) -> list[Worker]:
    query = f"""
        SELECT {", ".join(Worker.__dataclass_fields__)} FROM workers
        WHERE {IS_ALIVE} ORDER BY started_at
    """
    return rows(connection, Worker, query)


def processes(connection: Connection, host: str) -> dict[str, Process]:
    query = "SELECT id, pid, process_started FROM workers WHERE host = %s"
    return {row[0]: Process(*row[1:]) for row in connection.execute(query, (host,))}


def remove(connection: Connection, worker_ids: list[str]) -> list[str]:
    """Removes these workers and any that have gone silent. Returns the ids of all of them."""
    query = f"DELETE FROM workers WHERE id = ANY(%s) OR NOT {IS_ALIVE} RETURNING id"
    return column(connection, query, (worker_ids,))
