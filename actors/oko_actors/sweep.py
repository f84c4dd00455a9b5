"""The chores that keep work moving: sending jobs, advancing passes and recovering what was lost."""

from oko_actors.backend import Backend
from oko_actors.limiter import free_slots
from oko_actors.passes import advance, end_early, stop
from oko_actors.routes import intake_route, judge_route, queue_of
from oko_store.database import Connection, Lock, lock
from oko_store.fleet import delivery, jobs, passes, planning, workers

# Redis holds only the next jobs, so a cancelled pass leaves little in front of the one after it.
_WINDOW = 512


def sweep(backend: Backend) -> None:
    """Call it often, from any process. Each chore runs once for the whole fleet."""
    if _is_due(backend, "recover", 1000):
        recover(backend)
    if _is_due(backend, "advance", 40):
        for work in backend.database.run(lambda c: passes.in_state(c, "running"), atomic=False):
            advance(backend, work.id)
        for line in backend.database.run(delivery.waiting_lines, atomic=False):
            _top_up(backend, line)


def recover(backend: Backend) -> None:
    """Takes back what dead workers held, and ends the passes of commands that were killed."""
    host, run = backend.settings.host, backend.database.run
    local = run(lambda c: workers.processes(c, host), atomic=False)
    dismiss(backend, [name for name, process in local.items() if process.has_ended()], died=True)
    for pass_id, waiter in run(lambda c: passes.waiters(c, host), atomic=False).items():
        if waiter.has_ended():
            end_early(backend, pass_id, "interrupted", "the command that waited for it was killed")
    run(planning.open_lanes, atomic=False)
    run(_release_stranded)


def _release_stranded(connection: Connection) -> None:
    """A person's pass waits for its own host and model. Nothing waits for any other."""
    lock(connection, Lock.PLANNING)
    running = passes.in_state(connection, "running")
    served = {route for worker in workers.alive(connection) for route in worker.routes}
    awaited = {intake_route(work.host) for work in running if not work.unattended}
    for route in {line.route for line in delivery.waiting_lines(connection)} - served:
        if queue_of(route) == "intake" and route not in awaited:
            planning.fail_queued(connection, route, "was left out: its host has no running worker")
        for work in running:
            if work.unattended and route == judge_route(str(work.model_route)):
                stop(connection, work, "stopped", f"no running worker has {work.service}")


def dismiss(backend: Backend, worker_ids: list[str], *, died: bool) -> None:
    def take_back(connection: Connection) -> list[str]:
        lock(connection, Lock.PLANNING)
        gone = workers.remove(connection, worker_ids)
        if jobs.take_back(connection, worker_ids + gone, lapsed=died):
            planning.cancel_unwanted(connection)
        return gone

    free_slots(backend, backend.database.run(take_back))


def _top_up(backend: Backend, line: delivery.Line) -> None:
    waiting = backend.broker.waiting(line)
    if waiting <= _WINDOW // 2:
        # With nothing waiting in Redis, a job that was sent a while ago has lost its message.
        job_ids = backend.database.run(
            lambda c: delivery.take_unsent(c, line, _WINDOW - waiting, lost_too=not waiting),
            atomic=False,
        )
        backend.broker.send(line, job_ids)


def _is_due(backend: Backend, chore: str, milliseconds: int) -> bool:
    return bool(backend.redis.set(backend.key(f"tick:{chore}"), 1, nx=True, px=milliseconds))
