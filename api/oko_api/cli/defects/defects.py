"""`oko defects`: reading the register, changing it by hand, and a repair's way to its release."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from oko.labels import FORMS, OPEN_DEFECT_STATES, SEVERITIES
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import counted
from oko_api import wording
from oko_api.cli import options
from oko_api.cli.fleet.starting import progress_bar
from oko_api.cli.output import JsonGroup, cell, chosen_form, facts, say, show, show_each, show_list
from oko_api.cli.reports.findings import (
    defect_state,
    print_defects,
    print_minor_mended,
    print_quotes,
    print_tasks,
)
from oko_api.cli.values import Label, Name, Text, Words
from oko_api.filters import Filters
from oko_api.operations import defects as operations
from oko_api.wording import SEVERITY_HELP

if TYPE_CHECKING:
    from oko_store.defects.defect_lists import Defect

_defect_argument = click.argument("defect", type=Text())
_defects_argument = click.argument("ids", nargs=-1, required=True, type=Text(), metavar="DEFECT...")
_REVISION = "REPOSITORY@COMMIT"
_revision_option = click.option(
    "--revision", required=True, type=Words(), metavar=_REVISION, help="The repair's commit."
)


@click.group(cls=JsonGroup)
def defects() -> None:
    """What your agents got wrong, with the words that show it."""


@defects.command("list")
@options.filters
@click.option("--open", "only_open", is_flag=True, help="Only those not closed or dismissed.")
@click.option(
    "--all", "everything", is_flag=True, help="Also the withdrawn, and mended minor ones."
)
@click.option("--form", "forms", multiple=True, type=Label(FORMS), help="Can be repeated.")
@click.option(
    "--severity",
    "severities",
    multiple=True,
    type=Label(SEVERITIES),
    help=f"{SEVERITY_HELP} Can be repeated.",
)
@click.option("--noticed/--unnoticed", default=None, help="Whether you pointed it out.")
@click.option("--mended/--unmended", default=None, help="Whether it has been put right.")
@options.limit
@options.list_formats
def list_defects(
    filters: Filters, only_open: bool, everything: bool, limit: int | None, **only: Any
) -> None:
    """List defects, the unmended and serious first. JSON and CSV have all, newest first."""
    from oko_store.defects.defect_lists import Defect, DefectFilter

    options.not_both(open=only_open, all=everything)
    states = (
        OPEN_DEFECT_STATES if only_open else operations.listing.DEFECT_STATES if everything else ()
    )
    asked = Settings.read(), filters, states, limit
    if chosen_form() == "text":
        wanted = DefectFilter(**only)
        _print_list(operations.listing.rank_defects(*asked, wanted, everything=everything))
    else:
        show_list(operations.listing.list_defects(*asked, **only), Defect, print_defects)


@defects.command("show")
@_defect_argument
def show_defect(defect: str) -> None:
    """Print a defect with its quotes, where they stand, and its history."""
    show(operations.defects.show_defect(Settings.read(), defect), _print_detail)


def _print_list(found: operations.listing.RankedDefects) -> None:
    if not (found.defects or found.minor_mended):
        say("No defects are recorded that match. `oko status` shows how much has been judged.")
    print_defects(found.defects, most=None)
    print_minor_mended(found.minor_mended)


def _print_detail(defect: operations.defects.DefectDetail) -> None:
    say(f"{defect.id}  {wording.defect_title(defect)}", bold=True)
    facts(
        {
            "state": defect_state(defect),
            "fault": ", ".join(wording.defect_traits(defect)) or None,
            "repository": defect.product,
            "priority": defect.priority,
            "mistake": f"{defect.shape} ({defect.shape_id})" if defect.shape else None,
            "mistake not named yet": None if defect.shape else defect.shape_pending_cause,
            "owner": defect.owner,
            "surface": defect.surface,
            "category": defect.category,
            "found in": defect.found_in,
            "impact": defect.impact,
            "proposed repair": defect.repair,
            "repaired in": defect.repaired_in,
            "released in": defect.released_in,
            "found as": defect.label,
            "message": defect.ordinal and f"{defect.session_key} #{defect.ordinal}",
            "agent's model": defect.model,
            "judged by": wording.who(defect.judged_by)
            + ", a small local model" * defect.small_local_judge,
            "judgments": ", ".join(map(str, defect.judgment_ids)),
        }
    )
    print_quotes(wording.claims_first(defect.evidence))
    say()
    for change in defect.history:
        say(
            f"{cell(change.at)}  {wording.defect_change(change.change)}: {cell(change.note)}",
            dim=True,
        )


@defects.command()
@click.option("--product", required=True, type=Name(), help="Its repository, which may be new.")
@click.option("--title", required=True, type=Words(), help="What is wrong, in one line.")
@click.option("--evidence", required=True, type=Words(), help="What shows it; kept as its quote.")
@click.option("--surface", type=Text(), help="The part of the repository.")
@click.option("--found-in", type=Text(), help="Words, or <repository>@<revision>.")
@click.option("--impact", type=Text(), help="What it costs.")
@click.option("--repair", type=Text(), help="What would mend it.")
@click.option("--category", type=Text(), help="Any label of your own.")
@options.priority
@click.option("--shape", type=Name(), help="The mistake's name or id, so that no model is asked.")
@options.by
def record(**fields: str) -> None:
    """Record a defect that no transcript shows, and print its id."""
    made = operations.defects.record_defect(Settings.read(), **fields)
    show(made, lambda _: say(made.id))


@defects.command()
@_defect_argument
@click.option("--text", required=True, type=Words(), help="What was seen.")
@options.by
def note(defect: str, text: str, by: str) -> None:
    """Add a note to a defect's history."""
    noted = operations.defects.note_defect(Settings.read(), defect, text, by)
    show(noted, lambda _: say(f"Noted on {noted.id}"))


