"""`oko oneoff` and `oko index sync`."""

from __future__ import annotations

from functools import partial

import click

from oko.one_offs import Category
from oko.settings import Settings
from oko.text import counted
from oko_api.cli import options
from oko_api.cli.fleet.starting import PassFlags, pass_flags, run_and_report
from oko_api.cli.judging.coverage import print_unread, print_usage
from oko_api.cli.output import (
    JsonGroup,
    cell,
    chosen_form,
    is_interactive,
    note,
    say,
    show,
    table,
    write_document,
)
from oko_api.cli.reports.findings import print_one_offs
from oko_api.cli.reports.run_report import print_intake
from oko_api.cli.spreadsheet import as_csv
from oko_api.cli.values import Text
from oko_api.filters import Filters
from oko_api.operations import defects as operations

_EACH_CATEGORY = 5


@click.group(cls=JsonGroup)
def index() -> None:
    """The catalogue of sessions."""


@index.command()
@options.pass_filters
@options.rejudge
@options.yes
@pass_flags
def sync(filters: Filters, rejudge: bool, yes: bool, flags: PassFlags) -> None:
    """Index your transcripts, and have the model find the one-off repairs in what has changed."""
    request = operations.index_sync.sync_request(filters, rejudge=rejudge)
    asks = rejudge and not yes and is_interactive()
    run_and_report(operations.index_sync.sync, request, _print_sync, flags, asks=asks)


@click.group(cls=JsonGroup)
def oneoff() -> None:
    """What was repaired by hand while its cause remained."""


@oneoff.command("list")
@click.option("--all", "everything", is_flag=True, help="Every finding, as --json always gives.")
@click.option("--without-commit", is_flag=True, help="Only those that no commit followed.")
@click.option("--category", type=Text(), metavar="NAME", help="Only this category.")
@options.filters
@options.limit
@options.list_formats
def list_one_offs(
    everything: bool,
    without_commit: bool,
    category: str | None,
    filters: Filters,
    limit: int | None,
) -> None:
    """List one-off repairs, the most repeated category first."""
    from oko_store.defects.one_offs import OneOffFinding

    report = operations.one_offs.list_one_offs(
        Settings.read(), filters, category, without_commit, limit
    )
    if chosen_form() == "csv":
        write_document(as_csv(OneOffFinding, report.findings))
        if report.pending:
            note(f"This leaves out {counted(report.pending_sessions, 'session')} not judged yet.")
    else:
        each = None if everything else _EACH_CATEGORY
        show(report, lambda _: print_one_offs(report, each))


@oneoff.command()
def categories() -> None:
    """Describe each category, and the operation that should own it."""
    show(operations.one_offs.categories(Settings.read()), _print)


@oneoff.command()
def rules() -> None:
    """Show each category's policy, with made-up examples."""
    show(operations.one_offs.categories(Settings.read()), partial(_print, examples=True))


@oneoff.command()
@click.option("--gate", metavar="COMMAND", help="A PreToolUse hook, in place of the declared one.")
def check(gate: str | None) -> None:
    """Ask your gate whether it would refuse each example. No example is run."""
    report = operations.one_offs.check_gate(Settings.read(), gate)
    show(report, _print_check, refusal=report.refusal)


def _print(found: list[Category], *, examples: bool = False) -> None:
    for category in found:
        say(category.name, bold=True)
        say(f"  {category.policy}")
        say(f"  should be owned by: {cell(category.owner)}", dim=True)
        for example in category.examples if examples else ():
            say(f"  $ {cell(example)}")


def _print_check(report: operations.one_offs.GateCheck) -> None:
    answers = ((answer.outcome, answer.category, answer.example) for answer in report.examples)
    table(("gate", "category", "example"), answers, empty="No category has an example.")


def _print_sync(report: operations.index_sync.SyncReport) -> None:
    print_one_offs(report, each=2)
    say()
    print_intake(report.intake)
    print_usage(report.usage)
    print_unread(report.coverage)
