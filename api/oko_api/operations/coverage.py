"""How much has been judged, and why the rest has not."""

from dataclasses import dataclass

from oko_store import sessions, subjects
from oko_store.database import Connection
from oko_store.scope import Scope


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
    counts = subjects.count_by_cause(connection, scope)

    def of(question: str) -> QuestionCoverage:
        own = [count for count in counts if count.question == question]
        causes = [PendingCause(count.cause, count.subjects) for count in own if count.cause]
        judged = sum(count.subjects for count in own if count.cause is None)
        return QuestionCoverage(judged, sum(cause.count for cause in causes), causes)

    reading = of("reading")
    total = reading.judged + reading.pending
    others = map(of, ("reflection", "oneoff", "verdict", "observation", "shape", "instruction"))
    return Coverage(sessions.count(connection, scope), total, reading, *others)
