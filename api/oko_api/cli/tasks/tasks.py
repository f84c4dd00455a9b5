"""`oko tasks`: the group, and the verbs that read or change one entry of the ledger."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from oko.labels import OPEN_TASK_STATES, TASK_STATES
from oko.lake.naming import short_key
from oko.settings import Settings
from oko.text import one_line
from oko_api.cli.judging.coverage import print_unread
from oko_api.cli.options import (
    Text,
    by_option,
    filter_options,
    json_option,
    limit_option,
    list_format,
    one_message,
    place_options,
)
from oko_api.cli.output import cell, facts, note, say, show, show_list, table
from oko_api.cli.reports.findings import print_quotes, print_tasks, task_state
from oko_api.cli.tasks import ledger_passes, ownership, readings
from oko_api.filters import Filters, MessageName

if TYPE_CHECKING:
    from oko_api.operations.tasks.tasks import Link, TaskDetail
    from oko_store.tasks.task_lists import Task


class _State(click.Choice[str]):
    """`not-done` is easier to type, and `not_done` is what JSON shows."""

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(value.replace("_", "-"), param, ctx).replace("-", "_")


@click.group(
    commands=[
        readings.read,
        readings.kind,
        readings.judge,
        ledger_passes.derive,
        ledger_passes.verify,
        ledger_passes.control,
        *ownership.COMMANDS,
    ]
)
def tasks() -> None:
    """What you asked for, and whether it was done."""


@tasks.command("list")
@filter_options
@click.option("--open", "only_open", is_flag=True, help="What is still owed, with what is missing.")
@click.option(
    "--state",
    "states",
    multiple=True,
    type=_State([state.replace("_", "-") for state in TASK_STATES]),
    help="Only these; can be repeated.",
)
@limit_option
@list_format
def list_tasks(
    filters: Filters, only_open: bool, states: tuple[str, ...], limit: int | None, form: str
) -> None:
    """List tasks, newest first."""
    from oko_api.operations.tasks import tasks as operation
    from oko_store.tasks.task_lists import Task

    if only_open and states:
        raise click.UsageError("give --open or --state, not both")
    wanted = OPEN_TASK_STATES if only_open else states
    found = operation.list_tasks(Settings.read(), filters, wanted, limit)
    show_list(found.tasks, Task, form, _print_owed if only_open else _print_list)
    print_unread(found.coverage, say if form == "text" else note)


@tasks.command("show")
@click.argument("task", type=Text())
@json_option
def show_task(task: str, as_json: bool) -> None:
    """Print a task with its verdict, its quotes, its messages and its history."""
    from oko_api.operations.tasks import tasks as operation

    show(operation.show_task(Settings.read(), task), as_json, _print_detail)


@tasks.command()
@click.argument("task", type=Text())
@click.argument("state", type=_State(["done", "not-done", "dropped", "ready"]))
@click.option("--reason", type=Text(), help="Why.")
@click.option("--missing", multiple=True, type=Text(), help="What is owed; can be repeated.")
@by_option
@json_option
def mark(
    task: str, state: str, reason: str | None, missing: tuple[str, ...], by: str, as_json: bool
) -> None:
    """Record your own word on a task. It outranks the model's, until you mark it `ready`."""
    from oko_api.operations.tasks import tasks as operation

    marked = operation.mark_task(Settings.read(), task, state, reason, missing, by)
    show(marked, as_json, lambda _: say(f"{marked.id} is {task_state(marked)}"))


@tasks.command()
@click.argument("words", nargs=-1, type=Text(), metavar="[MESSAGE] TARGET")
@place_options
@click.option("--task", "--defect", "given", type=Text(), metavar="ID", help="Instead of TARGET.")
@click.option("--remove", is_flag=True, help="Drop the link.")
@by_option
@json_option
def link(
    words: tuple[str, ...],
    place: MessageName | None,
    given: str | None,
    remove: bool,
    by: str,
    as_json: bool,
) -> None:
    """Tie a message, of any session, to a task or a defect.

    A task is judged again once a message later than its request is linked to it.
    """
    from oko_api.operations.tasks import tasks as operation

    if not (words or given):
        raise click.UsageError("name the task or defect to link to")
    *ids, target = (*words, given) if given else words
    named = one_message(place, ids)
    made = operation.link_message(Settings.read(), named.name, target, remove, by, named.ordinal)
    show(made, as_json, _print_link)


def _print_link(made: Link) -> None:
    verb = "is no longer" if not made.linked else "is now" if made.changed else "was already"
    say(f"Message {made.message_id} {verb} linked to {made.target}")


def _print_list(found: list[Task]) -> None:
    table(
        ("id", "state", "product", "time", "request"),
        ((task.id, task_state(task), task.product, task.at, task.request) for task in found),
        empty="No such tasks are recorded. `oko tasks control` brings the ledger up to date.",
    )


def _print_owed(found: list[Task]) -> None:
    if not found:
        say("No recorded task is open. `oko tasks control` brings the ledger up to date.")
    print_tasks(
        sorted(found, key=lambda task: (task.state != "not_done", task.basis == "unproven"))
    )


def _print_detail(task: TaskDetail) -> None:
    say(f"{task.id}  {one_line(task.request, 200)}", bold=True)
    facts(
        {
            "state": task_state(task),
            "reason": task.reason,
            "missing": "; ".join(task.missing) or None,
            "pending because": task.pending_cause,
            "product": task.product,
            "owner": task.owner,
            "instances": ", ".join(task.members) or None,
            "paths found": ", ".join(task.paths_found) or None,
            "paths still present": ", ".join(task.paths_present) or None,
            "judged by": task.judged_by
            and task.judged_by + ", a small local model" * task.small_local_judge,
        }
    )
    print_quotes(task.evidence)
    say()
    table(
        ("message", "place", "relation", "kind", "words"),
        (
            (m.message_id, f"{short_key(m.session_key)} #{m.ordinal}", m.relation, m.kind, m.text)
            for m in task.messages
        ),
        empty="",
    )
    for finding in task.one_offs:
        say(f"One-off repair, {finding.category}: {cell(finding.quote)}")
    for change in task.history:
        say(f"{cell(change.at)}  {change.state}, by {change.by}: {cell(change.reason)}", dim=True)
    print_unread(task.coverage)
