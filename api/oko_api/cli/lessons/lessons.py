"""`oko lessons`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.fleet.starting import PassFlags, pass_flags, run_and_report
from oko_api.cli.judging.coverage import print_usage
from oko_api.cli.lessons.backtests import backtest
from oko_api.cli.output import JsonGroup, cell, facts, say, show, show_list
from oko_api.cli.reports.findings import print_brief_quotes, print_quotes
from oko_api.cli.values import Text
from oko_api.filters import Filters
from oko_api.operations import lessons as operations

if TYPE_CHECKING:
    from oko.effects import Rate

_lesson_argument = click.argument("lesson", type=Text())


@click.group(cls=JsonGroup)
def lessons() -> None:
    """Rules against repeated mistakes, and whether they helped."""


lessons.add_command(backtest)


@lessons.command()
@click.argument("shape", required=False, type=Text())
@options.product
@click.option(
    "--file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The instruction file, if not the checkout's AGENTS.md or CLAUDE.md.",
)
@pass_flags
def propose(shape: str | None, product: str | None, file: Path | None, flags: PassFlags) -> None:
    """Draft a rule against each repeated shape. No file changes until you approve one."""
    prepared = operations.drafting.prepare(
        Settings.read(), shape, product, file and file.absolute()
    )
    run_and_report(
        partial(operations.drafting.propose, drafting=prepared),
        prepared.request,
        _print_proposed,
        flags,
    )


@lessons.command("list")
@options.product
@options.limit
@options.list_formats
def list_lessons(product: str | None, limit: int | None) -> None:
    """List lessons, newest first, each applied one with its effect."""
    found = operations.lessons.list_lessons(Settings.read(), Filters(product=product), limit)
    show_list(found, operations.lessons.Lesson, _print_list)


@lessons.command("show")
@_lesson_argument
def show_lesson(lesson: str) -> None:
    """Print a lesson with its quotes and its effect."""
    show(operations.lessons.show_lesson(Settings.read(), lesson), _print_detail)


@lessons.command()
@_lesson_argument
@options.reason
@options.by
def retire(lesson: str, reason: str | None, by: str) -> None:
    """Take a lesson's line out of its file."""
    retired = operations.lessons.retire_lesson(Settings.read(), lesson, reason, by)
    show(retired, lambda _: say(f"{retired.id} is retired"))


@lessons.command()
@options.product
def effects(product: str | None) -> None:
    """Compare each mistake's rate before and after its lesson, or the closing of its class."""
    show(operations.lessons.list_effects(Settings.read(), product), _print_effects)


def effect_lines(effect: operations.lessons.Effect) -> list[str]:
    lines = [f"before: {_rate(effect.before)}", f"after: {_rate(effect.after)}", effect.verdict]
    if effect.unshaped:
        lines[-1] += f"; later defects with no shape yet: {effect.unshaped:,}"
    return lines + [f"recurred: {', '.join(effect.recurrences)}"] * effect.recurred


def _rate(rate: Rate) -> str:
    if rate.per_hundred is None:
        return "no judged message"
    interval = f"95% interval {rate.low:.1f} to {rate.high:.1f}"
    return f"{rate.instances:,} in {rate.messages:,}, {rate.per_hundred:.1f} per 100 ({interval})"


def _print_effects(found: list[operations.lessons.Effect]) -> None:
    if not found:
        say("No lesson has been applied and no class closed. `oko lessons propose` drafts some.")
    for effect in found:
        say(f"\n  {effect.id}  {effect.shape}", bold=True)
        say(f"    in {effect.product}, since {cell(effect.since)}", dim=True)
        for line in effect_lines(effect):
            say(f"    {line}")


def _print_list(found: list[operations.lessons.Lesson]) -> None:
    if not found:
        say("No lesson has been drafted. `oko lessons propose` does that for repeated mistakes.")
    for lesson in found:
        say(f"\n  {lesson.id}  {cell(lesson.rule)}", bold=True)
        say(f"    {_state_line(lesson)}")
        print_brief_quotes([cited for cited in lesson.evidence if cited.sender == "operator"])
        for line in effect_lines(lesson.effect) if lesson.effect else ():
            say(f"    {line}")


def _state_line(lesson: operations.lessons.Lesson) -> str:
    if lesson.in_file is False:
        again = f"`oko lessons propose {lesson.shape_id}`"
        return f"applied, but no longer in {lesson.path}; to put it back, retire it and run {again}"
    return {
        "proposed": f"proposed for {lesson.path}; `oko approvals show {lesson.approval}`",
        "ignored": f"the instructions of {lesson.product} say this already, and it is ignored",
    }.get(lesson.state, f"{lesson.state}: {lesson.path}")


def _print_detail(lesson: operations.lessons.Lesson) -> None:
    say(f"{lesson.id}  {cell(lesson.rule)}", bold=True)
    facts(
        {
            "state": _state_line(lesson),
            "shape": lesson.shape and f"{lesson.shape_id}, {lesson.shape}",
            "drafted by": lesson.judged_by,
            "applied": lesson.applied_at,
            "retired": lesson.retired_at and f"{cell(lesson.retired_at)}, by {lesson.retired_by}",
            "because": lesson.retired_because,
        }
    )
    for line in effect_lines(lesson.effect) if lesson.effect else ():
        say(line)
    print_quotes(lesson.evidence)


def _print_proposed(report: operations.drafting.Proposed) -> None:
    if report.lessons:
        _print_list(report.lessons)
        say()
    elif not (report.skipped or report.refusal):
        say("No open mistake has been seen in two sessions. `oko shapes list` shows the shapes.")
    for skipped in report.skipped:
        say(f"{skipped.shape}: {cell(skipped.cause)}")
    print_usage(report.usage)
