"""`oko defects`: the verbs that take a repair from its review to its release."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import counted
from oko_api.cli.defects.defect_changes import defect_argument, print_state
from oko_api.cli.options import Name, Text, Words, by_option, json_option, product_option
from oko_api.cli.output import cell, facts, say, show
from oko_api.cli.reports.findings import print_tasks

if TYPE_CHECKING:
    from oko_api.operations.defects.repairs import Audited, Released
    from oko_api.operations.defects.shape_review import ShapeReview

_REVISION = "REPOSITORY@COMMIT"
_revision_option = click.option(
    "--revision", required=True, type=Words(), metavar=_REVISION, help="The repair's commit."
)


@click.command("shape-review")
@defect_argument
@_revision_option
@click.option(
    "--construct", type=Words(), help="The code to look for, in place of a model's choice."
)
@click.option(
    "--no-construct", is_flag=True, help="Say that the repair replaced nothing that recurs."
)
@by_option
@json_option
def shape_review(
    defect: str, revision: str, construct: str | None, no_construct: bool, by: str, as_json: bool
) -> None:
    """Search the commit and its parent for the construct that the repair replaced."""
    from oko_api.cli.fleet.starting import progress_bar
    from oko_api.operations.defects.shape_review import Reviewer, review_shape

    if construct and no_construct:
        raise click.UsageError("give --construct or --no-construct, not both")
    reviewer = Reviewer(by, construct) if construct or no_construct else None
    with progress_bar() as on_progress:
        review = review_shape(Settings.read(), defect, revision, reviewer, on_progress)
    show(review, as_json, _print_review)


@click.command()
@defect_argument
@_revision_option
@click.option("--detail", required=True, type=Words(), help="What the repair does.")
@click.option(
    "--session", type=Text(), metavar="ID", help="Who made it, if not the defect's owner."
)
@by_option
@json_option
def repaired(
    defect: str, revision: str, detail: str, session: str | None, by: str, as_json: bool
) -> None:
    """Record a repair. It needs a shape review at the same revision."""
    from oko_api.operations.defects.repairs import record_repair

    show(
        record_repair(Settings.read(), defect, revision, detail, session, by), as_json, print_state
    )


@click.command()
@click.option("--product", required=True, type=Name(), metavar="NAME")
@click.option(
    "--revision", type=Words(), metavar=_REVISION, help="The release; else any tag is one."
)
@click.option("--close", is_flag=True, help="Close the defects whose repairs it carries.")
@click.option("--tasks", is_flag=True, help="Also report on their mechanism tasks.")
@json_option
def released(product: str, revision: str | None, close: bool, tasks: bool, as_json: bool) -> None:
    """Say which repairs a release carries."""
    from oko_api.operations.defects import repairs

    report = repairs.released(Settings.read(), product, revision, close=close, tasks=tasks)
    show(report, as_json, _print_released)
    if report.unreadable:
        raise Refusal(report.unreadable[0])


@click.command()
@click.option(
    "--session", type=Text(), metavar="ID", help="Those in the checkout that it works in."
)
@product_option
@json_option
def audit(session: str | None, product: str | None, as_json: bool) -> None:
    """Check each unreleased repair in its checkout, and name an executor to audit it."""
    from oko_api.operations.defects.repairs import audit_repairs

    if session and product:
        raise click.UsageError("give --session or --product, not both")
    found = audit_repairs(Settings.read(), session, product)
    show(found, as_json, _print_audit)
    for repair in found:
        if repair.unreadable:
            raise Refusal(f"{repair.id}: {repair.unreadable}")


def _print_review(review: ShapeReview) -> None:
    say(f"{review.defect_id} at {review.revision}", bold=True)
    facts(
        {
            "shape": review.shape,
            "its other open instances": ", ".join(review.other_instances) or None,
            "construct": review.construct or "none that could stand elsewhere",
            "named by": review.judged_by,
        }
    )
    if review.construct:
        say(f"Found in {counted(len(review.paths_found), 'path')}:")
    for path in review.paths_found:
        say(f"  {cell(path)}: {'still present' if path in review.paths_present else 'removed'}")
    print_tasks([review.task] if review.task else [])


def _print_released(report: Released) -> None:
    if not (report.carried or report.waiting or report.unreadable):
        say(f"No repair of {report.product} awaits a release.")
    for each in report.carried:
        state = "closed" if each.closed else each.cause or "--close closes it"
        say(f"{each.id} is carried by {each.release}: {cell(state)}")
    if report.waiting:
        say(f"In no release yet: {', '.join(report.waiting)}")
    for task in report.tasks:
        say(
            f"{task.task} is "
            + ("done" if task.closed else f"not done: {cell('; '.join(task.missing))}")
        )
    for cause in report.unreadable:
        say(f"Unreadable: {cell(cause)}")


def _print_audit(found: list[Audited]) -> None:
    if not found:
        say("No repair awaits an audit.")
    for repair in found:
        say(f"{repair.id}  {cell(repair.title)}", bold=True)
        facts(
            {
                "  repair": repair.revision
                + ", which HEAD does not hold" * (repair.on_head is False),
                "  made by": repair.repaired_by,
                "  construct still in": ", ".join(repair.paths_present or ()) or None,
                "  auditor": repair.auditor or f"none: {repair.pending_cause}",
                "  unreadable": repair.unreadable,
            }
        )


COMMANDS = [shape_review, repaired, released, audit]
