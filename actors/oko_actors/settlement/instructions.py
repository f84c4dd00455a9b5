"""Charging an ignored instruction to its defect and its executor, once."""

from oko_store.database import Connection
from oko_store.defects import defects
from oko_store.judging.judgments import StoredJudgment
from oko_store.judging.subjects import Subject
from oko_store.supervision import sends


def settle_instruction(connection: Connection, subject: Subject, judgment: StoredJudgment) -> None:
    is_ignored = judgment.label == "ignored"
    if changed := sends.set_charged(connection, subject.key, is_ignored):
        note = f"{judgment.author} judged {changed.id} to {changed.session} {judgment.label}"
        defects.record(
            connection, str(changed.defect), "charged" if is_ignored else "charge removed", note
        )
