"""Doing a command's jobs in its own process, one at a time, in place of its worker processes.

The sweep, the broker, the actors and their middleware are the real ones. Only Dramatiq's threads
are left out, so nothing polls and the jobs always run in the same order.
"""

import logging
import time
import uuid
from contextlib import ExitStack, redirect_stderr, suppress
from pathlib import Path

from oko.processes import Process
from oko.refusals import Refusal
from oko_actors.engine import sweep
from oko_actors.engine.actors import declare_actors
from oko_actors.engine.stage import intake_route, judge_route
from oko_actors.engine.worker import Worker
from oko_api.operations.fleet import waiting
from oko_store.fleet import workers
from oko_store.fleet.jobs import LINKAGE, SETTLEMENT
from oko_workers.logs import start_logging

log = logging.getLogger("oko.worker")

# Longer than the waiting command's time between two checks, so that it comes straight back.
_TURN_SECONDS = 1


def replace_fleet():
    """Makes the commands of this process use `InProcessFleet`."""
    make_waiter = waiting.Waiter.__init__

    def make_with_its_backend(waiter, backend, *others):
        # New connections would cost Postgres more than most tests' jobs do.
        waiting.Fleet = lambda settings, options, log_file: InProcessFleet(backend, log_file)
        make_waiter(waiter, backend, *others)

    waiting.Waiter.__init__, waiting._POLL_SECONDS = make_with_its_backend, 0


class InProcessFleet:
    """As much of `Fleet` as a waiting command uses."""

    def __init__(self, backend, log_file):
        self._backend, self._settings, self._log_file = backend, backend.settings, log_file
        self._cleanup = ExitStack()

    def __enter__(self):
        log_path = Path(self._log_file.name)
        with redirect_stderr(self._cleanup.enter_context(log_path.open("a", encoding="utf-8"))):
            start_logging()
        self._cleanup.callback(logging.root.handlers.clear)
        self._worker = Worker(self._backend, uuid.uuid4().hex[:12])
        self._cleanup.callback(sweep.dismiss, self._backend, [self._worker.id], died=False)
        declare_actors(self._worker)
        try:
            self.tend()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self, *, at_once=False):
        self._cleanup.close()

    def tend(self):
        """Does jobs until none is sent, or the command's next check is due."""
        with suppress(Refusal):  # it then judges nothing
            self._worker.follow_declarations()
        consumers = [self._backend.broker.consume(route, timeout=0) for route in self._beat()]
        deadline = time.monotonic() + _TURN_SECONDS
        while time.monotonic() < deadline:
            sweep.sweep(self._backend)
            if not any(self._process_next(consumer) for consumer in consumers):
                return

    def _beat(self):
        """Registers the worker. Returns its routes, in the order of their actors' priorities."""
        worker, service = self._worker, self._worker.service
        routes = worker.routes = [SETTLEMENT, LINKAGE, intake_route(self._settings.host)]
        routes += [judge_route(service.route)] if service else []
        heartbeat = workers.Heartbeat(
            id=worker.id,
            host=self._settings.host,
            process=Process.current(),
            threads=1,
            standing=False,
            routes=routes,
            service=service.name if service else None,
            judges=2 * self._settings.limits.concurrency + 6,  # as many as a real one is sent
        )
        worker.database.run(lambda connection: workers.beat(connection, heartbeat))
        return routes

    def _process_next(self, consumer):
        """Does what a thread of Dramatiq's does with a message. Returns false if there is none."""
        if (message := next(consumer)) is None:
            return False
        broker, outcome = self._backend.broker, {}
        actor = broker.get_actor(message.actor_name)
        try:
            broker.emit_before("process_message", message)
            actor(*message.args)
        except Exception as error:
            if not isinstance(error, actor.options["throws"]):
                log.exception("a job raised what its actor does not expect")
            outcome = {"exception": error}
        broker.emit_after("process_message", message, **outcome)
        consumer.ack(message)
        return True
