"""`oko reflection signals`."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.output import JsonGroup, cell, say, show
from oko_api.cli.values import MOST_HOURS, Amount, Name, Text, Words
from oko_api.operations import defects as operations

if TYPE_CHECKING:
    from oko_actors.stages.signals import SignalReading

_WOULD = {"record": "a pass would record its class defect", "note": "a pass would note it on {}"}
_DID = {"record": "recorded {}", "note": "noted on {}"}


@click.group(cls=JsonGroup)
def signals() -> None:
    """Measures of tasks and defects that show a missing system, past levels that you declare."""


@signals.command()
@click.option("--name", required=True, type=Name(), help="Declaring it again replaces it.")
@click.option(
    "--measure", required=True, type=Text(), help="Such as class_instances; see the manual."
)
@click.option("--window-hours", type=Amount(MOST_HOURS), help="For a measure over time.")
@click.option("--level", required=True, type=Amount(10**9), help="The most that is no finding.")
@click.option("--product", required=True, type=Name(), help="The repository that is measured.")
@click.option("--shape", required=True, type=Name(), help="The class's mistake, by name or id.")
@click.option("--title", required=True, type=Words(), help="The class defect's sentence.")
@click.option("--impact", required=True, type=Words(), help="What it costs.")
@click.option("--mechanism", required=True, type=Words(), help="What would end it.")
@options.priority
@options.by
def declare(**fields: Any) -> None:
    """Name a measure, the level past which it is a finding, and the defect to record then."""
    reading = operations.signals.declare(Settings.read(), **fields)
    show(reading, lambda _: _print([reading], _WOULD))


@signals.command("list")
@options.period
def list_signals(since: datetime | None, until: datetime | None) -> None:
    """Read every signal, and say what a pass would do.

    A period keeps to the signals declared in it. Each is still read as it stands now.
    """
    _report(operations.signals.list_signals(Settings.read(), since, until), _WOULD)


@signals.command("pass")
def run_pass() -> None:
    """Record the class defect of each signal past its level, or note the open one."""
    _report(operations.signals.run_pass(Settings.read()), _DID)


@signals.command()
@click.argument("name", type=Text(), required=False, metavar="[SIGNAL|DEFECT]")
@click.option("--dry-run", is_flag=True, help="Close nothing.")
def remaining(name: str | None, dry_run: bool) -> None:
    """List the subjects still past each level, and close a class defect that has none."""
    readings = operations.signals.remaining(Settings.read(), name, dry_run)
    closed = sorted({str(reading.defect) for reading in readings if reading.closed})
    _report(readings, _WOULD | {"note": "{} stays open"}, closed)


@signals.command()
@click.argument("name", type=Text())
def remove(name: str) -> None:
    """Drop a declaration. A class defect that it recorded stays."""
    show(operations.signals.remove(Settings.read(), name), lambda _: say(f"Removed {name}"))


def _report(
    readings: Sequence[SignalReading], actions: dict[str, str], closed: Sequence[str] = ()
) -> None:
    show(readings, lambda _: _print(readings, actions, closed))
    for reading in readings:
        if reading.unreadable:
            raise Refusal(reading.unreadable)


def _print(
    readings: Sequence[SignalReading], actions: dict[str, str], closed: Sequence[str] = ()
) -> None:
    if not readings:
        say("No such signal is declared. `oko reflection signals declare` adds one.")
    for reading in readings:
        value = "unreadable" if reading.value is None else reading.value
        say(
            f"{reading.name}: {reading.measure} in {reading.product} is {value}, "
            f"level {reading.level:g}",
            bold=True,
        )
        for subject in reading.subjects:
            say(f"  {subject.subject}, {subject.value}: {cell(', '.join(subject.members))}")
        action = actions.get(reading.action, "within its level").format(reading.defect)
        if reading.watches_nothing:
            action = f"it watches nothing: {reading.watches_nothing}"
        say(f"  {cell(reading.unreadable or action)}", dim=True)
    for defect in closed:
        say(f"Closed {defect}")
