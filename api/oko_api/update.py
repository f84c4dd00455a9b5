"""The report as an update that can be sent as it is: outcomes by repository, in Markdown."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from oko.labels import UNPROVEN
from oko.text import one_line, printable
from oko_api import wording

if TYPE_CHECKING:
    from oko_api.operations.reports.report import Report
    from oko_store.tasks.task_lists import Task

_HEADINGS = _DONE, _PROBABLY, _OPEN, _WAITING, _UNCHECKED = (
    "Done",
    "Probably done",
    "Still open",
    "Waiting for a decision",
    "Not checked yet",
)


def tasks_of(report: Report) -> list[Task]:
    """Returns what was asked for in the period, and what was finished in it."""
    return [*report.finished, *report.finished_from_before, *report.left_open]


def as_markdown(report: Report) -> str:
    since, until = report.period.since.astimezone(), report.period.until.astimezone()
    blocks = [f"# Update, {since:%Y-%m-%d} to {until:%Y-%m-%d}"]
    groups = wording.by_product(tasks_of(report))
    for product in sorted(groups, key=str.casefold):
        blocks.append(f"## {_escaped(product)}")
        for heading in _HEADINGS:
            if own := [task for task in groups[product] if _heading_of(task) == heading]:
                entries = dict.fromkeys(_entry(task, heading) for task in own)
                blocks += [f"### {heading}", "\n".join(entries)]
    return "\n\n".join(blocks if groups else [*blocks, "No work was asked for."]) + "\n"


def _heading_of(task: Task) -> str:
    if task.state == "done":
        return _DONE
    if not wording.has_verdict(task):
        return _UNCHECKED
    return {UNPROVEN: _PROBABLY, "waiting": _WAITING}.get(task.basis or "", _OPEN)


def _entry(task: Task, heading: str) -> str:
    missing = (
        wording.first_of(wording.task_missing(task), 3) if heading in (_OPEN, _WAITING) else []
    )
    lines = (f"  - To do: {_escaped(item)}" for item in missing)
    return "\n".join([f"- {_escaped(wording.title_or_quote(task))}", *lines])


def _escaped(text: str) -> str:
    """Escapes what CommonMark or a forge would make a link, picture, tag, mention or emphasis."""
    text = printable(one_line(text, 400))
    text = re.sub(r"[\\`*_\[\]<>|&~$#!@]|:(?=//)|(?<=www)\.", r"\\\g<0>", text)
    return re.sub(r"^(\d*)([-+.)])(?=\s|-|$)", r"\1\\\2", text)
