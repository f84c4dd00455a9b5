"""Asks for a rule against a repeated mistake, and proposes it. Only an approval applies one."""

from oko.evaluation.cases import event_of, record_of
from oko.fields import Record
from oko.questions.lesson import NEW_RULE, Incident, Lesson, LessonContext
from oko_actors.engine.stage import SettledStage
from oko_store.database import Connection
from oko_store.defects import shapes
from oko_store.judging import subjects
from oko_store.judging.judgments import StoredJudgment
from oko_store.judging.subjects import Subject
from oko_store.lessons import lessons
from oko_store.lessons.lessons import Draft
from oko_store.scope import Scope
from oko_store.sessions import events


class LessonStage(SettledStage[LessonContext]):
    question, title = Lesson, "Drafting lessons"

    def load(self, connection: Connection, key: str) -> LessonContext:
        about = subjects.about(connection, self.name, key)
        said = events.by_id(connection, [each["event"] for each in about["incidents"]])
        incidents = [Incident(each["title"], said[each["event"]]) for each in about["incidents"]]
        return LessonContext(about["name"], incidents, events.load(connection, about["event"]))

    def example(self, case: Record) -> LessonContext:
        said = (event_of(f"you: {text}", number) for number, text in enumerate(case["said"], 2))
        incidents = [Incident(case["mistake"], event) for event in said]
        return LessonContext(case["mistake"], incidents, record_of(case["file"]))

    def settle(self, connection: Connection, subject: Subject, judgment: StoredJudgment) -> None:
        about = subjects.about(connection, self.name, subject.key)
        for shape_id in shapes.named(connection, about["shape"], None):
            earlier = lessons.newest_first(connection, Scope(), named=shape_id)
            if why_no_lesson(earlier, about["defects"]):  # it was decided while the model answered
                return
            draft = Draft(
                source=lessons.SHAPE,
                source_id=shape_id,
                product=shapes.product_of(connection, shape_id),
                rule=judgment.details["rule"],
                is_stated=judgment.label != NEW_RULE,
                host=about["host"],
                paths=[about["path"]],
                defects=about["defects"],
                judgment_id=judgment.id,
            )
            lessons.propose(connection, draft, [about["digest"]], judgment.author)


def why_no_lesson(
    earlier: list[lessons.StoredLesson], defects: list[str], *, is_named: bool = True
) -> str | None:
    """Given the shape's lessons and its instances. Naming the shape brings a retired one back."""
    for lesson in earlier:
        if lesson.state == "applied":
            return f"{lesson.id} is its rule already; `oko lessons show {lesson.id}` measures it"
    final = ("rejected",) if is_named else ("rejected", "retired")
    declined = [lesson for lesson in earlier if lesson.state in final]
    if declined and {*defects} <= {defect for lesson in declined for defect in lesson.defects}:
        return f"{declined[0].id} was {declined[0].state}, and no instance is new since"
    return None


STAGE = LessonStage()
