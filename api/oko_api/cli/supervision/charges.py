"""`oko charges`."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from oko.settings import Settings
from oko.text import counted
from oko_api.cli import options
from oko_api.cli.fleet.starting import progress_bar
from oko_api.cli.output import JsonGroup, cell, say, show
from oko_api.cli.values import FOLDER, Text, Words
from oko_api.operations import supervision as operations

if TYPE_CHECKING:
    from oko_store.supervision.charges import Charge


@click.group(cls=JsonGroup)
def charges() -> None:
    """Compiler errors, traced to the commit, session and model that made them."""


@charges.command("import")
@click.option("--repo", required=True, type=FOLDER, help="Where the compiler ran.")
@click.option(
    "--revision", required=True, type=Words(), metavar="REV", help="The commit that it built."
)
@click.argument("file", type=click.File("rb"))
def import_charges(repo: Path, revision: str, file: BinaryIO) -> None:
    """Read the errors of rustc, gcc or clang, tsc, go or mypy from FILE, or - for stdin."""
    output = file.read(operations.charges.MOST_BYTES + 1)
    with progress_bar() as on_progress:
        report = operations.charges.import_charges(
            Settings.read(), repo, revision, output, on_progress
        )
    show(report, _print_imported)


@charges.command("list")
@options.session()
@options.product_or_here
@options.until
@click.option("--unresolved", is_flag=True, help="Only those that could not be traced.")
def list_charges(
    session: str | None, product: str | None, unresolved: bool, until: datetime | None
) -> None:
    """List charges, newest first."""
    found = operations.charges.list_charges(Settings.read(), session, product, unresolved, until)
    show(found, lambda _: _print_charges(found) if found else say("No such charges are recorded."))


@charges.command()
@click.argument("charge", type=Text())
@click.option("--session", type=Words(), metavar="ID", help="The session that made its commit.")
@click.option("--nobody", is_flag=True, help="No agent made it.")
@options.by
def assign(charge: str, session: str | None, nobody: bool, by: str) -> None:
    """Say who made a charge's commit, where no transcript does."""
    if nobody == (session is not None):
        raise click.UsageError("give --session ID or --nobody")
    show(operations.charges.assign_charge(Settings.read(), charge, session, by), _print_charges)


def _print_imported(report: operations.charges.Imported) -> None:
    counts = (
        f"{counted(report.errors, 'error')}, {report.new:,} new, {report.unresolved:,} unresolved"
    )
    say(f"{report.revision}: {counts}", bold=True)
    if not report.errors:
        say("The file holds no error in the form of rustc, gcc, clang, tsc, go or mypy.")
    _print_charges(report.charges)


def _print_charges(found: list[Charge]) -> None:
    for charge in found:
        say(f"{charge.id}  {cell(charge.path)}:{charge.line}: {cell(charge.message)}")
        maker = (
            f"unresolved: {charge.unresolved}"
            if charge.unresolved
            else charge.session or "no agent's"
        )
        parts = (charge.commit and f"{charge.repository}@{charge.commit[:12]}", maker, charge.model)
        say("    " + cell(", ".join(filter(None, parts))), dim=True)
