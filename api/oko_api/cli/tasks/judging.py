"""`oko tasks`: the verbs that read messages, derive tasks and verify them."""

from __future__ import annotations

from dataclasses import astuple

import click

from oko.labels import KINDS
from oko.settings import Settings
from oko.text import counted
from oko_api.cli import options
from oko_api.cli.fleet.starting import PassFlags, pass_flags, run_and_report
from oko_api.cli.fleet.status import print_judge
from oko_api.cli.hints import filtered
from oko_api.cli.judging.coverage import (
    print_causes,
    print_failed_sessions,
    print_unread,
    print_usage,
)
from oko_api.cli.output import JsonCommand, cell, is_interactive, say, show, table
from oko_api.cli.reports.findings import SHOWN, print_messages, print_tasks
from oko_api.cli.values import Text
from oko_api.filters import Filters, MessageName
from oko_api.operations import tasks as operations
from oko_api.wording import NOT_JUDGED, agent_name, state_counts


@click.command(cls=JsonCommand)
@options.limit
@options.pass_filters
@pass_flags
def read(limit: int | None, filters: Filters, flags: PassFlags) -> None:
    """Have the model read the indexed messages that have no reading, oldest first."""
    request = operations.readings.reading_request(filters, limit)
    run_and_report(
        operations.readings.read_messages,
        request,
        _print_read,
        flags,
        refusal_prefix="the model could not read the next message: ",
    )


@click.command(cls=JsonCommand)
@click.argument("words", nargs=-1, type=Text(), metavar="[MESSAGE] KIND")
@options.place
@click.option("--kind", "given_kind", type=click.Choice(KINDS), help="Instead of KIND.")
@click.option("--frustrated/--calm", default=None, help="Default: as it was read before.")
@options.by
def kind(
    words: tuple[str, ...],
    place: MessageName | None,
    given_kind: str | None,
    frustrated: bool | None,
    by: str,
) -> None:
    """Record what a message is. This outranks the model's reading.

    MESSAGE is an id from `oko messages list`, or a unique prefix of one.
    """
    *ids, chosen = (*words, given_kind) if given_kind else words or ("",)
    if chosen not in KINDS:
        raise click.UsageError(f"KIND is one of {', '.join(KINDS)}")
    named = options.one_message(place, ids)
    recorded = operations.readings.record_kind(
        Settings.read(), named.name, chosen, frustrated, by, named.ordinal
    )
    show(recorded, lambda one: print_messages([one]))


@click.command(cls=JsonCommand)
@click.option("--probe", is_flag=True, help="Ask the model now, and record what happens.")
def judge(probe: bool) -> None:
    """Show the judge's last recorded health, or probe it."""
    from oko_api.operations.fleet import status
    from oko_api.operations.judging import gateway

    if not probe:
        show(status.judge_status(Settings.read()), print_judge)
        return
    seen = gateway.probe(Settings.read())
    outcome = "answered" if seen.healthy else "failed"
    show(seen, lambda _: say(f"{seen.service} {outcome}"), refusal=seen.failure)


def _print_read(report: operations.readings.ReadReport) -> None:
    for refused in report.answers["refused"] if report.answers else ():
        say(f"Not kept: {refused['cause']}")
    for message in report.read:
        say(f"{message.message_id}  {message.session_key} #{message.ordinal}  {message.kind}")
    say(f"{counted(len(report.read), 'message')} read, {report.coverage.remaining:,} unread")
    print_causes(report.coverage.causes)
    print_usage(report.usage)
    if not report.read and not report.coverage.remaining:
        say("`oko run --no-judge` indexes new messages.", dim=True)


@click.command(cls=JsonCommand)
@options.session_or_all
@click.option("--write", is_flag=True, help="Store the tasks. Without it they are only counted.")
@pass_flags
def derive(filters: Filters, write: bool, flags: PassFlags) -> None:
    """Index, and work out from the readings which task each message belongs to. Asks no model."""
    request = operations.derivation.derivation_request(filters, write=write)
    run_and_report(operations.derivation.derive, request, _print_derivation, flags)


@click.command(cls=JsonCommand)
@click.argument("task", required=False, type=Text())
@options.pass_filters
@options.rejudge
@options.yes
@pass_flags
def verify(task: str | None, filters: Filters, rejudge: bool, yes: bool, flags: PassFlags) -> None:
    """Have the model say whether each task without a current verdict was done.

    A named TASK is always asked about again.
    """
    request = operations.verdicts.verify_request(Settings.read(), filters, task, rejudge=rejudge)
    asks = rejudge and not yes and is_interactive()
    run_and_report(operations.verdicts.verify, request, _print_verified, flags, asks=asks)


@click.command(cls=JsonCommand)
@options.pass_filters
@pass_flags
def control(filters: Filters, flags: PassFlags) -> None:
    """Bring the tasks up to date: index, read, derive and verify."""
    request = operations.verdicts.control_request(filters)
    run_and_report(operations.verdicts.run_control, request, _print_control, flags)


def _print_derivation(report: operations.derivation.Derivation) -> None:
    counts = report.by_runtime | ({"all": report.totals} if len(report.by_runtime) > 1 else {})
    table(
        ("agent", "sessions", "messages", "read", "unread", "unattached", "tasks"),
        ((agent_name(runtime), *astuple(own)) for runtime, own in counts.items()),
        empty="None of your messages were read.",
    )
    print_failed_sessions(report.failed_sessions)
    print_unread(report.coverage)
    say(
        "The tasks are stored."
        if report.written
        else "Nothing is stored; --write stores the tasks."
    )


def _print_verified(report: operations.verdicts.VerifyReport) -> None:
    telling_first = sorted(report.tasks, key=lambda t: (t.state == "done", t.basis == "unproven"))
    print_tasks(telling_first[:SHOWN])
    if len(report.tasks) > SHOWN:
        say(f"\n  {filtered('tasks list')} shows the other {len(report.tasks) - SHOWN:,}.")
    judged = f"{counted(report.judged, 'task')} judged now, {report.pending:,} {NOT_JUDGED}"
    say(f"\n{judged}. In all: {state_counts(report.states)}.", bold=True)
    print_causes(report.causes)
    print_usage(report.usage)
    print_unread(report.coverage)


def _print_control(report: operations.verdicts.ControlReport) -> None:
    say(f"{report.pass_id}: {counted(len(report.reading['read']), 'message')} read", bold=True)
    _print_verified(report)
    for failure in report.failures[:SHOWN]:
        say(f"Failed at {failure['stage']}: {cell(failure['cause'])}")


COMMANDS = [read, kind, judge, derive, verify, control]
