"""From a message to an ended job: lease it, do it, and record how it went."""

import logging
from collections.abc import Callable
from contextlib import suppress

import psycopg
import redis

from oko.questions.catalogue import QUESTIONS
from oko.refusals import Refusal
from oko.text import one_line, storable
from oko_actors.failures import fail
from oko_actors.intake.actor import read_transcript
from oko_actors.intake.hosts import discover_files, report_presence
from oko_actors.judge.actor import judge
from oko_actors.linkage.actor import derive, survey
from oko_actors.linkage.reconciliation import assign, reconcile
from oko_actors.settlement.actor import prune, settle
from oko_actors.settlement.proposals import dispatch
from oko_actors.settlement.signals import pass_signals
from oko_actors.workplace import GiveBack, Workplace
from oko_store.database import Connection, Lock, lock
from oko_store.fleet import delivery, jobs, planning
from oko_store.fleet.jobs import MOST_LAPSES, Job, LeaseLost

log = logging.getLogger(__name__)

_ACTORS: dict[str, Callable[[Workplace, Job], None]] = {
    planning.INTAKE: read_transcript,
    planning.DISCOVERY: discover_files,
    planning.PRESENCE: report_presence,
    planning.SIGNALS: pass_signals,
    planning.PRUNE: prune,
    planning.DISPATCH: dispatch,
    planning.SURVEY: survey,
    planning.DERIVE: derive,
    planning.SETTLEMENT: settle,
    planning.RECONCILE: reconcile,
    planning.ASSIGNMENT: assign,
    **dict.fromkeys(QUESTIONS, judge),
}


def perform(place: Workplace, job_id: int) -> None:
    try:
        job = place.batched(jobs.lease, (job_id, place.id), patience=0.1)
        if job is None:
            return
        place.held.add(job)
        try:
            with suppress(LeaseLost):
                _act(place, job)
        finally:
            place.held.discard(job)
        if job.lane is not None:
            _send_next(place, job.lane)
    except (psycopg.OperationalError, redis.RedisError) as error:
        log.warning("job %s is left to the sweep: %s", job_id, error)


def _act(place: Workplace, job: Job) -> None:
    def give_back(connection: Connection) -> None:
        lock(connection, Lock.PLANNING)
        jobs.give_back(connection, job)
        planning.cancel_unwanted(connection, job.id)

    try:
        if job.lapses >= MOST_LAPSES:
            raise Refusal(f"{job.lapses} workers died or stalled on it; see the workers' log")
        if job.kind not in _ACTORS:
            raise Refusal(f"this worker's Oko has no {job.kind} actor; upgrade it")
        _ACTORS[job.kind](place, job)
    except GiveBack:
        place.database.run(give_back)
    except Refusal as refusal:
        fail(place, job, refusal)
    except LeaseLost:
        raise
    except Exception as error:
        log.exception("%s job %s failed", job.kind, job.id)
        summary = one_line(storable(str(error).partition("\n")[0]), 200)
        fail(place, job, Refusal(f"Oko failed with {type(error).__name__}: {summary}"))


def _send_next(place: Workplace, lane: int) -> None:
    """The sweep would do this too, but a lane would then wait for it at every step."""

    def take(connection: Connection) -> list[tuple[int, delivery.Line]]:
        planning.open_lanes(connection, lane)
        return delivery.take_next_in_lane(connection, lane)

    for job_id, line in place.database.run(take):
        place.backend.broker.send(line, [job_id])
