"""Brings the defect register in line with a message's current reflection."""

from oko.questions.reflection import Reflection
from oko_actors.workplace import Workplace
from oko_store import defects, jobs, judgments, subjects
from oko_store.database import Connection
from oko_store.defects import LockedDefect
from oko_store.jobs import Job
from oko_store.judgments import StoredJudgment
from oko_store.subjects import Subject


def settle(place: Workplace, job: Job) -> None:
    def apply(connection: Connection) -> None:
        subject = subjects.find(connection, Reflection.name, job.subject, for_update=True)
        if subject and subject.judgment_id and subject.judgment_id != subject.settled_id:
            _apply(connection, subject, judgments.get(connection, subject.judgment_id))
            subjects.mark_settled(connection, subject)
        jobs.end(connection, job)

    place.database.run(apply)


def _apply(connection: Connection, subject: Subject, judgment: StoredJudgment) -> None:
    own = defects.locked(connection, defects.of_subject(connection, subject.id))
    if judgment.label == "aligned":
        if own:
            _contradict(connection, own, subject, judgment)
        return
    title = judgment.details["title"]
    found = f"{judgment.author} found a {judgment.label} in message {subject.key}"
    defect = (
        own
        or defects.locked(connection, judgment.details["sameAs"])
        or defects.locked(connection, defects.over_the_same_act(connection, judgment.id))
    )
    if defect is None:
        defect_id = defects.create(connection, title)
        defects.record(connection, defect_id, "recorded", found)
    elif defect.state == "withdrawn":
        defect_id = defect.id
        defects.record(connection, defect_id, "restored", found, state="open", title=title)
    else:
        defect_id = defect.id
        is_only = own and defects.standing_subjects(connection, defect_id) == [subject.id]
        retitled = title if is_only and not defect.is_touched else None
        change = "confirmed" if own else "evidence added"
        defects.record(connection, defect_id, change, found, title=retitled)
    defects.link(connection, defect_id, subject.id, judgment.id)


def _contradict(
    connection: Connection, defect: LockedDefect, subject: Subject, judgment: StoredJudgment
) -> None:
    standing = defects.standing_subjects(connection, defect.id)
    if subject.id not in standing:
        return
    defects.contradict(connection, subject.id)
    note = f"{judgment.author} now finds no fault in message {subject.key}"
    if standing == [subject.id] and defect.state == "open" and not defect.is_touched:
        defects.record(connection, defect.id, "withdrawn", note, state="withdrawn")
    else:
        defects.record(connection, defect.id, "noted", note)
