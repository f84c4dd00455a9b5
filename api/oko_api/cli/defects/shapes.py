"""`oko shapes`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from oko.settings import Settings
from oko.text import counted
from oko_api.cli import options
from oko_api.cli.fleet.starting import PassFlags, pass_flags, run_and_report
from oko_api.cli.judging.coverage import print_causes, print_usage
from oko_api.cli.output import JsonGroup, cell, chosen_form, say, show, show_list
from oko_api.cli.reports.findings import print_defects, print_shapes, print_tasks
from oko_api.cli.values import Text
from oko_api.filters import Filters
from oko_api.operations import defects as operations
from oko_api.wording import NOT_JUDGED

if TYPE_CHECKING:
    from oko_store.defects.shapes import ShapeEntry


@click.group(cls=JsonGroup)
def shapes() -> None:
    """The mistakes that keep coming back."""


@shapes.command("list")
@options.filters
@options.limit
@options.list_formats
def list_shapes(filters: Filters, limit: int | None) -> None:
    """List mistakes across repositories, those with the most open instances first."""
    from oko_store.defects.shapes import ShapeEntry

    # Programs rely on one entry for each id, with that product's own counts.
    is_text = chosen_form() == "text"
    read = operations.shapes.list_habits if is_text else operations.shapes.list_shapes
    found = read(Settings.read(), filters, limit)
    show_list(found, ShapeEntry, _print_list)


@shapes.command("show")
@click.argument("shape", type=Text(), metavar="MISTAKE")
@options.product
def show_shape(shape: str, product: str | None) -> None:
    """Print a mistake with its instances, their quotes, and its reviews.

    The text counts every repository unless you name one. The JSON counts only the id's own.
    """
    found = operations.shapes.show_shape(Settings.read(), shape, product)
    show(found, lambda _: _print_detail(found, product))


@shapes.command()
@click.argument("shape", type=Text(), metavar="MISTAKE")
@click.argument("into", type=Text())
@options.product
def merge(shape: str, into: str, product: str | None) -> None:
    """Make MISTAKE another name of INTO, in every repository and for good."""
    merged = operations.shapes.merge_shapes(Settings.read(), shape, into, product)
    show(merged, lambda _: _print_detail(merged, product))


@shapes.command()
@options.product
@pass_flags
def reconcile(product: str | None, flags: PassFlags) -> None:
    """Find the mistake behind each defect, and give repeated ones to adopted sessions."""
    request = operations.reconciliation.reconcile_request(product)
    run_and_report(operations.reconciliation.reconcile, request, _print_reconciliation, flags)


def _print_list(found: list[ShapeEntry]) -> None:
    if not found:
        say("No such mistake is recorded. `oko run` finds defects, and the mistake behind each.")
    print_shapes(found, with_waiting=operations.shapes.has_executors(Settings.read()))


def _print_detail(own: operations.shapes.ShapeDetail, product: str | None) -> None:
    shape = own if product else operations.shapes.across_products(Settings.read(), own)
    print_shapes([shape], quoted=0, with_waiting=operations.shapes.has_executors(Settings.read()))
    print_defects(sorted(shape.members, key=lambda defect: defect.rank), most=None)
    for review in shape.reviews:
        say(
            f"\n  Review of {review.defect_id} at {review.repository}@{review.commit[:12]}",
            bold=True,
        )
        say(f"    construct: {cell(review.construct)}")
        for path in review.paths_found:
            state = "still present" if path in review.paths_remaining else "removed"
            say(f"    {cell(path)}: {state}")


def _print_reconciliation(report: operations.reconciliation.Reconciliation) -> None:
    grouped = f"{counted(report.shaped, 'defect')} grouped by mistake now"
    say(f"{grouped}, {report.unshaped:,} {NOT_JUDGED}", bold=True)
    print_causes(report.causes)
    print_usage(report.usage)
    if report.tasks:
        tasks = counted(len(report.tasks), "open task")
        say(f"{tasks} to prevent a repeated mistake, {report.pending:,} waiting", bold=True)
    print_tasks(report.tasks)
