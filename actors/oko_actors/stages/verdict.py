"""Asks about one task: one that no review has spoken of, or that the operator has changed."""

from oko.evaluation.cases import split_at_message
from oko.fields import Record
from oko.lake.discovery import records_results
from oko.questions.outcomes import Request
from oko.questions.verdict import Verdict, VerdictContext
from oko_actors.engine.stage import QuestionStage
from oko_store.database import Connection
from oko_store.judging import subjects
from oko_store.judging.subjects import Asking
from oko_store.sessions import sessions
from oko_store.tasks import requests, verdicts


class VerdictStage(QuestionStage[VerdictContext]):
    question, title = Verdict, "Verifying tasks"
    asking = Asking(only=verdicts.IS_NOT_FOR_REVIEW, again="q.stale", when_named="true")

    def load(self, connection: Connection, key: str) -> VerdictContext:
        subject = subjects.find(connection, self.name, key)
        [request] = requests.load(connection, [(key, subject.judgment_id if subject else None)])
        return VerdictContext(
            request,
            requests.story_of(connection, request),
            records_results(sessions.runtime_of(connection, request.message.session_id)),
        )

    def example(self, case: Record) -> VerdictContext:
        _, message, later = split_at_message(case)
        return VerdictContext(Request(message), later)


STAGE = VerdictStage()
