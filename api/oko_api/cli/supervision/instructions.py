"""`oko instructions`."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

import click

from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.fleet.starting import PassFlags, pass_flags, run_and_report
from oko_api.cli.judging.coverage import print_usage
from oko_api.cli.output import JsonGroup, cell, say, show
from oko_api.cli.reports.findings import print_brief_quotes
from oko_api.cli.values import Text
from oko_api.operations import supervision as operations
from oko_api.wording import state_words

if TYPE_CHECKING:
    from oko_store.supervision.sends import Instruction


@click.group(cls=JsonGroup)
def instructions() -> None:
    """The sends that are bound to a defect, and whether each was followed."""


@instructions.command("list")
@options.session()
@click.option("--defect", type=Text(), metavar="ID", help="Only this defect.")
@options.until
def list_instructions(session: str | None, defect: str | None, until: datetime | None) -> None:
    """List instructions, oldest first, each with its verdict or why it has none."""
    show(
        operations.instructions.list_instructions(Settings.read(), session, defect, until=until),
        _print_list,
    )


@instructions.command()
@options.session()
@pass_flags
def settle(session: str | None, flags: PassFlags) -> None:
    """Find each sent turn, and ask whether the ensuing operations followed it."""
    request = operations.instructions.settle_request(Settings.read(), session)
    run_and_report(operations.instructions.settle, request, _print_settled, flags)


def _print_list(found: list[Instruction]) -> None:
    if not found:
        say("No instruction has been sent. `oko sessions send --defect` sends one.")
    for each in found:
        state = state_words(each.state) + ", charged" * bool(each.charged_at)
        say(f"{each.id}  {each.defect} to {each.session}, {cell(each.sent_at)}: {state}", bold=True)
        say(f"    {cell(each.pending_cause or each.reason)}")
        print_brief_quotes(each.evidence)


def _print_settled(report: operations.instructions.Settled) -> None:
    _print_list(report.instructions)
    print_usage(report.usage)
