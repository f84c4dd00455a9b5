"""What only a host's own workers can see: which files have changed, and its executors."""

from oko.lake.discovery import Discovery, discover
from oko_actors.intake.actor import job_input
from oko_actors.linkage.executors import sight
from oko_actors.workplace import Workplace
from oko_store.database import Connection, Database, Lock, lock
from oko_store.fleet import jobs, passes, planning
from oko_store.fleet.jobs import Job
from oko_store.sessions import sources
from oko_store.supervision import roles


def changed_files(database: Database, host: str, found: Discovery) -> dict[str, str]:
    """Each one's job input by its path, the newest first."""
    stamps = database.run(lambda connection: sources.stamps(connection, host), atomic=False)
    changed = [file for file in found.files if stamps.get(str(file.path)) != file.stamp]
    changed.sort(key=lambda file: file.modified, reverse=True)
    return {str(file.path): job_input(file) for file in changed}


def discover_files(place: Workplace, job: Job) -> None:
    found = discover(place.settings)
    changed = changed_files(place.database, place.settings.host, found)

    def plan(connection: Connection) -> None:
        lock(connection, Lock.PLANNING)
        jobs.end(connection, job)
        for work in passes.running_for_job(connection, job.id):
            planning.plan_intake(connection, work, job.route, changed)
            planning.record_unread(connection, work, job.route, found.unread)

    place.database.run(plan)


def report_presence(place: Workplace, job: Job) -> None:
    def report(connection: Connection) -> None:
        for role in roles.at(connection).values():
            if role.host == place.settings.host:
                roles.keep_sighting(connection, sight(connection, place.settings, role))
        jobs.end(connection, job)

    place.database.run(report)
