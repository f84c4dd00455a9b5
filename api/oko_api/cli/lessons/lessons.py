"""`oko lessons`."""

from __future__ import annotations

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oko.effects import NO_RATE
from oko.settings import Settings
from oko.text import counted
from oko_api.cli import options
from oko_api.cli.fleet.starting import PassFlags, pass_flags, run_and_report
from oko_api.cli.judging.coverage import print_usage
from oko_api.cli.lessons.approvals import print_approval
from oko_api.cli.lessons.backtests import backtest
from oko_api.cli.lessons.guard_flags import guard_flags
from oko_api.cli.output import JsonGroup, cell, facts, say, show, show_list
from oko_api.cli.reports.findings import print_brief_quotes, print_quotes
from oko_api.cli.values import Name, Text, Words
from oko_api.filters import Filters
from oko_api.operations import lessons as operations
from oko_api.wording import who

if TYPE_CHECKING:
    from oko.effects import Rate
    from oko.guards.guard import Guard

_lesson_argument = click.argument("lesson", type=Text())


@click.group(cls=JsonGroup)
def lessons() -> None:
    """Rules and guards for your agents, and whether they helped."""


lessons.add_command(backtest)


@lessons.command()
@click.argument("source", required=False, type=Text())
@options.product
@click.option("--everywhere", is_flag=True, help="For each agent's user-level instruction file.")
@click.option(
    "--file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The instruction file, if not the checkout's AGENTS.md or CLAUDE.md.",
)
@pass_flags
def propose(
    source: str | None, product: str | None, everywhere: bool, file: Path | None, flags: PassFlags
) -> None:
    """Draft rules and guards from repeated mistakes, serious defects and preferences.

    SOURCE is the id of any one of those. No file changes until you approve a draft.
    """
    prepared = operations.drafting.prepare(
        Settings.read(), source, product, file and file.absolute(), everywhere=everywhere
    )
    run_and_report(
        partial(operations.drafting.propose, drafting=prepared),
        prepared.request,
        _print_proposed,
        flags,
    )


@lessons.command()
@click.option("--text", required=True, type=Words(), help="The rule, in one line.")
@click.option("--product", type=Name(), metavar="NAME", help="Its repository, if not this one.")
@click.option("--everywhere", is_flag=True, help="For each agent's user-level instruction file.")
@click.option(
    "--file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The instruction file, if not the usual one.",
)
@guard_flags
@options.by
def add(
    text: str,
    product: str | None,
    everywhere: bool,
    file: Path | None,
    guard: Guard | None,
    by: str,
) -> None:
    """Propose a rule of your own, with a guard if you give one. It needs no model."""
    options.not_both(product=product, everywhere=everywhere)
    proposed = operations.adding.add_lesson(
        Settings.read(),
        text,
        product,
        everywhere,
        guard_kind=guard.kind if guard else None,
        guard_pattern=guard.pattern if guard else None,
        by=by,
        directory=Path.cwd(),
        file=file and file.absolute(),
    )
    show(proposed, print_approval)


@lessons.command("list")
@options.product_or_here
@options.until
@options.limit
@options.list_formats
def list_lessons(product: str | None, until: datetime | None, limit: int | None) -> None:
    """List lessons, newest first, each applied one with its effect."""
    found = operations.lessons.list_lessons(Settings.read(), Filters(product=product), limit, until)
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
    """Take a lesson's line out of its files, and end its guard."""
    retired = operations.lessons.retire_lesson(Settings.read(), lesson, reason, by)
    show(retired, lambda _: say(f"{retired.id} is retired"))


@lessons.command()
@_lesson_argument
@click.option(
    "--for", "duration", required=True, type=Name(), metavar="TIME", help="Such as 30m, 2h or 7d."
)
def pause(lesson: str, duration: str) -> None:
    """Pause a lesson's guard for a while. Its rule stays."""
    paused = operations.lessons.pause_lesson(Settings.read(), lesson, duration)
    until = cell(paused.paused_until)
    show(paused, lambda _: say(f"The guard of {paused.id} is paused until {until}"))


@lessons.command()
@_lesson_argument
def resume(lesson: str) -> None:
    """End the pause of a lesson's guard."""
    resumed = operations.lessons.resume_lesson(Settings.read(), lesson)
    show(resumed, lambda _: say(f"The guard of {resumed.id} is in force"))


@lessons.command()
@options.product
def effects(product: str | None) -> None:
    """Compare each mistake's rate before and after its remedy, and count each guard's firings."""
    show(operations.effects.list_effects(Settings.read(), product), _print_effects)


