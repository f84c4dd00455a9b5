"""`oko lessons backtest`, and the backtest that a proposal shows."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

import click

from oko.guards.guard import CHECK_BEFORE_FINISH, Guard, flag_of
from oko.lake.naming import short_key
from oko.settings import Settings
from oko.text import counted
from oko_api.cli import options
from oko_api.cli.lessons.guard_flags import guard_flags
from oko_api.cli.output import JsonCommand, cell, chosen_form, say, show
from oko_api.cli.values import Text
from oko_api.operations import lessons as operations

if TYPE_CHECKING:
    from oko_actors.registers.backtests import Backtest, Hit

_SHOWN = 5


@click.command(cls=JsonCommand)
@click.argument("lesson", required=False, type=Text())
@guard_flags
@options.product
@click.option("--all", "everything", is_flag=True, help="Print every hit, as --json does.")
def backtest(
    lesson: str | None, guard: Guard | None, product: str | None, everything: bool
) -> None:
    """Show what a lesson's guard, or any other, would have stopped in your history."""
    most = None if everything or chosen_form() == "json" else _SHOWN
    kind, pattern = (guard.kind, guard.pattern) if guard else (None, None)
    found = operations.backtests.backtest_guard(
        Settings.read(), lesson, kind, pattern, product, most
    )
    show(found, lambda _: print_backtest(found, lesson, most=most))


def print_backtest(
    found: Backtest, lesson: str | None = None, *, most: int | None = _SHOWN, indent: str = ""
) -> None:
    is_check = found.guard.kind == CHECK_BEFORE_FINISH
    verb, noun = ("held back", "turn") if is_check else ("stopped", "call")
    where = f" of {cell(found.product)}" if found.product else ""
    say(f"{indent}Backtest of the guard that {cell(found.guard)}", bold=True)
    if not found.tested:
        say(f"{indent}It is not tested: Oko holds no {noun}{where} to try. `oko run` reads them.")
        return
    tested = f"{counted(found.tested, noun)} in {counted(found.sessions, 'session')}{where}"
    say(f"{indent}Tested on {tested}.", dim=True)
    for said, incidents in ((f"would have {verb}", found.stopped), ("misses", found.missed)):
        if incidents:
            say(f"{indent}It {said} {counted(len(incidents), 'incident')}:")
        for incident in incidents:
            say(f"{indent}  {incident.defect}  {cell(incident.title)}")
            _print_hits(incident.quotes[:most], f"{indent}    ", incident.defect)
    noun = f"other {noun}" if found.stopped or found.missed else noun
    amount = f"{counted(found.other_count, noun)}:" if found.other_count else f"no {noun}."
    say(f"{indent}It would have {verb} {amount}")
    _print_hits(found.others[:most], f"{indent}  ")
    hidden = found.other_count - len(found.others[:most])
    hidden += sum(len(each.quotes) - len(each.quotes[:most]) for each in found.stopped)
    if hidden:
        flags = [flag_of(found.guard.kind), found.guard.pattern]
        flags += ["--product", found.product] if found.product else []
        again = cell(shlex.join([lesson] if lesson else flags))
        say(f"{indent}{hidden:,} more: `oko lessons backtest {again} --all`", dim=True)


def _print_hits(hits: list[Hit], indent: str, defect: str | None = None) -> None:
    for hit in hits:
        cited = f", cited by {hit.cited_by}" if hit.cited_by not in (None, defect) else ""
        say(f"{indent}“{cell(hit.quote)}”")
        say(f"{indent}  {short_key(hit.session_key)}, {cell(hit.at)}{cited}", dim=True)
