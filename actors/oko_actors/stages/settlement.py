"""Carries each new judgment into the registers, by its own stage's rule.

The judge queues a job as it stores an answer. The stage plans only what that has missed.
"""

from typing import Any

from oko_actors.engine.backend import Backend
from oko_actors.engine.stage import SessionStage, SettledStage
from oko_store.database import Connection, Lock, lock
from oko_store.fleet.jobs import SETTLEMENT, Job
from oko_store.fleet.passes import Pass
from oko_store.fleet.planning import Wanted
from oko_store.judging import subjects


class Settlement(SessionStage):
    name, title, queue = SETTLEMENT, "Recording findings", SETTLEMENT

    def wanted(self, backend: Backend, work: Pass, *, is_last_round: bool) -> Wanted:
        return subjects.to_settle([stage.name for stage in _settled_stages(backend)])

    def apply(self, connection: Connection, backend: Backend, job: Job) -> None:
        lock(connection, Lock.MESSAGES)
        lock(connection, Lock.DEFECTS)
        for stage in _settled_stages(backend):
            if subject := subjects.find(connection, stage.name, job.subject, for_update=True):
                stage.catch_up(connection, subject)


def _settled_stages(backend: Backend) -> list[SettledStage[Any]]:
    return [stage for stage in backend.stages.values() if isinstance(stage, SettledStage)]


STAGE = Settlement()
