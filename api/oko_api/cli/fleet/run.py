"""`oko run`."""

from __future__ import annotations

import click

from oko.model.declaration import chosen_service
from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.fleet.starting import PassFlags, pass_flags, run_and_report
from oko_api.cli.output import JsonCommand, is_interactive, note
from oko_api.cli.reports.run_report import print_run
from oko_api.filters import Filters
from oko_api.operations import fleet as operations


@click.command(cls=JsonCommand)
@options.pass_filters
@click.option("--no-judge", is_flag=True, help="Index and queue only; ask no model.")
@options.rejudge
@options.yes
@pass_flags
def run(filters: Filters, no_judge: bool, rejudge: bool, yes: bool, flags: PassFlags) -> None:
    """Index your transcripts, judge what is new, and report the findings."""

    options.not_both(no_judge=no_judge, rejudge=rejudge)
    request = operations.run.run_request(filters, judge=not no_judge, rejudge=rejudge)
    spends = rejudge or not (no_judge or flags.detach)
    asks = is_interactive() and spends and not (yes or flags.dry_run)
    if is_first := asks and chosen_service(Settings.read()) is None:
        from oko_api.cli.fleet.setup import lead_to_a_judge

        note("No judge is chosen yet, so these are the first steps of `oko setup`.\n")
        lead_to_a_judge(Settings.read())
    run_and_report(operations.run.run, request, print_run, flags, asks=asks, is_first=is_first)
