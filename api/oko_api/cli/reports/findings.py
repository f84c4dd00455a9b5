"""Tasks, shapes, defects, one-off repairs and messages as a person reads them."""

from __future__ import annotations

import textwrap
from collections.abc import Container, Sequence
from typing import TYPE_CHECKING

from oko.lake.naming import short_key
from oko.text import counted, one_line
from oko_api import wording
from oko_api.cli.hints import filtered, filtered_pass, nothing_indexed
from oko_api.cli.output import cell, place_of, say, table
from oko_api.operations import defects as operations

if TYPE_CHECKING:
    from oko_store.defects.defect_lists import Defect
    from oko_store.defects.shapes import ProductShape, ShapeEntry
    from oko_store.judging.judgments import Evidence
    from oko_store.sessions.messages import Message
    from oko_store.tasks.task_lists import Task

SHOWN = 10

_SPEAKERS = {"operator": "you", "gesture": "event", "agent": "agent", "tool": "tool"}


def print_owed(tasks: Sequence[Task]) -> None:
    """Prints the requests by product, and then a line for each mechanism task."""
    for product, own in wording.by_product(task for task in tasks if task.message_id).items():
        waiting = sum(task.basis == "waiting" for task in own)
        asked = f", {waiting:,} {wording.BASIS_WORDS['waiting']}" if waiting else ""
        say(f"\n{cell(product)}: {counted(len(own), 'task')}{asked}", bold=True)
        print_tasks(own, with_product=False)
    if mechanisms := [task for task in tasks if not task.message_id]:
        say(f"\n{counted(len(mechanisms), 'task')} to prevent a repeated mistake", bold=True)
        for task in mechanisms:
            state = f"{cell(task.product)}, {wording.task_state(task)}"
            say(f"  {task.id}  {one_line(task.request, 160)} ({state})")
        say("  `oko tasks show TASK` says what each is missing.", dim=True)


def see_unproven() -> str:
    return f"See {filtered('tasks list --basis unproven')}."


def see_minor_mended() -> str:
    return f"See {filtered('defects list --severity minor --mended')}."


def print_unproven(count: int) -> None:
    if count:
        say(f"\nNot listed: {wording.unproven_count(count)}. {see_unproven()}")


def print_tasks(tasks: Sequence[Task], *, with_product: bool = True) -> None:
    for task in tasks:
        say(f"\n  {task.id}  {one_line(wording.task_title(task), 160)}", bold=True)
        why = wording.task_reason(task) or task.pending_cause
        say(f"    {wording.task_state(task)}" + (f": {cell(why)}" if why else ""))
        for item in wording.task_missing(task):
            say(f"    missing: {cell(item)}")
        print_brief_quotes(wording.deciding_quotes(task)[:2])
        print_about(
            with_product and task.product,
            place_of(task.session_key, task.ordinal),
            task.at,
            task.owner and f"owned by {task.owner}",
            task.judged_by and f"judged by {wording.who(task.judged_by)}",
        )


def print_shapes(
    shapes: Sequence[ShapeEntry], quoted: int = 2, *, with_waiting: bool = False
) -> None:
    """Names a mechanism task that nobody owns only `with_waiting`."""
    for shape in shapes:
        say(f"\n  {shape.id}  {shape.name}", bold=True)
        instances = f"{shape.open_instances:,} open of {counted(shape.instances, 'instance')}"
        products = [each.product for each in shape.products]
        place = ", ".join(products) if shape.spans_products else shape.product
        say(f"    {instances}, in {counted(len(shape.sessions), 'session')} of {place}")
        _print_against(wording.instance_quotes(shape.evidence, quoted))
        if shape.task and (shape.owner or with_waiting) and not shape.spans_products:
            say(f"    {_mechanism(shape)}")
        for each in shape.products:
            if shape.spans_products or each.id != shape.id:
                where = "in" if shape.spans_products else "also in"
                own = f"{each.id}, {each.open_instances:,} open of {each.instances:,}"
                task = f"; {_mechanism(each)}" if each.task and (each.owner or with_waiting) else ""
                say(f"    {where} {each.product}: {own}{task}")
        others = len(shape.defects) - SHOWN
        print_about(*shape.defects[:SHOWN], others > 0 and f"and {others:,} more")
        if shape.models:
            print_about(*shape.models)


