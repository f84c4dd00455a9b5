"""A pass's findings and intake as a person reads them."""

from __future__ import annotations

import shlex
from collections import Counter
from typing import TYPE_CHECKING

from oko.text import counted
from oko_api.cli.hints import filtered, filtered_pass, in_product
from oko_api.cli.judging.coverage import print_coverage, print_usage
from oko_api.cli.output import cell, say
from oko_api.cli.reports.findings import (
    SHOWN,
    print_defects,
    print_minor_mended,
    print_one_offs,
    print_owed,
    print_shapes,
    print_unproven,
)
from oko_api.operations import fleet as operations
from oko_api.wording import NOT_JUDGED

if TYPE_CHECKING:
    from oko_api.operations.sessions.indexing import EditedSession, IntakeReport

_REJECTIONS_SHOWN = 3


def print_run(report: operations.run.RunReport) -> None:
    if not report.intake.files and not report.coverage.sessions:
        if report.since:
            say(f"No transcripts from {cell(report.since)} or later were found.", bold=True)
            say("`oko setup` shows which there are, or where Oko looks.")
        else:
            say("No transcripts were found. Oko looked in:", bold=True)
            for root in report.intake.roots:
                say(f"  {root}")
            say("`oko demo --recorded` shows what a run looks like.")
        print_intake_problems(report.intake)
        return
    _print_unfinished(report)
    _print_defects(report)
    if report.shapes:
        say(counted(len(report.shapes), "repeated mistake"), bold=True)
        print_shapes(report.shapes[:SHOWN])
        rest = f"{filtered('shapes list')} shows the rest. " if report.shapes[SHOWN:] else ""
        say(f"\n  {rest}{in_product('lessons propose')} drafts a rule against each.\n")
    if report.one_offs.total:
        print_one_offs(report.one_offs, each=2)
        say()
    print_coverage(report.coverage)
    print_intake(report.intake)
    if report.failures:
        say(f"{counted(len(report.failures), 'item')} failed, and left for the next run", bold=True)
        for cause in [*dict.fromkeys(failure.cause for failure in report.failures)][:SHOWN]:
            say(f"  {cell(cause)}", dim=True)
        say("  `oko doctor` checks the judge and its key.")
    if report.usage:
        say(f"Asked {report.service}", bold=True)
        print_usage(report.usage)
    if earlier := report.judged_before_reviews:
        say(
            f"\nJudged before Oko reviewed sessions whole: {counted(earlier, 'session')}. "
            f"{filtered_pass('run --rejudge --dry-run')} prices that review."
        )
    facts = (report.unfinished, report.defects, report.one_offs.findings)
    if report.small_local_judge or any(fact.small_local_judge for own in facts for fact in own):
        say(
            "\nA small local model judged here, and is often wrong: read the quotes. With a "
            f"stronger one chosen, {filtered_pass('run --rejudge')} asks again."
        )


def _print_unfinished(report: operations.run.RunReport) -> None:
    tasks, unfinished = sum(report.tasks.values()), report.unfinished
    if not tasks:
        return
    say(f"{counted(len(unfinished), 'unfinished task')}, of {tasks:,}", bold=True)
    print_owed(unfinished[:SHOWN])
    others = {
        "more unfinished": len(unfinished[SHOWN:]),
        "done": report.tasks["done"],
        "dropped": report.tasks["dropped"],
        NOT_JUDGED: report.tasks["ready"],
    }
    if rest := ", ".join(f"{count:,} {what}" for what, count in others.items() if count):
        say(f"\nAlso {rest}. {filtered('tasks list --open')} shows what is owed.")
    print_unproven(report.unproven)
    say()


def _print_defects(report: operations.run.RunReport) -> None:
    if report.defects:
        new = set(report.new_defects)
        say(f"{counted(len(report.defects), 'open defect')}, {len(new)} new", bold=True)
        listed = [defect for defect in report.defects if not defect.is_minor_and_mended]
        print_defects(sorted(listed, key=lambda each: (each.rank, each.id not in new)), new=new)
        print_minor_mended(len(report.defects) - len(listed))
    elif judged := report.coverage.reflection.judged:
        say(f"No defects in the {counted(judged, 'message')} judged.", bold=True)
    else:
        say("Nothing has been judged yet.", bold=True)
    if report.pending_defects:
        say(f"Left out until judged again: {', '.join(report.pending_defects)}")
    say()


def print_intake(intake: IntakeReport) -> None:
    say(f"  {counted(intake.files, 'file')}: {intake.read:,} read, {intake.unchanged:,} unchanged")
    if intake.excluded:
        say(f"  {intake.excluded:,} of those read are excluded, and were not stored")
    print_intake_problems(intake)


def print_intake_problems(intake: IntakeReport) -> None:
    if intake.unread:
        say(f"  {len(intake.unread):,} could not be read, so this report is not complete:")
        for unread in intake.unread[:SHOWN]:
            say(f"    {cell(unread.cause)}", dim=True)
    if intake.rejected:
        say(f"  {counted(intake.rejected, 'line')} rejected:")
        rejections = [(s.path, each) for s in intake.set_aside for each in s.rejections]
        for path, rejection in rejections[:_REJECTIONS_SHOWN]:
            say(f"    {cell(path)}:{rejection['line']}: {rejection['cause']}", dim=True)
    if intake.pending:
        say(f"  {counted(intake.pending, 'last record')} still being written")
    unknown: Counter[str] = sum((Counter(s.unknown_types) for s in intake.set_aside), Counter())
    if unknown:
        names = ", ".join(f"{name} ({count:,})" for name, count in unknown.most_common(5))
        say(f"  {counted(unknown.total(), 'record')} of unknown types skipped: {names}")
    for warning in intake.warnings:
        say(f"  Warning: {cell(warning.cause)}; {cell(warning.mend)}.")
    for session in intake.superseded:
        _print_edited(session)


def _print_edited(session: EditedSession) -> None:
    key = cell(shlex.quote(session.session_key))
    say(
        f"  The transcript of {key} was edited in {counted(session.events, 'event')}, and the old "
        "text is still stored.",
        bold=True,
    )
    say(
        f"    To remove it: `oko sessions forget {key}`, then `oko sessions forget --undo {key}` "
        "and `oko run`. That also drops the session's judgments and your marks on it."
    )
