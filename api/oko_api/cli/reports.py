"""A pass's findings and intake as a person reads them."""

from collections import Counter

from oko.text import counted, one_line
from oko_api.cli.cost import print_usage
from oko_api.cli.coverage import print_coverage
from oko_api.cli.output import cell, say, short_key
from oko_api.operations.indexing import IntakeReport
from oko_api.operations.run import RunReport
from oko_store.defect_lists import Defect

_SHOWN = 10
_REJECTIONS_SHOWN = 3


def print_run(report: RunReport) -> None:
    if not report.intake.files and not report.coverage.sessions:
        recent = f" from {cell(report.since)} or later" if report.since else ""
        say(f"No transcripts{recent} were found. Oko looked in:", bold=True)
        for root in report.intake.roots:
            say(f"  {root}")
        say("`oko demo` shows what a run looks like.")
        print_intake_problems(report.intake)
        return
    if report.defects:
        new = set(report.new_defects)
        say(f"{counted(len(report.defects), 'open defect')}, {len(new)} new", bold=True)
        print_defects(sorted(report.defects, key=lambda defect: defect.id not in new))
    else:
        judged = report.coverage.reflection.judged
        found = f"No defects in the {counted(judged, 'message')} judged." if judged else None
        say(found or "Nothing has been judged yet.", bold=True)
    if report.pending_defects:
        say(f"Left out until judged again: {', '.join(report.pending_defects)}")
    say()
    print_coverage(report.coverage)
    print_intake(report.intake)
    if report.usage:
        say(f"Asked {report.service}", bold=True)
        print_usage(report.usage)
    if report.small_local_judge or any(defect.small_local_judge for defect in report.defects):
        say(
            "\nA small local model judged here, and is often wrong: read the quotes. With a "
            "stronger one chosen, `oko run --rejudge` asks again."
        )


def print_defects(defects: list[Defect]) -> None:
    for defect in defects[:_SHOWN]:
        say()
        say(f"  {defect.id}  {defect.title}", bold=True)
        for evidence in defect.evidence[:4]:
            speaker = "you:  " if evidence.sender == "operator" else "agent:"
            say(f'    {speaker} "{one_line(evidence.quote, 240)}"')
        place = f"{short_key(defect.session_key)} #{defect.ordinal}"
        judge = f"judged by {defect.judged_by}"
        about = (defect.label, defect.product, defect.model, place, defect.at, judge)
        say("    " + ", ".join(cell(part) for part in about if part), dim=True)
    if len(defects) > _SHOWN:
        say(f"\n  `oko defects list` shows the other {len(defects) - _SHOWN}.")


def print_intake(intake: IntakeReport) -> None:
    say(f"  {counted(intake.files, 'file')}: {intake.read:,} read, {intake.unchanged:,} unchanged")
    print_intake_problems(intake)


def print_intake_problems(intake: IntakeReport) -> None:
    if intake.unread:
        say(f"  {len(intake.unread):,} could not be read, so this report is not complete:")
        for unread in intake.unread[:_SHOWN]:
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
