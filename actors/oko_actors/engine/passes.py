"""Starting a pass, and ending it."""

import logging
from collections.abc import Callable
from dataclasses import replace

from oko.fields import Record
from oko.model.health import write_health_copy
from oko.processes import Process
from oko.refusals import Refusal
from oko_actors.engine.backend import Backend
from oko_actors.engine.stage import QuestionStage
from oko_store.database import Connection, Lock, lock
from oko_store.fleet import jobs, pass_sessions, passes, planning, routines
from oko_store.fleet.passes import NewPass, Pass
from oko_store.judging import health, subjects

log = logging.getLogger(__name__)

_ENDINGS = {
    "capped": "reached its limit",
    "stopped": "stopped",
    "cancelled": "was cancelled",
    "interrupted": "was interrupted",
}


def start(
    backend: Backend,
    request: NewPass,
    waiter: Process | None,
    plan_first: Callable[[Connection, Pass], None] | None = None,
) -> Pass:
    """Starts a command's pass. `plan_first` makes the first stage's jobs in that stage's place."""

    def create(connection: Connection) -> Pass:
        answers = _prepare(connection, backend, request)
        last = passes.last_of_routine(connection, request.routine) if request.routine else None
        if last and not last.ended_at:
            raise Refusal(f"{last.routine} is already running as {last.id}; wait for it to end")
        work = passes.create(connection, request, "running", backend.settings.host, waiter, answers)
        if plan_first:
            passes.enter_stage(connection, work.id, 1)
            plan_first(connection, work)
        return work

    return backend.database.run(create)


def start_tick(backend: Backend, request: NewPass) -> Pass | None:
    """Starts a routine's pass, unless another worker has taken this tick."""

    def create(connection: Connection) -> Pass | None:
        answers = _prepare(connection, backend, request)
        if not routines.claim_tick(connection, str(request.routine)):
            return None
        return passes.create(connection, request, "running", backend.settings.host, None, answers)

    return backend.database.run(create)


def _prepare(connection: Connection, backend: Backend, request: NewPass) -> Record:
    """Runs the stages' hooks, which may take other locks, and then takes `Lock.PLANNING`."""
    answers: Record = {}
    for name in request.stages:
        answers |= backend.stage(name).before_pass(connection, backend)
    lock(connection, Lock.PLANNING)
    return answers


def queue(backend: Backend, request: NewPass) -> Pass:
    """Leaves the pass for the first standing worker that has a model, under the daily budget."""
    request = replace(request, unattended=True)

    def create(connection: Connection) -> Pass:
        lock(connection, Lock.PLANNING)
        for queued in passes.in_state(connection, "queued"):
            if queued.scope == request.scope:
                return queued
        return passes.create(connection, request, "queued", backend.settings.host, None, {})

    return backend.database.run(create)


def finish(connection: Connection, backend: Backend, work: Pass) -> None:
    """Ends a pass that has been through all its stages. Hold `Lock.PLANNING`."""
    failed = passes.failed_jobs(connection, work.id)
    state = "failed" if failed and not passes.has_done_jobs(connection, work.id) else "done"
    passes.end(connection, work.id, state, failed[0].cause if failed else None)
    _close(connection, backend, work)
    log.info("%s is %s", work.id, state, extra={"pass": work.id, "failedJobs": len(failed)})
    if not failed:
        passes.end_queued_within(connection, work)
    _observe_judge(connection, backend, work)


def _observe_judge(connection: Connection, backend: Backend, work: Pass) -> None:
    """A bad message among good answers, or another try of one, makes no judge unhealthy."""
    if asked := passes.unanswered_questions(connection, work.id):
        record_health(connection, backend, work, next(filter(None, asked.values()), None))
    elif not work.unattended and (last := health.latest(connection)) and not last.healthy:
        failed = passes.failed_jobs(connection, work.id)
        if refused := [j for j in failed if isinstance(backend.stages.get(j.kind), QuestionStage)]:
            record_health(connection, backend, work, refused[0].cause)


def stop(connection: Connection, backend: Backend, work: Pass, state: str, cause: str) -> None:
    """Ends the pass early. Calls in flight still land. Hold `Lock.PLANNING`."""
    reason = cause if work.service is None else f"{work.id} {_ENDINGS[state]}: {cause}"
    passes.end(connection, work.id, state, None if state == "capped" else cause, reason)
    planning.cancel_unwanted(connection)
    if not work.routine:
        subjects.record_not_asked(connection, work.id, work.stages, work.scope, reason)
    _close(connection, backend, work)
    if state == "capped":
        _observe_judge(connection, backend, work)
    log.info("%s %s", work.id, _ENDINGS[state], extra={"pass": work.id})


def end_early(backend: Backend, pass_id: str, state: str, cause: str) -> bool:
    """Stops the pass in a transaction of its own. Returns whether anything was left to stop.

    A pass that is called off waits only a little for its calls, even one that had already ended.
    """

    def end(connection: Connection) -> bool:
        lock(connection, Lock.PLANNING)
        work = passes.get(connection, pass_id)
        was_running = work is not None and not work.ended_at
        if work and was_running:
            stop(connection, backend, work, state, cause)
        had_calls = state != "stopped" and jobs.stop_renewing(connection, pass_id)
        return was_running or had_calls

    return backend.database.run(end)


def record_health(
    connection: Connection, backend: Backend, work: Pass, refusal: str | None
) -> None:
    observed = health.record(connection, work.service or "", f"oko {work.command}", refusal)
    try:
        write_health_copy(backend.settings, observed)
    except OSError as error:  # the waiting command writes it again, and reports a failure
        log.warning("the local copy of judge health was not written: %s", error)


def _close(connection: Connection, backend: Backend, work: Pass) -> None:
    pass_sessions.clear(connection, work.id)
    for name in backend.stages.keys() & work.stages:
        backend.stages[name].after_pass(connection, work)
