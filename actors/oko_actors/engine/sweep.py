"""The chores that keep work moving: advancing passes, sending jobs, recovering what was lost."""

import logging

import psycopg
from dramatiq import Message

from oko_actors.engine.backend import Backend
from oko_actors.engine.failures import unexpected
from oko_actors.engine.limiter import free_slots
from oko_actors.engine.passes import end_early, stop
from oko_actors.engine.scheduling import advance
from oko_actors.engine.stage import intake_route, judge_route, queue_of
from oko_store.database import Connection, Lock, lock
from oko_store.fleet import delivery, jobs, passes, planning, workers
from oko_store.fleet.jobs import INTAKE, JUDGE

log = logging.getLogger(__name__)


def sweep(backend: Backend) -> None:
    """Does every chore that is due. Call it often, from any process."""
    run = backend.database.run
    for pass_id in run(passes.ready_to_advance, atomic=False):
        try:
            advance(backend, pass_id)
        except psycopg.OperationalError:
            raise
        except Exception as error:  # the other passes go on
            log.exception("%s could not be planned", pass_id)
            end_early(backend, pass_id, "stopped", str(unexpected(error)))
    run(planning.open_lanes, atomic=False)
    for job_id, route in run(delivery.take_next, atomic=False):
        backend.broker.enqueue(Message(route, queue_of(route), (job_id,), {}, {}))
    if backend.redis.set(backend.key("recovered"), 1, nx=True, ex=1):
        recover(backend)


def recover(backend: Backend) -> None:
    """Takes back what dead workers held, and ends the passes that nobody will finish."""
    host, run = backend.settings.host, backend.database.run
    local = run(lambda c: workers.processes(c, host), atomic=False)
    dismiss(backend, [name for name, process in local.items() if process.has_ended()], died=True)
    for pass_id, waiter in run(lambda c: passes.waiters(c, host), atomic=False).items():
        if waiter.has_ended():
            end_early(backend, pass_id, "interrupted", "the command that waited for it was killed")
    run(lambda connection: _release_unserved(connection, backend))


def dismiss(backend: Backend, worker_ids: list[str], *, died: bool) -> None:
    """Removes these workers and the silent ones, and queues their jobs again."""

    def take_back(connection: Connection) -> list[str]:
        lock(connection, Lock.PLANNING)
        gone = workers.remove(connection, worker_ids)
        if jobs.take_back(connection, worker_ids + gone, lapsed=died):
            planning.cancel_unwanted(connection)
        return gone

    free_slots(backend, backend.database.run(take_back))


def _release_unserved(connection: Connection, backend: Backend) -> None:
    """Ends the work that no worker takes, unless a command waits for it and will bring its own.

    A detached pass outlasts a restart of the fleet, but not its change to another model.
    """
    lock(connection, Lock.PLANNING)
    running, awaited = passes.in_state(connection, "running"), passes.awaited(connection)
    served = {route for worker in workers.alive(connection) for route in worker.routes}
    has_a_judge = any(queue_of(route) == JUDGE for route in served)
    own_hosts = {
        intake_route(work.host) for work in running if not work.unattended or work.id in awaited
    }
    for route in set(delivery.open_routes(connection)) - served:
        if queue_of(route) == INTAKE and route not in own_hosts:
            planning.fail_queued(connection, route, "was left out: its host has no running worker")
        for work in running:
            is_abandoned = (work.unattended or has_a_judge) and work.id not in awaited
            if is_abandoned and route == judge_route(str(work.model_route)):
                cause = f"no running worker has {work.service}; if the model was changed, run again"
                stop(connection, backend, work, "stopped", cause)
