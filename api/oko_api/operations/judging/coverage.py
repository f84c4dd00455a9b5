"""How much has been judged, and why the rest has not."""

from dataclasses import dataclass

from oko_store.database import Connection
from oko_store.judging import subjects
from oko_store.scope import Scope
from oko_store.sessions import messages, sessions

_OF_EACH_MESSAGE = ("reading", "reflection")


@dataclass(frozen=True)
class PendingCause:
    cause: str
    count: int


@dataclass(frozen=True)
class QuestionCoverage:
    judged: int
    pending: int
    causes: list[PendingCause]


@dataclass(frozen=True)
class Coverage:
    sessions: int
    messages: int
    reading: QuestionCoverage
    reflection: QuestionCoverage
    oneoff: QuestionCoverage
    """In windows of calls."""
    verdict: QuestionCoverage
    observation: QuestionCoverage
    shape: QuestionCoverage
    instruction: QuestionCoverage

    @property
    def pending(self) -> int:
        return sum(q.pending for q in vars(self).values() if isinstance(q, QuestionCoverage))


def coverage_of(connection: Connection, scope: Scope) -> Coverage:
    counts, total = subjects.count_by_cause(connection, scope), messages.count(connection, scope)

    def of(question: str) -> QuestionCoverage:
        own = [count for count in counts if count.question == question]
        causes = [PendingCause(count.cause, count.subjects) for count in own if count.cause]
        pending = sum(cause.count for cause in causes)
        every = total if question in _OF_EACH_MESSAGE else sum(count.subjects for count in own)
        return QuestionCoverage(max(0, every - pending), pending, causes)

    others = ("oneoff", "verdict", "observation", "shape", "instruction")
    return Coverage(sessions.count(connection, scope), total, *map(of, _OF_EACH_MESSAGE + others))
