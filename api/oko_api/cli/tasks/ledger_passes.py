"""`oko tasks derive`, `verify` and `control`."""

from __future__ import annotations

from dataclasses import astuple
from typing import TYPE_CHECKING

import click

from oko.settings import Settings
from oko.text import counted
from oko_api.cli.judging.coverage import (
    print_causes,
    print_failed_sessions,
    print_unread,
    print_usage,
)
from oko_api.cli.options import (
    PassOptions,
    Text,
    filter_options,
    pass_options,
    rejudge_option,
    whole_or_one,
)
from oko_api.cli.output import cell, say, table
from oko_api.cli.reports.findings import SHOWN, print_tasks
from oko_api.filters import Filters

if TYPE_CHECKING:
    from oko_api.operations.tasks.derivation import Derivation
    from oko_api.operations.tasks.verdicts import ControlReport, VerifyReport


@click.command()
@whole_or_one
@click.option("--write", is_flag=True, help="Store the tasks. Without it they are only counted.")
@pass_options
def derive(filters: Filters, write: bool, options: PassOptions) -> None:
    """Index, and work out from the readings which task carries each message. Asks no model."""
    from oko_api.cli.fleet.starting import carry_out
    from oko_api.operations.tasks import derivation

    order = derivation.derivation_order(filters, write=write)
    carry_out(derivation.derive, order, _print_derivation, options)


@click.command()
@click.argument("task", required=False, type=Text())
@filter_options
@rejudge_option
@pass_options
def verify(task: str | None, filters: Filters, rejudge: bool, options: PassOptions) -> None:
    """Have the model say whether each task without a current verdict was done."""
    from oko_api.cli.fleet.starting import carry_out
    from oko_api.operations.tasks import verdicts

    order = verdicts.verify_order(Settings.read(), filters, task, rejudge=rejudge)
    carry_out(verdicts.verify, order, _print_verified, options)


@click.command()
@filter_options
@pass_options
def control(filters: Filters, options: PassOptions) -> None:
    """Bring the ledger up to date: index, read, derive and verify."""
    from oko_api.cli.fleet.starting import carry_out
    from oko_api.operations.tasks import verdicts

    carry_out(verdicts.run_control, verdicts.control_order(filters), _print_control, options)


def _print_derivation(report: Derivation) -> None:
    counts = report.by_runtime | ({"all": report.totals} if len(report.by_runtime) > 1 else {})
    table(
        ("runtime", "sessions", "messages", "read", "unread", "unattached", "tasks"),
        ((runtime, *astuple(own)) for runtime, own in counts.items()),
        empty="No operator messages were read.",
    )
    print_failed_sessions(report.failed_sessions)
    print_unread(report.coverage)
    say(
        "The ledger is stored." if report.written else "The ledger is as it was; --write stores it."
    )


def _print_verified(report: VerifyReport) -> None:
    telling_first = sorted(report.tasks, key=lambda t: (t.state == "done", t.basis == "unproven"))
    print_tasks(telling_first[:SHOWN])
    if len(report.tasks) > SHOWN:
        say(f"\n  `oko tasks list` shows the other {len(report.tasks) - SHOWN:,}.")
    states = ", ".join(f"{count:,} {state}" for state, count in report.states.items() if count)
    judged = f"{counted(report.judged, 'task')} judged now, {report.pending:,} pending"
    say(f"\n{judged}. In all: {states or 'none'}.", bold=True)
    print_causes(report.causes)
    print_usage(report.usage)
    print_unread(report.coverage)


def _print_control(report: ControlReport) -> None:
    say(f"{report.pass_id}: {counted(len(report.reading['read']), 'message')} read", bold=True)
    _print_verified(report)
    for failure in report.failures[:SHOWN]:
        say(f"Failed at {failure['stage']}: {cell(failure['cause'])}")
