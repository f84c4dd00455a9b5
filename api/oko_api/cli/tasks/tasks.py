"""`oko tasks`: reading the ledger, changing it by hand, and who works on what."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from oko.labels import BASES, OPEN_TASK_STATES, TASK_STATES
from oko.settings import Settings
from oko.text import one_line
from oko_api import wording
from oko_api.cli import options
from oko_api.cli.judging.coverage import print_unread
from oko_api.cli.output import (
    JsonGroup,
    cell,
    chosen_form,
    facts,
    note,
    place_of,
    say,
    show,
    show_each,
    show_list,
    table,
)
from oko_api.cli.reports.findings import print_owed, print_quotes, print_tasks, print_unproven
from oko_api.cli.tasks import judging
from oko_api.cli.values import FOLDER, Label, Text, Words
from oko_api.filters import Filters, MessageName
from oko_api.operations import tasks as operations

if TYPE_CHECKING:
    from oko_store.tasks.task_lists import Task, TaskMessage

_task_argument = click.argument("task", type=Text())


@click.group(commands=judging.COMMANDS, cls=JsonGroup)
def tasks() -> None:
    """What you asked for, and whether it was done."""


@tasks.command("list")
@options.filters
@click.option("--open", "only_open", is_flag=True, help="What is still owed, by repository.")
@click.option(
    "--state",
    "states",
    multiple=True,
    type=Label(TASK_STATES),
    help="Only these; can be repeated.",
)
@click.option(
    "--basis",
    "bases",
    multiple=True,
    type=Label(BASES),
    help="Only those not done for this reason; can be repeated.",
)
@click.option("--part-of", type=Text(), metavar="TASK", help="Only those folded into this task.")
@click.option("--title", type=Words(), metavar="WORDS", help="Only titles with all these words.")
@options.limit
@options.list_formats
def list_tasks(
    filters: Filters, only_open: bool, states: tuple[str, ...], limit: int | None, **only: Any
) -> None:
    """List tasks, newest first."""
    from oko_store.tasks.task_lists import Task

    options.not_both(open=only_open, state=states)
    is_text = chosen_form() == "text"
    if only_open and is_text:
        owed = operations.tasks.list_owed(Settings.read(), filters, limit and limit + 1, **only)
        _print_owed(owed, limit, is_narrowed=filters != Filters() or any(only.values()))
        return
    wanted = OPEN_TASK_STATES if only_open else states
    found = operations.tasks.list_tasks(
        Settings.read(), filters, wanted, limit, with_parts=not is_text, **only
    )
    show_list(found.tasks, Task, _print_list)
    print_unread(found.coverage, say if is_text else note)


@tasks.command("show")
@_task_argument
def show_task(task: str) -> None:
    """Print a task with its verdict, its quotes, its messages and its history."""
    show(operations.tasks.show_task(Settings.read(), task), _print_detail)


@tasks.command()
@click.argument("ids", nargs=-1, required=True, type=Text(), metavar="TASK...")
@click.argument("state", type=Label(["done", "not-done", "dropped", "ready"]))
@click.option("--reason", type=Text(), help="Why.")
@click.option("--missing", multiple=True, type=Text(), help="What is owed; can be repeated.")
@options.by
def mark(
    ids: tuple[str, ...], state: str, reason: str | None, missing: tuple[str, ...], by: str
) -> None:
    """Record your own word on tasks. It outranks the model's, until you mark them `ready`.

    `oko triage --undo` takes it back.
    """
    marked = operations.tasks.mark_tasks(Settings.read(), ids, state, reason, missing, by)
    show_each(marked, len(ids), lambda task: say(f"{task.id} is {wording.task_state(task)}"))


@tasks.command()
@click.argument("words", nargs=-1, type=Text(), metavar="[MESSAGE] TARGET")
@options.place
@click.option("--task", "--defect", "given", type=Text(), metavar="ID", help="Instead of TARGET.")
@click.option("--remove", is_flag=True, help="Drop the link.")
@options.by
def link(
    words: tuple[str, ...], place: MessageName | None, given: str | None, remove: bool, by: str
) -> None:
    """Tie a message, of any session, to a task or a defect.

    A task is judged again once a message later than its request is linked to it.
    """
    if not (words or given):
        raise click.UsageError("name the task or defect to link to")
    *ids, target = (*words, given) if given else words
    named = options.one_message(place, ids)
    made = operations.tasks.link_message(
        Settings.read(), named.name, target, remove, by, named.ordinal
    )
    show(made, _print_link)


def _print_link(made: operations.tasks.Link) -> None:
    verb = "is no longer" if not made.linked else "is now" if made.changed else "was already"
    say(f"Message {made.message_id} {verb} linked to {made.target}")


def _print_list(found: list[Task]) -> None:
    table(
        ("id", "state", "repository", "time", "request"),
        ((t.id, wording.task_state(t), t.product, t.at, _title_and_why(t)) for t in found),
        empty="No such tasks are recorded. `oko run` judges your latest sessions.",
    )


def _title_and_why(task: Task) -> str:
    """Returns the title, with the operator's words if a judge took them as dropping the task."""
    title = wording.task_title(task)
    for cited in wording.deciding_quotes(task) if task.state == "dropped" else ():
        if cited.sender == "operator":
            return f'{one_line(title, 60)}; you: "{cited.quote}"'
    return title


