"""`oko routines notify`."""

from __future__ import annotations

import click

from oko.settings import Settings
from oko_api.cli.output import JsonCommand, cell, say, show
from oko_api.cli.values import Words
from oko_api.operations import reports as operations


@click.command(cls=JsonCommand)
@click.option("--desktop", is_flag=True, help="Show a desktop notification.")
@click.option("--command", type=Words(), help="Run this in a shell, with JSON on its input.")
@click.option("--off", is_flag=True, help="Stop notifying.")
def notify(desktop: bool, command: str | None, off: bool) -> None:
    """Be told once of each new thing that needs you. With no flag, say how you are told."""
    if sum(map(bool, (desktop, command, off))) > 1:
        raise click.UsageError("give only one of --desktop, --command and --off")
    settings = Settings.read()
    if off:
        operations.notifications.turn_off(settings)
    elif desktop or command:
        operations.notifications.turn_on(settings, command)
    show(operations.notifications.current(settings), _print)


def _print(found: operations.notifications.Notifying) -> None:
    if found.by is None:
        say("Notifications are off. `oko routines notify --desktop` turns them on.")
        return
    how = f"by running: {cell(found.command)}" if found.command else "on the desktop"
    say(f"Oko tells you of new things that need you {how}")
    if found.workers_running:
        say("It looks after each routine, and after judging a session that has ended.", dim=True)
    else:
        say(
            "No worker is running, so you are told only when Oko's plugin has judged a session "
            "that ended. To be told after each routine, keep `oko workers run` or `oko serve` up."
        )
    if found.failure:
        say(f"The last try failed, and will be repeated: {cell(found.failure)}")
