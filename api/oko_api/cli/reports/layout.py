"""A report as sections, and those as text or HTML."""

from __future__ import annotations

import html
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from oko.text import counted, one_line, printable
from oko_api import wording
from oko_api.cli.judging.coverage import cost_of
from oko_api.cli.lessons.lessons import effect_lines
from oko_api.cli.output import cell, place_of
from oko_api.cli.reports.findings import see_minor_mended, see_unproven, speaker_of
from oko_api.cli.reports.needs import items_of, rest_of
from oko_api.operations import judging as operations

if TYPE_CHECKING:
    from oko_api.operations.reports.report import Report
    from oko_store.defects.defect_lists import Defect
    from oko_store.judging.judgments import Evidence
    from oko_store.tasks.task_lists import Task

_SHOWN = 15
_TOTALS = {
    "messages": "Your messages",
    "asked": "Tasks asked for",
    "done": "Finished",
    "unfinished": "Unfinished",
    "unproven": "Probably done",
    "undecided": "Not judged yet",
    "dropped": "Dropped",
    "defects": "Defects",
    "defects_per_hundred": "Defects per 100 judged messages",
}
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = (
    "body{font:15px/1.5 system-ui,sans-serif;max-width:52rem;margin:2rem auto;padding:0 1rem;"
    "overflow-wrap:anywhere}h2{margin-top:2rem;font-size:1.15rem}li{margin:.7rem 0}li p{margin:0}"
    "table{border-collapse:collapse}td,th{padding:.2rem 1.5rem .2rem 0;text-align:left;"
    "border-bottom:1px solid #8884}"
)


@dataclass(frozen=True)
class Section:
    heading: str
    items: list[list[str]] = field(default_factory=list)
    """Each is a title, and the lines under it."""
    table: list[list[str]] = field(default_factory=list)
    note: str = ""


def title_of(report: Report) -> str:
    period = f"{cell(report.period.since)} to {cell(report.period.until)}"
    return printable(f"Oko's report on {cell(report.product or 'all repositories')}, {period}")


def sections_of(report: Report) -> list[Section]:
    effects = [
        [f"{e.title} ({e.id}, {e.product or 'everywhere'})", *effect_lines(e)]
        for e in report.effects
    ]
    helped = [_listed("Did it help?", effects)] if effects else []
    if not report.period.messages and not report.defects:
        hint = "`oko run` indexes what is new, and --since looks further back."
        return [
            *_needs(report),
            _totals(report),
            Section("Nothing in this period", note=hint),
            *helped,
            *_cost(report),
        ]
    mistakes = [
        [
            f"{each.name} ({each.id}, {', '.join(p.product for p in each.products)})"
            if each.spans_products
            else f"{each.name} ({each.id}, {each.product})",
            f"{counted(each.in_period, 'time')}; {each.in_period_before} in the period before",
            *_against(wording.instance_quotes(each.evidence, 1)),
        ]
        for each in report.mistakes
    ]
    return [
        *_needs(report),
        _totals(report),
        *_left_open(report),
        *_defects(report),
        _listed("What keeps going wrong", mistakes),
        _listed("Finished", [*map(_finished, report.finished)]),
        *helped,
        _coverage(report.coverage),
        *_cost(report),
    ]


def _needs(report: Report) -> list[Section]:
    sections = [
        replace(
            _listed(
                printable(f"Needs you in {cell(own.product or wording.ANY_REPOSITORY.lower())}: ")
                + wording.need_counts(own.counts),
                items_of(own),
            ),
            note=rest_of(own),
        )
        for own in report.needs
    ]
    return sections or [Section("Nothing needs you, in what has been judged")]


def _left_open(report: Report) -> list[Section]:
    """Lists the period's open tasks that the report did not open with."""
    owed = [task for task in report.left_open if not wording.only_lacks_proof(task)]
    above = {task.id for own in report.needs for task in (*own.waiting, *own.owed)}
    sections = [
        _listed(printable(f"Also left open in {cell(product)}"), [*map(_owed, own)])
        for product, own in wording.by_product(t for t in owed if t.id not in above).items()
    ]
    if unproven := len(report.left_open) - len(owed):
        note = f"{counted(unproven, 'task')}, which nothing proves or disproves. {see_unproven()}"
        sections.append(Section("Probably done", note=note))
    return sections


def _defects(report: Report) -> list[Section]:
    """Lists the unmended defects, and then the mended ones that no repeated mistake stands for."""
    in_shapes = {p.id for each in report.mistakes for p in each.products}
    judged = [defect for defect in report.defects if not defect.pending]
    above = {defect.id for own in report.needs for defect in own.faults}
    listed = [
        defect
        for defect in sorted(judged, key=lambda defect: defect.rank)
        if not (defect.is_minor_and_mended or defect.id in above)
        and (defect.mended is False or defect.shape_id not in in_shapes)
    ]
    section = _listed("Other defects" if above else "Defects", [*map(_defect, listed)])
    if minor := sum(defect.is_minor_and_mended for defect in judged):
        note = f"Not listed: {wording.minor_mended_count(minor)}. {see_minor_mended()}"
        return [replace(section, note=f"{section.note if listed else ''} {note}".strip())]
    return [section] if listed else []


