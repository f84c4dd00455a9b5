"""Moving a pass through its stages. Any process may do it, any number of times."""

import logging

from oko.fields import Record
from oko.lake.discovery import Unread
from oko.ledger import VERDICT_VERSION
from oko.model.declaration import HOW_TO_CHOOSE
from oko.model.health import write_health_copy
from oko.one_offs import Policy
from oko.processes import Process
from oko.questions.catalogue import QUESTIONS
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.backend import Backend
from oko_actors.intake.steering import keep_answers
from oko_actors.routes import intake_route, route_of
from oko_store.database import Connection, Lock, lock
from oko_store.fleet import passes, planning, routines, workers
from oko_store.fleet.jobs import SETTLEMENT_ROUTE
from oko_store.fleet.passes import Pass, PassRequest
from oko_store.fleet.planning import (
    DERIVE,
    DISCOVERY,
    DISPATCH,
    INTAKE,
    PRESENCE,
    PRUNE,
    RECONCILE,
    SETTLEMENT,
    SIGNALS,
    SURVEY,
)
from oko_store.fleet.routines import Limits
from oko_store.judging import health, subjects
from oko_store.supervision import roles
from oko_store.tasks import control

log = logging.getLogger(__name__)


def start(
    backend: Backend,
    request: PassRequest,
    files: dict[str, str],
    unread: list[Unread],
    waiter: Process | None,
) -> Pass:
    """`files` are the intake jobs' inputs by path; `unread` were found but cannot be opened."""

    def create(connection: Connection) -> Pass:
        answers = _keep_answers(connection, backend.settings, request)
        lock(connection, Lock.PLANNING)
        last = passes.last_of_routine(connection, request.routine) if request.routine else None
        if last and not last.ended_at:
            raise Refusal(f"{last.routine} is already running as {last.id}; wait for it to end")
        work, host = (
            _create(connection, backend.settings, request, answers, waiter),
            backend.settings.host,
        )
        if INTAKE in work.stages and not work.routine:
            passes.enter_stage(connection, work.id, INTAKE)
            planning.plan_intake(connection, work, intake_route(host), files)
            planning.record_unread(connection, work, intake_route(host), unread)
        return work

    return backend.database.run(create)


def start_tick(backend: Backend, request: PassRequest) -> Pass | None:
    """None if another worker has taken the routine's tick."""

    def create(connection: Connection) -> Pass | None:
        answers = _keep_answers(connection, backend.settings, request)
        lock(connection, Lock.PLANNING)
        if routines.claim_tick(connection, str(request.routine)):
            return _create(connection, backend.settings, request, answers, None)
        return None

    return backend.database.run(create)


def _keep_answers(connection: Connection, settings: Settings, request: PassRequest) -> Record:
    return keep_answers(connection, settings) if "reading" in request.stages else {}


def _create(
    connection: Connection,
    settings: Settings,
    request: PassRequest,
    answers: Record,
    waiter: Process | None,
) -> Pass:
    work = passes.create(connection, request, "running", settings.host, waiter)
    if answers:
        passes.record_answers(connection, work.id, answers)
    return work


def queue(backend: Backend, request: PassRequest) -> Pass:
    """Leaves the pass for the first standing worker that has a model."""

    def create(connection: Connection) -> Pass:
        lock(connection, Lock.PLANNING)
        for queued in passes.in_state(connection, "queued"):
            if queued.scope == request.scope:
                return queued
        return passes.create(connection, request, "queued", backend.settings.host, None)

    return backend.database.run(create)


def advance(backend: Backend, pass_id: str) -> None:
    """Plans the next stage that has work once the current one is over, or ends the pass."""

    def step(connection: Connection) -> None:
        lock(connection, Lock.PLANNING)
        work = passes.get(connection, pass_id)
        if work is None or work.state != "running":
            return
        for stage in work.stages[work.stages.index(work.stage) + 1 if work.stage else 0 :]:
            if passes.has_open_jobs(connection, pass_id):
                return
            passes.enter_stage(connection, pass_id, stage)
            try:
                _plan(connection, backend.settings, work, stage)
            except Refusal as refusal:
                stop(connection, work, "stopped", str(refusal))
                return
        if not passes.has_open_jobs(connection, pass_id):
            _finish(connection, backend.settings, work)

    if not backend.database.run(lambda c: passes.has_open_jobs(c, pass_id), atomic=False):
        backend.database.run(step)


