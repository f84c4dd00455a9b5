"""What a reflection or an observation does to the defect register. Hold `Lock.DEFECTS`."""

from oko.masking import mask
from oko_actors.settlement.shapes import follow_defect
from oko_store.database import Connection
from oko_store.defects import defects
from oko_store.defects.defects import LockedDefect, NewDefect
from oko_store.judging.judgments import StoredJudgment
from oko_store.judging.subjects import Subject
from oko_store.sessions import records


def settle_defect(connection: Connection, subject: Subject, judgment: StoredJudgment) -> None:
    own = defects.locked(connection, defects.of_subject(connection, subject.id))
    if judgment.label != "aligned":
        follow_defect(connection, _confirm(connection, own, subject, judgment))
    elif own:
        _contradict(connection, own, subject, judgment)
        follow_defect(connection, own.id)


def _confirm(
    connection: Connection, own: LockedDefect | None, subject: Subject, judgment: StoredJudgment
) -> str:
    title = judgment.details["title"]
    found = f"{judgment.author} found a {judgment.label} in {subject.key}"
    defect = (
        own
        or defects.locked(connection, judgment.details["sameAs"])
        or defects.locked(connection, defects.over_the_same_act(connection, judgment.id))
    )
    if defect is None:
        defect_id = defects.create(connection, NewDefect(title), subject.id)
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
    return defect_id


def _contradict(
    connection: Connection, defect: LockedDefect, subject: Subject, judgment: StoredJudgment
) -> None:
    standing = defects.standing_subjects(connection, defect.id)
    if subject.id not in standing:
        return
    defects.contradict(connection, subject.id)
    note = f"{judgment.author} now finds no fault in {subject.key}"
    if standing == [subject.id] and defect.state == "open" and not defect.is_touched:
        defects.record(connection, defect.id, "withdrawn", note, state="withdrawn")
    else:
        defects.record(connection, defect.id, "noted", note)


def register(
    connection: Connection, product_id: int, new: NewDefect, evidence: str, by: str
) -> str:
    """Stores the evidence as an event, and a defect that quotes it. Hold `Lock.DEFECTS`."""
    masked = NewDefect(**{name: text and mask(text) for name, text in vars(new).items()})
    judgment_id, subject_id = records.state(connection, "recorded", product_id, evidence, by)
    defect_id = defects.create(connection, masked, subject_id)
    defects.link(connection, defect_id, subject_id, judgment_id)
    defects.record(connection, defect_id, "recorded", "with its evidence", by=by)
    follow_defect(connection, defect_id)
    return defect_id
