"""Asks for a rule and a guard, and proposes them. Only an approval applies one."""

from itertools import count

from oko.evaluation.cases import event_of, record_of
from oko.fields import Record
from oko.guards.guard import Guard
from oko.questions.lesson import ALREADY_STATED, NEW_RULE, Incident, Lesson, LessonContext, Shown
from oko_actors.engine.stage import SettledStage
from oko_actors.registers.backtests import backtest
from oko_store.database import Connection
from oko_store.defects import shapes
from oko_store.judging import subjects
from oko_store.judging.judgments import StoredJudgment
from oko_store.judging.subjects import Asking, Subject
from oko_store.lessons import incidents, lessons
from oko_store.lessons.lessons import PREFERENCE, SHAPE, Draft, StoredLesson
from oko_store.scope import Scope
from oko_store.sessions import events


class LessonStage(SettledStage[LessonContext]):
    question, title = Lesson, "Drafting lessons"
    asking = Asking(lane="0::bigint")  # each is shown the rules of the ones before it

    def load(self, connection: Connection, key: str) -> LessonContext:
        about = subjects.about(connection, self.name, key)
        found = incidents.occasions(connection, [each["id"] for each in about["incidents"]])
        own = [each.id for each in lessons_from(connection, about["source"], about["source_id"])]
        return LessonContext(
            *incidents.told(connection, about["title"], found),
            file=events.load(connection, about["event"]),
            lessons=incidents.other_rules(connection, about["product"], but=own),
            is_preference=about["source"] == PREFERENCE,
            is_everywhere=about["product"] is None,
        )

    def example(self, case: Record) -> LessonContext:
        title, ids = case.get("preference") or case["mistake"], count(2)
        written = ([Shown(event_of(step, next(ids))) for step in own] for own in case["incidents"])
        return LessonContext(
            title,
            [Incident(title, steps, "serious" in case, "/work/shop") for steps in written],
            record_of(case.get("file", "")),
            case.get("lessons", {}),
            is_preference="preference" in case,
        )

    def settle(self, connection: Connection, subject: Subject, judgment: StoredJudgment) -> None:
        if judgment.label not in (NEW_RULE, ALREADY_STATED):
            return
        about = subjects.about(connection, self.name, subject.key)
        source, source_id = about["source"], about["source_id"]
        if source == SHAPE:  # it may have been merged, or have gone, while the model answered
            source_id = next(iter(shapes.named(connection, source_id, None)), None)
        if not source_id:
            return
        if why_no_lesson(lessons_from(connection, source, source_id), about["defects"]):
            return
        draft = Draft(
            source=source,
            source_id=source_id,
            product=about["product"],
            rule=judgment.details["rule"],
            is_stated=judgment.label == ALREADY_STATED,
            guard=_tested_guard(connection, judgment, about),
            host=about["host"],
            paths=about["paths"],
            defects=about["defects"],
            judgment_id=judgment.id,
        )
        lessons.propose(connection, draft, about["digests"], judgment.author)


def _tested_guard(connection: Connection, judgment: StoredJudgment, about: Record) -> Guard | None:
    """The drafted guard, unless it would have missed most of its own incidents."""
    if not judgment.details["guard"]:
        return None
    guard, defects = Guard(**judgment.details["guard"]), about["defects"]
    if not defects:
        return guard
    found = backtest(connection, guard, about["product"], defects)
    return guard if found.stopped and len(found.stopped) >= len(found.missed) else None


def lessons_from(connection: Connection, source: str, source_id: str) -> list[StoredLesson]:
    """The source's own lessons, newest first. A shape's do not include its defects'."""
    found = lessons.newest_first(connection, Scope(), named=source_id)
    return [lesson for lesson in found if lesson.source == source]


def why_no_lesson(
    earlier: list[StoredLesson], defects: list[str], *, is_named: bool = True
) -> str | None:
    """Given a source's lessons and its instances, of which a preference has none.

    Naming the source brings back a retired lesson, and a preference's rejected one.
    """
    for lesson in earlier:
        if lesson.state == "applied":
            return f"{lesson.id} is its rule already; `oko lessons show {lesson.id}` measures it"
    final = ("rejected",) if is_named else ("rejected", "retired")
    declined = [lesson for lesson in earlier if lesson.state in final]
    if not declined or (is_named and not defects):
        return None
    cause = f"{declined[0].id} was {declined[0].state}"
    if not defects:
        return f"{cause}; `oko lessons propose {declined[0].source_id}` drafts another"
    is_new = {*defects} - {defect for lesson in declined for defect in lesson.defects}
    return None if is_new else f"{cause}, and no instance is new since"


STAGE = LessonStage()
