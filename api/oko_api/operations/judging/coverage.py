"""How much has been judged, and why the rest has not."""

from dataclasses import dataclass, make_dataclass
from typing import TYPE_CHECKING

from oko_actors.pipelines import COUNTED_AS
from oko_store.database import Connection
from oko_store.judging import subjects
from oko_store.judging.subjects import OF_EACH_MESSAGE
from oko_store.scope import Scope
from oko_store.sessions import messages, sessions


@dataclass(frozen=True)
class PendingCause:
    cause: str
    count: int


@dataclass(frozen=True)
class QuestionCoverage:
    judged: int
    pending: int
    causes: list[PendingCause]
    partly: list[PendingCause]
    """Of the judged ones, those with a finding that stayed refused, by its cause."""


@dataclass(frozen=True)
class _Totals:
    sessions: int
    messages: int

    @property
    def pending(self) -> int:
        return sum(getattr(self, question).pending for question in COUNTED_AS)


if TYPE_CHECKING:

    class Coverage(_Totals):
        def __init__(self, sessions: int, messages: int, *questions: QuestionCoverage) -> None: ...
        def __getattr__(self, question: str) -> QuestionCoverage: ...

else:  # with a field for each counted question
    Coverage = make_dataclass(
        "Coverage", [(name, QuestionCoverage) for name in COUNTED_AS], bases=(_Totals,), frozen=True
    )


def coverage_of(connection: Connection, scope: Scope) -> Coverage:
    counts, total = subjects.count_by_cause(connection, scope), messages.count(connection, scope)
    refused = subjects.count_partly_judged(connection, scope)

    def of(question: str) -> QuestionCoverage:
        own = [count for count in counts if count.question == question]
        causes = [PendingCause(count.cause, count.subjects) for count in own if count.cause]
        partly = [
            PendingCause(each.cause or "", each.subjects)
            for each in refused
            if each.question == question
        ]
        pending = sum(cause.count for cause in causes)
        every = total if question in OF_EACH_MESSAGE else sum(count.subjects for count in own)
        return QuestionCoverage(max(0, every - pending), pending, causes, partly)

    return Coverage(sessions.count(connection, scope), total, *map(of, COUNTED_AS))
