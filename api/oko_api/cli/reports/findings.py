"""Tasks, shapes, defects, one-off repairs and messages as a person reads them."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from oko.lake.naming import short_key
from oko.text import counted, one_line
from oko_api.cli.output import cell, place_of, say, table
from oko_api.operations import defects as operations

if TYPE_CHECKING:
    from oko_store.defects.defect_lists import Defect
    from oko_store.defects.shapes import ProductShape, ShapeEntry
    from oko_store.judging.judgments import Evidence
    from oko_store.sessions.messages import Message
    from oko_store.tasks.task_lists import Task

SHOWN = 10

_SPEAKERS = {"operator": "you", "gesture": "you", "agent": "agent", "tool": "tool"}


def task_state(task: Task) -> str:
    if task.pending_cause:
        return f"{task.state}, {'no verdict yet' if task.message_id else 'pending'}"
    return ", ".join(filter(None, (task.state, task.basis, "marked" * task.marked)))


def print_tasks(tasks: Sequence[Task]) -> None:
    for task in tasks:
        say(f"\n  {task.id}  {one_line(task.request, 160)}", bold=True)
        say(
            f"    {task_state(task)}: {cell(task.reason or task.pending_cause)}".removesuffix(": -")
        )
        for item in task.missing:
            say(f"    missing: {cell(item)}")
        if not (task.marked or task.pending_cause):
            print_brief_quotes(task.evidence)
        owner, judge = (
            task.owner and f"owned by {task.owner}",
            task.judged_by and f"judged by {task.judged_by}",
        )
        _print_about(task.product, place_of(task.session_key, task.ordinal), task.at, owner, judge)


def print_shapes(shapes: Sequence[ShapeEntry], quotes: int = 3) -> None:
    for shape in shapes:
        say(f"\n  {shape.id}  {shape.name}", bold=True)
        instances = f"{shape.open_instances:,} open of {counted(shape.instances, 'instance')}"
        products = [each.product for each in shape.products]
        place = ", ".join(products) if shape.spans_products else shape.product
        say(f"    {instances}, in {counted(len(shape.sessions), 'session')} of {place}")
        firsts = {cited.judgment_id: cited for cited in reversed(shape.evidence)}
        print_brief_quotes([*reversed(firsts.values())][:quotes])
        if shape.task and not shape.spans_products:
            say(f"    {_mechanism(shape)}")
        for each in shape.products:
            if shape.spans_products or each.id != shape.id:
                where = "in" if shape.spans_products else "also in"
                own = f"{each.id}, {each.open_instances:,} open of {each.instances:,}"
                task = f"; {_mechanism(each)}" if each.task else ""
                say(f"    {where} {each.product}: {own}{task}")
        _print_about(*shape.defects[:SHOWN], *shape.models)


def _mechanism(shape: ShapeEntry | ProductShape) -> str:
    owner = f"pending: {shape.pending_cause}" if shape.pending_cause else shape.owner
    return f"{shape.task} is {shape.task_state}" + (f", {cell(owner)}" if owner else "")


def print_defects(defects: Sequence[Defect], most: int | None = SHOWN) -> None:
    for defect in defects[:most]:
        say(f"\n  {defect.id}  {defect.title}", bold=True)
        print_brief_quotes(defect.evidence)
        place = place_of(defect.session_key, defect.ordinal)
        state = defect.state if defect.state != "open" else None
        judge = f"judged by {defect.judged_by}"
        _print_about(state, defect.label, defect.product, defect.model, place, defect.at, judge)
    if most and len(defects) > most:
        say(f"\n  `oko defects list` shows the other {len(defects) - most}.")


def print_one_offs(report: operations.one_offs.OneOffReport, each: int | None) -> None:
    """Prints the newest `each` one-off repairs of every category, or all of them."""
    outcomes = f"{report.ran:,} ran, {report.refused:,} refused, {report.unrecorded:,} unrecorded"
    uncommitted = f"{report.without_commit:,} with no later commit"
    total = counted(report.total, "one-off repair")
    say(f"{total}: {outcomes}; {uncommitted}" if report.total else total, bold=True)
    for count in report.by_category:
        times = f"{counted(count.findings, 'time')} in {counted(count.sessions, 'session')}"
        say(f"\n  {count.category}, {times}", bold=True)
        say(f"    should be owned by: {cell(count.owner)}", dim=True)
        own = [finding for finding in report.findings if finding.category == count.category]
        for finding in own[:each]:
            say(f'    "{one_line(finding.quote, 200)}"  {cell(finding.summary)}')
            commit = "a commit followed" if finding.followed_by_commit else "no commit followed"
            place = short_key(finding.session_key)
            _print_about(finding.outcome, commit, finding.product, place, finding.at)
        if others := count.findings - len(own[:each]):
            say(f"    `oko oneoff list --all` shows the other {others:,}.", dim=True)
    if report.pending:
        left_out = counted(report.pending_sessions, "pending session")
        say(f"\nThis leaves out {left_out}; `oko index sync` judges what is left.")
    for session in report.pending[:each]:
        say(f"  {short_key(session.session_key)}: {one_line(session.cause, 300)}", dim=True)


def print_messages(found: list[Message]) -> None:
    table(
        ("id", "session", "#", "time", "kind", "text"),
        (
            (m.message_id, short_key(m.session_key), m.ordinal, m.at, _kind(m), m.text)
            for m in found
        ),
        empty="No messages. `oko run` indexes your transcripts.",
    )


def _kind(message: Message) -> str | None:
    return f"{message.kind}, frustrated" if message.frustrated else message.kind


def print_quotes(evidence: Sequence[Evidence]) -> None:
    """Prints each quote whole, with its file and line."""
    for cited in evidence:
        say(f"\n{cited.sender}  {cell(cited.at)}", bold=True)
        say(textwrap.indent(cited.quote, "  > ", lambda _: True))
        say(f"  {cell(cited.source['path'])}:{cited.source['line']}", dim=True)


def print_brief_quotes(evidence: Sequence[Evidence]) -> None:
    for cited in evidence[:4]:
        speaker = _SPEAKERS.get(cited.sender, cited.sender)
        say(f'    {speaker + ":":6} "{one_line(cited.quote, 240)}"')


def _print_about(*parts: object) -> None:
    say("    " + ", ".join(cell(part) for part in parts if part), dim=True)
