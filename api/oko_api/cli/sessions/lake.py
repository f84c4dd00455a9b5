"""`oko lake`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import counted
from oko_api.cli.fleet.starting import progress_bar
from oko_api.cli.output import JsonGroup, say, show, table
from oko_api.cli.values import Text
from oko_api.operations import sessions as operations

if TYPE_CHECKING:
    from oko.lake.listing import RuntimeSources


@click.group(cls=JsonGroup)
def lake() -> None:
    """Where transcripts come from."""


@lake.command()
def sources() -> None:
    """List the agents that can be read, with their roots on this machine."""
    from oko.lake.listing import list_sources

    listed = list_sources(Settings.read())
    show(listed, _print_sources)
    for row in listed:
        if row.error:
            raise Refusal(f"the {row.runtime} sources cannot be listed: {row.error}")


@lake.command()
@click.option("--source", required=True, type=Text(), metavar="AGENT", help="Such as claude.")
@click.option("--root", required=True, type=Path, metavar="PATH", help="From `oko lake sources`.")
@click.option("--skip-malformed", is_flag=True, help="Count malformed lines instead of refusing.")
def adopt(source: str, root: Path, skip_malformed: bool) -> None:
    """Check one root whole, index it, and keep it as a source.

    Through Transcript Lake, this also narrows the Lake's live stream to that root.
    """
    with progress_bar() as on_progress:
        receipt = operations.adoption.adopt(
            Settings.read(), source, str(root), skip_malformed, on_progress
        )
    show(receipt, _print_receipt)


def _print_sources(listed: list[RuntimeSources]) -> None:
    lines: list[tuple[object, ...]] = []
    for row in listed:
        first, *others = row.roots or ["-"]
        lines.append((row.runtime, row.files, "yes" if row.selected else "", first))
        lines += [("", "", "", root) for root in others]
    table(("agent", "files", "adopted", "roots"), lines, "No agents.", whole=True)
    if listed:
        say(f"Reader: {listed[0].reader}", dim=True)


def _print_receipt(receipt: operations.adoption.Receipt) -> None:
    catalogue = receipt.catalogue
    say(f"{receipt.runtime} at {receipt.root}: {receipt.status}", bold=True)
    say(
        f"  files: {receipt.imported:,} imported, {receipt.unchanged:,} unchanged, "
        f"{receipt.conflicting:,} conflicting"
    )
    say(f"  lines: {receipt.rejected:,} rejected, {receipt.pending:,} still being written")
    for name, count in receipt.unknown_types.items():
        say(f"  {counted(count, 'record')} of the unknown type {name}")
    say(
        f"  catalogue: {counted(catalogue.sessions, 'session')}, "
        f"{counted(catalogue.messages, 'message')}, {counted(catalogue.events, 'event')}"
    )
    if receipt.notice:
        say(receipt.notice)