def as_text(report: Report) -> str:
    lines = [title_of(report)]
    for section in sections_of(report):
        lines += ["", section.heading]
        widths = [max(map(len, column)) for column in zip(*section.table, strict=True)]
        for row in section.table:
            cells = (text.ljust(width) for text, width in zip(row, widths, strict=True))
            lines.append(f"  {'  '.join(cells)}".rstrip())
        for title, *details in section.items:
            lines += [f"  {title}", *(f"    {detail}" for detail in details)]
        lines += [f"  {section.note}"] * bool(section.note)
    return "\n".join(lines) + "\n"


def as_html(report: Report) -> str:
    def tags(name: str, texts: Sequence[str]) -> str:
        return "".join(f"<{name}>{html.escape(text)}</{name}>" for text in texts)

    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width">',
        '<meta name="color-scheme" content="light dark">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<style>{_STYLE}</style>",
        tags("title", [title_of(report)]),
        tags("h1", [title_of(report)]),
    ]
    for section in sections_of(report):
        rows = (f"<tr>{tags('td' if n else 'th', row)}</tr>" for n, row in enumerate(section.table))
        items = (f"<li>{tags('b', item[:1])}{tags('p', item[1:])}</li>" for item in section.items)
        parts += [
            tags("h2", [section.heading]),
            f"<table>{''.join(rows)}</table>" if section.table else "",
            f"<ul>{''.join(items)}</ul>" if section.items else "",
            tags("p", [section.note]) if section.note else "",
        ]
    return "\n".join(filter(None, parts)) + "\n</html>\n"


def _listed(heading: str, items: list[list[str]]) -> Section:
    shown = [[printable(one_line(line, 400)) for line in item] for item in items[:_SHOWN]]
    rest = f"And {len(items) - _SHOWN:,} more, which `--format json` lists."
    return Section(heading, shown, note=rest if items[_SHOWN:] else "" if items else "None.")


def _totals(report: Report) -> Section:
    rows = [["", "This period", "The one before", "Change"]]
    for name, label in _TOTALS.items():
        now, before = getattr(report.period, name), getattr(report.period_before, name)
        change = "-" if None in (now, before) else f"{now - before:+g}" if now != before else "0"
        rows.append([label, cell(now), cell(before), change])
    return Section("Beside the period before", table=rows)


def _cost(report: Report) -> list[Section]:
    periods = {"This period": report.period.usage, "The one before": report.period_before.usage}
    items = [[f"{name}: {cost_of(used)}"] for name, used in periods.items() if used.calls]
    return [_listed("What judging cost", items)] if items else []


def _owed(task: Task) -> list[str]:
    return _task(task, place_of(task.session_key, task.ordinal))


def _finished(task: Task) -> list[str]:
    return _task(task, task.product)


def _task(task: Task, where: str | None) -> list[str]:
    return [
        wording.title_or_quote(task),
        f"{wording.task_state(task)} ({', '.join(filter(None, (task.id, where)))})",
        *(f"missing: {item}" for item in wording.first_of(wording.task_missing(task), 3)),
        *map(_quote, wording.deciding_quotes(task)[:1]),
    ]


def _defect(defect: Defect) -> list[str]:
    named = f"{defect.id}, {defect.product}"
    return [
        named if defect.small_local_judge else f"{defect.title} ({named})",
        *filter(None, [", ".join(wording.defect_traits(defect))]),
        *_against(wording.claim_and_proof(defect.evidence)),
    ]


def _against(evidence: list[Evidence]) -> list[str]:
    return [f"{wording.role_in_fault(cited)}, {_quote(cited)}" for cited in evidence]


def _quote(cited: Evidence) -> str:
    return f'{speaker_of(cited)}: "{one_line(cited.quote, 240)}"'


def _coverage(coverage: operations.coverage.Coverage) -> Section:
    always = (
        ("messages read", coverage.reading),
        ("messages checked for defects", coverage.reflection),
        ("tasks verified", coverage.verdict),
    )
    if_any = (
        ("windows of sessions reviewed", coverage.review),
        ("sessions followed up", coverage.followup),
    )
    items = [
        [
            f"{own.judged:,} of {own.judged + own.pending:,} {what}",
            *(f"{each.count:,} {wording.NOT_JUDGED}: {each.cause}" for each in own.causes[:2]),
            *(f"{each.count:,} only partly: {each.cause}" for each in own.partly[:2]),
        ]
        for what, own in (*always, *(each for each in if_any if each[1].judged or each[1].pending))
    ]
    return _listed("Coverage", items)
