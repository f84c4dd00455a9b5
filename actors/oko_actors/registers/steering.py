"""Keeping what the operator says to Oko itself, such as the answer to an ask, as their steering."""

from collections.abc import Mapping
from datetime import UTC, datetime

from oko.evidence import whole
from oko.fields import Record
from oko.lake.discovery import SourceFile
from oko.lake.own_words import OwnWords
from oko.questions.reading import Reading
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.engine.stage import Stage
from oko_actors.registers.transcripts import store
from oko_store.database import Connection
from oko_store.judging import judgments, subjects
from oko_store.judging.judgments import NewJudgment
from oko_store.sessions import events, messages, turns
from oko_store.tasks import asks, ledger, verdicts
from oko_store.tasks.asks import Ask


def keep_answers(connection: Connection, settings: Settings, stages: Mapping[str, Stage]) -> Record:
    """Keeps the answers that another program wrote straight to the database."""
    kept, refused = [], []
    for ask in asks.answered_and_not_kept(connection):
        try:
            with connection.transaction():
                keep_answer(connection, settings, stages, ask)
            kept.append(ask.id)
        except Refusal as refusal:
            refused.append({"id": ask.id, "cause": str(refusal)})
    return {"kept": kept, "refused": refused}


def keep_answer(
    connection: Connection, settings: Settings, stages: Mapping[str, Stage], ask: Ask
) -> None:
    question = "\n".join(filter(None, (ask.question, ask.detail, *ask.choices)))
    spoken = OwnWords(
        f"ask-{ask.id}", ask.answer or "", ask.answered_at or datetime.now(UTC), question
    )
    if not (ask.answer or "").strip():
        raise Refusal(f"the answer to ask {ask.id} is blank; give one with `oko asks answer`")
    asks.record_kept(connection, ask.id, keep_steering(connection, settings, stages, spoken))


def keep_steering(
    connection: Connection, settings: Settings, stages: Mapping[str, Stage], spoken: OwnWords
) -> str:
    """Stores the words as a message, and returns its id. Call it in a transaction."""
    file = SourceFile(spoken.path, spoken.runtime, stamp="", size=0, modified=spoken.at.timestamp())
    store(connection, settings, stages, file, spoken)
    message_id = messages.id_at(connection, spoken.session_key, 1)
    if message_id is None:
        raise Refusal(f"{spoken.session_key} was forgotten, so nothing more is kept in it")
    record_reading(connection, message_id, "steering", None, "operator")
    return message_id


def record_reading(
    connection: Connection, message_id: str, kind: str, frustrated: bool | None, by: str
) -> None:
    """Replaces the message's reading. No model is asked about it again."""
    subject = subjects.find(connection, Reading.name, message_id, for_update=True)
    assert subject is not None
    if frustrated is None and subject.judgment_id:
        frustrated = judgments.get(connection, subject.judgment_id).details["frustrated"]
    event = events.load(connection, turns.position_of(connection, message_id).event_id)
    reading = NewJudgment(Reading.version, kind, {"frustrated": frustrated}, [whole(event)], by)
    before = judgments.get(connection, subject.judgment_id).label if subject.judgment_id else kind
    if before != kind:
        tasks = ledger.tasks_of(connection, message_id)
        verdicts.record_change(connection, tasks, f"reading {message_id}", before, kind)
    judgments.add(connection, subject, reading)
