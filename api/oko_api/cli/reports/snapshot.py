"""`oko stats snapshot` and `oko frustration scan`."""

from __future__ import annotations

import click

from oko.settings import Settings
from oko.text import counted
from oko_api.cli import options
from oko_api.cli.judging.coverage import print_unread
from oko_api.cli.output import JsonGroup, facts, say, show
from oko_api.cli.reports.findings import print_messages
from oko_api.filters import Filters
from oko_api.operations import reports as operations
from oko_api.wording import NOT_JUDGED, state_counts


@click.group(cls=JsonGroup)
def stats() -> None:
    """Totals."""


@stats.command()
@options.filters
def snapshot(filters: Filters) -> None:
    """Count messages, tasks, defects and one-off repairs. Asks no model."""
    show(operations.snapshot.snapshot(Settings.read(), filters), _print_snapshot)


@click.group(cls=JsonGroup)
def frustration() -> None:
    """Where you lost patience with an agent."""


@frustration.command()
@options.filters
@options.limit
def scan(filters: Filters, limit: int | None) -> None:
    """List the messages that were read as frustrated. Asks no model."""
    show(operations.snapshot.scan_frustration(Settings.read(), filters, limit), _print_scan)


def _print_snapshot(found: operations.snapshot.Snapshot) -> None:
    left_out = f", leaving out {counted(found.pending_sessions, 'session')} {NOT_JUDGED}"
    facts(
        {
            "sessions": f"{found.sessions:,}",
            "messages": f"{found.messages:,}, of which {found.read:,} read",
            "kinds": state_counts(found.kinds),
            "frustrated": f"{found.frustrated:,}",
            "tasks": state_counts(found.tasks),
            "defects": state_counts(found.defects),
            "one-off repairs": f"{found.one_offs:,}{left_out if found.pending_sessions else ''}",
        }
    )
    print_unread(found.coverage)


def _print_scan(found: operations.snapshot.FrustrationScan) -> None:
    if found.messages:
        print_messages(found.messages)
    say(f"{found.frustrated:,} of {counted(found.read, 'message')} read as frustrated", bold=True)
    print_unread(found.coverage)