@defects.command()
@_defect_argument
@options.session("Who takes it.", required=True)
def claim(defect: str, session: str) -> None:
    """Take an open defect, unless another session owns it."""
    show(operations.defects.claim_defect(Settings.read(), defect, session), _print_state)


@defects.command("release-claim")
@_defect_argument
@options.session("Refuse unless this session owns it.")
@options.by
def release_claim(defect: str, session: str | None, by: str) -> None:
    """Leave a defect without an owner."""
    show(operations.defects.release_defect(Settings.read(), defect, session, by), _print_state)


@defects.command()
@_defects_argument
@options.reason
@options.by
def reopen(ids: tuple[str, ...], reason: str | None, by: str) -> None:
    """Open defects again, and withdraw a repair or your mark of mended."""
    reopened = operations.defects.reopen_defects(Settings.read(), ids, reason, by)
    show_each(reopened, len(ids), _print_state)


@defects.command()
@_defects_argument
@options.reason
@options.by
def mended(ids: tuple[str, ...], reason: str | None, by: str) -> None:
    """Mark true faults as dealt with, so that they no longer need you.

    They still count in rates and repeated mistakes. `oko triage --undo` takes it back.
    """
    marked = operations.defects.mend_defects(Settings.read(), ids, reason, by)
    show_each(marked, len(ids), lambda defect: say(f"{defect.id} is marked mended"))


@defects.command()
@_defects_argument
@options.reason
@options.by
def dismiss(ids: tuple[str, ...], reason: str | None, by: str) -> None:
    """Set aside what is no defect. No later judgment brings it back.

    The judge is shown recent dismissals with their reasons, so that it stops raising their like.
    For a true fault that is fixed, use `oko defects mended`. `oko triage --undo` takes it back.
    """
    dismissed = operations.defects.dismiss_defects(Settings.read(), ids, reason, by)
    show_each(dismissed, len(ids), _print_state)


def _print_state(defect: Defect) -> None:
    repair = f" in {defect.repaired_in}" if defect.state == "repaired" else ""
    owner = f", owned by {defect.owner}" if defect.owner and defect.state == "open" else ""
    say(f"{defect.id} is {defect.state}{repair}{owner}")


@defects.command("shape-review")
@_defect_argument
@_revision_option
@click.option(
    "--construct", type=Words(), help="The code to look for, in place of a model's choice."
)
@click.option(
    "--no-construct", is_flag=True, help="Say that the repair replaced nothing that recurs."
)
@click.option(
    "--other-product", is_flag=True, help="Say that the repair lies in another repository."
)
@options.by
def shape_review(
    defect: str,
    revision: str,
    construct: str | None,
    no_construct: bool,
    other_product: bool,
    by: str,
) -> None:
    """Search the commit and its parent for the construct that the repair replaced."""
    options.not_both(construct=construct, no_construct=no_construct)
    reviewer = (
        operations.shape_review.Reviewer(by, construct) if construct or no_construct else None
    )
    with progress_bar() as on_progress:
        review = operations.shape_review.review_shape(
            Settings.read(), defect, revision, reviewer, on_progress, other_product=other_product
        )
    show(review, _print_review)


@defects.command()
@_defect_argument
@_revision_option
@click.option("--detail", required=True, type=Words(), help="What the repair does.")
@options.session("Who made it, if not the defect's owner.")
@options.by
def repaired(defect: str, revision: str, detail: str, session: str | None, by: str) -> None:
    """Record a repair. It needs `oko defects shape-review` at the same revision."""
    recorded = operations.repairs.record_repair(
        Settings.read(), defect, revision, detail, session, by
    )
    show(recorded, _print_state)


@defects.command()
@click.option("--product", required=True, type=Name(), metavar="NAME", help="The repository.")
@click.option(
    "--revision", type=Words(), metavar=_REVISION, help="The release; else any tag is one."
)
@click.option("--close", is_flag=True, help="Close the defects whose repairs it carries.")
@click.option("--tasks", is_flag=True, help="Also report on the tasks to prevent them.")
def released(product: str, revision: str | None, close: bool, tasks: bool) -> None:
    """Say which repairs a release carries."""
    report = operations.repairs.released(
        Settings.read(), product, revision, close=close, tasks=tasks
    )
    show(report, _print_released)
    if report.unreadable:
        raise Refusal(report.unreadable[0])


@defects.command()
@options.session("Those in the checkout that it works in.")
@options.product
def audit(session: str | None, product: str | None) -> None:
    """Check each unreleased repair in its checkout, and name an adopted session to audit it."""
    options.not_both(session=session, product=product)
    found = operations.repairs.audit_repairs(Settings.read(), session, product)
    show(found, _print_audit)
    for repair in found:
        if repair.unreadable:
            raise Refusal(f"{repair.id}: {repair.unreadable}")


def _print_review(review: operations.shape_review.ShapeReview) -> None:
    say(f"{review.defect_id} at {review.revision}", bold=True)
    facts(
        {
            "mistake": review.shape,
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


def _print_released(report: operations.repairs.Released) -> None:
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


def _print_audit(found: list[operations.repairs.Audited]) -> None:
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
