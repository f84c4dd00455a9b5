"""Listing passes."""

from oko.settings import Settings
from oko_api.operations.connection import registers
from oko_api.operations.declaration import Count, Offset, Time, operation
from oko_store.fleet import passes
from oko_store.fleet.passes import Pass
from oko_workers.services.embedded import Services


@operation("passes.list")
def list_passes(
    settings: Settings, limit: Count | None = None, offset: Offset = 0, until: Time | None = None
) -> list[Pass]:
    """List passes, newest first."""
    with registers(settings) as connection:
        Services(settings).url("redis")  # scripts use this command to start both services
        if passes.in_state(connection, "running"):
            _recover(settings)  # or a killed command's pass would be listed as running
        return passes.newest_first(connection, limit, offset, until)


def _recover(settings: Settings) -> None:
    # Loading the engine takes as long as all the rest of the command.
    from oko_actors.engine import sweep
    from oko_api.operations.fleet.backend import backend_for

    with backend_for(settings) as backend:
        sweep.recover(backend)
