"""Waiting for a pass, with workers of the command's own if no standing ones can take its jobs."""

import math
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import redis

from oko.files import private_folder
from oko.labels import QUEUES
from oko.model.declaration import chosen_service
from oko.refusals import Refusal
from oko_actors import sweep
from oko_actors.backend import Backend
from oko_actors.passes import advance, end_early
from oko_actors.routes import route_of
from oko_store.database import Connection
from oko_store.fleet import passes, workers
from oko_store.fleet.passes import Pass
from oko_store.fleet.planning import INTAKE, SETTLEMENT
from oko_workers.fleet import Fleet, Orders
from oko_workers.services.embedded import Services

_POLL_SECONDS = 0.05
_CHECK_SECONDS = 0.5
_REDIS_OUTAGE_SECONDS = 60
_CALLS_A_PROCESS = 128
_FILES_A_PROCESS = 8
_MOST_PROCESSES = 8


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int
    total: int


OnProgress = Callable[[Progress], None]


def standing_routes(connection: Connection) -> set[str]:
    return {route for w in workers.alive(connection) if w.standing for route in w.routes}


class Waiter:
    def __init__(self, backend: Backend, pass_id: str, on_progress: OnProgress | None) -> None:
        self._backend, self._pass_id, self._on_progress = backend, pass_id, on_progress
        self._services = Services(backend.settings)
        self._fleet: Fleet | None = None
        self._cleanup = ExitStack()
        self._redis_seen = time.monotonic()

    def wait(self) -> Pass:
        """Returns the ended pass, once every answer that it paid for has landed."""
        with self._cleanup:
            self._cleanup.enter_context(self._services.kept_alive())
            try:
                return self._poll()
            except KeyboardInterrupt as interrupt:
                self._give_up("cancelled", "the command was interrupted")
                interrupt.add_note(f"{self._pass_id} is cancelled, and its stored answers are kept")
                raise
            except Refusal as refusal:
                self._give_up("stopped", str(refusal))
                return self._current()

    def _poll(self) -> Pass:
        advance(self._backend, self._pass_id)
        checked, entered, stage = 0.0, time.monotonic(), None
        while True:
            work = self._current()
            if work.ended_at and not self._is_landing():
                return work
            if work.stage != stage or time.monotonic() - checked > _CHECK_SECONDS:
                checked = time.monotonic()
                entered, stage = entered if work.stage == stage else checked, work.stage
                self._check(work)
            self._sweep()
            # Polling takes time from a model on this machine, and a long stage is in no hurry.
            time.sleep(min(_POLL_SECONDS + (time.monotonic() - entered) / 100, _CHECK_SECONDS))

    def _current(self) -> Pass:
        work = self._backend.database.run(lambda c: passes.get(c, self._pass_id), atomic=False)
        assert work is not None
        return work

    def _is_landing(self) -> bool:
        return self._backend.database.run(lambda c: passes.has_jobs_landing(c, self._pass_id))

    def _sweep(self) -> None:
        try:
            sweep.sweep(self._backend)
            self._redis_seen = time.monotonic()
        except redis.RedisError as error:
            if time.monotonic() - self._redis_seen > _REDIS_OUTAGE_SECONDS:
                raise Refusal(f"Redis has not answered for a minute: {error}") from None

    def _check(self, work: Pass) -> None:
        service = chosen_service(self._backend.settings) if work.model_route else None
        if not work.ended_at and work.model_route != (service.route if service else None):
            raise Refusal("the model service was changed during the pass; run it again")
        if self._fleet:
            self._fleet.tend()
        elif work.stage:
            needed = route_of(
                SETTLEMENT if work.ended_at else work.stage, work.host, work.model_route
            )
            if needed not in self._backend.database.run(standing_routes, atomic=False):
                self._start_fleet(work)
        if self._on_progress and work.stage:
            self._on_progress(self._progress(work.stage))

    def _progress(self, stage: str) -> Progress:
        counts = self._backend.database.run(lambda c: passes.job_counts(c, self._pass_id))
        own = {count.state: count.jobs for count in counts if count.kind == stage}
        return Progress(stage, own.get("done", 0) + own.get("failed", 0), sum(own.values()))

    def _start_fleet(self, work: Pass) -> None:
        settings = self._backend.settings
        judges = min(math.ceil(settings.limits.concurrency / _CALLS_A_PROCESS), _MOST_PROCESSES)
        files = self._progress(INTAKE).total if work.stage == INTAKE else 0
        readers = min(math.ceil(files / _FILES_A_PROCESS), os.cpu_count() or 1, _MOST_PROCESSES)
        orders = [
            Orders(
                database_url=self._services.url("postgres"),
                redis_url=self._services.url("redis"),
                queues=list(QUEUES) if number < judges else [INTAKE],
                threads=_CALLS_A_PROCESS * 7 // 4,
                standing=False,
                grace_seconds=5,
            )
            for number in range(max(judges, readers))
        ]
        log_path = private_folder(settings.home / "logs") / "workers.log"
        log_file = self._cleanup.enter_context(log_path.open("ab"))
        self._fleet = self._cleanup.enter_context(Fleet(settings, orders, log_file))

    def _give_up(self, state: str, cause: str) -> None:
        end_early(self._backend, self._pass_id, state, cause)
        if self._fleet:
            self._fleet.stop(at_once=True)
        with suppress(redis.RedisError):
            sweep.recover(self._backend)
