"""`oko services`, `oko backup` and `oko restore`."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oko.settings import Settings
from oko.text import counted
from oko_api.cli.output import JsonCommand, JsonGroup, say, say_verbatim, show
from oko_api.operations import fleet as operations

if TYPE_CHECKING:
    from oko_workers.services.backup import Backup


@click.group(cls=JsonGroup)
def services() -> None:
    """Oko's own Postgres and Redis, which start when they are first needed."""


@services.command("status")
def services_status() -> None:
    """Show whether they are running, and where. Starts nothing."""
    show(operations.workers.services_status(Settings.read()), _print_services)


@services.command("stop")
def stop_services() -> None:
    """Stop them. Nothing is lost, and the next command starts them again."""
    show(operations.workers.stop_services(Settings.read()), _print_services)


@services.command(cls=click.Command)
@click.option(
    "--kind", type=click.Choice(["systemd", "launchd"]), help="By default, this system's."
)
def unit(kind: str | None) -> None:
    """Print a systemd or launchd unit that keeps the workers and routines running."""
    say_verbatim(operations.workers.service_unit(Settings.read(), kind))


@click.command(cls=JsonCommand)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
def backup(file: Path | None) -> None:
    """Write the embedded store and your definitions to a new file."""
    from oko_workers.services.backup import back_up

    file = file or Path(f"oko-{datetime.now().astimezone():%Y%m%d-%H%M%S}.zip")
    made = back_up(Settings.read(), file.absolute())
    show(made, lambda _: say(f"Wrote {_contents(made)} to {made.file}"))


@click.command(cls=JsonCommand)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Set aside the store that this home has.")
def restore(file: Path, replace: bool) -> None:
    """Make the embedded store anew from a backup."""
    from oko_api.operations.lessons.in_force import rewrite_guards
    from oko_workers.services import backup as operation

    made = operation.restore(Settings.read(), file.absolute(), replacing=replace)
    rewrite_guards(Settings.read())
    kept = f" What it replaced is in {made.replaced}" if made.replaced else ""
    show(made, lambda _: say(f"Restored {_contents(made)}.{kept}"))


def _contents(made: Backup) -> str:
    return f"{counted(made.messages, 'message')} in {counted(made.sessions, 'session')}"


def _print_services(report: operations.workers.ServicesReport) -> None:
    for name, service in vars(report).items():
        if not service.embedded:
            variable = "OKO_DATABASE_URL" if name == "postgres" else "OKO_REDIS_URL"
            say(f"{name}: the outside service that {variable} names")
        elif service.running:
            say(f"{name}: running as process {service.pid} at {service.url}")
        else:
            say(f"{name}: stopped")