def effect_lines(effect: operations.effects.Effect) -> list[str]:
    lines = [f"before: {_rate(effect.before)}", f"after: {_rate(effect.after)}", effect.verdict]
    if effect.verdict == NO_RATE:
        lines = [f"{NO_RATE}: it is tied to no repeated mistake"]
    if effect.unshaped:
        lines[-1] += f"; later defects not grouped yet: {effect.unshaped:,}"
    if effect.fired:
        lines.append(
            f"its guard fired {counted(effect.fired, 'time')}, last {cell(effect.last_fired)}"
        )
    elif effect.guard:
        lines.append("its guard never fired" if effect.until else "its guard has not fired")
    return lines + [f"recurred: {', '.join(effect.recurrences)}"] * effect.recurred


def _rate(rate: Rate) -> str:
    if rate.per_hundred is None:
        return "no judged message"
    interval = f"95% interval {rate.low:.1f} to {rate.high:.1f}"
    return f"{rate.instances:,} in {rate.messages:,}, {rate.per_hundred:.1f} per 100 ({interval})"


def _print_effects(found: list[operations.effects.Effect]) -> None:
    if not found:
        say("No lesson has been applied and no class closed. `oko lessons propose` drafts some.")
    for effect in found:
        say(f"\n  {effect.id}  {'(retired) ' * bool(effect.until)}{cell(effect.title)}", bold=True)
        period = f"since {cell(effect.since)}"
        if effect.until:
            period = f"from {cell(effect.since)} to {cell(effect.until)}"
        say(f"    {_place(effect.product)}, {period}", dim=True)
        for line in effect_lines(effect):
            say(f"    {line}")


def _print_list(found: list[operations.lessons.Lesson]) -> None:
    if not found:
        say("No lesson has been drafted. `oko lessons propose` does that; `add` takes your own.")
    for lesson in found:
        say(f"\n  {lesson.id}  {cell(lesson.rule)}", bold=True)
        say(f"    {_state_line(lesson)}")
        if lesson.guard:
            say(f"    guard: {cell(_guard_line(lesson))}")
        print_brief_quotes([cited for cited in lesson.evidence if cited.sender == "operator"])
        for line in effect_lines(lesson.effect) if lesson.effect else ():
            say(f"    {line}")


def _place(product: str | None) -> str:
    return f"in {product}" if product else "everywhere"


def _state_line(lesson: operations.lessons.Lesson) -> str:
    paths = ", ".join(lesson.paths)
    if lesson.in_file is False:
        where = f"each of {paths}" if lesson.paths[1:] else paths
        again = f"propose {lesson.source_id}" if lesson.source_id else "add"
        said = (
            "its guard is in force, but its line has gone from"
            if lesson.is_stated
            else "applied, but no longer in"
        )
        return f"{said} {where}; to put it back, retire it and run `oko lessons {again}`"
    if lesson.state == "ignored":
        whose = f"the instructions of {lesson.product}" if lesson.product else "your instructions"
        return f"{whose} say this already, and it is ignored"
    if not lesson.path:
        return f"{lesson.state}, with no file; `oko approvals show {lesson.approval}`"
    if lesson.is_stated:
        paths = f"a guard for what {paths} says"
    if lesson.state == "proposed":
        joint = ":" if lesson.is_stated else " for"
        return f"proposed{joint} {paths}; `oko approvals show {lesson.approval}`"
    return f"{lesson.state}: {paths}"


def _guard_line(lesson: operations.lessons.Lesson) -> str:
    paused = f", paused until {cell(lesson.paused_until)}" if lesson.paused_until else ""
    return f"{lesson.guard}{paused}"


def _print_detail(lesson: operations.lessons.Lesson) -> None:
    say(f"{lesson.id}  {cell(lesson.rule)}", bold=True)
    retired_by = who(lesson.retired_by or "oko")
    facts(
        {
            "state": _state_line(lesson),
            "holds": _place(lesson.product),
            "guard": lesson.guard and _guard_line(lesson),
            "from": lesson.source_id or ("you" if lesson.source == "user" else None),
            "mistake": lesson.shape and f"{lesson.shape_id}, {lesson.shape}",
            "drafted by": lesson.judged_by and who(lesson.judged_by),
            "applied": lesson.applied_at,
            "retired": lesson.retired_at and f"{cell(lesson.retired_at)}, by {retired_by}",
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
        say(f"Nothing was drafted: {operations.drafting.NOTHING_TO_DRAFT}.")
    for skipped in report.skipped:
        say(f"{skipped.source}: {cell(skipped.cause)}")
    print_usage(report.usage)