def _print_owed(owed: operations.tasks.OwedWork, limit: int | None, *, is_narrowed: bool) -> None:
    if not owed.tasks and is_narrowed:
        say("No unfinished task matches these filters.")
    elif not (owed.tasks or owed.unproven):
        say("No recorded task is open. `oko run` judges your latest sessions.")
    elif not owed.tasks:
        say("No task is known to be unfinished.")
    print_owed(owed.tasks[:limit])
    if limit and len(owed.tasks) > limit:
        say(f"\nMore are open than --limit {limit} shows.")
    print_unproven(owed.unproven)
    print_unread(owed.coverage)


def _print_detail(task: operations.tasks.TaskDetail) -> None:
    say(f"{task.id}  {one_line(wording.task_title(task), 200)}", bold=True)
    if task.part_of:
        say(f"This continues a request, whose verdict it shows: `oko tasks show {task.part_of}`")
    facts(
        {
            "state": wording.task_state(task),
            "reason": wording.task_reason(task),
            "missing": "; ".join(wording.task_missing(task)) or None,
            f"{'not judged' if task.message_id else 'waiting'} because": task.pending_cause,
            "repository": task.product,
            "owner": task.owner,
            "instances": ", ".join(task.members) or None,
            "paths found": ", ".join(task.paths_found) or None,
            "paths still present": ", ".join(task.paths_present) or None,
            "judged by": task.judged_by
            and wording.who(task.judged_by) + ", a small local model" * task.small_local_judge,
        }
    )
    print_quotes(task.evidence)
    say()
    table(
        ("message", "place", "relation", "kind", "words"),
        (
            (m.message_id, place_of(m.session_key, m.ordinal), _relation(m), m.kind, m.text)
            for m in task.messages
        ),
        empty="",
    )
    for finding in task.one_offs:
        say(f"One-off repair, {finding.category}: {cell(finding.quote)}")
    for change in task.history:
        reason = cell(wording.change_reason(task, change))
        state = (wording.state_words if task.message_id else wording.prevention_state)(change.state)
        say(f"{cell(change.at)}  {state}, by {wording.who(change.by)}: {reason}", dim=True)
    print_unread(task.coverage)


def _relation(message: TaskMessage) -> str:
    return "part of it" if message.relation == "carried" else message.relation


@tasks.command()
@options.session("In the checkout that it works in.")
@click.option("--cwd", type=FOLDER, help="In this checkout.")
def claimable(session: str | None, cwd: Path | None) -> None:
    """List the open tasks of this checkout's repository that are free to take."""
    options.not_both(session=session, cwd=cwd)
    found = operations.ownership.claimable(Settings.read(), session, cwd or Path.cwd())
    show(found, _print_claimable)


@tasks.command()
@_task_argument
@options.session("Who takes it.", required=True)
def claim(task: str, session: str) -> None:
    """Take a task of the repository that the session works in."""
    show(operations.ownership.claim_task(Settings.read(), task, session), _print_owner)


@tasks.command("release-claim")
@_task_argument
@options.session("Refuse unless this session owns it.")
@options.by
def release_claim(task: str, session: str | None, by: str) -> None:
    """Leave a task without an owner."""
    show(operations.ownership.release_task(Settings.read(), task, session, by), _print_owner)


@tasks.command("continue")
@options.session("The one that stopped.", required=True)
@click.option("--to", type=Text(), metavar="ID", help="Who goes on, if not the least busy.")
@options.by
def continue_work(session: str, to: str | None, by: str) -> None:
    """Hand a stopped session's open tasks and defects to adopted ones in their repositories."""
    report = operations.ownership.continue_work(Settings.read(), session, to, by)
    show(report, _print_continued, refusal=report.refusal)


@tasks.command()
@_task_argument
@click.option("--evidence", required=True, type=Words(), help="What was run, and what it showed.")
@options.by
def journey(task: str, evidence: str, by: str) -> None:
    """Record a real run through what prevents a repeated mistake. It must follow every repair."""
    updated = operations.ownership.record_journey(Settings.read(), task, evidence, by)
    show(updated, lambda _: print_tasks([updated]))


def _print_claimable(found: list[Task]) -> None:
    if not found:
        say("No open task of that checkout's repository is free.")
    print_tasks(found)


def _print_owner(task: Task) -> None:
    owner = f", owned by {task.owner}" if task.owner else ""
    say(f"{task.id} is {wording.task_state(task)}{owner}")


def _print_continued(report: operations.ownership.Continued) -> None:
    if not (report.tasks or report.defects):
        say(f"{report.session} left no open work.")
    for work in report.tasks + report.defects:
        say(
            f"{work.id} goes to {work.owner}"
            if work.owner
            else f"{work.id} is waiting: {cell(work.pending_cause)}"
        )
