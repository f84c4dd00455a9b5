"""Asks what each operator message is to the ledger, and whether it shows frustration."""

from oko.evaluation.cases import scene_of
from oko.events import EventType
from oko.fields import Record
from oko.questions.reading import Reading, ReadingContext
from oko_actors.engine.backend import Backend
from oko_actors.engine.stage import ChangedSession, QuestionStage
from oko_actors.registers.steering import keep_answers
from oko_store.database import Connection
from oko_store.fleet.passes import Pass
from oko_store.judging import subjects
from oko_store.sessions.turns import with_previous_answers
from oko_store.tasks import control


class ReadingStage(QuestionStage[ReadingContext]):
    question, title = Reading, "Reading your messages"

    def session_changed(self, connection: Connection, session: ChangedSession) -> None:
        new = [*map(Reading.subject, session.turns)]
        subjects.refresh(connection, self.name, session.id, new, are_all=session.has_all_turns)

    def before_pass(self, connection: Connection, backend: Backend) -> Record:
        return keep_answers(connection, backend.settings, backend.stages)

    def after_pass(self, connection: Connection, work: Pass) -> None:
        control.keep(connection, work.id)

    def load(self, connection: Connection, key: str) -> ReadingContext:
        return self.load_many(connection, [key])[0]

    def load_many(self, connection: Connection, keys: list[str]) -> list[ReadingContext]:
        found = with_previous_answers(connection, keys)
        return [ReadingContext(*found[key]) for key in keys]

    def example(self, case: Record) -> ReadingContext:
        scene = scene_of(case)
        answers = [event.text for event in scene.before if event.type is EventType.ASSISTANT]
        return ReadingContext(scene.message, answers[-1] if answers else None)


STAGE = ReadingStage()
