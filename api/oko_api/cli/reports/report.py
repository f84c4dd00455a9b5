"""`oko report` and `oko brief`."""

from datetime import datetime
from pathlib import Path

import click

from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.output import JsonCommand, chosen_form, print_json, say, show, write_document
from oko_api.cli.periods import explain_empty
from oko_api.cli.reports import layout
from oko_api.cli.values import Count, Name, as_time
from oko_api.operations import reports as operations


@click.command(cls=JsonCommand)
@click.option(
    "--since",
    default="7d",
    show_default=True,
    metavar="TIME",
    callback=as_time,
    help="An age, date or time.",
)
@options.product
@options.formats("markdown", "html")
def report(since: datetime, product: str | None) -> None:
    """Say what was asked, finished and left open, and what keeps going wrong. It asks no model."""
    found = operations.report.report(Settings.read(), since, product)
    form = chosen_form()
    if form == "json":
        print_json(found)
    elif form == "text":
        say(layout.as_text(found).rstrip())
    else:
        write_document((layout.as_html if form == "html" else layout.as_markdown)(found))
    explain_empty(since, product)


@click.command(cls=JsonCommand)
@click.option("--product", type=Name(), metavar="NAME", help="If not the current checkout's.")
@click.option(
    "--max-tokens",
    type=Count(100, 100_000),
    default=1500,
    show_default=True,
    help="The most that it may take.",
)
def brief(product: str | None, max_tokens: int) -> None:
    """Print owed work, faults, preferences and corrections for an agent, or nothing if none."""
    if product is None:
        found = operations.brief.brief_for_checkout(Settings.read(), Path.cwd(), max_tokens)
    else:
        found = operations.brief.brief(Settings.read(), product, max_tokens)
    show(found, lambda _: say(found.text) if found.text else None)
