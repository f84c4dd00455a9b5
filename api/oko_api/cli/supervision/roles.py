"""`oko sessions role` and `oko sessions agents`."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.output import JsonCommand, JsonGroup, cell, say, show, table
from oko_api.cli.values import FOLDER, MOST_HOURS, Amount, Name, Text, as_time
from oko_api.operations import supervision as operations

if TYPE_CHECKING:
    from oko.executors import Role


@click.group(cls=JsonGroup)
def role() -> None:
    """Which sessions supervise, and which do the work."""


@role.command()
@click.argument("session", type=Name())
@click.option(
    "--supervisor",
    type=Text(),
    is_flag=False,
    flag_value="",
    metavar="[ID]",
    help="Its supervisor. With no id, this session is itself a supervisor.",
)
@click.option(
    "--role", "kind", type=click.Choice(["executor", "supervisor"]), help="At first, executor."
)
@click.option(
    "--pid",
    type=click.IntRange(1, 2**31 - 1),
    metavar="PID",
    help="It is alive while this process is.",
)
@click.option("--pane", type=Name(), help="Its tmux pane, such as %3.")
@options.socket
@click.option("--cwd", type=FOLDER, help="Where it works, if not in its process's own directory.")
def adopt(
    session: str,
    supervisor: str | None,
    kind: str | None,
    pid: int | None,
    pane: str | None,
    socket: str | None,
    cwd: Path | None,
) -> None:
    """Put a session in the tree. Adopting it again changes only what you give."""
    given = operations.roles.Adoption(
        kind or ("supervisor" if supervisor == "" else None), supervisor, pid, pane, socket, cwd
    )
    show(operations.roles.adopt(Settings.read(), session, given), lambda made: _print_roles([made]))


@role.command()
@click.argument("session", type=Text())
def release(session: str) -> None:
    """Take a session out of the tree. Its history stays."""
    ended = operations.roles.release_role(Settings.read(), session)
    show(ended, lambda _: say(f"{ended.session} no longer has a role"))


@role.command("list")
@click.option("--at", metavar="TIME", callback=as_time, help="The tree as it stood then.")
@click.option("--history", is_flag=True, help="Every role there has been.")
@options.period
def list_roles(
    at: datetime | None, history: bool, since: datetime | None, until: datetime | None
) -> None:
    """List who holds which role, and under whom.

    With a period, it lists every role that was held at some time in it.
    """
    options.not_both(at=at, history=history)
    options.not_both(at=at, since=since)
    options.not_both(at=at, until=until)
    show(operations.roles.list_roles(Settings.read(), at, history, since, until), _print_roles)


@click.command(cls=JsonCommand)
@click.option("--hours", type=Amount(MOST_HOURS), default=24, help="How far back; 24 by default.")
def agents(hours: float) -> None:
    """List adopted and recently active sessions, with their live state and directory."""
    show(operations.roles.list_agents(Settings.read(), hours), _print_agents)


def _print_roles(found: list[Role]) -> None:
    table(
        ("session", "role", "supervisor", "since", "until", "pid", "pane", "directory"),
        ((r.session, r.role, r.supervisor, r.since, r.until, r.pid, r.pane, r.cwd) for r in found),
        empty="No session has a role. `oko sessions role adopt` gives one.",
        whole=True,
    )


def _print_agents(found: operations.roles.Agents) -> None:
    table(
        ("session", "role", "state", "model", "last event", "tasks", "repository", "directory"),
        (
            (a.session, a.role, a.state, a.model, a.last_at, a.open_tasks, a.product, a.cwd)
            for a in found.sessions
        ),
        empty="No indexed session was active then, and no adopted one is running.",
        whole=True,
    )
    for agent in found.sessions:
        if agent.role == "executor" and agent.unreadable:
            say(cell(agent.unreadable), dim=True)
