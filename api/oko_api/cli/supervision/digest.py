"""`oko sessions digest` and `oko sessions read`."""

from __future__ import annotations

from contextlib import suppress
from datetime import UTC, datetime

import click

from oko.refusals import Refusal
from oko.settings import Settings
from oko.times import typed_duration
from oko_api.cli import options
from oko_api.cli.output import JsonCommand, cell, facts, say, say_verbatim, show
from oko_api.cli.values import Text, Words
from oko_api.operations import supervision as operations

_COMMAND = "oko sessions digest"


@click.command(cls=JsonCommand)
@click.argument("session", type=Text(), required=False, metavar="ID")
@click.option(
    "--since",
    type=Text(),
    metavar="TIME",
    help="An age (30d), or a time such as 2026-01-01T08:00:00Z.",
)
@options.socket
@options.json_or_plain
def digest(session: str | None, since: str | None, socket: str | None) -> None:
    """Say what a session did since a moment, from the end of its own transcript."""
    if not session:
        raise click.UsageError(f"{_COMMAND} requires <id>")
    if since is None:
        raise click.UsageError(f"{_COMMAND} requires --since <text>")
    start = _instant(since)
    show(operations.digest.digest(Settings.read(), session, start, socket), _print_lines)


@click.command(cls=JsonCommand)
@click.argument("session", type=Text(), metavar="ID")
@click.option("--text", type=Words(), help="Your account of what it did.")
@click.option(
    "--place",
    "--cite",
    "places",
    multiple=True,
    type=Text(),
    metavar="ID",
    help="A place of its digest; can be repeated.",
)
@options.since("Where that digest began.")
@options.by
def read(
    session: str, text: str | None, places: tuple[str, ...], since: datetime | None, by: str
) -> None:
    """Keep a reading that cites a digest's places. With no --text, print the last one."""
    if bool(text) != bool(places):
        raise click.UsageError("a reading needs --text and at least one --place")
    if text:
        reading = operations.digest.keep_reading(
            Settings.read(), session, since, text, [*places], by
        )
    else:
        reading = operations.digest.last_reading(Settings.read(), session)
    show(reading, _print_reading)


def _instant(given: str) -> datetime:
    with suppress(Refusal):
        return datetime.now(UTC) - typed_duration(given)
    try:
        moment = datetime.fromisoformat(given.upper())
        if moment.tzinfo is None:
            raise ValueError("it names no time zone")
        return moment.astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise click.UsageError(
            f"{_COMMAND} --since takes an RFC 3339 time such as 2026-01-01T08:00:00Z; "
            f"{cell(given)} is not one: {error}"
        ) from None


def _print_lines(result: object) -> None:
    from oko.documents import document

    fields = document(result)
    assert isinstance(fields, dict)
    for key, entry in sorted(fields.items(), key=lambda item: isinstance(item[1], list)):
        if isinstance(entry, list) and key != "places":
            say(f"{key}: {len(entry)}", bold=True)
            if entry:
                say("\n".join(f"  {_line(each)}" for each in entry))
        else:
            say(f"{key}: {_line(entry)}")


def _line(entry: object) -> str:
    if isinstance(entry, list):
        return ", ".join(map(_line, entry)) or "-"
    if not isinstance(entry, dict):
        return cell(entry)
    place = [f"{entry['place']['at']} [{entry['place']['id']}]"] if "place" in entry else []
    rest = (
        f"{key}: {_line(each)}"
        for key, each in entry.items()
        if key != "place" and each is not None
    )
    return "  ".join([*place, *rest])


def _print_reading(reading: operations.digest.KeptReading) -> None:
    say(f"{reading.session}, read by {reading.read_by} up to {cell(reading.until)}", bold=True)
    say_verbatim(reading.text)
    facts({"places": ", ".join(reading.places), "stale": reading.stale})
