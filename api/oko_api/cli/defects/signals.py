"""`oko reflection signals`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from oko.labels import PRIORITIES
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.cli.options import MOST_HOURS, Amount, Name, Text, Words, by_option, json_option
from oko_api.cli.output import cell, say, show
from oko_api.operations import defects as operations

if TYPE_CHECKING:
    from oko_actors.stages.signals import SignalReading

_WOULD = {"record": "a pass would record its class defect", "note": "a pass would note it on {}"}
_DID = {"record": "recorded {}", "note": "noted on {}"}


@click.group()
def signals() -> None:
    """Measures of the registers that show a missing system, past levels that you declare."""


@signals.command()
@click.option("--name", required=True, type=Name(), help="Declaring it again replaces it.")
@click.option(
    "--measure", required=True, type=Text(), help="Such as class_instances; see the manual."
)
@click.option(
    "--window-hours", type=Amount(MOST_HOURS), metavar="N", help="For a measure over time."
)
@click.option(
    "--level", required=True, type=Amount(10**9), metavar="N", help="The most that is no finding."
)
@click.option("--product", required=True, type=Name(), help="The one that is measured.")
@click.option("--shape", required=True, type=Name(), help="The class's shape, by name or id.")
@click.option("--title", required=True, type=Words(), help="The class defect's sentence.")
@click.option("--impact", required=True, type=Words(), help="What it costs.")
@click.option("--mechanism", required=True, type=Words(), help="What would end it.")
@click.option("--priority", type=click.Choice(PRIORITIES), default="normal", show_default=True)
@by_option
@json_option
def declare(as_json: bool, **fields: Any) -> None:
    """Name a measure, the level past which it is a finding, and the defect to record then."""
    reading = operations.signals.declare(Settings.read(), **fields)
    show(reading, as_json, lambda _: _print([reading], _WOULD))


@signals.command("list")
@json_option
def list_signals(as_json: bool) -> None:
    """Read every signal, and say what a pass would do."""
    _report(operations.signals.list_signals(Settings.read()), as_json, _WOULD)


@signals.command("pass")
@json_option
def run_pass(as_json: bool) -> None:
    """Record the class defect of each signal past its level, or note the open one."""
    _report(operations.signals.run_pass(Settings.read()), as_json, _DID)


@signals.command()
@click.argument("name", type=Text(), required=False, metavar="[SIGNAL|DEFECT]")
@click.option("--dry-run", is_flag=True, help="Close nothing.")
@json_option
def remaining(name: str | None, dry_run: bool, as_json: bool) -> None:
    """List the subjects still past each level, and close a class defect that has none."""
    readings = operations.signals.remaining(Settings.read(), name, dry_run)
    closed = sorted({str(reading.defect) for reading in readings if reading.closed})
    _report(readings, as_json, _WOULD | {"note": "{} stays open"}, closed)


@signals.command()
@click.argument("name", type=Text())
@json_option
def remove(name: str, as_json: bool) -> None:
    """Drop a declaration. A class defect that it recorded stays."""
    show(
        operations.signals.remove(Settings.read(), name), as_json, lambda _: say(f"Removed {name}")
    )


def _report(
    readings: Sequence[SignalReading],
    as_json: bool,
    actions: dict[str, str],
    closed: Sequence[str] = (),
) -> None:
    show(readings, as_json, lambda _: _print(readings, actions, closed))
    for reading in readings:
        if reading.unreadable:
            raise Refusal(reading.unreadable)


def _print(
    readings: Sequence[SignalReading], actions: dict[str, str], closed: Sequence[str] = ()
) -> None:
    if not readings:
        say("No signal is declared. `oko reflection signals declare` adds one.")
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
        say(f"  {cell(reading.unreadable or action)}", dim=True)
    for defect in closed:
        say(f"Closed {defect}")
