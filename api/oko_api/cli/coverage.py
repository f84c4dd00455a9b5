"""Coverage as a person reads it."""

from oko.text import counted, one_line
from oko_api.cli.output import say
from oko_api.operations.coverage import Coverage, PendingCause

_CAUSES_SHOWN = 3


def print_coverage(coverage: Coverage) -> None:
    scope = f"{counted(coverage.messages, 'message')} in {counted(coverage.sessions, 'session')}"
    say(f"Coverage: {scope}", bold=True)
    for verb, question in (("read", coverage.reading), ("reflected on", coverage.reflection)):
        say(f"  {question.judged:,} {verb}, {question.pending:,} pending")
        print_causes(question.causes)


def print_causes(causes: list[PendingCause]) -> None:
    for cause in causes[:_CAUSES_SHOWN]:
        say(f"    {cause.count:,}: {one_line(cause.cause, 300)}", dim=True)
    if others := sum(cause.count for cause in causes[_CAUSES_SHOWN:]):
        say(f"    {others:,}: other causes, which --json lists", dim=True)
