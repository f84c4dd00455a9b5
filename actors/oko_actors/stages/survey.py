"""Cuts a session's calls into the windows that the one-off question is asked about."""

from oko.one_offs import ONE_OFF, Policy
from oko_actors.engine.backend import Backend
from oko_actors.engine.stage import SessionStage
from oko_store.database import Connection
from oko_store.defects import call_windows
from oko_store.fleet.jobs import LINKAGE, Job
from oko_store.fleet.passes import Pass
from oko_store.fleet.planning import Wanted
from oko_store.judging import subjects
from oko_store.tasks import linkage


class Survey(SessionStage):
    name, title, queue = "survey", "Listing calls", LINKAGE

    def wanted(self, backend: Backend, work: Pass, *, is_last_round: bool) -> Wanted:
        return linkage.SURVEYED.behind(work.scope, Policy.load(backend.settings.home).detector)

    def apply(self, connection: Connection, backend: Backend, job: Job) -> None:
        policy = Policy.load(backend.settings.home)
        if session := linkage.catch_up(connection, linkage.SURVEYED, job.subject, policy.detector):
            new_subjects = call_windows.of_session(connection, session, policy)
            subjects.refresh(connection, ONE_OFF, session, new_subjects)


STAGE = Survey()
