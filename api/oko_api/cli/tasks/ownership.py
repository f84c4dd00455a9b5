"""`oko tasks`: the verbs that decide who works on a task, and the journey that ends a mechanism."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.cli.options import Text, Words, by_option, json_option
from oko_api.cli.output import cell, say, show
from oko_api.cli.reports.findings import print_tasks

if TYPE_CHECKING:
    from oko_api.operations.tasks.ownership import Continued
    from oko_store.tasks.task_lists import Task

_task_argument = click.argument("task", type=Text())


@click.command()
@click.option("--session", type=Text(), metavar="ID", help="In the checkout that it works in.")
@click.option(
    "--cwd", type=click.Path(exists=True, file_okay=False, path_type=Path), help="In this checkout."
)
@json_option
def claimable(session: str | None, cwd: Path | None, as_json: bool) -> None:
    """List the open tasks of this checkout's product that are free to take."""
    from oko_api.operations.tasks import ownership

    if session and cwd:
        raise click.UsageError("give --session or --cwd, not both")
    show(
        ownership.claimable(Settings.read(), session, cwd or Path.cwd()), as_json, _print_claimable
    )


@click.command()
@_task_argument
@click.option("--session", required=True, type=Text(), metavar="ID", help="Who takes it.")
@json_option
def claim(task: str, session: str, as_json: bool) -> None:
    """Take a task of the product that the session works in."""
    from oko_api.operations.tasks.ownership import claim_task

    show(claim_task(Settings.read(), task, session), as_json, _print_owner)


@click.command("release-claim")
@_task_argument
@click.option("--session", type=Text(), metavar="ID", help="Refuse unless this session owns it.")
@by_option
@json_option
def release_claim(task: str, session: str | None, by: str, as_json: bool) -> None:
    """Leave a task without an owner."""
    from oko_api.operations.tasks.ownership import release_task

    show(release_task(Settings.read(), task, session, by), as_json, _print_owner)


@click.command("continue")
@click.option("--session", required=True, type=Text(), metavar="ID", help="The one that stopped.")
@click.option("--to", type=Text(), metavar="ID", help="Who goes on; else the least busy executor.")
@by_option
@json_option
def continue_work(session: str, to: str | None, by: str, as_json: bool) -> None:
    """Hand a stopped session's open tasks and defects to executors in their products."""
    from oko_api.operations.tasks import ownership

    report = ownership.continue_work(Settings.read(), session, to, by)
    show(report, as_json, _print_continued)
    if report.refusal:
        raise Refusal(report.refusal)


@click.command()
@_task_argument
@click.option("--evidence", required=True, type=Words(), help="What was run, and what it showed.")
@by_option
@json_option
def journey(task: str, evidence: str, by: str, as_json: bool) -> None:
    """Record a real run through a mechanism, which its task needs in order to close."""
    from oko_api.operations.tasks.ownership import record_journey

    show(
        record_journey(Settings.read(), task, evidence, by), as_json, lambda now: print_tasks([now])
    )


def _print_claimable(found: list[Task]) -> None:
    if not found:
        say("No open task of that checkout's product is free.")
    print_tasks(found)


def _print_owner(task: Task) -> None:
    say(f"{task.id} is {task.state}, owned by {task.owner or 'nobody'}")


def _print_continued(report: Continued) -> None:
    if not (report.tasks or report.defects):
        say(f"{report.session} left no open work.")
    for work in report.tasks + report.defects:
        say(
            f"{work.id} goes to {work.owner}"
            if work.owner
            else f"{work.id} is pending: {cell(work.pending_cause)}"
        )


COMMANDS = [claimable, claim, release_claim, continue_work, journey]
