"""Brings the registers in line with a subject's current judgment."""

from oko.questions.instruction import Instruction
from oko.questions.lesson import Lesson
from oko.questions.shape import Shape
from oko_actors.settlement.defects import settle_defect
from oko_actors.settlement.instructions import settle_instruction
from oko_actors.settlement.proposals import settle_lesson
from oko_actors.settlement.shapes import settle_shape
from oko_actors.workplace import Workplace
from oko_store.database import Connection, Lock, lock
from oko_store.fleet import jobs, routines
from oko_store.fleet.jobs import Job
from oko_store.judging import judgments, subjects

_CHANGES = {
    Shape.name: settle_shape,
    Instruction.name: settle_instruction,
    Lesson.name: settle_lesson,
}


def settle(place: Workplace, job: Job) -> None:
    def apply(connection: Connection) -> None:
        lock(connection, Lock.DEFECTS)
        for question in subjects.SETTLED_QUESTIONS:
            subject = subjects.find(connection, question, job.subject, for_update=True)
            if subject and subject.judgment_id and subject.judgment_id != subject.settled_id:
                change = _CHANGES.get(question, settle_defect)
                change(connection, subject, judgments.get(connection, subject.judgment_id))
                subjects.mark_settled(connection, subject)
        jobs.end(connection, job)

    place.database.run(apply)


def prune(place: Workplace, job: Job) -> None:
    place.database.run(lambda connection: jobs.end(connection, job, routines.prune(connection)))
