"""Choosing how to be told of new needs. It names a program to run, so it is no route."""

from dataclasses import dataclass

from oko.settings import Settings
from oko_actors.registers import notifications
from oko_api.operations.connection import registers
from oko_api.operations.fleet.status import local_workers


@dataclass(frozen=True)
class Notifying:
    by: str | None
    """`desktop` or `command`, or null while it is off."""
    command: str | None = None
    failure: str | None = None
    workers_running: bool | None = None
    """Whether workers are up to run the routines, and notify after them. Null while it is off."""


def current(settings: Settings) -> Notifying:
    if (chosen := notifications.subscription(settings)) is None:
        return Notifying(None)
    by = "command" if chosen.command else "desktop"
    are_running = any(worker.standing for worker in local_workers(settings))
    return Notifying(by, chosen.command, chosen.failure, are_running)


def turn_on(settings: Settings, command: str | None) -> None:
    with registers(settings) as connection:
        notifications.turn_on(connection, settings, command)


def turn_off(settings: Settings) -> None:
    notifications.turn_off(settings)
