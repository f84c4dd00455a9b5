"""Recording a failed job: its subject stays pending with the cause, and its pass may stop."""

import logging

from oko.model.failures import ServiceFailure
from oko.refusals import Refusal
from oko.text import storable
from oko_actors.passes import observe, stop
from oko_actors.routes import queue_of
from oko_actors.workplace import Workplace
from oko_store.database import Connection, Lock, lock
from oko_store.fleet import jobs, passes, planning
from oko_store.fleet.jobs import Job
from oko_store.judging import subjects

log = logging.getLogger(__name__)

MOST_FAILURES_IN_A_ROW = 8


def fail(place: Workplace, job: Job, failure: Refusal) -> None:
    cause = storable(str(failure))

    def record(connection: Connection) -> None:
        lock(connection, Lock.PLANNING)
        jobs.end(connection, job, cause=cause)
        if queue_of(job.route) != "judge":
            return
        is_service = isinstance(failure, ServiceFailure)
        own_failures = subjects.record_failure(
            connection, job.kind, job.subject, cause, its_own=not is_service
        )
        for work in passes.running_for_job(connection, job.id):
            in_a_row = passes.note_failure(connection, work.id, cause)
            if not is_service and in_a_row < MOST_FAILURES_IN_A_ROW:
                continue
            if not is_service and own_failures > 1:
                # Known bad items are asked last, so they always fail in a row. That says nothing
                # about the service, and must not keep the later stages from ever running.
                planning.drop_known_failures(connection, work, job.kind)
                continue
            reason = cause if is_service else f"{in_a_row} items failed in a row; the last: {cause}"
            stop(connection, work, "stopped", reason)
            observe(connection, place.settings, work, cause)

    place.database.run(record)
    # Without its cause, which can quote a transcript or a model.
    log.warning(
        "job %s failed", job.id, extra={"kind": job.kind, "failure": type(failure).__name__}
    )
