"""Asks whether later sessions, which were reviewed first, settled what an earlier one left."""

from oko.evaluation.cases import steps_of
from oko.fields import Record
from oko.questions.follow_up import FollowUp, Sequel
from oko.questions.outcomes import Finding, Quote, Request
from oko.questions.review import KnownPreference
from oko_actors.engine.backend import Backend
from oko_actors.engine.stage import SettledStage
from oko_actors.registers.ledger import record_verdicts
from oko_store.database import Connection
from oko_store.fleet.passes import Pass
from oko_store.judging import judgments, subjects
from oko_store.judging.judgments import StoredJudgment
from oko_store.judging.subjects import Asking, Subject
from oko_store.lessons import preferences
from oko_store.tasks import follow_ups


class FollowUpStage(SettledStage[Sequel]):
    question, title = FollowUp, "Following up"
    # Rejudging gives new findings, and those get follow-ups of their own.
    asking = Asking(only="q.judgment_id IS NULL")

    def plan_sessions(
        self, connection: Connection, backend: Backend, work: Pass, sessions: list[int] | None
    ) -> set[int]:
        """Waits for the last round, when every session of the pass has been reviewed."""
        if sessions is not None:
            return set()
        follow_ups.refresh(connection, work.scope)
        return super().plan_sessions(connection, backend, work, None)

    def load(self, connection: Connection, key: str) -> Sequel:
        return follow_ups.load(connection, subjects.about(connection, self.name, key)["findings"])

    def example(self, case: Record) -> Sequel:
        requests = []
        for number, table in enumerate([case["owed"], *case["later"]]):
            message, *cited = steps_of(table["steps"], number)
            quotes = [Quote(step, step.event.text) for step in cited]
            title, state, missing = table["title"], table["state"], table.get("missing", [])
            requests.append(Request(message, str(number), None, title, state, missing, quotes))
        said = steps_of([f"you: {text}" for text in case.get("preferences", [])], len(requests))
        wishes = [
            KnownPreference(str(step.position), Quote(step, step.event.text)) for step in said
        ]
        return Sequel(requests[:1], requests[1:], wishes[:1], wishes[1:])

    def settle(self, connection: Connection, subject: Subject, judgment: StoredJudgment) -> None:
        subjects.mark_settled(connection, subject)
        found = Finding.all_in(judgment.details)
        keyed = [(each.details["updates"], each) for each in found if each.kind == "request"]
        record_verdicts(connection, judgment.id, subject.settled_id, keyed)
        for each in found:
            if each.kind == "replacement":
                judgments.add_finding(connection, subject.id, judgment.id, each, FollowUp.version)
                preferences.relate(connection, each.details["updates"], each.details["sameAs"])


STAGE = FollowUpStage()
