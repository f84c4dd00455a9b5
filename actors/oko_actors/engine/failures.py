"""Recording a failed job: its subject stays pending with the cause, and its pass may stop."""

import logging

from oko.model.failures import ServiceFailure
from oko.refusals import Refusal
from oko.text import one_line, storable
from oko_actors.engine.backend import Backend
from oko_actors.engine.client import RefusedItem
from oko_actors.engine.passes import record_health, stop
from oko_actors.engine.stage import queue_of
from oko_store.database import Connection, Lock, lock
from oko_store.fleet import jobs, pass_sessions, passes, planning
from oko_store.fleet.jobs import JUDGE, Job
from oko_store.judging import subjects

log = logging.getLogger(__name__)

_MOST_FAILURES_IN_A_ROW = 8
# More, since the service is known to answer, and each costs only a control call.
_MOST_REFUSALS_IN_A_ROW = 25
_MORE_SESSIONS = 3


class StoreFailure(Refusal):
    """Postgres is out of disk or memory. Every job would meet it, so the pass stops."""


def unexpected(error: BaseException) -> Refusal:
    summary = one_line(storable(str(error).partition("\n")[0]), 200)
    return Refusal(f"Oko failed with {type(error).__name__}: {summary}")


def fail(backend: Backend, job: Job, failure: Refusal) -> None:
    cause = storable(str(failure))

    def record(connection: Connection) -> None:
        lock(connection, Lock.PLANNING)
        if isinstance(failure, ServiceFailure | StoreFailure):
            jobs.end(connection, job, cause=cause)
            subjects.record_failure(connection, job.kind, job.subject, cause, its_own=False)
            _stop_passes(connection, backend, job, failure)
        elif queue_of(job.route) == JUDGE:
            _fail_item(connection, backend, job, failure)
        else:
            jobs.end(connection, job, cause=cause if job.subject in cause else _about(job, cause))

    backend.database.run(record)
    # Without its cause, which can quote a transcript or a model.
    log.warning(
        "job %s failed", job.id, extra={"kind": job.kind, "failure": type(failure).__name__}
    )


def _about(job: Job, cause: str) -> str:
    return f"{cause} (in the {job.kind} job for {job.subject})"


def _stop_passes(connection: Connection, backend: Backend, job: Job, failure: Refusal) -> None:
    cause = storable(str(failure))
    for work in passes.running_for_job(connection, job.id):
        passes.show_stage(connection, work.id, job.kind)
        stop(connection, backend, work, "stopped", cause)
        if isinstance(failure, ServiceFailure):
            record_health(connection, backend, work, cause)


def _fail_item(connection: Connection, backend: Backend, job: Job, failure: Refusal) -> None:
    """Leaves one subject pending. Its passes go on, unless nothing has been answered for long."""
    cause, service_answers = storable(str(failure)), isinstance(failure, RefusedItem)
    named = f"{cause} ({job.kind} of {subjects.name_of(connection, job.kind, job.subject)})"
    jobs.end(connection, job, {"serviceAnswers": True} if service_answers else None, named)
    failures = subjects.record_failure(connection, job.kind, job.subject, cause, its_own=True)
    # One bad message fails several questions, and counts once.
    counts = failures > 1 or not subjects.failed_another_question(connection, job.kind, job.subject)
    for work in passes.running_for_job(connection, job.id):
        session = pass_sessions.of_job(connection, work.id, job.id)
        if session and session.state == "finished":  # it was set aside, below
            continue
        unusable, refused = passes.note_failure(
            connection,
            work.id,
            named,
            unusable=counts and not service_answers,
            refused=counts and service_answers,
        )
        beyond = max(unusable - _MOST_FAILURES_IN_A_ROW, refused - _MOST_REFUSALS_IN_A_ROW)
        if beyond < 0:
            continue
        if failures > 1:
            # Known bad items are asked last, so they always fail in a row. That says nothing
            # about the service, and must not keep the later stages from running.
            planning.drop_unasked(connection, work, failed_before=job.kind)
            continue
        # The fault may be in one session's text, so a few others get a try first.
        sessions = pass_sessions.counts(connection, work.id)
        if session and beyond < _MORE_SESSIONS and sessions.sessions - sessions.finished > 1:
            pass_sessions.move(connection, work.id, {session.session_id: None})
            planning.drop_unasked(connection, work, session_id=session.session_id)
            continue
        passes.show_stage(connection, work.id, job.kind)
        reason = f"{unusable + refused} items failed in a row; the last: {cause}"
        stop(connection, backend, work, "stopped", reason)
        record_health(connection, backend, work, cause)
