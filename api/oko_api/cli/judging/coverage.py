"""Coverage, calls, tokens and prices as a person reads them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from oko.model.stated_prices import PRICES_FILE
from oko.text import counted, one_line
from oko_actors.pipelines import COUNTED_AS
from oko_api.cli.hints import filtered_pass
from oko_api.cli.output import cell, say
from oko_api.operations import judging as operations
from oko_api.wording import NOT_JUDGED, question_words

if TYPE_CHECKING:
    from oko_api.operations.sessions.failed_sessions import FailedSession
    from oko_store.judging.calls import StoredCall, Usage
    from oko_store.tasks.audit import ReadingCoverage

_CAUSES_SHOWN = 3


def print_coverage(coverage: operations.coverage.Coverage) -> None:
    scope = f"{counted(coverage.messages, 'message')} in {counted(coverage.sessions, 'session')}"
    say(f"Coverage: {scope}", bold=True)
    for name, (noun, done) in COUNTED_AS.items():
        question = getattr(coverage, name)
        if question.judged or question.pending:
            judged = counted(question.judged, noun) if noun else f"{question.judged:,}"
            left = f", {question.pending:,} {NOT_JUDGED}" if question.pending else ""
            say(f"  {judged} {done}{left}")
            print_causes(question.causes)
            if partly := sum(cause.count for cause in question.partly):
                say(f"  {partly:,} of those only partly, since a finding was refused")
                print_causes(question.partly)


def print_causes(causes: list[operations.coverage.PendingCause]) -> None:
    for cause in causes[:_CAUSES_SHOWN]:
        say(f"    {cause.count:,}: {one_line(cause.cause, 300)}", dim=True)
    if others := sum(cause.count for cause in causes[_CAUSES_SHOWN:]):
        say(f"    {others:,}: other causes, which --json lists", dim=True)


def print_unread(unread: ReadingCoverage, write: Callable[[str], None] = say) -> None:
    if unread.remaining:
        count = counted(unread.remaining, "unread message")
        write(f"This leaves out {count}; {filtered_pass('tasks read')} reads what is left.")
    if unread.refusal:
        write(f"The judge last refused: {cell(unread.refusal)}")


def print_failed_sessions(failed: list[FailedSession]) -> None:
    if failed:
        say(f"\n{counted(len(failed), 'session')} refused, and left out of the counts", bold=True)
    for session in failed:
        say(f"  {cell(session.session_key or session.path)}: {cell(session.cause)}")


def print_usage(usage: Mapping[str, Usage]) -> None:
    from oko_store.judging.calls import Usage

    for question, used in usage.items():
        say(f"  {question_words(question)}: {cost_of(used)}", dim=True)
    if len(usage) > 1:
        say(f"  In all: {cost_of(Usage.total(usage.values()))}")


def print_estimate(estimate: operations.estimate.Estimate) -> None:
    say(f"This would take about {cost_of(estimate)}.", bold=True)
    if estimate.intake and not estimate.intake.files:
        say("No transcript was found to read. `oko setup` shows which there are.")
    for question, used in estimate.questions.items():
        if used.calls:
            say(f"  {question_words(question)}: {cost_of(used)}", dim=True)
    if estimate.unpriced_calls and estimate.service:
        say(f"No price is listed for {estimate.service}. State one in $OKO_HOME/{PRICES_FILE}.")
    say("No model was asked. An answer that is refused is asked for again, which costs more.")


def cost_of(used: Usage) -> str:
    return f"{counted(used.calls, 'call')}, {tokens_of(used)}, {used.words}"


def tokens_of(used: Usage | StoredCall) -> str:
    def of_which(parts: dict[str, int]) -> str:
        said = ", ".join(f"{count:,} {name}" for name, count in parts.items() if count)
        return said and f" ({said})"

    cached = of_which(
        {"from a cache": used.cache_read_tokens, "to a cache": used.cache_write_tokens}
    )
    reasoning = of_which({"reasoning": used.reasoning_tokens})
    return f"{used.input_tokens:,} tokens in{cached} and {used.output_tokens:,} out{reasoning}"
