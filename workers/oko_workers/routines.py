"""Starting each routine's pass when it is due. Every standing worker tries, and one succeeds."""

import logging

from oko.model.services import Service
from oko_actors.backend import Backend
from oko_actors.passes import start_tick
from oko_actors.stages import ROUTINES, STAGES
from oko_store.fleet import routines, workers
from oko_store.fleet.passes import PassRequest
from oko_store.scope import Scope

log = logging.getLogger(__name__)

# More than a day's budget usually pays for. Planning a whole history each tick would be waste.
_JOBS_A_STAGE = 5000


def fire_due(backend: Backend, service: Service | None) -> None:
    """`service` is the one that this worker judges with."""
    run = backend.database.run
    due = [name for name in run(routines.due, atomic=False) if name in ROUTINES]
    if due and service is None and any(worker.service for worker in run(workers.alive)):
        return  # a pass asks the model of the worker that starts it
    for name in due:
        request = PassRequest(
            ROUTINES[name],
            STAGES[ROUTINES[name]],
            Scope(),
            _JOBS_A_STAGE,
            routine=name,
            unattended=True,
        )
        if work := start_tick(backend, request.asking(service)):
            log.info("%s started %s", name, work.id, extra={"routine": name, "pass": work.id})
