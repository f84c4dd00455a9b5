"""Reads each changed transcript into its session, one file in one transaction."""

from pathlib import Path

from oko.lake.discovery import Discovery, discover, source_file
from oko.refusals import Refusal
from oko_actors.engine.backend import Backend
from oko_actors.engine.stage import Stage, intake_route
from oko_actors.registers.exclusions import leave_out
from oko_actors.registers.transcripts import store
from oko_store.database import Connection, Database, Lock, commit_lazily, lock
from oko_store.fleet import jobs, passes, planning, workers
from oko_store.fleet.jobs import INTAKE, Job
from oko_store.fleet.passes import Pass
from oko_store.sessions import sources

_DISCOVERY = "discovery"
_READS = 3


class _RewrittenUnderRead(Exception):
    pass


class Intake(Stage):
    name, title, queue = "intake", "Indexing", INTAKE
    other_kinds = (_DISCOVERY,)

    def plan(self, connection: Connection, backend: Backend, work: Pass) -> None:
        """Asks each host for its changed files. A command finds its own, and calls `plan_files`."""
        for host in reachable_hosts(connection, work):
            wanted = planning.listed({host: ""})
            planning.add_jobs(connection, work, _DISCOVERY, intake_route(host), wanted)

    def perform(self, backend: Backend, job: Job) -> None:
        (_discover if job.kind == _DISCOVERY else _read)(backend, job)


def reachable_hosts(connection: Connection, work: Pass) -> set[str]:
    """Returns the hosts where a worker can look at files and processes for the pass."""
    standing = (worker for worker in workers.alive(connection) if worker.standing)
    served = {worker.host for worker in standing if intake_route(worker.host) in worker.routes}
    return served if work.unattended else served | {work.host}


def changed_files(database: Database, host: str, found: Discovery) -> dict[str, str]:
    """Returns the job input of each file that changed since it was read, by path, newest first.

    The input holds the file's stamp, so that a pass never shares the job of an older state.
    """
    stamps = database.run(lambda connection: sources.stamps(connection, host), atomic=False)
    changed = [file for file in found.files if stamps.get(str(file.path)) != file.stamp]
    changed.sort(key=lambda file: file.modified, reverse=True)
    return {str(file.path): f"{file.reader} {file.stamp}" for file in changed}


def plan_files(
    connection: Connection, work: Pass, host: str, found: Discovery, changed: dict[str, str]
) -> None:
    """Makes a job for each changed file, and a failed one for each that cannot be opened."""
    route = intake_route(host)
    unread = {file.path: f"{file.path} cannot be read: {file.cause}" for file in found.unread}
    planning.add_jobs(connection, work, Intake.name, route, planning.listed(changed))
    planning.add_failed(connection, work, Intake.name, route, unread)


def _discover(backend: Backend, job: Job) -> None:
    found, host = discover(backend.settings), backend.settings.host
    changed = changed_files(backend.database, host, found)

    def plan(connection: Connection) -> None:
        lock(connection, Lock.PLANNING)
        jobs.end(connection, job)
        for work in passes.running_for_job(connection, job.id):
            plan_files(connection, work, host, found, changed)

    backend.database.run(plan)


def _read(backend: Backend, job: Job) -> None:
    path, reader = Path(job.subject), job.input.partition(" ")[0]

    def read(connection: Connection) -> None:
        commit_lazily(connection)  # whatever a crash loses of this is read again
        file = source_file(path, reader)
        if leave_out(connection, backend.settings, file):
            jobs.end(connection, job, {"events": 0, "excluded": True})
            return
        result = store(connection, backend.settings, backend.stages, file, file.open())
        now = source_file(path, reader)
        # A live session may never hold still. What was read of a file that only grew is sound,
        # and its old stamp makes the next pass read the rest.
        if now != file and now.size <= file.size:
            raise _RewrittenUnderRead
        jobs.end(connection, job, result)

    for _ in range(_READS):
        try:
            return backend.database.run(read)
        except _RewrittenUnderRead:
            continue
        except OSError as error:
            raise Refusal(f"{path} cannot be read: {error.strerror or error}") from None
        except Refusal as refusal:
            raise Refusal(f"{path} cannot be read: {refusal}") from None
    raise Refusal(f"{path} was rewritten during each of {_READS} reads; run again when it is quiet")


STAGE = Intake()
