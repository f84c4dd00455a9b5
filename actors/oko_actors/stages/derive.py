"""Makes a session's tasks from the readings of its messages."""

from oko.ledger import VERDICT_VERSION, requests_by_message
from oko_actors.engine.backend import Backend
from oko_actors.engine.stage import SessionStage
from oko_actors.registers.verdicts import refresh_verdicts
from oko_store.database import Connection, Lock, lock
from oko_store.fleet.jobs import LINKAGE, Job
from oko_store.fleet.passes import Pass
from oko_store.fleet.planning import Wanted
from oko_store.tasks import ledger, linkage, owners

_RULES = str(VERDICT_VERSION)


class Derive(SessionStage):
    name, title, queue = "derive", "Deriving tasks", LINKAGE

    def wanted(self, backend: Backend, work: Pass, *, is_last_round: bool) -> Wanted:
        return linkage.DERIVED.behind(work.scope, _RULES)

    def apply(self, connection: Connection, backend: Backend, job: Job) -> None:
        if session := linkage.catch_up(connection, linkage.DERIVED, job.subject, _RULES):
            lock(connection, Lock.MESSAGES)
            read = owners.in_session(connection, session)
            carried = requests_by_message(ledger.entries(connection, session))
            # A task that is claimed meanwhile must not be withdrawn as nobody's.
            for task_id in ledger.store(connection, session, carried):
                owners.require_unchanged(connection, read[task_id])
            refresh_verdicts(connection, session)


STAGE = Derive()
