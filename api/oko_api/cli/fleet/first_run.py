"""The step of `oko setup` that judges the newest sessions, and prints each as it is done."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from oko.lake.naming import short_key
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import counted, one_line
from oko_api.cli.fleet.starting import progress_bar
from oko_api.cli.judging.coverage import cost_of
from oko_api.cli.output import age, cell, say
from oko_api.cli.reports.findings import print_defects, print_tasks
from oko_api.operations import fleet as operations
from oko_api.wording import agent_name

if TYPE_CHECKING:
    from oko.lake.history import History
    from oko_store.sessions.sessions import Session

_SHOWN = 3


def judge_newest(settings: Settings, history: History, count: int, *, asks: bool) -> str | None:
    """Tells the cost, and judges. Returns the first cause of anything that was left pending."""
    with progress_bar() as on_progress:
        first = operations.first_run.plan(settings, history, count, on_progress)
    if first.too_long:
        price = f"oko run --session {short_key(first.too_long[0].session_key)} --dry-run"
        passed = counted(len(first.too_long), "long session")
        say(f"To keep this short, it passes over {passed}; `{price}` prices the newest.")
    if not first.sessions:
        if not first.too_long:
            say("The newest transcripts are left out, or hold nothing that you typed.")
        return None
    messages = counted(sum(each.messages for each in first.sessions), "message")
    say(f"{counted(len(first.sessions), 'session')}, with {messages} of yours.")
    if first.cost.calls:
        for session in first.sessions:
            say(f'  {cell(session.product)}: "{one_line(session.opening or "", 60)}"', dim=True)
        say(f"This asks {first.service} in about {cost_of(first.cost)}.")
        if asks and not click.confirm("Judge them now?", default=True, err=True):
            say("No model was asked. `oko products exclude NAME` leaves a repository out.")
            return None
    else:
        say("They are judged already, so this costs nothing.")
    reports = [_judge(settings, session) for session in first.sessions]
    _print_totals(reports)
    return next(filter(None, (report.refusal for report in reports)), None)


def _judge(settings: Settings, session: Session) -> operations.run.RunReport:
    when = f", {age(session.last_at)}" if session.last_at else ""
    say(f"\n{cell(session.product)}, with {agent_name(session.runtime)}{when}", bold=True)
    say(f'  "{one_line(session.opening or "", 74)}"', dim=True)
    with progress_bar() as on_progress:
        report = operations.run.run(
            settings, operations.first_run.request_for(session), on_progress
        )
    if report.refusal and not (any(report.judged.values()) or report.coverage.reading.judged):
        raise Refusal(f"{report.refusal}. `oko setup` tries again, and offers the other judges")
    _print_findings(report, session)
    return report


def _print_findings(report: operations.run.RunReport, session: Session) -> None:
    so_far = "" if report.complete else " so far; some of it is not judged yet"
    say(f"  {_counts([report])} in {counted(session.messages, 'message')}{so_far}")
    print_tasks(report.unfinished[:_SHOWN], with_product=False)
    print_defects(sorted(report.defects, key=lambda defect: defect.rank)[:_SHOWN])
    for found, lists in (
        (report.unfinished, "tasks list --open"),
        (report.defects, "defects list"),
    ):
        if others := len(found[_SHOWN:]):
            command = f"oko {lists} --session {short_key(session.session_key)}"
            say(f"\n  `{command}` has {others:,} more.")


def _print_totals(reports: list[operations.run.RunReport]) -> None:
    from oko_store.judging.calls import Usage

    say(f"\nIn all: {_counts(reports)} in {counted(len(reports), 'session')}", bold=True)
    if (used := Usage.total(each for report in reports for each in report.usage.values())).calls:
        say(f"That took {cost_of(used)}.")
    if any(report.small_local_judge for report in reports):
        say("A small local model judged here, and is often wrong: read the quotes.")


def _counts(reports: list[operations.run.RunReport]) -> str:
    tasks = counted(sum(len(report.unfinished) for report in reports), "unfinished task")
    return f"{tasks} and {counted(sum(len(report.defects) for report in reports), 'defect')}"
