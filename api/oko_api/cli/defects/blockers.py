"""`oko blockers`."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

import click

from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.output import JsonGroup, say, show, table
from oko_api.cli.values import Text
from oko_api.operations import defects as operations

if TYPE_CHECKING:
    from oko_store.defects.blockers import Blocker


@click.group(cls=JsonGroup)
def blockers() -> None:
    """Which defect, task or session waits on which."""


@blockers.command()
@click.argument("waiting", type=Text())
@click.option("--on", "cause", required=True, type=Text(), metavar="ID", help="What it waits on.")
@options.reason
@options.by
def add(waiting: str, cause: str, reason: str | None, by: str) -> None:
    """Record that WAITING cannot go on, and print the blocker's id. A cycle is refused."""
    added = operations.blockers.add_blocker(Settings.read(), waiting, cause, reason, by)
    show(added, lambda _: say(added.id))


@blockers.command()
@click.argument("blocker", type=Text())
def resolve(blocker: str) -> None:
    """End a wait."""
    ended = operations.blockers.resolve_blocker(Settings.read(), blocker)
    show(ended, lambda _: say(f"{ended.waiting} no longer waits on {ended.cause}"))


@blockers.command("list")
@click.option("--all", "everything", is_flag=True, help="Also the resolved ones.")
@options.until
def list_blockers(everything: bool, until: datetime | None) -> None:
    """List open blockers, newest first."""
    show(
        operations.blockers.list_blockers(Settings.read(), open=not everything, until=until),
        _print_list,
    )


@blockers.command()
@click.argument("symptom", type=Text(), metavar="ID")
def roots(symptom: str) -> None:
    """Print the causes that a symptom rests on, however indirectly."""
    show(operations.blockers.roots_of(Settings.read(), symptom), _print_roots)


def _print_list(found: list[Blocker]) -> None:
    table(
        ("id", "waiting", "on", "since", "resolved", "reason"),
        ((b.id, b.waiting, b.cause, b.added_at, b.resolved_at, b.reason) for b in found),
        empty="Nothing is blocked.",
    )


def _print_roots(found: list[operations.blockers.Party]) -> None:
    rows = ((end.id, end.state, end.owner, end.title) for end in found)
    table(("root", "state", "owner", "title"), rows, empty="It waits on nothing.")
