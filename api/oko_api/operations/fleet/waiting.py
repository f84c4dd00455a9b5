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
from oko_actors.engine import sweep
from oko_actors.engine.backend import Backend
from oko_actors.engine.passes import end_early
from oko_actors.stages import load_questions
from oko_store.database import Connection
from oko_store.fleet import jobs, pass_sessions, passes, workers
from oko_store.fleet.jobs import INTAKE
from oko_store.fleet.passes import Pass
from oko_workers.fleet import Fleet, WorkerOptions
from oko_workers.services.embedded import Services

_POLL_SECONDS = 0.02
_CHECK_SECONDS = 0.5
_REDIS_OUTAGE_SECONDS = 60
_CALLS_A_PROCESS = 128
_FILES_A_PROCESS = 8
_MOST_PROCESSES = 8


@dataclass(frozen=True)
class Progress:
    title: str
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
        began, checked = time.monotonic(), float("-inf")
        while True:
            if is_due := time.monotonic() - checked > _CHECK_SECONDS:
                checked = time.monotonic()
                self._sweep()  # workers sweep too, but there may be none yet, or none left
            work = self._current()
            if work.ended_at and not self._is_landing():
                return work
            if is_due:
                self._check(work)
            # Polling takes time from a model on this machine, and a long pass is in no hurry.
            time.sleep(min(_POLL_SECONDS + (time.monotonic() - began) / 200, _CHECK_SECONDS))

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
        """Stops the pass if it can no longer be judged, and sees that every job has a worker."""
        backend = self._backend
        try:
            if work.model_route and not work.ended_at:
                load_questions(backend.settings.home)  # workers only log that one is broken
                service = chosen_service(backend.settings)
                if service is None or service.route != work.model_route:
                    raise Refusal("the model service was changed during the pass; run it again")
        except Refusal as refusal:
            end_early(backend, work.id, "stopped", str(refusal))
        if self._fleet:
            self._fleet.tend()
        elif backend.database.run(self._unserved_routes, atomic=False):
            self._start_fleet(work)
        if self._on_progress and work.stage:
            self._on_progress(backend.database.run(lambda c: self._progress(c, work)))

    def _unserved_routes(self, connection: Connection) -> set[str]:
        return set(jobs.routes_awaited_by(connection, self._pass_id)) - standing_routes(connection)

    def _progress(self, connection: Connection, work: Pass) -> Progress:
        counts = passes.job_counts(connection, work.id)
        if passes.position(connection, work.id).by_session:
            sessions = pass_sessions.counts(connection, work.id)
            title = f"Judging, {sessions.finished:,} of {sessions.sessions:,} sessions done:"
            counts = [each for each in counts if each.kind != INTAKE]
            to_come = sessions.waiting_jobs
        else:
            title, to_come = self._backend.stage(str(work.stage)).title, 0
            counts = [each for each in counts if each.kind == work.stage]
        done = sum(each.jobs for each in counts if each.state in ("done", "failed"))
        return Progress(title, done, to_come + sum(each.jobs for each in counts))

    def _start_fleet(self, work: Pass) -> None:
        settings = self._backend.settings
        counts = self._backend.database.run(lambda c: passes.job_counts(c, self._pass_id))
        files = sum(each.jobs for each in counts if (each.kind, each.state) == (INTAKE, "queued"))
        judges = min(math.ceil(settings.limits.concurrency / _CALLS_A_PROCESS), _MOST_PROCESSES)
        readers = min(math.ceil(files / _FILES_A_PROCESS), os.cpu_count() or 1, _MOST_PROCESSES)
        # A judging worker fetches more files than it can read, and has to give them back. It does
        # keep room for a named session's.
        if readers and work.stages == [INTAKE] and not work.scope.is_named:
            judges = 0
        options = [
            WorkerOptions(
                database_url=self._services.url("postgres"),
                redis_url=self._services.url("redis"),
                queues=list(QUEUES) if number < judges else [INTAKE],
                threads=_CALLS_A_PROCESS * 7 // 4,
                standing=False,
                grace_seconds=1,
            )
            for number in range(max(judges, readers))
        ]
        log_path = private_folder(settings.home / "logs") / "workers.log"
        log_file = self._cleanup.enter_context(log_path.open("ab"))
        self._fleet = self._cleanup.enter_context(Fleet(settings, options, log_file))

    def _give_up(self, state: str, cause: str) -> None:
        end_early(self._backend, self._pass_id, state, cause)
        if self._fleet:
            self._fleet.stop(at_once=True)
        with suppress(redis.RedisError):
            sweep.recover(self._backend)
