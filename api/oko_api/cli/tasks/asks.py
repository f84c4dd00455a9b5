"""`oko asks`. Programs call these without a flag, so all but the list print JSON by default."""

from __future__ import annotations

from datetime import datetime

import click

from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.output import JsonGroup, facts, show, table
from oko_api.cli.values import Text
from oko_api.operations import tasks as operations


@click.group(cls=JsonGroup)
def asks() -> None:
    """Questions that agents put to you."""


@asks.command()
@click.option("--from", "asked_by", required=True, type=Text(), help="Who asks.")
@click.option(
    "--subject", required=True, type=Text(), help="Free text, or a task's or defect's id."
)
@click.option("--question", required=True, type=Text(), help="What is asked.")
@click.option("--detail", type=Text(), help="What helps to answer it.")
@click.option("--choice", "choices", multiple=True, type=Text(), help="An answer to offer.")
@options.json_or_plain
def ask(
    asked_by: str, subject: str, question: str, detail: str | None, choices: tuple[str, ...]
) -> None:
    """Record a question for you to answer."""
    asked = operations.asks.put_ask(Settings.read(), asked_by, subject, question, detail, choices)
    show(asked, _print)


@asks.command("list")
@click.option("--open", "only_open", is_flag=True, help="Only the unanswered ones.")
@options.until
@options.limit
def list_asks(only_open: bool, until: datetime | None, limit: int | None) -> None:
    """List asks, newest first."""
    show(operations.asks.list_asks(Settings.read(), only_open, limit, until), _print_list)


@asks.command("show")
@click.argument("name", metavar="ID", type=Text())
@options.json_or_plain
def show_ask(name: str) -> None:
    """Print an ask, with its answer if it has one."""
    show(operations.asks.show_ask(Settings.read(), name), _print)


@asks.command()
@click.argument("name", metavar="ID", type=Text())
@click.option("--text", required=True, type=Text(), help="Your answer.")
@click.option(
    "--on", "place", default="cli", show_default=True, type=Text(), help="Where it was given."
)
@options.json_or_plain
def answer(name: str, text: str, place: str) -> None:
    """Answer an ask. The answer is kept as your steering, in the session ask-ID."""
    show(operations.asks.answer_ask(Settings.read(), name, text, place), _print)


@asks.command()
@click.argument("name", metavar="ID", type=Text())
@click.option("--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Default: no limit.")
@options.json_or_plain
def wait(name: str, timeout: float | None) -> None:
    """Wait until an ask is answered, and print it."""
    found = operations.asks.wait_for_answer(Settings.read(), name, timeout)
    show(found, _print)
    if found.standing != "answered":
        raise Refusal(f"ask {found.ask.id} has no answer after {timeout:g} s; it stays open")


def _print(found: operations.asks.AskStatus) -> None:
    shown = found.ask
    facts(
        {
            "id": shown.id,
            "standing": found.standing,
            "from": shown.asked_by,
            "subject": shown.subject,
            "question": shown.question,
            "detail": shown.detail,
            "choices": " | ".join(shown.choices) or None,
            "answer": shown.answer,
            "answered on": shown.answered_on,
        }
    )


def _print_list(found: list[operations.asks.AskStatus]) -> None:
    table(
        ("id", "standing", "from", "time", "question"),
        ((e.ask.id, e.standing, e.ask.asked_by, e.ask.asked_at, e.ask.question) for e in found),
        empty="No such asks are recorded.",
    )
