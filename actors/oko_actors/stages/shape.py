"""Asks which habit each defect is an instance of."""

from oko.evaluation.cases import scene_of
from oko.fields import Record
from oko.questions.shape import CANDIDATES, Shape, ShapeContext
from oko_actors.engine.stage import SettledStage
from oko_actors.registers.mechanisms import give_shape
from oko_store.database import Connection
from oko_store.defects import defects, shapes
from oko_store.judging.judgments import StoredJudgment
from oko_store.judging.subjects import Asking, Subject
from oko_store.sessions import events, exclusions


class ShapeStage(SettledStage[ShapeContext]):
    question, title = Shape, "Grouping defects"
    # All defects take turns, so that each is offered the names of the ones before it. Other lanes
    # are a session's id or a product's negated, so none of them is 0.
    asking = Asking(lane="0::bigint")

    def load(self, connection: Connection, key: str) -> ShapeContext:
        title, quotes = defects.title(connection, key), defects.quotes(connection, key, 4)
        withheld = exclusions.withheld_events(connection, [event_id for event_id, _ in quotes])
        quotes = [(event_id, quote) for event_id, quote in quotes if event_id not in withheld]
        cited = events.by_id(connection, [event_id for event_id, _ in quotes])
        words = " ".join([title, *(quote for _, quote in quotes)])
        return ShapeContext(
            title,
            [(cited[event_id], quote) for event_id, quote in quotes],
            shapes.likeliest(connection, key, words, CANDIDATES),
        )

    def example(self, case: Record) -> ShapeContext:
        scene = scene_of(case)
        quoted = [(event, event.text) for event in (scene.message, *scene.before)]
        return ShapeContext(case["title"], quoted, case["shapes"])

    def settle(self, connection: Connection, subject: Subject, judgment: StoredJudgment) -> None:
        if defect := defects.find(connection, subject.key):
            give_shape(connection, defect, defect.product_id, judgment.details["name"])


STAGE = ShapeStage()
