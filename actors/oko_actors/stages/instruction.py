"""Asks whether an executor followed what it was sent, and charges an ignored instruction once."""

from dataclasses import replace

from oko.evaluation.cases import scene_of
from oko.events import SENDER_KEY, Sender
from oko.fields import Record
from oko.questions.instruction import Instruction, InstructionContext
from oko.questions.outline import Excerpt
from oko_actors.engine.stage import ChangedSession, SettledStage
from oko_store.database import Connection
from oko_store.defects import defects
from oko_store.judging import subjects
from oko_store.judging.judgments import StoredJudgment
from oko_store.judging.subjects import Subject
from oko_store.sessions import events, sessions, turns
from oko_store.supervision import sends


class InstructionStage(SettledStage[InstructionContext]):
    question, title = Instruction, "Checking instructions"

    def session_changed(self, connection: Connection, session: ChangedSession) -> None:
        if sends.is_supervised(connection, session.key):
            sent_turns = sends.sent_turns(connection, session.id)
            subjects.refresh(connection, self.name, session.id, sent_turns)

    def load(self, connection: Connection, key: str) -> InstructionContext:
        about = subjects.about(connection, self.name, key)
        return InstructionContext(
            turn=events.load(connection, about["event"]),
            work=turns.following(connection, about["event"], about["end"]),
            source=about["source"],
            extra=_with_sender_key(connection, about["extra"], about["supervisor"]),
            supervisor=about["supervisor"],
        )

    def example(self, case: Record) -> InstructionContext:
        scene, extra = scene_of(case), {SENDER_KEY: case["sender"]}
        turn = replace(scene.message, sender=Sender.AGENT)
        return InstructionContext(
            turn, Excerpt(scene.after), "this case", extra, case["supervisor"]
        )

    def settle(self, connection: Connection, subject: Subject, judgment: StoredJudgment) -> None:
        is_ignored = judgment.label == "ignored"
        send = sends.set_charged(connection, subject.key, is_ignored)
        if send and (defect := defects.find(connection, send.defect)):
            note = f"{judgment.author} judged {send.id} to {send.session} {judgment.label}"
            defects.record(connection, defect, "charged" if is_ignored else "charge removed", note)


def _with_sender_key(connection: Connection, extra: Record, supervisor: str | None) -> Record:
    """Spells the sender as a session key, where the Lake gave a bare id.

    An id that fits no session, or several, names no sender. It is kept under another name, for
    the pending cause to show.
    """
    sender = extra.get(SENDER_KEY)
    if not isinstance(sender, str) or not sender or sender == supervisor:
        return extra
    known = {*sessions.keys_like(connection, sender), supervisor or ""}
    keys = [key for key in known if key.partition(":")[2] == sender]
    if len(keys) == 1:
        return extra | {SENDER_KEY: keys[0]}
    if not keys and ":" in sender:
        return extra
    return {("unknown_sender" if name == SENDER_KEY else name): extra[name] for name in extra}


STAGE = InstructionStage()
