"""One worker process: `python -m oko_workers.process`, started only by the fleet."""

import gc

if __name__ == "__main__":
    gc.disable()  # until `_tune`: imports make many objects, and next to no garbage

import json
import logging
import os
import signal
import sys
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial

import dramatiq
import psycopg
import redis

from oko.model.services import Service
from oko.processes import Process
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.engine import sweep
from oko_actors.engine.actors import declare_actors
from oko_actors.engine.backend import Backend
from oko_actors.engine.connecting import open_backend
from oko_actors.engine.judge import caller_of
from oko_actors.engine.passes import start_tick
from oko_actors.engine.stage import intake_route, judge_route, queue_of
from oko_actors.engine.worker import Worker
from oko_actors.pipelines import PIPELINES, ROUTINES
from oko_actors.registers import notifications
from oko_actors.stages import STAGES
from oko_store.database import Connection, Database, connect
from oko_store.fleet import jobs, passes, routines, workers
from oko_store.fleet.delivery import JOBS_A_QUEUE, URGENT_JOBS
from oko_store.fleet.jobs import INTAKE, JUDGE, LINKAGE, SETTLEMENT, Job
from oko_store.fleet.passes import NewPass
from oko_store.scope import Scope
from oko_workers.fleet import WorkerOptions
from oko_workers.logs import start_logging

log = logging.getLogger("oko.worker")

_BEAT_SECONDS = 1.0
_IDLE_SWEEP_SECONDS = 0.25
_ORPHAN_GRACE_SECONDS = 2.0
_SPARE_JUDGES = 6
# The pool uses its connections in turn, and each plans every statement several times over.
_CONNECTIONS, _READER_CONNECTIONS = 7, JOBS_A_QUEUE + 1
# The longest that Dramatiq sleeps between looks at an empty queue. Each step of a session waits
# for one, and each idle thread wakes as often.
_POLL_MILLISECONDS, _STANDING_POLL_MILLISECONDS = 40, 100


