"""Surveys one session's calls, or derives its tasks, in one transaction."""

from oko.ledger import VERDICT_VERSION, carriage
from oko.one_offs import ONE_OFF, Policy
from oko_actors.linkage.verdicts import refresh_verdicts
from oko_actors.workplace import Workplace
from oko_store.database import Connection, Lock, lock
from oko_store.defects import windows
from oko_store.fleet import jobs
from oko_store.fleet.jobs import Job
from oko_store.judging import subjects
from oko_store.tasks import ledger, linkage


def survey(place: Workplace, job: Job) -> None:
    policy = Policy.load(place.settings.home)

    def apply(connection: Connection) -> None:
        if session := linkage.catch_up(connection, linkage.SURVEYED, job.subject, policy.detector):
            topics = windows.of_session(connection, session, policy)
            subjects.refresh(connection, ONE_OFF, session, topics)
        jobs.end(connection, job)

    place.database.run(apply)


def derive(place: Workplace, job: Job) -> None:
    rules = str(VERDICT_VERSION)

    def apply(connection: Connection) -> None:
        if session := linkage.catch_up(connection, linkage.DERIVED, job.subject, rules):
            lock(connection, Lock.MESSAGES)
            ledger.store(connection, session, carriage(ledger.entries(connection, session)))
            refresh_verdicts(connection, session)
        jobs.end(connection, job)

    place.database.run(apply)
