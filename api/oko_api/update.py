"""The report as an update that can be sent as it is: outcomes by repository, in Markdown."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import TYPE_CHECKING

from oko.labels import UNPROVEN
from oko.text import counted, one_line, printable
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
# An underscore within a word and a `#` before a number are no markup, and chat shows an escape.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@]|#(?!\d)|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def tasks_of(report: Report) -> list[Task]:
    """Returns what was asked for or finished in the period, less the work that is kept out."""
    excluded = set(report.excluded_tasks)
    return [task for task in report.tasks if task.id not in excluded]


def left_out(report: Report) -> str | None:
    """Returns what the sender should know is missing. It is no part of the update."""
    counts = (
        (report.coverage.reading.pending, "message", wording.NOT_JUDGED),
        (len(report.excluded_tasks), "task", "of what you keep out"),
    )
    said = [f"{counted(count, noun)} {why}" for count, noun, why in counts if count]
    return f"This leaves out {' and '.join(said)}." if said else None


def as_markdown(report: Report) -> str:
    last = report.period.until - timedelta.resolution  # a period ends before its `until`
    blocks = [
        f"# Update, {report.period.since.astimezone():%Y-%m-%d} to {last.astimezone():%Y-%m-%d}"
    ]
    groups = wording.by_product(tasks_of(report))
    for product in sorted(groups, key=str.casefold):
        blocks.append(f"## {_escaped(product)}")
        for heading in _HEADINGS:
            if own := [task for task in groups[product] if _heading_of(task) == heading]:
                entries = dict.fromkeys(_entry(task, heading) for task in own)
                blocks += [f"### {heading}", "\n".join(entries)]
    return "\n\n".join(blocks if groups else [*blocks, "No work to report."]) + "\n"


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
    text = _MARKUP.sub(r"\\\g<0>", printable(one_line(text, 400)))
    return re.sub(r"^(\d*)([-+.)])(?=\s|-|$)", r"\1\\\2", text)
