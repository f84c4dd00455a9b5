"""Proposing a lesson or a send. Only a person's approval applies one. Hold `Lock.DEFECTS`."""

from oko.questions.lesson import NEW_RULE, Lesson
from oko.text import printable
from oko_actors.workplace import Workplace
from oko_store.database import Connection, Lock, lock
from oko_store.defects import shapes
from oko_store.fleet import jobs
from oko_store.fleet.jobs import Job
from oko_store.judging import subjects
from oko_store.judging.judgments import StoredJudgment
from oko_store.judging.subjects import Subject
from oko_store.lessons import approvals, lessons
from oko_store.lessons.approvals import LESSON, SEND, Assignment, Proposal
from oko_store.lessons.lessons import Draft
from oko_store.scope import Scope

_NAMED_INSTANCES = 10


def settle_lesson(connection: Connection, subject: Subject, judgment: StoredJudgment) -> None:
    about = subjects.about(connection, Lesson.name, subject.key)
    for shape_id in shapes.named(connection, about["shape"], None):
        earlier = lessons.newest_first(connection, Scope(), named=shape_id)
        if why_no_lesson(earlier, about["defects"]):  # it was decided while the model answered
            return
        is_new, rule = judgment.label == NEW_RULE, judgment.details["rule"]
        state, path = "proposed" if is_new else "ignored", about["path"]
        draft = Draft(shape_id, judgment.id, state, rule, about["host"], path, about["defects"])
        lesson_id, product = (
            lessons.keep(connection, draft),
            shapes.product_of(connection, shape_id),
        )
        if is_new:
            new = Proposal(LESSON, product, lesson_id, path, about["digest"], rule, judgment.author)
            approvals.propose(connection, new)
        else:
            approvals.supersede(connection, lesson_id, "the file now says it")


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


def dispatch(place: Workplace, job: Job) -> None:
    def propose(connection: Connection) -> None:
        lock(connection, Lock.DEFECTS)
        standing = approvals.assignments(connection)
        for pending in approvals.newest_first(connection, Scope(), only_pending=True):
            if pending.kind == SEND and pending.subject not in {each.task for each in standing}:
                approvals.supersede(connection, pending.subject, "the task no longer awaits it")
        for each in standing:
            if not (each.is_proposed or each.pending_cause):
                text, by = _instruction(each), "the dispatch routine"
                new = Proposal(SEND, each.product, each.task, each.owner, each.state, text, by)
                approvals.propose(connection, new)
        jobs.end(connection, job)

    place.database.run(propose)


def _instruction(assigned: Assignment) -> str:
    instances = ", ".join(assigned.members[-_NAMED_INSTANCES:])
    return printable(
        f'{assigned.task} is yours: build a mechanism that prevents "{assigned.shape}" in '
        f"{assigned.product}. Its instances include {instances}. Look for others of the same "
        "shape, and sweep the source for the same construct, before any repair. "
        f"`oko tasks show {assigned.task}` lists what is owed."
    )
