"""`oko reflection`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from oko.settings import Settings
from oko.text import counted, one_line
from oko_api.cli import options
from oko_api.cli.defects.signals import signals
from oko_api.cli.fleet.starting import PassFlags, pass_flags, run_and_report
from oko_api.cli.judging.coverage import print_causes, print_usage
from oko_api.cli.output import JsonGroup, place_of, say, show, show_list, table
from oko_api.cli.reports.findings import print_defects
from oko_api.cli.reports.run_report import print_intake
from oko_api.cli.values import Name, Text, Words
from oko_api.filters import Filters
from oko_api.operations import defects as operations
from oko_api.wording import NOT_JUDGED, state_words

if TYPE_CHECKING:
    from oko_store.defects.reflections import ReflectionEntry


@click.group(commands=[signals], cls=JsonGroup)
def reflection() -> None:
    """Whether a message, an observation or a measure shows a defect."""


@reflection.command()
@options.pass_filters
@pass_flags
def scan(filters: Filters, flags: PassFlags) -> None:
    """Index transcripts and queue their messages, without asking a model."""
    request = operations.reflection.scan_request(filters)
    run_and_report(operations.reflection.reflect, request, _print_report, flags)


@reflection.command()
@click.option("--source", type=Text(), metavar="ID", help="One entry of `oko reflection list`.")
@options.pass_filters
@pass_flags
def process(source: str | None, filters: Filters, flags: PassFlags) -> None:
    """Judge the queued messages and observations, and record the defects that they show."""
    request = operations.reflection.process_request(Settings.read(), filters, source)
    run_and_report(operations.reflection.reflect, request, _print_report, flags)


@reflection.command()
@options.pass_filters
@pass_flags
def run(filters: Filters, flags: PassFlags) -> None:
    """Scan, then process."""
    request = operations.reflection.scan_and_process_request(filters)
    run_and_report(operations.reflection.reflect, request, _print_report, flags)


@reflection.command()
@click.option("--machine", required=True, type=Name(), help="Where it happened.")
@click.option("--service", required=True, type=Name(), help="What failed.")
@click.option("--operation", required=True, type=Words(), help="What it was doing.")
@click.option("--cause", required=True, type=Words(), help="The error, as it was reported.")
@click.option("--state", required=True, type=Words(), help="How it was left.")
@click.option("--product", type=Name(), help="Its repository; by default, the service's name.")
def observe(product: str | None, **fields: str) -> None:
    """Keep a failure of a machine or a service for `process` to judge. It asks no model."""
    kept = operations.reflection.observe(Settings.read(), product=product, **fields)
    show(kept, lambda _: say(f"{kept.id}: {state_words(kept.state)}" + ", as before" * kept.reused))


@reflection.command("list")
@click.option("--pending", is_flag=True, help="Only those with no judgment, and why.")
@options.filters
@options.limit
@options.list_formats
def list_entries(pending: bool, filters: Filters, limit: int | None) -> None:
    """List each message with its judgment, its defect, or why it is not judged yet."""
    from oko_api.operations.sessions import catalogue
    from oko_store.defects.reflections import ReflectionEntry

    found = catalogue.list_reflections(Settings.read(), filters, pending, limit)
    show_list(found, ReflectionEntry, _print_entries)


def _print_report(report: operations.reflection.ReflectionReport) -> None:
    for session in report.sessions:
        say(f"{session.session_key}  {counted(session.sources, 'source')}")
    if report.defects:
        say(counted(len(report.defects), "new defect"), bold=True)
        print_defects(sorted(report.defects, key=lambda defect: defect.rank))
        say()
    sources = counted(report.sources, "source")
    say(f"{sources}: {report.judged:,} judged now, {report.pending:,} {NOT_JUDGED}", bold=True)
    print_causes(report.causes)
    print_usage(report.usage)
    if report.intake:
        print_intake(report.intake)


def _print_entries(entries: list[ReflectionEntry]) -> None:
    def row(entry: ReflectionEntry) -> tuple[object, ...]:
        words = entry.quote
        if entry.pending_cause:
            words = f'"{one_line(words, 24)}": {entry.pending_cause}'
        place = place_of(entry.session_key, entry.ordinal)
        return entry.id, place, state_words(entry.state), entry.defect, words

    headings = ("id", "message", "state", "defect", "words, and why not judged")
    table(headings, map(row, entries), empty="No entries. `oko reflection scan` queues messages.")
