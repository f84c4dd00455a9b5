"""`oko preferences`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.output import JsonGroup, cell, say, show_each, show_list
from oko_api.cli.reports.findings import print_about
from oko_api.cli.values import Text
from oko_api.filters import Filters
from oko_api.operations import lessons as operations

if TYPE_CHECKING:
    from oko_store.lessons.preferences import Preference


@click.group(cls=JsonGroup)
def preferences() -> None:
    """What you said that should hold in later sessions too. `oko brief` passes it on."""


@preferences.command("list")
@options.filters
@click.option("--all", "everything", is_flag=True, help="Also the replaced and the dismissed.")
@options.limit
@options.list_formats
def list_preferences(filters: Filters, everything: bool, limit: int | None) -> None:
    """List the standing preferences, newest first."""
    from oko_store.lessons.preferences import Preference

    found = operations.preferences.list_preferences(Settings.read(), filters, limit, everything)
    show_list(found, Preference, print_preferences)


@preferences.command()
@click.argument("ids", nargs=-1, required=True, type=Text(), metavar="PREFERENCE...")
@click.option("--undo", is_flag=True, help="Bring it back.")
@options.reason
@options.by
def dismiss(ids: tuple[str, ...], undo: bool, reason: str | None, by: str) -> None:
    """Keep preferences out of the brief."""
    changed = operations.preferences.dismiss_preferences(Settings.read(), ids, undo, by, reason)
    show_each(changed, len(ids), lambda each: say(f"{each.id} is {_state(each)}"))


def _state(preference: Preference) -> str:
    is_replaced = preference.state == "replaced"
    return f"replaced by {preference.replaced_by}" if is_replaced else preference.state


def print_preferences(found: list[Preference]) -> None:
    if not found:
        say("No such preference is recorded. `oko run` finds them in your messages.")
    for each in found:
        say(f'\n  {each.id}  "{cell(each.quote)}"', bold=True)
        if not each.small_local_judge:
            say(f"    read as: {cell(each.rule)}")
        print_about(_state(each), each.product, each.at, f"judged by {each.judged_by}")
