"""`oko routines`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Literal

import click

from oko.settings import Settings
from oko.text import duration
from oko_api import wording
from oko_api.cli.fleet.passes import print_pass
from oko_api.cli.fleet.starting import PassFlags, pass_flags, run_and_report
from oko_api.cli.output import JsonGroup, cell, say, show, table
from oko_api.cli.reports.notify import notify
from oko_api.cli.values import Count, Dollars, Text
from oko_api.operations import fleet as operations

if TYPE_CHECKING:
    from oko_store.fleet.routines import Limits

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_name_argument = click.argument("name", type=Text())


def _interval(_context: click.Context, _option: click.Parameter, value: str | None) -> int | None:
    if value is None:
        return None
    if not (given := re.fullmatch(r"([1-9][0-9]{0,3})([smhd])", value)):
        raise click.BadParameter(f"{cell(value)} is not an interval such as 30s, 15m, 6h or 1d")
    return int(given[1]) * _SECONDS[given[2]]


@click.group(commands=[notify], cls=JsonGroup)
def routines() -> None:
    """The passes that start themselves while `oko workers run` is up."""


@routines.command("list")
def list_routines() -> None:
    """List the routines, each with its schedule and its last run."""
    show(operations.routines.list_routines(Settings.read()), _print_routines)


@routines.command("set")
@click.argument("name", type=Text(), required=False)
@click.option("--every", callback=_interval, metavar="INTERVAL", help="Such as 15m, 6h or 1d.")
@click.option("--daily-tokens", type=Count(0, 10**15), help="What all ticks may spend in a day.")
@click.option("--daily-cost", type=Dollars("none"), help="The same in US dollars, or none.")
@click.option("--keep-days", type=Count(0, 36_500), help="How long passes and prompts are kept.")
def set_routine(
    name: str | None,
    every: int | None,
    daily_tokens: int | None,
    daily_cost: float | Literal["none"] | None,
    keep_days: int | None,
) -> None:
    """Set a routine's schedule, or the limits that all of them share."""
    sets_limits = (daily_tokens, daily_cost, keep_days) != (None, None, None)
    if name and every and not sets_limits:
        _change(name, every_seconds=every)
    elif sets_limits and not (name or every):
        limits = operations.routines.set_limits(
            Settings.read(), daily_tokens, keep_days, daily_cost
        )
        show(limits, _print_limits)
    else:
        raise click.UsageError(
            "give NAME with --every, or --daily-tokens, --daily-cost or --keep-days alone"
        )


@routines.command()
@_name_argument
def pause(name: str) -> None:
    """Start no more of a routine's runs. One that is under way goes on."""
    _change(name, paused=True)


@routines.command()
@_name_argument
def resume(name: str) -> None:
    """Put a paused routine back on its schedule."""
    _change(name, paused=False)


@routines.command("run")
@_name_argument
@pass_flags
def run_routine(name: str, flags: PassFlags) -> None:
    """Run a routine now. The daily budget does not count it."""
    request = operations.passes.routine_request(name)
    run_and_report(operations.passes.run_to_end, request, print_pass, flags)


def _change(name: str, every_seconds: int | None = None, paused: bool | None = None) -> None:
    changed = operations.routines.change_routine(Settings.read(), name, every_seconds, paused)
    show(changed, lambda _: _print_routines([changed]))


def _print_routines(found: list[operations.routines.Routine]) -> None:
    rows = ((r.name, duration(r.every_seconds), _next(r), _last(r)) for r in found)
    table(("routine", "every", "next", "last run"), rows, empty="")
    _print_limits(found[0].limits)


def _next(routine: operations.routines.Routine) -> object:
    if routine.running:
        return f"running {routine.running}"
    return "paused" if routine.paused else routine.due_at or "once workers run"


def _last(routine: operations.routines.Routine) -> str | None:
    if (run := routine.last_run) is None:
        return None
    stage = ", with a failure" if run.state == "done" else f" at {run.stage}"
    failure = f"{stage}: {run.refusal}" if run.refusal else ""
    return f"{run.id}, {cell(run.ended_at)}, {run.state}{failure}"


def _print_limits(limits: Limits) -> None:
    say(
        f"Routines spent {wording.spent_today(limits)}. "
        f"Passes and prompts are kept for {limits.keep_days:,} days.",
        dim=True,
    )
