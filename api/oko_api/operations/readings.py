"""Readings: the model's, and the ones that a person or a session records."""

from dataclasses import dataclass
from datetime import datetime

from oko.evidence import whole
from oko.questions.reading import Reading
from oko.refusals import NotFound
from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations.catalogue import message_named
from oko_api.operations.connection import registers, stored_session
from oko_api.operations.coverage import PendingCause, coverage_of
from oko_api.operations.passing import Order, carried_out
from oko_api.operations.waiting import OnProgress
from oko_store import calls, events, judgments, messages, subjects, turns
from oko_store.calls import Usage
from oko_store.judgments import NewJudgment
from oko_store.messages import Message, ReadMessage
from oko_store.scope import Scope


@dataclass(frozen=True)
class Unread:
    remaining: int
    oldest_at: datetime | None
    undated: int
    causes: list[PendingCause]


@dataclass(frozen=True)
class ReadReport:
    read: list[ReadMessage]
    refusal: str | None
    pass_id: str
    coverage: Unread
    usage: dict[str, Usage]


def reading_order(filters: Filters, limit: int | None) -> Order:
    return Order("tasks read", [Reading.name], filters, limit=limit)


def read_messages(settings: Settings, order: Order, on_progress: OnProgress | None) -> ReadReport:
    with (
        carried_out(settings, order, on_progress) as ended,
        ended.backend.database.transaction() as connection,
    ):
        work = ended.work
        coverage = coverage_of(connection, work.scope).reading
        oldest_at, undated = subjects.oldest_pending(connection, Reading.name, work.scope)
        unread = Unread(coverage.pending, oldest_at, undated, coverage.causes)
        read, usage = messages.read_in(connection, work.id), calls.usage(connection, work.id)
        return ReadReport(read, work.refusal, work.id, unread, usage)


def message_at(settings: Settings, session: str, ordinal: int) -> str:
    with registers(settings) as connection:
        key = stored_session(connection, session)
        if found := messages.id_at(connection, key, ordinal):
            return found
    raise NotFound(
        f"{key} has no message #{ordinal}; `oko messages list --session {key}` shows them"
    )


def record_kind(
    settings: Settings, message: str, kind: str, frustrated: bool | None, by: str
) -> Message:
    """Replaces the message's reading. No model is asked about it again."""
    with registers(settings) as connection, connection.transaction():
        message_id = message_named(connection, message)
        subject = subjects.find(connection, Reading.name, message_id, for_update=True)
        assert subject is not None
        if frustrated is None and subject.judgment_id:
            frustrated = judgments.get(connection, subject.judgment_id).details["frustrated"]
        event = events.load(connection, turns.spot_of(connection, message_id).event_id)
        reading = NewJudgment(Reading.version, kind, {"frustrated": frustrated}, [whole(event)], by)
        judgments.add(connection, subject, reading)
        return messages.oldest_first(connection, Scope(message_id=message_id))[0]
