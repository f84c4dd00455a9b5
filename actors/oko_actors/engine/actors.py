"""The four Dramatiq actors, and the middleware that leases each message's job.

A message holds only a job's id, so losing or doubling one is harmless.
"""

import logging
import threading
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import dramatiq
import psycopg
import redis
from dramatiq.broker import Broker, MessageProxy
from dramatiq.middleware import Middleware
from dramatiq.worker import ConsumerThread

from oko.refusals import Refusal
from oko_actors.engine.failures import StoreFailure, fail, unexpected
from oko_actors.engine.judge import ask
from oko_actors.engine.stage import intake_route, judge_route
from oko_actors.engine.worker import GiveBack, Worker
from oko_store.database import Connection, Lock, is_transient, lock
from oko_store.fleet import jobs, planning
from oko_store.fleet.delivery import JOBS_A_QUEUE
from oko_store.fleet.jobs import JUDGE, LINKAGE, MOST_LAPSES, SETTLEMENT, Job, LeaseLost

log = logging.getLogger(__name__)

_MAKE_ROOM = "free disk space or memory on its machine, and run the command again"
_EXPECTED = (Refusal, GiveBack, LeaseLost, psycopg.OperationalError, redis.RedisError)

_current_job: ContextVar[Job | None] = ContextVar("current_job", default=None)


def declare_actors(worker: Worker) -> None:
    """Declares the actors on the worker's broker. Short jobs go before the long ones."""
    backend, broker = worker.backend, worker.backend.broker
    broker.add_middleware(Leases(worker))
    options: dict[str, Any] = {"broker": broker, "throws": _EXPECTED}
    # Parsing holds the interpreter's lock and much memory, so intake scales by processes.
    reading_files = threading.Semaphore(JOBS_A_QUEUE)

    def perform() -> None:
        if job := _leased_job():
            backend.stage(job.kind).perform(backend, job)

    @dramatiq.actor(queue_name=SETTLEMENT, priority=0, **options)
    def settlement(job_id: int) -> None:
        perform()

    @dramatiq.actor(queue_name=LINKAGE, priority=10, **options)
    def linkage(job_id: int) -> None:
        perform()

    @dramatiq.actor(queue_name=intake_route(worker.settings.host), priority=20, **options)
    def intake(job_id: int) -> None:
        if (job := _leased_job()) is None or job.urgent:
            return perform()
        if not reading_files.acquire(blocking=False):
            raise GiveBack  # to a process that has room
        try:
            perform()
        finally:
            reading_files.release()

    queue_name = judge_route(worker.service.route) if worker.service else JUDGE

    @dramatiq.actor(queue_name=queue_name, priority=30, **options)
    def judge(job_id: int) -> None:
        if job := _leased_job():
            ask(worker, job)


def _leased_job() -> Job | None:
    """Returns this thread's job. None for a doubled message, or one that came too late."""
    job = _current_job.get()
    if job and job.lapses >= MOST_LAPSES:
        raise Refusal(f"{job.lapses} workers died or stalled on it; see the workers' log")
    return job


class Leases(Middleware):
    """Leases a message's job before its actor runs, and afterwards records a job that failed."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    @property
    def actor_options(self) -> set[str]:
        return {"throws"}

    def after_consumer_thread_boot(self, broker: Broker, thread: ConsumerThread) -> None:
        if thread.queue_name not in self._worker.routes:
            thread.pause()

    def before_process_message(self, broker: Broker, message: MessageProxy) -> None:
        worker = self._worker
        _current_job.set(None)
        if message.queue_name not in worker.routes:
            return
        if job := worker.batched(jobs.lease, (message.args[0], worker.id), patience=0.1):
            worker.held.add(job)
            _current_job.set(job)

    def after_process_message(
        self,
        broker: Broker,
        message: MessageProxy,
        *,
        result: Any = None,
        exception: BaseException | None = None,
    ) -> None:
        if (job := _current_job.get()) is None:
            return
        try:
            with suppress(LeaseLost):
                if exception:
                    self._record(job, exception)
        finally:
            self._worker.held.discard(job)
            self._worker.job_ended.set()

    def _record(self, job: Job, error: BaseException) -> None:
        def give_back(connection: Connection) -> None:
            lock(connection, Lock.PLANNING)
            jobs.give_back(connection, job)
            planning.cancel_unwanted(connection, job.id)

        backend = self._worker.backend
        match error:
            case LeaseLost():
                pass
            case GiveBack():
                backend.database.run(give_back)
            case Refusal():
                fail(backend, job, error)
            case _ if isinstance(error, redis.RedisError) or is_transient(error):
                log.warning("job %s is sent again once its lease runs out: %s", job.id, error)
            case psycopg.errors.DiskFull() | psycopg.errors.OutOfMemory():
                fail(backend, job, StoreFailure(f"Postgres is out of room: {error}; {_MAKE_ROOM}"))
            case _:
                fail(backend, job, unexpected(error))
