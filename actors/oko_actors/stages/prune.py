"""Drops old passes, jobs and prompts."""

from oko_actors.engine.backend import Backend
from oko_actors.engine.stage import Outcome, Stage
from oko_store.database import Connection
from oko_store.fleet import routines
from oko_store.fleet.jobs import SETTLEMENT, Job


class Prune(Stage):
    name, title, queue = "prune", "Dropping old records", SETTLEMENT

    def apply(self, connection: Connection, backend: Backend, job: Job) -> Outcome:
        return Outcome(routines.prune(connection))


STAGE = Prune()
