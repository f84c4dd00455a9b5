"""Moving a pass on. Any process may do it, any number of times.

A pass that asks a model takes its sessions through their stages one by one, newest first and
several at a time. A last round then runs each stage over the whole scope. That finds what one
session changed in another, retries what failed in earlier passes, and runs the stages that are
about no session.
"""

from oko.refusals import Refusal
from oko_actors.engine import budget
from oko_actors.engine.backend import Backend
from oko_actors.engine.passes import finish, stop
from oko_actors.engine.stage import QuestionStage, SessionStage, judge_route
from oko_store.database import Connection, Lock, lock
from oko_store.fleet import delivery, pass_sessions, passes
from oko_store.fleet.pass_sessions import PassSession, StartedSession
from oko_store.fleet.passes import Pass


def advance(backend: Backend, pass_id: str) -> None:
    """Plans whatever of the pass is ready, or ends it."""

    def step(connection: Connection) -> None:
        lock(connection, Lock.PLANNING)
        work = passes.get(connection, pass_id)
        if work is None or work.state != "running":
            return
        try:
            if not _plan_next(connection, backend, work):
                return
            if limit := passes.position(connection, pass_id).not_asked:
                stop(connection, backend, work, "capped", limit)
            else:
                finish(connection, backend, work)
        except Refusal as refusal:
            stop(connection, backend, work, "stopped", str(refusal))

    backend.database.run(step)


def _plan_next(connection: Connection, backend: Backend, work: Pass) -> bool:
    """Plans until the pass has open jobs. Returns whether it has nothing left to do."""
    position = passes.position(connection, work.id)
    if position.by_session and not _advance_sessions(connection, backend, work):
        return False
    found_no_work = False
    for number in range(position.planned, len(work.stages)):
        if passes.has_open_jobs(connection, work.id):
            return False
        stage = backend.stage(work.stages[number])
        is_first = passes.position(connection, work.id).by_session is None
        if is_first and isinstance(stage, SessionStage) and _goes_by_session(work):
            found_no_work = not _list_sessions(connection, backend, work)
            if not _advance_sessions(connection, backend, work):
                return False
        if isinstance(stage, QuestionStage) and passes.position(connection, work.id).not_asked:
            continue  # at its limit, it still runs the stages that ask no model
        passes.enter_stage(connection, work.id, number + 1)
        # Only a question's last round looks further than the listing has just done.
        was_listed = isinstance(stage, SessionStage) and not isinstance(stage, QuestionStage)
        if not (was_listed and found_no_work):
            stage.plan(connection, backend, work)
    return not passes.has_open_jobs(connection, work.id)


def _goes_by_session(work: Pass) -> bool:
    """With one stage, one session or no model, nothing would wait for the rest of history."""
    return bool(work.model_route) and len(work.stages) > 1 and not work.scope.is_named


def _list_sessions(connection: Connection, backend: Backend, work: Pass) -> int:
    """Returns how many sessions have work."""
    for stage in map(backend.stage, work.stages):
        if isinstance(stage, SessionStage):
            pass_sessions.add(connection, work.id, stage.wanted(backend, work, is_last_round=False))
    passes.start_sessions(connection, work.id)
    return pass_sessions.counts(connection, work.id).sessions


def _advance_sessions(connection: Connection, backend: Backend, work: Pass) -> bool:
    """Moves on the sessions with no open job, and starts more. Returns whether all are over."""
    slots = max(1, delivery.judge_slots(connection, judge_route(str(work.model_route))))
    while True:
        started = pass_sessions.started(connection, work.id)
        ready: list[PassSession] = [session for session in started if not session.open_jobs]
        if not ready:
            waiting = pass_sessions.waiting(connection, work.id, max(0, slots - len(started)))
            if not (started or waiting):
                passes.end_sessions(connection, work.id)
                return True
            try:
                ready = _start_sessions(connection, work, started, waiting, slots)
            except budget.Spent as spent:
                passes.end_sessions(connection, work.id, str(spent))
                return True
        if not ready:
            return False
        _plan_sessions(connection, backend, work, ready)


def _start_sessions(
    connection: Connection,
    work: Pass,
    started: list[StartedSession],
    waiting: list[PassSession],
    slots: int,
) -> list[PassSession]:
    """Starts as many as it takes to keep the judge busy, and as the budgets allow."""
    room, wanted = slots - sum(session.open_jobs - session.held_jobs for session in started), []
    for session in waiting:
        if room > 0:
            wanted.append(session)
            room -= session.jobs
    allowed = budget.affordable(connection, work, started, wanted) if wanted else []
    for session in allowed:
        pass_sessions.start(connection, work.id, session.session_id)
    return allowed


def _plan_sessions(
    connection: Connection, backend: Backend, work: Pass, ready: list[PassSession]
) -> None:
    """Gives each session the jobs of its next stage that has any, or finishes it."""
    planned: dict[int, int | None] = {session.session_id: None for session in ready}
    for number, stage in enumerate(map(backend.stage, work.stages)):
        due = [s.session_id for s in ready if s.planned <= number and not planned[s.session_id]]
        if due and isinstance(stage, SessionStage):
            busy = stage.plan_sessions(connection, backend, work, due)
            planned |= dict.fromkeys(busy, number + 1)
    pass_sessions.move(connection, work.id, planned)
    if newest := next(filter(None, planned.values()), None):
        passes.show_stage(connection, work.id, work.stages[newest - 1])
