"""One worker process: `python -m oko_workers.process`, started only by the fleet."""

import gc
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
from functools import partial

import dramatiq
import psycopg
import redis

from oko.model.services import Service
from oko.processes import Process
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors import sweep
from oko_actors.backend import Backend, open_backend
from oko_actors.lifecycle import perform
from oko_actors.routes import intake_route, judge_route, queue_of
from oko_actors.workplace import Workplace
from oko_store.database import Connection
from oko_store.fleet import jobs, passes, workers
from oko_store.fleet.delivery import Line
from oko_workers.fleet import Orders
from oko_workers.logs import start_logging
from oko_workers.routines import fire_due

log = logging.getLogger("oko.worker")

_BEAT_SECONDS = 1.0
_SWEEP_SECONDS = 0.1
_ORPHAN_GRACE_SECONDS = 2.0
# How often an idle thread wakes to see if Dramatiq was stopped, which Oko never does.
_IDLE_MILLISECONDS = 600_000
_LINKAGE_THREADS = _SETTLEMENT_THREADS = 2
_NAMED_THREADS = 32


class WorkerProcess:
    def __init__(self, backend: Backend, orders: Orders) -> None:
        self._backend, self._orders = backend, orders
        self._place = Workplace(
            backend, uuid.uuid4().hex[:12], lambda service: service.client(backend.settings)
        )
        self._process = Process.current()
        self._deadline = float("inf")
        self._complaints: dict[str, str] = {}
        # With only as many jobs as slots, a slot would stand empty while the next job is fetched.
        self._judges = min(orders.threads, 2 * backend.settings.limits.concurrency - 1)

    def run(self) -> None:
        broker = self._backend.broker
        broker.perform_with(partial(perform, self._place))
        self._beat()
        threads = sum(self._allowances("any").values())
        dramatiq.Worker(broker, worker_threads=threads, worker_timeout=_IDLE_MILLISECONDS).start()
        # A command that runs workers sweeps for them itself.
        chores = {self._beat: _BEAT_SECONDS}
        if self._orders.standing:
            chores |= {self._sweep: _SWEEP_SECONDS, self._fire_routines: _BEAT_SECONDS}
        for chore, seconds in chores.items():
            threading.Thread(target=self._repeat, args=(chore, seconds), daemon=True).start()
        log.info("worker %s is ready", self._place.id)
        while self._deadline == float("inf"):
            time.sleep(0.05)
        self._place.stopping.set()
        broker.serve({})
        # Dramatiq's own grace period collapses with many threads, so it is kept here.
        while self._place.held and time.monotonic() < self._deadline:
            time.sleep(0.02)
        sweep.dismiss(self._backend, [self._place.id], died=False)

    def stop_within(self, seconds: float) -> None:
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        while True:
            time.sleep(seconds)
            try:
                chore()
                self._complaints.pop(chore.__name__, None)
            except (psycopg.OperationalError, redis.RedisError) as error:
                self._complain(chore.__name__, f"a service is down: {error}")
            except Exception:
                log.exception("a chore failed")
                time.sleep(1)

    def _beat(self) -> None:
        place, standing = self._place, self._orders.standing
        try:
            place.follow_declarations()
        except Refusal as refusal:
            self._complain("declarations", f"this worker judges nothing: {refusal}")
        service = self._judges_with()
        allowances = (
            {} if place.stopping.is_set() else self._allowances(service.route if service else None)
        )
        self._backend.broker.serve(allowances)
        heartbeat = workers.Heartbeat(
            id=place.id,
            host=place.settings.host,
            process=self._process,
            threads=self._orders.threads,
            standing=standing,
            routes=sorted({line.route for line in allowances}),
            service=service.name if service else None,
        )

        def record(connection: Connection) -> None:
            workers.beat(connection, heartbeat)
            jobs.renew(connection, list(place.held))
            if standing and service and allowances:
                passes.take_up_queued(connection, service)

        place.database.run(record, atomic=False)
        place.limiter.renew()

    def _sweep(self) -> None:
        sweep.sweep(self._backend)

    def _fire_routines(self) -> None:
        if not self._place.stopping.is_set():
            fire_due(self._backend, self._judges_with())

    def _judges_with(self) -> Service | None:
        return self._place.service if "judge" in self._orders.queues else None

    def _allowances(self, model_route: str | None) -> dict[Line, int]:
        # Parsing holds the interpreter's lock, so intake scales by processes, not by threads.
        most = {intake_route(self._place.settings.host): 1, jobs.LINKAGE_ROUTE: _LINKAGE_THREADS}
        if model_route:
            most[judge_route(model_route)] = self._judges
        # Each queue but settlement has two lines: bulk work, and work for a named session.
        lines = {Line(route, False): most[route] for route in most}
        lines |= {Line(route, True): min(most[route], _NAMED_THREADS) for route in most}
        lines[Line(jobs.SETTLEMENT_ROUTE, False)] = _SETTLEMENT_THREADS
        return {line: n for line, n in lines.items() if queue_of(line.route) in self._orders.queues}

    def _complain(self, topic: str, complaint: str) -> None:
        if self._complaints.get(topic) != complaint:
            self._complaints[topic] = complaint
            log.warning("%s", complaint)


def _tune() -> None:
    gc.freeze()
    gc.set_threshold(20_000)  # jobs make many short-lived objects, and few cycles
    if sys.platform == "linux":
        # A woken thread would push out the one that holds the interpreter's lock, only to wait.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the supervisor too, which decides
    start_logging()
    _tune()
    # On standard input, since the addresses can hold passwords and arguments are public.
    orders = Orders(**json.loads(sys.stdin.readline() or sys.exit()))
    with open_backend(Settings.read(), orders.database_url, orders.redis_url, 8) as backend:
        worker = WorkerProcess(backend, orders)
        signal.signal(signal.SIGTERM, lambda *_: worker.stop_within(orders.grace_seconds))

        def outlive_no_supervisor() -> None:
            sys.stdin.read()
            worker.stop_within(_ORPHAN_GRACE_SECONDS)
            time.sleep(_ORPHAN_GRACE_SECONDS + 3)
            os._exit(1)  # even if the services are gone too, and it cannot sign off

        threading.Thread(target=outlive_no_supervisor, daemon=True).start()
        worker.run()
        os._exit(0)  # a thread may still be inside a call, whose job has been given back


if __name__ == "__main__":
    try:
        main()
    except Refusal as refusal:
        log.error("%s", refusal)
        os._exit(1)
