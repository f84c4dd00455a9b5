"""Reads each session in order, a window at a time, for its requests, faults and preferences."""

from oko.evaluation.cases import session_of
from oko.events import EventType, Sender
from oko.fields import Record
from oko.lake.discovery import records_results
from oko.questions.outcomes import Finding
from oko.questions.review import Review, Window
from oko.steps import Step
from oko_actors.engine.stage import SettledStage
from oko_actors.registers.ledger import open_requests, record_verdicts
from oko_actors.registers.reviews import record_faults, record_preferences, settle_calm_messages
from oko_store.database import Connection
from oko_store.defects import faults
from oko_store.judging import dismissals, windows
from oko_store.judging.judgments import StoredJudgment
from oko_store.judging.subjects import Asking, Subject
from oko_store.judging.windows import StoredWindow
from oko_store.lessons import preferences
from oko_store.sessions import messages, sessions, steps
from oko_store.tasks import requests

_STEPS_BEFORE = 6


class ReviewStage(SettledStage[Window]):
    question, title = Review, "Reviewing sessions"
    asking = Asking(
        lane="s.id",
        # The windows that release 1's verdicts stand for are retired until then.
        rejudged="q.about ? 'earlier' OR q.outcome = 'partly_reviewed' AND NOT q.retired",
    )

    def load(self, connection: Connection, key: str) -> Window:
        window = windows.find(connection, key)
        own = [*steps.between(connection, window.session_id, window.after, window.through)]
        return Window(
            steps=own,
            before=_before(connection, window, own),
            requests=requests.carried_into(connection, window),
            faults=faults.carried_into(connection, window),
            preferences=preferences.carried_into(connection, window),
            is_last=windows.is_last(connection, window),
            records_results=records_results(sessions.runtime_of(connection, window.session_id)),
            dismissals=dismissals.recent(connection, window.session_id, with_preferences=True),
        )

    def example(self, case: Record) -> Window:
        return Window(session_of(case))

    def settle(self, connection: Connection, subject: Subject, judgment: StoredJudgment) -> None:
        window = windows.find(connection, subject.key)
        windows.mark_reviewed(connection, window.id)
        found = Finding.all_in(judgment.details)
        # A message can have been withdrawn since the answer was given.
        gone = messages.missing_of(connection, [each.details["message"] for each in found])

        def of(kind: str) -> list[Finding]:
            return [f for f in found if f.kind == kind and f.details["message"] not in gone]

        keyed = open_requests(connection, window, of("request"))
        record_verdicts(connection, judgment.id, subject.settled_id, keyed)
        record_faults(connection, window, judgment, of("fault"))
        record_preferences(connection, window, judgment, of("preference"))
        settle_calm_messages(connection, window.session_id)


def _before(connection: Connection, window: StoredWindow, own: list[Step]) -> list[Step]:
    """Returns the last message and its answer, or the last steps of a turn that was split."""
    message = steps.message_before(connection, window.session_id, window.after)
    if message is None:
        return []
    ending = steps.turn_ending(connection, message, window.after, _STEPS_BEFORE)
    if own and own[0].event.sender in (Sender.OPERATOR, Sender.GESTURE):
        answers = [step for step in ending if step.event.type is EventType.ASSISTANT]
        ending = answers[-1:] or ending
    return [message, *ending]


STAGE = ReviewStage()
