"""`oko products`."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.hints import nothing_indexed
from oko_api.cli.output import JsonGroup, show, table
from oko_api.cli.sessions.exclusions import exclude
from oko_api.cli.values import Name, Words
from oko_api.operations import sessions as operations

if TYPE_CHECKING:
    from oko_store.sessions.products import ProductEntry


@click.group(cls=JsonGroup, commands=[exclude])
def products() -> None:
    """Your repositories, and the folders to keep out."""


@products.command("list")
@options.period
def list_products(since: datetime | None, until: datetime | None) -> None:
    """List repositories, the busiest first.

    A period counts only the sessions active in it, and leaves out a repository with none.
    """
    show(operations.products.list_products(Settings.read(), since, until), _print)


@products.command("map")
@click.argument("folder", type=Words())
@click.argument("product", type=Name(), required=False, metavar="[REPOSITORY]")
@click.option("--remove", is_flag=True, help="Drop the folder's mapping.")
def map_folder(folder: str, product: str | None, remove: bool) -> None:
    """Give a repository the work in a folder, below it and in its worktrees, past and future."""
    if remove == (product is not None):
        raise click.UsageError("give a repository or --remove")
    mapped = operations.products.map_folder(Settings.read(), Path(folder).expanduser(), product)
    show(mapped, _print)


@products.command()
@click.argument("product", type=Name(), metavar="REPOSITORY")
@click.argument("into", type=Name())
def merge(product: str, into: str) -> None:
    """Make REPOSITORY another name of INTO, for good."""
    show(operations.products.merge_products(Settings.read(), product, into), _print)


def _print(found: list[ProductEntry]) -> None:
    table(
        ("repository", "sessions", "open defects", "mapped folders and other names"),
        ((p.name, p.sessions, p.open_defects, ", ".join(p.folders + p.merged)) for p in found),
        empty=nothing_indexed("repositories"),
        whole=True,
    )
