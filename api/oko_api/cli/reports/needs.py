"""What needs the operator in one repository, as lines that each end in a next step."""

from __future__ import annotations

from typing import TYPE_CHECKING

from oko.text import one_line
from oko_api import wording
from oko_api.cli.hints import filtered, in_product
from oko_api.cli.output import age

if TYPE_CHECKING:
    from oko_api.operations.reports.needs import RepositoryNeeds
    from oko_store.defects.defect_lists import Defect
    from oko_store.tasks.task_lists import Task

_WIDTH = 160


def items_of(own: RepositoryNeeds) -> list[list[str]]:
    """Returns each need as a title and the lines under it."""
    return [
        *(
            [
                f"Question: {one_line(ask.question, _WIDTH)}",
                f"from {ask.asked_by}, {age(ask.asked_at)}",
                *([f"choices: {' | '.join(ask.choices)}"] if ask.choices else []),
                f"next: `oko asks answer {ask.id} --text ANSWER`",
            ]
            for ask in own.asks
        ),
        *(_task("Question", task, own) for task in own.waiting),
        *(_task("Unfinished", task, own) for task in own.owed),
        *map(_fault, own.faults),
        *(
            [f"Proposal: {one_line(each.text, _WIDTH)}", f"next: `oko approvals show {each.id}`"]
            for each in own.proposals
        ),
    ]


def rest_of(own: RepositoryNeeds) -> str:
    """Says where those that are not listed are. Needs have no period, so their lists get none."""
    counts, tasks = own.counts, len(own.asks) + len(own.waiting) + len(own.owed)
    lists = {
        in_product("tasks list --open", own.product): counts.questions + counts.tasks > tasks,
        "`oko asks list --open`": counts.questions > len(own.asks) + len(own.waiting),
        in_product("defects list --open", own.product): counts.faults > len(own.faults),
        in_product("approvals list", own.product): counts.proposals > len(own.proposals),
    }
    if not own.listed:
        report = own.product and filtered("report", product=own.product)
        return f"See {report or '`oko asks list --open`'}."
    named = ", ".join(command for command, has_more in lists.items() if has_more)
    return f"And {counts.total - own.listed:,} more: {named}." if named else ""


def _task(kind: str, task: Task, own: RepositoryNeeds) -> list[str]:
    missing = [
        f"missing: {one_line(item, _WIDTH)}"
        for item in wording.first_of(wording.task_missing(task), 2)
    ]
    return [
        f"{kind}: {one_line(wording.title_or_quote(task), _WIDTH)}",
        wording.task_state(task) + (f"; asked {age(task.at)}" if task.at else ""),
        *(missing or [f'"{one_line(c.quote, _WIDTH)}"' for c in wording.deciding_quotes(task)[:1]]),
        f"next: `oko tasks show {task.id}` (its session is excluded)"
        if task.id in own.excluded_tasks
        else f"next: `oko resume {task.id}`",
    ]


def _fault(defect: Defect) -> list[str]:
    traits = [*wording.defect_traits(defect), *([age(defect.at)] if defect.at else [])]
    return [
        f"Fault: {one_line(wording.defect_title(defect), _WIDTH)}",
        *filter(None, [", ".join(traits)]),
        f"next: `oko defects show {defect.id}`",
    ]
