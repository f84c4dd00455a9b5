"""`oko products exclude`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oko.settings import Settings
from oko.text import counted
from oko_api.cli import options
from oko_api.cli.output import JsonCommand, cell, is_interactive, note, show, table
from oko_api.cli.values import Words
from oko_api.operations import sessions as operations

if TYPE_CHECKING:
    from oko_store.sessions.exclusions import Exclusion


@click.command(cls=JsonCommand)
@click.argument("name", metavar="[FOLDER|REPOSITORY]", type=Words(), required=False)
@click.option("--forget", is_flag=True, help="Also remove what is stored of it, without asking.")
@click.option("--remove", is_flag=True, help="Let it back in. The next run reads its files again.")
def exclude(name: str | None, forget: bool, remove: bool) -> None:
    """Never store or send the sessions of a folder or repository. With no name, list them.

    A folder includes its subfolders and its git worktrees. On a terminal, it offers to forget
    what is stored already; what you keep is still never sent.
    """
    options.not_both(forget=forget, remove=remove)
    settings = Settings.read()
    if name is None:
        if forget or remove:
            raise click.UsageError("name the folder or the repository")
    elif remove:
        operations.exclusions.include(settings, name)
        note(f"{cell(name)} is no longer excluded.")
        note("The next `oko run` reads those of its sessions that no other entry covers.")
    else:
        keep_out(settings, name, forget=forget, asks=is_interactive())
    show(operations.exclusions.list_exclusions(settings), _print)


def keep_out(
    settings: Settings, name: str, *, forget: bool = False, asks: bool, is_typed: bool = True
) -> None:
    """Excludes it and says so. If it `asks`, it offers to forget what is stored."""
    from oko_store.sessions.exclusions import kind_words

    added = operations.exclusions.exclude(settings, name)
    for each in added:
        named = f"The {kind_words(each.kind)} {cell(each.name)}"
        note(f"{named} is excluded: never stored, and never sent.")
        if is_typed and each.kind == "folder" and not Path(each.name).exists():
            note("  No such folder is on this machine now, so check its spelling.")
    if not ((stored := max(each.stored_sessions for each in added)) or forget):
        return
    held = f"Oko already holds {counted(stored, 'session')} of it"
    if forget or (asks and click.confirm(f"{held}. Forget that, with its findings?", err=True)):
        note(f"Forgot {counted(operations.exclusions.forget_excluded(settings, name), 'session')}.")
    else:
        command = f"oko products exclude {cell(shlex.quote(name))} --forget"
        note(f"{held}, which no model will be shown. `{command}` removes that.")


def _print(found: list[Exclusion]) -> None:
    from oko_store.sessions.exclusions import kind_words

    table(
        ("kind", "sessions still stored", "excluded"),
        ((kind_words(each.kind), each.stored_sessions, each.name) for each in found),
        empty="Nothing is excluded. `oko products exclude FOLDER` keeps a folder out.",
        whole=True,
    )