def _plan(connection: Connection, settings: Settings, work: Pass, stage: str) -> None:
    if stage == INTAKE:  # a routine's; a command has looked for its own files
        for host in _hosts(connection, work):
            planning.plan_chore(connection, work, DISCOVERY, intake_route(host), host)
    elif stage == PRESENCE:
        if adopted_on := {role.host for role in roles.at(connection).values() if role.pid}:
            for host in adopted_on & _hosts(connection, work):
                planning.plan_chore(connection, work, stage, intake_route(host), host)
    elif stage in (SIGNALS, DISPATCH, PRUNE):
        planning.plan_chore(connection, work, stage, SETTLEMENT_ROUTE, stage)
    elif stage == SETTLEMENT:
        planning.plan_settlements(connection, work)
    elif stage == SURVEY:
        planning.plan_linkage(connection, work, stage, Policy.load(settings.home).detector)
    elif stage == DERIVE:
        planning.plan_linkage(connection, work, stage, str(VERDICT_VERSION))
    elif stage == RECONCILE:
        planning.plan_reconciliation(connection, work)
    elif route := route_of(stage, work.host, work.model_route):
        planning.plan_question(connection, work, stage, QUESTIONS[stage].version, route)
    elif (
        planning.would_ask(connection, work, stage, QUESTIONS[stage].version)
        or work.command == "run"
    ):
        unserved = "no running worker takes `judge` jobs with a model; start one, unless "
        raise Refusal(unserved * work.unattended + HOW_TO_CHOOSE)


def _hosts(connection: Connection, work: Pass) -> set[str]:
    """Those where a worker can look at files and processes for the pass."""
    standing = (worker for worker in workers.alive(connection) if worker.standing)
    served = {worker.host for worker in standing if intake_route(worker.host) in worker.routes}
    return served if work.unattended else served | {work.host}


def over_budget(limits: Limits) -> str:
    return (
        f"the daily budget of {limits.daily_tokens:,} tokens; "
        "`oko routines set --daily-tokens` changes it"
    )


def stop(connection: Connection, work: Pass, state: str, cause: str) -> None:
    """Ends the pass early. Calls in flight still land. Hold `Lock.PLANNING`."""
    passes.end(connection, work.id, state, None if state == "capped" else cause)
    planning.cancel_unwanted(connection)
    planning.open_lanes(connection)
    reason = cause if work.service is None else f"{work.id} {_ENDINGS[state]}: {cause}"
    subjects.record_not_asked(connection, work.id, work.stages, work.scope, reason)
    control.keep(connection, work.id)
    log.info("%s %s", work.id, _ENDINGS[state], extra={"pass": work.id})


def end_early(backend: Backend, pass_id: str, state: str, cause: str) -> bool:
    """Whether there was still a pass to end."""

    def end(connection: Connection) -> bool:
        lock(connection, Lock.PLANNING)
        work = passes.get(connection, pass_id)
        if work is None or work.ended_at:
            return False
        stop(connection, work, state, cause)
        return True

    return backend.database.run(end)


def observe(connection: Connection, settings: Settings, work: Pass, refusal: str | None) -> None:
    observed = health.record(connection, work.service or "", f"oko {work.command}", refusal)
    try:
        write_health_copy(settings, observed)
    except OSError as error:  # the waiting command writes it again, and reports a failure
        log.warning("the local copy of judge health was not written: %s", error)


def _finish(connection: Connection, settings: Settings, work: Pass) -> None:
    failed = passes.failed_jobs(connection, work.id)
    passes.end(connection, work.id, "done", failed[0].cause if failed else None)
    control.keep(connection, work.id)
    log.info("%s is done", work.id, extra={"pass": work.id, "failedJobs": len(failed)})
    if not failed:
        passes.end_queued_within(connection, work)
    # A bad message among good answers, or a tick's retry of one, says nothing of the service.
    if asked := passes.unanswered_questions(connection, work.id):
        observe(connection, settings, work, next(filter(None, asked.values()), None))
    elif not work.unattended and (refused := [job for job in failed if job.kind in QUESTIONS]):
        observe(connection, settings, work, refused[0].cause)


_ENDINGS = {
    "capped": "reached its limit",
    "stopped": "stopped",
    "cancelled": "was cancelled",
    "interrupted": "was interrupted",
}