class WorkerProcess:
    """Dramatiq's worker, with a heartbeat and the sweep beside it."""

    def __init__(self, backend: Backend, heartbeats: Database, options: WorkerOptions) -> None:
        self._backend, self._heartbeats, self._options = backend, heartbeats, options
        self._worker = Worker(backend, uuid.uuid4().hex[:12])
        self._process = Process.current()
        self._deadline = float("inf")
        self._complaints: dict[str, str] = {}
        self._notified_after: datetime | None = None
        prefetch = self._judges(None) + URGENT_JOBS
        self._dramatiq = dramatiq.Worker(
            backend.broker,
            worker_threads=prefetch + 3 * JOBS_A_QUEUE,
            worker_timeout=_STANDING_POLL_MILLISECONDS if options.standing else _POLL_MILLISECONDS,
        )
        # With fewer messages of one queue than threads, calls never hold up the other queues.
        self._dramatiq.queue_prefetch = prefetch

    def run(self) -> None:
        worker = self._worker
        self._follow_declarations()
        declare_actors(worker)
        self._dramatiq.start()
        self._beat()
        each_second = partial(time.sleep, _BEAT_SECONDS)
        chores: dict[Callable[[], None], Callable[[], None]] = {
            self._beat: each_second,
            self._follow_declarations: each_second,
            self._sweep: self._await_a_job,
        }
        if self._options.standing:
            chores[self._fire_routines] = each_second
            chores[self._notify] = each_second
        worker.job_ended.set()
        for chore, pause in chores.items():
            threading.Thread(target=self._repeat, args=(chore, pause), daemon=True).start()
        log.info("worker %s is ready", worker.id)
        while self._deadline == float("inf"):
            time.sleep(0.02)
        self._shut_down()

    def stop_within(self, seconds: float) -> None:
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    def _shut_down(self) -> None:
        """Takes no more jobs, and waits for those it holds: past the deadline only for paid calls.

        Dramatiq's own grace period collapses with many threads, so the wait is kept here.
        """
        worker = self._worker
        worker.stopping.set()
        self._beat()
        while worker.held and time.monotonic() < self._deadline:
            time.sleep(0.02)
        while worker.held and self._has_awaited_calls():
            time.sleep(0.2)
        if not worker.held:
            # No thread has work, and a consumer that was just paused sleeps for seconds.
            self._dramatiq.stop(timeout=_POLL_MILLISECONDS)
        sweep.dismiss(self._backend, [worker.id], died=False)

    def _has_awaited_calls(self) -> bool:
        sweep.recover(self._backend)  # which ends the pass of a command that was killed
        return self._backend.database.run(lambda c: jobs.has_awaited_calls(c, self._worker.id))

    def _repeat(self, chore: Callable[[], None], pause: Callable[[], None]) -> None:
        while True:
            pause()
            try:
                chore()
            except (psycopg.OperationalError, redis.RedisError) as error:
                self._complain("services", f"a service is down: {error}")
                time.sleep(0.2)
            except Exception:
                log.exception("a chore failed")
                time.sleep(1)

    def _await_a_job(self) -> None:
        worker = self._worker
        worker.job_ended.wait(_IDLE_SWEEP_SECONDS)
        time.sleep(worker.linger())
        worker.job_ended.clear()

    def _sweep(self) -> None:
        if not self._worker.stopping.is_set():
            sweep.sweep(self._backend)
        self._complaints.pop("services", None)

    def _follow_declarations(self) -> None:
        try:
            self._worker.follow_declarations()
            self._complaints.pop("declarations", None)
        except Refusal as refusal:
            self._complain("declarations", f"this worker judges nothing: {refusal}")

    def _beat(self) -> None:
        """Consumes the queues that the worker now serves, says so, and renews what it holds."""
        worker, service, held = self._worker, self._service(), list(self._worker.held)
        routes = worker.routes = [] if worker.stopping.is_set() else self._routes(service)
        self._consume(routes)
        heartbeat = workers.Heartbeat(
            id=worker.id,
            host=worker.settings.host,
            process=self._process,
            threads=self._options.threads,
            standing=self._options.standing,
            routes=routes,
            service=service.name if service else None,
            judges=self._judges(service),
        )

        def record(connection: Connection) -> list[Job]:
            workers.beat(connection, heartbeat)
            if self._options.standing and service and routes:
                passes.take_up_queued(connection, service)
            return jobs.renew(connection, held)

        for lost in self._heartbeats.run(record, atomic=False):
            worker.limiter.release(caller_of(lost))  # a call that hangs keeps its slot no longer
        with suppress(redis.RedisError):  # the sweep reports an outage
            worker.limiter.renew()

    def _consume(self, routes: list[str]) -> None:
        for route in routes:
            self._backend.broker.declare_queue(route)
        for name, consumer in list(self._dramatiq.consumers.items()):
            if name in routes:
                consumer.resume()
            else:
                consumer.pause()

    def _routes(self, service: Service | None) -> list[str]:
        routes = [intake_route(self._worker.settings.host), LINKAGE, SETTLEMENT]
        routes += [judge_route(service.route)] if service else []
        return sorted(route for route in routes if queue_of(route) in self._options.queues)

    def _service(self) -> Service | None:
        return self._worker.service if JUDGE in self._options.queues else None

    def _judges(self, service: Service | None) -> int:
        """Returns how many judge jobs to hold: enough that one is ready whenever a call ends."""
        slots = self._worker.settings.limits.concurrency
        slots = min(slots, service.most_calls or slots) if service else slots
        return (
            min(self._options.threads, 2 * slots + _SPARE_JUDGES)
            if JUDGE in self._options.queues
            else 0
        )

    def _fire_routines(self) -> None:
        """Starts each routine's pass when it is due. Every standing worker tries; one succeeds."""
        run, service = self._backend.database.run, self._service()
        due = [name for name in run(routines.due, atomic=False) if name in ROUTINES]
        if not due or self._worker.stopping.is_set():
            return
        if service is None and any(worker.service for worker in run(workers.alive)):
            return  # a pass asks the model of the worker that starts it
        for name in due:
            command = ROUTINES[name]
            request = NewPass(command, PIPELINES[command], Scope(), routine=name, unattended=True)
            if work := start_tick(self._backend, request.asking(service)):
                log.info("%s started %s", name, work.id, extra={"routine": name, "pass": work.id})

    def _notify(self) -> None:
        """Tells the operator what is new, each time that a routine has ended."""
        settings = self._worker.settings
        if not notifications.is_on(settings):
            return
        ended = self._backend.database.run(passes.last_routine_end, atomic=False)
        if ended != self._notified_after:
            self._notified_after = ended
            try:
                # Its own connection, since the operator's command may be slow.
                with connect(self._options.database_url) as connection:
                    notifications.tell_of_new(connection, settings)
            except Refusal as refusal:
                self._complain("notifications", f"no notification was sent: {refusal}")

    def _complain(self, topic: str, complaint: str) -> None:
        if self._complaints.get(topic) != complaint:
            self._complaints[topic] = complaint
            log.warning("%s", complaint)


def _tune() -> None:
    gc.freeze()
    gc.set_threshold(20_000)  # jobs make many short-lived objects, and few cycles
    gc.enable()
    if sys.platform == "linux":
        # A woken thread would push out the one that holds the interpreter's lock, only to wait.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the supervisor too, which decides
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    start_logging()
    _tune()
    # On standard input, since the addresses can hold passwords and arguments are public.
    options = WorkerOptions(**json.loads(sys.stdin.readline() or sys.exit()))
    connections = _READER_CONNECTIONS if options.queues == [INTAKE] else _CONNECTIONS
    with (
        open_backend(
            Settings.read(), STAGES, options.database_url, options.redis_url, connections
        ) as backend,
        Database(options.database_url, 1) as heartbeats,  # so that busy jobs cannot starve a lease
    ):
        process = WorkerProcess(backend, heartbeats, options)
        signal.signal(signal.SIGTERM, lambda *_: process.stop_within(options.grace_seconds))

        def stop_with_supervisor() -> None:
            sys.stdin.read()
            process.stop_within(_ORPHAN_GRACE_SECONDS)

        threading.Thread(target=stop_with_supervisor, daemon=True).start()
        with suppress(psycopg.OperationalError, redis.RedisError):  # it cannot sign off
            process.run()
        os._exit(0)  # a thread may still be inside a call, whose job has been given back


if __name__ == "__main__":
    try:
        main()
    except Refusal as refusal:
        log.error("%s", refusal)
        os._exit(1)