def _mechanism(shape: ShapeEntry | ProductShape) -> str:
    owner = f"waiting: {shape.pending_cause}" if shape.pending_cause else shape.owner
    state = wording.prevention_state(shape.task_state or "")
    return f"{shape.task} is {state}" + (f", {cell(owner)}" if owner else "")


def print_defects(
    defects: Sequence[Defect], most: int | None = SHOWN, new: Container[str] = ()
) -> None:
    for defect in defects[:most]:
        # A small judge's title would only repeat the quotes below.
        title = "" if defect.small_local_judge else cell(defect.title)
        say(f"\n  {defect.id}  {title}".rstrip(), bold=True)
        state = defect_state(defect) if defect.state != "open" or defect.pending else None
        if traits := [
            *filter(None, ("new" * (defect.id in new), state, *wording.defect_traits(defect)))
        ]:
            say(f"    {', '.join(traits)}")
        _print_against(wording.claim_and_proof(defect.evidence))
        judged_by = wording.who(defect.judged_by)
        place, judge = place_of(defect.session_key, defect.ordinal), f"judged by {judged_by}"
        label = None if defect.form else defect.label
        print_about(label, defect.product, defect.model, place, defect.at, judge)
    if most and len(defects) > most:
        say(f"\n  {filtered('defects list')} shows the other {len(defects) - most}.")


def defect_state(defect: Defect) -> str:
    return defect.state + (", awaiting a new judgment" if defect.pending else "")


def print_minor_mended(count: int) -> None:
    if count:
        say(f"\nNot listed: {wording.minor_mended_count(count)}. {see_minor_mended()}")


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
            print_about(finding.outcome, commit, finding.product, place, finding.at)
        if others := count.findings - len(own[:each]):
            say(f"    {filtered('oneoff list --all')} shows the other {others:,}.", dim=True)
    if report.pending:
        left_out = f"{counted(report.pending_sessions, 'session')} {wording.NOT_JUDGED}"
        say(f"\nThis leaves out {left_out}; {filtered_pass('index sync')} judges what is left.")
    for session in report.pending[:each]:
        say(f"  {short_key(session.session_key)}: {one_line(session.cause, 300)}", dim=True)


def print_messages(found: list[Message]) -> None:
    table(
        ("id", "session", "#", "time", "kind", "text"),
        (
            (m.message_id, short_key(m.session_key), m.ordinal, m.at, _kind(m), m.text)
            for m in found
        ),
        empty=nothing_indexed("messages"),
    )


def _kind(message: Message) -> str | None:
    return f"{message.kind}, frustrated" if message.frustrated else message.kind


def print_quotes(evidence: Sequence[Evidence]) -> None:
    """Prints each quote whole, with its file and line."""
    for cited in evidence:
        role = f"  ({cited.role})" if cited.role else ""
        say(f"\n{speaker_of(cited)}  {cell(cited.at)}{role}", bold=True)
        say(textwrap.indent(cited.quote, "  > ", lambda _: True))
        say(f"  {cell(cited.source['path'])}:{cited.source['line']}", dim=True)


def print_brief_quotes(evidence: Sequence[Evidence]) -> None:
    for cited in evidence[:4]:
        say(f"    {_quoted(cited)}")


def _print_against(evidence: Sequence[Evidence]) -> None:
    for cited in evidence:
        say(f"    {wording.role_in_fault(cited)}  {_quoted(cited)}")


def _quoted(cited: Evidence) -> str:
    return f'{speaker_of(cited) + ":":6} "{one_line(cited.quote, 240)}"'


def speaker_of(cited: Evidence) -> str:
    return _SPEAKERS.get(cited.sender, cited.sender)


def print_about(*parts: object) -> None:
    say("    " + ", ".join(cell(part) for part in parts if part), dim=True)
