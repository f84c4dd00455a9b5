"""Asks what a repair replaced, so that a shape review can search the source for it."""

from oko.evaluation.cases import record_of
from oko.fields import Record
from oko.questions.construct import Construct, ConstructContext
from oko_actors.engine.stage import QuestionStage
from oko_store.database import Connection
from oko_store.defects import defects
from oko_store.judging import subjects
from oko_store.sessions import events


class ConstructStage(QuestionStage[ConstructContext]):
    question, title = Construct, "Reading the repair"

    def load(self, connection: Connection, key: str) -> ConstructContext:
        about = subjects.about(connection, self.name, key)
        return ConstructContext(
            defects.title(connection, about["defect"]), events.load(connection, about["event"])
        )

    def example(self, case: Record) -> ConstructContext:
        return ConstructContext(case["title"], record_of(case["diff"]))


STAGE = ConstructStage()
