"""`oko report` and `oko brief`."""

from datetime import datetime
from pathlib import Path

import click

from oko.refusals import Unavailable
from oko.settings import Settings
from oko_api import update, wording
from oko_api.cli import options
from oko_api.cli.hints import filtered_pass
from oko_api.cli.output import (
    JsonCommand,
    cell,
    chosen_form,
    note,
    print_json,
    say,
    say_verbatim,
    show,
    write_document,
)
from oko_api.cli.periods import explain_empty
from oko_api.cli.reports import layout
from oko_api.cli.values import Count, Name, imply
from oko_api.operations import reports as operations


@click.command(cls=JsonCommand)
@options.since("An age, date or time. By default, a week before its end.")
@options.until
@options.product
@options.here
@click.option("--line", is_flag=True, help="Only count what needs you, for a status line.")
@options.formats("markdown", "html")
def report(
    since: datetime | None, until: datetime | None, product: str | None, here: bool, line: bool
) -> None:
    """Say what needs you, then what a period's work came to. It asks no model.

    `--format markdown` writes an update that can be sent as it is.
    """
    form = chosen_form()
    if line:
        if since or until or form != "text":
            raise click.UsageError("--line takes only --here or --product")
        options.not_both(product=product, here=here)
        _print_line(product, Path.cwd() if here else None)
        return
    options.check_period(since, until)
    product = options.chosen_product(product, here)
    found = operations.report.report(Settings.read(), since, product, until)
    if since is None:
        imply("since", cell(found.period.since).replace(" ", "T") if until else "7d")
    if form == "json":
        print_json(found)
    elif form == "text":
        say(layout.as_text(found).rstrip())
    else:
        write_document((layout.as_html if form == "html" else update.as_markdown)(found))
    if form == "markdown" and (missing := update.left_out(found)):
        judge = f" {filtered_pass('run')} judges what is new."
        note(missing + judge * bool(found.coverage.reading.pending))
    if not found.coverage.sessions:
        explain_empty(found.period.since, product)


def _print_line(product: str | None, checkout: Path | None) -> None:
    try:
        said = wording.need_counts(operations.glance.glance(Settings.read(), product, checkout))
    except Unavailable as why:  # silence would say that nothing needs the operator
        said = str(why)
    if said:
        say_verbatim(f"Oko: {said}")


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
    show(found, lambda _: say_verbatim(found.text) if found.text else None)
