"""Moving a pass through its stages. Any process may do it, any number of times."""

import logging

from oko.lake.discovery import Unread
from oko.ledger import VERDICT_VERSION
from oko.model.declaration import HOW_TO_CHOOSE
from oko.model.health import write_health_copy
from oko.one_offs import Policy
from oko.processes import Process
from oko.questions.catalogue import QUESTIONS
from oko.questions.reading import Reading
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.backend import Backend
from oko_actors.intake.steering import keep_answers
from oko_actors.routes import intake_route, route_of
from oko_store import control, health, passes, planning, subjects
from oko_store.database import Connection, Lock, lock
from oko_store.passes import Pass, PassRequest
from oko_store.planning import DERIVE, INTAKE, RECONCILE, SETTLEMENT, SURVEY

log = logging.getLogger(__name__)


def start(
    backend: Backend,
    request: PassRequest,
    files: dict[str, str],
    unread: list[Unread],
    waiter: Process | None,
) -> Pass:
    """`files` are the intake jobs' inputs by path; `unread` were found but cannot be opened."""
    host, answers = backend.settings.host, None
    if Reading.name in request.stages:
        answers = backend.database.run(
            lambda connection: keep_answers(connection, backend.settings)
        )

    def create(connection: Connection) -> Pass:
        lock(connection, Lock.PLANNING)
        work = passes.create(connection, request, "running", host, waiter)
        if answers:
            passes.record_answers(connection, work.id, answers)
        if INTAKE in work.stages:
            passes.enter_stage(connection, work.id, INTAKE)
            planning.plan_intake(connection, work, intake_route(host), files)
            planning.record_unread(connection, work, intake_route(host), unread)
        return work

    return backend.database.run(create)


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
    if stage == SETTLEMENT:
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
        raise Refusal(HOW_TO_CHOOSE)


def stop(connection: Connection, work: Pass, state: str, cause: str) -> None:
    """Ends the pass early. Calls in flight still land. Hold `Lock.PLANNING`."""
    passes.end(connection, work.id, state, None if state == "capped" else cause)
    planning.cancel_unwanted(connection)
    planning.open_lanes(connection)
    reason = cause if work.service is None else f"{work.id} {_ENDINGS[state]}: {cause}"
    subjects.record_not_asked(connection, work.id, work.stages, work.scope, reason)
    control.keep(connection, work.id)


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
    if not failed:
        passes.end_queued_within(connection, work)
    # One bad message among good answers, or one known to be bad, says nothing against the service.
    if asked := passes.unanswered_questions(connection, work.id):
        observe(connection, settings, work, next(filter(None, asked.values()), None))


_ENDINGS = {
    "capped": "reached its limit",
    "stopped": "stopped",
    "cancelled": "was cancelled",
    "interrupted": "was interrupted",
}
