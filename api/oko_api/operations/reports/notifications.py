"""Choosing how to be told of new needs. It names a program to run, so it is no route."""

from dataclasses import dataclass

from oko.settings import Settings
from oko_actors.registers import notifications
from oko_api.operations.connection import registers


@dataclass(frozen=True)
class Notifying:
    by: str | None
    """`desktop` or `command`, or null while it is off."""
    command: str | None = None
    failure: str | None = None


def current(settings: Settings) -> Notifying:
    if (chosen := notifications.subscription(settings)) is None:
        return Notifying(None)
    return Notifying("command" if chosen.command else "desktop", chosen.command, chosen.failure)


def turn_on(settings: Settings, command: str | None) -> None:
    with registers(settings) as connection:
        notifications.turn_on(connection, settings, command)


def turn_off(settings: Settings) -> None:
    notifications.turn_off(settings)
