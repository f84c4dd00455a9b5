"""Asks whether a failure of a machine or a service shows a defect, and records the defects."""

from oko.evaluation.cases import record_of
from oko.fields import Record
from oko.questions.observation import Observation, ObservationContext, observation_text
from oko_actors.registers.defects import DefectStage
from oko_store.database import Connection
from oko_store.defects import defects
from oko_store.judging import subjects
from oko_store.judging.subjects import Asking
from oko_store.sessions import events


class ObservationStage(DefectStage[ObservationContext]):
    question, title = Observation, "Assessing observations"
    asking = Asking(lane="-s.product_id")  # each is shown the defects of the ones before it

    def load(self, connection: Connection, key: str) -> ObservationContext:
        event_id = subjects.about(connection, self.name, key)["event"]
        return ObservationContext(
            events.load(connection, event_id), defects.open_and_like(connection, event_id)
        )

    def example(self, case: Record) -> ObservationContext:
        return ObservationContext(record_of(observation_text(case)), {})


STAGE = ObservationStage()
