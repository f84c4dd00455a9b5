"""Asks which calls of a window repaired state by hand."""

from oko.evaluation.cases import scene_of
from oko.events import EventType
from oko.fields import Record
from oko.questions.one_off import OneOff, Step
from oko_actors.engine.stage import QuestionStage
from oko_store.database import Connection
from oko_store.defects import call_windows
from oko_store.judging.subjects import Subject


class OneOffStage(QuestionStage[list[Step]]):
    question, title = OneOff, "Finding one-off repairs"

    def load(self, connection: Connection, key: str) -> list[Step]:
        return call_windows.load(connection, key)

    def example(self, case: Record) -> list[Step]:
        scene = scene_of(case)
        results = {e.call_id: e for e in scene.after if e.type is EventType.TOOL_RESULT}
        calls = (event for event in scene.after if event.type is EventType.TOOL_CALL)
        return [Step(scene.message, call, results.get(call.call_id)) for call in calls]

    def is_settled(self, connection: Connection, subject: Subject, label: str) -> bool:
        return True  # the register of one-offs is a view of each window's settled answer


STAGE = OneOffStage()
