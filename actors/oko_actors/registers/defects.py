"""What a judgment does to the defect register. Hold `Lock.DEFECTS`."""

from oko.masking import mask
from oko.questions.question import ContextT
from oko_actors.engine.stage import SettledStage
from oko_actors.registers.mechanisms import follow_defect
from oko_store.database import Connection, Lock, lock
from oko_store.defects import defects, faults
from oko_store.defects.defects import NewDefect, StoredDefect
from oko_store.judging.judgments import StoredJudgment
from oko_store.judging.subjects import Subject
from oko_store.sessions import records


class DefectStage(SettledStage[ContextT]):
    """A question that finds a defect, unless it answers `aligned`."""

    def is_settled(self, connection: Connection, subject: Subject, label: str) -> bool:
        return label == "aligned" and (
            subject.settled_id is None or not defects.of_subject(connection, subject.id)
        )

    def settle(self, connection: Connection, subject: Subject, judgment: StoredJudgment) -> None:
        own = defects.find(connection, defects.of_subject(connection, subject.id))
        if judgment.label != "aligned":
            defect = own or _repeated(connection, subject, judgment)
            note = f"{judgment.author} found a {judgment.label} in {subject.key}"
            defect_id = confirm(connection, defect, subject.id, judgment, note, is_own=bool(own))
            faults.describe(connection, defect_id)
            follow_defect(connection, defect_id)
        elif own:
            note = f"{judgment.author} now finds no fault in {subject.key}"
            contradict(connection, own, subject.id, note)


def withdraw_evidence(connection: Connection, subject_ids: list[int]) -> None:
    """Takes back what these subjects showed, since their messages were not the operator's."""
    for subject_id in subject_ids:
        if defect_id := defects.of_subject(connection, subject_id):
            lock(connection, Lock.DEFECTS)
            if defect := defects.find(connection, defect_id):
                note = "its message was misread: a machine sent it, or it is a copy"
                contradict(connection, defect, subject_id, note)


def confirm(
    connection: Connection,
    defect: StoredDefect | None,
    subject_id: int,
    judgment: StoredJudgment,
    note: str,
    *,
    is_own: bool,
) -> str:
    """Adds the judgment to the defect, or to a new one, and returns its id.

    `is_own` says that the subject has shown this defect before.
    """
    title = judgment.details["title"]
    if defect is None:
        defect = defects.create(connection, NewDefect(title), subject_id)
        defects.record(connection, defect, "recorded", note)
    elif defect.state == "withdrawn":
        defects.record(connection, defect, "restored", note, state="open", title=title)
    else:
        is_only = is_own and defects.current_subjects(connection, defect.id) == [subject_id]
        retitled = title if is_only and not defect.is_touched else None
        change = "confirmed" if is_own else "evidence added"
        defects.record(connection, defect, change, note, title=retitled)
    defects.link(connection, defect.id, subject_id, judgment.id)
    return defect.id


def _repeated(
    connection: Connection, subject: Subject, judgment: StoredJudgment
) -> StoredDefect | None:
    """Finds the defect that the judge named, or that a review found in the same words."""
    same = faults.as_reviewed(connection, subject.id, judgment.id)
    return (
        _unless_ended(connection, judgment.details["sameAs"])
        or _unless_ended(connection, defects.over_the_same_act(connection, judgment.id))
        or defects.find(connection, same)
    )


def _unless_ended(connection: Connection, defect_id: str | None) -> StoredDefect | None:
    """A new complaint would go unseen in a defect that has ended, or that was marked mended."""
    defect = defects.find(connection, defect_id)
    if defect is None or defect.state in ("closed", "dismissed"):
        return None
    return None if faults.is_marked_mended(connection, defect.id) else defect


def contradict(connection: Connection, defect: StoredDefect, subject_id: int, note: str) -> None:
    standing = defects.current_subjects(connection, defect.id)
    if subject_id not in standing:
        return
    defects.contradict(connection, subject_id)
    faults.describe(connection, defect.id)
    if standing == [subject_id] and defect.state == "open" and not defect.is_touched:
        defects.record(connection, defect, "withdrawn", note, state="withdrawn")
    else:
        defects.record(connection, defect, "noted", note)
    follow_defect(connection, defect.id)


def register(
    connection: Connection, product_id: int, new: NewDefect, evidence: str, by: str
) -> str:
    """Stores the evidence as an event, and a defect that quotes it. Hold `Lock.DEFECTS`."""
    masked = NewDefect(**{name: text and mask(text) for name, text in vars(new).items()})
    judgment_id, subject_id = records.add_statement(
        connection, "recorded", product_id, evidence, by
    )
    defect = defects.create(connection, masked, subject_id)
    defects.link(connection, defect.id, subject_id, judgment_id)
    defects.record(connection, defect, "recorded", "with its evidence", by=by)
    follow_defect(connection, defect.id)
    return defect.id
